//! A sweep: one job for each combination of some options and constants.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{ErrorKind, Job, JobError, JobOptions, Kernel};

const MOST_CONFIGURATIONS: usize = 500;

/// The values to try. An option with none keeps the job's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sweep {
    /// For a Python kernel: whether to start from each of its `triton.autotune` configs, and not from the job alone.
    pub autotune: bool,
    pub num_warps: Vec<u32>,
    pub num_stages: Vec<u32>,
    pub matrix_instr_size: Vec<u32>,
    /// For a Python kernel: values of its constexprs, each as in `source.json`.
    pub constants: BTreeMap<String, Vec<Value>>,
    /// How the grid follows from the kernel's parameters, in Python. Left out, it is as the file's launch computes it.
    pub grid: Option<String>,
}

/// One combination.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Configuration {
    pub options: JobOptions,
    /// Only those that the sweep varies.
    pub constants: BTreeMap<String, Value>,
    pub grid: [u32; 3],
    /// Which of the file's autotune configs it comes from, counted from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<usize>,
    /// What else that config sets, such as `maxnreg`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Value>,
}

impl Sweep {
    /// Reads values of a constant as people type them: `64, 128` or `64 128` or `tl.float16, tl.float32`.
    pub fn read_values(text: &str) -> Vec<Value> {
        let words = split_at_commas(text).flat_map(|item| match item.split_whitespace().all(is_plain_value) {
            true => item.split_whitespace().collect(),
            false => vec![item.trim()],
        });
        words
            .map(|word| serde_json::from_str(word).unwrap_or_else(|_| json!({"python": word})))
            .collect()
    }

    /// Every combination of each of `starts` with the values, each still with its start's grid.
    pub fn combinations(&self, starts: Vec<Configuration>) -> Result<Vec<Configuration>, JobError> {
        let mut all = starts;
        for (name, values) in &self.constants {
            all = varied(all, values, |one, value| {
                drop(one.constants.insert(name.clone(), value.clone()))
            })?;
        }
        all = varied(all, &self.num_warps, |one, &count| one.options.num_warps = Some(count))?;
        all = varied(all, &self.num_stages, |one, &count| {
            one.options.num_stages = Some(count)
        })?;
        varied(all, &self.matrix_instr_size, |one, &size| {
            one.options.matrix_instr_size = Some(size)
        })
    }
}

/// Splits at the commas that are outside brackets.
fn split_at_commas(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.split(move |character| {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        character == ',' && depth <= 0
    })
}

/// Whether `word` is a whole value, and so not a part of an expression such as `2 * 64` or `not True`.
fn is_plain_value(word: &str) -> bool {
    let is_dtype = word.starts_with("tl.") && word.ends_with(char::is_alphanumeric);
    is_dtype || ["True", "False", "None"].contains(&word) || serde_json::from_str::<Value>(word).is_ok()
}

fn varied<T>(
    all: Vec<Configuration>,
    values: &[T],
    set: impl Fn(&mut Configuration, &T),
) -> Result<Vec<Configuration>, JobError> {
    if all.len() * values.len().max(1) > MOST_CONFIGURATIONS {
        let message = format!("a sweep may have {MOST_CONFIGURATIONS} configurations at most");
        return Err(JobError::new(ErrorKind::Limit, message));
    }
    let with = |mut one: Configuration, value| {
        set(&mut one, value);
        one
    };
    let each = all
        .iter()
        .flat_map(|one| values.iter().map(|value| with(one.clone(), value)));
    Ok(if values.is_empty() { all } else { each.collect() })
}

impl Configuration {
    /// The one that changes nothing.
    pub fn of(job: &Job) -> Self {
        Self {
            options: job.options.clone(),
            constants: BTreeMap::new(),
            grid: job.launch.grid,
            config: None,
            settings: BTreeMap::new(),
        }
    }

    pub fn apply(&self, job: &mut Job) {
        (job.options, job.launch.grid) = (self.options.clone(), self.grid);
        if let (Kernel::Python(python), Some(config)) = (&mut job.kernel, self.config) {
            python.specialization.insert("config".into(), config.into());
        }
        if let Kernel::Python(python) = &mut job.kernel
            && let Value::Object(constants) = python.specialization.entry("constants").or_insert(json!({}))
        {
            constants.extend(self.constants.clone());
        }
    }

    /// Each constant as `BLOCK=128`, and then the grid that they lead to.
    pub fn describe_constants(&self) -> Vec<String> {
        let spell = |value: &Value| {
            value["python"]
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let [x, y, z] = self.grid;
        let constants = self
            .constants
            .iter()
            .map(|(name, value)| format!("{name}={}", spell(value)));
        constants
            .chain((!self.constants.is_empty()).then(|| format!("grid {x}x{y}x{z}")))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_parted_by_commas_or_spaces() {
        let read = |text| Value::from(Sweep::read_values(text));
        assert_eq!(read("128 256, 512,"), json!([128, 256, 512]));
        assert_eq!(read("True False"), json!([{"python": "True"}, {"python": "False"}]));
        assert_eq!(
            read("2 * 64, (1, 2)"),
            json!([{"python": "2 * 64"}, {"python": "(1, 2)"}])
        );
    }
}
