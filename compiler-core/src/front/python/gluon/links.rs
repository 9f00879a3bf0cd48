//! Which tensors of an op must have related layouts.

use std::rc::Rc;

use super::steps::Step;
use crate::{Diagnostic, Span, ir::*, layout::NamedLayout, python::Evaluated, syntax};

/// The `inputs` share one layout, and the `outputs` have what `step` makes of it. All are tensors.
pub(super) struct Link {
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
    pub step: Step,
    pub span: Span,
}

/// `None` for `AutoLayout`.
pub(super) fn named(ty: &Type) -> Option<&NamedLayout> {
    match ty.encoding.as_deref()? {
        Encoding::Named(layout) => Some(layout),
        _ => None,
    }
}

pub(super) fn set_layout(function: &mut Function, value: Value, layout: &NamedLayout) {
    function.values[value].ty.encoding = Some(Rc::new(Encoding::Named(layout.clone())));
}

/// Triton wants the names to be equal. It keeps a name through more reshapes than we do, so a linear layout is also
/// the same as any that gives each thread the same elements.
pub(super) fn are_same(a: &NamedLayout, b: &NamedLayout, shape: &[u32]) -> bool {
    let in_same_threads = || match (syntax::layout_for(a, shape), syntax::layout_for(b, shape)) {
        (Ok(a), Ok(b)) => a.same_threads(&b),
        _ => false,
    };
    a == b || ((a.is_linear() || b.is_linear()) && in_same_threads())
}

/// Whether two types of one shape have the same layout, or both none.
pub(crate) fn same_layout(a: &Type, b: &Type) -> bool {
    match (named(a), named(b)) {
        (Some(first), Some(second)) => are_same(first, second, &a.shape),
        _ => a.encoding == b.encoding,
    }
}

/// `set_auto_layout` is a reshape to the same shape, whose result has the layout.
pub(super) fn only_sets_layout(function: &Function, op: &Op) -> bool {
    matches!(op.kind, OpKind::Reshape { .. }) && function.ty(op.input()).shape == function.ty(op.results[0]).shape
}

pub(super) fn links(function: &Function, op: &Op) -> Vec<Link> {
    let tensors = |values: &[Value]| {
        let is_tensor = |value: &Value| function.ty(*value).is_tensor();
        values.iter().copied().filter(is_tensor).collect()
    };
    let link = |inputs: &[Value], step, outputs: &[Value]| Link {
        inputs: tensors(inputs),
        outputs: tensors(outputs),
        step,
        span: op.span,
    };
    let of_all = |step| vec![link(&op.operands, step, &op.results)];
    let mut found = match &op.kind {
        _ if only_sets_layout(function, op) || op.as_memory().is_some() => of_all(Step::Same),
        OpKind::Elementwise(_)
        | OpKind::AddPtr
        | OpKind::InlineAsm(_)
        | OpKind::MapElementwise { .. }
        | OpKind::Broadcast
        | OpKind::Scan { .. }
        | OpKind::Ordered(..)
        | OpKind::Compound(Compound::Buffer(_) | Compound::UpcastFp8 | Compound::LocalGather { .. }) => {
            of_all(Step::Same)
        }
        OpKind::Reduce { axis } => of_all(Step::Reduce(*axis)),
        OpKind::ExpandDims { axis } => of_all(Step::Expand(*axis)),
        OpKind::Trans { order } => of_all(Step::Permute(order.clone())),
        OpKind::Reshape { .. } => of_all(Step::Reshape),
        OpKind::Join => of_all(Step::Join),
        OpKind::Split => of_all(Step::Split),
        OpKind::Histogram => vec![link(&op.operands, Step::Same, &[])],
        OpKind::Gather { .. } => vec![link(&[op.gather().indices], Step::Same, &op.results)],
        OpKind::Dot(_) | OpKind::DotScaled(_) => vec![link(&[op.dot().accumulator], Step::Same, &op.results)],
        OpKind::Compound(Compound::UpcastFp4 { axis }) => vec![link(&[op.source()], Step::Unpack(*axis), &op.results)],
        _ => {
            let carried = carried(function, op).into_iter();
            carried.map(|values| link(&values, Step::Same, &[])).collect()
        }
    };
    found.retain(|link| !link.inputs.is_empty());
    found
}

