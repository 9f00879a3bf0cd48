//! Gives each dot an instruction and a division among warps, and says why.

mod division;
mod remarks;
mod select;
mod tensor;

use std::rc::Rc;

use division::Division;
use select::{MixedScales, Request, Selection};

use super::{
    Context, for_each_group,
    rewrite::{Replacements, inherit, rebuild_group, replace_operands, replaced},
};
use crate::{
    Diagnostic, Scalar,
    ir::{
        BlockId, Builder, Cast, Dot, DotForm, Function, OPERANDS, Op, OpId, OpKind, Plan, Precision, Rounding, Value,
    },
    legalize,
    target::{Input, Scaling, Unit},
};

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Diagnostic> {
    let mut outcome = Ok(());
    for_each_group(function, cx, |function, cx, block| {
        outcome = outcome.clone().and_then(|()| plan_group(function, cx, block));
    });
    outcome
}

fn plan_group(function: &mut Function, cx: &mut Context, root: BlockId) -> Result<(), Diagnostic> {
    let division = Division {
        threads: cx.settings.threads(),
        by_rows: rows_are_reused(function),
        register_limit: cx.settings.target.register_limit(cx.settings.num_warps),
        k_pack: cx.settings.k_pack,
    };
    let mut outcome = Ok(());
    rebuild_group(function, root, |function, block, id, replacements| {
        if function[id].as_tensor_mma().is_some() {
            tensor::report(function, cx, &function[id]);
        }
        let Some(dot) = function[id].as_dot() else {
            return function.blocks[block].ops.push(id);
        };
        let mut planner = Planner {
            function,
            cx,
            block,
            division,
        };
        if matches!(planner.function[id].kind, OpKind::Dot(dot) if dot.form != DotForm::Plain) {
            if let Err(error) = planner.warp_group_dot(id) {
                outcome = Err(error);
            }
            return function.blocks[block].ops.push(id);
        }
        let new = planner.source_dot(id);
        inherit(function, dot.result, new);
        replacements.insert(dot.result, new);
    });
    outcome
}

/// Whether any dot's result goes on to be another's A, or to be reduced along its rows.
fn rows_are_reused(function: &Function) -> bool {
    let mut from_dot = cranelift_entity::SecondaryMap::<Value, bool>::new();
    function.walk(function.entry()).into_iter().any(|id| {
        let op = &function[id];
        let first_is_from_dot = op.operands.first().is_some_and(|&operand| from_dot[operand]);
        match op.kind {
            OpKind::Dot(_) | OpKind::DotScaled(_) => {
                from_dot[op.results[0]] = true;
                first_is_from_dot
            }
            OpKind::Elementwise(_) | OpKind::ConvertLayout => {
                from_dot[op.results[0]] = op.operands.iter().any(|&operand| from_dot[operand]);
                false
            }
            OpKind::Reduce { axis } => {
                first_is_from_dot && axis as usize + 1 == function.ty(op.operands[0]).shape.len()
            }
            _ => false,
        }
    })
}

struct Planner<'a, 'source> {
    function: &'a mut Function,
    cx: &'a mut Context<'source>,
    block: BlockId,
    division: Division,
}

impl Planner<'_, '_> {
    fn request(&self, op: &Op) -> Request {
        let a = self.function.ty(op.dot().a);
        let b = self.function.ty(op.dot().b);
        let result = self.function.ty(op.results[0]);
        let rank = result.shape.len();
        let (operands, dot, k) = match op.kind {
            OpKind::DotScaled(scaled) => {
                let is_packed = scaled.formats[0] == Scalar::F4E2M1 && scaled.k_packed[0];
                (
                    scaled.formats,
                    Dot::default(),
                    a.shape[rank - 1] << u32::from(is_packed),
                )
            }
            OpKind::Dot(dot) => ([a, b].map(|ty| ty.elem.scalar()), dot, a.shape[rank - 1]),
            _ => unreachable!("only dots are planned"),
        };
        Request {
            target: self.cx.settings.target,
            num_warps: self.cx.settings.num_warps,
            forced_size: self.cx.settings.matrix_instr_size,
            batch: (rank > 2).then(|| result.shape[..rank - 2].iter().product()),
            shape: [result.shape[rank - 2], result.shape[rank - 1], k],
            operands,
            accumulator: result.elem.scalar(),
            dot,
            scaled: matches!(op.kind, OpKind::DotScaled(_)),
            scaling: self.scaling(op, k),
            by_rows: self.division.by_rows,
        }
    }

