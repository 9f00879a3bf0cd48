//! Has two warpgroups take turns at the arithmetic between a loop's dots, which is known as ping-pong.
//!
//! Left alone they stay in step: both wait for the matrix unit, and then it stands idle while both do their softmax. With
//! turns, one does its softmax while the other's dots run. Each warpgroup waits for its turn at a named barrier of its own,
//! at which the other arrives to pass the turn on.

use super::{Approx, Arm, Block, If, Inst, Int, Node, Nvidia, Op, Program, Pure, Val, ValData, Width, for_each_inst};
use crate::{Span, ir::IntPredicate};

const WARPGROUP: u32 = 4;
/// The first warpgroup's barrier, which the second's follows. Partitions take theirs from the other end.
const FIRST_BARRIER: u64 = 14;

/// Returns the places of the loops that now take turns.
pub(crate) fn take_turns(program: &mut Program) -> Vec<Span> {
    let mut body = std::mem::take(&mut program.body);
    let mut loops = Vec::new();
    visit(program, &mut body, program.num_warps, &mut loops);
    program.body = body;
    loops
}

/// `warps` run `block`, and they are the program's first.
fn visit(program: &mut Program, block: &mut Block, warps: u32, loops: &mut Vec<Span>) {
    for mut node in std::mem::take(block) {
        match &mut node {
            Node::Inst(_) => {}
            Node::If(branch) => {
                for arm in &mut branch.arms {
                    match arm.group {
                        Some(group) if group.specialisation.is_some() => {}
                        Some(group) => visit(program, &mut arm.block, group.warps, loops),
                        None => visit(program, &mut arm.block, warps, loops),
                    }
                }
            }
            Node::Loop(repeat) => match turn_within(&repeat.body).filter(|_| warps == 2 * WARPGROUP) {
                None => visit(program, &mut repeat.body, warps, loops),
                Some(turn) => {
                    let turns = Turns::new(program, block, repeat.span);
                    repeat.body.insert(turn.end, turns.pass());
                    repeat.body.insert(turn.start, turns.take());
                    loops.push(repeat.span);
                    // The second warpgroup hands out the first turn, and the first collects the one that is left over.
                    block.push(turns.by_warpgroup([Vec::new(), vec![turns.pass()]]));
                    block.push(node);
                    block.push(turns.by_warpgroup([vec![turns.take()], Vec::new()]));
                    continue;
                }
            },
        }
        block.push(node);
    }
}

/// The part of a loop's body from the end of its first dot to the start of the next, if it has exponentials.
fn turn_within(body: &Block) -> Option<std::ops::Range<usize>> {
    let find = |from: usize, wanted: fn(&Op) -> bool| {
        (from..body.len()).find(|&at| body[at].as_inst().is_some_and(|inst| wanted(&inst.op)))
    };
    let wait = find(0, |op| matches!(op, Op::Nvidia(Nvidia::WgmmaWait(0))))?;
    let exponential = find(wait, |op| matches!(op, Op::Pure(Pure::Approx(Approx::Exp2))))?;
    // ptxas would move an earlier pass above the arithmetic, on which it does not depend.
    let commit = find(wait, |op| matches!(op, Op::Nvidia(Nvidia::WgmmaCommit)))?;
    (exponential < commit && !may_wait_for_other_warps(body)).then_some(wait + 1..commit + 1)
}

/// A warpgroup that did so during its turn would wait for ever.
fn may_wait_for_other_warps(body: &Block) -> bool {
    let mut waits = false;
    for_each_inst(body, &mut |inst| {
        waits |= matches!(
            inst.op,
            Op::Barrier | Op::Atomic(_) | Op::Nvidia(Nvidia::ProgramBarrier | Nvidia::InlineAsm(_))
        );
    });
    waits || has_loop(body)
}

fn has_loop(block: &Block) -> bool {
    block.iter().any(|node| match node {
        Node::Inst(_) => false,
        Node::If(branch) => branch.arms.iter().any(|arm| has_loop(&arm.block)),
        Node::Loop(_) => true,
    })
}

struct Turns {
    own_barrier: Val,
    other_barrier: Val,
    is_first: Val,
    span: Span,
}

impl Turns {
    /// Works out the barriers' numbers at the end of `block`.
    fn new(program: &mut Program, block: &mut Block, span: Span) -> Self {
        let mut value = |width: Width, constant: Option<u64>| {
            program.vals.push(ValData {
                width,
                constant,
                maybe_ones: constant.unwrap_or(width.mask()),
            })
        };
        let [one, shift, first_barrier] =
            [1, WARPGROUP.ilog2().into(), FIRST_BARRIER].map(|number| value(Width::B32, Some(number)));
        let mut compute = |op: Pure, args: &[Val], width: Width| {
            let result = value(width, None);
            block.push(Node::Inst(Inst {
                op: Op::Pure(op),
                args: args.into(),
                results: [result][..].into(),
                span,
            }));
            result
        };
        let warp = compute(Pure::WarpId, &[], Width::B32);
        let warpgroup = compute(Pure::Int(Int::ShrU), &[warp, shift], Width::B32);
        let own_barrier = compute(Pure::Int(Int::Add), &[warpgroup, first_barrier], Width::B32);
        Self {
            own_barrier,
            other_barrier: compute(Pure::Int(Int::Xor), &[own_barrier, one], Width::B32),
            is_first: compute(Pure::CmpInt(IntPredicate::Ult), &[warpgroup, one], Width::Bool),
            span,
        }
    }

    fn take(&self) -> Node {
        self.meet(self.own_barrier, true)
    }

    fn pass(&self) -> Node {
        self.meet(self.other_barrier, false)
    }

    fn meet(&self, barrier: Val, waits: bool) -> Node {
        let warps = 2 * WARPGROUP;
        Node::Inst(Inst {
            op: Op::Nvidia(Nvidia::NamedBarrier { warps, waits }),
            args: [barrier][..].into(),
            results: Default::default(),
            span: self.span,
        })
    }

    /// Each warpgroup runs its own one of `blocks`.
    fn by_warpgroup(&self, blocks: [Block; 2]) -> Node {
        let arm = |block| Arm {
            block,
            yields: Vec::new(),
            group: None,
        };
        Node::If(Box::new(If {
            condition: self.is_first,
            arms: blocks.map(arm),
            results: Vec::new(),
            span: self.span,
        }))
    }
}
