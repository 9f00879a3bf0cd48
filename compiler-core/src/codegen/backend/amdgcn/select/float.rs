//! Floating-point arithmetic and conversions.

use smallvec::SmallVec;

use super::{Selector, Value, halves, operands::Source, single};
use crate::{
    backend::amdgcn::{
        machine::{File, Form, Inst, Operand},
        opcodes::*,
    },
    diagnostic::Diagnostic,
    ir::{FloatPredicate, Scalar},
    thread::{Approx, Float, Int, Pure, Val},
};

const SIGN: u32 = 1 << 31;

/// The classes for which a square root is its argument: both zeros, and positive infinity.
const OWN_ROOT: Operand = Operand::Constant(0x260);

fn value_of(result: Operand) -> Value {
    if result.len() == 2 {
        halves(result)
    } else {
        single(result)
    }
}

fn float(value: f32) -> Operand {
    Operand::Constant(value.to_bits())
}

fn double(value: f64) -> Value {
    [value.to_bits() as u32, (value.to_bits() >> 32) as u32].map(Operand::Constant)
}

impl Selector<'_> {
    /// `val` as a source, with any negation and absolute value left to the instruction that reads it.
    pub(super) fn source(&mut self, mut val: Val) -> Source {
        let mut negated = false;
        let mut absolute = false;
        while let Some((Pure::Float(op @ (Float::Neg | Float::Abs)), &[inner])) = self.definition(val)
            && self.value(inner).iter().any(|word| word.len() > 0)
        {
            negated ^= op == Float::Neg && !absolute;
            absolute |= op == Float::Abs;
            val = inner;
        }
        Source {
            operand: self.whole_float(self.value(val)),
            negated,
            absolute,
        }
    }

    fn sources(&mut self, vals: &[Val]) -> SmallVec<[Source; 3]> {
        vals.iter().map(|&val| self.source(val)).collect()
    }

    /// The f32 or the f64 instruction of `forms`.
    fn float_op(&mut self, forms: &'static [Opcode], wide: bool, sources: &[Source]) -> Source {
        self.vector(&forms[usize::from(wide)], 1 + u8::from(wide), sources)
            .into()
    }

    pub(super) fn floating(&mut self, op: Pure, args: &[Val], result: Val) -> Result<Value, Diagnostic> {
        let (from, to) = (
            args.first().map_or(0, |&arg| self.is_wide(arg).into()),
            usize::from(self.is_wide(result)),
        );
        let opcode = match op {
            Pure::Float(op) => return Ok(self.arithmetic(op, args)),
            Pure::CmpFloat(predicate) => {
                let sources = self.sources(args);
                return Ok(single(self.vector_test(&compare_float(predicate)[from], &sources)));
            }
            Pure::IntToFloat { signed } if from == 0 => {
                let op = &(if signed { V_CVT_F_I32 } else { V_CVT_F_U32 })[to];
                return Ok(value_of(self.vector(op, 1 + to as u8, &[self.word(args[0])])));
            }
            Pure::Widen { format, index } => return self.widen(format, index, self.word(args[0])).map(single),
            Pure::NarrowPair(format) => return self.narrow(format, args).map(single),
            Pure::FloatToInt { signed } if to == 0 => &(if signed { V_CVT_I32_F } else { V_CVT_U32_F })[from],
            Pure::Approx(Approx::Exp2) => V_EXP_F32,
            Pure::Approx(Approx::Log2) => V_LOG_F32,
            Pure::Approx(Approx::Reciprocal) => &V_RCP_F[0],
            Pure::Approx(Approx::Rsqrt) => &V_RSQ_F[0],
            Pure::Approx(Approx::Sqrt) => V_SQRT_F32,
            Pure::F32ToF64 => V_CVT_F64_F32,
            Pure::F64ToF32 => V_CVT_F32_F64,
            _ => return Err(self.unsupported(op)),
        };
        let sources = self.sources(args);
        Ok(value_of(self.vector(opcode, 1 + to as u8, &sources)))
    }

    fn arithmetic(&mut self, op: Float, args: &[Val]) -> Value {
        let wide = self.is_wide(args[0]);
        let forms = match op {
            Float::Neg | Float::Abs => {
                let mut value = self.value(args[0]);
                let top = usize::from(wide);
                let (op, bits) = if op == Float::Neg {
                    (Int::Xor, SIGN)
                } else {
                    (Int::And, !SIGN)
                };
                value[top] = self.word_op(op, value[top], Operand::Constant(bits));
                return value;
            }
            Float::Div => return value_of(self.divide(args[0], args[1])),
            Float::Sqrt if wide => return self.square_root_f64(self.value(args[0])),
            Float::Sqrt => return self.square_root_f32(self.word(args[0])),
            Float::Sub => return value_of(self.subtract(args[0], args[1])),
            Float::Add => V_ADD_F,
            Float::Mul => V_MUL_F,
            Float::Fma => V_FMA_F,
            Float::Min => V_MIN_F,
            Float::Max => V_MAX_F,
            Float::Floor => V_FLOOR_F,
            Float::Ceil => V_CEIL_F,
            Float::Trunc => V_TRUNC_F,
            Float::RoundEven => V_RNDNE_F,
        };
        if let (false, &[a, b]) = (wide, args)
            && let Some(result) = self
                .across_lanes(&forms[0], a, b)
                .or_else(|| self.extreme_of_three(op, a, b))
        {
            return single(result);
        }
        let sources = self.sources(args);
        value_of(self.float_op(forms, wide, &sources).operand)
    }

    fn subtract(&mut self, a: Val, b: Val) -> Operand {
        let wide = self.is_wide(a);
        let a = self.source(a);
        let mut subtrahend = self.value(b);
        let negated = match subtrahend {
            [Operand::Constant(_), Operand::Constant(high)] => {
                subtrahend[1] = Operand::Constant(high ^ SIGN);
                self.whole_float(subtrahend).into()
            }
            [Operand::Constant(bits), Operand::None] => Operand::Constant(bits ^ SIGN).into(),
            _ if wide => -self.source(b),
            _ => {
                let b = self.source(b);
                return self.vector(V_SUB_F32, 1, &[a, b]);
            }
        };
        self.float_op(V_ADD_F, wide, &[a, negated]).operand
    }

    fn extreme_of_three(&mut self, op: Float, a: Val, b: Val) -> Option<Operand> {
        let opcode = match op {
            Float::Min => V_MIN3_F32,
            Float::Max => V_MAX3_F32,
            _ => return None,
        };
        [(a, b), (b, a)].into_iter().find_map(|(inner, other)| {
            let (first, &[x, y]) = self.definition(inner)? else {
                return None;
            };
            (first == Pure::Float(op) && self.is_absorbable(inner)).then(|| {
                let sources = self.sources(&[x, y, other]);
                let result = self.vector(opcode, 1, &sources);
                self.absorbing.insert(result);
                result
            })
        })
    }

    /// The hardware scales both operands away from the ends of the range, Newton's method refines its reciprocal
    /// and then the quotient, and two more instructions undo the scaling and supply the special cases.
    fn divide(&mut self, a: Val, b: Val) -> Operand {
        let wide = self.is_wide(a);
        let form = usize::from(wide);
        let len = 1 + u8::from(wide);
        let [numerator, denominator] = [a, b].map(|val| match self.value(val) {
            value if wide => self.pair_in(value, File::Vector),
            [word, _] => self.in_file(word, File::Vector),
        });
        let discarded = self.discarded_mask();
        let was_scaled = self.fresh_mask();
        let [d, n] = [(denominator, discarded), (numerator, was_scaled)].map(|(chosen, mask)| {
            let scaled = self.function.fresh(File::Vector, len);
            self.vector_into(
                &V_DIV_SCALE_F[form],
                &[scaled, mask],
                &[chosen, denominator, numerator],
                Operand::None,
            );
            Source::from(scaled)
        });
        let one = if wide {
            self.whole_float(double(1.0))
        } else {
            float(1.0)
        };
        let mut reciprocal = self.float_op(V_RCP_F, wide, &[d]);
        for _ in 0..len {
            let error = self.float_op(V_FMA_F, wide, &[-d, reciprocal, one.into()]);
            reciprocal = self.float_op(V_FMA_F, wide, &[error, reciprocal, reciprocal]);
        }
        let mut quotient = self.float_op(V_MUL_F, wide, &[n, reciprocal]);
        let mut residue = self.float_op(V_FMA_F, wide, &[-d, quotient, n]);
        if !wide {
            quotient = self.float_op(V_FMA_F, wide, &[residue, reciprocal, quotient]);
            residue = self.float_op(V_FMA_F, wide, &[-d, quotient, n]);
        }
        let unscaled = self.function.fresh(File::Vector, len);
        self.vector_into(
            &V_DIV_FMAS_F[form],
            &[unscaled],
            &[residue, reciprocal, quotient],
            was_scaled,
        )
        .form = Form::ReadsVcc;
        self.vector(&V_DIV_FIXUP_F[form], len, &[unscaled, denominator, numerator])
    }

    /// The hardware's root is within one unit in the last place. The signs of two exact residues say whether one of
    /// its neighbours is nearer. A tiny argument is scaled first, so that they do not underflow.
    fn square_root_f32(&mut self, x: Operand) -> Value {
        let tiny = self.vector_test(&compare_float(FloatPredicate::Olt)[0], &[x, float(2f32.powi(-96))]);
        let enlarged = self.vector(&V_MUL_F[0], 1, &[x, float(2f32.powi(32))]);
        let [x, _] = self.blend(tiny, single(enlarged), single(x));
        let estimate = self.vector(V_SQRT_F32, 1, &[x]);
        let mut root = single(estimate);
        for (step, predicate) in [
            (Operand::ONES, FloatPredicate::Ole),
            (Operand::Constant(1), FloatPredicate::Ogt),
        ] {
            let neighbour = self.word_op(Int::Add, estimate, step);
            let residue = self.float_op(V_FMA_F, false, &[-Source::from(neighbour), estimate.into(), x.into()]);
            let nearer = self.vector_test(&compare_float(predicate)[0], &[residue.operand, Operand::ZERO]);
            root = self.blend(nearer, single(neighbour), root);
        }
        let reduced = self.vector(&V_MUL_F[0], 1, &[root[0], float(2f32.powi(-16))]);
        let root = self.blend(tiny, single(reduced), root);
        let special = self.vector_test(&V_CMP_CLASS_F[0], &[x, OWN_ROOT]);
        self.blend(special, single(x), root)
    }

    /// One step of Goldschmidt's iteration from the hardware's reciprocal root, then two corrections by the residue.
    fn square_root_f64(&mut self, x: Value) -> Value {
        let x = self.whole(x);
        let threshold = self.whole(double(2f64.powi(-767)));
        let half = self.whole_float(double(0.5));
        let tiny = self.vector_test(&compare_float(FloatPredicate::Olt)[1], &[x, threshold]);
        let scale = |this: &mut Self, value: Operand, exponent: i32| {
            let [exponent, _] = this.blend(tiny, single(Operand::Constant(exponent as u32)), single(Operand::ZERO));
            this.vector(V_LDEXP_F64, 2, &[value, exponent])
        };
        let x = Source::from(scale(self, x, 256));
        let estimate = self.float_op(V_RSQ_F, true, &[x]);
        let mut root = self.float_op(V_MUL_F, true, &[x, estimate]);
        let half_reciprocal = self.float_op(V_MUL_F, true, &[estimate, half.into()]);
        let error = self.float_op(V_FMA_F, true, &[-half_reciprocal, root, half.into()]);
        root = self.float_op(V_FMA_F, true, &[root, error, root]);
        let half_reciprocal = self.float_op(V_FMA_F, true, &[half_reciprocal, error, half_reciprocal]);
        for _ in 0..2 {
            let residue = self.float_op(V_FMA_F, true, &[-root, root, x]);
            root = self.float_op(V_FMA_F, true, &[residue, half_reciprocal, root]);
        }
        let root = scale(self, root.operand, -128);
        let special = self.vector_test(&V_CMP_CLASS_F[1], &[x.operand, OWN_ROOT]);
        self.blend(special, halves(x.operand), halves(root))
    }

    /// Converts `x` as `x * 1 + -0`, which changes no value and keeps the sign of a zero.
    fn convert_by_multiply_add(&mut self, op: Op, mut x: Source) -> &mut Inst {
        if x.operand.is_literal() {
            // The assembler would take a literal for an f16.
            x.operand = self.in_file(x.operand, File::Scalar);
        }
        let result = self.function.fresh(File::Vector, 1);
        self.vector_into(
            op,
            &[result],
            &[x, float(1.0).into(), -Source::from(Operand::ZERO)],
            Operand::None,
        )
    }

    fn widen(&mut self, format: Scalar, index: u8, word: Operand) -> Result<Operand, Diagnostic> {
        const SDWA_BYTES: [&str; 4] = [
            "src0_sel:BYTE_0",
            "src0_sel:BYTE_1",
            "src0_sel:BYTE_2",
            "src0_sel:BYTE_3",
        ];
        const BYTES: [&str; 4] = ["", "byte_sel:1", "byte_sel:2", "byte_sel:3"];
        const HALVES: [&str; 2] = ["op_sel_hi:[1,0,0]", "op_sel:[1,0,0] op_sel_hi:[1,0,0]"];
        if format == Scalar::F16 && !self.chip.is_cdna() {
            let word = self.in_file(word, File::Vector);
            let conversion = self.convert_by_multiply_add(V_FMA_MIX_F32, word.into());
            conversion.suffix = HALVES[usize::from(index)];
            return Ok(conversion.operands[0]);
        }
        let byte = if self.chip.is_cdna() { SDWA_BYTES } else { BYTES }[usize::from(index)];
        let (op, suffix) = match format {
            Scalar::F16 if index == 1 => (V_CVT_F32_F16_SDWA, "src0_sel:WORD_1"),
            Scalar::F16 => (V_CVT_F32_F16, ""),
            Scalar::F8E4M3 | Scalar::F8E4M3Fnuz => (V_CVT_F32_FP8, byte),
            Scalar::F8E5M2 | Scalar::F8E5M2Fnuz => (V_CVT_F32_BF8, byte),
            _ => return Err(self.unsupported(format)),
        };
        let word = self.in_file(word, File::Vector);
        let result = self.function.fresh(File::Vector, 1);
        self.vector_into(op, &[result], &[word], Operand::None).suffix = suffix;
        Ok(result)
    }

    fn narrow(&mut self, format: Scalar, args: &[Val]) -> Result<Operand, Diagnostic> {
        let op = match format {
            Scalar::F16 if self.chip.cdna4 => V_CVT_PK_F16_F32,
            Scalar::BF16 if self.chip.cdna4 => V_CVT_PK_BF16_F32,
            Scalar::F8E4M3 | Scalar::F8E4M3Fnuz => V_CVT_PK_FP8_F32,
            Scalar::F8E5M2 | Scalar::F8E5M2Fnuz => V_CVT_PK_BF8_F32,
            Scalar::F16 if !self.chip.is_cdna() => {
                let sources = self.sources(args);
                let with_low_half = self.convert_by_multiply_add(V_FMA_MIXLO_F16, sources[0]).operands[0];
                let with_both = self.convert_by_multiply_add(V_FMA_MIXHI_F16, sources[1]);
                with_both.operands[Inst::TIED] = with_low_half;
                return Ok(with_both.operands[0]);
            }
            Scalar::F16 => {
                let mut round = |val: Val| match self.source(val) {
                    Source {
                        operand: Operand::ZERO, ..
                    } => Operand::ZERO,
                    source => self.vector(V_CVT_F16_F32, 1, &[source]),
                };
                let low = round(args[0]);
                let high = if args[0] == args[1] { low } else { round(args[1]) };
                return Ok(self.vector(V_PACK_B32_F16, 1, &[low, high]));
            }
            _ => return Err(self.unsupported(format)),
        };
        Ok(self.vector(op, 1, &[self.word(args[0]), self.word(args[1])]))
    }
}