    fn scaling(&self, op: &Op, k: u32) -> Result<Option<Scaling>, MixedScales> {
        let of_scales = |scales: Value| {
            let ty = self.function.ty(scales);
            Scaling {
                block: k / ty.shape[ty.shape.len() - 1],
                format: ty.elem.scalar(),
            }
        };
        match op.dot().scales.map(|scales| scales.map(of_scales)) {
            [Some(a), Some(b)] if a != b => Err(MixedScales),
            [a, b] => Ok(a.or(b)),
        }
    }

    /// Where the source names wgmma, or is followed as written, only an instruction that it allows can win.
    fn select(&self, id: OpId, request: Request) -> Selection {
        let op = &self.function[id];
        let is_warp_group = matches!(op.kind, OpKind::Dot(dot) if dot.form != DotForm::Plain);
        let given = self.function.ty(op.dot().result).layout();
        let Some(given) = given.filter(|_| is_warp_group || self.cx.settings.as_written) else {
            return request.select();
        };
        request.select_among(|instruction, inputs| {
            let batch = request.batch.unwrap_or(1);
            let has_warps = self.cx.settings.num_warps >= instruction.unit.issue().warps;
            let plan = || {
                Plan::new(
                    batch,
                    request.shape,
                    Some(instruction),
                    inputs,
                    request.operands,
                    self.division,
                )
            };
            let has_depth = [0, instruction.shape[2]].contains(&request.dot.mfma_depth);
            // Our own stages write a dot for tcgen05 as they do one for wgmma. Triton has an op for it.
            let has_op = !(instruction.unit == Unit::Tcgen05 && self.cx.settings.as_written);
            instruction.unit.issue().is_async == is_warp_group
                && has_op
                && has_warps
                && has_depth
                && plan().oriented_for(given).is_some()
        })
    }

    /// Plans a dot as the user wrote it, reports on it, and returns its result.
    fn source_dot(&mut self, id: OpId) -> Value {
        let op = self.function[id].clone();
        let request = self.request(&op);
        let (result, route, parts) = match op.kind {
            OpKind::DotScaled(scaled) => {
                let selection = self.select(id, request);
                if selection.winner().is_some() && scaled.k_packed == [true; 2] {
                    let (result, part) = self.plan(id, request, selection);
                    (result, remarks::Route::Direct, vec![part])
                } else {
                    let (result, parts) = self.expand(id, legalize::decompose_scaled_dot);
                    (result, remarks::Route::Decomposed(selection), parts)
                }
            }
            _ => self.plain_dot(id, request),
        };
        remarks::report(self.cx, self.function, &op, &request, &route, &parts[parts.len() - 1]);
        result
    }

    /// Plans a dot that the source has already given to wgmma, with its tiles as they are.
    fn warp_group_dot(&mut self, id: OpId) -> Result<(), Diagnostic> {
        let op = self.function[id].clone();
        let refuse = |why: &str| {
            Err(Diagnostic::error(
                "unsupported",
                op.span,
                format!("`ttng.warp_group_dot` {why}"),
            ))
        };
        let request = self.request(&op);
        let selection = self.select(id, request);
        let takes_it_as_it_is = |winner: &&select::Weighed| {
            winner.instruction.unit.issue().is_async
                && winner.inputs.map(Input::scalar) == request.operands
                && winner.instruction.accumulator == request.accumulator
        };
        let Some(winner) = selection.winner().filter(takes_it_as_it_is) else {
            return refuse(&format!(
                "has no wgmma for these shapes and types on {}",
                self.cx.settings.target
            ));
        };
        let mut plan = Plan::new(
            1,
            request.shape,
            Some(winner.instruction),
            winner.inputs,
            request.operands,
            self.division,
        );
        let dot = op.dot();
        self.adopt_given_layout(&mut plan, dot.result);
        if self
            .function
            .ty(dot.result)
            .layout()
            .is_none_or(|given| !given.same_threads(&plan.accumulator))
        {
            return refuse("needs its result to have the layout in which wgmma makes it");
        }
        for (operand, value) in OPERANDS.into_iter().zip(dot.factors()) {
            let Some(given) = self.function.ty(value).shared_layout() else {
                continue;
            };
            if plan.matrix_descriptor(operand, given).is_none() {
                return refuse(&format!(
                    "cannot read {operand:?}, which does not lie in shared memory as wgmma needs"
                ));
            }
        }
        let plan = Rc::new(plan);
        self.function.ops[id].plan = Some(plan.clone());
        remarks::report(
            self.cx,
            self.function,
            &op,
            &request,
            &remarks::Route::Direct,
            &remarks::Planned {
                request,
                selection,
                plan,
            },
        );
        Ok(())
    }

