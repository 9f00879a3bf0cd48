//! The table of configurations with Triton's predicted times: its order, its cells, and the shortlist to paste back.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tilescope_core::{Bound, Card, Forecast, LineIndex, Prediction, Target, TritonBuild};
use tilescope_protocol::{Configuration, JobError};

/// The best of this many is nearly always close to the best of all.
const SHORTLIST: usize = 5;
pub const HEADINGS: [&str; 6] = ["Predicted", "Bound", "Shared", "Registers", "Occupancy", "Waves"];
/// What `triton.Config` takes by keyword. Any other setting is an entry of its dictionary.
const KEYWORDS: [&str; 4] = ["num_ctas", "maxnreg", "pre_hook", "ir_override"];
const MOST_LINES: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub configuration: Configuration,
    pub result: Result<Forecast, JobError>,
}

impl Row {
    pub fn prediction(&self) -> Option<&Prediction> {
        self.result.as_ref().ok()?.prediction.as_ref()
    }

    /// One for each of [`HEADINGS`], or why there is no time.
    pub fn cells(&self, card: Card) -> Result<[String; HEADINGS.len()], String> {
        let forecast = self.result.as_ref().map_err(|error| format!("error: {error}"))?;
        let prediction = forecast.prediction.as_ref().ok_or_else(|| why_not(forecast, card))?;
        Ok([
            time(prediction.microseconds),
            bound(prediction.bound).to_owned(),
            format!("{} B", forecast.triton.shared_bytes),
            registers(&forecast.triton, prediction),
            format!("{:.0}%", 100.0 * prediction.occupancy),
            format!("{:.2}", prediction.waves),
        ])
    }
}

/// An estimate is marked as one.
fn registers(build: &TritonBuild, prediction: &Prediction) -> String {
    let about = if build.registers.is_some() { "" } else { "≈" };
    match prediction.spill_bytes {
        0 => format!("{about}{}", prediction.registers),
        bytes => format!("{about}{}, spills {about}{bytes} B", prediction.registers),
    }
}

/// What is said of one forecast beside its build's own figures, each by its name.
pub fn figures(forecast: &Forecast, card: Card) -> Vec<(&'static str, String)> {
    let Some(prediction) = &forecast.prediction else {
        return vec![("Predicted time", why_not(forecast, card))];
    };
    vec![
        ("Registers", registers(&forecast.triton, prediction)),
        ("Occupancy", format!("≈{:.0}%", 100.0 * prediction.occupancy)),
        ("Predicted time", time(prediction.microseconds)),
        ("Bound by", bound(prediction.bound).to_owned()),
    ]
}

/// `chosen` if it is of this target, or else the target's first card.
pub fn card_for(target: Target, chosen: Option<Card>) -> Card {
    let mut cards = chosen.into_iter().chain(Card::all());
    cards
        .find(|card| card.target() == target)
        .expect("every target has a card")
}

/// Why a build has no predicted time.
fn why_not(forecast: &Forecast, card: Card) -> String {
    let build = &forecast.triton;
    let limit = card.target().shared_limit();
    if build.fits {
        "Triton does not compile it".to_owned()
    } else if build.shared_bytes > limit {
        format!("does not fit: {} B of shared memory, of {limit}", build.shared_bytes)
    } else {
        format!("does not fit: {} columns of tensor memory", build.tensor_memory_columns)
    }
}

/// The rows' positions, from the fastest. Those with no time come last, in their own order.
pub fn ranking(rows: &[Row]) -> Vec<usize> {
    let time_of = |at: usize| {
        rows[at]
            .prediction()
            .map_or(f64::INFINITY, |prediction| prediction.microseconds)
    };
    let mut order: Vec<usize> = (0..rows.len()).collect();
    tiny_sort::stable::sort_by(&mut order, |&a, &b| time_of(a).total_cmp(&time_of(b)));
    order
}

/// The positions of the rows that are worth timing.
pub fn shortlist(rows: &[Row]) -> Vec<usize> {
    let timed = ranking(rows).into_iter().filter(|&at| rows[at].prediction().is_some());
    timed.take(SHORTLIST).collect()
}

/// The shortlist as the `configs` of `triton.autotune`, unless it is empty.
pub fn shortlist_as_python(rows: &[Row]) -> Option<String> {
    let line = |at: usize| format!("    {},\n", as_config(&rows[at].configuration));
    let lines: String = shortlist(rows).into_iter().map(line).collect();
    (!lines.is_empty()).then(|| format!("configs=[\n{lines}]"))
}

