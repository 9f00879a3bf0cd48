//! Finds the value that each register of a listing stands for, at each line.
//!
//! A write of an AMD register starts a new value, and writes that can reach the same read are one value: the "webs" of
//! a register allocator. So a loop's counter is one value, though it is set before the loop and again in it.

use std::collections::HashMap;

use super::lines::{Line, Register};

/// An index into [`Listing::origins`].
pub(super) type Value = usize;

pub(super) struct Origin {
    pub register: Register,
    /// The first line that mentions it. Absent for what the hardware puts in a register before the kernel starts.
    pub line: Option<usize>,
}

pub(super) struct Listing<'a> {
    pub lines: Vec<Line<'a>>,
    /// For each line, the value of each register that it mentions, in order.
    pub values: Vec<Vec<Value>>,
    pub origins: Vec<Origin>,
    /// The values that are there from the start, such as the program's id. Their registers are their meaning.
    pub arrivals: HashMap<Register, Value>,
}

impl<'a> Listing<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let lines: Vec<Line> = text.lines().map(Line::new).collect();
        let mut webs = Webs {
            blocks: vec![Block::default()],
            ..Webs::default()
        };
        let mut values: Vec<Vec<Value>> = lines.iter().map(|line| webs.read_line(line)).collect();
        webs.join_across_branches();

        let mut origins: Vec<Origin> = webs
            .registers
            .iter()
            .map(|&register| Origin { register, line: None })
            .collect();
        for (line, values) in values.iter_mut().enumerate() {
            for value in values {
                *value = webs.root(*value);
                origins[*value].line.get_or_insert(line);
            }
        }
        let mut arrivals = std::mem::take(&mut webs.blocks[0].entering);
        for arrival in arrivals.values_mut() {
            *arrival = webs.root(*arrival);
            origins[*arrival].line = None;
        }
        Self {
            lines,
            values,
            origins,
            arrivals,
        }
    }

    /// The register in which `value` arrives, if it is there from the start.
    pub(super) fn arrival(&self, value: Value) -> Option<Register> {
        let origin = &self.origins[value];
        origin.line.is_none().then_some(origin.register)
    }

    /// The values of the line that makes `value`.
    pub(super) fn inputs(&self, value: Value) -> &[Value] {
        self.origins[value].line.map_or(&[], |line| &self.values[line])
    }
}

/// Lines that run one after another.
#[derive(Default)]
struct Block {
    label: Option<Register>,
    /// The block that runs on into this one.
    after: Option<usize>,
    /// What the registers that it reads hold when it starts.
    entering: HashMap<Register, Value>,
    /// What they hold so far, and in the end when it is left.
    holding: HashMap<Register, Value>,
}

#[derive(Default)]
struct Webs {
    /// A union-find forest over values.
    parents: Vec<Value>,
    registers: Vec<Register>,
    virtuals: HashMap<Register, Value>,
    blocks: Vec<Block>,
    /// The blocks that branch to each label.
    branches: HashMap<Register, Vec<usize>>,
}

impl Webs {
    fn fresh(&mut self, register: Register) -> Value {
        self.parents.push(self.parents.len());
        self.registers.push(register);
        self.parents.len() - 1
    }

    fn root(&mut self, mut value: Value) -> Value {
        while self.parents[value] != value {
            self.parents[value] = self.parents[self.parents[value]];
            value = self.parents[value];
        }
        value
    }

    /// What `register` holds at the end of what has been read of `block`.
    fn held(&mut self, block: usize, register: Register) -> Value {
        if let Some(&value) = self.blocks[block].holding.get(&register) {
            return value;
        }
        let value = self.fresh(register);
        self.blocks[block].entering.insert(register, value);
        self.blocks[block].holding.insert(register, value);
        value
    }

    fn named(&mut self, register: Register) -> Value {
        let value = self
            .virtuals
            .get(&register)
            .copied()
            .unwrap_or_else(|| self.fresh(register));
        self.virtuals.insert(register, value);
        value
    }

    fn read_line(&mut self, line: &Line) -> Vec<Value> {
        let block = self.blocks.len() - 1;
        let mut values = Vec::new();
        let mut written = Vec::new();
        for mention in &line.mentions {
            let is_written = mention.first.is_physical() && line.overwrites(mention);
            for register in mention.registers() {
                let value = match (register.is_physical(), is_written) {
                    (false, _) => self.named(register),
                    (true, false) => self.held(block, register),
                    (true, true) => self.fresh(register),
                };
                values.push(value);
                written.extend(is_written.then_some((register, value)));
            }
        }
        self.blocks[block].holding.extend(written);

        let label = line
            .mentions
            .first()
            .map(|mention| mention.first)
            .filter(|first| first.prefix == ".L");
        if line.text.starts_with(".L") {
            self.blocks.push(Block {
                label,
                after: Some(block),
                ..Block::default()
            });
        } else if let Some(target) = label {
            self.branches.entry(target).or_default().push(block);
            self.blocks.push(Block {
                after: (line.mnemonic() != "s_branch").then_some(block),
                ..Block::default()
            });
        }
        values
    }

    /// Makes one value of what enters a block in a register, and what each block before it leaves there.
    fn join_across_branches(&mut self) {
        let mut pending: Vec<(usize, Register)> = Vec::new();
        for (at, block) in self.blocks.iter().enumerate() {
            pending.extend(block.entering.keys().map(|&register| (at, register)));
        }
        while let Some((at, register)) = pending.pop() {
            let block = &self.blocks[at];
            let entering = block.entering[&register];
            let branching = block.label.and_then(|label| self.branches.get(&label));
            let predecessors: Vec<usize> = branching.into_iter().flatten().copied().chain(block.after).collect();
            for predecessor in predecessors {
                let passes_through = !self.blocks[predecessor].holding.contains_key(&register);
                pending.extend(passes_through.then_some((predecessor, register)));
                let left = self.held(predecessor, register);
                let root = self.root(left);
                self.parents[root] = self.root(entering);
            }
        }
    }
}
