//! Pure instructions.

use super::{
    Emitter, parameter_bits, put,
    registers::{Operand, type_of},
};
use crate::{
    Scalar,
    ir::{FloatPredicate, IntPredicate},
    thread::{Approx, Float, Int, Pure, Val, Width},
};

fn sign(signed: bool) -> char {
    if signed { 's' } else { 'u' }
}

/// The mnemonic, up to the width.
fn int_mnemonic(op: Int) -> &'static str {
    match op {
        Int::Add => "add.s",
        Int::Sub => "sub.s",
        Int::Mul => "mul.lo.s",
        Int::MulHiU => "mul.hi.u",
        Int::MulHiS => "mul.hi.s",
        Int::DivS => "div.s",
        Int::DivU => "div.u",
        Int::RemS => "rem.s",
        Int::RemU => "rem.u",
        Int::And => "and.b",
        Int::Or => "or.b",
        Int::Xor => "xor.b",
        Int::Shl => "shl.b",
        Int::ShrS => "shr.s",
        Int::ShrU => "shr.u",
        Int::MinS => "min.s",
        Int::MinU => "min.u",
        Int::MaxS => "max.s",
        Int::MaxU => "max.u",
    }
}

fn int_comparison(predicate: IntPredicate) -> &'static str {
    match predicate {
        IntPredicate::Eq => "eq.s",
        IntPredicate::Ne => "ne.s",
        IntPredicate::Slt => "lt.s",
        IntPredicate::Sle => "le.s",
        IntPredicate::Sgt => "gt.s",
        IntPredicate::Sge => "ge.s",
        IntPredicate::Ult => "lt.u",
        IntPredicate::Ule => "le.u",
        IntPredicate::Ugt => "gt.u",
        IntPredicate::Uge => "ge.u",
    }
}

fn float_comparison(predicate: FloatPredicate) -> &'static str {
    match predicate {
        FloatPredicate::Oeq => "eq",
        FloatPredicate::Ogt => "gt",
        FloatPredicate::Oge => "ge",
        FloatPredicate::Olt => "lt",
        FloatPredicate::Ole => "le",
        FloatPredicate::One => "ne",
        FloatPredicate::Ord => "num",
        FloatPredicate::Ueq => "equ",
        FloatPredicate::Ugt => "gtu",
        FloatPredicate::Uge => "geu",
        FloatPredicate::Ult => "ltu",
        FloatPredicate::Ule => "leu",
        FloatPredicate::Une => "neu",
        FloatPredicate::Uno => "nan",
        FloatPredicate::True | FloatPredicate::False => unreachable!("these are constants"),
    }
}

/// The mnemonic, up to the type. An explicit rounding mode also keeps ptxas from fusing.
fn float_mnemonic(op: Float) -> &'static str {
    match op {
        Float::Add => "add.rn",
        Float::Sub => "sub.rn",
        Float::Mul => "mul.rn",
        Float::Fma => "fma.rn",
        Float::Div => "div.rn",
        Float::Sqrt => "sqrt.rn",
        Float::Neg => "neg",
        Float::Abs => "abs",
        Float::Min => "min",
        Float::Max => "max",
        Float::Floor => "cvt.rmi",
        Float::Ceil => "cvt.rpi",
        Float::Trunc => "cvt.rzi",
        Float::RoundEven => "cvt.rni",
    }
}

fn approx_mnemonic(op: Approx) -> &'static str {
    match op {
        Approx::Exp2 => "ex2.approx",
        Approx::Log2 => "lg2.approx",
        Approx::Reciprocal => "rcp.approx",
        Approx::Rsqrt => "rsqrt.approx",
        Approx::Sqrt => "sqrt.approx",
        Approx::Div => "div.full",
    }
}

fn pair_type(format: Scalar) -> &'static str {
    match format {
        Scalar::F16 => "f16x2",
        Scalar::BF16 => "bf16x2",
        Scalar::F8E4M3 => "e4m3x2",
        _ => "e5m2x2",
    }
}

