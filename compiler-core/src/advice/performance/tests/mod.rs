//! The calibration of the model, which is run by hand. The command line's tests check what the model says.

mod fit;

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use serde::Deserialize;

use super::{describe::describe, tuning::FITTED};
use crate::{Argument, Card, Options, Workload, driver};
use fit::Sample;

/// A line that `bench/sweeps/evaluate.py --rows` prints.
#[derive(Deserialize)]
struct Row {
    sweep: String,
    card: Card,
    file: PathBuf,
    options: Options,
    grid: [u32; 3],
    /// For each parameter: an integer's value, or else nothing.
    integers: Vec<Option<u64>>,
    /// The same with the bytes of each pointer's buffer.
    buffer_bytes: Vec<Option<u64>>,
    microseconds: f64,
    registers: Option<f64>,
}

fn sample(row: &Row) -> Sample {
    let argument = |buffer: usize| match row.buffer_bytes[buffer] {
        Some(_) => Argument::Pointer { buffer, offset: 0 },
        None => Argument::Bits(row.integers[buffer].unwrap_or(0)),
    };
    let workload = Workload {
        grid: row.grid,
        arguments: (0..row.integers.len()).map(argument).collect(),
        buffer_bytes: row.buffer_bytes.iter().map(|bytes| bytes.unwrap_or(0)).collect(),
        contents: Vec::new(),
    };
    let source = fs::read_to_string(&row.file).unwrap();
    let kernel = driver::tritons_kernel(&source, &row.options, row.card).unwrap();
    Sample {
        work: describe(&kernel, row.card, &workload).0,
        microseconds: row.microseconds,
        registers: row.registers,
    }
}

#[test]
#[ignore = "prints the constants for tuning.rs, as docs/contributing/extending.md tells"]
fn calibrate() {
    let rows = fs::read_to_string(env::var_os("TILESCOPE_ROWS").expect("TILESCOPE_ROWS names a file")).unwrap();
    let mut sweeps: BTreeMap<_, Vec<Sample>> = BTreeMap::new();
    for row in rows.lines().map(|line| serde_json::from_str::<Row>(line).unwrap()) {
        sweeps
            .entry((row.sweep.clone(), row.card.name()))
            .or_default()
            .push(sample(&row));
    }
    let mut fitted = fit::fit(&Vec::from_iter(sweeps.into_values()), &FITTED);
    for (name, value) in fitted.each_mut() {
        println!("    {name} = {value:.3};");
    }
}