    fn plain_dot(&mut self, id: OpId, mut request: Request) -> (Value, remarks::Route, Vec<remarks::Planned>) {
        let precision = request.dot.precision;
        if request.operands[0] == Scalar::F32 && !matches!(precision, Precision::Ieee | Precision::Tf32) {
            // Splitting the operands pays only where the pieces get a narrower, faster instruction.
            let operands = if precision == Precision::Tf32x3 {
                request.operands
            } else {
                [Scalar::BF16; 2]
            };
            let pieces = Request { operands, ..request }.select();
            if pieces
                .winner()
                .is_some_and(|winner| winner.inputs[0] != Input::Exact(Scalar::F32))
            {
                let (result, parts) = self.expand(id, legalize::split_precision);
                return (result, remarks::Route::Split(parts.len()), parts);
            }
            request.dot.precision = Precision::Ieee;
        }
        let (result, part) = self.plan(id, request, self.select(id, request));
        (result, remarks::Route::Direct, vec![part])
    }

    /// Rewrites a dot into plain ones, and plans those.
    fn expand(
        &mut self,
        id: OpId,
        rewrite: fn(&mut Function, BlockId, OpId) -> Value,
    ) -> (Value, Vec<remarks::Planned>) {
        let start = self.function[self.block].ops.len();
        let result = rewrite(self.function, self.block, id);
        let mut replacements = Replacements::default();
        let mut parts = Vec::new();
        for id in self.function.blocks[self.block].ops.split_off(start) {
            replace_operands(self.function, id, &replacements);
            if let OpKind::Dot(_) = self.function[id].kind {
                let request = self.request(&self.function[id]);
                let (planned, part) = self.plan(id, request, self.select(id, request));
                replacements.insert(self.function[id].results[0], planned);
                parts.push(part);
            } else {
                self.function.blocks[self.block].ops.push(id);
            }
        }
        (replaced(&replacements, result), parts)
    }

    /// Emits the dot with its plan, and with the conversions that its instruction needs.
    fn plan(&mut self, id: OpId, request: Request, selection: Selection) -> (Value, remarks::Planned) {
        let Op {
            kind,
            mut operands,
            span,
            results,
            ..
        } = self.function[id].clone();
        let widened = if request.accumulator.is_float() && request.accumulator.bits() < 32 {
            Scalar::F32
        } else {
            request.accumulator
        };
        let (instruction, inputs, accumulator) = match selection.winner() {
            Some(winner) => (Some(winner.instruction), winner.inputs, winner.instruction.accumulator),
            None => (None, [Input::Exact(widened); 2], widened),
        };
        let stored = [0, 1].map(|side| self.function.ty(operands[side]).elem.scalar());
        let mut plan = Plan::new(
            request.batch.unwrap_or(1),
            request.shape,
            instruction,
            inputs,
            stored,
            self.division,
        );
        if plan.reads_shared() && !request.scaled {
            plan.stored = inputs.map(Input::scalar);
        }
        self.adopt_given_layout(&mut plan, results[0]);

        let convert = Cast::Float(Rounding::NearestEven);
        let mut builder = Builder {
            function: self.function,
            block: self.block,
            span,
        };
        for (operand, scalar) in operands.iter_mut().zip([plan.stored[0], plan.stored[1], accumulator]) {
            *operand = builder.cast(convert, *operand, scalar);
        }
        let plan = Rc::new(plan);
        let planned = builder.append(kind, &operands);
        builder.function.ops[planned].plan = Some(plan.clone());
        let product = builder
            .function
            .add_result(planned, builder.ty(results[0]).with_elem(accumulator));
        (
            builder.cast(convert, product, request.accumulator),
            remarks::Planned {
                request,
                selection,
                plan,
            },
        )
    }

    /// Follows the layout that TritonGPU IR gives the result, if the instruction can produce it.
    fn adopt_given_layout(&self, plan: &mut Plan, result: Value) {
        let Some(given) = self.function.ty(result).layout() else {
            return;
        };
        if plan.instruction.is_some() {
            let Some(oriented) = plan.oriented_for(given) else {
                return;
            };
            *plan = oriented;
        }
        plan.set_accumulator(given.clone().sorted(), self.division);
    }
}
