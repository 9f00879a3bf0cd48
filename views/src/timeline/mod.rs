//! The Timeline pane: a row for each trip of a loop, and a column for each partition.

mod rows;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tilescope_core::{LineIndex, Timeline, TimelineAction, TimelineEvent, TimelineMemory, TimelineSlot};

use self::rows::Position;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// A heading for each partition.
    pub columns: Vec<String>,
    /// Empty if there is nothing to show, and then `summary` says so.
    pub rows: Vec<Row>,
    pub buffers: Vec<Buffer>,
    pub summary: String,
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub label: String,
    /// For each partition, what it does, in order.
    pub cells: Vec<Vec<Step>>,
}

/// What one op does to one or more slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub id: usize,
    pub line: u32,
    pub kind: Kind,
    pub verb: String,
    pub slots: Vec<Slot>,
    /// What follows the slots, with code between backticks.
    pub detail: String,
    /// The ids of the steps that it waits for.
    pub awaited: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Access,
    Signal,
    Wait,
    Stuck,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// As in `tiles[2]`.
    pub name: String,
    /// Absent if its buffer has only one.
    pub number: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub line: u32,
    pub holds: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub code: String,
    pub line: u32,
    pub message: String,
}

impl Table {
    /// The spans of `timeline`, which is that of `program`, are in the text of `lines`.
    pub fn new(timeline: &Timeline, program: [u32; 3], lines: &LineIndex) -> Self {
        let builder = Builder {
            timeline,
            positions: rows::positions(timeline),
            lines,
        };
        let was_stopped = timeline
            .fault
            .as_ref()
            .is_some_and(|fault| fault.code == "step-limit" && fault.fields.iter().all(|(name, _)| name != "endless"));
        let fault = timeline.fault.as_ref().filter(|_| !was_stopped).map(|fault| Fault {
            code: fault.code.to_string(),
            line: lines.position(fault.span.start).line,
            message: fault.message.clone(),
        });
        let is_worth_showing = fault.is_some() || timeline.partition_warps.len() > 1 || has_pipelined_loop(timeline);
        let (rows, is_whole) = if is_worth_showing {
            builder.rows()
        } else {
            (Vec::new(), true)
        };

        let [x, y, z] = program;
        let program = format!("program ({x}, {y}, {z})");
        let mut summary = if !rows.is_empty() {
            format!("This is {program} of the launch, run in the interpreter.")
        } else if fault.is_some() {
            format!("Under this launch, {program} stops before it touches a buffer.")
        } else {
            format!(
                "Under this launch, {program} runs no loop that is specialised, or pipelined through shared memory. \
                 Loads that are fetched ahead into registers have no slots to show."
            )
        };
        if !is_whole {
            summary += " Later trips are left out.";
        }
        if was_stopped {
            summary += " The run was stopped early, so a later fault would not be seen.";
        }
        Self {
            columns: (0..timeline.partition_warps.len())
                .map(|at| builder.heading(at))
                .collect(),
            rows,
            buffers: builder.buffers(),
            summary,
            fault,
        }
    }
}

/// Whether a loop steps through the slots of a buffer, or waits for what was started before that trip.
fn has_pipelined_loop(timeline: &Timeline) -> bool {
    let mut in_loops = timeline.events.iter().filter(|event| !event.trips.is_empty());
    in_loops.any(|event| {
        let is_in_ring = event.slot.is_some_and(|slot| timeline.buffers[slot.buffer].slots > 1);
        is_in_ring
            || event
                .waits_for
                .iter()
                .any(|&at| timeline.events[at].trips != event.trips)
    })
}

fn counted(number: u32, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

struct Builder<'a> {
    timeline: &'a Timeline,
    /// Of each event.
    positions: Vec<Position>,
    lines: &'a LineIndex<'a>,
}

