//! Checks everything that later code takes for granted, and collects every fault. It relies on nothing itself,
//! so it also runs on what the parser could make of a broken text.

mod compound;
mod control;
mod dots;
mod memory;
mod shared;
mod tensor_memory;
mod tma;
mod values;

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::{Diagnostic, Span, ir::*, syntax::op_name};

pub(crate) use dots::scaled_operand_shape;

/// The code of faults in a region's shape, which an op that could not be parsed also causes.
pub(crate) const STRUCTURE: &str = "invalid-structure";

type Checked<T = ()> = Result<T, Box<Diagnostic>>;

/// Checks each function, and the calls between them.
pub(crate) fn module(module: &Module) -> Vec<Diagnostic> {
    let mut errors: Vec<_> = module.functions.iter().flat_map(function).collect();
    let mut by_name: FxHashMap<&str, &Function> = FxHashMap::default();
    for function in &module.functions {
        if let Some(first) = by_name.insert(&function.name, function) {
            let error = Diagnostic::error(
                "duplicate-name",
                function.span,
                format!("`@{}` is defined twice", function.name),
            );
            errors.push(
                error
                    .label(first.span, "first defined here")
                    .note("of a dump that has several passes, keep one module"),
            );
        }
    }
    for function in &module.functions {
        for op in function.body.iter().flat_map(|&block| function.walk(block)) {
            if let OpKind::Call(name) = &function[op].kind {
                errors.extend(
                    Check {
                        function,
                        op: &function[op],
                    }
                    .call(name, by_name.get(&**name).copied())
                    .err()
                    .map(|error| *error),
                );
            }
        }
    }
    errors
}

pub(crate) fn function(function: &Function) -> Vec<Diagnostic> {
    let mut walk = Walk {
        function,
        visible: EntitySet::new(),
        defined: Vec::new(),
        errors: Vec::new(),
    };
    if function.body.is_empty() {
        return vec![Diagnostic::error(STRUCTURE, function.span, "this function has no body")];
    }
    walk.region(&function.body, None, true);
    walk.errors
}

/// Checks one op that has no regions, apart from where its operands are defined.
pub(crate) fn op(function: &Function, op: OpId) -> Result<(), Box<Diagnostic>> {
    Check {
        function,
        op: &function[op],
    }
    .op()
}

/// Visits blocks in an order in which each follows those that dominate it.
struct Walk<'f> {
    function: &'f Function,
    visible: EntitySet<Value>,
    /// The visible values, in the order of their definitions.
    defined: Vec<Value>,
    errors: Vec<Diagnostic>,
}

