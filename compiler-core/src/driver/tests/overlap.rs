//! No buffer in shared memory is overwritten by another while it is still needed.
//!
//! The placer takes lifetimes from `Touch` markers. This ignores both: it replays the loads, stores, copies and wgmmas
//! of the per-thread IR, going round each loop twice, and takes only the addresses from the placer.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::Path,
};

use crate::{
    Options, SharedBuffer, Target,
    driver::{PLANNING, STAGING, pass_manager},
    legalize,
    lower::{self, Lowered},
    program,
    thread::{self, Access, Block, Buffer, Inst, Node, Nvidia, Op, Pure, Space, TileMove, Touch, Val},
};

/// Asynchronous accesses that have not been waited for, in groups, the oldest first.
#[derive(Default)]
struct InFlight {
    committed: VecDeque<Vec<Buffer>>,
    open: Vec<Buffer>,
}

impl InFlight {
    fn commit(&mut self) {
        self.committed.push_back(std::mem::take(&mut self.open));
    }

    /// The buffers of the groups that finish when at most `left` may stay unfinished.
    fn wait(&mut self, left: u32) -> Vec<Buffer> {
        let finished = self.committed.len().saturating_sub(left as usize);
        self.committed.drain(..finished).flatten().collect()
    }
}

#[derive(Clone, Copy, Default)]
struct History {
    was_written: bool,
    was_read_last: bool,
    /// How many loops stand round its innermost read.
    read_depth: u32,
    overwritten_by: Option<usize>,
}

struct Replay<'a> {
    placed: &'a [SharedBuffer],
    histories: Vec<History>,
    /// The values that are computed from a buffer's offset, as wgmma's descriptors are.
    points_into: BTreeMap<Val, Buffer>,
    copies: InFlight,
    wgmmas: InFlight,
    depth: u32,
    clashes: BTreeSet<String>,
}

impl Replay<'_> {
    fn write(&mut self, buffer: Buffer) {
        let index = buffer.as_u32() as usize;
        let written = &self.placed[index];
        let history = &mut self.histories[index];
        // A ring's other slots live on while its loop fills one, so it starts afresh only outside that loop.
        let starts_afresh = written.slots == 1 || self.depth < history.read_depth;
        if starts_afresh && history.was_read_last || !history.was_written {
            history.overwritten_by = None;
        }
        history.was_written = true;
        history.was_read_last = false;
        for (other_index, other) in self.placed.iter().enumerate() {
            let overlaps = other.offset < written.offset + written.bytes && written.offset < other.offset + other.bytes;
            if overlaps && other_index != index {
                self.histories[other_index].overwritten_by = Some(index);
            }
        }
    }

    fn read(&mut self, buffer: Buffer) {
        let index = buffer.as_u32() as usize;
        let history = &mut self.histories[index];
        let purpose = &self.placed[index].purpose;
        assert!(history.was_written, "the replay missed the stores to {purpose}");
        history.was_read_last = true;
        history.read_depth = history.read_depth.max(self.depth);
        if let Some(other) = history.overwritten_by {
            self.clashes.insert(format!(
                "{purpose} is read after {} overwrote it",
                self.placed[other].purpose
            ));
        }
    }

    fn inst(&mut self, inst: &Inst) {
        let in_shared = |access: &Access| {
            if let Space::Shared(buffer) = access.space {
                Some(buffer)
            } else {
                None
            }
        };
        let pointed_into: Vec<Buffer> = inst
            .args
            .iter()
            .filter_map(|arg| self.points_into.get(arg).copied())
            .collect();
        match &inst.op {
            Op::Pure(Pure::BufferOffset(buffer)) => self.points_into.extend([(inst.results[0], *buffer)]),
            Op::Pure(_) => self
                .points_into
                .extend(pointed_into.first().map(|&buffer| (inst.results[0], buffer))),
            Op::Load(access) | Op::Tile(TileMove::LoadMatrix { access, .. }) => {
                in_shared(access).into_iter().for_each(|buffer| self.read(buffer));
            }
            Op::Store(access) | Op::Tile(TileMove::StoreMatrix { access, .. }) => {
                in_shared(access).into_iter().for_each(|buffer| self.write(buffer));
            }
            Op::Atomic(atomic) => {
                if let Some(buffer) = in_shared(&atomic.access) {
                    self.read(buffer);
                    self.write(buffer);
                }
            }
            // An asynchronous access may happen as soon as it is issued, or as late as it is waited for.
            Op::Tile(TileMove::Copy(crate::thread::AsyncCopy { access, .. })) => {
                let buffer = in_shared(access).unwrap();
                self.write(buffer);
                self.copies.open.push(buffer);
            }
            Op::Nvidia(Nvidia::Wgmma(_)) => {
                assert!(
                    !pointed_into.is_empty(),
                    "the replay lost track of a wgmma's descriptor"
                );
                pointed_into.iter().for_each(|&buffer| self.read(buffer));
                self.wgmmas.open.extend(pointed_into);
            }
            Op::Tile(TileMove::CopyCommit) => self.copies.commit(),
            Op::Nvidia(Nvidia::WgmmaCommit) => self.wgmmas.commit(),
            Op::Tile(TileMove::CopyWait(left)) => {
                self.copies
                    .wait(*left)
                    .into_iter()
                    .for_each(|buffer| self.write(buffer));
            }
            Op::Nvidia(Nvidia::WgmmaWait(left)) => {
                self.wgmmas.wait(*left).into_iter().for_each(|buffer| self.read(buffer));
            }
            _ => {}
        }
    }

    fn block(&mut self, block: &Block) {
        for node in block {
            match node {
                Node::Inst(inst) => self.inst(inst),
                Node::If(branch) => branch.arms.iter().for_each(|arm| self.block(&arm.block)),
                Node::Loop(repeat) => {
                    self.depth += 1;
                    for block in [&repeat.head, &repeat.body, &repeat.head, &repeat.body] {
                        self.block(block);
                    }
                    self.depth -= 1;
                }
            }
        }
    }
}

