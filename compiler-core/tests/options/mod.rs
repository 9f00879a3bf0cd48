//! The options that a test's file states in its comments.

use tilescope_core::Options;

/// The words of the comments that start with `name`.
pub(crate) fn directives<'a>(source: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    source
        .lines()
        .filter_map(move |line| line.trim().strip_prefix("// ")?.strip_prefix(name))
        .flat_map(str::split_whitespace)
}

/// From `// options: target=sm_80 num_warps=1`.
pub(crate) fn of(source: &str) -> Options {
    from_settings(directives(source, "options:"))
}

pub(crate) fn from_settings<'a>(settings: impl Iterator<Item = &'a str>) -> Options {
    let mut options = Options::default();
    for (name, value) in settings.filter_map(|setting| setting.split_once('=')) {
        match name {
            "target" => options.target = Some(value.parse().unwrap()),
            "num_warps" => options.num_warps = Some(value.parse().unwrap()),
            "num_stages" => options.num_stages = Some(value.parse().unwrap()),
            "matrix-instr-size" => options.matrix_instr_size = value.parse().unwrap(),
            _ => panic!("no option `{name}`"),
        }
    }
    options
}
