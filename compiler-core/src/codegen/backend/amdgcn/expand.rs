//! Replaces each stand-in, once it has physical registers, by the instructions that the hardware has.

use super::{
    chip::Chip,
    machine::{File, Form, Function, Inst, Operand, physical},
    opcodes::*,
};
use crate::diagnostic::Span;

/// Does what the trap handler would: asks for the queue's doorbell, whose low ten bits are its id, and sends that id
/// in an interrupt with bit 10 set, which means "abort the queue". The wave never goes on, so any register will do.
const ABORT_QUEUE: [&str; 6] = [
    "s_waitcnt lgkmcnt(0)",
    "s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)",
    "s_waitcnt lgkmcnt(0)",
    "s_and_b32 s0, s0, 0x3ff",
    "s_or_b32 m0, s0, 0x400",
    "s_sendmsg sendmsg(MSG_INTERRUPT)",
];

struct Expander<'a> {
    function: &'a mut Function,
    chip: &'a Chip,
    code: Vec<Inst>,
    /// The mask that EXEC was last set from and whether it was inverted, and the place of the access that needed it.
    narrowed: Option<((Operand, bool), Span)>,
}

pub(super) fn expand(function: &mut Function, chip: &Chip, prologue: Vec<Inst>, code: Vec<Inst>) -> Vec<Inst> {
    let mut expander = Expander {
        function,
        chip,
        code: prologue,
        narrowed: None,
    };
    expander.code.reserve(code.len() + code.len() / 4);
    code.into_iter().for_each(|inst| expander.inst(inst));
    expander.code
}

fn file(operand: Operand) -> Option<File> {
    if let Operand::Physical { first, .. } = operand {
        Some(physical::file(first))
    } else {
        None
    }
}

/// Two single registers as a pair, if they are neighbours, or a constant that is the same in both words.
fn side_by_side(low: Operand, high: Operand) -> Option<Operand> {
    match (low, high) {
        (Operand::Physical { first, len: 1 }, Operand::Physical { first: next, len: 1 }) if next == first + 1 => {
            Some(Operand::Physical { first, len: 2 })
        }
        (Operand::Constant(_), _) if low == high => Some(low),
        _ => None,
    }
}

