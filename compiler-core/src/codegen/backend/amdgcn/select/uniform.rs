//! Finds the values that are the same in all lanes and that scalar instructions can compute.

use cranelift_entity::EntityRef;

use crate::thread::{Block, Float, Inst, Node, Op, Program, Pure, Space, Val};

pub(super) struct Uniformity {
    varying: Vec<bool>,
    /// The values that are the same in all lanes though only vector instructions can compute them.
    repeated: Vec<bool>,
}

impl Uniformity {
    /// Starts from the hope that everything is uniform, so that loop counters turn out to be.
    pub(super) fn of(program: &Program) -> Self {
        let mut analysis = Self {
            varying: vec![false; program.vals.len()],
            repeated: vec![false; program.vals.len()],
        };
        analysis.block(program, &program.body);
        analysis
    }

    pub(super) fn is_uniform(&self, val: Val) -> bool {
        !self.varying[val.index()]
    }

    /// Returns whether that told anything new.
    fn flow(&mut self, from: &[Val], to: &[Val]) -> bool {
        let mut changed = false;
        for (&from, &to) in from.iter().zip(to) {
            if !self.is_uniform(from) && self.is_uniform(to) {
                self.varying[to.index()] = true;
                changed = true;
            }
        }
        changed
    }

    fn block(&mut self, program: &Program, block: &Block) {
        for node in block {
            match node {
                Node::Inst(inst) => {
                    if let Op::Pure(op) = inst.op {
                        self.repeated[inst.results[0].index()] = op != Pure::ThreadId && self.has_equal_arguments(inst);
                    }
                    if !self.has_uniform_results(program, inst) {
                        inst.results
                            .iter()
                            .for_each(|result| self.varying[result.index()] = true);
                    }
                }
                Node::If(branch) => {
                    for arm in &branch.arms {
                        self.block(program, &arm.block);
                        self.flow(&arm.yields, &branch.results);
                    }
                }
                Node::Loop(repeat) => {
                    self.flow(&repeat.inits, &repeat.params);
                    loop {
                        self.block(program, &repeat.head);
                        self.block(program, &repeat.body);
                        if !self.flow(&repeat.nexts, &repeat.params) {
                            break;
                        }
                    }
                }
            }
        }
    }

    fn has_equal_arguments(&self, inst: &Inst) -> bool {
        inst.args
            .iter()
            .all(|&arg| self.is_uniform(arg) || self.repeated[arg.index()])
    }

    fn has_uniform_results(&self, program: &Program, inst: &Inst) -> bool {
        let arguments = || inst.args.iter().all(|&arg| self.is_uniform(arg));
        match &inst.op {
            Op::Pure(Pure::Float(Float::Neg | Float::Abs)) => arguments(),
            // A division of scalars goes through a float, and its quotient is often part of an address.
            Op::Pure(Pure::FloatToInt { .. }) => self.has_equal_arguments(inst),
            Op::Pure(
                Pure::ThreadId
                | Pure::Permute(_)
                | Pure::Float(_)
                | Pure::Approx(_)
                | Pure::IntToFloat { .. }
                | Pure::F32ToF64
                | Pure::F64ToF32
                | Pure::Widen { .. }
                | Pure::NarrowPair(_),
            ) => false,
            Op::Pure(_) | Op::ShuffleXor(_) => arguments(),
            Op::Shuffle => self.is_uniform(inst.args[0]) || program.constant(inst.args[1]).is_some(),
            Op::Any => true,
            // These are mostly lengths and indices, on which addresses and loop bounds depend.
            Op::Load(access) => matches!(access.space, Space::Global(_)) && access.bytes <= 8 && arguments(),
            _ => false,
        }
    }
}
