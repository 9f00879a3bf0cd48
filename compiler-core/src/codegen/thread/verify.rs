//! Checks what the back ends take for granted of the per-thread IR.

use cranelift_entity::EntitySet;

use super::{Block, Node, Op, Program, Pure, Val, Width};
use crate::{Diagnostic, Span};

pub(crate) fn verify(program: &Program) -> Result<(), Diagnostic> {
    Verifier {
        program,
        visible: EntitySet::new(),
        defined: Vec::new(),
    }
    .scope(&program.body, &[], Span::default())
}

struct Verifier<'a> {
    program: &'a Program,
    visible: EntitySet<Val>,
    /// The visible values, in the order of their definitions.
    defined: Vec<Val>,
}

fn fault(span: Span, message: String) -> Result<(), Diagnostic> {
    Err(Diagnostic::error("internal-error", span, message))
}

impl Verifier<'_> {
    fn define(&mut self, vals: &[Val], span: Span) -> Result<(), Diagnostic> {
        for &val in vals {
            if self.visible.contains(val) {
                return fault(span, format!("%{val} is defined twice"));
            }
            self.visible.insert(val);
            self.defined.push(val);
        }
        Ok(())
    }

    fn uses(&self, vals: &[Val], span: Span) -> Result<(), Diagnostic> {
        let is_missing = |&&val: &&Val| !self.visible.contains(val) && self.program.constant(val).is_none();
        vals.iter().find(is_missing).map_or(Ok(()), |val| {
            fault(span, format!("%{val} is not defined where it is used"))
        })
    }

    /// `sources` can be copied into `destinations`.
    fn alike(&self, sources: &[Val], destinations: &[Val], span: Span) -> Result<(), Diagnostic> {
        let width = |&val: &Val| self.program.width(val);
        match sources.iter().map(width).eq(destinations.iter().map(width)) {
            true => Ok(()),
            false => fault(span, format!("{sources:?} do not have the widths of {destinations:?}")),
        }
    }

    fn condition(&self, val: Val, span: Span) -> Result<(), Diagnostic> {
        self.uses(&[val], span)?;
        if self.program.width(val) == Width::Bool {
            Ok(())
        } else {
            fault(span, format!("%{val} is no truth value"))
        }
    }

    /// Checks a block that hands on `yields`, and whose own values are then out of reach.
    fn scope(&mut self, block: &Block, yields: &[Val], span: Span) -> Result<(), Diagnostic> {
        let outer = self.defined.len();
        self.block(block)?;
        self.uses(yields, span)?;
        for val in self.defined.drain(outer..) {
            self.visible.remove(val);
        }
        Ok(())
    }

    fn block(&mut self, block: &Block) -> Result<(), Diagnostic> {
        for node in block {
            match node {
                Node::Inst(inst) => {
                    self.uses(&inst.args, inst.span)?;
                    match inst.op {
                        Op::Load(_) | Op::Store(_) | Op::Atomic(_) => self.condition(inst.args[1], inst.span)?,
                        Op::Any | Op::Fail(_) | Op::Pure(Pure::Select) => self.condition(inst.args[0], inst.span)?,
                        _ => {}
                    }
                    self.define(&inst.results, inst.span)?;
                }
                Node::If(branch) => {
                    self.condition(branch.condition, branch.span)?;
                    for arm in &branch.arms {
                        self.scope(&arm.block, &arm.yields, branch.span)?;
                        self.alike(&arm.yields, &branch.results, branch.span)?;
                    }
                    self.define(&branch.results, branch.span)?;
                }
                Node::Loop(repeat) => {
                    self.uses(&repeat.inits, repeat.span)?;
                    self.alike(&repeat.inits, &repeat.params, repeat.span)?;
                    self.define(&repeat.params, repeat.span)?;
                    self.block(&repeat.head)?;
                    self.condition(repeat.proceed, repeat.span)?;
                    self.scope(&repeat.body, &repeat.nexts, repeat.span)?;
                    self.alike(&repeat.nexts, &repeat.params, repeat.span)?;
                }
            }
        }
        Ok(())
    }
}
