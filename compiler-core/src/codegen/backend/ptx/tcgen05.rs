//! The instructions for tensor memory. Each is for one program alone, and not for a pair.

use super::{Emitter, Vector, put};
use crate::{
    layout::TensorShape,
    target::MatrixInstruction,
    thread::{CopyShape, Inst, Tcgen05, TensorAccess, Val, Width},
};

impl Emitter<'_> {
    pub(super) fn tcgen05(&mut self, op: Tcgen05, inst: &Inst) {
        let args = &inst.args[..];
        match op {
            Tcgen05::Allocate(columns) => {
                let word = self.address(args[0], 0);
                put!(
                    self,
                    "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 {word}, {columns}"
                );
                put!(self, "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned");
            }
            Tcgen05::Free(columns) => {
                let address = self.in_register(args[0]);
                put!(
                    self,
                    "tcgen05.dealloc.cta_group::1.sync.aligned.b32 {address}, {columns}"
                );
            }
            Tcgen05::Load(access) => {
                let place = self.cells(access, args[0]);
                let words = self.registers.define_all(&inst.results);
                let form = qualifiers(access, words.len(), ".pack::16b");
                put!(self, "tcgen05.ld.{form} {}, {place}", Vector(words.iter()));
            }
            Tcgen05::Store(access) => {
                let place = self.cells(access, args[0]);
                let words = self.all_in_registers(&args[1..]);
                let form = qualifiers(access, words.len(), ".unpack::16b");
                put!(self, "tcgen05.st.{form} {place}, {}", Vector(words.iter()));
            }
            Tcgen05::WaitForLoads => put!(self, "tcgen05.wait::ld.sync.aligned"),
            Tcgen05::WaitForStores => put!(self, "tcgen05.wait::st.sync.aligned"),
            Tcgen05::FenceBeforeSync => put!(self, "tcgen05.fence::before_thread_sync"),
            Tcgen05::FenceAfterSync => put!(self, "tcgen05.fence::after_thread_sync"),
            Tcgen05::Copy(shape) => self.tensor_copy(shape, args),
            Tcgen05::Mma(instruction) => self.tensor_mma(instruction, args),
            Tcgen05::Commit => {
                let guard = self.guard(args[0]);
                let barrier = self.address(args[1], 0);
                put!(
                    self,
                    "{guard}tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 {barrier}"
                );
            }
        }
    }

    /// The address, and then where the second half of the warp goes if the shape needs that.
    fn cells(&mut self, access: TensorAccess, base: Val) -> String {
        let address = self.address(base, access.offset as i32);
        match access.shape {
            TensorShape::Halves { offset } => format!("{address}, {offset}"),
            _ => address,
        }
    }

    fn tensor_copy(&mut self, shape: CopyShape, args: &[Val]) {
        let guard = self.guard(args[0]);
        let address = self.address(args[1], 0);
        let descriptor = self.in_register(args[2]);
        let bits = 8 * shape.bytes;
        let shape = if shape.is_repeated {
            format!("32x{bits}b.warpx4")
        } else {
            format!("128x{bits}b")
        };
        put!(self, "{guard}tcgen05.cp.cta_group::1.{shape} {address}, {descriptor}");
    }

    fn tensor_mma(&mut self, instruction: &MatrixInstruction, args: &[Val]) {
        let &[
            predicate,
            accumulator,
            a,
            b,
            descriptor,
            use_accumulator,
            ref scales @ ..,
        ] = args
        else {
            unreachable!("a product has six arguments before its scales")
        };
        let guard = self.guard(predicate);
        let mut operands = vec![self.address(accumulator, 0)];
        operands.push(match self.program.width(a) {
            Width::B64 => self.in_register(a).to_string(),
            _ => self.address(a, 0),
        });
        operands.extend([b, descriptor].map(|val| self.in_register(val).to_string()));
        operands.extend(scales.iter().map(|&scales| self.address(scales, 0)));
        operands.push(self.in_register(use_accumulator).to_string());
        put!(self, "{guard}{} {}", instruction.template, operands.join(", "));
    }
}

fn qualifiers(access: TensorAccess, registers: usize, packing: &str) -> String {
    let repeats = registers / access.shape.registers_per_repeat();
    let packing = if access.is_packed { packing } else { "" };
    format!("sync.aligned.{}.x{repeats}{packing}.b32", access.shape.name())
}
