//! The values that a file's own launch passes, worked out from its host code.
//!
//! Nothing is run. While host code is *followed*, a host function's parameters are those of its first call in the file,
//! a test's are its first case, and PyTorch's tensors are the records of `library/tensors.py`, which have a shape and no data.

use std::{collections::BTreeMap, rc::Rc};

use ruff_python_ast::{Expr, Operator, StmtFunctionDef};

use super::survey::{Survey, torch_type};
use crate::python::{
    Evaluated, Evaluator, Frame, MAX_STEPS,
    evaluate::dtype::Dtype,
    evaluate::object::{Definition, Object, Place},
    evaluate::statement::last_name,
    gluon::descriptors::host_descriptor,
    sources::Sources,
    span_of,
};
use crate::{Contents, LineIndex, Options};

/// The steps of evaluation that following one launch may take.
const STEPS: usize = 100_000;
const TENSOR: &str = "host_tensor";

pub(crate) struct HostLaunch {
    pub line: u32,
    /// Those that could be worked out, by the names that the IR's parameters have.
    pub arguments: BTreeMap<String, HostArgument>,
}

pub(crate) enum HostArgument {
    Integer(i64),
    Float(f64),
    /// `len` counts the elements from its first to its last. `contents` is known if the host drew or filled them.
    Tensor {
        len: u64,
        contents: Option<Contents>,
    },
}

/// What a launch passes, by the kernel's parameters.
pub(crate) type Passed<'a> = BTreeMap<&'a str, Object<'a>>;

/// The file's first launch of the kernel that `options` choose.
pub(crate) fn host_launch(source: &str, options: &Options) -> Option<HostLaunch> {
    let sources = Sources::new(source, &options.python).ok()?;
    let mut evaluator = Evaluator::new(&sources, options);
    let survey = Survey::new(&mut evaluator);
    let kernel = evaluator.chosen_kernel(&survey, &options.python.specialization).ok()?;
    let place = span_of(survey.launches_of(kernel).find(|launch| launch.is_own)?.grid);
    let mut arguments = BTreeMap::new();
    for (name, value) in evaluator.passed_by_host(&survey, kernel) {
        flatten(name.to_owned(), &value, &mut arguments);
    }
    Some(HostLaunch {
        line: LineIndex::new(source).position(place.start).line,
        arguments,
    })
}

/// A tuple's items are passed one by one, and so are a descriptor's tensor, sizes and strides.
fn flatten(name: String, value: &Object, into: &mut BTreeMap<String, HostArgument>) {
    if let Some(descriptor) = host_descriptor(value) {
        for (field, suffix) in [("shape", "shape"), ("strides", "stride")] {
            for (axis, size) in descriptor.get(field).map_or(&[][..], Object::parts).iter().enumerate() {
                flatten(format!("{name}_{suffix}{axis}"), size, into);
            }
        }
        return into.extend(descriptor.get("base").and_then(tensor).map(|base| (name, base)));
    }
    let argument = match value {
        Object::Tuple(items) => {
            return items
                .iter()
                .enumerate()
                .for_each(|(at, item)| flatten(format!("{name}_{at}"), item, into));
        }
        Object::Float(value) => Some(HostArgument::Float(*value)),
        Object::Record(_) => tensor(value),
        _ => value
            .integer()
            .and_then(|value| value.try_into().ok())
            .map(HostArgument::Integer),
    };
    into.extend(argument.map(|argument| (name, argument)));
}

/// A constructor may have been given arguments that depend on the host.
fn is_known(object: &Object) -> bool {
    !matches!(object, Object::Tensor(_) | Object::Unusable(_)) && object.parts().iter().all(is_known)
}

fn tensor_field<'o, 'a>(object: &'o Object<'a>, name: &str) -> Option<&'o Object<'a>> {
    let Object::Record(record) = object else { return None };
    record.get(name).filter(|_| &*record.kind == TENSOR)
}

