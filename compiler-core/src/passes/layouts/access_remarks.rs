//! Says how wide each memory access is, and which fact kept it from being wider.

use rustc_hash::FxHashMap;

use super::{demand::Demands, propagate::FixedLayouts};
use crate::{
    Diagnostic, Language, RemarkKind, Target,
    analysis::Analysis,
    diagnostic::remedy::{NamedParameter, Remedy},
    ir::{Access, Cast, Elem, Elementwise, Function, Limit, Op, OpId, OpKind, Value},
    layout::{Layout, bits_of},
    passes::Context,
    prose,
};

/// Each guess at a fix costs a whole analysis.
const MOST_GUESSES: usize = 8;

pub(super) fn report(
    function: &Function,
    cx: &mut Context,
    ops: &[OpId],
    fixed_layouts: &FixedLayouts,
    demands: &Demands,
) {
    let mut explainer = Explainer {
        function,
        language: cx.settings.language,
        target: cx.settings.target,
        as_written: cx.settings.as_written,
        guesses: FxHashMap::default(),
    };
    for &id in ops.iter().filter(|&&id| !fixed_layouts.stands_in(&function[id])) {
        let (op, Some(access)) = (&function[id], function[id].access.as_ref()) else {
            continue;
        };
        let computed = op.results.first().map_or(&[][..], |&result| &demands.computed[result]);
        let layout = fixed_layouts.of_op(id).or_else(|| {
            computed
                .iter()
                .min_by_key(|layout| access.vector(layout.register_mask()).len())
        });
        let mut remark = explainer.explain(op, access, layout);
        if cx.settings.as_written {
            remark =
                remark.note("the width is what Tilescope can prove of the addresses, in the layout as it is written");
        }
        cx.reports.diagnostics.push(remark);
    }
}

struct Explainer<'a> {
    function: &'a Function,
    language: Language,
    target: Target,
    as_written: bool,
    /// The facts, were some parameters more divisible.
    guesses: FxHashMap<(u64, u32), Analysis>,
}

