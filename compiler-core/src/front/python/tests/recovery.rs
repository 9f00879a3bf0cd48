//! One syntax error does not hide the rest of a file.

use super::*;
use crate::compile;

const GOOD: &str = "@triton.jit\ndef good(p_ptr):\n    tl.store(p_ptr + tl.arange(0, SIZE), 1.0)\n";

/// Whether `good` compiles, and the lines of the errors, which must all be of syntax.
fn around(source: &str) -> (bool, Vec<u32>) {
    let mut options = options();
    options.python.skip_broken = true;
    options.python.specialization.kernel = Some("good".into());
    let compilation = compile(source, &options);
    let mut errors = compilation.diagnostics;
    errors.retain(|found| found.severity == Severity::Error);
    assert!(errors.iter().all(|error| error.code == "syntax"), "{errors:?}");
    let lines = LineIndex::new(source);
    let line = |error: &Diagnostic| lines.position(error.span.start).line;
    (compilation.kernel.is_some(), errors.iter().map(line).collect())
}

#[test]
fn a_kernel_compiles_beside_a_broken_statement() {
    let cases = [
        ("def host(x):\n    return größe(x,\n", 3),
        ("def host(x)\n    return x\n", 2),
        ("def host(x):\n", 2),
        ("@triton.jit\ndef other(p):\n    x = = 1\n    tl.store(p, x)\n", 4),
        ("def host():\n    '''Says\nnothing.'''\n    x = 1 +\n", 5),
        ("class Host:\n    def run(self):\n        x = 'open\n", 4),
        ("if x:\n    y = 1\nelse:\n    y = [\n", 5),
        ("print(SIZE, x=\n", 2),
    ];
    for (broken, line) in cases {
        let (compiles, lines) = around(&format!("SIZE = 16\n{broken}\n{GOOD}"));
        assert!(compiles, "before it: {broken}");
        assert_eq!(lines, [line], "{broken}");
        let (compiles, lines) = around(&format!("SIZE = 16\n{GOOD}{broken}"));
        assert!(compiles, "after it: {broken}");
        assert_eq!(lines, [line + 3], "{broken}");
    }
}

#[test]
fn a_guard_keeps_its_other_kernels() {
    let inside = format!("@triton.jit\ndef other(p):\n    tl.store(p,\n{GOOD}").replace('\n', "\n    ");
    assert_eq!(around(&format!("SIZE = 16\nif True:\n    {inside}")), (true, vec![5]));
}

#[test]
fn a_kernel_that_needs_the_broken_statement_gets_its_error_and_no_other() {
    assert_eq!(around(&format!("SIZE = 8\nSIZE = 16 *\n{GOOD}")), (false, vec![2]));
    assert_eq!(around(&GOOD.replace("1.0)", "1.0")), (false, vec![3]));
}

#[test]
fn by_default_any_syntax_error_stops_the_kernel() {
    assert!(
        compile(&format!("SIZE = 16\n{GOOD}x = = 1\n"), &options())
            .kernel
            .is_none()
    );
}