fn tensor(object: &Object) -> Option<HostArgument> {
    let len = tensor_field(object, "extent")?.integer()?.try_into().ok()?;
    let integer = |object: &Object| i64::try_from(object.integer()?).ok();
    let contents = || match tensor_field(object, "contents")?.sequence()? {
        [Object::Text(kind)] if &**kind == "normal" => Some(Contents::Normal),
        [Object::Text(kind), value] if &**kind == "fill" => value.number().map(|value| {
            if value == 0.0 {
                Contents::Zeros
            } else {
                Contents::Fill(value)
            }
        }),
        [Object::Text(kind), low, high] if &**kind == "uniform" => Some(Contents::Uniform {
            low: integer(low)?,
            high: integer(high)?,
        }),
        [Object::Text(kind), first, step] if &**kind == "ramp" => Some(Contents::Ramp {
            first: integer(first)?,
            step: integer(step)?,
        }),
        _ => None,
    };
    Some(HostArgument::Tensor {
        len,
        contents: contents(),
    })
}

/// The type that a signature gives to a tensor, a descriptor or a number that the host passes.
pub(crate) fn type_of(value: &Object) -> Option<String> {
    let element_of = |tensor| match tensor_field(tensor, "dtype")? {
        Object::Dtype(element) => Some(element.names().1),
        _ => None,
    };
    if let Some(descriptor) = host_descriptor(value) {
        let element = element_of(descriptor.get("base")?)?;
        let block = descriptor.get("block_shape")?;
        return Some(format!("tensordesc<{element}{block},{}>", descriptor.get("layout")?));
    }
    match value {
        _ if let Some(element) = element_of(value) => Some(format!("*{element}")),
        Object::Float(_) => Some(Dtype::F32.names().1),
        _ => value.dtype().map(|dtype| dtype.names().1),
    }
}

/// A parameter that `@pytest.mark.parametrize` gives to a test.
struct TestParameter<'a> {
    cases: &'a Expr,
    /// Its place in each case, if a case has several.
    position: Option<usize>,
}

impl<'a> TestParameter<'a> {
    fn find(test: &'a StmtFunctionDef, name: &str) -> Option<Self> {
        let calls = test
            .decorator_list
            .iter()
            .filter_map(|decorator| decorator.expression.as_call_expr());
        calls
            .filter(|call| last_name(&call.func) == "parametrize")
            .find_map(|call| {
                let [Expr::StringLiteral(names), cases] = &call.arguments.args[..] else {
                    return None;
                };
                let names: Vec<&str> = names.value.to_str().split(',').map(str::trim).collect();
                let position = names.iter().position(|own| *own == name)?;
                Some(Self {
                    cases,
                    position: (names.len() > 1).then_some(position),
                })
            })
    }
}

/// The result of arithmetic on a host's tensor and a number, or on two of one shape.
pub(crate) fn arithmetic<'a>(op: Operator, left: &Object<'a>, right: &Object<'a>) -> Option<Object<'a>> {
    let (tensor, other) = if tensor_field(left, "shape").is_some() {
        (left, right)
    } else {
        (right, left)
    };
    let shape = tensor_field(tensor, "shape").filter(|_| op != Operator::MatMult)?;
    let keeps_shape = other.number().is_some() || tensor_field(other, "shape") == Some(shape);
    keeps_shape.then(|| tensor.with_field("contents", Object::None))
}

impl<'a> Evaluator<'a> {
    /// Does `work` while following host code. It leaves no diagnostics, and spends none of the kernel's steps.
    pub(crate) fn following_host<T>(&mut self, survey: &Survey<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        let globals = std::mem::take(&mut self.globals);
        let diagnostics = std::mem::take(&mut self.diagnostics);
        let steps = std::mem::replace(&mut self.steps, MAX_STEPS - STEPS);
        let wanted = self.wanted.clone();
        self.host_calls = Some(Rc::clone(&survey.calls));
        let result = work(self);
        self.host_calls = None;
        self.globals = globals;
        self.diagnostics = diagnostics;
        self.steps = steps;
        self.wanted = wanted;
        result
    }

