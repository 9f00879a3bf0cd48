//! Fills in a kernel's arguments from what its file says: annotations, autotune configs, launches and defaults.

use std::cell::OnceCell;

use ruff_python_ast::{self as ast, Expr};
use rustc_hash::FxHashMap;

use super::{
    guess,
    host::{self, Passed},
    survey::Survey,
    usage::{Usage, Use},
};
use crate::python::{
    ArgumentOrigin, Constant, DEFAULT_WARPS, Evaluated, Evaluator, Frame, PythonKernel, PythonParameter,
    Specialization,
    evaluate::dtype::Dtype,
    evaluate::object::{Definition, Object, Place},
    evaluate::statement::{Effects, is_constexpr, last_name},
    gluon::objects::layout_text,
    span_of,
};

/// A kernel, with all that its file offers for filling in its form.
pub(crate) struct Evidence<'a, 's> {
    pub(super) survey: &'s Survey<'a>,
    pub kernel: &'s Definition<'a>,
    pub is_gluon: bool,
    /// The autotune config that is in force.
    pub(super) config: Option<Object<'a>>,
    /// What host code passes at the first launch, once that has been asked.
    passed: OnceCell<Passed<'a>>,
}

impl<'a> Evidence<'a, '_> {
    fn decorators(&self) -> impl Iterator<Item = &'a ast::ExprCall> {
        self.kernel
            .syntax
            .decorator_list
            .iter()
            .filter_map(|decorator| decorator.expression.as_call_expr())
    }

    pub(super) fn decorator_call(&self, name: &str) -> Option<&'a ast::ExprCall> {
        self.decorators().find(|call| last_name(&call.func).ends_with(name))
    }

    fn decorator(&self, name: &str) -> Option<&'a ast::Arguments> {
        self.decorator_call(name).map(|call| &call.arguments)
    }

    /// What the kernel's `triton.autotune` is given as its `configs`.
    pub(super) fn configs(&self) -> Option<&'a Expr> {
        self.decorator("autotune")?.find_argument_value("configs", 0)
    }

    /// Whether a function of the host's chooses among the configs.
    pub(super) fn prunes_configs(&self) -> bool {
        self.decorator("autotune")
            .is_some_and(|arguments| arguments.find_argument_value("prune_configs_by", 2).is_some())
    }

    /// The parameter's entry in the signature that Inductor writes above its kernels, by name or by position.
    fn generated_type(&self, name: &str) -> Option<&'a Expr> {
        let meta = self
            .decorators()
            .find_map(|call| call.arguments.find_keyword("triton_meta"))?;
        let signature = entry(&meta.value, "signature")?;
        let position = self.kernel.syntax.parameters.index(name);
        let is_position = |key: &Expr| key.as_number_literal_expr()?.value.as_int()?.as_usize();
        let mut items = signature.as_dict_expr()?.items.iter();
        entry(signature, name).or_else(|| {
            Some(
                &items
                    .find(|item| item.key.as_ref().and_then(is_position) == position)?
                    .value,
            )
        })
    }

    /// Whether Triton would look at the value of this integer, to make a constant of 1 or to note a multiple of 16.
    fn specializes(&self, name: &str) -> bool {
        let exempt = self
            .decorator("jit")
            .and_then(|arguments| arguments.find_keyword("do_not_specialize"));
        let exempt = exempt.and_then(|keyword| keyword.value.as_list_expr());
        exempt.is_none_or(|list| list.elts.iter().all(|item| last_name(item) != name))
    }

    /// Whether a launch passes the stride of a tensor's last axis for `name`. It does not if the kernel steps through
    /// that tensor by single elements, for then the last stride was left out.
    fn is_unit_stride(&self, name: &str, usage: &Usage<'a>) -> bool {
        let Some(launch) = self.survey.launches_of(self.kernel).next() else {
            return false;
        };
        let Some(tensor) = launch
            .argument(self.kernel, name)
            .and_then(|stride| launch.tensor_of_last_stride(stride))
        else {
            return false;
        };
        self.kernel.syntax.parameters.iter_non_variadic_params().any(|pointer| {
            launch
                .argument(self.kernel, pointer.name())
                .is_some_and(|passed| last_name(passed) == tensor)
                && !usage.of_parameter(pointer.name()).contains(&Use::Contiguous)
        })
    }
}

