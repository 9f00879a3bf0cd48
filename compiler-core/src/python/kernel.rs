//! From a kernel's definition and its specialisation to one verified function.

use std::rc::Rc;

use ruff_python_ast::Stmt;

use super::{
    Constant, Evaluated, Evaluator, Frame, PythonKernel, Specialization,
    dtype::Dtype,
    form::Survey,
    object::{Definition, Object, Tensor},
    span_of,
};
use crate::{Diagnostic, RemarkKind, Severity, Span, ir::*, legalize, syntax::MAX_ERRORS, verify};

impl<'a> Evaluator<'a> {
    pub(super) fn module(&mut self, given: &Specialization) -> Result<(Module, Vec<Diagnostic>), Vec<Diagnostic>> {
        let module = self.chosen_kernel(given).map_err(|error| self.report(*error));
        let mut diagnostics = std::mem::take(&mut self.diagnostics);
        diagnostics.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.span));
        diagnostics.dedup_by(|a, b| (a.span, &a.message) == (b.span, &b.message));
        let module = match module {
            Ok(module) if diagnostics.iter().all(|diagnostic| diagnostic.severity != Severity::Error) => module,
            _ => return Err(diagnostics),
        };
        let mut errors = verify::module(&module);
        if !errors.is_empty() {
            errors.truncate(MAX_ERRORS);
            return Err(errors);
        }
        // Triton 3.9 no longer reads block pointers, so the IR that is shown has none.
        let settings = Module { functions: Vec::new(), ..module };
        let mut function = legalize::inline(module).map_err(|error| vec![error])?;
        legalize::bind_parameters(&mut function).map_err(|error| vec![*error])?;
        legalize::expand_handles(&mut function);
        legalize::fold(&mut function);
        Ok((Module { functions: vec![function], ..settings }, diagnostics))
    }

    fn chosen_kernel(&mut self, given: &Specialization) -> Evaluated<Module> {
        let survey = Survey::new(self);
        let mut named =
            survey.kernels.iter().filter(|kernel| given.kernel.as_ref().is_none_or(|name| kernel.syntax.name == *name));
        let Some(definition) = named.next() else {
            let names: Vec<_> = survey.kernels.iter().map(|kernel| kernel.syntax.name.as_str()).collect();
            return self.fail(
                "no-kernel",
                match &given.kernel {
                    Some(name) if !names.is_empty() => {
                        format!("there is no kernel `{name}` here; the jitted functions are {}", names.join(", "))
                    }
                    _ => "there is no kernel here: expected a function with `@triton.jit`".into(),
                },
            );
        };
        let form = self.form(&survey, definition, given);
        self.span = form.span;
        let listed = given.signature.keys().chain(given.constants.keys()).chain(given.divisible_by_16.iter().flatten());
        if let Some(stray) = listed.into_iter().find(|name| !definition.syntax.parameters.includes(name)) {
            return self.fail(
                "invalid-call",
                format!("the specialisation names `{stray}`, which is not a parameter of `{}`", form.name),
            );
        }
        self.remark_on_guesses(&form);
        let mut kernel = Function { name: form.name.clone(), public: true, span: form.span, ..Function::default() };
        kernel.body = vec![kernel.add_block()];
        self.in_frame(Frame::new(definition.place.clone(), false), |this| {
            this.in_function(&mut kernel, |this| this.kernel_body(&survey, definition, &form, given))
        })?;
        let functions = std::iter::once(kernel).chain(self.callees.drain(..)).collect();
        Ok(Module { functions, target: None, num_warps: form.num_warps, num_stages: form.num_stages })
    }

    fn remark_on_guesses(&mut self, form: &PythonKernel) {
        let Specialization { signature, constants, .. } = &form.specialization;
        let guess = |name: &String| match constants.get(name) {
            Some(Constant::Int(value)) => format!("{name} = {value}"),
            Some(Constant::Bool(value)) => format!("{name} = {}", Object::Bool(*value)),
            Some(Constant::Python { python: text } | Constant::Text(text)) => format!("{name} = {text}"),
            _ => format!("{name}: {}", signature.get(name).map_or("None", |ty| ty)),
        };
        let guesses: Vec<_> = form
            .parameters
            .iter()
            .filter(|parameter| parameter.guessed)
            .map(|parameter| guess(&parameter.name))
            .collect();
        if !guesses.is_empty() {
            let remark = Diagnostic::remark(
                "arguments-guessed",
                RemarkKind::Analysis,
                form.span,
                format!("the file does not say, so these are guesses: {}", guesses.join(", ")),
            );
            self.report(remark.note("set them in the form, or with `--source`; guessed integers and pointers are taken to be multiples of 16"));
        }
    }

    fn kernel_body(
        &mut self,
        survey: &Survey<'a>,
        definition: &Definition<'a>,
        form: &PythonKernel,
        given: &Specialization,
    ) -> Evaluated<()> {
        let Specialization { signature, constants, divisible_by_16, .. } = &form.specialization;
        for parameter in definition.syntax.parameters.iter_non_variadic_params() {
            let (name, span) = (parameter.parameter.name.as_str(), span_of(&parameter.parameter.name));
            self.span = span;
            let aligned = divisible_by_16.iter().flatten().any(|aligned| aligned == name);
            let object = match (constants.get(name), signature.get(name)) {
                (Some(Constant::Python { .. } | Constant::List(_)), _)
                    if !given.constants.contains_key(name)
                        && let Some(known) = self.stated_constant(survey, definition, name) =>
                {
                    known
                }
                (Some(constant), _) => self.constant_object(constant)?,
                (_, ty) => self.parameter(name, span, ty.map_or("", |ty| ty.trim()), aligned)?,
            };
            self.frame.locals.insert(name, object);
        }
        self.span = form.span;
        match self.function_body(definition)? {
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
                    return self
                        .fail("syntax", format!("this parameter's value, `{python}`, is not a Python expression"));
                };
                // The snippet's own offsets mean nothing in the file.
                let (value, span) = (
                    self.in_frame(Frame::new(self.frame.place.clone(), true), |this| this.expression(&snippet.value)),
                    self.span,
                );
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

    fn argument(&mut self, name: &str, span: Span, ty: Type, dtype: Dtype) -> Tensor {
        let value = self.function.add_argument(self.block, ty);
        self.function.values[value].name = Some((name.into(), span));
        Tensor { value, dtype }
    }

    fn parameter(&mut self, name: &str, span: Span, ty: &str, aligned: bool) -> Evaluated<Object<'a>> {
        if let Some(dtype) = Dtype::from_name(ty) {
            let tensor = self.argument(name, span, Type::scalar(dtype.elem()), dtype);
            let hints = Hints { divisibility: Shape::from_elem(16, 1), ..Hints::default() };
            self.function.values[tensor.value].hints = (aligned && !dtype.is_float()).then(|| Rc::new(hints));
            return Ok(Object::Tensor(tensor));
        }
        let Some((dtype, shape)) = descriptor_type(ty) else {
            return self.fail("invalid-call", format!("`{ty}` is not a type for `{name}`; write one such as `*fp16`, `i32`, `fp32` or `tensordesc<fp16[64, 64]>`"));
        };
        let handle =
            Object::Tensor(self.argument(name, span, Type::tensor(Elem::Descriptor(dtype.scalar), &shape), dtype));
        let mut scalars = |field: &str, dtype: Dtype| {
            let each = (0..shape.len()).map(|axis| {
                Object::Tensor(self.argument(&format!("{name}_{field}{axis}"), span, Type::scalar(dtype.elem()), dtype))
            });
            Object::Tuple(each.collect())
        };
        let arguments = vec![handle, scalars("shape", Dtype::I32), scalars("stride", Dtype::I64)];
        let wrap = self.library_member("_descriptor")?.unwrap_or(Object::None);
        self.call(&wrap, arguments.into())
    }
}

/// Reads `tensordesc<fp16[64, 64]>`.
fn descriptor_type(text: &str) -> Option<(Dtype, Shape)> {
    let (element, sizes) = text.strip_prefix("tensordesc<")?.strip_suffix("]>")?.split_once('[')?;
    let shape: Shape = sizes.split(',').map(|size| size.trim().parse().ok()).collect::<Option<_>>()?;
    Some((Dtype::from_name(element).filter(|dtype| !dtype.pointer && shape_fault(&shape).is_none())?, shape))
}
