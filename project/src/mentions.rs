//! Which kernels a Python file may launch or call, told from its text without parsing it.

/// The longest grid that is looked past.
const MOST_GRID_BYTES: usize = 1024;

fn name_at_end(text: &str) -> &str {
    let is_gap = |letter: char| !letter.is_alphanumeric() && letter != '_';
    text.rsplit(is_gap).next().unwrap_or_default()
}

/// What comes before the `[` that a `]` at the end of `text` would close.
fn before_brackets(text: &str) -> Option<&str> {
    let mut depth = 1;
    let opens = |&(_, byte): &(usize, u8)| {
        depth += i32::from(byte == b']') - i32::from(byte == b'[');
        depth == 0
    };
    let (at, _) = text.bytes().enumerate().rev().take(MOST_GRID_BYTES).find(opens)?;
    Some(&text[..at])
}

/// The names in `kernel[grid](..)` and in `wrap(kernel)[grid](..)`.
pub fn launched_names(text: &str) -> impl Iterator<Item = &str> {
    let launches = text
        .match_indices("](")
        .filter_map(|(at, _)| before_brackets(&text[..at]));
    launches.map(|before| name_at_end(before.strip_suffix(')').unwrap_or(before)))
}

/// The names in `helper(..)`, other than where it is defined.
pub fn called_names(text: &str) -> impl Iterator<Item = &str> {
    text.split('(').filter_map(|before| {
        let name = name_at_end(before);
        (!before[..before.len() - name.len()].ends_with("def ")).then_some(name)
    })
}

/// Whether `text` is worth parsing for kernels.
pub fn may_define_kernels(text: &str) -> bool {
    text.contains("jit") && (text.contains("triton") || text.contains("gluon"))
}
