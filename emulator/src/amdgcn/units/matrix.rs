//! MFMA and WMMA: `D = A * B + C` for square tiles spread over a wave.
//!
//! Lane `l` holds part of row `l % size` of A and of column `l % size` of B and D. The lanes with the same
//! `l / size` form a group, and the groups share out the depth, and the rows of D.

use super::vector::{block_scale, named_format};
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::faults::malformed;
use crate::amdgcn::state::operand::{Operand, Type};
use crate::amdgcn::state::registers::{File, Registers};
use crate::amdgcn::text::decoder::Decoder;
use crate::float::{Format, Inexact};
use crate::{Fault, FaultKind};

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Integer {
        signed: bool,
    },
    Small(Format),
    /// An f32 of which only ten mantissa bits are used.
    Truncated,
    Single,
    Double,
}

impl Element {
    fn bits(self) -> usize {
        match self {
            Self::Integer { .. } => 8,
            Self::Small(format) => format.bits() as usize,
            Self::Truncated | Self::Single => 32,
            Self::Double => 64,
        }
    }

    #[inline]
    fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Integer { signed: true } => (bits as i8).into(),
            Self::Integer { signed: false } => (bits as u8).into(),
            Self::Small(format) => format.decode(bits as u32),
            Self::Truncated => f32::from_bits(bits as u32 & !0x1fff).into(),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
        }
    }
}

/// The part of the matrix core that runs an MFMA. Hazards differ between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pipe {
    Narrow,
    Single,
    Double,
}

/// A or B.
struct Factor {
    registers: Registers,
    element: Element,
    /// The E8M0 scale of the lane's block of 32, and the byte of the operand that holds it.
    scale: Option<(Operand, u32)>,
}

pub(crate) struct Matrix {
    pub(crate) destination: Registers,
    factors: [Factor; 2],
    pub(crate) addend: Operand,
    size: usize,
    depth: usize,
    pub(crate) pipe: Pipe,
    /// How many passes of four cycles an MFMA takes.
    pub(crate) passes: u32,
}

/// Every dense instruction of one block: its name after the accumulator type, and its passes on gfx90a, gfx942 and
/// gfx950, or zero where it does not exist. `f8` stands for any pair of 8-bit formats.
const MFMAS: [(&str, [u32; 3]); 25] = [
    ("32x32x2_f32", [16, 16, 16]),
    ("16x16x4_f32", [8, 8, 8]),
    ("16x16x4_f64", [8, 8, 16]),
    ("32x32x4_xf32", [0, 8, 0]),
    ("16x16x8_xf32", [0, 4, 0]),
    ("32x32x8_f16", [16, 8, 8]),
    ("16x16x16_f16", [8, 4, 4]),
    ("32x32x16_f16", [0, 0, 8]),
    ("16x16x32_f16", [0, 0, 4]),
    ("32x32x4_bf16", [16, 0, 0]),
    ("16x16x8_bf16", [8, 0, 0]),
    ("32x32x8_bf16", [16, 8, 8]),
    ("16x16x16_bf16", [8, 4, 4]),
    ("32x32x16_bf16", [0, 0, 8]),
    ("16x16x32_bf16", [0, 0, 4]),
    ("32x32x8_i8", [16, 0, 0]),
    ("16x16x16_i8", [8, 0, 0]),
    ("32x32x16_i8", [0, 8, 8]),
    ("16x16x32_i8", [0, 4, 4]),
    ("32x32x32_i8", [0, 0, 8]),
    ("16x16x64_i8", [0, 0, 4]),
    ("32x32x16_f8", [0, 8, 8]),
    ("16x16x32_f8", [0, 4, 4]),
    ("32x32x64_f8f6f4", [0, 0, 16]),
    ("16x16x128_f8f6f4", [0, 0, 8]),
];

/// The passes of the instruction on `arch`, if it has it.
fn passes(arch: Arch, is_wmma: bool, shape: &str, types: &str) -> Option<u32> {
    let family = if matches!(types, "fp8_fp8" | "fp8_bf8" | "bf8_fp8" | "bf8_bf8") {
        "f8"
    } else {
        types
    };
    let column = match arch {
        Arch::Gfx90a => 0,
        Arch::Gfx942 => 1,
        Arch::Gfx950 => 2,
        Arch::Gfx1100 | Arch::Gfx1201 => {
            let has_types = matches!(family, "f16" | "bf16" | "iu8") || family == "f8" && arch == Arch::Gfx1201;
            return (is_wmma && shape == "16x16x16" && has_types).then_some(0);
        }
    };
    let (_, passes) = MFMAS
        .iter()
        .find(|(name, _)| name.split_once('_') == Some((shape, family)))?;
    Some(passes[column]).filter(|&passes| passes > 0 && !is_wmma)
}

