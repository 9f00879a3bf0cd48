//! The things that are drawn: a buffer, the programs that touch it on one line, and a value of that line.

use tilescope_core::{LineIndex, ProbedTile, Scalar};
use tilescope_simulate::{Buffer, Focus, Inspection, Reference};

use super::Fact;
use super::picture::{Grid, Mark, Paint};

pub(super) trait Drawn {
    fn name(&self) -> String;
    fn grid(&self) -> Grid;
    fn paint(&self, element: usize) -> Paint;
    fn text(&self, element: usize) -> String;
    fn facts(&self, element: usize) -> Vec<Fact>;
}

fn program_name([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

/// A buffer after the run.
pub(super) struct Contents<'a> {
    pub inspection: &'a Inspection,
    pub lines: &'a LineIndex<'a>,
    pub number: usize,
    pub before: Buffer<'a>,
    pub after: Buffer<'a>,
    pub reference: Option<Reference<'a>>,
    pub grid: Grid,
    pub is_written: bool,
}

impl Contents<'_> {
    fn byte(&self, element: usize) -> usize {
        element * self.after.dtype.size()
    }

    /// Where the element was last stored.
    pub(super) fn store(&self, element: usize) -> Option<Focus> {
        let visit = self
            .inspection
            .examination
            .last_store(self.number, self.byte(element))?;
        Some(Focus {
            line: self.lines.position(visit.span.start).line,
            program: visit.program,
            trip: 0,
        })
    }

    /// The first warning with this code about the buffer, as facts with their lines.
    fn cause(&self, code: &str, lead: &str) -> Vec<Fact> {
        let mut findings = self.inspection.findings.iter();
        let Some(finding) =
            findings.find(|it| it.buffer == Some(self.number) && it.error.code.as_deref() == Some(code))
        else {
            return Vec::new();
        };
        let error = &finding.error;
        let headline = error.message.split("; ").next().unwrap_or_default();
        let headline = headline
            .strip_prefix(code)
            .map_or(headline, |rest| rest.trim_start_matches(": "));
        let first = Fact::at(error.line, format!("{lead} {headline}"));
        let others = error
            .related
            .iter()
            .map(|it| Fact::at(Some(it.line), it.message.clone()));
        [first].into_iter().chain(others).collect()
    }
}

impl Drawn for Contents<'_> {
    fn name(&self) -> String {
        self.after.name.to_owned()
    }

    fn grid(&self) -> Grid {
        self.grid
    }

    fn paint(&self, element: usize) -> Paint {
        let examination = &self.inspection.examination;
        let by_value = Paint::of_number(self.after.values()(element));
        let differs = || {
            self.reference
                .as_ref()
                .is_some_and(|it| it.differs(self.after, element))
        };
        match by_value {
            _ if examination.is_raced(self.number, self.byte(element)) => Paint::Marked(Mark::Raced),
            Paint::Marked(_) => by_value,
            _ if differs() => Paint::Marked(Mark::Differs),
            _ if self.is_written && examination.last_store(self.number, self.byte(element)).is_none() => {
                Paint::Marked(Mark::Unwritten)
            }
            _ => by_value,
        }
    }

    fn text(&self, element: usize) -> String {
        self.after.text(element)
    }

    fn facts(&self, element: usize) -> Vec<Fact> {
        let before = self.before.text(element);
        let mut facts = vec![match self.store(element) {
            Some(store) => Fact {
                store: Some(store),
                ..Fact::at(
                    Some(store.line),
                    format!("program {} wrote it, over {before}", program_name(store.program)),
                )
            },
            None => Fact::at(None, "no program wrote it".into()),
        }];
        if let Some(reference) = &self.reference {
            facts.push(Fact::at(
                None,
                format!("the reference has {}", reference.wanted.text(element)),
            ));
        }
        facts.extend(match self.paint(element).mark() {
            Some(Mark::Raced) => self.cause("program-race", "the first race in this buffer:"),
            Some(Mark::Nan | Mark::Infinite) => self.cause("non-finite-output", "the first such in this buffer:"),
            _ => Vec::new(),
        });
        facts
    }
}

/// Which program touches each element of a buffer, on the line in focus.
pub(super) struct Footprint<'a> {
    pub buffer: &'a Contents<'a>,
    pub line: u32,
}

impl Footprint<'_> {
    pub(super) fn programs(&self, element: usize) -> Option<[[u32; 3]; 2]> {
        let buffer = self.buffer;
        buffer
            .inspection
            .examination
            .touched_by(buffer.number, buffer.byte(element))
    }
}

impl Drawn for Footprint<'_> {
    fn name(&self) -> String {
        self.buffer.name()
    }

    fn grid(&self) -> Grid {
        self.buffer.grid
    }

    fn paint(&self, element: usize) -> Paint {
        match self.programs(element) {
            None => Paint::Marked(Mark::Untouched),
            Some([first, last]) if first != last => Paint::Marked(Mark::Shared),
            // Neighbours along any axis get different colours.
            Some([[x, y, z], _]) => Paint::Program(x.wrapping_add(2 * y).wrapping_add(3 * z)),
        }
    }

    fn text(&self, element: usize) -> String {
        self.buffer.text(element)
    }

    fn facts(&self, element: usize) -> Vec<Fact> {
        let who = match self.programs(element).map(|programs| programs.map(program_name)) {
            None => "no program touches it".to_owned(),
            Some([first, last]) if first == last => format!("program {first} touches it"),
            Some([first, last]) => format!("several programs touch it, first {first} and last {last}"),
        };
        vec![Fact::at(Some(self.line), who)]
    }
}

impl Drawn for ProbedTile {
    fn name(&self) -> String {
        "value".into()
    }

    fn grid(&self) -> Grid {
        let row_length = self.shape.last().map_or(1, |&size| size as usize);
        Grid::new(self.bits.len(), row_length)
    }

    fn paint(&self, element: usize) -> Paint {
        match self.masked[element] {
            true => Paint::Marked(Mark::Masked),
            false => Paint::of_number(self.scalar.decode(self.bits[element])),
        }
    }

    fn text(&self, element: usize) -> String {
        let number = self.scalar.decode(self.bits[element]);
        match self.scalar {
            Scalar::F64 => format!("{number:?}"),
            Scalar::I64 => (self.bits[element] as i64).to_string(),
            scalar if scalar.is_float() => format!("{:?}", number as f32),
            _ => number.to_string(),
        }
    }

    fn facts(&self, element: usize) -> Vec<Fact> {
        Vec::from_iter(self.masked[element].then(|| Fact::at(None, "this lane is masked".into())))
    }
}
