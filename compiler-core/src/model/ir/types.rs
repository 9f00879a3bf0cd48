//! The types of values.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{MAX_ELEMENTS, MAX_RANK, Scalar};
use crate::layout::{Layout, NamedLayout, SharedLayout, TensorMemoryLayout};

/// What a value is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Elem {
    Scalar(Scalar),
    Pointer(Scalar),
    /// `!tt.ptr<tensor<..>>`: one handle, whose type's shape is that of its block. Gone after legalisation.
    BlockPointer(Scalar),
    /// `!tt.tensordesc<..>`: likewise, unless it has a shared layout. Then it is the address of a tensor map, for TMA.
    Descriptor(Scalar),
    /// `!ttg.memdesc<..>`: a tile in shared or in tensor memory, as its encoding says.
    Shared(Scalar),
    /// A `!ttg.memdesc` with one more dimension: a buffer of so many tiles. The type's shape is that of one.
    Slots(Scalar, u32),
    /// `!ttg.async.token`, which stands for copies that are in flight.
    Token,
}

impl Elem {
    /// The element itself, or what it refers to. A token holds nothing, and answers with the least type.
    pub(crate) fn scalar(self) -> Scalar {
        match self {
            Self::Scalar(scalar)
            | Self::Pointer(scalar)
            | Self::BlockPointer(scalar)
            | Self::Descriptor(scalar)
            | Self::Shared(scalar)
            | Self::Slots(scalar, _) => scalar,
            Self::Token => Scalar::I1,
        }
    }

    /// The type as which an element is held: a pointer or a descriptor is an `i64`.
    pub(crate) fn storage(self) -> Scalar {
        if let Self::Pointer(_) | Self::Descriptor(_) = self {
            Scalar::I64
        } else {
            self.scalar()
        }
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
    TensorMemory(TensorMemoryLayout),
    /// In registers, by a layout of Gluon's. The Python front end replaces it before anything else sees the kernel.
    Named(NamedLayout),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type {
    pub elem: Elem,
    pub shape: Shape,
    /// Absent in Triton IR, present on every tensor once layouts are assigned.
    pub encoding: Option<Rc<Encoding>>,
}

/// A `SmallVec` clones its elements one by one, and `from_slice` copies them at once.
impl Clone for Type {
    fn clone(&self) -> Self {
        Self {
            elem: self.elem,
            shape: Shape::from_slice(&self.shape),
            encoding: self.encoding.clone(),
        }
    }
}

impl Type {
    pub(crate) fn scalar(elem: impl Into<Elem>) -> Self {
        Self::tensor(elem, &[])
    }

    pub(crate) fn tensor(elem: impl Into<Elem>, shape: &[u32]) -> Self {
        Self {
            elem: elem.into(),
            shape: Shape::from_slice(shape),
            encoding: None,
        }
    }

    /// The same shape and layout, of other elements.
    pub(crate) fn with_elem(&self, elem: impl Into<Elem>) -> Self {
        Self {
            elem: elem.into(),
            ..self.clone()
        }
    }

    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self {
            encoding: Some(Rc::new(Encoding::Registers(layout))),
            ..self.clone()
        }
    }

    /// A tile of this shape and element type, in shared memory.
    pub(crate) fn in_shared_memory(&self, layout: SharedLayout) -> Self {
        let encoding = Some(Rc::new(Encoding::Shared(layout)));
        Self {
            elem: Elem::Shared(self.elem.scalar()),
            shape: self.shape.clone(),
            encoding,
        }
    }

    /// The same in tensor memory.
    pub(crate) fn in_tensor_memory(&self, layout: TensorMemoryLayout) -> Self {
        Self {
            elem: Elem::Shared(self.elem.scalar()),
            shape: self.shape.clone(),
            encoding: Some(Rc::new(Encoding::TensorMemory(layout))),
        }
    }

    /// How many tiles a memdesc has.
    pub(crate) fn slots(&self) -> u32 {
        if let Elem::Slots(_, slots) = self.elem {
            slots
        } else {
            1
        }
    }

    /// One tile of a memdesc.
    pub(crate) fn tile(&self) -> Self {
        self.with_elem(Elem::Shared(self.elem.scalar()))
    }

    /// The bytes from one tile to the next, in a buffer of shared memory.
    pub(crate) fn slot_bytes(&self) -> u32 {
        let layout = self.shared_layout().expect("the tile is in shared memory");
        layout.padded(layout.extent()) * self.elem.scalar().bytes()
    }

    /// The bytes of a buffer of shared memory, which ends before the padding of its last element.
    pub(crate) fn buffer_bytes(&self) -> u32 {
        let layout = self.shared_layout().expect("the tile is in shared memory");
        let last_tile = (layout.padded(layout.extent() - 1) + 1) * self.elem.scalar().bytes();
        (self.slots() - 1)
            .saturating_mul(self.slot_bytes())
            .saturating_add(last_tile)
    }

    pub(crate) fn is_memdesc(&self) -> bool {
        matches!(self.elem, Elem::Shared(_) | Elem::Slots(..))
    }

    /// Whether only IR that is staged through shared memory has values of this type.
    pub(crate) fn is_staged(&self) -> bool {
        self.is_memdesc() || self.elem == Elem::Token
    }

    /// Whether this is a tensor in registers, and not a scalar or a handle.
    pub(crate) fn is_tensor(&self) -> bool {
        !self.shape.is_empty() && matches!(self.elem, Elem::Scalar(_) | Elem::Pointer(_))
    }

    /// Whether this is a block pointer or a tensor descriptor.
    pub(crate) fn is_tiled(&self) -> bool {
        matches!(self.elem, Elem::BlockPointer(_) | Elem::Descriptor(_))
    }

    /// Whether this is a descriptor that TMA reads.
    pub(crate) fn is_tensor_map(&self) -> bool {
        matches!(self.elem, Elem::Descriptor(_)) && self.encoding.is_some()
    }

    /// The number of elements.
    pub(crate) fn count(&self) -> u32 {
        self.shape.iter().product()
    }

    /// The 32-bit registers that each thread needs for its elements, if they have a layout.
    pub(crate) fn registers(&self) -> u32 {
        let elements = self.layout().map_or(0, |layout| layout.register_count() as u32);
        (elements * self.elem.storage().bytes()).div_ceil(4)
    }

    pub(crate) fn layout(&self) -> Option<&Layout> {
        match self.encoding.as_deref()? {
            Encoding::Registers(layout) => Some(layout),
            _ => None,
        }
    }

    pub(crate) fn shared_layout(&self) -> Option<&SharedLayout> {
        match self.encoding.as_deref()? {
            Encoding::Shared(layout) => Some(layout),
            _ => None,
        }
    }

    pub(crate) fn tensor_memory_layout(&self) -> Option<&TensorMemoryLayout> {
        match self.encoding.as_deref()? {
            Encoding::TensorMemory(layout) => Some(layout),
            _ => None,
        }
    }
}

/// Why no tensor can have this shape, if none can.
pub(crate) fn shape_fault(shape: &[u32]) -> Option<String> {
    let count = shape.iter().fold(1u32, |count, &size| count.saturating_mul(size));
    if let Some(size) = shape.iter().find(|size| !size.is_power_of_two()) {
        Some(format!(
            "every dimension of a tensor must be a power of two, and {size} is not"
        ))
    } else if count > MAX_ELEMENTS {
        Some(format!("a tensor may have at most {MAX_ELEMENTS} elements"))
    } else {
        (shape.len() > MAX_RANK).then(|| format!("a tensor may have at most {MAX_RANK} dimensions"))
    }
}
