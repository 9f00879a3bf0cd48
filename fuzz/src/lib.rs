//! What the fuzz targets share. It must not know of anything but the public API of the crate under test.
//!
//! An input is text. Its first line holds settings, such as the target, and the rest is the file to read.

mod finds;
mod mutate;

pub use finds::{record_panics, survive};
pub use mutate::{cross, mutate};

/// Makes a fuzz target of a function that takes the line of settings and the text, and says if it accepted them.
#[macro_export]
macro_rules! target {
    ($check:path) => {
        libfuzzer_sys::fuzz_target!(init: $crate::record_panics(), |input: &[u8]| -> libfuzzer_sys::Corpus {
            $crate::survive(input, $check)
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::mutate(data, size, most, seed)
        });
        libfuzzer_sys::fuzz_crossover!(|first: &[u8], second: &[u8], out: &mut [u8], seed: u32| {
            $crate::cross(first, second, out, seed)
        });
    };
}

/// The first `N` numbers of a line of settings. One that is missing or spoilt is 0.
pub fn numbers<const N: usize>(settings: &str) -> [u32; N] {
    let mut words = settings.split_whitespace();
    std::array::from_fn(|_| words.next().and_then(|word| word.parse().ok()).unwrap_or(0))
}

/// Holds diagnostics to what the editor needs of them, and the compiler to never blaming itself.
#[cfg(any(feature = "ir", feature = "python"))]
pub fn check_diagnostics(source: &str, diagnostics: &[tilescope_core::Diagnostic]) {
    for diagnostic in diagnostics {
        assert!(diagnostic.code != "internal-error", "{}", diagnostic.message);
        let place = diagnostic.span.start as usize..diagnostic.span.end as usize;
        assert!(
            source.get(place).is_some(),
            "`{}` has no place in the source",
            diagnostic.code
        );
    }
}
