//! Instructions in which lanes work together: shuffles, votes and matrix products.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Selector, halves, operands::Derived, single};
use crate::{
    backend::amdgcn::{
        machine::{File, Form, Inst, MatrixForm, Operand},
        opcodes::*,
    },
    ir::Scalar,
    target::{Input, Unit},
    thread::{self, Int, Mma, Val},
};

#[rustfmt::skip]
const ROW_XMASK: [&str; 16] = [
    "row_xmask:0", "row_xmask:1", "row_xmask:2", "row_xmask:3", "row_xmask:4", "row_xmask:5", "row_xmask:6",
    "row_xmask:7", "row_xmask:8", "row_xmask:9", "row_xmask:10", "row_xmask:11", "row_xmask:12", "row_xmask:13",
    "row_xmask:14", "row_xmask:15",
];

/// How the F8F6F4 instructions number their operands' formats.
fn format_code(input: Input) -> u8 {
    match input.scalar() {
        Scalar::F8E4M3 => 0,
        Scalar::F8E5M2 => 1,
        _ => 4,
    }
}

impl Selector<'_> {
    /// The DPP control, if there is one, that reads the lane whose number differs by `mask`.
    fn dpp_control(&self, mask: u32) -> Option<&'static str> {
        match mask {
            _ if !self.chip.is_cdna() => ROW_XMASK.get(mask as usize).copied(),
            1 => Some("quad_perm:[1,0,3,2]"),
            2 => Some("quad_perm:[2,3,0,1]"),
            3 => Some("quad_perm:[3,2,1,0]"),
            7 => Some("row_half_mirror"),
            8 => Some("row_ror:8"),
            15 => Some("row_mirror"),
            _ => None,
        }
    }

    /// `op`, whose first source is `sources[0]` in the lane whose number differs by `mask`, which is under 16.
    fn dpp(&mut self, op: Op, mask: u32, sources: &mut [Operand]) -> Operand {
        let control = self.dpp_control(mask).unwrap_or_else(|| {
            // One step reaches the right group of four lanes, and another the right lane in it.
            let first = [0, 7, 8, 15][mask as usize / 4];
            sources[0] = self.dpp(&V_MOV[0], first, &mut [sources[0]]);
            self.dpp_control(mask ^ first)
                .expect("what is left is within four lanes")
        });
        let result = self.function.fresh(File::Vector, 1);
        self.push(Inst {
            form: Form::Dpp,
            suffix: control,
            ..Inst::new(op, &[result], sources, self.span)
        });
        result
    }

    /// `op` on `a` and `b` in one instruction with the shuffle that made one of them, as in a reduction.
    pub(super) fn across_lanes(&mut self, op: Op, a: Val, b: Val) -> Option<Operand> {
        [(a, b), (b, a)].into_iter().find_map(|(shuffled, other)| {
            let shuffle = self.facts[shuffled.index()].definition?;
            let thread::Op::ShuffleXor(mask @ 1..16) = shuffle.op else {
                return None;
            };
            let mut sources = [self.word(shuffle.args[0]), self.word(other)];
            let fits = op.short && op.commutative && sources.iter().all(|&source| self.is_vector(source));
            (fits && self.is_absorbable(shuffled)).then(|| {
                let result = self.dpp(op, mask, &mut sources);
                self.absorbing.insert(result);
                result
            })
        })
    }

    pub(super) fn is_shuffled(&self, val: Val) -> bool {
        let definition = self.facts[val.index()].definition;
        definition.is_some_and(|inst| matches!(inst.op, thread::Op::ShuffleXor(1..16)))
    }

    fn crossbar(&mut self, op: Op, sources: &[Operand], immediate: i32) -> Operand {
        let result = self.function.fresh(File::Vector, 1);
        self.push(Inst {
            immediate,
            ..Inst::new(op, &[result], sources, self.span)
        });
        result
    }

    pub(super) fn shuffle_xor(&mut self, val: Val, mask: u32) -> Operand {
        let word = self.word(val);
        match mask {
            _ if mask == 0 || !self.is_vector(word) => word,
            ..16 => self.dpp(&V_MOV[0], mask, &mut [word]),
            // The pattern has five bits each of a mask to AND, to OR and to XOR with the lane's number.
            16..32 => self.crossbar(DS_SWIZZLE, &[word], (mask << 10 | 0x1f) as i32),
            _ => {
                let address = self.derive_once(Derived::Partner(mask), |this| {
                    let partner = this.word_op(Int::Xor, this.arrived.thread_id, Operand::Constant(mask));
                    this.word_op(Int::Shl, partner, Operand::Constant(2))
                });
                self.crossbar(DS_BPERMUTE, &[address, word], 0)
            }
        }
    }

    pub(super) fn shuffle(&mut self, val: Val, lane: Val) -> Operand {
        let word = self.word(val);
        let lane = self.word(lane);
        if !self.is_vector(word) {
            return word;
        }
        if let Operand::Constant(lane) = lane {
            let result = self.function.fresh(File::Scalar, 1);
            let lane = lane % self.chip.target.warp_size();
            self.push(Inst::new(
                V_READLANE,
                &[result],
                &[word, Operand::Constant(lane)],
                self.span,
            ));
            return result;
        }
        let address = self.derive(Derived::Lane(lane), |this| {
            let address = this.word_op(Int::Shl, lane, Operand::Constant(2));
            this.in_file(address, File::Vector)
        });
        self.crossbar(DS_BPERMUTE, &[address, word], 0)
    }

    pub(super) fn any(&mut self, condition: Val) -> Operand {
        let test = self.test(condition);
        self.scalar_select(test, self.chip.mask_words(), [Operand::ONES, Operand::ZERO])
    }

    /// The words of `vals`, in order.
    pub(super) fn parts(&self, vals: &[Val]) -> SmallVec<[Operand; 16]> {
        vals.iter()
            .flat_map(|&val| self.value(val))
            .filter(|&word| word != Operand::None)
            .collect()
    }

    pub(super) fn matrix(&mut self, mma: &Mma, args: &[Val], results: &[Val]) {
        let (a, rest) = args.split_at(mma.counts[0]);
        let (b, rest) = rest.split_at(mma.counts[1]);
        let (accumulator, scales) = rest.split_at(results.len());
        let mut sources = [Operand::None; 5];
        for (source, vals) in sources.iter_mut().zip([a, b]) {
            *source = self.tuple(&self.parts(vals), File::Vector);
        }
        for (source, &scale) in sources[2..].iter_mut().zip(scales) {
            *source = self.in_file(self.word(scale), File::Vector);
        }
        let accumulator = self.parts(accumulator);
        let is_zero = accumulator.iter().all(|&word| word == Operand::ZERO);
        sources[4] = if is_zero {
            Operand::ZERO
        } else {
            self.tuple(&accumulator, File::Vector)
        };

        let result = self.function.fresh(File::Vector, accumulator.len() as u8);
        let immediate = self.matrix_form(mma, result.len());
        self.push(Inst {
            immediate,
            late: 0b11110,
            ..Inst::new(MATRIX, &[result], &sources, self.span)
        });
        for (&val, at) in results.iter().zip(0..) {
            let wide = self.is_wide(val);
            self.define(
                val,
                if wide {
                    halves(result.slice(2 * at, 2))
                } else {
                    single(result.slice(at, 1))
                },
            );
        }
    }

    fn matrix_form(&mut self, mma: &Mma, result_words: u8) -> i32 {
        let instruction = mma.instruction;
        let forms = &mut self.function.matrix_forms;
        let key = (std::ptr::from_ref(instruction), mma.inputs, mma.scaled);
        *self.matrix_forms.entry(key).or_insert_with(|| {
            let mut mnemonic = instruction.mnemonic(mma.inputs, instruction.shape[1]);
            let mut modifiers = String::new();
            if mma.scaled {
                mnemonic = mnemonic.replace("v_mfma_", "v_mfma_scale_");
                modifiers += " op_sel_hi:[0,0,0]";
            }
            if instruction.unit == Unit::MfmaF8f6f4 {
                modifiers += &format!(
                    " cbsz:{} blgp:{}",
                    format_code(mma.inputs[0]),
                    format_code(mma.inputs[1])
                );
            }
            if instruction.unit == Unit::Wmma && instruction.accumulator == Scalar::I32 {
                // Here the modifier says that both operands are signed.
                modifiers += " neg_lo:[1,1,0]";
            }
            let target = self.chip.target;
            let passes = if instruction.unit == Unit::Wmma {
                // No hazard depends on this, only the schedule. A core's rate is that of four SIMDs, over four clocks.
                let rate = instruction
                    .rate(target)
                    .expect("the instruction was selected for this target");
                (instruction.shape.iter().product::<u32>() / rate) as u8
            } else {
                crate::backend::amdgcn::hazards::mfma_passes(instruction, target)
            };
            let is_f64 = instruction.accumulator == Scalar::F64;
            forms.push(MatrixForm {
                mnemonic,
                modifiers,
                passes,
                result_words,
                is_f64,
            });
            forms.len() as i32 - 1
        })
    }
}