/// The kernel in per-thread IR, with its buffers not yet placed.
fn lowered(source: &str, options: &Options) -> Lowered {
    let (module, _) = program::read(source, options).unwrap();
    let mut manager = pass_manager(source, options, &module).unwrap();
    let mut function = legalize::inline(module).unwrap();
    manager.run(PLANNING, &mut function).unwrap();
    manager.run(STAGING, &mut function).unwrap();
    let mut lowered = lower::lower(&function, &manager.cx.settings, manager.cx.budget, &mut Vec::new()).unwrap();
    thread::remove_dead_code(&mut lowered.program);
    lowered
}

/// The benchmarks that keep several buffers, on each way of filling and reading them.
fn kernels() -> Vec<(String, Lowered)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../bench/kernels");
    let mut kernels = Vec::new();
    for (name, warps) in [
        ("attention-d128-causal", 8),
        ("attention-d64", 4),
        ("matmul-f16", 8),
        ("layer-norm-bf16", 4),
    ] {
        let source = std::fs::read_to_string(folder.join(name).join("kernel.ttir")).unwrap();
        for target in [Target::Sm80, Target::Sm90, Target::Gfx942, Target::Gfx1100] {
            let options = Options {
                target: Some(target),
                num_warps: Some(warps),
                ..Options::default()
            };
            kernels.push((format!("{name} on {target}"), lowered(&source, &options)));
        }
    }
    kernels
}

/// What goes wrong in each of `kernels` when the placer works from the code as `misread` leaves it.
fn clashes(kernels: &[(String, Lowered)], misread: fn(&mut Block)) -> Vec<String> {
    let mut clashes = Vec::new();
    for (name, Lowered { program, buffers, .. }) in kernels {
        for frugal in [false, true] {
            let mut seen_by_placer = program.clone();
            misread(&mut seen_by_placer.body);
            let placed = thread::place_buffers(&mut seen_by_placer, buffers, frugal);
            let mut replay = Replay {
                placed: &placed,
                histories: vec![History::default(); placed.len()],
                points_into: BTreeMap::new(),
                copies: InFlight::default(),
                wgmmas: InFlight::default(),
                depth: 0,
                clashes: BTreeSet::new(),
            };
            replay.block(&program.body);
            clashes.extend(replay.clashes.iter().map(|clash| format!("{name}: {clash}")));
        }
    }
    clashes
}

fn forget_that_loops_repeat(block: &mut Block) {
    for mut node in std::mem::take(block) {
        node.blocks_mut().for_each(forget_that_loops_repeat);
        match node {
            Node::Loop(repeat) => block.extend(repeat.head.into_iter().chain(repeat.body)),
            other => block.push(other),
        }
    }
}

fn forget_reads(block: &mut Block) {
    block.retain_mut(|node| {
        node.blocks_mut().for_each(forget_reads);
        !matches!(
            node,
            Node::Inst(Inst {
                op: Op::Touch(Touch::Read(_) | Touch::StillRead(_)),
                ..
            })
        )
    });
}

#[test]
fn no_buffer_is_overwritten_while_it_is_needed_unless_the_placer_is_broken() {
    let kernels = kernels();
    assert_eq!(clashes(&kernels, |_| {}), [""; 0]);
    assert_ne!(clashes(&kernels, forget_that_loops_repeat), [""; 0]);
    assert_ne!(clashes(&kernels, forget_reads), [""; 0]);
}
