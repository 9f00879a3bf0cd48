//! Loops and branches. Their conditions are scalars, so all threads go the same way.

use super::{Lowerer, memory::groups};
use crate::{
    Diagnostic,
    ir::{Def, Elementwise, IntOp, IntPredicate, Op, Value},
    thread::Val,
};

impl Lowerer<'_> {
    fn flatten(&self, values: &[Value]) -> Vec<Val> {
        values.iter().flat_map(|&value| self.get(value).to_vec()).collect()
    }

    /// Deals `vals` out among `values`. They come from a loop or a branch, which hides how narrow they are.
    fn deal(&mut self, values: &[Value], mut vals: &[Val]) {
        for &value in values {
            let (own, rest) = vals.split_at(self.register_count(value));
            own.iter().for_each(|&val| self.b.assume_bits(val, self.function.ty(value).elem.storage().mask()));
            self.set(value, own);
            vals = rest;
        }
    }

    /// Like [`Self::flatten`], with narrow elements packed into words, so that they cross a loop's edge as they
    /// were loaded. `firsts` are what the loop starts with.
    fn pack_carried(&mut self, values: &[Value], firsts: &[Value]) -> Vec<Val> {
        let mut words = Vec::new();
        for (&value, &first) in values.iter().zip(firsts) {
            let registers = self.get(value);
            if self.is_packed(value) {
                let elements: Vec<Val> = self.packing_order(first).into_iter().map(|at| registers[at]).collect();
                words.extend(self.b.pack(&elements, self.scalar(value)));
            } else {
                words.extend(registers.iter());
            }
        }
        words
    }

    /// The registers of `value`, with those that one instruction loaded side by side.
    fn packing_order(&self, value: Value) -> Vec<usize> {
        let layout = self.layout(value);
        let access =
            if let Def::Result(op, _) = self.function.values[value].def { self.cx.accesses[op].as_ref() } else { None };
        groups(&layout, access.map_or(&[], |access| access.vector(layout.register_mask()))).concat()
    }

    fn is_packed(&self, value: Value) -> bool {
        let scalar = self.scalar(value);
        matches!(scalar.bits(), 8 | 16) && self.register_count(value) * scalar.bytes() as usize >= 4
    }

    fn unpack_carried(&mut self, values: &[Value], firsts: &[Value], mut words: &[Val]) {
        for (&value, &first) in values.iter().zip(firsts) {
            let (scalar, count) = (self.scalar(value), self.register_count(value));
            let is_packed = self.is_packed(value);
            let (own, rest) = words.split_at(if is_packed { count * scalar.bytes() as usize / 4 } else { count });
            if is_packed {
                let mut elements: Vec<_> =
                    self.packing_order(first).into_iter().zip(self.b.unpack(own, scalar, count)).collect();
                elements.sort_unstable();
                self.set(value, elements.into_iter().map(|(_, element)| element).collect::<Vec<_>>());
            } else if self.function.ty(value).shape.is_empty() {
                self.bind_known(value, own[0]);
            } else {
                self.deal(&[value], own);
            }
            words = rest;
        }
    }

    pub(super) fn for_loop(&mut self, op: &Op, unsigned: bool) -> Result<(), Diagnostic> {
        let (body, scalar) = (op.regions[0], self.scalar(op.operands[0]));
        let (args, firsts) = (&self.function[body].args, &op.operands[3..]);
        let [lower, upper, step] = [0, 1, 2].map(|at| self.get(op.operands[at]));
        let inits = lower.iter().copied().chain(self.pack_carried(firsts, firsts)).collect();
        let mut open = self.b.begin_loop(inits);
        let params = open.params.clone();
        let less = Elementwise::CmpInt(if unsigned { IntPredicate::Ult } else { IntPredicate::Slt });
        self.bind_known(args[0], params[0]);
        let proceed =
            super::math::elementwise(&mut self.b, less, &[(scalar, &params[..1]), (scalar, &upper)], crate::Scalar::I1);
        self.b.proceed_if(&mut open, proceed[0]);
        self.unpack_carried(&args[1..], firsts, &params[1..]);
        let yields = self.block(body)?;
        self.b.span = op.span;
        let mut nexts = super::math::elementwise(
            &mut self.b,
            Elementwise::Int(IntOp::Add),
            &[(scalar, &params[..1]), (scalar, &step)],
            scalar,
        );
        nexts.extend(self.pack_carried(yields, firsts));
        self.b.end_loop(open, nexts, &[]);
        self.unpack_carried(&op.results, firsts, &params[1..]);
        Ok(())
    }

    pub(super) fn while_loop(&mut self, op: &Op) -> Result<(), Diagnostic> {
        let mut open = self.b.begin_loop(self.flatten(&op.operands));
        self.deal(&self.function[op.regions[0]].args, &open.params);
        let tested = self.block(op.regions[0])?;
        self.b.proceed_if(&mut open, self.get(tested[0])[0]);
        let passed = self.flatten(&tested[1..]);
        self.deal(&self.function[op.regions[1]].args, &passed);
        let yields = self.block(op.regions[1])?;
        self.b.end_loop(open, self.flatten(yields), &passed);
        self.deal(&op.results, &passed);
        Ok(())
    }

    pub(super) fn branch(&mut self, op: &Op) -> Result<(), Diagnostic> {
        let condition = self.get(op.operands[0])[0];
        let results = if let Some(taken) = self.b.as_constant(condition) {
            let yields = self.block(op.regions[usize::from(taken == 0)])?;
            self.flatten(yields)
        } else {
            let mut arm = |region: usize| {
                self.b.begin_arm();
                let yields = self.block(op.regions[region])?;
                Ok(self.b.end_arm(self.flatten(yields)))
            };
            let arms = [arm(0)?, arm(1)?];
            self.b.span = op.span;
            self.b.branch(condition, arms)
        };
        self.deal(&op.results, &results);
        Ok(())
    }
}