fn elements(decoder: &mut Decoder, types: &str) -> Result<Option<[Element; 2]>, Fault> {
    const SELECTABLE: [Format; 5] = [Format::E4M3, Format::E5M2, Format::E2M3, Format::E3M2, Format::E2M1];
    Ok(match types {
        "f64" => Some([Element::Double; 2]),
        "f32" => Some([Element::Single; 2]),
        "xf32" => Some([Element::Truncated; 2]),
        "i8" => Some([Element::Integer { signed: true }; 2]),
        "iu8" => {
            let signs = decoder.bits_modifier("neg_lo")?.unwrap_or(0);
            Some([1, 2].map(|bit| Element::Integer {
                signed: signs & bit != 0,
            }))
        }
        "f8f6f4" => {
            let mut select = |name| match SELECTABLE.get(decoder.number_modifier(name)?.unwrap_or(0) as usize) {
                Some(&format) => Ok(Element::Small(format)),
                None => Err(malformed(format!("`{name}` selects a format from 0 to 4"))),
            };
            Some([select("cbsz")?, select("blgp")?])
        }
        _ => {
            let (a, b) = types.split_once('_').unwrap_or((types, types));
            named_format(decoder.arch, a)
                .zip(named_format(decoder.arch, b))
                .map(|(a, b)| [a, b].map(Element::Small))
        }
    })
}

/// `name` is what follows `v_`, as in `mfma_scale_f32_32x32x64_f8f6f4` or gfx90a's `mfma_f32_32x32x8bf16_1k`.
pub(crate) fn decode(decoder: &mut Decoder, name: &str) -> Result<Option<Matrix>, Fault> {
    let arch = decoder.arch;
    let is_wmma = name.starts_with("wmma");
    let is_scaled = name.starts_with("mfma_scale_");
    let name = name.trim_end_matches("_e64").trim_end_matches("_1k");
    let Some((accumulator, rest)) = name
        .get(if is_scaled { 11 } else { 5 }..)
        .and_then(|name| name.split_once('_'))
    else {
        return Ok(None);
    };
    let (shape, types) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != 'x').unwrap_or(0));
    let types = types.trim_start_matches('_');
    let (Some(mut passes), Some(elements)) = (passes(arch, is_wmma, shape, types), elements(decoder, types)?) else {
        return Ok(None);
    };
    let (pipe, expected, ty) = match elements[0] {
        Element::Double => (Pipe::Double, "f64", Type::F64),
        Element::Single => (Pipe::Single, "f32", Type::F32),
        Element::Integer { .. } => (Pipe::Narrow, "i32", Type::B32),
        _ => (Pipe::Narrow, "f32", Type::F32),
    };
    let dimensions: Vec<usize> = shape
        .split('x')
        .filter_map(|dimension| dimension.parse().ok())
        .collect();
    let (&[size, _, depth], true) = (&dimensions[..], accumulator == expected) else {
        return Ok(None);
    };
    if elements.iter().all(|element| element.bits() < 8) {
        passes /= 2;
    }

    let result_words = (size * size / arch.lanes()) as u16 * ty.words();
    let destination = decoder.write_vector(result_words)?;
    let mut factor = |element: Element| {
        let registers = decoder.read_vector((depth / depth_groups(arch, size) * element.bits() / 32) as u16)?;
        Ok::<_, Fault>(Factor {
            registers,
            element,
            scale: None,
        })
    };
    let mut factors = [factor(elements[0])?, factor(elements[1])?];
    let text = decoder.operand()?;
    let addend = match decoder.register(text, result_words)? {
        Some(registers) if registers.is_vector() => Operand::Registers(decoder.read(registers)),
        _ => decoder.source_operand(text, ty)?,
    };
    if is_scaled {
        let low = decoder.bits_modifier("op_sel")?.unwrap_or(0);
        let high = decoder.bits_modifier("op_sel_hi")?.unwrap_or(0);
        for (side, factor) in factors.iter_mut().enumerate() {
            let text = decoder.operand()?;
            factor.scale = Some((
                decoder.source_operand(text, Type::B32)?,
                low >> side & 1 | (high >> side & 1) << 1,
            ));
        }
    }
    Ok(Some(Matrix {
        destination,
        factors,
        addend,
        size,
        depth,
        pipe,
        passes,
    }))
}

/// How many groups of lanes share out the depth. On gfx11 each group holds all of it.
fn depth_groups(arch: Arch, size: usize) -> usize {
    if arch == Arch::Gfx1100 { 1 } else { arch.lanes() / size }
}

/// Room for A and B, each with a row of `size` values for each step of the depth, and for D.
#[derive(Default)]
pub(crate) struct Buffers([Vec<f64>; 3]);

impl Matrix {
    pub(crate) fn factors(&self) -> [Registers; 2] {
        [self.factors[0].registers, self.factors[1].registers]
    }