/// Operands, each after a comma.
struct Rest<'a>(&'a [Operand]);

impl std::fmt::Display for Rest<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.iter().try_for_each(|operand| write!(f, ", {operand}"))
    }
}

impl Emitter<'_> {
    pub(super) fn pure(&mut self, op: Pure, args: &[Val], result: Val) {
        let mut operands = [Operand::Constant(Width::B32, 0); 3];
        operands
            .iter_mut()
            .zip(args)
            .for_each(|(operand, &arg)| *operand = self.registers.read(arg));
        let ([a, b, c], floats) = (operands, operands.map(Operand::as_float));
        let d = self.registers.define(result);
        let floats = Rest(&floats[..args.len()]);
        let from = a.width().bits();
        let to = d.width().bits();
        match op {
            Pure::Parameter(index) => self.parameter(index as usize, d),
            Pure::ThreadId => put!(self, "mov.u32 {d}, %tid.x"),
            Pure::WarpId => {
                // Only through a shuffle does ptxas see that it is uniform, and keep descriptors in uniform registers.
                put!(self, "mov.u32 {d}, %tid.x");
                put!(self, "shr.u32 {d}, {d}, 5");
                put!(self, "shfl.sync.idx.b32 {d}, {d}, 0, 31, -1");
            }
            Pure::ProgramId(axis) => put!(self, "mov.u32 {d}, %ctaid.{}", char::from(b'x' + axis)),
            Pure::NumPrograms(axis) => put!(self, "mov.u32 {d}, %nctaid.{}", char::from(b'x' + axis)),
            Pure::SharedBase => put!(self, "mov.u32 {d}, $shared"),
            Pure::ScratchPool => put!(self, "cvta.global.u64 {d}, $scratch"),
            Pure::BufferOffset(_) => unreachable!("buffers have been placed"),
            Pure::Int(Int::Xor) if b == Operand::Constant(Width::Bool, 1) => put!(self, "not.pred {d}, {a}"),
            Pure::Int(op) if d.width() == Width::Bool => {
                put!(self, "{}pred {d}, {a}, {b}", int_mnemonic(op).trim_end_matches('b'))
            }
            Pure::Int(op) => put!(self, "{}{to} {d}, {a}, {b}", int_mnemonic(op)),
            Pure::MadWide { signed } => match (b, c) {
                (Operand::Constant(_, 1), Operand::Constant(_, 0)) => {
                    put!(self, "cvt.{0}64.{0}32 {d}, {a}", sign(signed))
                }
                (_, Operand::Constant(_, 0)) => put!(self, "mul.wide.{}32 {d}, {a}, {b}", sign(signed)),
                // ptxas joins these into one instruction. Given `mad.wide`, it often makes four.
                _ => {
                    put!(self, "mul.wide.{}32 {d}, {a}, {b}", sign(signed));
                    put!(self, "add.s64 {d}, {c}, {d}");
                }
            },
            Pure::LeadingZeros => put!(self, "clz.b32 {d}, {a}"),
            Pure::CountOnes => put!(self, "popc.b32 {d}, {a}"),
            Pure::ReverseBits => put!(self, "brev.b32 {d}, {a}"),
            Pure::CmpInt(predicate) => put!(self, "setp.{}{from} {d}, {a}, {b}", int_comparison(predicate)),
            Pure::Select => put!(self, "selp.{} {d}, {b}, {c}, {a}", type_of(d.width())),
            Pure::Extract { offset, bits, signed } if offset + bits == 32 => {
                put!(self, "shr.{}32 {d}, {a}, {offset}", sign(signed))
            }
            Pure::Extract {
                offset: 0,
                bits,
                signed: false,
            } => put!(self, "and.b32 {d}, {a}, {}", (1u32 << bits) - 1),
            Pure::Extract { offset, bits, signed } => put!(self, "bfe.{}32 {d}, {a}, {offset}, {bits}", sign(signed)),
            Pure::Permute([w, x, y, z]) => put!(self, "prmt.b32 {d}, {a}, {b}, 0x{z}{y}{x}{w}"),
            Pure::Join => put!(self, "mov.b64 {d}, {{{a}, {b}}}"),
            Pure::Low => put!(self, "cvt.u32.u64 {d}, {a}"),
            Pure::High => {
                let low = self.registers.fresh(Width::B32);
                put!(self, "mov.b64 {{{low}, {d}}}, {a}");
            }
            Pure::Float(op @ (Float::Floor | Float::Ceil | Float::Trunc | Float::RoundEven)) => {
                put!(self, "{}.f{to}.f{to} {d}{floats}", float_mnemonic(op))
            }
            Pure::Float(op) => put!(self, "{}.f{to} {d}{floats}", float_mnemonic(op)),
            Pure::FloatPair(op, format) => {
                let [a, b] = [args[0], args[1]].map(|arg| self.in_register(arg));
                put!(self, "{}.{} {d}, {a}, {b}", float_mnemonic(op), pair_type(format));
            }
            Pure::CmpFloat(predicate) => put!(self, "setp.{}.f{from} {d}{floats}", float_comparison(predicate)),
            Pure::Approx(op) => {
                let keeps_subnormals = self.program.keeps_subnormals || op == Approx::Div;
                let flush = if keeps_subnormals { "" } else { ".ftz" };
                put!(self, "{}{flush}.f32 {d}{floats}", approx_mnemonic(op));
            }
            Pure::IntToFloat { signed } => put!(self, "cvt.rn.f{to}.{}{from} {d}, {a}", sign(signed)),
            Pure::FloatToInt { signed } => put!(self, "cvt.rzi.{}{to}.f{from} {d}{floats}", sign(signed)),
            Pure::FloatToNarrowInt { signed, bits } => put!(self, "cvt.rzi.{}{bits}.f32 {d}{floats}", sign(signed)),
            Pure::F32ToF64 => put!(self, "cvt.f64.f32 {d}{floats}"),
            Pure::F64ToF32 => put!(self, "cvt.rn.f32.f64 {d}{floats}"),
            Pure::Widen { index, .. } => {
                let half = self.halves(args[0])[usize::from(index)];
                put!(self, "cvt.f32.f16 {d}, {half}");
            }
            Pure::NarrowPair(format) => self.narrow_pair(format, d, [a, b].map(Operand::as_float)),
            Pure::Fp8PairToHalves { format, index } => {
                let half = self.halves(args[0])[usize::from(index)];
                put!(self, "cvt.rn.f16x2.{} {d}, {half}", pair_type(format));
            }
        }
    }

    fn parameter(&mut self, index: usize, d: Operand) {
        let bits = parameter_bits(&self.program.parameters[index]);
        let name = &self.program.name;
        let loaded = if d.width() == Width::Bool {
            self.registers.fresh(Width::B32)
        } else {
            d
        };
        put!(self, "ld.param.u{bits} {loaded}, [{name}_param_{index}]");
        if loaded != d {
            put!(self, "setp.ne.u32 {d}, {loaded}, 0");
        }
    }

    fn narrow_pair(&mut self, format: Scalar, d: Operand, [first, second]: [Operand; 2]) {
        if format.bits() == 8 {
            let pair = self.registers.half();
            put!(
                self,
                "cvt.rn.satfinite.{}.f32 {pair}, {second}, {first}",
                pair_type(format)
            );
            put!(self, "cvt.u32.u16 {d}, {pair}");
        } else if self.program.target == crate::Target::Sm75 {
            let low = self.registers.half();
            let high = self.registers.half();
            put!(self, "cvt.rn.f16.f32 {low}, {first}");
            put!(self, "cvt.rn.f16.f32 {high}, {second}");
            put!(self, "mov.b32 {d}, {{{low}, {high}}}");
        } else {
            put!(self, "cvt.rn.{}.f32 {d}, {second}, {first}", pair_type(format));
        }
    }
}
