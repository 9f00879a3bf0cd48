//! Which kernels a file holds.

/// The name of the first public function in Triton IR.
pub fn ir_kernel_name(text: &str) -> Option<String> {
    let mut headers = text.split("tt.func").skip(1).map(str::trim_start);
    let symbol = headers.find_map(|header| header.trim_start_matches("public").trim_start().strip_prefix('@'))?;
    Some(symbol.split('(').next()?.trim().trim_matches('"').to_owned())
}
