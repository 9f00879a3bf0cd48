//! The configurations that a kernel's `triton.autotune` lists.

use ruff_python_ast::Expr;

use super::{
    form::{constant, field},
    survey::Survey,
};
use crate::{
    AutotuneConfig, Options, Span,
    python::{
        Evaluated, Evaluator, Specialization,
        evaluate::object::{Definition, Object},
        sources::Sources,
        span_of,
    },
};

/// Those of the kernel that `options` choose, or none if it is not autotuned. The error says why they cannot be read.
///
/// A function that prunes them is not applied.
pub fn autotune_configs(source: &str, options: &Options) -> Result<Vec<AutotuneConfig>, String> {
    let sources = Sources::new(source, &options.python).map_err(|errors| errors[0].message.clone())?;
    let mut evaluator = Evaluator::new(&sources, options);
    evaluator
        .configs(&options.python.specialization)
        .map_err(|error| error.message)
}

/// A `triton.autotune` that launches its kernel more than once to choose among configurations.
pub(crate) struct Autotuning {
    pub decorator: Span,
    /// The parameters that it zeroes or restores between launches.
    pub protected: Vec<String>,
    parameters: Vec<(Span, String)>,
}

impl Autotuning {
    pub(crate) fn parameter_at(&self, declared: Span) -> Option<&str> {
        let mut parameters = self.parameters.iter();
        parameters
            .find(|(span, _)| *span == declared)
            .map(|(_, name)| name.as_str())
    }
}

/// That of the kernel that `options` choose. Nothing if a hook may put the buffers back, or what is protected is unknown.
pub(crate) fn autotuning(source: &str, options: &Options) -> Option<Autotuning> {
    let sources = Sources::new(source, &options.python).ok()?;
    Evaluator::new(&sources, options).autotuning(&options.python.specialization)
}

impl<'a> Evaluator<'a> {
    fn autotuning(&mut self, given: &Specialization) -> Option<Autotuning> {
        let survey = Survey::new(self);
        let kernel = self.chosen_kernel(&survey, given).ok()?;
        let evidence = self.evidence(&survey, kernel, None);
        let decorator = evidence.decorator_call("autotune")?;
        let arguments = &decorator.arguments;
        let configs = self.host_items(kernel, evidence.configs()?);
        let has_hook = match &configs {
            Some(configs) => configs
                .iter()
                .any(|it| field(it, "pre_hook").is_some_and(|hook| hook != Object::None)),
            None => self.sources.main.text.contains("pre_hook"),
        };
        let is_handled = ["pre_hook", "post_hook", "inductor_meta"]
            .iter()
            .any(|it| arguments.find_keyword(it).is_some());
        if has_hook || is_handled || configs.is_some_and(|configs| configs.len() < 2) {
            return None;
        }

        let mut protected = Vec::new();
        for (keyword, position) in [("reset_to_zero", 3), ("restore_value", 4)] {
            if let Some(list) = arguments
                .find_argument_value(keyword, position)
                .filter(|it| !it.is_none_literal_expr())
            {
                protected.extend(self.host_items(kernel, list)?.iter().map(Object::to_string));
            }
        }
        let parameters = kernel.syntax.parameters.iter_non_variadic_params();
        Some(Autotuning {
            decorator: span_of(decorator),
            protected,
            parameters: parameters
                .map(|it| (span_of(it.name()), it.name().to_string()))
                .collect(),
        })
    }

    fn host_items(&mut self, kernel: &Definition<'a>, list: &'a Expr) -> Option<Vec<Object<'a>>> {
        let list = self.host_expression(&kernel.place, list).ok()?;
        self.items(&list).ok()
    }

    fn configs(&mut self, given: &Specialization) -> Evaluated<Vec<AutotuneConfig>> {
        let survey = Survey::new(self);
        let kernel = self.chosen_kernel(&survey, given)?;
        let Some(list) = self.evidence(&survey, kernel, None).configs() else {
            return Ok(Vec::new());
        };
        let list = self.host_expression(&kernel.place, list)?;
        let configs = self.items(&list)?;
        configs.iter().map(|config| self.config(kernel, config)).collect()
    }

    fn config(&self, kernel: &Definition<'a>, config: &Object<'a>) -> Evaluated<AutotuneConfig> {
        let (Object::Record(options), Some(Object::Record(entries))) = (config, field(config, "kwargs")) else {
            return self.site().mismatch("a `triton.Config`", config);
        };
        let mut read = AutotuneConfig::default();
        for (name, value) in entries.names.iter().zip(&*entries.values) {
            let Some(value) = constant(value) else {
                return self.site().mismatch("a constant", value);
            };
            let is_parameter = kernel.syntax.parameters.includes(name);
            let map = if is_parameter {
                &mut read.constants
            } else {
                &mut read.settings
            };
            map.insert(name.to_string(), value);
        }
        for (name, value) in options.names.iter().zip(&*options.values) {
            let count = value.integer().and_then(|count| u32::try_from(count).ok());
            match (&**name, value) {
                ("kwargs", _) | (_, Object::None) | ("num_ctas", Object::Int(1)) => {}
                ("num_warps", _) => read.num_warps = count,
                ("num_stages", _) => read.num_stages = count,
                _ => read
                    .settings
                    .extend(constant(value).map(|value| (name.to_string(), value))),
            }
        }
        Ok(read)
    }
}
