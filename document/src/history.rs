//! The steps that can be undone and redone. Each holds the whole state before it, so undoing cannot go wrong.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::workspace::Open;
use crate::{Action, Draft, Settings, Splice, SweepField};

const MOST_STEPS: usize = 1000;
/// The most text that the steps may hold between them.
const MOST_BYTES: usize = 64 << 20;

pub(crate) struct Step {
    /// What was open on the other side of this step.
    pub open: Open,
    /// The draft that the step deletes.
    pub deleted: Option<Draft>,
}

#[derive(Default)]
pub(crate) struct History {
    pub done: VecDeque<Step>,
    pub undone: Vec<Step>,
    /// The key that made the last step, if one did and nothing has happened since.
    last_key: Option<Keystroke>,
}

impl History {
    /// Records a step. A keystroke that carries on from the last one joins its step, so that undo takes back a word.
    pub(crate) fn record(&mut self, step: Step, key: Option<Keystroke>) {
        let joins = key
            .as_ref()
            .zip(self.last_key.as_ref())
            .is_some_and(|(key, last)| key.continues(last));
        self.last_key = key;
        self.undone.clear();
        if joins {
            return;
        }
        self.done.push_back(step);
        let mut bytes: usize = self.done.iter().map(Step::bytes).sum();
        while self.done.len() > MOST_STEPS || bytes > MOST_BYTES {
            bytes -= self.done.pop_front().as_ref().map_or(0, Step::bytes);
        }
    }

    pub(crate) fn end_typing(&mut self) {
        self.last_key = None;
    }
}

impl Step {
    fn bytes(&self) -> usize {
        self.open.document.text.len() + self.deleted.as_ref().map_or(0, |draft| draft.link.source.len())
    }
}

/// One character typed or deleted.
pub(crate) struct Keystroke {
    field: TextField,
    /// Where the cursor may have been, in bytes.
    cursor_before: RangeInclusive<usize>,
    cursor_after: RangeInclusive<usize>,
    /// `None` for a deletion.
    typed: Option<char>,
}

#[derive(PartialEq)]
enum TextField {
    Source,
    Launch,
    Sweep(SweepField),
    SweptValues(String),
}

impl Keystroke {
    /// The keystroke that `action` is, if it is one. `text` and `settings` are as they were before it.
    pub(crate) fn of(action: &Action, text: &str, settings: &Settings) -> Option<Self> {
        let (field, old, new) = match action {
            Action::Type(new) => (TextField::Source, text, new),
            Action::TypeLaunch(new) => (TextField::Launch, settings.launch.as_deref()?, new),
            Action::TypeSweepField(field, new) => (TextField::Sweep(*field), settings.sweep_field(*field), new),
            Action::TypeSweptValues { constant, text: new } => (
                TextField::SweptValues(constant.clone()),
                settings.swept_values(constant),
                new,
            ),
            _ => return None,
        };
        let Splice { removed, inserted } = Splice::between(old, new);
        let last = removed.start;
        let typed = inserted.parse::<char>().ok();
        let character = typed.or_else(|| old[removed].parse().ok().filter(|_| inserted.is_empty()))?;
        // In a run of one character, the texts do not tell which of them came or went.
        let first = old[..last].trim_end_matches(character).len();
        let width = character.len_utf8();
        Some(match typed {
            Some(_) => Self {
                field,
                typed,
                cursor_before: first..=last,
                cursor_after: first + width..=last + width,
            },
            // Backspace starts after the character, and Delete before it.
            None => Self {
                field,
                typed,
                cursor_before: first..=last + width,
                cursor_after: first..=last,
            },
        })
    }

    fn continues(&self, last: &Self) -> bool {
        let same_word = match (last.typed, self.typed) {
            (Some(before), Some(now)) => before.is_whitespace() || !now.is_whitespace(),
            (before, now) => before == now,
        };
        let same_place = self.cursor_before.start() <= last.cursor_after.end()
            && last.cursor_after.start() <= self.cursor_before.end();
        same_word && same_place && self.field == last.field
    }
}