impl Walk<'_> {
    fn define(&mut self, values: &[Value], span: Span) {
        for &value in values {
            self.visible.insert(value);
            self.defined.push(value);
            self.errors.extend(
                shape_fault(&self.function.ty(value).shape).map(|why| Diagnostic::error("invalid-shape", span, why)),
            );
        }
    }

    fn forget_after(&mut self, kept: usize) {
        for value in self.defined.drain(kept..) {
            self.visible.remove(value);
        }
    }

    fn region(&mut self, blocks: &[BlockId], owner: Option<&Op>, reachable: bool) {
        let outer = self.defined.len();
        if let [block] = *blocks {
            self.block(block, blocks, owner, reachable);
            return self.forget_after(outer);
        }
        let cfg = Cfg::new(self.function, blocks[0]);
        let mut children = vec![Vec::new(); cfg.blocks.len()];
        cfg.dominators()
            .into_iter()
            .enumerate()
            .skip(1)
            .for_each(|(child, parent)| children[parent].push(child));
        let mut pending = vec![(0, outer)];
        while let Some((number, kept)) = pending.pop() {
            self.forget_after(kept);
            self.block(cfg.blocks[number], blocks, owner, reachable);
            pending.extend(children[number].iter().map(|&child| (child, self.defined.len())));
        }
        self.forget_after(outer);
        for &block in blocks.iter().filter(|block| !cfg.numbers.contains_key(block)) {
            self.block(block, blocks, owner, false);
            self.forget_after(outer);
        }
    }

    /// Dominance means nothing in a block that cannot be reached.
    fn block(&mut self, block: BlockId, region: &[BlockId], owner: Option<&Op>, reachable: bool) {
        let function = self.function;
        let owner_span = owner.map_or(function.span, |op| op.span);
        self.define(&function[block].args, owner_span);
        let ops = &function[block].ops;
        for (at, &id) in ops.iter().enumerate() {
            let op = &function[id];
            let check = Check { function, op };
            let unseen = op
                .operands
                .iter()
                .position(|&operand| reachable && !self.visible.contains(operand));
            let verdict = match unseen {
                Some(at) => check.fail(
                    "undefined-name",
                    format!("uses {}, which is not defined on every path to it", check.describe(at)),
                ),
                None if !op.kind.is_terminator() => check.op(),
                None if at + 1 < ops.len() => check.fail(STRUCTURE, "ends its block, but other ops follow it"),
                None => check.terminator(block, region, owner),
            };
            self.errors.extend(verdict.err().map(|error| *error));
            match op.kind {
                OpKind::Reduce { .. } | OpKind::Scan { .. } | OpKind::MapElementwise { .. }
                    if !op.regions.is_empty() =>
                {
                    self.region(&op.regions, Some(op), reachable);
                }
                _ => op
                    .regions
                    .chunks(1)
                    .for_each(|region| self.region(region, Some(op), reachable)),
            }
            self.define(&op.results, op.span);
        }
        if ops.last().is_none_or(|&op| !function[op].kind.is_terminator()) {
            let wanted = control::terminator_name(owner, block);
            self.errors.push(Diagnostic::error(
                STRUCTURE,
                owner_span,
                format!("a block here does not end in `{wanted}`"),
            ));
        }
    }
}

/// The rules for one op. Each stops at the op's first fault.
struct Check<'f> {
    function: &'f Function,
    op: &'f Op,
}

impl<'f> Check<'f> {
    fn op(&self) -> Checked {
        let regions = match self.op.kind {
            OpKind::Reduce { .. } | OpKind::Scan { .. } | OpKind::MapElementwise { .. } => self.op.regions.len().max(1),
            OpKind::For(_) => 1,
            OpKind::If | OpKind::While => 2,
            OpKind::WarpSpecialize(ref partitions) => 1 + partitions.len(),
            _ => 0,
        };
        self.require(self.op.regions.len() == regions, || {
            format!("must have {regions} regions")
        })?;
        self.staged_values()?;
        match &self.op.kind {
            OpKind::Elementwise(kind) => self.elementwise(*kind),
            OpKind::Dot(dot) => self.dot(dot.form),
            OpKind::DotScaled(dot) => self.scaled_dot(dot),
            OpKind::Load(_) | OpKind::Store(_) | OpKind::AtomicRmw(..) | OpKind::AtomicCas(_) | OpKind::Ordered(..) => {
                self.access()
            }
            OpKind::Tiled(kind) => self.tiled(kind),
            OpKind::For(_) | OpKind::If | OpKind::While => self.control(),
            OpKind::Reduce { .. } | OpKind::Scan { .. } | OpKind::MapElementwise { .. } => self.combiner(),
            OpKind::Shared(kind) => self.shared(kind),
            OpKind::WarpSpecialize(_) => self.specialisation(),
            OpKind::Mbarrier(kind) => self.mbarrier(*kind),
            OpKind::Tma(kind) => self.tma(*kind),
            OpKind::Tensor(kind) => self.tensor_op(*kind),
            OpKind::Compound(kind) => self.compound(kind),
            OpKind::ThreadId | OpKind::WarpId => self
                .counts(0..=0, 1)
                .and_then(|()| self.result_is(Type::scalar(Scalar::I32))),
            OpKind::Hint(_) => self.counts(0..=1, 0).and_then(|()| self.predicates(0)),
            OpKind::Call(_) => Ok(()),
            _ => self.value_op(),
        }
    }

    /// `message` continues a sentence that begins with the op's name.
    fn fail<T>(&self, code: &'static str, message: impl std::fmt::Display) -> Checked<T> {
        Err(Box::new(Diagnostic::error(
            code,
            self.op.span,
            format!("`{}` {message}", op_name(self.function, self.op)),
        )))
    }