impl Expander<'_> {
    fn push(&mut self, op: Op, results: &[Operand], sources: &[Operand], span: Span) {
        self.code.push(Inst::new(op, results, sources, span));
    }

    fn set_special(&mut self, forms: &'static [Opcode], first: u16, mask: Operand, span: Span) {
        let len = self.chip.mask_words();
        self.push(
            &forms[usize::from(len - 1)],
            &[Operand::Physical { first, len }],
            &[mask],
            span,
        );
    }

    fn inst(&mut self, mut inst: Inst) {
        let (span, [result, a, b, c, d, _]) = (inst.span, inst.operands);
        let is_idle_copy = inst.kind() == Kind::Copy && result == a;
        if inst.kind() == Kind::Entry || inst.op == SCHEDULE_BARRIER || is_idle_copy {
            return;
        }
        if inst.kind() == Kind::LoadToShared {
            self.set_shared_address(&mut inst);
        }
        if inst.is_masked() {
            let mask = std::mem::take(&mut inst.operands[Inst::MASK]);
            let is_inverted = std::mem::take(&mut inst.negated) != 0;
            if self.narrowed.is_none_or(|(held, _)| held != (mask, is_inverted)) {
                self.set_special(if is_inverted { S_NOT } else { S_MOV }, physical::EXEC, mask, span);
            }
            self.narrowed = Some(((mask, is_inverted), span));
        } else if let Some((_, span)) = self.narrowed.take() {
            self.set_special(S_MOV, physical::EXEC, Operand::ONES, span);
        }
        if inst.kind() != Kind::Matrix {
            inst.operands[Inst::TIED] = Operand::None;
        }
        match inst.form {
            Form::Plain if inst.kind() == Kind::Copy => self.copy(result, a, span),
            Form::Plain if inst.op == S_TRAP => self.trap(span),
            Form::Plain | Form::Dpp | Form::Buffer | Form::Packed => self.code.push(inst),
            Form::Select => {
                self.push(inst.op, &[], &[a, b], span);
                self.push(&S_CSELECT[usize::from(result.len() - 1)], &[result], &[c, d], span);
            }
            Form::Branch => {
                self.push(inst.op, &[], &inst.operands[..2], span);
                self.code.push(Inst::labelled(S_CBRANCH_SCC0, inst.immediate, span));
            }
            Form::Carry => {
                self.push(inst.op, &[result.slice(0, 1)], &[a.slice(0, 1), b], span);
                let second = if inst.op == S_ADD_U32 { S_ADDC_U32 } else { S_SUBB_U32 };
                self.push(second, &[result.slice(1, 1)], &[a.slice(1, 1), c], span);
            }
            Form::ReadsVcc => {
                self.set_special(S_MOV, physical::VCC, d, span);
                inst.operands[4] = Operand::Physical {
                    first: physical::VCC,
                    len: d.len(),
                };
                self.code.push(inst);
            }
        }
    }

    /// Moves the destination of a load into shared memory from its operands to M0.
    fn set_shared_address(&mut self, load: &mut Inst) {
        let m0 = Operand::Physical {
            first: physical::M0,
            len: 1,
        };
        let base = std::mem::take(&mut load.operands[Inst::SHARED_ADDRESS]);
        let offset = std::mem::take(&mut load.immediate) as u32;
        let (op, sources) = match base {
            Operand::Constant(base) => (&S_MOV[0], [Operand::Constant(base.wrapping_add(offset)), Operand::None]),
            _ => (S_ADD_I32, [base, Operand::Constant(offset)]),
        };
        // The load may not follow at once, so a vector instruction that is there anyway goes between.
        let can_follow = |last: &&Inst| {
            last.kind() == Kind::Vector && file(last.operands[0]) == Some(File::Vector) && last.result_count == 1
        };
        let place = self.code.len() - usize::from(self.code.last().filter(can_follow).is_some());
        self.code.insert(place, Inst::new(op, &[m0], &sources, load.span));
    }

    fn trap(&mut self, span: Span) {
        self.push(S_TRAP, &[], &[], span);
        if !self.chip.trap_erratum {
            // Where no handler takes the trap, the wave must at least not go on.
            return self.code.push(Inst::verbatim("s_endpgm", span));
        }
        self.code.extend(ABORT_QUEUE.map(|text| Inst::verbatim(text, span)));
        // A wave that ended could let the launch succeed before the interrupt arrived.
        let halt = self.function.fresh_label();
        self.code.extend([
            Inst::labelled(LABEL, halt, span),
            Inst::verbatim("s_sethalt 5", span),
            Inst::labelled(S_BRANCH, halt, span),
        ]);
    }

    fn copy(&mut self, to: Operand, from: Operand, span: Span) {
        let (narrow, wide) = match (file(to), file(from)) {
            (Some(File::Accumulator), Some(File::Accumulator)) => (V_ACCVGPR_MOV, None),
            (Some(File::Accumulator), _) => (V_ACCVGPR_WRITE, None),
            (_, Some(File::Accumulator)) => (V_ACCVGPR_READ, None),
            (Some(File::Scalar), Some(File::Vector)) => (V_READFIRSTLANE, None),
            (Some(File::Scalar), _) => (&S_MOV[0], Some(&S_MOV[1])),
            _ => (&V_MOV[0], self.chip.cdna3.then_some(&V_MOV[1])),
        };
        let pairs_up = |operand: Operand| match operand {
            Operand::Physical { first, len } => first.is_multiple_of(2) && len.is_multiple_of(2),
            // A constant is sign-extended, so only these have the same two words.
            _ => matches!(operand, Operand::ZERO | Operand::ONES),
        };
        if let Some(wide) = wide
            && let Some(last) = self
                .code
                .last_mut()
                .filter(|last| last.op == narrow && last.form == Form::Plain)
            && let Some(both) = side_by_side(last.operands[0], to).filter(|&both| pairs_up(both))
            && let Some(sources) = side_by_side(last.operands[1], from).filter(|&both| pairs_up(both))
        {
            return *last = Inst::new(wide, &[both], &[sources], last.span);
        }
        let (op, step) = wide
            .filter(|_| pairs_up(to) && pairs_up(from))
            .map_or((narrow, 1), |wide| (wide, 2));
        let start = self.code.len();
        for at in (0..to.len()).step_by(step.into()) {
            self.push(op, &[to.slice(at, step)], &[from.slice(at, step)], span);
        }
        // The two may overlap.
        if from.registers().contains(&to.registers().start) {
            self.code[start..].reverse();
        }
    }
}
