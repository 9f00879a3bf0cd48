//! Rotates loops, so that a trip ends in one branch and not in a jump to a test.
//!
//! ```text
//! top:                               s_cmp_lt_i32 s0, 16
//!     s_cmp_lt_i32 s0, 16            s_cbranch_scc0 exit
//!     s_cbranch_scc0 exit        top:
//!     body                           body
//!     s_branch top                   s_cmp_lt_i32 s0, 16
//! exit:                              s_cbranch_scc1 top
//!                                exit:
//! ```

use super::{
    machine::{Function, Inst},
    opcodes::{Kind, S_CBRANCH_SCC0, S_CBRANCH_SCC1},
};

/// The most instructions before a loop's exit that are worth a second copy.
const LONGEST_HEAD: usize = 12;

pub(super) fn rotate_loops(function: &Function, code: Vec<Inst>) -> Vec<Inst> {
    let mut rotated: Vec<Inst> = Vec::with_capacity(code.len());
    let mut places = vec![None; function.labels as usize];
    for (index, &inst) in code.iter().enumerate() {
        if inst.kind() == Kind::Label {
            places[inst.immediate as usize] = Some(rotated.len());
        }
        if inst.kind() == Kind::Jump
            && let Some(top) = places[inst.immediate as usize]
            && let Some(exit) = code.get(index + 1).filter(|next| next.kind() == Kind::Label)
            && let Some(length) = head_length(&rotated[top + 1..], exit.immediate)
        {
            // The label moves past the head and its branch.
            rotated[top..top + length + 2].rotate_left(1);
            rotated.extend_from_within(top..top + length);
            rotated.push(Inst::labelled(S_CBRANCH_SCC1, inst.immediate, inst.span));
        } else {
            rotated.push(inst);
        }
    }
    rotated
}

/// How many instructions of a loop come before its branch to `exit`, if they are few and run in a straight line.
fn head_length(inside: &[Inst], exit: i32) -> Option<usize> {
    let ends_line = |inst: &Inst| matches!(inst.kind(), Kind::Label | Kind::Jump | Kind::Branch);
    let length = inside.iter().take(LONGEST_HEAD + 1).position(ends_line)?;
    (inside[length].op == S_CBRANCH_SCC0 && inside[length].immediate == exit).then_some(length)
}
