//! Puts the two sides of a copy in the same registers, where they are never live together.

use std::cmp::Reverse;

use super::{
    Groups,
    liveness::{Liveness, overlap, unite},
};
use crate::backend::amdgcn::{
    machine::{Inst, Operand},
    opcodes::Kind,
};

/// For each word, the one that has taken its place, or itself.
struct Merged(Vec<u32>);

impl Merged {
    fn resolve(&mut self, operand: Operand) -> Operand {
        let Operand::Words { mut first, len } = operand else {
            return operand;
        };
        while self.0[first as usize] != first {
            self.0[first as usize] = self.0[self.0[first as usize] as usize];
            first = self.0[first as usize];
        }
        Operand::Words { first, len }
    }
}

/// The copies that become needless stay, with equal sides, so that positions do not change.
pub(super) fn coalesce(code: &mut [Inst], groups: &mut Groups, liveness: &mut Liveness) {
    let mut copies: Vec<usize> = (0..code.len())
        .filter(|&index| code[index].kind() == Kind::Copy)
        .collect();
    tiny_sort::stable::sort_by_key(&mut copies, |&index| {
        Reverse((liveness.depths[index], code[index].operands[0].len()))
    });
    let mut merged = Merged((0..groups.index.len() as u32).collect());
    for index in copies {
        let sides = [0, 1].map(|side| groups.locate(merged.resolve(code[index].operands[side])));
        let [Some(mut outer), Some(mut inner)] = sides else {
            continue;
        };
        if groups.all[outer.0].len < groups.all[inner.0].len {
            (outer, inner) = (inner, outer);
        }
        let host = groups.all[outer.0];
        let guest = groups.all[inner.0];
        // One must lie within the other, or chains of copies would grow groups without bound.
        let Some(offset) = outer
            .1
            .checked_sub(inner.1)
            .filter(|offset| offset + guest.len <= host.len)
        else {
            continue;
        };
        let pairs = host.words().skip(offset.into()).zip(guest.words());
        if outer.0 == inner.0
            || host.file != guest.file
            || host.pinned.or(guest.pinned).is_some()
            || !offset.is_multiple_of(guest.alignment)
            || pairs
                .clone()
                .any(|(kept, gone)| overlap(&liveness.segments[kept], &liveness.segments[gone]))
        {
            continue;
        }
        for (kept, gone) in pairs {
            let segments = std::mem::take(&mut liveness.segments[gone]);
            unite(&mut liveness.segments[kept], segments);
            merged.0[gone] = kept as u32;
        }
        groups.all[outer.0].alignment = host.alignment.max(guest.alignment);
    }
    code.iter_mut()
        .flat_map(|inst| &mut inst.operands)
        .for_each(|operand| *operand = merged.resolve(*operand));
}
