//! Jupyter's notebooks, read as one Python file.

use serde::Deserialize;

/// Opens each cell in a notebook's text, before the cell's number.
const CELL_MARK: &str = "# %% cell ";
/// The cell magics whose cells hold Python.
const PYTHON_MAGICS: [&str; 5] = ["writefile", "file", "time", "timeit", "capture"];

/// An `.ipynb` file.
#[derive(Deserialize)]
pub struct Notebook {
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: String,
    source: CellSource,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum CellSource {
    Lines(Vec<String>),
    Whole(String),
}

impl Notebook {
    /// Its cells of Python, one after another, each under a comment with its number.
    pub fn text(self) -> String {
        let mut text = String::new();
        for (index, cell) in self.cells.into_iter().enumerate() {
            let source = match cell.source {
                CellSource::Lines(lines) => lines.concat(),
                CellSource::Whole(source) => source,
            };
            let magic = source
                .strip_prefix("%%")
                .and_then(|rest| rest.split_whitespace().next());
            if cell.cell_type == "code" && magic.is_none_or(|magic| PYTHON_MAGICS.contains(&magic)) {
                let comment = if magic.is_some() { "# " } else { "" };
                text += &format!("{CELL_MARK}{}\n{comment}{source}\n", index + 1);
            }
        }
        text
    }
}

/// Where an offset into a notebook's text is, as in `cell 3, line 2`.
pub fn place_in_notebook(text: &str, offset: u32) -> Option<String> {
    let before = &text[..text.floor_char_boundary(offset as usize)];
    let (_, cell) = before.rsplit_once(CELL_MARK)?;
    Some(format!(
        "cell {}, line {}",
        cell.lines().next()?,
        cell.matches('\n').count()
    ))
}
