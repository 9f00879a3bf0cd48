//! Element types and the types of values.

use std::{fmt, rc::Rc};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{MAX_ELEMENTS, MAX_RANK};
use crate::layout::{Layout, SharedLayout};

/// The type of one element. Integers have no sign; the ops on them do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scalar {
    I1,
    I8,
    I16,
    I32,
    I64,
    /// Four bits wide. It occurs only unpacked, one to an element, on its way into a scaled dot.
    #[serde(rename = "f4E2M1FN")]
    F4E2M1,
    #[serde(rename = "f8E4M3FN")]
    F8E4M3,
    #[serde(rename = "f8E5M2")]
    F8E5M2,
    #[serde(rename = "f8E4M3FNUZ")]
    F8E4M3Fnuz,
    #[serde(rename = "f8E5M2FNUZ")]
    F8E5M2Fnuz,
    F16,
    BF16,
    F32,
    F64,
}

impl Scalar {
    pub(crate) const ALL: [Self; 14] = {
        use Scalar::*;
        [I1, I8, I16, I32, I64, F4E2M1, F8E4M3, F8E5M2, F8E4M3Fnuz, F8E5M2Fnuz, F16, BF16, F32, F64]
    };

    /// The spelling in the IR.
    pub fn name(self) -> &'static str {
        match self {
            Self::I1 => "i1",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F4E2M1 => "f4E2M1FN",
            Self::F8E4M3 => "f8E4M3FN",
            Self::F8E5M2 => "f8E5M2",
            Self::F8E4M3Fnuz => "f8E4M3FNUZ",
            Self::F8E5M2Fnuz => "f8E5M2FNUZ",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// The type that the IR spells so.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scalar| scalar.name() == name)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::F4E2M1 => 4,
            Self::I8 | Self::F8E4M3 | Self::F8E5M2 | Self::F8E4M3Fnuz | Self::F8E5M2Fnuz => 8,
            Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// The size in memory, where nothing is smaller than a byte.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::I1 | Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Ones in the bits that a value of this type occupies.
    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Reads `bits` as a two's-complement integer of this width.
    pub(crate) fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a value is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Elem {
    Scalar(Scalar),
    Pointer(Scalar),
    /// `!tt.ptr<tensor<..>>`: one handle, whose type's shape is that of its block. Gone after legalisation.
    BlockPointer(Scalar),
    /// `!tt.tensordesc<..>`: likewise.
    Descriptor(Scalar),
    /// A handle to a tile in shared memory. Only passes create these.
    Shared(Scalar),
}

impl Elem {
    /// The element itself, or what it refers to.
    pub(crate) fn scalar(self) -> Scalar {
        let (Self::Scalar(s) | Self::Pointer(s) | Self::BlockPointer(s) | Self::Descriptor(s) | Self::Shared(s)) = self;
        s
    }

    /// The type as which an element is held: a pointer is an `i64`.
    pub(crate) fn storage(self) -> Scalar {
        if let Self::Pointer(_) = self { Scalar::I64 } else { self.scalar() }
    }
}

impl From<Scalar> for Elem {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

/// Dimensions, outermost first. In verified IR each is a power of two. A scalar has none.
pub(crate) type Shape = SmallVec<[u32; 4]>;

/// Where a tensor's elements are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    Registers(Layout),
    Shared(SharedLayout),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type {
    pub elem: Elem,
    pub shape: Shape,
    /// Absent in Triton IR, present on every tensor once layouts are assigned.
    pub encoding: Option<Rc<Encoding>>,
}

impl Type {
    pub(crate) fn scalar(elem: impl Into<Elem>) -> Self {
        Self::tensor(elem, &[])
    }

    pub(crate) fn tensor(elem: impl Into<Elem>, shape: &[u32]) -> Self {
        Self { elem: elem.into(), shape: shape.into(), encoding: None }
    }

    /// The same shape and layout, of other elements.
    pub(crate) fn with_elem(&self, elem: impl Into<Elem>) -> Self {
        Self { elem: elem.into(), ..self.clone() }
    }

    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { encoding: Some(Rc::new(Encoding::Registers(layout))), ..self.clone() }
    }

    /// Whether this is a tensor in registers, and not a scalar or a handle.
    pub(crate) fn is_tensor(&self) -> bool {
        !self.shape.is_empty() && matches!(self.elem, Elem::Scalar(_) | Elem::Pointer(_))
    }

    /// Whether this is a block pointer or a tensor descriptor.
    pub(crate) fn is_tiled(&self) -> bool {
        matches!(self.elem, Elem::BlockPointer(_) | Elem::Descriptor(_))
    }

    /// The number of elements.
    pub(crate) fn count(&self) -> u32 {
        self.shape.iter().product()
    }

    pub(crate) fn layout(&self) -> Option<&Layout> {
        match self.encoding.as_deref()? {
            Encoding::Registers(layout) => Some(layout),
            Encoding::Shared(_) => None,
        }
    }

    pub(crate) fn shared_layout(&self) -> Option<&SharedLayout> {
        match self.encoding.as_deref()? {
            Encoding::Shared(layout) => Some(layout),
            Encoding::Registers(_) => None,
        }
    }
}

/// Why no tensor can have this shape, if none can.
pub(crate) fn shape_fault(shape: &[u32]) -> Option<String> {
    let count = shape.iter().fold(1u32, |count, &size| count.saturating_mul(size));
    if let Some(size) = shape.iter().find(|size| !size.is_power_of_two()) {
        Some(format!("every dimension of a tensor must be a power of two, and {size} is not"))
    } else if count > MAX_ELEMENTS {
        Some(format!("a tensor may have at most {MAX_ELEMENTS} elements"))
    } else {
        (shape.len() > MAX_RANK).then(|| format!("a tensor may have at most {MAX_RANK} dimensions"))
    }
}
