//! The configurations that a kernel's `triton.autotune` lists.

use super::{
    form::{constant, field},
    survey::Survey,
};
use crate::{
    AutotuneConfig, Options,
    python::{
        Evaluated, Evaluator, Specialization,
        evaluate::object::{Definition, Object},
        sources::Sources,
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

impl<'a> Evaluator<'a> {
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
