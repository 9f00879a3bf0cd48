//! What the Run pane shows of a run's data: each buffer as a picture, one line's values, and one element in full.

mod picture;
mod subject;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tilescope_core::{LineIndex, ProbedTile};
use tilescope_protocol::{JobError, Tensor};
use tilescope_simulate::{Focus, Inspection};

pub use self::picture::{Grid, Mark, Marked, Picture};
use self::subject::{Contents, Drawn, Footprint};

/// How many rows, and how many columns, are written out round the chosen element.
const WINDOW: [usize; 2] = [4, 4];
const LONGEST_LABEL: usize = 48;

/// What the user has chosen to see.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub pick: Option<Pick>,
    /// By buffer, where the user has overruled the guess.
    pub row_lengths: BTreeMap<usize, usize>,
    /// The unchanged buffers that are shown all the same.
    pub unfolded: BTreeSet<usize>,
    pub focus: Option<Focus>,
    /// Which of the line's values, if not the last.
    pub value: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Subject {
    Buffer(usize),
    Footprint(usize),
    Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    pub subject: Subject,
    pub element: usize,
    /// Whether it stands for its cell of the picture, so that the element which is drawn there is meant.
    pub is_cell: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Data {
    pub buffers: Vec<Figure>,
    /// The unchanged buffers that are not shown, by number and name.
    pub folded: Vec<(usize, String)>,
    /// What each of the line's values is called, and which of them is drawn.
    pub values: Vec<String>,
    pub value: usize,
    /// How many times the program makes that value.
    pub trips: u64,
    /// That value, and then the parts of the buffers that the line touches.
    pub of_line: Vec<Figure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub subject: Subject,
    pub title: String,
    pub picture: Picture,
    /// If the chosen element is in it.
    pub reading: Option<Reading>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub element: usize,
    /// As in `out[2, 5] = 0.25`.
    pub headline: String,
    pub facts: Vec<Fact>,
    /// Rows of elements round it, each with its text.
    pub window: Vec<Vec<(usize, String)>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub line: Option<u32>,
    pub text: String,
    /// What to focus on, to see the tile that the element was stored from.
    pub store: Option<Focus>,
}

impl Fact {
    fn at(line: Option<u32>, text: String) -> Self {
        Self {
            line,
            text,
            store: None,
        }
    }
}

impl Data {
    /// `inspection` is of a run of `source` with the selection's focus. `input_shapes` are those of the user's own tensors.
    pub fn new(
        source: &str,
        inspection: &Inspection,
        input_shapes: &BTreeMap<String, Vec<u64>>,
        references: &[Tensor],
        selection: &Selection,
    ) -> Result<Self, JobError> {
        let lines = LineIndex::new(source);
        let examination = &inspection.examination;
        let pairs = inspection.before.buffers().zip(inspection.after.buffers());
        let mut contents = Vec::new();
        for (number, ((before, after), reference)) in pairs.zip(inspection.references(references)?).enumerate() {
            let of_input = input_shapes.get(after.name).and_then(|shape| shape.get(1..)?.last());
            let stated = reference
                .as_ref()
                .and_then(|it| it.row_length)
                .or(of_input.map(|&size| size as usize));
            let row_length = selection.row_lengths.get(&number).copied().or(stated);
            let mut bytes = (0..after.bytes.len()).step_by(after.dtype.size());
            contents.push(Contents {
                inspection,
                lines: &lines,
                number,
                before,
                after,
                reference,
                grid: Grid::new(after.len(), row_length.unwrap_or(inspection.row_lengths[number])),
                is_written: bytes.any(|byte| examination.last_store(number, byte).is_some()),
            });
        }
        contents.retain(|buffer| !buffer.after.is_empty());

        let is_shown =
            |it: &&Contents| it.is_written || it.reference.is_some() || selection.unfolded.contains(&it.number);
        let (shown, folded): (Vec<&Contents>, Vec<&Contents>) = contents.iter().partition(is_shown);
        let buffer_figure = |buffer: &&Contents| {
            let title = format!("{} : {}", buffer.name(), buffer.after.dtype);
            figure(*buffer, Subject::Buffer(buffer.number), title, selection)
        };

        let tiles = &examination.tiles;
        let values = Vec::from_iter(tiles.iter().map(|tile| label(source, tile)));
        let value = selection
            .value
            .filter(|&at| at < tiles.len())
            .unwrap_or(tiles.len().saturating_sub(1));
        let drawn = tiles
            .get(value)
            .map(|tile| figure(tile, Subject::Value, values[value].clone(), selection));
        let footprints = contents.iter().filter_map(|buffer| {
            let footprint = Footprint {
                buffer,
                line: selection.focus?.line,
            };
            (0..buffer.grid.elements).find_map(|element| footprint.programs(element))?;
            let title = format!("{}, by the program that touches it", buffer.name());
            Some(figure(&footprint, Subject::Footprint(buffer.number), title, selection))
        });
        Ok(Self {
            buffers: shown.iter().map(buffer_figure).collect(),
            folded: folded.iter().map(|buffer| (buffer.number, buffer.name())).collect(),
            trips: tiles.get(value).map_or(0, |tile| tile.trips),
            of_line: drawn.into_iter().chain(footprints).collect(),
            values,
            value,
        })
    }
}

/// The op's text, cut short, and its type.
fn label(source: &str, tile: &ProbedTile) -> String {
    let text = source
        .get(tile.span.start as usize..tile.span.end as usize)
        .unwrap_or_default();
    let text = text.lines().next().unwrap_or_default();
    let kept = text.floor_char_boundary(LONGEST_LABEL);
    let ellipsis = if kept < text.len() { "…" } else { "" };
    let shape: String = tile.shape.iter().map(|size| format!("{size}x")).collect();
    format!("{}{ellipsis} : {shape}{}", &text[..kept], tile.scalar)
}

fn figure(drawn: &impl Drawn, subject: Subject, title: String, selection: &Selection) -> Figure {
    let pick = selection
        .pick
        .filter(|pick| pick.subject == subject && pick.element < drawn.grid().elements);
    Figure {
        subject,
        title,
        picture: Picture::new(drawn.grid(), |element| drawn.paint(element)),
        reading: pick.map(|pick| read(drawn, pick)),
    }
}

fn read(drawn: &impl Drawn, pick: Pick) -> Reading {
    let grid = drawn.grid();
    let element = match pick.is_cell {
        true => grid.shown_for(pick.element, |element| drawn.paint(element)),
        false => pick.element,
    };
    let around = |position: usize, size: usize, length: usize| {
        let start = position.saturating_sub(1).min(size.saturating_sub(length));
        start..size.min(start + length)
    };
    let [rows, columns] = WINDOW;
    let row = |row: usize| {
        let elements = around(element % grid.columns, grid.columns, columns).map(|column| row * grid.columns + column);
        elements
            .filter(|&at| at < grid.elements)
            .map(|at| (at, drawn.text(at)))
            .collect()
    };
    Reading {
        element,
        headline: format!("{}{} = {}", drawn.name(), grid.subscript(element), drawn.text(element)),
        facts: drawn.facts(element),
        window: around(element / grid.columns, grid.rows(), rows).map(row).collect(),
    }
}
