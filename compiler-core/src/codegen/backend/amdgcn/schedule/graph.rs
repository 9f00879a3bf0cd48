//! One block's steps, and the words that pass between them.

use std::ops::Range;

use super::Region;
use crate::backend::amdgcn::{
    chip::{Chip, Family},
    machine::{File, Form, Function, Inst, Word},
    opcodes::{Kind, Memory, SCHEDULE_BARRIER, V_FMA_F, V_PK_FMA_F32},
};

pub(super) enum Step {
    Inst(Inst),
    Region(Box<Region>),
}

/// How a block meets the code round it.
pub(super) struct Edges<'a> {
    pub parameters: &'a [Word],
    pub exports: &'a [Word],
    pub copies: &'a [Inst],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// May go anywhere after its sources.
    Free,
    /// Free, but perhaps one of many that make up a dot, whose order was chosen with care.
    MultiplyAdd,
    /// May go anywhere between the walls round it.
    SharedLoad,
    /// Keeps its order among anchors and walls.
    Anchor,
    /// An anchor that may change shared memory, or that ends straight-line code.
    Wall,
}

#[derive(Clone)]
pub(super) struct Item {
    pub role: Role,
    /// The words that it defines, in the block's numbering.
    pub defines: Range<u32>,
    reads: Range<u32>,
    sources: Range<u32>,
    users: Range<u32>,
    /// Whether a user should not run at once, because the result takes long.
    pub is_slow: bool,
    pub is_masked: bool,
    pub is_packed: bool,
    /// Whether it is a wall that not even free items may cross.
    pub is_sealed: bool,
    /// How many instructions should come between it and an arithmetic user.
    pub latency: u8,
    /// How many should come between any arithmetic source and it. Absent if it does no vector arithmetic.
    pub lead: Option<u8>,
}

/// Items are the block's start, its steps in their first order, and its end.
#[derive(Default)]
pub(super) struct Graph {
    pub items: Vec<Item>,
    /// For each word of the block: the item that defines it, and whether it is a vector.
    pub words: Vec<(u32, bool)>,
    reads: Vec<u32>,
    sources: Vec<u32>,
    users: Vec<u32>,
}

/// Each word's number in the block being scheduled, kept from block to block to save clearing it.
pub(super) struct Locals {
    /// The block that last numbered it, the number (none for an input), and the last item that read it.
    entries: Vec<(u32, Option<u32>, u32)>,
    block: u32,
}

impl Locals {
    pub(super) fn new(words: usize) -> Self {
        Self {
            entries: vec![(0, None, 0); words],
            block: 0,
        }
    }
}

const WALL: Item = Item {
    role: Role::Wall,
    defines: 0..0,
    reads: 0..0,
    sources: 0..0,
    users: 0..0,
    is_slow: false,
    is_masked: false,
    is_packed: false,
    is_sealed: false,
    latency: 0,
    lead: None,
};

fn describe(inst: &Inst, function: &Function, chip: &Chip) -> Item {
    let kind = inst.kind();
    let role = match kind {
        Kind::Load(Memory::Shared) => Role::SharedLoad,
        Kind::Matrix | Kind::ScalarLoad => Role::Anchor,
        Kind::Load(_) | Kind::Store(Memory::Global) | Kind::Atomic(Memory::Global) => Role::Anchor,
        // A barrier parts a copy from the reads before it, and a wait from those after it.
        Kind::LoadToShared | Kind::CopyCommit => Role::Anchor,
        Kind::Vector if V_FMA_F.contains(inst.op) || inst.op == V_PK_FMA_F32 => Role::MultiplyAdd,
        _ if inst.is_pure() => Role::Free,
        _ => Role::Wall,
    };
    let writes_scalar = || {
        inst.results()
            .iter()
            .any(|&result| function.file(result) == Some(File::Scalar))
    };
    let latency = match kind {
        Kind::Crossbar => 8,
        // Any vector source may yet get an odd register, which delays the result as a pair does.
        Kind::Vector if inst.form == Form::Packed && function.file(inst.operands[1]) == Some(File::Vector) => 1,
        Kind::Transcendental if chip.family == Family::Rdna3 => 6,
        Kind::Transcendental => chip.cdna3.into(),
        Kind::Vector | Kind::ReadLane if chip.cdna3 && writes_scalar() => 2,
        _ => 0,
    };
    let lead = inst
        .is_vector_alu()
        .then(|| if chip.is_cdna() && inst.form == Form::Dpp { 2 } else { 0 });
    let is_slow = matches!(kind, Kind::Load(_) | Kind::Atomic(_) | Kind::Matrix | Kind::ScalarLoad);
    Item {
        role,
        is_slow,
        is_masked: inst.is_masked(),
        is_packed: inst.form == Form::Packed,
        is_sealed: inst.op == SCHEDULE_BARRIER,
        latency,
        lead,
        ..WALL
    }
}

struct GraphBuilder<'a> {
    graph: Graph,
    function: &'a Function,
    locals: &'a mut Locals,
    inputs: Vec<Word>,
}