    fn require(&self, holds: bool, message: impl FnOnce() -> String) -> Checked {
        if holds {
            Ok(())
        } else {
            self.fail("type-mismatch", message())
        }
    }

    fn counts(&self, operands: std::ops::RangeInclusive<usize>, results: usize) -> Checked {
        let least = *operands.start();
        let most = *operands.end();
        let given = self.op.operands.len();
        self.require(operands.contains(&given), || match most {
            _ if most == least => format!("takes {least} operands, and not {given}"),
            usize::MAX => format!("takes at least {least} operands, and not {given}"),
            _ => format!("takes {least} to {most} operands, and not {given}"),
        })?;
        self.require(self.op.results.len() == results, || {
            format!("gives {results} results, and not {}", self.op.results.len())
        })
    }

    fn operand(&self, at: usize) -> &'f Type {
        self.function.ty(self.op.operands[at])
    }

    fn result(&self) -> &'f Type {
        self.function.ty(self.op.results[0])
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.function.ty(value).clone()).collect()
    }

    fn describe(&self, at: usize) -> String {
        let name = &self.function.values[self.op.operands[at]].name;
        name.as_ref()
            .map_or_else(|| format!("operand {}", at + 1), |(name, _)| format!("`%{name}`"))
    }

    /// Requires something of an operand's type. `wanted` names what would do.
    fn operand_fits(&self, at: usize, fits: bool, wanted: impl std::fmt::Display) -> Checked {
        let checked = self.require(fits, || {
            format!(
                "needs {} to be {wanted}, but it is `{}`",
                self.describe(at),
                self.operand(at)
            )
        });
        checked.map_err(|error| match &self.function.values[self.op.operands[at]].name {
            Some((_, span)) => Box::new(error.label(*span, "defined here")),
            None => error,
        })
    }

    fn operand_is(&self, at: usize, wanted: &Type) -> Checked {
        self.operand_fits(at, agree(self.operand(at), wanted), format_args!("`{wanted}`"))
    }

    /// The operands from `first` on are scalars of i1.
    fn predicates(&self, first: usize) -> Checked {
        self.scalars(first, self.op.operands.len().saturating_sub(first), Scalar::I1)
    }

    fn scalars(&self, from: usize, count: usize, scalar: Scalar) -> Checked {
        (from..from + count).try_for_each(|at| self.operand_is(at, &Type::scalar(scalar)))
    }

    fn results_are(&self, wanted: &[Type]) -> Checked {
        self.counts(0..=usize::MAX, wanted.len())?;
        self.op
            .results
            .iter()
            .map(|&result| self.function.ty(result))
            .zip(wanted)
            .try_for_each(|(given, wanted)| {
                self.require(agree(given, wanted), || {
                    format!("gives `{wanted}` here, and not `{given}`")
                })
            })
    }

    fn result_is(&self, wanted: Type) -> Checked {
        self.results_are(&[wanted])
    }
}

/// Whether a value of one type can stand for the other: where both have layouts, in the same threads.
fn agree(a: &Type, b: &Type) -> bool {
    let same_threads = a.layout().zip(b.layout()).is_none_or(|(a, b)| a.same_threads(b));
    let same_places = match (a.shared_layout(), b.shared_layout()) {
        (Some(a), Some(b)) => a.same_places(b),
        (None, None) => a.tensor_memory_layout() == b.tensor_memory_layout(),
        _ => false,
    };
    a.elem == b.elem && a.shape == b.shape && same_threads && same_places
}

fn is_int(ty: &Type) -> bool {
    matches!(ty.elem, Elem::Scalar(scalar) if !scalar.is_float())
}

fn is_float(ty: &Type) -> bool {
    matches!(ty.elem, Elem::Scalar(scalar) if scalar.is_float())
}

fn is_pointer(ty: &Type) -> bool {
    matches!(ty.elem, Elem::Pointer(_))
}

/// A scalar or a tensor in registers, as against a handle.
fn is_data(ty: &Type) -> bool {
    matches!(ty.elem, Elem::Scalar(_) | Elem::Pointer(_))
}
