//! Finds a file's kernels, and what the file says about their arguments.

use ruff_python_ast::{
    self as ast, Expr, Stmt,
    visitor::{self, Visitor},
};
use rustc_hash::FxHashSet;

use super::{
    Constant, Evaluator, Frame, PythonKernel, PythonParameter, Specialization,
    dtype::Dtype,
    object::{Definition, Object, Place},
    span_of,
    statement::last_name,
    usage,
};

/// The most functions that are looked at in one file.
const MAX_FUNCTIONS: usize = 1000;

pub(super) struct Survey<'a> {
    place: Place<'a>,
    /// The jitted functions: those that the file launches, then those that nothing calls, then the helpers.
    pub kernels: Vec<Definition<'a>>,
    /// Each `kernel[grid](..)`.
    launches: Vec<(&'a str, &'a ast::ExprCall, Place<'a>)>,
    called: FxHashSet<&'a str>,
    /// How often host code names each of PyTorch's float types.
    floats: [(&'static str, &'static str, usize); 3],
}

impl<'a> Visitor<'a> for Survey<'a> {
    fn visit_stmt(&mut self, node: &'a Stmt) {
        let Stmt::FunctionDef(syntax) = node else { return visitor::walk_stmt(self, node) };
        let outer = self.place.clone();
        self.kernels.push(Definition { place: outer.clone(), syntax, jitted: true });
        self.place.within = outer.within.iter().copied().chain([syntax]).collect();
        self.visit_body(&syntax.body);
        self.place = outer;
    }

    fn visit_expr(&mut self, node: &'a Expr) {
        match node {
            Expr::Call(call) => match &*call.func {
                Expr::Subscript(launch) => self.launches.push((last_name(&launch.value), call, self.place.clone())),
                callee => self.called.extend(
                    [last_name(callee)]
                        .into_iter()
                        .chain(call.arguments.args.iter().filter(|node| node.is_name_expr()).map(last_name)),
                ),
            },
            Expr::Attribute(node) if last_name(&node.value) == "torch" => {
                self.floats.iter_mut().filter(|float| &node.attr == float.0).for_each(|float| float.2 += 1);
            }
            _ => {}
        }
        visitor::walk_expr(self, node);
    }
}

impl<'a> Survey<'a> {
    pub(super) fn new(evaluator: &mut Evaluator<'a>) -> Self {
        let (place, floats) = (
            Place::top(&evaluator.sources.main),
            [("bfloat16", "bf16", 0), ("float16", "fp16", 0), ("float32", "fp32", 0)],
        );
        let mut survey =
            Self { place, kernels: Vec::new(), launches: Vec::new(), called: FxHashSet::default(), floats };
        survey.visit_body(survey.place.statements());
        survey.kernels.retain(|kernel| evaluator.is_jitted(kernel.syntax));
        let launched: FxHashSet<&str> = survey.launches.iter().map(|launch| launch.0).collect();
        survey.kernels.sort_by_key(|kernel| {
            (!launched.contains(kernel.syntax.name.as_str()), survey.called.contains(kernel.syntax.name.as_str()))
        });
        survey.kernels.truncate(MAX_FUNCTIONS);
        survey
    }
}

fn decorator<'a>(kernel: &Definition<'a>, name: &str) -> Option<&'a ast::Arguments> {
    let mut calls = kernel.syntax.decorator_list.iter().filter_map(|decorator| decorator.expression.as_call_expr());
    calls.find(|call| last_name(&call.func) == name).map(|call| &call.arguments)
}

fn field<'a>(object: &Object<'a>, name: &str) -> Option<Object<'a>> {
    if let Object::Record(record) = object { record.get(name).cloned() } else { None }
}

/// The entry of a dictionary that is written out, without evaluating the others.
fn entry<'a>(dictionary: &'a Expr, name: &str) -> Option<&'a Expr> {
    let is_key = |key: &Expr| key.as_string_literal_expr().is_some_and(|key| key.value == *name);
    dictionary.as_dict_expr()?.items.iter().find(|item| item.key.as_ref().is_some_and(is_key)).map(|item| &item.value)
}

