//! Layouts as Gluon names them. Each is a rule for tensors of any size, which a shape turns into a [`Layout`].

use std::{fmt, rc::Rc};

use smallvec::SmallVec;

use super::Layout;

type Sizes = SmallVec<[u32; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NamedLayout {
    /// Whichever blocked layout suits the loads and stores that the tensor takes part in.
    Coalesced,
    Blocked(Blocked),
    /// What is left of `parent` when its dimension `dim` is reduced away.
    Slice {
        dim: u32,
        parent: Rc<NamedLayout>,
    },
    DotOperand {
        index: u32,
        parent: Rc<NamedLayout>,
        k_width: u32,
    },
    /// The result of a matrix instruction, as the IR and as Python spell it.
    Matrix {
        attribute: Rc<str>,
        python: Rc<str>,
        rank: usize,
    },
    Linear {
        layout: Layout,
        shape: Sizes,
    },
}

/// Each list has an entry for each dimension. `order` starts from the fastest-changing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Blocked {
    pub per_thread: Sizes,
    pub lanes: Sizes,
    pub warps: Sizes,
    pub order: Sizes,
}

impl NamedLayout {
    /// How many dimensions it lays out, unless any number will do.
    pub(crate) fn rank(&self) -> Option<usize> {
        match self {
            Self::Coalesced => None,
            Self::Blocked(blocked) => Some(blocked.order.len()),
            Self::Slice { parent, .. } => parent.rank().map(|rank| rank.saturating_sub(1)),
            Self::DotOperand { parent, .. } => parent.rank(),
            Self::Matrix { rank, .. } => Some(*rank),
            Self::Linear { shape, .. } => Some(shape.len()),
        }
    }

    pub(crate) fn is_linear(&self) -> bool {
        match self {
            Self::Slice { parent, .. } => parent.is_linear(),
            _ => matches!(self, Self::Linear { .. }),
        }
    }
}

/// As a Gluon kernel writes it.
impl fmt::Display for NamedLayout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Coalesced => f.write_str("CoalescedLayout()"),
            Self::Blocked(blocked) => write!(
                f,
                "BlockedLayout({:?}, {:?}, {:?}, {:?})",
                blocked.per_thread, blocked.lanes, blocked.warps, blocked.order
            ),
            Self::Slice { dim, parent } => write!(f, "SliceLayout({dim}, {parent})"),
            Self::DotOperand { index, parent, k_width } => write!(f, "DotOperandLayout({index}, {parent}, {k_width})"),
            Self::Matrix { python, .. } => f.write_str(python),
            Self::Linear { layout, shape } => {
                let [registers, lanes, warps] =
                    [&layout.registers, &layout.lanes, &layout.warps].map(|bases| super::coordinates_of(bases, shape));
                write!(
                    f,
                    "DistributedLinearLayout({registers:?}, {lanes:?}, {warps:?}, [], {shape:?})"
                )
            }
        }
    }
}
