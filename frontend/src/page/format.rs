//! Quantities as people read them.

pub(crate) fn bytes(count: u64) -> String {
    let (unit, name) = match count {
        0..1024 => return format!("{count} B"),
        1024..1_048_576 => (1024.0, "KB"),
        1_048_576..1_073_741_824 => (1_048_576.0, "MB"),
        _ => (1_073_741_824.0, "GB"),
    };
    format!("{} {name}", (count as f64 / unit * 10.0).round() / 10.0)
}

/// Three significant digits, or all of a larger whole part.
pub(crate) fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if !(1e-3..1e9).contains(&size) => format!("{value:.2e}"),
        size => format!("{value:.*}", (2.0 - size.log10().floor()).max(0.0) as usize),
    }
}

pub(crate) fn microseconds(time: f64) -> String {
    if time < 1000.0 {
        format!("{} µs", figure(time))
    } else {
        format!("{} ms", figure(time / 1000.0))
    }
}

/// `count` and its noun, which takes an s in the plural.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

/// A mnemonic without the parts that all of its family share, for a narrow column.
pub(crate) fn short_mnemonic(mnemonic: &str) -> String {
    joined(
        mnemonic
            .split('.')
            .filter(|part| !["mma_async", "sync", "aligned", "row", "col"].contains(part)),
        ".",
    )
}