    /// The arguments of the kernel's first launch, as far as they can be worked out.
    pub(crate) fn passed_by_host(&mut self, survey: &Survey<'a>, kernel: &Definition<'a>) -> Passed<'a> {
        let Some(launch) = survey.launches_of(kernel).next() else {
            return Passed::new();
        };
        self.following_host(survey, |this| {
            // Past a `*items` that is not known, neither is any position.
            let mut positional = Vec::new();
            for node in &launch.arguments.args {
                let Expr::Starred(starred) = node else {
                    positional.push(this.host_expression(&launch.place, node).ok());
                    continue;
                };
                let Ok(items) = this
                    .host_expression(&launch.place, &starred.value)
                    .and_then(|all| this.items(&all))
                else {
                    break;
                };
                positional.extend(items.into_iter().map(Some));
            }
            let names = kernel
                .syntax
                .parameters
                .iter_non_variadic_params()
                .map(|parameter| parameter.name().as_str());
            let mut passed: Passed = names
                .zip(positional)
                .filter_map(|(name, value)| Some((name, value?)))
                .collect();
            for keyword in &launch.arguments.keywords {
                let value = this.host_expression(&launch.place, &keyword.value).ok();
                passed.extend(keyword.arg.as_ref().map(|name| name.as_str()).zip(value));
            }
            passed.retain(|_, value| is_known(value));
            passed
        })
    }

    /// The value of an expression where it stands in host code.
    pub(crate) fn host_expression(&mut self, place: &Place<'a>, node: &'a Expr) -> Evaluated<Object<'a>> {
        let frame = Frame {
            before: span_of(node).start,
            ..Frame::new(place.clone(), true)
        };
        self.in_frame(frame, |this| this.expression(node))
    }

    /// While host code is followed: what the first call of `function`, which is defined at `place`, passes for `name`.
    pub(crate) fn host_parameter(
        &mut self,
        place: &Place<'a>,
        function: &'a StmtFunctionDef,
        name: &str,
    ) -> Option<Evaluated<Object<'a>>> {
        let calls = self.host_calls.clone()?;
        if let Some(parameter) = TestParameter::find(function, name) {
            return Some(self.first_case(place, &parameter));
        }
        let call = calls.iter().find(|call| std::ptr::eq(call.callee, function))?;
        let position = function
            .parameters
            .index(name)
            .and_then(|at| at.checked_sub(call.implicit));
        if let Some(node) = call.arguments.find_argument_value(name, position.unwrap_or(usize::MAX)) {
            return Some(self.host_expression(&call.place, node));
        }
        let is_spelled_out = call.arguments.keywords.iter().all(|keyword| keyword.arg.is_some())
            && !call.arguments.args.iter().any(Expr::is_starred_expr);
        let default = function
            .parameters
            .find(name)?
            .default
            .as_deref()
            .filter(|_| is_spelled_out)?;
        Some(self.host_expression(place, default))
    }

    fn first_case(&mut self, place: &Place<'a>, parameter: &TestParameter<'a>) -> Evaluated<Object<'a>> {
        let cases = self.host_expression(place, parameter.cases)?;
        let cases = self.items(&cases)?;
        let first = self.site().constant_item(&cases, &Object::Int(0))?;
        match parameter.position {
            Some(at) => self.site().constant_item(first.parts(), &Object::Int(at as i128)),
            None => Ok(first),
        }
    }

    /// While host code is followed: a member of `torch`.
    pub(crate) fn torch_member(&mut self, name: &str) -> Evaluated<Option<Object<'a>>> {
        match torch_type(name).and_then(Dtype::from_name) {
            Some(dtype) => Ok(Some(Object::Dtype(dtype))),
            None => self.library_member(&format!("_host_torch_{name}")),
        }
    }

    /// A call's argument. While host code is followed, one such as a device may be unknown if the callee ignores it.
    pub(crate) fn call_argument(&mut self, node: &'a Expr) -> Evaluated<Object<'a>> {
        match self.expression(node) {
            Err(_) if self.host_calls.is_some() => Ok(Object::Unusable("depends on the host".into())),
            value => value,
        }
    }
}
