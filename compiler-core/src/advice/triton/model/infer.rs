//! How an encoding passes through an op, forwards and backwards.

use super::{
    draft::Draft,
    encoding::{Blocked, Encoding, Kind},
};
use crate::{
    ir::{Op, OpId, OpKind, Shape, SharedOp, Tiled, Value},
    layout::{Layout, apply, invert_permutation, transposition},
};

pub(super) fn is_elementwise(op: &Op) -> bool {
    matches!(
        op.kind,
        OpKind::Elementwise(_) | OpKind::AddPtr | OpKind::InlineAsm(_) | OpKind::MapElementwise { .. }
    )
}

/// Whether it only numbers the same elements anew.
pub(super) fn is_view(op: &Op) -> bool {
    matches!(
        op.kind,
        OpKind::ExpandDims { .. } | OpKind::Reshape { .. } | OpKind::Trans { .. } | OpKind::Join | OpKind::Split
    )
}

pub(super) fn is_descriptor_load(op: &Op) -> bool {
    matches!(
        op.kind,
        OpKind::Tiled(Tiled::DescriptorLoad(_) | Tiled::DescriptorGather)
    )
}

pub(super) fn is_descriptor_store(op: &Op) -> bool {
    matches!(
        op.kind,
        OpKind::Tiled(Tiled::DescriptorStore | Tiled::DescriptorReduce(_) | Tiled::DescriptorScatter)
    )
}

pub(super) fn is_load(op: &Op) -> bool {
    matches!(op.kind, OpKind::Load(_)) || is_descriptor_load(op)
}

/// Whether the op can give its result in any encoding, whatever its operands have.
pub(super) fn gives_any_encoding(op: &Op) -> bool {
    matches!(
        op.kind,
        OpKind::ConvertLayout
            | OpKind::Constant(_)
            | OpKind::DenseConstant(_)
            | OpKind::Poison
            | OpKind::MakeRange { .. }
            | OpKind::Splat
            | OpKind::Histogram
            | OpKind::Cat
            | OpKind::Shared(SharedOp::Load)
    )
}

/// Whether the op takes this operand in any encoding.
pub(super) fn takes_any_encoding(op: &Op, at: usize) -> bool {
    match op.kind {
        OpKind::ConvertLayout | OpKind::Shared(SharedOp::Alloc | SharedOp::Store) | OpKind::Histogram => true,
        OpKind::Gather { .. } => at == 0,
        _ => false,
    }
}

impl Draft {
    /// Whether the op's layout was chosen for its sake, so that conversions are moved to suit it.
    pub(super) fn is_anchor(&self, op: OpId) -> bool {
        let op = &self[op];
        match op.kind {
            // With fewer elements than threads, a load costs the same in any layout.
            OpKind::Load(_) => self.ty(op.memory().pointers).count() >= self.encodings.threads.count(),
            OpKind::Dot(_) | OpKind::DotScaled(_) | OpKind::AtomicRmw(..) | OpKind::AtomicCas(_) => true,
            OpKind::Reshape { allow_reorder } => allow_reorder,
            _ => is_descriptor_load(op),
        }
    }

    /// The encoding of the op's results when its operands have `from`.
    pub(super) fn forwards(&mut self, op: OpId, from: Encoding) -> Option<Encoding> {
        let source = *self[op].operands.first()?;
        let result = *self[op].results.first()?;
        match self[op].kind.clone() {
            OpKind::Reduce { axis } => Some(self.encodings.add(Kind::Slice { axis, parent: from })),
            OpKind::ExpandDims { axis } => self.unsliced(from, axis),
            OpKind::Trans { order } => Some(self.transposed(from, source, result, &order)),
            OpKind::Reshape { .. } => Some(self.reshaped(from, source, result)),
            OpKind::Join => Some(self.joined(from, source, result)),
            OpKind::Split => self.split(from, source, result),
            OpKind::Load(_) => None,
            _ => self.kept_by(op, from),
        }
    }

