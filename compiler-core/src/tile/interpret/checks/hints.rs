//! Values that break what `multiple_of`, `max_contiguous`, `max_constancy` or `assume` promised of them.

use super::element_name;
use crate::{
    Diagnostic,
    interpret::memory::Memory,
    ir::{Elem, Op, Type, ValueData},
    layout::stride,
};

pub(super) fn check_assumption(op: &Op, condition: &[u64]) -> Option<Diagnostic> {
    let message = "this assumption is false, so the compiled kernel may do anything";
    condition
        .contains(&0)
        .then(|| Diagnostic::error("false-hint", op.span, message))
}

/// `widest_access` is the most elements that one of the kernel's loads or stores can cover.
pub(super) fn check(value: &ValueData, bits: &[u64], widest_access: usize) -> Option<Diagnostic> {
    let hints = value.hints.as_ref()?;
    let span = hints.stated_at?;
    let tile = Tile {
        ty: &value.ty,
        bits,
        widest_access,
    };
    if value.ty.is_tiled() || value.ty.is_staged() || value.ty.elem.storage().is_float() {
        return None;
    }
    let broken = tile
        .check_groups(&hints.contiguity, tile.unit(), "count up by one")
        .or_else(|| tile.check_groups(&hints.constancy, 0, "are equal"))
        .or_else(|| tile.check_divisibility(&hints.divisibility))?;
    Some(Diagnostic::error("false-hint", span, broken))
}

struct Tile<'a> {
    ty: &'a Type,
    bits: &'a [u64],
    widest_access: usize,
}

impl Tile<'_> {
    /// What neighbours differ by, if they are contiguous.
    fn unit(&self) -> i64 {
        match self.ty.elem {
            Elem::Pointer(scalar) => scalar.bytes().into(),
            _ => 1,
        }
    }

    /// For a pointer, the byte in its buffer.
    fn number(&self, at: usize) -> i64 {
        match self.ty.elem {
            Elem::Pointer(_) => Memory::locate(self.bits[at]).1,
            elem => elem.storage().signed(self.bits[at]),
        }
    }

    fn describe(&self, at: usize) -> String {
        let name = element_name(&self.ty.shape, at);
        match self.ty.elem {
            Elem::Pointer(_) => format!("{name} points to byte {} of its buffer", self.number(at)),
            _ => format!("{name} is {}", self.number(at)),
        }
    }

    /// The element's position along `axis`, and by how much it exceeds the one before it there.
    fn step_to(&self, at: usize, axis: usize) -> Option<(usize, i64)> {
        let apart = stride(&self.ty.shape, axis) as usize;
        let position = at / apart % self.ty.shape[axis] as usize;
        (position > 0).then(|| (position, self.number(at).wrapping_sub(self.number(at - apart))))
    }

    /// Whether, along each axis, the elements of every aligned group of the promised size are `step` apart.
    fn check_groups(&self, sizes: &[u32], step: i64, promise: &str) -> Option<String> {
        let axes = sizes.iter().take(self.ty.shape.len()).enumerate();
        axes.filter(|(_, size)| **size > 1).find_map(|(axis, &size)| {
            (0..self.bits.len()).find_map(|at| {
                let (position, found) = self.step_to(at, axis)?;
                // Matmuls take their rows modulo the size, and hint at whole blocks. No access spans such a wrap.
                let wraps_harmlessly = step != 0 && self.number(at) == 0 && position % self.widest_access == 0;
                (position % size as usize != 0 && found != step && !wraps_harmlessly).then(|| {
                    let before = self.number(at).wrapping_sub(found);
                    let element = self.describe(at);
                    format!("this promises that each {size} elements {promise}, and {element}, after {before}")
                })
            })
        })
    }

    /// Triton means this of the first element of each contiguous run. Only the axis of the runs is held to it, as
    /// kernels often promise the same for all.
    fn check_divisibility(&self, divisors: &[u32]) -> Option<String> {
        let continues = |at: usize, axis: usize| self.step_to(at, axis).is_some_and(|(_, step)| step == self.unit());
        let mut axes = (0..self.ty.shape.len()).rev();
        let run_axis =
            axes.find(|&axis| self.ty.shape[axis] > 1 && continues(stride(&self.ty.shape, axis) as usize, axis));
        let divisor = *run_axis.and_then(|axis| divisors.get(axis)).or(divisors.iter().min())?;
        let starts_run = |&at: &usize| run_axis.is_none_or(|axis| !continues(at, axis));
        let mut starts = (0..self.bits.len()).filter(starts_run);
        let at = starts.find(|&at| self.number(at) % i64::from(divisor.max(1)) != 0)?;
        Some(format!(
            "this promises a multiple of {divisor}, and {}",
            self.describe(at)
        ))
    }
}
