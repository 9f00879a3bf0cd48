//! Calls. Each call of a jitted function makes a function of the IR; plain Python is evaluated where it stands.

use std::rc::Rc;

use ruff_python_ast::Parameters;

use super::{
    object::{Definition, Lambda, Object},
    statement::Flow,
};
use crate::python::{Evaluated, Evaluator, FOLLOWS, Frame, span_of};
use crate::{Span, ir::*};

#[derive(Default)]
pub(crate) struct Arguments<'a> {
    pub positional: Vec<Object<'a>>,
    pub named: Vec<(Rc<str>, Object<'a>)>,
}

impl<'a> From<Vec<Object<'a>>> for Arguments<'a> {
    fn from(positional: Vec<Object<'a>>) -> Self {
        Self {
            positional,
            named: Vec::new(),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(crate) fn call(&mut self, callee: &Object<'a>, mut arguments: Arguments<'a>) -> Evaluated<Object<'a>> {
        match callee {
            Object::Function(definition) if definition.jitted => self.call_jitted(definition, arguments),
            Object::Function(definition) => self.call_plain(definition, arguments),
            Object::Lambda(Lambda(place, lambda)) => self.in_frame(Frame::new((**place).clone(), true), |this| {
                lambda.parameters.iter().try_for_each(|parameters| {
                    this.bind_arguments("lambda", parameters, std::mem::take(&mut arguments))
                })?;
                this.expression(&lambda.body)
            }),
            Object::Method(pair) => {
                arguments.positional.insert(0, pair[1].clone());
                self.call(&pair[0], arguments)
            }
            Object::Class(class) => self.instantiate(class, arguments),
            Object::Primitive(name) => self.primitive(name, arguments),
            Object::External(name) => self.external(name, &arguments.positional),
            _ => self.site().mismatch("a function", callee),
        }
    }

    /// Makes the current frame's locals of the arguments.
    fn bind_arguments(
        &mut self,
        callee: &str,
        parameters: &'a Parameters,
        Arguments { positional, mut named }: Arguments<'a>,
    ) -> Evaluated<()> {
        let callee = callee.trim_start_matches('_');
        let given = positional.len();
        let takes = parameters.posonlyargs.len() + parameters.args.len();
        let mut positional = positional.into_iter();
        for (at, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = parameter.parameter.name.as_str();
            let by_name = named
                .iter()
                .position(|(key, _)| **key == *name)
                .map(|at| named.remove(at).1);
            let value = match (
                if at < takes { positional.next() } else { None },
                by_name,
                &parameter.default,
            ) {
                (Some(_), Some(_), _) => {
                    return self.fail("invalid-call", format!("`{callee}` is given `{name}` twice"));
                }
                (Some(value), ..) | (_, Some(value), _) => value,
                (_, _, Some(default)) => self.in_frame(Frame::new(self.frame.place.clone(), true), |this| {
                    this.expression(default)
                })?,
                _ => return self.fail("invalid-call", format!("`{callee}` needs an argument for `{name}`")),
            };
            self.frame.locals.insert(name, value);
        }
        match &parameters.vararg {
            Some(rest) => self
                .tuple(positional.collect())
                .map(|items| drop(self.frame.locals.insert(&rest.name, items)))?,
            None if given > takes => {
                return self.fail(
                    "invalid-call",
                    format!("`{callee}` takes at most {takes} arguments, and is given {given}"),
                );
            }
            None => {}
        }
        match (&parameters.kwarg, named.first()) {
            (Some(rest), _) => self
                .record("dict", named)
                .map(|fields| drop(self.frame.locals.insert(&rest.name, fields))),
            (None, Some((name, _))) => self.fail("invalid-call", format!("`{callee}` has no parameter `{name}`")),
            (None, None) => Ok(()),
        }
    }

    fn call_plain(&mut self, definition: &Definition<'a>, arguments: Arguments<'a>) -> Evaluated<Object<'a>> {
        let syntax = definition.syntax;
        // Triton runs an aggregate's plain methods, and the functions that ask for its builder, as it does its own.
        let takes_values = definition.place.file.is_library
            || arguments
                .positional
                .first()
                .is_some_and(|first| first.class().is_some())
            || definition.has_decorator("staticmethod")
            || definition.has_decorator("constexpr_function")
            || syntax.parameters.includes("_semantic");
        let mut given = arguments
            .positional
            .iter()
            .chain(arguments.named.iter().map(|(_, value)| value));
        if !takes_values && given.any(|value| !value.values().is_empty()) {
            return self.fail(
                "invalid-call",
                format!(
                    "`{}` is given run-time values, but it is not a `@triton.jit` function",
                    syntax.name
                ),
            );
        }
        self.in_frame(Frame::new(definition.place.clone(), true), |this| {
            this.bind_arguments(&syntax.name, &syntax.parameters, arguments)?;
            this.frame.body = &syntax.body;
            this.statements(&syntax.body)?;
            match this.frame.returns.pop() {
                Some((block, ..)) if block != this.block => this.fail(
                    "invalid-call",
                    format!("`{}` branches on a run-time value", syntax.name),
                ),
                returned => Ok(returned.map_or(Object::None, |(_, value, _)| value)),
            }
        })
    }

    /// Runs an `__init__`, and gives what it has made of its first argument.
    pub(crate) fn initialize(&mut self, method: &Definition<'a>, arguments: Arguments<'a>) -> Evaluated<Object<'a>> {
        let instance = method
            .syntax
            .parameters
            .iter()
            .next()
            .map(|first| first.name().as_str());
        self.in_frame(
            Frame {
                instance,
                ..Frame::new(method.place.clone(), true)
            },
            |this| {
                this.bind_arguments(&method.syntax.name, &method.syntax.parameters, arguments)?;
                this.statements(&method.syntax.body)?;
                this.name(instance.unwrap_or_default())
            },
        )
    }

    fn call_jitted(&mut self, definition: &Definition<'a>, arguments: Arguments<'a>) -> Evaluated<Object<'a>> {
        let syntax = definition.syntax;
        let call = self.span;
        let mut callee = Function {
            span: call,
            ..Function::default()
        };
        let mut passed = Vec::new();
        let entry = callee.add_block();
        callee.body.push(entry);
        let result = self.in_frame(Frame::new(definition.place.clone(), false), |this| {
            this.bind_arguments(&syntax.name, &syntax.parameters, arguments)?;
            for parameter in syntax.parameters.iter() {
                let Some(object) = this.frame.locals.get_mut(parameter.name().as_str()) else {
                    continue;
                };
                let values = object.values();
                *object = object.with_values(
                    &mut values
                        .iter()
                        .map(|&value| callee.add_argument(entry, this.function.ty(value).clone())),
                );
                passed.extend(values);
            }
            let first_error = this.diagnostics.len();
            let result = this.in_function(&mut callee, |this| this.function_body(definition));
            this.diagnostics[first_error..]
                .iter_mut()
                .filter(|error| error.labels.is_empty() && error.span != call)
                .for_each(|error| {
                    *error = error.clone().label(call, format!("in this call of `{}`", syntax.name));
                });
            result
        })?;
        callee.name = format!("{}.{}", syntax.name, self.callees.len());
        let results = self.builder().emit_all(
            OpKind::Call(callee.name.as_str().into()),
            &passed,
            &[],
            &callee.result_types,
        );
        self.callee_ops += callee.ops.len();
        self.callees.push(callee);
        Ok(result.with_values(&mut results.into_iter()))
    }

    /// Sends the ops that `work` makes to `function`.
    pub(crate) fn in_function<T>(&mut self, function: &mut Function, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.block, function.entry());
        let laid_out = self.gluon.as_mut().map(|gluon| std::mem::take(&mut gluon.ops_laid_out));
        std::mem::swap(&mut self.function, function);
        let result = work(self);
        std::mem::swap(&mut self.function, function);
        if let Some((gluon, count)) = self.gluon.as_mut().zip(laid_out) {
            gluon.ops_laid_out = count;
        }
        self.block = outer;
        result
    }

    /// Fills the current function from its definition. Gives what it returns, which has that function's values.
    pub(crate) fn function_body(&mut self, definition: &Definition<'a>) -> Evaluated<Object<'a>> {
        self.frame.body = &definition.syntax.body;
        let falls_off = self.statements(&definition.syntax.body)? == Flow::Next;
        let span = if self.in_main_file() {
            span_of(&definition.syntax.name)
        } else {
            self.span
        };
        let mut returns = std::mem::take(&mut self.frame.returns);
        returns.extend(falls_off.then_some((self.block, Object::None, span)));
        if returns.iter().any(|(_, value, _)| matches!(value, Object::Unusable(_))) {
            return self.fail(FOLLOWS, "");
        }
        let all: Vec<_> = returns.iter().map(|(_, value, _)| value.clone()).collect();
        let outer = self.span;
        let mut result = None;
        for (block, value, span) in returns {
            (self.block, self.span) = (block, span);
            let value = self.returnable(&value, &all)?;
            self.end_with_return(&value, result.as_ref(), span)?;
            result = Some(value);
        }
        self.span = outer;
        Ok(result.unwrap_or(Object::None))
    }

    fn end_with_return(&mut self, value: &Object<'a>, earlier: Option<&Object<'a>>, span: Span) -> Evaluated<()> {
        if let Some(earlier) = earlier.filter(|earlier| !self.same_type(earlier, value)) {
            return self.fail(
                "type-mismatch",
                format!(
                    "this returns {}, but another path returns {}",
                    self.site().describe(value),
                    self.site().describe(earlier)
                ),
            );
        }
        self.function.result_types = self.builder().types(&value.values());
        self.function.append(self.block, OpKind::Return, &value.values(), span);
        Ok(())
    }

    /// A number stays a constant only if every path returns the same one.
    fn returnable(&mut self, value: &Object<'a>, all: &[Object<'a>]) -> Evaluated<Object<'a>> {
        if value.number().is_some() && all.iter().any(|other| !self.same_type(value, other)) {
            return self.tensors().tensor(value).map(Object::Tensor);
        }
        let part = |(at, part)| {
            self.returnable(
                part,
                &all.iter()
                    .filter_map(|other| other.parts().get(at).cloned())
                    .collect::<Vec<_>>(),
            )
        };
        Ok(value.with_parts(value.parts().iter().enumerate().map(part).collect::<Evaluated<_>>()?))
    }
}
