//! From a kernel's definition and its specialisation to one verified function.

use ruff_python_ast::Stmt;

use super::{
    ArgumentOrigin, Constant, DEFAULT_WARPS, Evaluated, Evaluator, Frame, PythonKernel, Reading, Specialization,
    evaluate::dtype::Dtype,
    evaluate::object::{Definition, Object},
    gluon::{self, Gluon},
    span_of,
    specialize::form::Evidence,
    specialize::survey::Survey,
};
use crate::{Diagnostic, LineIndex, RemarkKind, Severity, ir::*, legalize, syntax::MAX_ERRORS, verify};

/// Descriptors are left for the passes to give to TMA. Triton 3.9 no longer reads block pointers, so the IR that is
/// shown has none, and they are expanded together with any descriptors beside them.
fn keeps_descriptors(function: &Function) -> bool {
    let types = || function.values.values().map(|value| &value.ty);
    let has_block_pointers = types().any(|ty| matches!(ty.elem, Elem::BlockPointer(_)));
    !has_block_pointers && types().any(|ty| ty.is_tiled() && !ty.is_tensor_map())
}

fn verified(mut errors: Vec<Diagnostic>) -> Result<(), Vec<Diagnostic>> {
    errors.truncate(MAX_ERRORS);
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// A constant as Python writes it.
pub(crate) fn spelling(constant: &Constant) -> String {
    match constant {
        Constant::None => "None".into(),
        Constant::Bool(value) => Object::Bool(*value).to_string(),
        Constant::Int(value) => value.to_string(),
        Constant::Unsigned(value) => value.to_string(),
        Constant::Float(value) => format!("{value:?}"),
        Constant::Text(text) => format!("{text:?}"),
        Constant::List(items) => format!("[{}]", items.iter().map(spelling).collect::<Vec<_>>().join(", ")),
        Constant::Python { python } => python.clone(),
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn module(&mut self, given: &Specialization) -> Reading {
        let module = self.translate(given);
        self.finish(module)
    }

    /// Verifies and inlines what was translated.
    pub(super) fn finish(&mut self, module: Evaluated<Module>) -> Reading {
        let module = module.map_err(|error| self.report(*error));
        let mut diagnostics = std::mem::take(&mut self.diagnostics);
        tiny_sort::stable::sort_by_key(&mut diagnostics, |diagnostic| (diagnostic.severity, diagnostic.span));
        diagnostics.dedup_by(|a, b| (a.span, &a.message) == (b.span, &b.message));
        let module = match module {
            Ok(module)
                if diagnostics
                    .iter()
                    .all(|diagnostic| diagnostic.severity != Severity::Error) =>
            {
                module
            }
            _ => return Err(diagnostics),
        };
        verified(verify::module(&module))?;
        let settings = Module {
            functions: Vec::new(),
            ..module
        };
        let mut function = legalize::inline(module).map_err(|error| vec![error])?;
        legalize::bind_parameters(&mut function).map_err(|error| vec![*error])?;
        if !keeps_descriptors(&function) {
            legalize::expand_descriptors(&mut function);
        }
        if let Some(num_warps) = settings.num_warps.filter(|_| settings.as_written) {
            gluon::resolve(&mut function, self.target.warp_size(), num_warps).map_err(|error| vec![*error])?;
            verified(verify::function(&function))?;
            legalize::expand_compound(&mut function);
        }
        Ok((
            Module {
                functions: vec![function],
                ..settings
            },
            diagnostics,
        ))
    }

    pub(super) fn chosen_kernel<'s>(
        &mut self,
        survey: &'s Survey<'a>,
        given: &Specialization,
    ) -> Evaluated<&'s Definition<'a>> {
        let text = self.sources.main.text;
        let is_labelled = |kernel: &Definition, label: &str| match label.split_once('@') {
            None => kernel.syntax.name.as_str() == label,
            Some((name, line)) => {
                let own_line = || LineIndex::new(text).position(span_of(&kernel.syntax.name).start).line;
                kernel.syntax.name.as_str() == name && line.parse() == Ok(own_line())
            }
        };
        let mut named = survey
            .kernels
            .iter()
            .filter(|kernel| given.kernel.as_ref().is_none_or(|label| is_labelled(kernel, label)));
        let Some(definition) = named.next() else {
            let names: Vec<_> = survey
                .kernels
                .iter()
                .map(|kernel| kernel.syntax.name.as_str())
                .collect();
            return self.fail(
                "no-kernel",
                match &given.kernel {
                    Some(name) if !names.is_empty() => {
                        format!(
                            "there is no kernel `{name}` here; the jitted functions are {}",
                            names.join(", ")
                        )
                    }
                    _ => "there is no kernel here: expected a function with `@triton.jit` or `@gluon.jit`".into(),
                },
            );
        };
        self.span = span_of(&definition.syntax.name);
        let listed = given
            .signature
            .keys()
            .chain(given.constants.keys())
            .chain(given.divisible_by_16.iter().flatten());
        if let Some(stray) = listed
            .into_iter()
            .find(|name| !definition.syntax.parameters.includes(name))
        {
            return self.fail(
                "invalid-call",
                format!(
                    "the specialisation names `{stray}`, which is not a parameter of `{}`",
                    definition.syntax.name
                ),
            );
        }
        Ok(definition)
    }

    /// The kernel's function, then one for each call in it.
    fn translate(&mut self, given: &Specialization) -> Evaluated<Module> {
        let survey = Survey::new(self);
        let definition = self.chosen_kernel(&survey, given)?;
        let evidence = self.evidence(&survey, definition, given.config);
        let form = self.form(&evidence, given);
        self.translate_form(&evidence, &form, given)
    }

    pub(super) fn translate_form(
        &mut self,
        evidence: &Evidence<'a, '_>,
        form: &PythonKernel,
        given: &Specialization,
    ) -> Evaluated<Module> {
        let definition = evidence.kernel;
        self.span = form.span;
        self.num_warps = self.num_warps.or(form.num_warps);
        self.debug |= self.asks_for_debug(evidence);
        self.remark_on_guesses(form);
        self.gluon = evidence.is_gluon.then(Gluon::default);
        let mut kernel = Function {
            name: form.name.clone(),
            public: true,
            span: form.span,
            ..Function::default()
        };
        kernel.body = vec![kernel.add_block()];
        self.in_frame(Frame::new(definition.place.clone(), false), |this| {
            this.in_function(&mut kernel, |this| this.kernel_body(evidence, form, given))
        })?;
        let functions = std::iter::once(kernel).chain(self.callees.drain(..)).collect();
        let mut module = Module {
            functions,
            num_warps: form.num_warps,
            num_stages: form.num_stages,
            waves_per_eu: self.setting(evidence, "waves_per_eu"),
            kpack: self.setting(evidence, "kpack"),
            ..Module::default()
        };
        // Gluon's layouts and ops hold only for the target and the warps that it was evaluated for.
        if self.gluon.take().is_some() {
            module.as_written = true;
            module.target = Some(self.target);
            module.num_warps = self.num_warps.or(Some(DEFAULT_WARPS));
        }
        self.apply_options(evidence, &mut module);
        Ok(module)
    }

    fn remark_on_guesses(&mut self, form: &PythonKernel) {
        let Specialization {
            signature, constants, ..
        } = &form.specialization;
        let guess = |name: &String| match constants.get(name) {
            Some(Constant::Int(value)) => format!("{name} = {value}"),
            Some(Constant::Float(value)) => format!("{name} = {value:?}"),
            Some(Constant::List(items)) => format!("{name} = a tuple of {}", items.len()),
            Some(Constant::Bool(value)) => format!("{name} = {}", Object::Bool(*value)),
            Some(Constant::Python { python: text } | Constant::Text(text)) => format!("{name} = {text}"),
            _ => format!("{name}: {}", signature.get(name).map_or("None", |ty| ty)),
        };
        let guesses: Vec<_> = form
            .parameters
            .iter()
            .filter(|parameter| parameter.guessed)
            .map(|parameter| guess(&parameter.name))
            .chain(self.revised.target.map(|target| format!("the target = {target}")))
            .collect();
        if !guesses.is_empty() {
            let remark = Diagnostic::remark(
                "arguments-guessed",
                RemarkKind::Analysis,
                form.span,
                format!("the file does not say, so these are guesses: {}", guesses.join(", ")),
            );
            let remark = match &self.guessed_sizes[..] {
                [] => remark,
                sizes => remark.field("sizes", sizes.join(", ")),
            };
            self.report(remark.note("set them in the form, or with `--source`; pointers are taken to be multiples of 16, and so are guessed integers other than a tensor's last stride"));
        }
    }

    fn kernel_body(
        &mut self,
        evidence: &Evidence<'a, '_>,
        form: &PythonKernel,
        given: &Specialization,
    ) -> Evaluated<()> {
        let Specialization {
            signature,
            constants,
            divisible_by_16,
            ..
        } = &form.specialization;
        let parameters = evidence.kernel.syntax.parameters.iter_non_variadic_params();
        for (parameter, entry) in parameters.zip(&form.parameters) {
            let name = parameter.name().as_str();
            self.span = span_of(parameter.name());
            let aligned = divisible_by_16.iter().flatten().any(|aligned| aligned == name);
            let object = match (constants.get(name), signature.get(name)) {
                (Some(Constant::Python { .. } | Constant::List(_)), _)
                    if !given.constants.contains_key(name)
                        && let Some(known) = self.stated_constant(evidence, name) =>
                {
                    known
                }
                (Some(Constant::Python { .. }), _)
                    if entry.origin == ArgumentOrigin::Launch
                        && let Some(passed) = self.passed(evidence).get(name) =>
                {
                    passed.clone()
                }
                (Some(constant), _) => self.constant_object(constant)?,
                (_, ty) => self.parameter(name, ty.map_or("", |ty| ty.trim()), aligned)?,
            };
            self.frame.locals.insert(name, object);
        }
        self.span = form.span;
        match self.function_body(evidence.kernel)? {
            returned if returned.values().is_empty() => Ok(()),
            _ => self.fail(
                "invalid-structure",
                format!("`{}` returns a value, so it is a helper and not a kernel", form.name),
            ),
        }
    }

    pub(super) fn constant_object(&mut self, constant: &Constant) -> Evaluated<Object<'a>> {
        Ok(match constant {
            Constant::None => Object::None,
            Constant::Bool(value) => Object::Bool(*value),
            Constant::Int(value) => Object::Int((*value).into()),
            Constant::Unsigned(value) => Object::Int((*value).into()),
            Constant::Float(value) => Object::Float(*value),
            Constant::Text(text) => Object::Text(text.as_str().into()),
            Constant::List(items) => items
                .iter()
                .map(|item| self.constant_object(item))
                .collect::<Evaluated<_>>()
                .and_then(|items| self.tuple(items))?,
            Constant::Python { python } if let Some(dtype) = python.strip_prefix("tl.").and_then(Dtype::from_name) => {
                Object::Dtype(dtype)
            }
            Constant::Python { python } => {
                let Some(Ok([Stmt::Expr(snippet)])) =
                    self.sources.snippets.get(python.as_str()).map(|file| file.parsed())
                else {
                    return self.fail(
                        "syntax",
                        format!("this parameter's value, `{python}`, is not a Python expression"),
                    );
                };
                // The snippet's own offsets mean nothing in the file.
                let value = self.in_frame(Frame::new(self.frame.place.clone(), true), |this| {
                    this.expression(&snippet.value)
                });
                let span = self.span;
                value.map_err(|error| {
                    Box::new(Diagnostic {
                        span,
                        labels: Vec::new(),
                        ..error.note(format!("in this parameter's value, `{python}`"))
                    })
                })?
            }
        })
    }
}
