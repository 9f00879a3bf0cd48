//! `tilescope sweep --device model:CARD`: each configuration's predicted time, ranked.

use std::num::NonZero;
use std::thread;

use serde_json::{Value, json};
use tilescope_core::{Card, LineIndex, Prediction};
use tilescope_protocol::{Configuration, JobError, Sweep};
use tilescope_simulate::Forecaster;
use tilescope_views::forecast::{self, HEADINGS, Row};

use super::compile::Json;
use super::run::Loaded;
use crate::failure::{Failure, Outcome};
use crate::{output, render};

/// As much as the main thread has, which the compiler's limits on nesting are set for.
const STACK_BYTES: usize = 8 << 20;

pub(super) fn forecast(loaded: &Loaded, sweep: &Sweep, card: Card, as_json: bool) -> Outcome {
    let refuse = |error: JobError| Failure::Error(error.message);
    let configurations = tilescope_simulate::plan_forecast(&loaded.job, sweep).map_err(refuse)?;
    let mut forecaster = Forecaster::new(&loaded.job, card).map_err(refuse)?;
    let options = &loaded.input.options;
    let record = options.triton_record.filter(|_| options.target == Some(card.target()));
    forecaster.record = record.map(|record| (record, options.triton_version.clone()));
    let rows = rows(&forecaster, &configurations)?;

    let text = &loaded.input.text;
    let lines = LineIndex::new(text);
    let mut notes = vec![forecast::provenance(card)];
    notes.extend(loaded.proposal.as_ref().map(|_| forecast::PROPOSED_SIZES.to_owned()));
    notes.extend(forecast::assumptions(rows.iter().filter_map(Row::prediction), &lines));
    notes.iter().for_each(|note| output::say(render::note(note)));
    if as_json {
        print_json(&rows, card, &Json { lines })?;
    } else {
        output::print(table(&rows, card) + &conclusion(&rows, text, &lines))?;
    }
    Failure::unless(rows.iter().any(|row| row.prediction().is_some()))
}

fn rows(forecaster: &Forecaster, configurations: &[Configuration]) -> Outcome<Vec<Row>> {
    let row = |configuration: &Configuration| Row {
        configuration: configuration.clone(),
        result: forecaster.forecast_with(configuration),
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let share = configurations.len().div_ceil(threads).max(1);
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for part in configurations.chunks(share) {
            let work = move || part.iter().map(row).collect::<Vec<_>>();
            workers.push(
                thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, work)?,
            );
        }
        let parts = workers
            .into_iter()
            .map(|worker| worker.join().expect("the model does not panic"));
        Ok(parts.flatten().collect())
    })
}

/// In the sweep's own order, as on any other device.
fn print_json(rows: &[Row], card: Card, json: &Json) -> Outcome {
    let ranking = forecast::ranking(rows);
    for (at, row) in rows.iter().enumerate() {
        let mut line = json!(row.configuration);
        match &row.result {
            Ok(forecast) => line["triton"] = json.triton(&forecast.triton),
            Err(error) => line["error"] = json!(error),
        }
        if let Some(prediction) = row.prediction() {
            line["predicted_us"] = json!(prediction.microseconds);
            line["rank"] = json!(ranking.iter().position(|&other| other == at).map(|place| place + 1));
            line["prediction"] = details(prediction, card, &json.lines);
        }
        output::print_json(&line)?;
    }
    Ok(())
}

fn details(prediction: &Prediction, card: Card, lines: &LineIndex) -> Value {
    let costly = forecast::costly_lines(prediction, lines).into_iter();
    json!({
        "card": card.name(),
        "calibrated": card.is_calibrated(),
        "bound": prediction.bound,
        "registers": prediction.registers,
        "spill_bytes": prediction.spill_bytes,
        "programs_per_core": prediction.programs_per_core,
        "occupancy": prediction.occupancy,
        "waves": prediction.waves,
        "lines": Value::from_iter(costly.map(|(line, share)| json!({"line": line, "share": share}))),
        "assumptions": forecast::assumptions([prediction].into_iter(), lines),
    })
}

fn table(rows: &[Row], card: Card) -> String {
    let ranked = forecast::ranking(rows).into_iter().map(|at| &rows[at]);
    let heading = ("Configuration".to_owned(), Ok(HEADINGS.map(str::to_owned)));
    let body = ranked.map(|row| (forecast::label(&row.configuration), row.cells(card)));
    let all: Vec<_> = [heading].into_iter().chain(body).collect();

    let width = |text: &String| text.chars().count();
    let label_width = all.iter().map(|(label, _)| width(label)).max().unwrap_or(0);
    let column_width = |column: usize| {
        all.iter()
            .filter_map(|(_, cells)| Some(width(&cells.as_ref().ok()?[column])))
            .max()
    };
    let widths: Vec<usize> = (0..HEADINGS.len())
        .map(|column| column_width(column).unwrap_or(0))
        .collect();
    let mut text = String::new();
    for (label, cells) in &all {
        text += &format!("{label:label_width$}");
        match cells {
            Ok(cells) => text.extend(
                cells
                    .iter()
                    .zip(&widths)
                    .map(|(cell, width)| format!("  {cell:>width$}")),
            ),
            Err(why) => text += &format!("  {why}"),
        }
        text.push('\n');
    }
    text
}

/// Where the best configuration's time goes, and the shortlist.
fn conclusion(rows: &[Row], source: &str, lines: &LineIndex) -> String {
    let Some(best) = forecast::shortlist(rows).first().and_then(|&at| rows[at].prediction()) else {
        return String::new();
    };
    let mut text = format!("\nthe first is bound by: {}\n", forecast::bound(best.bound));
    for (line, share) in forecast::costly_lines(best, lines) {
        let code = source.lines().nth(line as usize - 1).unwrap_or_default().trim();
        let shown: String = code.chars().filter(|letter| !letter.is_control()).take(100).collect();
        text += &format!("{:4.0}%  line {line}: {shown}\n", 100.0 * share);
    }
    let shortlist = forecast::shortlist_as_python(rows).filter(|_| rows.len() > 1);
    text.extend(shortlist.map(|python| format!("\nshortlist, to time on the card:\n{python}\n")));
    text
}