impl Explainer<'_> {
    fn explain(&mut self, op: &Op, access: &Access, layout: Option<&Layout>) -> Diagnostic {
        let what = match op.kind {
            OpKind::Load(_) | OpKind::Shared(_) => "load",
            OpKind::Store(_) => "store",
            _ => "atomic",
        };
        let held = layout.map_or(0, Layout::register_mask);
        let mut vector = access.vector(held);
        let tile = op.memory().tile.and_then(|tile| self.function.ty(tile).shared_layout());
        while tile.is_some_and(|tile| !tile.is_contiguous(vector)) {
            vector = &vector[..vector.len() - 1];
        }
        let vector_bits = vector.len();
        let bits = (8 * access.element_bytes) << vector_bits;
        let remark = |code, kind, message: String| Diagnostic::remark(code, kind, op.span, message).field("bits", bits);
        let distinct = if what == "load" { held & access.varying } else { held };
        if access.is_atomic {
            let (code, kind) = if bits == 128 {
                ("vector-access", RemarkKind::Passed)
            } else {
                ("small-access", RemarkKind::Analysis)
            };
            let count = if vector_bits == 0 {
                "one".into()
            } else {
                (1 << vector_bits).to_string()
            };
            let size = 8 * access.element_bytes;
            let plural = if vector_bits == 0 { "" } else { "s" };
            return remark(
                code,
                kind,
                format!("this atomic updates {count} {size}-bit element{plural} at a time"),
            );
        }
        if bits == 128 {
            return remark(
                "vector-access",
                RemarkKind::Passed,
                format!("this {what} moves 128 bits at a time in each thread, the most there is"),
            );
        }
        if bits_of(distinct).count() <= vector_bits {
            return remark(
                "small-access",
                RemarkKind::Analysis,
                format!("this {what} moves {bits} bits in each thread, which is all that a thread has of it"),
            );
        }
        if vector_bits < access.vector(held).len() {
            let message = format!(
                "this load moves {bits} bits at a time, not 128: no more lie together in its tile in shared memory"
            );
            return remark("narrow-access", RemarkKind::Missed, message).field("limit", "layout");
        }
        if self.is_given_whole(op.memory().pointers) {
            let message = format!(
                "this {what} moves one {bits}-bit element at a time: its pointers are passed in or loaded, so nothing is known of them"
            );
            return remark("small-access", RemarkKind::Analysis, message);
        }
        self.explain_narrow(op, access, what, vector_bits, bits_of(distinct).count())
    }

    /// Names the fact that keeps an access to `vector_bits` of the `held_bits` that tell a thread's elements apart.
    fn explain_narrow(
        &mut self,
        op: &Op,
        access: &Access,
        what: &str,
        vector_bits: usize,
        held_bits: usize,
    ) -> Diagnostic {
        let bits = (8 * access.element_bytes) << vector_bits;
        let limit = Some(access.limit).filter(|_| vector_bits == access.vector_bits);
        let run = prose::count(1u32 << vector_bits, "element");
        let suspects = self.suspects(access);
        let names = || prose::list(suspects.iter().map(|&parameter| self.name(parameter)));
        let (limiter, cause) = match limit {
            Some(Limit::Mask) if !suspects.is_empty() => (
                "mask",
                format!(
                    "its mask, which depends on {}, may change after {run}; alignment is not the limit",
                    names()
                ),
            ),
            Some(Limit::Mask) => (
                "mask",
                format!("its mask may change after {run}; alignment is not the limit"),
            ),
            Some(Limit::Alignment) => (
                "alignment",
                format!(
                    "its addresses are not known to be aligned to more than {}",
                    prose::count(bits / 8, "byte")
                ),
            ),
            Some(Limit::Remainder) => (
                "contiguity",
                "its addresses come from a remainder that may wrap between any two elements".into(),
            ),
            Some(_) => (
                "contiguity",
                format!("its addresses are known to be contiguous for only {run}"),
            ),
            None if self.as_written => ("layout", format!("its layout gives a thread only {run} in a row")),
            None => (
                "layout",
                format!("its layout, which other ops decide, gives a thread only {run} in a row"),
            ),
        };
        let message = format!("this {what} moves {bits} bits at a time, not 128: {cause}");
        let mut remark = Diagnostic::remark("narrow-access", RemarkKind::Missed, op.span, message)
            .field("bits", bits)
            .field("limit", limiter);
        if let Some(culprit) = self.function.defining_op(access.culprit).filter(|_| limit.is_some()) {
            remark = remark.label(
                culprit.span,
                if limiter == "mask" { "the mask" } else { "the addresses" },
            );
        }
        match limit {
            Some(Limit::Contiguity) => {
                remark.note("a stride that is 1 only at run time hides contiguity: make it a constant")
            }
            Some(_) => self.suggest_divisibility(remark, op, access, &suspects, held_bits),
            None => remark,
        }
    }

    /// Whether a tensor of pointers comes straight from memory, as a tensor parameter does.
    fn is_given_whole(&self, pointers: Value) -> bool {
        self.function.defining_op(pointers).is_some_and(|op| match op.kind {
            OpKind::ConvertLayout | OpKind::Elementwise(Elementwise::Cast(Cast::Bits)) => {
                self.is_given_whole(op.input())
            }
            _ => matches!(op.kind, OpKind::Load(_)),
        })
    }

    fn suspects(&self, access: &Access) -> Vec<Value> {
        let parameters = self.function[self.function.entry()].args.iter().take(63).enumerate();
        parameters
            .filter(|(at, _)| access.suspects >> at & 1 == 1)
            .map(|(_, &parameter)| parameter)
            .collect()
    }

    fn name(&self, parameter: Value) -> String {
        self.function.values[parameter]
            .name
            .as_ref()
            .map_or("a parameter".into(), |(name, _)| format!("`{name}`"))
    }

    /// Offers divisibility on the suspects, if analysing the kernel again shows that it would help.
    fn suggest_divisibility(
        &mut self,
        remark: Diagnostic,
        op: &Op,
        access: &Access,
        suspects: &[Value],
        most_bits: usize,
    ) -> Diagnostic {
        let key = (access.suspects, 16 / access.element_bytes);
        if suspects.is_empty() || (self.guesses.len() == MOST_GUESSES && !self.guesses.contains_key(&key)) {
            return remark;
        }
        let guess = self
            .guesses
            .entry(key)
            .or_insert_with(|| Analysis::supposing(self.function, key.0, key.1));
        let supposed = Access::of(self.function, guess, op, self.target);
        let Some(supposed) = supposed.filter(|supposed| supposed.vector_bits > access.vector_bits) else {
            return remark;
        };
        let improved = supposed.vector_bits;
        let needs = suspects.iter().map(|&parameter| {
            let least = if matches!(self.function.ty(parameter).elem, Elem::Pointer(_)) {
                16
            } else {
                key.1
            };
            format!("{least} or more on {}", self.name(parameter))
        });
        let bits = (8 * access.element_bytes) << improved.min(most_bits);
        let divisibility = match self.language {
            Language::Ir => "tt.divisibility",
            Language::Python => "a divisibility",
        };
        let remark = remark.note(format!(
            "{divisibility} of {} would allow {bits}-bit accesses; Triton adds it when 16 divides the argument",
            prose::list(needs)
        ));
        let written = self
            .function
            .ty(op.memory().pointers)
            .layout()
            .filter(|_| self.as_written);
        if written.is_some_and(|layout| supposed.vector(layout.register_mask()).len() < improved.min(most_bits)) {
            return remark
                .note("the layout would have to be chosen again too, so editing this IR's attributes is not enough");
        }
        if bits < 128 && improved < most_bits {
            return remark;
        }
        let named = suspects.iter().filter_map(|&parameter| {
            let (name, span) = self.function.values[parameter].name.as_ref()?;
            Some(NamedParameter {
                name: name.to_string(),
                span: *span,
            })
        });
        let named: Vec<NamedParameter> = named.collect();
        let names: Vec<&str> = named.iter().map(|parameter| parameter.name.as_str()).collect();
        let remark = remark.field("if_divisible", names.join(" "));
        if named.len() == suspects.len() {
            remark.remedy(Remedy::Divisible(named))
        } else {
            remark
        }
    }
}