fn constant(object: &Object) -> Option<Constant> {
    Some(match object {
        Object::None => Constant::None,
        Object::Bool(value) => Constant::Bool(*value),
        Object::Int(value) => {
            i64::try_from(*value).map(Constant::Int).or(u64::try_from(*value).map(Constant::Unsigned)).ok()?
        }
        Object::Float(value) if value.is_finite() => Constant::Float(*value),
        Object::Float(value) => Constant::Python { python: format!("float('{value}')") },
        Object::Text(text) => Constant::Text(text.to_string()),
        Object::Tuple(items) => Constant::List(items.iter().map(constant).collect::<Option<_>>()?),
        Object::Dtype(dtype) if !dtype.pointer => Constant::Python { python: format!("tl.{}", dtype.names().0) },
        Object::Function(function) => Constant::Python { python: function.syntax.name.to_string() },
        _ => return None,
    })
}

impl<'a> Evaluator<'a> {
    /// The value of an expression in host code, if it does not depend on the host.
    fn try_host(&mut self, place: &Place<'a>, node: &'a Expr) -> Option<Object<'a>> {
        let reported = self.diagnostics.len();
        let value = self.in_frame(Frame { before: span_of(node).start, ..Frame::new(place.clone(), true) }, |this| {
            this.expression(node)
        });
        self.diagnostics.truncate(reported);
        value.ok().filter(|value| value.values().is_empty())
    }

    fn first_config(&mut self, kernel: &Definition<'a>) -> Option<Object<'a>> {
        let configs = decorator(kernel, "autotune")?.find_argument_value("configs", 0)?;
        let first = configs.as_list_expr().and_then(|list| list.elts.first());
        first
            .and_then(|first| self.try_host(&kernel.place, first))
            .or_else(|| self.try_host(&kernel.place, configs)?.parts().first().cloned())
    }

    /// What the first launch that can be evaluated passes for `name`.
    fn launched_with(&mut self, survey: &Survey<'a>, kernel: &Definition<'a>, name: &str) -> Option<Object<'a>> {
        let position = kernel.syntax.parameters.index(name).unwrap_or(usize::MAX);
        let mut launches = survey.launches.iter().filter(|launch| kernel.syntax.name.as_str() == launch.0);
        launches.find_map(|(_, call, place)| self.try_host(place, call.arguments.find_argument_value(name, position)?))
    }

    /// A compile-time value from an autotune config, a launch or a default.
    pub(super) fn stated_constant(
        &mut self,
        survey: &Survey<'a>,
        kernel: &Definition<'a>,
        name: &str,
    ) -> Option<Object<'a>> {
        let config = self.first_config(kernel);
        let tuned = config.and_then(|config| {
            field(&field(&config, "kwargs")?, name).or(field(&config, name).filter(|setting| *setting != Object::None))
        });
        let default = kernel.syntax.parameters.find(name).and_then(|parameter| parameter.default.as_deref());
        tuned.or_else(|| self.launched_with(survey, kernel, name)).or_else(|| self.try_host(&kernel.place, default?))
    }

    /// A type from an annotation, from the signature that Inductor writes above its kernels, or from a value.
    fn stated_type(
        &mut self,
        survey: &Survey<'a>,
        kernel: &Definition<'a>,
        parameter: &'a ast::Parameter,
    ) -> Option<String> {
        let mut decorators =
            kernel.syntax.decorator_list.iter().filter_map(|decorator| decorator.expression.as_call_expr());
        let generated = decorators.find_map(|call| {
            entry(entry(&call.arguments.find_keyword("triton_meta")?.value, "signature")?, &parameter.name)
        });
        let annotated = generated.or(parameter.annotation.as_deref()).and_then(|node| {
            match self.try_host(&kernel.place, node)? {
                Object::Dtype(dtype) => Some(dtype),
                Object::Text(name) => Dtype::from_name(name.trim_start_matches("tl.")),
                Object::Primitive(name) => [("int", Dtype::I32), ("float", Dtype::F32), ("bool", Dtype::BOOL)]
                    .into_iter()
                    .find(|row| row.0 == name)
                    .map(|row| row.1),
                _ => None,
            }
        });
        // A launch passes every Python float as an f32, whatever its size.
        let passed = |value: Object| if let Object::Float(_) = value { Some(Dtype::F32) } else { value.dtype() };
        annotated
            .or_else(|| self.stated_constant(survey, kernel, &parameter.name).and_then(passed))
            .map(|dtype| dtype.names().1)
    }

    /// Completes `given`, from the file where that says and by guessing where it does not.
    pub(super) fn form(
        &mut self,
        survey: &Survey<'a>,
        kernel: &Definition<'a>,
        given: &Specialization,
    ) -> PythonKernel {
        let (syntax, functions) =
            (kernel.syntax, survey.kernels.iter().map(|kernel| kernel.syntax).collect::<Vec<_>>());
        let all: Vec<_> = syntax.parameters.iter_non_variadic_params().map(|parameter| &parameter.parameter).collect();
        let is_constexpr = |parameter: &ast::Parameter| {
            parameter.annotation.as_deref().is_some_and(|annotation| last_name(annotation) == "constexpr")
        };
        let sizes = all
            .iter()
            .filter(|parameter| {
                is_constexpr(parameter) && usage::guess_constant(&parameter.name, 1) == Constant::Int(1024)
            })
            .count();
        let (pointers, element) = (
            usage::pointers(syntax, &functions),
            survey.floats.iter().max_by_key(|float| float.2).map_or("fp32", |float| float.1),
        );
        let mut filled = Specialization { kernel: Some(syntax.name.to_string()), ..given.clone() };
        filled.signature.retain(|_, ty| ty != "constexpr");
        let (mut parameters, mut aligned) = (Vec::new(), Vec::new());
        for parameter in all {
            let name = parameter.name.to_string();
            // As at a launch in Triton, an annotated type holds whatever is passed.
            let annotated = parameter.annotation.as_deref().and_then(|node| self.try_host(&kernel.place, node));
            if let (Some(Object::Dtype(dtype)), Some(ty)) = (annotated, filled.signature.get_mut(&name)) {
                *ty = dtype.names().1;
            }
            let is_given = filled.constants.contains_key(&name) || filled.signature.contains_key(&name);
            let stated = (!is_given).then(|| self.stated_constant(survey, kernel, &name)).flatten();
            let mut guessed = false;
            if !is_given && (is_constexpr(parameter) || stated == Some(Object::None)) {
                let value = stated.as_ref().and_then(constant);
                guessed = value.is_none();
                let value = value
                    .or_else(|| self.heuristic(kernel, &name, &filled))
                    .unwrap_or_else(|| usage::guess_constant(&name, sizes));
                filled.constants.insert(name.clone(), value);
            } else if !is_given {
                let ty = self.stated_type(survey, kernel, parameter);
                guessed = ty.is_none();
                filled.signature.insert(
                    name.clone(),
                    ty.unwrap_or_else(|| usage::guess_type(&name, pointers.contains(name.as_str()), element)),
                );
            }
            let constexpr = filled.constants.contains_key(&name);
            let is_round = stated.and_then(|value| value.integer()).map_or(guessed, |value| value % 16 == 0);
            if filled
                .signature
                .get(&name)
                .is_some_and(|ty| !constexpr && (ty.starts_with('*') || (is_round && ty.starts_with('i'))))
            {
                aligned.push(name.clone());
            }
            parameters.push(PythonParameter { name, constexpr, guessed });
        }
        filled.divisible_by_16.get_or_insert(aligned);
        let mut setting =
            |name| self.stated_constant(survey, kernel, name)?.integer().and_then(|value| u32::try_from(value).ok());
        let (num_warps, num_stages) =
            (setting("num_warps").filter(|warps| warps.is_power_of_two() && *warps <= 32), setting("num_stages"));
        PythonKernel {
            name: syntax.name.to_string(),
            span: span_of(&syntax.name),
            parameters,
            specialization: filled,
            num_warps,
            num_stages,
        }
    }

    /// Applies a `triton.heuristics` rule to the arguments so far. A run-time argument is only known not to be `None`.
    fn heuristic(&mut self, kernel: &Definition<'a>, name: &str, so_far: &Specialization) -> Option<Constant> {
        let rule = entry(decorator(kernel, "heuristics")?.find_argument_value("values", 0)?, name)?;
        let rule = self.try_host(&kernel.place, rule)?;
        let mut known: Vec<_> =
            so_far.signature.keys().map(|name| (name.as_str().into(), Object::Module("argument".into()))).collect();
        known.extend(
            so_far
                .constants
                .iter()
                .filter_map(|(name, value)| Some((name.as_str().into(), self.constant_object(value).ok()?))),
        );
        let arguments = self.record("dict", known).ok()?;
        constant(&self.call(&rule, vec![arguments].into()).ok()?)
    }
}
