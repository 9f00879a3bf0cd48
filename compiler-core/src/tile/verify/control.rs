//! The rules for regions, terminators and calls.

use super::{Check, Checked, STRUCTURE, agree, is_int};
use crate::ir::*;

/// What ends `block`, which is in a region of `owner` or else in the function's body.
pub(super) fn terminator_name(owner: Option<&Op>, block: BlockId) -> &'static str {
    match owner.map(|op| (&op.kind, op.regions[0] == block)) {
        None => "tt.return",
        Some((OpKind::While, true)) => "scf.condition",
        Some((OpKind::Reduce { .. }, _)) => "tt.reduce.return",
        Some((OpKind::Scan { .. }, _)) => "tt.scan.return",
        Some((OpKind::MapElementwise { .. }, _)) => "tt.map_elementwise.return",
        Some((OpKind::WarpSpecialize(_), true)) => "ttg.warp_yield",
        Some((OpKind::WarpSpecialize(_), false)) => "ttg.warp_return",
        Some(_) => "scf.yield",
    }
}

impl Check<'_> {
    /// The operands from `first` on have these types.
    fn passes(&self, first: usize, wanted: &[Type]) -> Checked {
        let given = self.op.operands.len().saturating_sub(first);
        self.require(self.op.operands.len() == first + wanted.len(), || {
            format!("must pass {} values here, and not {given}", wanted.len())
        })?;
        wanted
            .iter()
            .enumerate()
            .try_for_each(|(at, ty)| self.operand_is(first + at, ty))
    }

    fn block_takes(&self, region: usize, wanted: &[Type]) -> Checked {
        let given = self.types(&self.function[self.op.regions[region]].args);
        self.require(
            given.len() == wanted.len() && given.iter().zip(wanted).all(|(a, b)| agree(a, b)),
            || {
                format!(
                    "needs its region to take ({})",
                    wanted.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
                )
            },
        )
    }

    fn condition(&self) -> Checked {
        self.counts(1..=usize::MAX, self.op.results.len())?;
        self.operand_is(0, &Type::scalar(Scalar::I1))
    }

    /// The scalars of `values`, each `pack` times over.
    fn scalars_of(&self, values: &[Value], pack: u32) -> Vec<Type> {
        values
            .iter()
            .flat_map(|&value| vec![Type::scalar(self.function.ty(value).elem); pack.min(64) as usize])
            .collect()
    }

    pub(super) fn control(&self) -> Checked {
        let results = self.types(&self.op.results);
        match self.op.kind {
            OpKind::If => {
                self.condition()?;
                self.passes(1, &[])?;
                (0..2).try_for_each(|region| self.block_takes(region, &[]))
            }
            OpKind::While => self
                .block_takes(0, &self.types(&self.op.operands))
                .and_then(|()| self.block_takes(1, &results)),
            _ => {
                self.counts(3..=usize::MAX, results.len())?;
                let counter = self.operand(0);
                self.operand_fits(
                    0,
                    is_int(counter) && !counter.is_tensor() && counter.elem != Scalar::I1.into(),
                    "an integer scalar",
                )?;
                (1..3).try_for_each(|at| self.operand_is(at, counter))?;
                self.passes(3, &results)?;
                self.block_takes(0, &[vec![counter.clone()], results].concat())
            }
        }
    }

    pub(super) fn specialisation(&self) -> Checked {
        let function = self.function;
        (0..self.op.regions.len()).try_for_each(|region| self.block_takes(region, &[]))?;
        let mut inner = self.op.regions.iter().flat_map(|&region| function.walk(region));
        if inner.any(|op| matches!(function[op].kind, OpKind::WarpSpecialize(_))) {
            return self.fail(STRUCTURE, "cannot hold another specialisation");
        }
        for (partition, region) in self.op.partitions() {
            let captured = self.types(&function.free_values(region));
            if let Some(tensor) = captured.iter().find(|ty| ty.is_tensor()) {
                return self.fail(
                    "type-mismatch",
                    format!("cannot hand a `{tensor}` to other warps; pass it through shared memory"),
                );
            }
            let results = function.walk(region).into_iter().flat_map(|op| &function[op].results);
            let mut warps = results.filter_map(|&value| Some(1 << function.ty(value).layout()?.warps.len()));
            if let Some(other) = warps.find(|&warps: &u32| warps != partition.warps) {
                let message = format!("has a layout for {other} warps in a partition of {}", partition.warps);
                return self.fail("invalid-layout", message);
            }
        }
        Ok(())
    }

    pub(super) fn combiner(&self) -> Checked {
        self.counts(1..=usize::MAX, self.op.results.len().max(1))?;
        let (OpKind::Reduce { axis } | OpKind::Scan { axis, .. }) = self.op.kind else {
            let OpKind::MapElementwise { pack } = self.op.kind else {
                return Ok(());
            };
            self.require(pack.is_power_of_two() && pack <= 64, || {
                "needs `pack` to be a power of two up to 64".into()
            })?;
            self.alike()?;
            return self.block_takes(0, &self.scalars_of(&self.op.operands, pack));
        };
        let first = self.operand(0);
        for at in 0..self.op.operands.len() {
            self.operand_fits(at, self.operand(at).is_tensor(), "a tensor")?;
            self.operand_is(at, &first.with_elem(self.operand(at).elem))?;
        }
        self.axis_within(axis, first.shape.len())?;
        let scalars = self.scalars_of(&self.op.operands, 1);
        let mut shape = first.shape.clone();
        if let OpKind::Reduce { .. } = self.op.kind {
            shape.remove(axis as usize);
        }
        self.results_are(
            &scalars
                .iter()
                .map(|ty| Type::tensor(ty.elem, &shape))
                .collect::<Vec<_>>(),
        )?;
        self.block_takes(0, &[scalars.clone(), scalars].concat())
    }

    pub(super) fn terminator(&self, block: BlockId, region: &[BlockId], owner: Option<&Op>) -> Checked {
        self.counts(0..=usize::MAX, 0)?;
        self.require(self.op.regions.is_empty(), || "has no regions".into())?;
        let wanted = terminator_name(owner, block);
        match (&self.op.kind, owner) {
            (OpKind::Branch(_) | OpKind::CondBranch(..), _) => self.branch(region),
            (OpKind::Return, None) => self.passes(0, &self.function.result_types),
            (OpKind::Condition, Some(owner)) if wanted == "scf.condition" => self
                .condition()
                .and_then(|()| self.passes(1, &self.types(&owner.results))),
            (OpKind::Yield, Some(owner)) if wanted != "scf.condition" => self.passes(
                0,
                &match owner.kind {
                    OpKind::While => self.types(&owner.operands),
                    _ if wanted == "ttg.warp_return" => Vec::new(),
                    OpKind::For(_) | OpKind::If | OpKind::WarpSpecialize(_) => self.types(&owner.results),
                    OpKind::MapElementwise { pack } => self.scalars_of(&owner.results, pack),
                    _ => self.scalars_of(&owner.results, 1),
                },
            ),
            _ => self.fail(STRUCTURE, format!("cannot end this block, which needs `{wanted}`")),
        }
    }

    fn branch(&self, region: &[BlockId]) -> Checked {
        let conditional = matches!(self.op.kind, OpKind::CondBranch(..));
        if conditional {
            self.condition()?;
        }
        let mut wanted = Vec::new();
        for (to, _) in edges(self.function, self.op) {
            if to == region[0] {
                return self.fail(STRUCTURE, "cannot jump to its region's first block");
            }
            wanted.extend(self.types(&self.function[to].args));
        }
        self.passes(conditional.into(), &wanted)
    }

    pub(super) fn call(&self, name: &str, callee: Option<&Function>) -> Checked {
        let Some(callee) = callee else {
            return self.fail(STRUCTURE, format!("calls `@{name}`, which is not defined"));
        };
        let arguments = callee.body.iter().take(1).flat_map(|&entry| &callee[entry].args);
        self.passes(
            0,
            &arguments
                .map(|&argument| callee.ty(argument).clone())
                .collect::<Vec<_>>(),
        )?;
        self.results_are(&callee.result_types)
    }
}