/// For each value that an op hands on unchanged, all the names that it goes by.
fn carried(function: &Function, op: &Op) -> Vec<Vec<Value>> {
    let arguments = |region: usize| &function[op.regions[region]].args[..];
    let yielded = |region: usize| &function[function.terminator(op.regions[region])].operands[..];
    let side_by_side = |lists: &[&[Value]]| -> Vec<Vec<Value>> {
        let across = |at: usize| lists.iter().map(|list| list[at]).collect();
        (0..lists[0].len()).map(across).collect()
    };
    match op.kind {
        OpKind::Shared(SharedOp::DotWait { .. }) => side_by_side(&[&op.operands, &op.results]),
        OpKind::If => side_by_side(&[yielded(0), yielded(1), &op.results]),
        OpKind::WarpSpecialize(_) => side_by_side(&[yielded(0), &op.results]),
        OpKind::For(_) => side_by_side(&[op.for_loop().initial, &arguments(0)[1..], yielded(0), &op.results]),
        OpKind::While => [
            side_by_side(&[&op.operands, arguments(0), yielded(1)]),
            side_by_side(&[&yielded(0)[1..], arguments(1), &op.results]),
        ]
        .concat(),
        _ => Vec::new(),
    }
}

impl Link {
    pub(super) fn input_shape<'f>(&self, function: &'f Function) -> &'f [u32] {
        &function.ty(self.inputs[0]).shape
    }

    /// The outputs' layout, given the inputs'. `None` if there are no outputs.
    pub(super) fn forward(&self, function: &Function, layout: &NamedLayout) -> Option<Result<NamedLayout, String>> {
        let to = &function.ty(*self.outputs.first()?).shape;
        Some(self.step.apply(layout, self.input_shape(function), to))
    }

    /// The inputs' layout, given the outputs', if that settles it.
    pub(super) fn backward(&self, function: &Function, layout: &NamedLayout) -> Option<NamedLayout> {
        let from = &function.ty(*self.outputs.first()?).shape;
        self.step
            .reversed()?
            .apply(layout, from, self.input_shape(function))
            .ok()
    }

    /// The layouts of the first two inputs that disagree.
    pub(super) fn clash<'f>(&self, function: &'f Function) -> Option<[&'f NamedLayout; 2]> {
        let mut layouts = self.inputs.iter().filter_map(|&input| named(function.ty(input)));
        let first = layouts.next()?;
        let other = layouts.find(|other| !are_same(first, other, self.input_shape(function)))?;
        Some([first, other])
    }
}

/// Gives a new op's results the layouts that follow from its operands'. Control flow has had its types checked.
pub(super) fn infer_results(function: &mut Function, op: OpId) -> Evaluated<()> {
    if function[op].kind.is_control_flow() {
        return Ok(());
    }
    for link in links(function, &function[op]) {
        let refusal = |message| Diagnostic::error("invalid-layout", link.span, message);
        if let Some([first, other]) = link.clash(function) {
            let error = refusal(format!(
                "these tensors need one layout, and have `{first}` and `{other}`"
            ));
            return Err(Box::new(error.note("convert one of them with `gl.convert_layout`")));
        }
        let given = link.inputs.iter().find_map(|&input| named(function.ty(input)));
        let Some(made) = given.and_then(|given| link.forward(function, given)) else {
            continue;
        };
        let made = made.map_err(refusal)?;
        for &output in &link.outputs {
            set_layout(function, output, &made);
        }
    }
    Ok(())
}
