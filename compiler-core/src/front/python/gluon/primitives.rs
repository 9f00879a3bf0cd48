//! What Gluon's library cannot write in Python.

use std::rc::Rc;

use super::objects::bases_object;
use crate::{
    Diagnostic,
    ir::{BlockId, Encoding, OpKind, Partition, Type, Value},
    layout::{Layout, NamedLayout},
    python::{DEFAULT_WARPS, Evaluated, Evaluator, evaluate::dtype::Dtype, evaluate::object::Object},
    syntax,
};

/// `gluon.jit`
pub(crate) const JIT: &str = "_gluon_jit";

#[rustfmt::skip]
pub(crate) const NAMES: [&str; 9] = [
    JIT, "_in_gluon", "_distributed", "_parsed_type", "_as_linear", "_shared_bases", "_specialize", "_unsupported", "_bad_layout",
];

impl<'a> Evaluator<'a> {
    pub(crate) fn gluon_primitive(&mut self, name: &str, arguments: &[Object<'a>]) -> Evaluated<Object<'a>> {
        match (name, arguments) {
            ("_in_gluon", []) => self.require_gluon().map(|()| Object::None),
            ("_distributed", [dtype, shape, layout]) => {
                let dtype = self.dtype(dtype)?;
                let ty = self.distributed_type(dtype, &self.shape(shape)?, layout)?;
                Ok(Object::BlockType(dtype, Rc::new(ty)))
            }
            ("_parsed_type", [dtype, Object::Text(text)]) => {
                let ty = syntax::read_type(text).map_err(|error| Diagnostic {
                    span: self.span,
                    ..*error
                })?;
                Ok(Object::BlockType(self.dtype(dtype)?, Rc::new(ty)))
            }
            ("_as_linear", [layout, shape]) => self.as_linear(layout, &self.shape(shape)?),
            ("_shared_bases", [Object::BlockType(_, tile)]) if let Some(layout) = tile.shared_layout() => {
                let bases = bases_object(&layout.elements(), &tile.shape);
                self.tuple(vec![bases, Object::Int(layout.alignment.into())])
            }
            ("_specialize", [calls, warps, registers]) => self.specialize(calls, warps, registers),
            ("_unsupported", [message]) => self.fail("unsupported", message.to_string()),
            ("_bad_layout", [message]) => self.fail("invalid-layout", message.to_string()),
            _ => self.builtin(if name == JIT { "jit" } else { name }, arguments.to_vec().into()),
        }
    }

    fn require_gluon(&self) -> Evaluated<()> {
        match self.gluon {
            Some(_) => Ok(()),
            None => self.fail("invalid-call", "this is Gluon's, so the kernel needs `@gluon.jit`"),
        }
    }

    /// The type of a tensor in this layout, which must suit the warps that are running.
    fn distributed_type(&mut self, dtype: Dtype, shape: &[u32], layout: &Object<'a>) -> Evaluated<Type> {
        self.require_gluon()?;
        let mut ty = Type::tensor(dtype.elem(), shape);
        let Some(named) = self.named_layout(layout)? else {
            return Ok(ty);
        };
        if named != NamedLayout::Coalesced {
            let linear = self.linear_for(&named, shape)?;
            let lanes = 1 << linear.lanes.len();
            if lanes != self.target.warp_size() {
                let message = format!(
                    "`{named}` is for warps of {lanes} threads, and those of {} have {}",
                    self.target,
                    self.target.warp_size()
                );
                return self.fail("invalid-layout", message);
            }
            let warps = 1 << linear.warps.len();
            let running = self.num_warps.unwrap_or(DEFAULT_WARPS);
            if warps != running {
                let message = format!("`{named}` is for {warps} warps, and this code is run by {running}");
                let error = Diagnostic::error("invalid-layout", self.span, message);
                return Err(Box::new(
                    error.note("change the layout or `num_warps`; `gl.num_warps()` gives the count"),
                ));
            }
        }
        ty.encoding = Some(Rc::new(Encoding::Named(named)));
        Ok(ty)
    }

    fn linear_for(&self, named: &NamedLayout, shape: &[u32]) -> Evaluated<Layout> {
        if let Some(rank) = named.rank().filter(|&rank| rank != shape.len()) {
            let message = format!("`{named}` has {rank} dimensions, and so does not fit the shape {shape:?}");
            return self.fail("invalid-layout", message);
        }
        syntax::layout_for(named, shape).or_else(|why| self.fail("invalid-layout", format!("in `{named}`, {why}")))
    }

    fn as_linear(&mut self, layout: &Object<'a>, shape: &[u32]) -> Evaluated<Object<'a>> {
        let named = self.named_layout(layout)?;
        let Some(named) = named.filter(|named| *named != NamedLayout::Coalesced) else {
            return self.fail(
                "invalid-layout",
                format!("this needs a layout that is already known, and not `{layout}`"),
            );
        };
        self.layout_object(&NamedLayout::Linear {
            layout: self.linear_for(&named, shape)?,
            shape: shape.into(),
        })
    }

    /// `calls` has a function and its arguments for the default partition, and then for each worker.
    fn specialize(&mut self, calls: &Object<'a>, warps: &Object<'a>, registers: &Object<'a>) -> Evaluated<Object<'a>> {
        let mut partitions = Vec::new();
        for (warps, registers) in self.items(warps)?.iter().zip(self.items(registers)?) {
            let is_given = registers != Object::None;
            partitions.push(Partition {
                warps: self.small_number(warps)?,
                registers: is_given.then(|| self.small_number(&registers)).transpose()?,
            });
        }
        let calls = self.items(calls)?;
        let (default_region, result) = self.partition(&calls[0], true)?;
        let mut regions = vec![default_region];
        let mut captures: Vec<Value> = Vec::new();
        for (call, partition) in calls[1..].iter().zip(&partitions) {
            let outer_warps = self.num_warps.replace(partition.warps);
            let made = self.partition(call, false);
            self.num_warps = outer_warps;
            regions.push(made?.0);
            captures.extend(call.values());
        }
        tiny_sort::stable::sort(&mut captures);
        captures.dedup();

        let mut builder = self.builder();
        let types = builder.types(&result.values());
        let results = builder.emit_all(OpKind::WarpSpecialize(partitions.into()), &captures, &regions, &types);
        Ok(result.with_values(&mut results.into_iter()))
    }

    /// A region that makes `call`, and what the call gives. Only the default partition hands that on.
    fn partition(&mut self, call: &Object<'a>, is_default: bool) -> Evaluated<(BlockId, Object<'a>)> {
        let Some([function, arguments]) = call.sequence() else {
            return self.site().mismatch("a function and its arguments", call);
        };
        let arguments = self.items(arguments)?;
        let region = self.function.add_block();
        self.in_block(region, |this| {
            let result = this.call(function, arguments.into())?;
            let yielded = if is_default { result.values() } else { Vec::new() };
            this.builder().append(OpKind::Yield, &yielded);
            Ok((region, result))
        })
    }
}
