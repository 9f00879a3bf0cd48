//! What Inductor writes above its kernels.

/// The GPU that Inductor wrote `text` for: `cc=90` or `cc='gfx942'` in its `DeviceProperties`.
pub fn inductor_target(text: &str) -> Option<String> {
    let (_, rest) = text.split_once("'device': DeviceProperties(")?;
    let (properties, _) = rest.split_once(')')?;
    let mut fields = properties.split(',');
    let device = fields.find_map(|field| field.trim().strip_prefix("cc="))?;
    Some(match device.strip_prefix('\'') {
        // Features may follow, as in `gfx942:sramecc+:xnack-`.
        Some(name) => name.split(['\'', ':']).next()?.to_owned(),
        None => format!("sm_{device}"),
    })
}
