//! Ifs and loops. Those that constants settle leave no trace; the others become regions or branches.

use ruff_python_ast::{self as ast, ElifElseClause, Expr, Stmt};
use rustc_hash::FxHashMap;

use super::{
    dtype::Dtype,
    object::{Object, Record, Tensor},
    statement::{Effects, Flow},
};
use crate::ir::*;
use crate::python::{Evaluated, Evaluator};

type Locals<'a> = FxHashMap<&'a str, Object<'a>>;

/// The variables that a loop may change, as they are before it.
type Carried<'a> = Vec<(&'a str, Object<'a>)>;

fn values_of(carried: &Carried) -> Vec<Value> {
    carried.iter().flat_map(|(_, object)| object.values()).collect()
}

impl<'a> Evaluator<'a> {
    pub(crate) fn conditional_expression(&mut self, node: &'a ast::ExprIf) -> Evaluated<Object<'a>> {
        let test = self.expression(&node.test)?;
        if !test.is_tensor() {
            return self.expression(if self.truth(&test)? { &node.body } else { &node.orelse });
        }
        let condition = self.tensors().condition(&test)?;
        let blocks = [self.function.add_block(), self.function.add_block()];
        let mut arm = |block, node| {
            let outer = self.frame.locals.clone();
            let value = self.in_block(block, |this| {
                let value = this.expression(node).and_then(|value| this.assignable(value))?;
                this.builder().append(OpKind::Yield, &value.values());
                Ok(value)
            });
            self.frame.locals = outer;
            value
        };
        let first = arm(blocks[0], &node.body)?;
        let second = arm(blocks[1], &node.orelse)?;
        if !self.same_type(&first, &second) {
            return self.fail(
                "type-mismatch",
                format!(
                    "one side of this is {}, and the other {}",
                    self.site().describe(&first),
                    self.site().describe(&second)
                ),
            );
        }
        let types = self.builder().types(&first.values());
        Ok(first.with_values(
            &mut self
                .builder()
                .emit_all(OpKind::If, &[condition], &blocks, &types)
                .into_iter(),
        ))
    }

    fn else_clauses(&mut self, clauses: &'a [ElifElseClause]) -> Evaluated<Flow> {
        match clauses {
            [] => Ok(Flow::Next),
            [ElifElseClause { test: None, body, .. }, ..] => self.statements(body),
            [
                ElifElseClause {
                    test: Some(test), body, ..
                },
                rest @ ..,
            ] => self.at(test, |this| this.if_statement(test, body, rest)),
        }
    }

    pub(crate) fn if_statement(
        &mut self,
        test: &'a Expr,
        body: &'a [Stmt],
        rest: &'a [ElifElseClause],
    ) -> Evaluated<Flow> {
        let holds = self.expression(test)?;
        if !holds.is_tensor() {
            return if self.truth(&holds)? {
                self.statements(body)
            } else {
                self.else_clauses(rest)
            };
        }
        self.at(test, |this| {
            this.tensors()
                .condition(&holds)
                .and_then(|condition| this.run_time_if(condition, body, rest))
        })
    }

    /// A region cannot be left early, so an `if` that may return branches instead.
    fn run_time_if(&mut self, condition: Value, body: &'a [Stmt], rest: &'a [ElifElseClause]) -> Evaluated<Flow> {
        let branches = self.frame.regions == 0
            && (Effects::of(body).returns || rest.iter().any(|clause| Effects::of(&clause.body).returns));
        let blocks = [self.function.add_block(), self.function.add_block()];
        let before = self.frame.locals.clone();
        self.spend(before.len())?;
        if branches {
            self.builder()
                .append(OpKind::CondBranch(blocks[0], blocks[1]), &[condition]);
            self.function.body.extend(blocks);
        }
        let mut ends = Vec::new();
        for block in blocks {
            let run = |this: &mut Self| {
                if block == blocks[0] {
                    this.statements(body)
                } else {
                    this.else_clauses(rest)
                }
            };
            let (flow, end) = if branches {
                self.block = block;
                (run(self), self.block)
            } else {
                (self.in_block(block, run), block)
            };
            let locals = std::mem::replace(&mut self.frame.locals, before.clone());
            ends.extend((flow? == Flow::Next).then_some((end, locals)));
        }
        let [(first_end, first), (second_end, second)] = match <[_; 2]>::try_from(ends) {
            Ok(both) => both,
            Err(mut fewer) => {
                let Some(only) = fewer.pop() else {
                    return Ok(Flow::Returned);
                };
                (self.block, self.frame.locals) = only;
                return Ok(Flow::Next);
            }
        };
        let changed = self.merge(&before, &first, &second)?;
        let ours = values_of(&changed);
        let theirs = changed
            .iter()
            .flat_map(|(name, _)| second[name].values())
            .collect::<Vec<_>>();
        let mut builder = self.builder();
        let types = builder.types(&ours);
        let (end, merged, next) = if branches {
            let (join, arguments) = builder.region(&types);
            builder.function.body.push(join);
            (OpKind::Branch(join), arguments, join)
        } else {
            (
                OpKind::Yield,
                builder.emit_all(OpKind::If, &[condition], &blocks, &types),
                builder.block,
            )
        };
        builder.at(first_end).append(end.clone(), &ours);
        builder.at(second_end).append(end, &theirs);
        self.block = next;
        self.rebind(&changed, &merged);
        Ok(Flow::Next)
    }

    /// Settles the variables on which both sides of an `if` agree, and gives the first side's of the others.
    fn merge(&mut self, before: &Locals<'a>, first: &Locals<'a>, second: &Locals<'a>) -> Evaluated<Carried<'a>> {
        let mut names: Vec<&str> = first.keys().chain(second.keys()).copied().collect();
        tiny_sort::stable::sort(&mut names);
        names.dedup();
        let mut changed = Vec::new();
        for name in names {
            let settled = match (first.get(name), second.get(name)) {
                (Some(unusable @ Object::Unusable(_)), _) | (_, Some(unusable @ Object::Unusable(_))) => {
                    unusable.clone()
                }
                (Some(a), Some(b)) if self.same_type(a, b) => {
                    changed.extend((a.values() != b.values()).then(|| (name, a.clone())));
                    a.clone()
                }
                (Some(a), Some(b)) => {
                    let why = format!(
                        "is {} on one side of a run-time `if`, and {} on the other",
                        self.site().describe(a),
                        self.site().describe(b)
                    );
                    if before.get(name).is_some_and(|old| !old.values().is_empty()) {
                        return self.fail("type-mismatch", format!("`{name}` {why}"));
                    }
                    Object::Unusable(why.into())
                }
                _ => Object::Unusable("is defined on only one side of a run-time `if`".into()),
            };
            self.frame.locals.insert(name, settled);
        }
        Ok(changed)
    }

    /// Gives the variables new values, which take the names of their old ones.
    fn rebind(&mut self, carried: &Carried<'a>, values: &[Value]) {
        let mut fresh = values.iter().copied();
        for (name, object) in carried {
            let renewed = object.with_values(&mut fresh);
            for (old, new) in object.values().into_iter().zip(renewed.values()) {
                self.function.values[new].name = self.function.values[old]
                    .name
                    .as_ref()
                    .map(|(_, span)| ((*name).into(), *span));
            }
            self.frame.locals.insert(name, renewed);
        }
    }

    /// Those that the body turns out not to change are taken out of the loop later.
    fn carried(&mut self, effects: &Effects<'a>, except: &str) -> Evaluated<Carried<'a>> {
        self.spend(self.frame.locals.len())?;
        let live = effects
            .assigned
            .iter()
            .filter(|&&name| name != except)
            .filter_map(|&name| Some((name, self.frame.locals.get(name)?.clone())));
        Ok(live
            .filter(|(_, object)| !matches!(object, Object::Unusable(_)))
            .collect())
    }

    /// Runs a loop's body, whose `arguments` stand for the carried variables, and ends it. Gives the names that it spoiled.
    fn loop_body(&mut self, body: &'a [Stmt], carried: &Carried<'a>, arguments: &[Value]) -> Evaluated<Carried<'a>> {
        self.rebind(carried, arguments);
        self.statements(body)?;
        let mut next = Vec::new();
        let mut spoiled = Vec::new();
        for (name, initial) in carried {
            match &self.frame.locals[name] {
                unusable @ Object::Unusable(_) => {
                    spoiled.push((*name, unusable.clone()));
                    next.extend(initial.values());
                }
                last if self.same_type(initial, last) => next.extend(last.values()),
                // Such as the variable of a static loop, which each trip sets afresh.
                last if initial.values().is_empty() && last.values().is_empty() => {
                    spoiled.push((
                        *name,
                        Object::Unusable("is a constant that a run-time loop has changed".into()),
                    ));
                }
                last => {
                    let message = format!(
                        "`{name}` is {} before this loop, and {} at the end of its body",
                        self.site().describe(initial),
                        self.site().describe(last)
                    );
                    return self.fail("type-mismatch", message);
                }
            }
        }
        self.builder().append(OpKind::Yield, &next);
        Ok(spoiled)
    }

    /// As in Triton, a hint on a carried value is one on the value with which the loop starts.
    fn move_hints(&mut self, arguments: &[Value], initial: &[Value]) {
        for (&argument, &value) in arguments.iter().zip(initial) {
            if let Some(hints) = self.function.values[argument].hints.take() {
                self.tensors().add_hints(value, &hints);
            }
        }
    }

    fn leave_loop(&mut self, before: Locals<'a>, carried: &Carried<'a>, results: &[Value], spoiled: Carried<'a>) {
        for (name, _) in std::mem::replace(&mut self.frame.locals, before) {
            self.frame.locals.entry(name).or_insert_with(|| {
                Object::Unusable("is defined only inside a run-time loop; give it a value before the loop".into())
            });
        }
        self.rebind(carried, results);
        self.frame.locals.extend(spoiled);
    }

    pub(crate) fn for_statement(&mut self, node: &'a ast::StmtFor) -> Evaluated<Flow> {
        let source = self.expression(&node.iter)?;
        if let Object::Record(range) = &source
            && &*range.kind == "range"
            && !self.frame.host
        {
            let header = ruff_text_size::TextRange::new(node.range.start(), ruff_text_size::Ranged::end(&*node.iter));
            return self
                .at(&header, |this| this.counted_loop(node, range))
                .map(|()| Flow::Next);
        }
        for item in self.at(&*node.iter, |this| this.site().iterate(&source))? {
            self.bind(&node.target, item)?;
            if self.statements(&node.body)? == Flow::Returned {
                return Ok(Flow::Returned);
            }
            self.spend(1)?;
        }
        Ok(Flow::Next)
    }

    /// The lower bound, the upper one and the step, in their common type. A loop that counts down is turned round.
    fn bounds(&mut self, range: &Record<'a>) -> Evaluated<([Value; 3], Dtype, bool)> {
        let mut given = [0, 1, 2].map(|at| range.values[at].clone());
        let step = given[2].integer();
        if step == Some(0) {
            return self.fail("invalid-call", "a range's step cannot be zero");
        }
        let downward = step.filter(|&step| step < 0);
        if let Some(step) = downward {
            given = [given[1].clone(), given[0].clone(), Object::Int(step.saturating_neg())];
        }
        let mut bounds = Vec::new();
        let mut dtype = Dtype::of(Scalar::I8);
        for bound in &given {
            let scalar = self.tensors().scalar(bound, "a scalar bound")?;
            dtype = dtype
                .common(scalar.dtype, false)
                .filter(|_| scalar.dtype.is_int())
                .map_or_else(|| self.site().mismatch("an integer bound", bound), Ok)?;
            bounds.push(scalar);
        }
        let mut widen = |at: usize| {
            self.tensors()
                .cast(bounds[at], dtype, Rounding::NearestEven)
                .map(|bound| bound.value)
        };
        Ok(([widen(0)?, widen(1)?, widen(2)?], dtype, downward.is_some()))
    }

    fn counted_loop(&mut self, node: &'a ast::StmtFor, range: &Record<'a>) -> Evaluated<()> {
        let Expr::Name(counter) = &*node.target else {
            return self.fail("unsupported", "a run-time loop has one variable");
        };
        let (bounds, dtype, downward) = self.bounds(range)?;
        let carried = self.carried(&Effects::of(&node.body), &counter.id)?;
        let before = self.frame.locals.clone();
        let initial = values_of(&carried);
        let types = self.builder().types(&initial);
        let (body, arguments) = self
            .builder()
            .region(&[&[Type::scalar(dtype.elem())], &types[..]].concat());
        let spoiled = self.in_block(body, |this| {
            let mut value = arguments[0];
            if downward {
                let left = this.builder().int(IntOp::Sub, bounds[1], value);
                value = this.builder().int(IntOp::Add, left, bounds[0]);
            }
            this.bind(&node.target, Object::Tensor(Tensor { value, dtype }))?;
            this.loop_body(&node.body, &carried, &arguments[1..])
        })?;
        // Triton loses a hint on the counter.
        self.function.values[arguments[0]].hints = None;
        self.move_hints(&arguments[1..], &initial);
        let num_stages = range
            .get("num_stages")
            .and_then(Object::integer)
            .and_then(|stages| stages.try_into().ok());
        let is_set = |name| {
            range
                .get(name)
                .is_some_and(|flag| matches!(flag, Object::Bool(true) | Object::Int(1)))
        };
        let [warp_specialize, flatten] = ["warp_specialize", "flatten"].map(is_set);
        let results = self.builder().emit_all(
            OpKind::For(For {
                num_stages,
                unsigned: false,
                warp_specialize,
                flatten,
            }),
            &[&bounds[..], &initial].concat(),
            &[body],
            &types,
        );
        self.leave_loop(before, &carried, &results, spoiled);
        self.frame.locals.insert(
            &counter.id,
            Object::Unusable("is a run-time loop's variable, and has no value after the loop".into()),
        );
        Ok(())
    }

    pub(crate) fn while_statement(&mut self, node: &'a ast::StmtWhile) -> Evaluated<Flow> {
        if !self.frame.host {
            return self
                .at(&*node.test, |this| this.run_time_while(node))
                .map(|()| Flow::Next);
        }
        while self.expression(&node.test).and_then(|holds| self.truth(&holds))? {
            if self.statements(&node.body)? == Flow::Returned {
                return Ok(Flow::Returned);
            }
        }
        Ok(Flow::Next)
    }

    fn run_time_while(&mut self, node: &'a ast::StmtWhile) -> Evaluated<()> {
        let carried = self.carried(&Effects::of(&node.body), "")?;
        let before = self.frame.locals.clone();
        let initial = values_of(&carried);
        let types = self.builder().types(&initial);
        let ((head, tested), (body, arguments)) = (self.builder().region(&types), self.builder().region(&types));
        self.in_block(head, |this| {
            this.rebind(&carried, &tested);
            let holds = this.expression(&node.test)?;
            if !holds.is_tensor() && this.truth(&holds)? {
                return this.fail(
                    "invalid-structure",
                    "this loop never ends: its condition is a constant, and a kernel cannot leave a loop early",
                );
            }
            let condition = this.tensors().condition(&holds)?;
            this.builder()
                .append(OpKind::Condition, &[&[condition], &tested[..]].concat());
            Ok(())
        })?;
        self.frame.locals.clone_from(&before);
        let spoiled = self.in_block(body, |this| this.loop_body(&node.body, &carried, &arguments))?;
        self.move_hints(&tested, &initial);
        self.move_hints(&arguments, &initial);
        let results = self.builder().emit_all(OpKind::While, &initial, &[head, body], &types);
        self.leave_loop(before, &carried, &results, spoiled);
        Ok(())
    }
}
