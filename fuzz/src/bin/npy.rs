//! The header of a `.npy` file. The settings give its version, and how many bytes of data follow it.

#![no_main]

use tilescope_fuzz::numbers;
use tilescope_protocol::read_npy;

tilescope_fuzz::target!(check);

fn check(settings: &str, header: &str) -> bool {
    let [version, data_bytes] = numbers(settings);
    let length = (header.len() as u32).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    let data = vec![0; data_bytes as usize % 4096];
    let file = [b"\x93NUMPY", &[version as u8, 0][..], length, header.as_bytes(), &data].concat();
    let Some(Ok(tensor)) = read_npy(&file) else {
        return false;
    };
    let elements = tensor
        .shape
        .iter()
        .fold(1u64, |count, &size| count.saturating_mul(size));
    assert_eq!(tensor.elements(), elements);
    true
}