impl GraphBuilder<'_> {
    fn add(&mut self, item: Item, reads: impl Iterator<Item = usize>, defines: impl Iterator<Item = usize>) {
        let graph = &mut self.graph;
        let block = self.locals.block;
        let index = graph.items.len() as u32;
        let starts = [graph.reads.len(), graph.sources.len(), graph.words.len()].map(|start| start as u32);
        for word in reads {
            match &mut self.locals.entries[word] {
                (numbered, ..) if *numbered != block => {
                    self.locals.entries[word] = (block, None, index);
                    self.inputs.push(word as Word);
                }
                (_, Some(local), reader) if *reader != index => {
                    *reader = index;
                    graph.reads.push(*local);
                    let source = graph.words[*local as usize].0;
                    if graph.sources[starts[1] as usize..].last() != Some(&source) {
                        graph.sources.push(source);
                    }
                }
                _ => {}
            }
        }
        for word in defines {
            // A loop's outputs can include constants that were made for it, outside it.
            if self.locals.entries[word].0 != block {
                self.locals.entries[word] = (block, Some(graph.words.len() as u32), index);
                graph.words.push((index, self.function.files[word] == File::Vector));
            }
        }
        graph.items.push(Item {
            reads: starts[0]..graph.reads.len() as u32,
            sources: starts[1]..graph.sources.len() as u32,
            defines: starts[2]..graph.words.len() as u32,
            ..item
        });
    }
}

fn indices(words: &[Word]) -> impl Iterator<Item = usize> {
    words.iter().map(|&word| word as usize)
}

fn slice<'a>(all: &'a [u32], range: &Range<u32>) -> &'a [u32] {
    &all[range.start as usize..range.end as usize]
}

impl Graph {
    /// Also returns the words that the block reads and does not define.
    pub(super) fn new(
        function: &Function,
        chip: &Chip,
        locals: &mut Locals,
        steps: &[Step],
        edges: &Edges,
    ) -> (Self, Vec<Word>) {
        locals.block += 1;
        let mut builder = GraphBuilder {
            graph: Self::default(),
            function,
            locals,
            inputs: Vec::new(),
        };
        builder.add(WALL, indices(&[]), indices(edges.parameters));
        for step in steps {
            match step {
                Step::Inst(inst) => {
                    let exports = if inst.kind() == Kind::Branch {
                        edges.exports
                    } else {
                        &[]
                    };
                    let reads = inst.sources().iter().flat_map(|&source| function.words(source));
                    let defines = inst.results().iter().flat_map(|result| result.words());
                    builder.add(describe(inst, function, chip), reads.chain(indices(exports)), defines);
                }
                Step::Region(region) => builder.add(WALL, indices(&region.inputs), indices(&region.outputs)),
            }
        }
        builder.add(
            WALL,
            edges.copies.iter().flat_map(|copy| copy.operands[1].words()),
            indices(&[]),
        );
        builder.graph.put_deep_sources_first();
        builder.graph.link_users();
        (builder.graph, builder.inputs)
    }

    /// While an item's second source is computed, its first is held. So the one that takes longest goes first.
    fn put_deep_sources_first(&mut self) {
        let mut depths = vec![0u32; self.items.len()];
        for (index, item) in self.items.iter().enumerate() {
            if matches!(item.role, Role::Free | Role::MultiplyAdd) {
                let sources = &mut self.sources[item.sources.start as usize..item.sources.end as usize];
                tiny_sort::stable::sort_by_key(sources, |&source| std::cmp::Reverse(depths[source as usize]));
                depths[index] = sources.first().map_or(0, |&source| depths[source as usize]) + 1;
            }
        }
    }

    fn link_users(&mut self) {
        self.sources
            .iter()
            .for_each(|&source| self.items[source as usize].users.end += 1);
        let mut start = 0;
        for item in &mut self.items {
            let count = item.users.end;
            item.users = start..start;
            start += count;
        }
        self.users = vec![0; self.sources.len()];
        for user in 0..self.items.len() {
            for at in self.items[user].sources.clone() {
                let users = &mut self.items[self.sources[at as usize] as usize].users;
                self.users[users.end as usize] = user as u32;
                users.end += 1;
            }
        }
    }

    /// The index of an item's step. The end's is one past the last.
    pub(super) fn step_of(item: u32) -> Option<usize> {
        (item as usize).checked_sub(1)
    }

    pub(super) fn item(&self, item: u32) -> &Item {
        &self.items[item as usize]
    }

    /// The items from `first` up to the next sealed wall.
    pub(super) fn until_sealed_wall(&self, first: u32) -> Range<u32> {
        let later = self.items[first as usize..].iter();
        first..first + later.take_while(|item| !item.is_sealed).count() as u32
    }

    /// The block's own words that it reads, each once.
    pub(super) fn reads(&self, item: u32) -> &[u32] {
        slice(&self.reads, &self.item(item).reads)
    }

    /// The items that define those words. One may occur again, and then this occurs again among its users.
    pub(super) fn sources(&self, item: u32) -> &[u32] {
        slice(&self.sources, &self.item(item).sources)
    }

    pub(super) fn users(&self, item: u32) -> &[u32] {
        slice(&self.users, &self.item(item).users)
    }
}