/// A configuration's settings: those that go in the dictionary of a `triton.Config`, and those that it takes by keyword.
fn settings(configuration: &Configuration) -> [Vec<(String, String)>; 2] {
    let options = &configuration.options;
    let mut others = configuration.settings.clone();
    others.extend(
        options
            .matrix_instr_size
            .filter(|&size| size != 0)
            .map(|size| ("matrix_instr_nonkdim".into(), size.into())),
    );
    for (name, value) in [("waves_per_eu", options.waves_per_eu), ("kpack", options.kpack)] {
        others.extend(value.map(|value| (name.to_owned(), value.into())));
    }
    let all = configuration.constants.iter().chain(&others);
    let spelled = all.map(|(name, value)| (name.clone(), python(value)));
    let (keywords, entries): (Vec<_>, _) = spelled.partition(|(name, _)| KEYWORDS.contains(&name.as_str()));
    let counts = [("num_warps", options.num_warps), ("num_stages", options.num_stages)];
    let counts = counts
        .into_iter()
        .filter_map(|(name, count)| Some((name.to_owned(), count?.to_string())));
    [entries, counts.chain(keywords).collect()]
}

fn as_config(configuration: &Configuration) -> String {
    let [entries, keywords] = settings(configuration);
    let entries: Vec<String> = entries
        .iter()
        .map(|(name, value)| format!("{}: {value}", Value::from(&**name)))
        .collect();
    let keywords: String = keywords
        .iter()
        .map(|(name, value)| format!(", {name}={value}"))
        .collect();
    format!("triton.Config({{{}}}{keywords})", entries.join(", "))
}

/// Such as `BLOCK=128 num_warps=4`.
pub fn label(configuration: &Configuration) -> String {
    let all = settings(configuration).concat();
    let words: Vec<String> = all.iter().map(|(name, value)| format!("{name}={value}")).collect();
    if words.is_empty() {
        "as it is".to_owned()
    } else {
        words.join(" ")
    }
}

/// A constant of a `source.json`, as Python writes it.
fn python(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        Value::Array(items) if items.len() == 1 => format!("({},)", python(&items[0])),
        Value::Array(items) => format!("({})", items.iter().map(python).collect::<Vec<_>>().join(", ")),
        _ => value["python"]
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned),
    }
}

/// To no more digits than it deserves.
pub fn time(microseconds: f64) -> String {
    match microseconds {
        ..100.0 => format!("{microseconds:.1} µs"),
        ..10_000.0 => format!("{microseconds:.0} µs"),
        _ => format!("{:.1} ms", microseconds / 1000.0),
    }
}

pub fn bound(bound: Bound) -> &'static str {
    match bound {
        Bound::MatrixUnit => "matrix unit",
        Bound::Memory => "memory",
        Bound::Cache => "L2 bandwidth",
        Bound::SharedMemory => "shared memory and L1",
        Bound::InstructionIssue => "instruction issue",
        Bound::Latency => "latency",
        Bound::PartialWave => "part-filled wave",
        Bound::Spills => "spills",
        Bound::Launch => "launch",
        _ => "other",
    }
}

/// The few lines that spend most of what bounds the time, each with its share.
pub fn costly_lines(prediction: &Prediction, lines: &LineIndex) -> Vec<(u32, f64)> {
    let mut by_line: BTreeMap<u32, f64> = BTreeMap::new();
    for &(span, share) in &prediction.shares {
        *by_line.entry(lines.position(span.start).line).or_default() += share;
    }
    let mut costly = Vec::from_iter(by_line);
    tiny_sort::stable::sort_by(&mut costly, |(_, a), (_, b)| b.total_cmp(a));
    costly.truncate(MOST_LINES);
    costly
}

/// What the predictions assume, each once, in the order of the lines.
pub fn assumptions<'a>(predictions: impl Iterator<Item = &'a Prediction>, lines: &LineIndex) -> Vec<String> {
    let all = predictions.flat_map(|prediction| &prediction.assumptions);
    let distinct: BTreeSet<(u32, &String)> = all
        .map(|(span, text)| (lines.position(span.start).line, text))
        .collect();
    distinct
        .into_iter()
        .map(|(line, text)| format!("Line {line}: {text}."))
        .collect()
}

/// Whose figures they are, and how far to trust them.
pub fn provenance(card: Card) -> String {
    let trust = match card.is_calibrated() {
        true => "The model is calibrated on this card.",
        false => "The model is not calibrated on this card: it has only its data sheet, and Hopper's constants.",
    };
    format!(
        "The prediction is for Triton's build on the {}, and nothing was measured for it. {trust}",
        card.title()
    )
}

/// For a table that has times from a runner too.
pub const MEASURED: &str =
    "Each measured time says whose build it is. The runner times Triton's only if it has Triton.";

/// For a launch that the user did not give.
pub const PROPOSED_SIZES: &str = "The launch is a proposed one. Its sizes may be far from yours, and both the time and the best configuration depend on them.";