    /// An MFMA runs in every lane, whatever `exec` says.
    pub(crate) fn execute(&self, arch: Arch, file: &mut File, Buffers([a, b, d]): &mut Buffers) -> Result<(), Fault> {
        if !arch.is_cdna() {
            self.check_wmma(arch, file)?;
        }
        self.gather(arch, file, &self.factors[0], a);
        self.gather(arch, file, &self.factors[1], b);
        let lanes = arch.lanes();
        let element = self.factors[0].element;
        let words = if self.pipe == Pipe::Double { 2 } else { 1 };
        let item_of = |registers: Registers, item: usize| Registers::new(registers.first + item as u16 * words, words);
        // C is read whole before D is written, since the two may overlap in part.
        d.resize(self.size * self.size, 0.0);
        for (item, sums) in d.chunks_exact_mut(lanes).enumerate() {
            let registers = self.addend.registers().filter(|registers| registers.is_vector());
            let addend = registers.map_or(self.addend, |registers| Operand::Registers(item_of(registers, item)));
            for (lane, sum) in sums.iter_mut().enumerate() {
                let bits = addend.value(file, lane);
                *sum = match element {
                    Element::Integer { .. } => (bits as i32).into(),
                    Element::Double => f64::from_bits(bits),
                    _ => f32::from_bits(bits as u32).into(),
                };
            }
            for (group, sums) in sums.chunks_exact_mut(self.size).enumerate() {
                self.accumulate(self.result_row(arch, group, item), a, b, sums);
            }
        }
        for (item, sums) in d.chunks_exact(lanes).enumerate() {
            for (lane, &sum) in sums.iter().enumerate() {
                let bits = match element {
                    Element::Integer { .. } => sum as i64 as u64,
                    Element::Double => sum.to_bits(),
                    _ if self.flushes(arch) && (sum as f32).is_subnormal() => 0,
                    _ => (sum as f32).to_bits().into(),
                };
                file.set_lane(item_of(self.destination, item), lane, bits);
            }
        }
        Ok(())
    }

    /// f32 and f64 are chains of fused multiply-adds. How hardware rounds the sum of narrower products is not
    /// published; it is at least as fine as f32, and here it is rounded once.
    fn accumulate(&self, row: usize, a: &[f64], b: &[f64], sums: &mut [f64]) {
        for (a, b) in a
            .chunks_exact(self.size)
            .map(|step| step[row])
            .zip(b.chunks_exact(self.size))
        {
            let terms = sums.iter_mut().zip(b);
            match self.pipe {
                Pipe::Narrow => terms.for_each(|(sum, b)| *sum += a * b),
                Pipe::Single => terms.for_each(|(sum, b)| *sum = (Inexact::sum(a * b, *sum).sticky() as f32).into()),
                Pipe::Double => terms.for_each(|(sum, b)| *sum = a.mul_add(*b, *sum)),
            }
        }
    }

    /// The row of D that the lanes of `group` hold in their result number `item`.
    fn result_row(&self, arch: Arch, group: usize, item: usize) -> usize {
        let groups = arch.lanes() / self.size;
        let run = match arch {
            Arch::Gfx1201 => 8,
            _ if arch == Arch::Gfx1100 || self.pipe == Pipe::Double => 1,
            _ => 4,
        };
        (item / run * groups + group) * run + item % run
    }

    /// gfx90a's 16-bit MFMAs treat denormals as zero.
    fn flushes(&self, arch: Arch) -> bool {
        arch == Arch::Gfx90a && matches!(self.factors[0].element, Element::Small(_))
    }

    fn gather(&self, arch: Arch, file: &File, factor: &Factor, values: &mut Vec<f64>) {
        let size = self.size;
        let groups = depth_groups(arch, self.size);
        let bits = factor.element.bits();
        let items = self.depth / groups;
        // A lane holds consecutive steps of the depth, but an 8-bit F8F6F4 operand holds two runs of 16.
        let run = if bits == 8 { items.min(16) } else { items };
        values.resize(self.depth * size, 0.0);
        for item in 0..items {
            let word = item * bits / 32;
            let shift = item * bits % 32;
            let registers = Registers::new(factor.registers.first + word as u16, (shift + bits).div_ceil(32) as u16);
            for group in 0..groups {
                let step = (item / run * groups + group) * run + item % run;
                for (value, lane) in values[step * size..][..size].iter_mut().zip(group * size..) {
                    *value = factor.element.decode(file.lane(registers, lane) >> shift);
                }
            }
        }
        if let (Element::Small(format), true) = (factor.element, self.flushes(arch)) {
            values
                .iter_mut()
                .filter(|value| value.abs() < format.smallest_normal())
                .for_each(|value| *value = 0.0);
        }
        if let Some((scale, byte)) = factor.scale {
            for (index, value) in values.iter_mut().enumerate() {
                let lane = index / size / 32 * size + index % size;
                *value *= block_scale((scale.value(file, lane) >> (8 * byte)) as u8);
            }
        }
    }

    fn check_wmma(&self, arch: Arch, file: &File) -> Result<(), Fault> {
        if file.exec() != arch.all_lanes() {
            return Err(Fault::new(
                FaultKind::Barrier,
                "a WMMA needs every lane of its wave to be active",
            ));
        }
        let mut factors = self
            .factors()
            .into_iter()
            .flat_map(Registers::numbers)
            .map(|number| number as u16);
        match factors.find(|&number| arch == Arch::Gfx1100 && file.vector(number)[..16] != file.vector(number)[16..32])
        {
            Some(number) => {
                let message = format!(
                    "lanes 16 to 31 of {} must repeat lanes 0 to 15",
                    Registers::new(number, 1)
                );
                Err(Fault::new(FaultKind::Hazard, message))
            }
            None => Ok(()),
        }
    }
}