/// One parameter's entry in the form.
#[derive(Clone, PartialEq)]
pub(super) enum Entry {
    Constant(Constant),
    Type(String),
}

/// A compile-time value that the file has for a parameter.
struct Stated<'a> {
    value: Object<'a>,
    origin: ArgumentOrigin,
}

/// Where each parameter's entry came from, by the parameter's name.
type Origins<'a> = FxHashMap<&'a str, ArgumentOrigin>;

pub(super) fn field<'a>(object: &Object<'a>, name: &str) -> Option<Object<'a>> {
    if let Object::Record(record) = object {
        record.get(name).cloned()
    } else {
        None
    }
}

/// The entry of a dictionary that is written out, without evaluating the others.
fn entry<'a>(dictionary: &'a Expr, name: &str) -> Option<&'a Expr> {
    let is_key = |key: &Expr| key.as_string_literal_expr().is_some_and(|key| key.value == *name);
    dictionary
        .as_dict_expr()?
        .items
        .iter()
        .find(|item| item.key.as_ref().is_some_and(is_key))
        .map(|item| &item.value)
}

pub(super) fn constant(object: &Object) -> Option<Constant> {
    let python = |python: String| Constant::Python { python };
    Some(match object {
        Object::None => Constant::None,
        Object::Bool(value) => Constant::Bool(*value),
        Object::Int(value) => i64::try_from(*value)
            .map(Constant::Int)
            .or(u64::try_from(*value).map(Constant::Unsigned))
            .ok()?,
        Object::Float(value) if value.is_finite() => Constant::Float(*value),
        Object::Float(value) => python(format!("float('{value}')")),
        Object::Text(text) => Constant::Text(text.to_string()),
        Object::Tuple(items) => Constant::List(items.iter().map(constant).collect::<Option<_>>()?),
        Object::Dtype(dtype) if !dtype.pointer => python(format!("tl.{}", dtype.names().0)),
        Object::Function(function) => python(function.syntax.name.to_string()),
        Object::Class(class) => python(class.name().into()),
        Object::Record(_) if let Some(text) = layout_text(object, true) => python(text),
        Object::Record(_) => python(format!("{}.{}", object.class()?.name(), field(object, "name")?)),
        _ => return None,
    })
}

