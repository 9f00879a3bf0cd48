//! Copies the kernel into a function of one block, with every call replaced by its callee's ops.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Rewritten;
use crate::{Diagnostic, Span, ir::*};

/// The kernel, with no calls and no branches.
pub(crate) fn inline(module: Module) -> Result<Function, Diagnostic> {
    let kernel = &module.functions[0];
    let out = Function {
        name: kernel.name.clone(),
        public: true,
        span: kernel.span,
        result_types: kernel.result_types.clone(),
        inlined: kernel.inlined.clone(),
        ..Function::default()
    };
    let functions = module
        .functions
        .iter()
        .map(|function| (function.name.as_str(), function))
        .collect();
    let mut inliner = Inliner {
        functions,
        out,
        source: kernel,
        copies: SecondaryMap::new(),
        callers: Vec::new(),
        depth: 0,
        visited: 0,
    };
    let entry = inliner
        .closed_region(&kernel.body, kernel.span)
        .map_err(|error| *error)?;
    Ok(Function {
        body: vec![entry],
        ..inliner.out
    })
}

pub(super) struct Inliner<'m> {
    functions: FxHashMap<&'m str, &'m Function>,
    pub out: Function,
    /// The function whose ops are being copied, and what each of its values has become.
    pub source: &'m Function,
    pub copies: SecondaryMap<Value, Option<Value>>,
    callers: Vec<&'m str>,
    pub depth: usize,
    /// Counts calls as well as the ops copied, since a tree of empty functions could be vast too.
    visited: usize,
}

impl Inliner<'_> {
    pub(super) fn copies_of(&self, values: &[Value]) -> Vec<Value> {
        values
            .iter()
            .map(|&value| self.copies[value].expect("a verified value is defined before its uses"))
            .collect()
    }

    pub(super) fn map(&mut self, values: &[Value], copies: &[Value]) {
        values
            .iter()
            .zip(copies)
            .for_each(|(&value, &copy)| self.copies[value] = Some(copy));
    }

    fn adopt(&mut self, value: Value, copy: Value) {
        self.out.values[copy] = ValueData {
            def: self.out.values[copy].def,
            ..self.source.values[value].clone()
        };
        self.copies[value] = Some(copy);
    }

    /// Copies a region into one new block, with its arguments and its terminator.
    fn closed_region(&mut self, blocks: &[BlockId], span: Span) -> Rewritten<BlockId> {
        let source = self.source;
        let block = self.out.add_block();
        for &argument in &source[blocks[0]].args {
            let copy = self.out.add_argument(block, source.ty(argument).clone());
            self.adopt(argument, copy);
        }
        let (exit, values) = self.region(blocks, block, span)?;
        self.out
            .append(block, source[exit].kind.clone(), &values, source[exit].span);
        Ok(block)
    }

    /// Appends a region's ops to `into`. Gives one of the terminators that leave it, and the values that leave.
    fn region(&mut self, blocks: &[BlockId], into: BlockId, span: Span) -> Rewritten<(OpId, Vec<Value>)> {
        if self.depth >= MAX_NESTING {
            return Err(Box::new(Diagnostic::error(
                "limit-exceeded",
                span,
                format!("calls and regions nest more than {MAX_NESTING} deep here"),
            )));
        }
        self.depth += 1;
        let end = self.source.terminator(blocks[0]);
        let result = match self.source[end].kind {
            OpKind::Branch(_) | OpKind::CondBranch(..) => self.structure(blocks[0], into)?,
            _ => self
                .ops(blocks[0], into)
                .map(|()| (end, self.copies_of(&self.source[end].operands)))?,
        };
        self.depth -= 1;
        Ok(result)
    }

    /// Appends all of a block's ops but its terminator.
    pub(super) fn ops(&mut self, block: BlockId, into: BlockId) -> Rewritten<()> {
        let source = self.source;
        for op in source[block].ops.iter().map(|&op| &source[op]) {
            self.visited += 1;
            if self.visited.max(self.out.ops.len()) > MAX_OPS || self.out.values.len() > 8 * MAX_OPS {
                return Err(Box::new(Diagnostic::error(
                    "limit-exceeded",
                    op.span,
                    format!("with its calls inlined, the kernel has more than {MAX_OPS} ops"),
                )));
            }
            match &op.kind {
                OpKind::Call(name) => self.call(name, op, into)?,
                kind if kind.is_terminator() => {}
                _ => self.op(op, into)?,
            }
        }
        Ok(())
    }

    fn op(&mut self, op: &Op, into: BlockId) -> Rewritten<()> {
        let copy = self
            .out
            .append(into, op.kind.clone(), &self.copies_of(&op.operands), op.span);
        let blocks_per_region = if op.kind.is_control_flow() { 1 } else { usize::MAX };
        for blocks in op.regions.chunks(blocks_per_region) {
            let region = self.closed_region(blocks, op.span)?;
            self.out.ops[copy].regions.push(region);
        }
        for &result in &op.results {
            let value = self.out.add_result(copy, self.source.ty(result).clone());
            self.adopt(result, value);
        }
        Ok(())
    }

    fn call(&mut self, name: &str, op: &Op, into: BlockId) -> Rewritten<()> {
        let caller = self.source;
        let callee = self.functions[name];
        self.callers.push(&caller.name);
        if self.callers.contains(&name) {
            let error = Diagnostic::error(
                "recursive-call",
                op.span,
                format!("`@{name}` calls itself, and every call must be inlined"),
            );
            return Err(Box::new(error.note("write the recursion as a loop")));
        }
        let arguments = self.copies_of(&op.operands);
        let outer = std::mem::take(&mut self.copies);
        self.source = callee;
        self.map(&callee[callee.entry()].args, &arguments);
        let (_, results) = self.region(&callee.body, into, op.span)?;
        (self.source, self.copies) = (caller, outer);
        self.callers.pop();
        self.map(&op.results, &results);
        for (&result, &copy) in op.results.iter().zip(&results) {
            if self.out.values[copy].name.is_none() {
                self.out.values[copy].name = caller.values[result].name.clone();
            }
        }
        // The ops of a function from another file have the span of its call.
        self.out
            .inlined
            .extend(extent(callee).filter(|&ops| ops != op.span).map(|ops| (op.span, ops)));
        Ok(())
    }
}

/// From a function's first op to its last.
fn extent(function: &Function) -> Option<Span> {
    let spans = function.ops.values().map(|op| op.span);
    spans.reduce(|all, span| Span {
        start: all.start.min(span.start),
        end: all.end.max(span.end),
    })
}
