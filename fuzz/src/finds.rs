//! Carrying on past panics, so that one run gathers every kind. libFuzzer itself stops at a hang or at runaway memory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Mutex;
use std::{env, fs, panic};

use libfuzzer_sys::Corpus;

/// Longer inputs that were refused are not mutated further. They would crowd out those that reach past the parser.
const MOST_REFUSED_BYTES: usize = 600;

/// The latest panic: a name for its kind, and what it said.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

/// Replaces the hook with which libfuzzer-sys aborts.
pub fn record_panics() {
    panic::set_hook(Box::new(|info| {
        // One assertion can fail for several reasons, which its first words tell apart.
        let mut hasher = DefaultHasher::new();
        let words = info
            .payload_as_str()
            .unwrap_or_default()
            .chars()
            .filter(char::is_ascii_alphabetic);
        words.take(16).collect::<String>().hash(&mut hasher);
        let place = info
            .location()
            .map(|at| format!("{}-{}", at.file().rsplit("src/").next().unwrap(), at.line()));
        let name = format!(
            "panic-{}-{:04x}",
            place.unwrap_or_default().replace('/', "-"),
            hasher.finish() as u16
        );
        *PANIC.lock().unwrap() = (name, info.to_string());
    }));
}

/// Runs `check`, and says whether the input is worth mutating further.
pub fn survive(input: &[u8], check: fn(&str, &str) -> bool) -> Corpus {
    let text = String::from_utf8_lossy(input);
    let (settings, text) = text.split_once('\n').unwrap_or(("", &text));
    match panic::catch_unwind(|| check(settings, text)) {
        Ok(accepted) if accepted || input.len() <= MOST_REFUSED_BYTES => return Corpus::Keep,
        Ok(_) => {}
        Err(_) => keep_find(input),
    }
    Corpus::Reject
}

/// Keeps the shortest input for each kind of panic in the folder that `FUZZ_FINDS` names.
fn keep_find(input: &[u8]) {
    let (name, message) = &*PANIC.lock().unwrap();
    let Some(folder) = env::var_os("FUZZ_FINDS") else {
        eprintln!("{message}");
        std::process::abort();
    };
    let path = Path::new(&folder).join(name);
    if fs::metadata(&path).is_ok_and(|kept| kept.len() <= input.len() as u64) {
        return;
    }
    fs::write(&path, input).unwrap();
    fs::write(path.with_added_extension("txt"), message).unwrap();
}
