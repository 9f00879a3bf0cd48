//! Matrix instructions, and the loads and stores that move their fragments.

use super::{Emitter, Operand, Vector, put};
use crate::{
    Scalar,
    thread::{Access, Inst, MatrixLine, Mma, OperandRegisters, Val, Wgmma},
};

fn matrix_qualifiers(count: usize, transposed: bool) -> String {
    format!(
        "sync.aligned.m8n8.x{count}{}.shared.b16",
        if transposed { ".trans" } else { "" }
    )
}

impl Emitter<'_> {
    pub(super) fn load_matrix(&mut self, access: &Access, transposed: bool, inst: &Inst) {
        let address = self.address(inst.args[0], access.offset);
        let words = self.registers.define_all(&inst.results);
        put!(
            self,
            "ldmatrix.{} {}, {address}",
            matrix_qualifiers(words.len(), transposed),
            Vector(words.iter())
        );
    }

    pub(super) fn store_matrix(&mut self, access: &Access, transposed: bool, args: &[Val]) {
        let address = self.address(args[0], access.offset);
        let words = self.all_in_registers(&args[1..]);
        put!(
            self,
            "stmatrix.{} {address}, {}",
            matrix_qualifiers(words.len(), transposed),
            Vector(words.iter())
        );
    }

    /// Takes note of the result, A and B of the matrix instruction that is put next.
    fn note_operands(&mut self, operands: [&[Operand]; 3]) {
        let Some(lines) = &mut self.matrix_lines else { return };
        let named = |registers: &[Operand]| OperandRegisters::Named(registers.iter().map(Operand::to_string).collect());
        lines.push(MatrixLine {
            line: self.body.spans.len() as u32 + 1,
            span: self.span,
            operands: operands.map(named),
        });
    }

    pub(super) fn mma(&mut self, mma: &Mma, inst: &Inst) {
        let args: Vec<_> = inst.args.iter().map(|&arg| self.disguised(arg)).collect();
        let results = self.registers.define_all(&inst.results);
        let (a, rest) = args.split_at(mma.counts[0]);
        let (b, rest) = rest.split_at(mma.counts[1]);
        let (c, scales) = rest.split_at(results.len());
        // Each operand's scales start at the first byte, and at the first thread of each four.
        let scales: String = scales.iter().map(|scales| format!(", {scales}, {{0, 0}}")).collect();
        self.note_operands([&results, a, b]);
        let [d, a, b, c] = [&results, a, b, c].map(|registers| Vector(registers.iter()));
        put!(
            self,
            "{} {d}, {a}, {b}, {c}{scales}",
            mma.instruction.mnemonic(mma.inputs, 8)
        );
    }

    /// wgmma updates its accumulator in place, and any other access to those registers while it runs makes ptxas
    /// serialise it. So the copies that are needed are all made here, before the fence.
    pub(super) fn wgmma_fence(&mut self, inst: &Inst) {
        let mut zero = None;
        for (&arg, &result) in inst.args.iter().zip(&inst.results) {
            let source = self.registers.read(arg);
            if self.registers.can_take_over(result, arg) {
                self.registers.bind(result, source);
            } else if self.wgmma_factors.contains(result) {
                let zero = *zero.get_or_insert_with(|| self.changing_zero());
                let copy = self.registers.define_anew(result);
                put!(self, "xor.b32 {copy}, {zero}, {source}");
            } else {
                let copy = self.registers.define_anew(result);
                self.mov(copy, source);
            }
        }
        put!(self, "wgmma.fence.sync.aligned");
    }

    pub(super) fn wgmma(&mut self, wgmma: &Wgmma, inst: &Inst) {
        let mma = &wgmma.mma;
        let mut args = self.all_in_registers(&inst.args);
        let condition = args.pop_if(|_| wgmma.is_conditional);
        let a = &args[..mma.counts[0]];
        let b = args[mma.counts[0]];
        let old = &args[mma.counts[0] + 1..];
        let accumulator = match wgmma.accumulate {
            true => inst
                .results
                .iter()
                .zip(old)
                .map(|(&result, &register)| self.registers.bind(result, register))
                .collect(),
            false => self.registers.define_all(&inst.results),
        };
        let [a_transposed, b_transposed] = wgmma.transposed.map(u8::from);
        // After whether to accumulate come the operands' signs, for floats, and their orders, for 16-bit ones.
        let options = match (mma.inputs[0].scalar(), a) {
            (Scalar::I8, _) => String::new(),
            (Scalar::F16 | Scalar::BF16, [_]) => format!(", 1, 1, {a_transposed}, {b_transposed}"),
            (Scalar::F16 | Scalar::BF16, _) => format!(", 1, 1, {b_transposed}"),
            _ => ", 1, 1".into(),
        };
        let a_in_registers = if a.len() > 1 { a } else { &[] };
        self.note_operands([&accumulator, a_in_registers, &[]]);
        let a = if let [descriptor] = a {
            descriptor.to_string()
        } else {
            Vector(a.iter()).to_string()
        };
        let mnemonic = mma.instruction.mnemonic(mma.inputs, wgmma.n);
        let accumulate = condition.map_or(u8::from(wgmma.accumulate).to_string(), |given| given.to_string());
        put!(
            self,
            "{mnemonic} {}, {a}, {b}, {accumulate}{options}",
            Vector(accumulator.iter())
        );
    }

    pub(super) fn wgmma_wait(&mut self, pending: u32, inst: &Inst) {
        for (&arg, &result) in inst.args.iter().zip(&inst.results) {
            let register = self.in_register(arg);
            self.registers.bind(result, register);
        }

        put!(self, "wgmma.wait_group.sync.aligned {pending}");
    }
}