    /// The encoding that the op's operands must have for its results to have `to`.
    pub(super) fn backwards(&mut self, op: OpId, to: Encoding) -> Option<Encoding> {
        let source = *self[op].operands.first()?;
        let result = *self[op].results.first()?;
        match self[op].kind.clone() {
            OpKind::Reduce { axis } => self.unsliced(to, axis),
            OpKind::ExpandDims { axis } => Some(self.encodings.add(Kind::Slice { axis, parent: to })),
            OpKind::Trans { order } => Some(self.transposed(to, result, source, &inverse(&order))),
            OpKind::Reshape { .. } => Some(self.reshaped(to, result, source)),
            OpKind::Join => self.split(to, result, source),
            OpKind::Split => Some(self.joined(to, result, source)),
            _ => self.kept_by(op, to),
        }
    }

    /// `encoding`, if the op's operands and results can all have it.
    fn kept_by(&self, op: OpId, encoding: Encoding) -> Option<Encoding> {
        let keeps = match self[op].kind {
            OpKind::Scan { .. } => self.encodings.is_blocked(encoding),
            OpKind::Broadcast | OpKind::ConvertLayout | OpKind::Gather { .. } | OpKind::Load(_) => true,
            _ => is_elementwise(&self[op]),
        };
        keeps.then_some(encoding)
    }

    fn unsliced(&self, encoding: Encoding, along: u32) -> Option<Encoding> {
        match *self.encodings.kind(encoding) {
            Kind::Slice { axis, parent } if axis == along => Some(parent),
            _ => None,
        }
    }

    /// An encoding for `tensor` that lays it out so: its own if that does, which spares a conversion.
    fn naming(&mut self, layout: Layout, tensor: Value) -> Encoding {
        let shape = self.ty(tensor).shape.clone();
        let own = self
            .encoding(tensor)
            .filter(|&own| *self.encodings.layout(own, &shape) == layout);
        own.unwrap_or_else(|| self.encodings.linear(layout, &shape))
    }

    fn transposed(&mut self, encoding: Encoding, from: Value, to: Value, order: &[u32]) -> Encoding {
        let shape = &self.ty(from).shape;
        let Kind::Blocked(blocked) = self.encodings.kind(encoding) else {
            let image = transposition(shape, order);
            let layout = self
                .encodings
                .layout(encoding, shape)
                .mapped(|index| apply(&image, index));
            return self.naming(layout, to);
        };
        let permuted = |sizes: &Shape| order.iter().map(|&axis| sizes[axis as usize]).collect();
        let new_axes = inverse(order);
        let blocked = Blocked {
            per_thread: permuted(&blocked.per_thread),
            lanes: permuted(&blocked.lanes),
            warps: permuted(&blocked.warps),
            order: blocked.order.iter().map(|&axis| new_axes[axis as usize]).collect(),
        };
        self.encodings.add(Kind::Blocked(blocked))
    }

    fn reshaped(&mut self, encoding: Encoding, from: Value, to: Value) -> Encoding {
        let layout = self.encodings.layout(encoding, &self.ty(from).shape);
        self.naming(Layout::clone(&layout), to)
    }

    fn joined(&mut self, encoding: Encoding, half: Value, pair: Value) -> Encoding {
        let layout = self.encodings.layout(encoding, &self.ty(half).shape).with_registers(1);
        self.naming(layout, pair)
    }

    /// A thread must hold both elements of each pair.
    fn split(&mut self, encoding: Encoding, pair: Value, half: Value) -> Option<Encoding> {
        let layout = self.encodings.layout(encoding, &self.ty(pair).shape);
        layout
            .registers
            .contains(&1)
            .then(|| self.naming(layout.without(1), half))
    }
}

fn inverse(order: &[u32]) -> Shape {
    let bits: Shape = order.iter().map(|axis| 1 << axis).collect();
    invert_permutation(&bits).iter().map(|bit| bit.ilog2()).collect()
}
