//! Gluon: Triton's Python with layouts, buffers and warps spelled out.
//!
//! Its functions are Python, under `library/gluon/`, on a few more `primitives`. While a kernel is evaluated, a tensor's
//! type holds its layout by name, or no layout if that is `AutoLayout`. As each op is made, its results get theirs from
//! its operands', by the `links` between them. Once the kernel is one function, `resolve` follows the same links both
//! ways to settle the automatic layouts, and turns every name into the IR's linear layout.

mod coalesced;
pub(super) mod descriptors;
mod links;
mod modules;
pub(super) mod objects;
pub(super) mod primitives;
mod resolve;
mod steps;

use std::rc::Rc;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

pub(super) use self::{links::same_layout, resolve::resolve};
use super::{
    Evaluated, Evaluator, Frame,
    evaluate::object::{Definition, Object},
    evaluate::statement::last_name,
};
use crate::ir::OpId;

/// What the evaluator keeps while its kernel is Gluon's.
#[derive(Default)]
pub(super) struct Gluon<'a> {
    /// How many of the current function's ops have had their results' layouts inferred.
    pub ops_laid_out: usize,
    /// The layouts of matrix instructions that tensors have been given, by their spellings in Python.
    matrix_layouts: FxHashMap<Rc<str>, Object<'a>>,
}

impl<'a> Evaluator<'a> {
    /// Whether a jitted function's decorator is Gluon's.
    pub(super) fn is_gluon(&mut self, function: &Definition<'a>) -> bool {
        function.syntax.decorator_list.iter().any(|decorator| {
            let written = &decorator.expression;
            let node = written.as_call_expr().map_or(written, |call| &call.func);
            let may_be_jit = last_name(node) == "jit" || node.is_name_expr();
            let frame = Frame::new(function.place.clone(), true);
            may_be_jit
                && self.in_frame(frame, |this| this.expression(node)).ok() == Some(Object::Primitive(primitives::JIT))
        })
    }

    /// Infers layouts for the ops made since the last call. Those of a step that has failed may be malformed, and are
    /// passed over.
    pub(super) fn lay_out_new_ops(&mut self, has_failed: bool) -> Evaluated<()> {
        let Some(gluon) = &mut self.gluon else { return Ok(()) };
        let end = self.function.ops.len();
        let first = std::mem::replace(&mut gluon.ops_laid_out, end);
        if has_failed {
            return Ok(());
        }
        (first..end).try_for_each(|op| links::infer_results(&mut self.function, OpId::new(op)))
    }
}
