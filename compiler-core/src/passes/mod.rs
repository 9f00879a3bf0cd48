//! Passes over the tile IR, from a legalised function to one that lowering can follow op by op.

pub(crate) mod combine;
pub(crate) mod dots;
pub(crate) mod induction;
pub(crate) mod layouts;
pub(crate) mod loops;
mod rewrite;
pub(crate) mod simplify;
pub(crate) mod stage_operands;

use std::rc::Rc;

use cranelift_entity::SecondaryMap;

use crate::{
    AssumedApart, Diagnostic, DotReport, Span, Target, ValueReport,
    analysis::Access,
    ir::{Op, OpId, OpKind},
    layout::Threads,
};

/// The settings of one compilation, and what its passes have decided so far.
#[derive(Clone, Default)]
pub(crate) struct Context<'a> {
    pub source: &'a str,
    pub target: Target,
    pub num_warps: u32,
    pub num_stages: u32,
    pub matrix_instr_size: u32,
    pub inspect: bool,
    pub budget: Budget,
    pub plans: Vec<Rc<dots::Plan>>,
    /// For each load, store, atomic and copy.
    pub accesses: SecondaryMap<OpId, Option<Rc<Access>>>,
    pub diagnostics: Vec<Diagnostic>,
    pub dots: Vec<DotReport>,
    pub values: Vec<ValueReport>,
    pub write_only: Vec<usize>,
    pub assumed_apart: Vec<AssumedApart>,
}

/// How freely shared memory may be spent. It is tightened until the kernel fits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Budget {
    pub most_stages: u32,
    /// Whether to keep every buffer as small and as short-lived as can be, at a cost in time.
    pub frugal: bool,
}

impl Context<'_> {
    pub(crate) fn threads(&self) -> Threads {
        Threads::new(self.target.warp_size(), self.num_warps)
    }

    pub(crate) fn access(&self, op: OpId) -> &Access {
        self.accesses[op].as_ref().expect("every memory op has been analysed")
    }

    /// The plan of a dot or a scaled dot.
    pub(crate) fn plan(&self, op: &Op) -> Option<Rc<dots::Plan>> {
        let index = match op.kind {
            OpKind::Dot(dot) => dot.plan,
            OpKind::DotScaled(dot) => dot.plan,
            _ => None,
        };
        Some(self.plans[index? as usize].clone())
    }

    /// Where `text` first stands within `span`.
    pub(crate) fn find(&self, span: Span, text: &str) -> Option<Span> {
        let start = span.start + self.source.get(span.start as usize..span.end as usize)?.find(text)? as u32;
        Some(Span { start, end: start + text.len() as u32 })
    }
}
