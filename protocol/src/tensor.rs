//! A tensor from a file of the user's.

use serde::{Deserialize, Serialize};

use crate::{Bytes, DType};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tensor {
    /// Empty for the one tensor of a `.npy` file.
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<u64>,
    /// Little-endian, in row-major order.
    pub data: Bytes,
}

impl Tensor {
    pub fn elements(&self) -> u64 {
        (self.data.0.len() / self.dtype.size()) as u64
    }
}
