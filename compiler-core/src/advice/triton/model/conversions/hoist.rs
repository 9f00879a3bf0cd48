//! Moves a conversion that cannot be removed to an earlier place, where it is cheaper.

use super::{
    super::{
        draft::{Draft, Place},
        encoding::Kind,
        infer::{is_elementwise, is_load, is_view},
    },
    cost,
    recompute::{Recomputer, Slice},
};
use crate::ir::{Cast, Elementwise, Function, Op, OpId, OpKind};

/// Whether the op's result has more bytes than its operand, or is about to.
fn widens(function: &Function, op: &Op) -> bool {
    let bits = |value| function.ty(value).elem.storage().bits();
    match op.kind {
        OpKind::Broadcast | OpKind::ExpandDims { .. } => true,
        OpKind::Elementwise(Elementwise::Cast(Cast::ExtS | Cast::ExtU | Cast::Float(_))) => {
            bits(op.input()) < bits(op.results[0])
        }
        _ => false,
    }
}

/// Whether no element leaves its thread.
fn stays_in_thread(op: &Op) -> bool {
    let is_pure_elementwise = is_elementwise(op) && op.kind.is_pure();
    is_pure_elementwise || is_view(op) || matches!(op.kind, OpKind::Broadcast | OpKind::ConvertLayout)
}

/// Whether a matrix instruction that takes A from registers runs after the conversion, within the same loop or branch.
fn precedes_matrix_dot(draft: &Draft, conversion: OpId) -> bool {
    let takes_registers = |&op: &OpId| {
        let encoding = draft[op].as_dot().and_then(|dot| draft.encoding(dot.a));
        encoding.is_some_and(|encoding| match *draft.encodings.kind(encoding) {
            Kind::Operand { parent, .. } => draft.encodings.matrix(parent).is_some(),
            _ => false,
        })
    };
    draft.function()[draft.block(conversion)].ops[draft.position(conversion)..]
        .iter()
        .any(takes_registers)
}

impl Recomputer<'_> {
    /// Converts before an extension or a broadcast, if only one stands in the way of computing all the rest again.
    pub(super) fn hoist_above_widening(&mut self, conversion: OpId) -> Option<()> {
        let (_, encoding) = self.ends(conversion);
        if self.draft.encodings.is_operand(encoding) {
            return None;
        }
        let mut slice = self.recomputable(Slice::default(), (conversion, 0), encoding, widens)?;
        let mut obstacle = None;
        for value in slice.values.clone() {
            let widening = self
                .draft
                .definer(value)
                .filter(|&op| widens(self.draft.function(), &self.draft[op]));
            let Some(op) = widening else { continue };
            let needed = self.draft.backwards(op, slice.wanted[&value])?;
            match self.recomputable(slice.clone(), (op, 0), needed, |_, _| false) {
                Some(longer) => slice = longer,
                None if obstacle.is_none() => obstacle = Some((op, needed)),
                None => return None,
            }
        }

        let (op, needed) = obstacle?;
        let narrow = self.draft[op].input();
        if !cost::is_worthwhile(
            self.draft,
            conversion,
            &slice,
            cost::of_conversion(self.draft, narrow, needed),
        ) {
            return None;
        }
        let wide = self.draft.result(op);
        let copy = self.draft.copy(op);
        self.draft.convert_operand(copy, 0, needed);
        self.draft.set_encoding(self.draft.result(copy), slice.wanted[&wide]);
        slice.stand_in(wide, self.draft.result(copy));
        self.rewrite(conversion, &slice);
        Some(())
    }

    /// Converts what a dot's operand is computed from as soon as it is loaded, so that the pipeliner's buffers serve.
    pub(super) fn hoist_to_loads(&mut self, conversion: OpId) -> Option<()> {
        if !precedes_matrix_dot(self.draft, conversion) {
            return None;
        }
        let (_, encoding) = self.ends(conversion);
        let mut slice = self.extended(Slice::default(), (conversion, 0), encoding, |_, op| {
            !stays_in_thread(op)
        })?;
        let mut loads = Vec::new();
        for &value in &slice.values {
            let op = &self.draft[self.draft.definer(value)?];
            if is_load(op) {
                loads.push(value);
            } else if !stays_in_thread(op) && !matches!(op.kind, OpKind::Constant(_)) {
                return None;
            }
        }
        if loads.len() == slice.values.len() {
            return None;
        }
        for loaded in loads {
            let converted = self
                .draft
                .converted(loaded, slice.wanted[&loaded], Place::AfterValue(loaded), conversion);
            slice.stand_in(loaded, converted);
        }
        self.rewrite(conversion, &slice);
        Some(())
    }
}