impl<'a> Evaluator<'a> {
    /// `config` says which autotune config is in force, if not the first.
    pub(crate) fn evidence<'s>(
        &mut self,
        survey: &'s Survey<'a>,
        kernel: &'s Definition<'a>,
        config: Option<usize>,
    ) -> Evidence<'a, 's> {
        let mut evidence = Evidence {
            survey,
            kernel,
            is_gluon: self.is_gluon(kernel),
            config: None,
            passed: OnceCell::new(),
        };
        if let Some(configs) = evidence.configs() {
            let position = config.unwrap_or(0);
            // In a list that is written out, the others need not be evaluated, unless one stands for several.
            let so_far = configs.as_list_expr().and_then(|list| list.elts.get(..=position));
            let written = so_far
                .filter(|items| !items.iter().any(Expr::is_starred_expr))
                .and_then(<[Expr]>::last);
            evidence.config = written
                .and_then(|written| self.try_host(&kernel.place, written))
                .or_else(|| self.try_host(&kernel.place, configs)?.parts().get(position).cloned());
        }
        evidence
    }

    /// Evaluates something that the kernel may never use, and so keeps its errors and warnings from the user.
    fn quietly(
        &mut self,
        frame: Frame<'a>,
        work: impl FnOnce(&mut Self) -> Evaluated<Object<'a>>,
    ) -> Option<Object<'a>> {
        let reported = self.diagnostics.len();
        let value = self.in_frame(frame, work);
        if self.diagnostics.len() > reported {
            self.diagnostics.truncate(reported);
            // If the kernel does use it, it must be looked up again, and warned of then.
            self.globals.clear();
        }
        value.ok().filter(|value| value.values().is_empty())
    }

    /// The value of an expression in host code, if it does not depend on the host.
    pub(super) fn try_host(&mut self, place: &Place<'a>, node: &'a Expr) -> Option<Object<'a>> {
        let frame = Frame {
            before: span_of(node).start,
            ..Frame::new(place.clone(), true)
        };
        self.quietly(frame, |this| this.expression(node))
    }

    /// A compile-time value from an autotune config, a launch or a default.
    pub(crate) fn stated_constant(&mut self, evidence: &Evidence<'a, '_>, name: &str) -> Option<Object<'a>> {
        self.stated(evidence, name).map(|stated| stated.value)
    }

    pub(crate) fn passed<'e>(&mut self, evidence: &'e Evidence<'a, '_>) -> &'e Passed<'a> {
        evidence
            .passed
            .get_or_init(|| self.passed_by_host(evidence.survey, evidence.kernel))
    }

    /// An option of the launch, such as `num_warps`. A Gluon kernel may be wrong with any other value, so for one of
    /// those host code is followed too.
    pub(crate) fn setting(&mut self, evidence: &Evidence<'a, '_>, name: &str) -> Option<u32> {
        let mut value = self.stated_constant(evidence, name);
        if value.is_none() && evidence.is_gluon {
            value = self.passed(evidence).get(name).cloned();
        }
        value?.integer()?.try_into().ok()
    }

    /// Whether `triton.jit` or a launch has `debug=True`.
    pub(crate) fn asks_for_debug(&mut self, evidence: &Evidence<'a, '_>) -> bool {
        let keyword = evidence.decorator("jit").and_then(|jit| jit.find_keyword("debug"));
        let by_decorator = keyword.and_then(|keyword| self.try_host(&evidence.kernel.place, &keyword.value));
        let is_option = !evidence.kernel.syntax.parameters.includes("debug");
        by_decorator == Some(Object::Bool(true)) || (is_option && self.setting(evidence, "debug") == Some(1))
    }

    /// The warps that the kernel is launched with. In Gluon a parameter `num_warps` is that same option, and is
    /// filled in from it.
    fn launch_warps(
        &mut self,
        evidence: &Evidence<'a, '_>,
        filled: &mut Specialization,
        origins: &mut Origins,
    ) -> Option<u32> {
        const NAME: &str = "num_warps";
        let launched = self.setting(evidence, NAME);
        if !evidence.is_gluon
            || !evidence.kernel.syntax.parameters.includes(NAME)
            || filled.signature.contains_key(NAME)
        {
            return launched;
        }
        if let Some(given) = filled.constants.get(NAME) {
            return if let Constant::Int(count) = *given {
                count.try_into().ok()
            } else {
                launched
            };
        }
        let count = self.num_warps.or(launched);
        filled
            .constants
            .insert(NAME.into(), Constant::Int(count.unwrap_or(DEFAULT_WARPS).into()));
        origins.insert(NAME, count.map_or(ArgumentOrigin::Default, |_| ArgumentOrigin::Launch));
        launched
    }

    fn stated(&mut self, evidence: &Evidence<'a, '_>, name: &str) -> Option<Stated<'a>> {
        let Evidence {
            survey, kernel, config, ..
        } = evidence;
        let tuned = config.as_ref().and_then(|config| {
            field(&field(config, "kwargs")?, name).or(field(config, name).filter(|setting| *setting != Object::None))
        });
        if let Some(value) = tuned {
            return Some(Stated {
                value,
                origin: ArgumentOrigin::Autotune,
            });
        }
        let passed = survey
            .launches_of(kernel)
            .filter_map(|launch| Some((ArgumentOrigin::Launch, &launch.place, launch.argument(kernel, name)?)));
        let default = kernel
            .syntax
            .parameters
            .find(name)
            .and_then(|parameter| parameter.default.as_deref());
        let offers = passed.chain(default.map(|default| (ArgumentOrigin::Default, &kernel.place, default)));
        // Where the first launch passes a tensor, a later `None` would leave the kernel without what it was given.
        offers.enumerate().find_map(|(at, (origin, place, node))| {
            let value = self
                .try_host(place, node)
                .filter(|value| at == 0 || *value != Object::None)?;
            Some(Stated { value, origin })
        })
    }

    fn annotated_type(&mut self, evidence: &Evidence<'a, '_>, parameter: &'a ast::Parameter) -> Option<Dtype> {
        let node = evidence
            .generated_type(&parameter.name)
            .or(parameter.annotation.as_deref())?;
        match self.try_host(&evidence.kernel.place, node)? {
            Object::Dtype(dtype) => Some(dtype),
            Object::Text(name) => Dtype::from_name(name.trim_start_matches("tl.")),
            Object::Primitive("int") => Some(Dtype::I32),
            Object::Primitive("float") => Some(Dtype::F32),
            Object::Primitive("bool") => Some(Dtype::BOOL),
            _ => None,
        }
    }

    /// What the file says of a parameter, given the value that it states for it.
    fn stated_entry(
        &mut self,
        evidence: &Evidence<'a, '_>,
        parameter: &'a ast::Parameter,
        stated: Option<&Stated<'a>>,
    ) -> Option<(Entry, ArgumentOrigin)> {
        let value = stated.map(|stated| &stated.value);
        if is_constexpr(parameter) || value == Some(&Object::None) {
            return Some((Entry::Constant(constant(value?)?), stated?.origin));
        }
        if let Some(dtype) = self.annotated_type(evidence, parameter) {
            return Some((Entry::Type(dtype.names().1), ArgumentOrigin::Annotation));
        }
        let entry = match value {
            Some(Object::Int(1)) if evidence.specializes(&parameter.name) => Entry::Constant(Constant::Int(1)),
            // A launch passes every Python float as an f32, whatever its size.
            Some(Object::Float(_)) => Entry::Type(Dtype::F32.names().1),
            Some(value) if let Some(dtype) = value.dtype() => Entry::Type(dtype.names().1),
            _ => {
                let launch = evidence.survey.launches_of(evidence.kernel).next()?;
                let element = launch.element_type(launch.argument(evidence.kernel, &parameter.name)?)?;
                return Some((Entry::Type(format!("*{element}")), ArgumentOrigin::Launch));
            }
        };
        Some((entry, stated?.origin))
    }

    /// Completes `given`, from the file where that says and by guessing where it does not.
    pub(crate) fn form(&mut self, evidence: &Evidence<'a, '_>, given: &Specialization) -> PythonKernel {
        let syntax = evidence.kernel.syntax;
        let mut filled = given.clone();
        filled.kernel.get_or_insert_with(|| syntax.name.to_string());
        filled.signature.retain(|_, ty| ty != "constexpr");
        let mut unknown = Vec::new();
        let mut round = Vec::new();
        let mut origins = Origins::default();
        let num_warps = self.launch_warps(evidence, &mut filled, &mut origins);
        for parameter in syntax
            .parameters
            .iter_non_variadic_params()
            .map(|parameter| &parameter.parameter)
        {
            let name = parameter.name.as_str();
            if let Some(ty) = filled.signature.get_mut(name) {
                // As at a launch in Triton, an annotated type holds whatever is passed.
                let annotation = parameter.annotation.as_deref();
                if let Some(Object::Dtype(dtype)) =
                    annotation.and_then(|node| self.try_host(&evidence.kernel.place, node))
                {
                    *ty = dtype.names().1;
                    origins.insert(name, ArgumentOrigin::Annotation);
                }
            } else if !filled.constants.contains_key(name) {
                let stated = self.stated(evidence, name);
                let integer = stated.as_ref().and_then(|stated| stated.value.integer());
                round.extend(integer.filter(|value| value % 16 == 0).map(|_| name));
                let Some((entry, origin)) = self.stated_entry(evidence, parameter, stated.as_ref()) else {
                    origins.insert(name, ArgumentOrigin::Guess);
                    unknown.push(parameter);
                    continue;
                };
                origins.insert(name, origin);
                match entry {
                    Entry::Constant(value) => drop(filled.constants.insert(name.into(), value)),
                    Entry::Type(ty) => drop(filled.signature.insert(name.into(), ty)),
                }
            }
        }
        round.extend(self.guess(evidence, &unknown, &mut filled, &mut origins));
        let describe = |parameter: &ast::ParameterWithDefault| PythonParameter {
            name: parameter.name().to_string(),
            constexpr: filled.constants.contains_key(parameter.name().as_str()),
            guessed: matches!(
                origins.get(parameter.name().as_str()),
                Some(ArgumentOrigin::Guess | ArgumentOrigin::Heuristic)
            ),
            declared_constexpr: is_constexpr(&parameter.parameter),
            origin: origins
                .get(parameter.name().as_str())
                .copied()
                .unwrap_or(ArgumentOrigin::Given),
        };
        let parameters: Vec<_> = syntax.parameters.iter_non_variadic_params().map(describe).collect();
        let aligned = parameters.iter().filter(|PythonParameter { name, constexpr, .. }| {
            let ty = filled
                .signature
                .get(name)
                .filter(|_| !constexpr)
                .map_or("", |ty| ty.trim_start_matches('('));
            let is_round = round.contains(&name.as_str()) && evidence.specializes(name);
            ty.starts_with('*') || (is_round && ty.starts_with('i'))
        });
        let aligned = aligned.map(|parameter| parameter.name.clone()).collect();
        filled.divisible_by_16.get_or_insert(aligned);
        PythonKernel {
            name: syntax.name.to_string(),
            span: span_of(&syntax.name),
            launched: evidence.survey.launches_of(evidence.kernel).next().is_some(),
            parameters,
            specialization: filled,
            num_warps: num_warps.filter(|warps| warps.is_power_of_two() && *warps <= 32),
            num_stages: self.setting(evidence, "num_stages"),
        }
    }

    /// Fills in what only host code, or nothing, says. Gives those of `unknown` that are taken for multiples of 16.
    fn guess(
        &mut self,
        evidence: &Evidence<'a, '_>,
        unknown: &[&'a ast::Parameter],
        filled: &mut Specialization,
        origins: &mut Origins<'a>,
    ) -> Vec<&'a str> {
        if unknown.is_empty() {
            return Vec::new();
        }
        let Evidence { survey, kernel, .. } = evidence;
        let usage = Usage::of(kernel.syntax, self.helpers(kernel));
        let all = kernel
            .syntax
            .parameters
            .iter_non_variadic_params()
            .map(|parameter| &parameter.parameter);
        let sizes = all
            .filter(|parameter| is_constexpr(parameter) && guess::is_size(&parameter.name, &usage))
            .count();
        let (constexprs, others): (Vec<&ast::Parameter>, _) =
            unknown.iter().partition(|parameter| is_constexpr(parameter));
        let mut passed = self.passed(evidence).clone();
        passed.retain(|name, _| unknown.iter().any(|parameter| parameter.name.as_str() == *name));
        // A descriptor's type depends on the block sizes, and a heuristic on which arguments there are.
        for name in constexprs.iter().map(|parameter| parameter.name.as_str()) {
            let value = match passed.get(name).and_then(constant) {
                Some(value) => {
                    origins.insert(name, ArgumentOrigin::Launch);
                    value
                }
                None if let Some(value) = self.revised.arguments.constants.get(name) => value.clone(),
                None if evidence.is_unit_stride(name, &usage) => Constant::Int(1),
                None => guess::constant(name, &usage, sizes),
            };
            let is_guessed_size =
                origins[name] == ArgumentOrigin::Guess && usage.of_parameter(name).contains(&Use::Size);
            self.guessed_sizes.extend(is_guessed_size.then_some(name));
            filled.constants.insert(name.into(), value);
        }
        let integer = |name| passed.get(name).and_then(Object::integer);
        for name in others.iter().map(|parameter| parameter.name.as_str()) {
            let hosts_type = passed.get(name).and_then(host::type_of);
            origins.extend(hosts_type.is_some().then_some((name, ArgumentOrigin::Launch)));
            let is_one = evidence.is_unit_stride(name, &usage) && integer(name).is_none_or(|value| value == 1);
            if let Some(ty) = self
                .revised
                .arguments
                .signature
                .get(name)
                .filter(|_| hosts_type.is_none())
            {
                filled.signature.insert(name.into(), ty.clone());
            } else if is_one && evidence.specializes(name) {
                filled.constants.insert(name.into(), Constant::Int(1));
            } else {
                let guessed = || guess::argument_type(name, &usage, survey.commonest_float(), &filled.constants);
                filled.signature.insert(name.into(), hosts_type.unwrap_or_else(guessed));
            }
        }
        for name in constexprs.iter().map(|parameter| parameter.name.as_str()) {
            if !self.revised.arguments.constants.contains_key(name)
                && let Some(value) = self.heuristic(evidence, name, filled)
            {
                self.guessed_sizes.retain(|size| *size != name);
                filled.constants.insert(name.into(), value);
                origins.insert(name, ArgumentOrigin::Heuristic);
            }
        }
        let innermost = guess::innermost_strides(&kernel.syntax.parameters, &usage, &filled.constants);
        let is_round = |name: &&'a str| match passed.get(name) {
            Some(Object::Tuple(items)) => items
                .iter()
                .all(|item| item.integer().is_none_or(|value| value % 16 == 0)),
            _ => integer(name).map_or(!innermost.contains(name), |value| value % 16 == 0),
        };
        others
            .iter()
            .map(|parameter| parameter.name.as_str())
            .filter(is_round)
            .collect()
    }

    /// The jitted functions that a kernel's text calls, directly or not, in its own file or in others.
    fn helpers(&mut self, kernel: &Definition<'a>) -> FxHashMap<&'a str, &'a ast::StmtFunctionDef> {
        let mut found = FxHashMap::default();
        let mut pending = vec![kernel.clone()];
        while let Some(caller) = pending.pop() {
            for name in Effects::of(&caller.syntax.body).called {
                let frame = Frame::new(caller.place.clone(), true);
                if let Some(Object::Function(callee)) = self.quietly(frame, |this| this.global(name))
                    && callee.jitted
                    && !found.contains_key(name)
                {
                    found.insert(name, callee.syntax);
                    pending.push((*callee).clone());
                }
            }
        }
        found
    }

    /// Applies a `triton.heuristics` rule to the arguments so far. A run-time argument is only known not to be `None`.
    fn heuristic(&mut self, evidence: &Evidence<'a, '_>, name: &str, so_far: &Specialization) -> Option<Constant> {
        let rule = entry(
            evidence.decorator("heuristics")?.find_argument_value("values", 0)?,
            name,
        )?;
        let rule = self.try_host(&evidence.kernel.place, rule)?;
        let mut known: Vec<_> = so_far
            .signature
            .keys()
            .map(|name| (name.as_str().into(), Object::Module("argument".into())))
            .collect();
        for (name, value) in &so_far.constants {
            known.extend(
                self.constant_object(value)
                    .ok()
                    .map(|value| (name.as_str().into(), value)),
            );
        }
        let arguments = self.record("dict", known).ok()?;
        constant(&self.call(&rule, vec![arguments].into()).ok()?)
    }
}