impl Builder<'_> {
    fn partition_name(&self, at: usize) -> String {
        match at {
            0 if self.timeline.partition_warps.len() == 1 => "program".to_owned(),
            0 => "default partition".to_owned(),
            _ => format!("partition {}", at - 1),
        }
    }

    fn heading(&self, at: usize) -> String {
        let warps = counted(self.timeline.partition_warps[at], "warp");
        format!("{} · {warps}", self.partition_name(at))
    }

    fn buffers(&self) -> Vec<Buffer> {
        let buffers = self.timeline.buffers.iter().map(|buffer| Buffer {
            name: buffer.name.clone(),
            line: self.lines.position(buffer.span.start).line,
            holds: match buffer.memory {
                TimelineMemory::Mbarriers => counted(buffer.slots, "mbarrier"),
                TimelineMemory::Tensor => format!("{} of tensor memory", counted(buffer.slots, "slot")),
                _ => format!("{} of shared memory", counted(buffer.slots, "slot")),
            },
        });
        buffers.collect()
    }

    fn slot(&self, slot: TimelineSlot) -> Slot {
        let buffer = &self.timeline.buffers[slot.buffer];
        let number = (buffer.slots > 1).then_some(slot.slot);
        Slot {
            name: number.map_or(buffer.name.clone(), |number| format!("{}[{number}]", buffer.name)),
            number,
        }
    }

    /// The rows to show, and whether they are all that there are.
    fn rows(&self) -> (Vec<Row>, bool) {
        let events = &self.timeline.events;
        let mut cells: BTreeMap<&Position, Vec<Vec<Step>>> = BTreeMap::new();
        // For each event, the id of its step.
        let mut step_ids: Vec<usize> = Vec::new();
        for (at, event) in events.iter().enumerate() {
            let row = cells.entry(&self.positions[at]);
            let cell =
                &mut row.or_insert_with(|| vec![Vec::new(); self.timeline.partition_warps.len()])[event.partition];
            let mut step = self.step(at);
            step.awaited = event.waits_for.iter().map(|&awaited| step_ids[awaited]).collect();
            match cell.last_mut() {
                Some(last) if step.kind == Kind::Access && (last.line, &last.verb) == (step.line, &step.verb) => {
                    last.slots.append(&mut step.slots);
                    step_ids.push(last.id);
                }
                _ => {
                    step_ids.push(step.id);
                    cell.push(step);
                }
            }
        }
        let recorded_until = rows::recorded_until(self.timeline, &self.positions);
        let count = cells.len();
        cells.retain(|&position, cells| {
            let is_stuck = cells.iter().flatten().any(|step| step.kind == Kind::Stuck);
            is_stuck || (position.is_early() && recorded_until.is_none_or(|end| position < end))
        });
        let is_whole = cells.len() == count;
        let row = |(position, cells): (&Position, _)| Row {
            label: position.label(),
            cells,
        };
        (cells.into_iter().map(row).collect(), is_whole)
    }

    fn step(&self, id: usize) -> Step {
        let event = &self.timeline.events[id];
        let (kind, verb, detail) = match &event.action {
            TimelineAction::Read => (Kind::Access, "reads", String::new()),
            TimelineAction::Write => (Kind::Access, "writes", String::new()),
            TimelineAction::StartRead => (Kind::Access, "starts to read", String::new()),
            TimelineAction::StartWrite => (Kind::Access, "starts to write", String::new()),
            TimelineAction::Expect { bytes } => (Kind::Signal, "arrives at", format!("expecting {bytes} bytes")),
            TimelineAction::Stuck { wanted } => (Kind::Stuck, "is stuck at", format!("waiting for {wanted}")),
            TimelineAction::Wait if event.slot.is_some() => (Kind::Wait, "waits at", self.awaited(id)),
            TimelineAction::Wait => (Kind::Wait, "waits", self.awaited(id)),
            _ => (Kind::Signal, "arrives at", String::new()),
        };
        Step {
            id,
            line: self.lines.position(event.span.start).line,
            kind,
            verb: verb.to_owned(),
            slots: Vec::from_iter(event.slot.map(|slot| self.slot(slot))),
            detail,
            awaited: Vec::new(),
        }
    }

    /// As in "for the write of `a[0]`, `b[0]` (partition 0, trip 2)". The wait's own partition and row go unsaid.
    fn awaited(&self, wait_at: usize) -> String {
        let events = &self.timeline.events;
        let wait = &events[wait_at];
        // The slots, for each partition, position and kind of work.
        let mut groups: BTreeMap<(usize, &Position, &str), Vec<String>> = BTreeMap::new();
        for &at in &wait.waits_for {
            let work = match events[at].action {
                TimelineAction::StartWrite => "the write of",
                TimelineAction::StartRead => "the read of",
                // An arrival that comes with accesses only stands for them.
                _ if self.brings_accesses(wait, events[at].partition) => continue,
                _ => "the arrival at",
            };
            let names = groups
                .entry((events[at].partition, &self.positions[at], work))
                .or_default();
            let name = events[at].slot.map(|slot| format!("`{}`", self.slot(slot).name));
            names.extend(name.filter(|name| !names.contains(name)));
        }
        let phrases = groups.into_iter().map(|((partition, position, work), names)| {
            let mut origin = Vec::from_iter((partition != wait.partition).then(|| self.partition_name(partition)));
            origin.extend((position != &self.positions[wait_at]).then(|| position.label()));
            let origin = if origin.is_empty() {
                String::new()
            } else {
                format!(" ({})", origin.join(", "))
            };
            format!("{work} {}{origin}", names.join(", "))
        });
        match phrases.collect::<Vec<_>>().join(" and ") {
            nothing if nothing.is_empty() => "and returns at once".to_owned(),
            phrases => format!("for {phrases}"),
        }
    }

    fn brings_accesses(&self, wait: &TimelineEvent, partition: usize) -> bool {
        let mut awaited = wait.waits_for.iter().map(|&at| &self.timeline.events[at]);
        awaited.any(|event| {
            event.partition == partition
                && matches!(event.action, TimelineAction::StartRead | TimelineAction::StartWrite)
        })
    }
}
