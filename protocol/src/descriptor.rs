//! Tensor descriptors that the host makes, as a launch gives them.

use serde::{Deserialize, Serialize};

/// A tensor in a buffer, for a `!tt.tensordesc` parameter. The shape of a block is in the parameter's type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a descriptor: an object with "buffer", "shape" and "strides""#
)]
pub struct Descriptor {
    pub buffer: String,
    /// Of the tensor's first element, in elements.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: u64,
    pub shape: Vec<u64>,
    /// In elements.
    pub strides: Vec<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub padding: Padding,
}

/// What a load gives outside the tensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Padding {
    #[default]
    Zero,
    Nan,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
