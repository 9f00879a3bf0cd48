//! What every rule looks at: the kernel, and the analyses that the rules share.

use std::cell::OnceCell;

use cranelift_entity::SecondaryMap;

use super::ranges::Ranges;
use crate::{
    Language, Options, Span, Target,
    analysis::{Roots, Uses},
    diagnostic::remedy::ValueType,
    indices::trace::{self, Trace},
    ir::{BlockId, Def, Elementwise, Function, IntPredicate, Op, OpId, OpKind, Scalar, Value},
    python::{self, HostArgument, HostLaunch},
    triton,
};

/// What a kernel was read from, and how it is to be built.
pub(crate) struct Request<'a> {
    pub source: &'a str,
    pub options: &'a Options,
    pub config: triton::Config,
    pub as_written: bool,
}

/// An op with regions, and the one of them that holds another op.
pub(super) type Enclosure = (OpId, BlockId);

pub(super) struct Kernel<'a> {
    pub request: &'a Request<'a>,
    pub function: &'a Function,
    pub target: Target,
    /// In order, with those in regions.
    pub ops: Vec<&'a Op>,
    pub ids: Vec<OpId>,
    pub uses: Uses<'a>,
    pub ranges: Ranges,
    // Few kernels need these.
    roots: OnceCell<Roots>,
    trace: OnceCell<Trace>,
    parents: OnceCell<SecondaryMap<OpId, Option<Enclosure>>>,
    host: OnceCell<Option<HostLaunch>>,
}

impl<'a> Kernel<'a> {
    pub(super) fn new(function: &'a Function, request: &'a Request<'a>) -> Self {
        let ids = function.walk(function.entry());
        let ops: Vec<&Op> = ids.iter().map(|&op| &function[op]).collect();
        Self {
            request,
            function,
            target: request.config.target,
            uses: Uses::of(function, &ops),
            ranges: Ranges::of(function, &ops),
            ops,
            ids,
            roots: OnceCell::new(),
            trace: OnceCell::new(),
            parents: OnceCell::new(),
            host: OnceCell::new(),
        }
    }

    /// For a message that must name an operator as the user wrote it.
    pub(super) fn language(&self) -> Language {
        self.request.options.language
    }

    /// The position of the one parameter through which `op` reaches global memory, if that is known.
    pub(super) fn root_of(&self, op: &Op) -> Option<usize> {
        self.root(op.global_address()?)
    }

    pub(super) fn root(&self, address: Value) -> Option<usize> {
        let roots = self.roots.get_or_init(|| Roots::of(self.function, &self.uses));
        roots.only(address)
    }

    /// The op that computes the elements of `value`, before they are splatted or rearranged.
    pub(super) fn maker(&self, value: Value) -> Option<&'a Op> {
        self.function.defining_op(unarranged(self.function, value))
    }

    /// Whether an access's mask lets no lane through, as `lane < size` does when a guess makes the size zero or less.
    pub(super) fn is_masked_off(&self, op: &Op) -> bool {
        let made = |value| self.maker(value);
        let test = op.as_memory().and_then(|access| made(access.mask?));
        test.is_some_and(|test| {
            test.kind == OpKind::Elementwise(Elementwise::CmpInt(IntPredicate::Slt))
                && made(test.binary().lhs).is_some_and(|lanes| lanes.kind == OpKind::MakeRange { start: 0 })
                && self.number(test.binary().rhs).is_some_and(|size| size <= 0.0)
        })
    }

    pub(super) fn parameter(&self, position: usize) -> Value {
        self.function[self.function.entry()].args[position]
    }

    pub(super) fn trace(&self) -> &Trace {
        self.trace.get_or_init(|| trace::trace(self.function))
    }

    /// What `op` is within, outermost first.
    pub(super) fn enclosures(&self, op: OpId) -> Vec<Enclosure> {
        let parents = self.parents.get_or_init(|| {
            let mut parents = SecondaryMap::new();
            for &outer in &self.ids {
                for &region in &self.function[outer].regions {
                    for &inner in &self.function[region].ops {
                        parents[inner] = Some((outer, region));
                    }
                }
            }
            parents
        });
        let mut enclosures = Vec::from_iter(std::iter::successors(parents[op], |&(outer, _)| parents[outer]));
        enclosures.reverse();
        enclosures
    }

    /// What the file's own launch passes for a parameter, with the line of that launch.
    pub(super) fn passed(&self, position: usize) -> Option<(&HostArgument, u32)> {
        let Request { source, options, .. } = self.request;
        let find = || (options.language == Language::Python).then(|| python::host_launch(source, options))?;
        let host = self.host.get_or_init(find).as_ref()?;
        let (name, _) = self.function.values[self.parameter(position)].name.as_ref()?;
        Some((host.arguments.get(&**name)?, host.line))
    }

    /// Whether neither the caller nor the file's own launch says what a parameter's type is.
    pub(super) fn has_guessed_type(&self, position: usize) -> bool {
        let signature = &self.request.options.python.specialization.signature;
        let name = self.function.values[self.parameter(position)].name.as_ref();
        let is_given = name.is_some_and(|(name, _)| signature.contains_key(&**name));
        self.language() == Language::Python && !is_given && self.passed(position).is_none()
    }

    /// The type of `value`, for a remedy.
    pub(super) fn value_type(&self, value: Value) -> ValueType {
        ValueType {
            shape: self.function.ty(value).shape.to_vec(),
            element: self.scalar(value),
        }
    }

    /// A pointer counts as an `i64`.
    pub(super) fn scalar(&self, value: Value) -> Scalar {
        self.function.ty(value).elem.storage()
    }

    /// The number in every element of `value`, if that is a constant.
    pub(super) fn number(&self, value: Value) -> Option<f64> {
        self.function
            .constant(value)
            .map(|bits| self.scalar(value).decode(bits))
    }

    pub(super) fn is_parameter(&self, value: Value) -> bool {
        matches!(self.function.values[value].def, Def::Argument(block, _) if block == self.function.entry())
    }

    /// Where `value` is defined.
    pub(super) fn place(&self, value: Value) -> Span {
        let named = || self.function.values[value].name.as_ref().map(|(_, span)| *span);
        self.function
            .defining_op(value)
            .map(|op| op.span)
            .or_else(named)
            .unwrap_or(self.function.span)
    }

    /// For a message: its name, or else `otherwise`.
    pub(super) fn name(&self, value: Value, otherwise: &str) -> String {
        let name = self.function.values[value]
            .name
            .as_ref()
            .filter(|(name, _)| name.parse::<u32>().is_err());
        name.map_or_else(|| otherwise.into(), |(name, _)| format!("`{name}`"))
    }
}

/// Whether the op's result has the elements of its operand, only arranged otherwise.
pub(super) fn rearranges(op: &Op) -> bool {
    use OpKind::*;
    matches!(
        op.kind,
        Splat | Unsplat | Broadcast | ExpandDims { .. } | Reshape { .. } | Trans { .. } | ConvertLayout
    )
}

/// The value that `value` is a rearrangement of.
pub(super) fn unarranged(function: &Function, value: Value) -> Value {
    let source = |&value: &Value| {
        function
            .defining_op(value)
            .filter(|op| rearranges(op))
            .map(|op| op.operands[0])
    };
    std::iter::successors(Some(value), source).last().unwrap_or(value)
}
