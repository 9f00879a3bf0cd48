//! How an op that changes a shape changes a layout.

use std::rc::Rc;

use crate::{
    ir::Shape,
    layout::{Blocked, Layout, NamedLayout, apply, stride, transposition},
    syntax,
};

/// From the layout of an op's operands to that of its results.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    Same,
    /// The results lack this dimension.
    Reduce(u32),
    /// The results have a new dimension here.
    Expand(u32),
    Permute(Shape),
    Reshape,
    Join,
    Split,
    /// Each element becomes two neighbours along this dimension.
    Unpack(u32),
}

impl Step {
    /// The step that undoes it, if one does.
    pub(super) fn reversed(&self) -> Option<Self> {
        Some(match self {
            Self::Same | Self::Reshape => self.clone(),
            Self::Reduce(axis) => Self::Expand(*axis),
            Self::Expand(axis) => Self::Reduce(*axis),
            Self::Permute(order) => Self::Permute(inverse(order)),
            Self::Join => Self::Split,
            Self::Split => Self::Join,
            Self::Unpack(_) => return None,
        })
    }

    /// Whether it may give a linear layout where another way to the same tensor would keep the layout's name.
    pub(super) fn may_lose_name(&self) -> bool {
        !matches!(self, Self::Same | Self::Reduce(_) | Self::Expand(_))
    }

    /// The layout of shape `to` that it makes of `layout` on shape `from`, or why it makes none.
    pub(super) fn apply(&self, layout: &NamedLayout, from: &[u32], to: &[u32]) -> Result<NamedLayout, String> {
        if let Some(named) = self.keeping_name(layout) {
            return Ok(named);
        }
        let linear = syntax::layout_for(layout, from)?;
        let layout = match self {
            Self::Expand(axis) => {
                return Err(format!(
                    "a tensor can gain dimension {axis} only if it has a `SliceLayout({axis}, ..)`, and this one has `{layout}`"
                ));
            }
            Self::Split if !linear.registers.contains(&1) => {
                return Err(format!(
                    "`split` needs each pair to be in one thread's registers, and in `{layout}` it is not"
                ));
            }
            Self::Split => linear.without(1),
            Self::Join => linear.with_registers(1),
            Self::Unpack(axis) => linear.with_registers(stride(to, *axis as usize)),
            Self::Permute(order) => permuted(&linear, from, order),
            Self::Same | Self::Reduce(_) | Self::Reshape => linear,
        };
        Ok(NamedLayout::Linear {
            layout,
            shape: to.into(),
        })
    }

    /// The result, where it is more than a linear layout.
    fn keeping_name(&self, layout: &NamedLayout) -> Option<NamedLayout> {
        Some(match (self, layout) {
            (Self::Same, _) | (_, NamedLayout::Coalesced) => layout.clone(),
            (Self::Permute(order), _) if order.is_sorted() => layout.clone(),
            (Self::Reduce(axis), _) => NamedLayout::Slice {
                dim: *axis,
                parent: Rc::new(layout.clone()),
            },
            (Self::Expand(axis), NamedLayout::Slice { dim, parent }) if dim == axis => (**parent).clone(),
            (_, NamedLayout::Blocked(blocked)) => NamedLayout::Blocked(self.of_blocked(blocked)?),
            (&Self::Unpack(axis), NamedLayout::DotOperand { index, parent, k_width }) => {
                let k_axis = layout.rank()? as u32 - 1 - index;
                (axis == k_axis).then(|| NamedLayout::DotOperand {
                    index: *index,
                    parent: parent.clone(),
                    k_width: k_width.saturating_mul(2),
                })?
            }
            _ => return None,
        })
    }

    fn of_blocked(&self, blocked: &Blocked) -> Option<Blocked> {
        let mut made = blocked.clone();
        match self {
            Self::Permute(order) => {
                let pick = |items: &Shape, places: &Shape| places.iter().map(|&at| items[at as usize]).collect();
                made.per_thread = pick(&blocked.per_thread, order);
                made.lanes = pick(&blocked.lanes, order);
                made.warps = pick(&blocked.warps, order);
                made.order = pick(&inverse(order), &blocked.order);
            }
            Self::Join => {
                made.per_thread.push(2);
                made.lanes.push(1);
                made.warps.push(1);
                made.order.insert(0, blocked.order.len() as u32);
            }
            Self::Split => {
                let last = [made.per_thread.pop()?, made.lanes.pop()?, made.warps.pop()?];
                made.order.retain(|axis| *axis as usize != made.lanes.len());
                return (last == [2, 1, 1]).then_some(made);
            }
            &Self::Unpack(axis) if blocked.order[0] == axis => {
                made.per_thread[axis as usize] = blocked.per_thread[axis as usize].checked_mul(2)?;
            }
            _ => return None,
        }
        Some(made)
    }
}

/// Where each dimension is in `order`.
fn inverse(order: &[u32]) -> Shape {
    let mut places = Shape::from_elem(0, order.len());
    for (place, &axis) in order.iter().enumerate() {
        places[axis as usize] = place as u32;
    }
    places
}

fn permuted(layout: &Layout, shape: &[u32], order: &[u32]) -> Layout {
    let image = transposition(shape, order);
    layout.mapped(|index| apply(&image, index))
}
