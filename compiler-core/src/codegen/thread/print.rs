//! The per-thread IR as text, to be read by people. It does not parse.

use std::fmt::{self, Write};

use super::{Access, Amd, Block, Inst, Node, Nvidia, Op, Program, Pure, Space, TileMove, Tma, Touch, Val, Width};
use crate::{Listing, Span, ir::BarrierOp};

pub(crate) fn print(program: &Program) -> Listing {
    let mut printer = Printer {
        program,
        listing: Listing::default(),
        depth: 0,
    };
    printer.line(
        None,
        format_args!("thread of @{}, one of {} {{", program.name, program.threads()),
    );
    printer.block(&program.body);
    printer.line(None, format_args!("}}"));
    printer.listing
}

struct Printer<'a> {
    program: &'a Program,
    listing: Listing,
    depth: usize,
}

impl Printer<'_> {
    fn line(&mut self, span: Option<Span>, text: fmt::Arguments) {
        self.listing.push(span, format_args!("{:1$}{text}", "", 2 * self.depth));
    }

    /// Constants are written in place.
    fn uses(&self, vals: &[Val]) -> String {
        let one = |&val: &Val| match (self.program.constant(val), self.program.width(val)) {
            (Some(bits), Width::Bool) => (bits == 1).to_string(),
            (Some(bits), _) if bits < 1 << 16 => bits.to_string(),
            (Some(bits), _) => format!("{bits:#x}"),
            (None, _) => format!("%{val}"),
        };
        vals.iter().map(one).collect::<Vec<_>>().join(", ")
    }

    /// `%v1, %v2 = `, or nothing.
    fn definitions(&self, vals: &[Val]) -> String {
        if vals.is_empty() {
            String::new()
        } else {
            format!("{} = ", self.uses(vals))
        }
    }

    fn block(&mut self, block: &Block) {
        self.depth += 1;
        for node in block {
            match node {
                Node::Inst(inst) => self.inst(inst),
                Node::If(branch) => {
                    let span = Some(branch.span);
                    let header = format!(
                        "{}if {}",
                        self.definitions(&branch.results),
                        self.uses(&[branch.condition])
                    );
                    for (arm, opening) in branch.arms.iter().zip([header.as_str(), "} else"]) {
                        let group = arm
                            .group
                            .map(|group| format!(" // {} warps, barrier {}", group.warps, group.barrier));
                        self.line(span, format_args!("{opening} {{{}", group.unwrap_or_default()));
                        self.block(&arm.block);
                        self.closing_line(span, "yield", &arm.yields);
                    }
                    self.line(span, format_args!("}}"));
                }
                Node::Loop(repeat) => {
                    let span = Some(repeat.span);
                    let header = format!("loop {}{}", self.definitions(&repeat.params), self.uses(&repeat.inits));
                    self.line(span, format_args!("{header} {{"));
                    self.block(&repeat.head);
                    self.closing_line(span, "while", &[repeat.proceed]);
                    self.block(&repeat.body);
                    self.closing_line(span, "next", &repeat.nexts);
                    self.line(span, format_args!("}}"));
                }
            }
        }
        self.depth -= 1;
    }

    /// What a block hands on, if anything.
    fn closing_line(&mut self, span: Option<Span>, word: &str, vals: &[Val]) {
        if !vals.is_empty() {
            self.line(span, format_args!("  {word} {}", self.uses(vals)));
        }
    }

    fn inst(&mut self, inst: &Inst) {
        let mut text = self.definitions(&inst.results) + &mnemonic(&inst.op);
        if !inst.args.is_empty() {
            write!(text, " {}", self.uses(&inst.args)).expect("a string takes any text");
        }
        self.line(Some(inst.span), format_args!("{text}"));
    }
}

/// The name of a variant that holds no data, in lower case.
fn word(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// `global.16B`, or `buffer0.16B+2048`.
fn place(access: &Access) -> String {
    let space = match access.space {
        Space::Global(_) => "global".to_owned(),
        Space::Shared(buffer) => buffer.to_string(),
    };
    let offset = if access.offset == 0 {
        String::new()
    } else {
        format!("{:+}", access.offset)
    };
    format!("{space}.{}B{offset}", access.bytes)
}

fn mnemonic(op: &Op) -> String {
    match op {
        Op::Pure(op) => pure(*op),
        Op::ShuffleXor(mask) => format!("shuffle.xor.{mask}"),
        Op::Shuffle => "shuffle".into(),
        Op::Any => "any".into(),
        Op::Load(access) => format!("load.{}", place(access)),
        Op::Store(access) => format!("store.{}", place(access)),
        Op::Atomic(atomic) => format!(
            "atomic.{}.{}",
            atomic.op.map_or("cas".into(), word),
            place(&atomic.access)
        ),
        Op::Barrier => "barrier".into(),
        Op::Fail(message) => format!("fail {message:?} if"),
        Op::Mma(mma) => mma.instruction.mnemonic(mma.inputs, 8),
        Op::Tile(op) => tile_move(op),
        Op::Nvidia(op) => nvidia(op),
        Op::Amd(Amd::SetPriority(level)) => format!("set_priority.{level}"),
        Op::Amd(Amd::ScheduleBarrier) => "schedule_barrier".into(),
        Op::Touch(Touch::Read(buffer)) => format!("touch.read {buffer}"),
        Op::Touch(Touch::Write(buffer)) => format!("touch.write {buffer}"),
        Op::Touch(Touch::Overwrite(buffer)) => format!("touch.overwrite {buffer}"),
        Op::Touch(Touch::Arrived(buffer)) => format!("touch.arrived {buffer}"),
        Op::Touch(Touch::StillRead(buffer)) => format!("touch.still_read {buffer}"),
        Op::Touch(Touch::WarpRelease) => "touch.warp_release".into(),
        Op::Touch(Touch::Global(_)) => "touch.global".into(),
        Op::Touch(Touch::AsyncWrite(buffer)) => format!("touch.async_write {buffer}"),
        Op::Touch(Touch::Tensor(touch)) => {
            format!(
                "touch.tensor.{} {}..{}",
                word(touch.kind),
                touch.first_column,
                touch.end_column
            )
        }
        Op::Touch(Touch::Release) => "touch.release".into(),
        Op::Touch(Touch::Keep(buffer)) => format!("touch.keep {buffer}"),
        Op::Touch(Touch::Fork(number)) => format!("touch.fork.{number}"),
        Op::Touch(Touch::Join(number)) => format!("touch.join.{number}"),
    }
}

fn pure(op: Pure) -> String {
    let sign = |signed: bool| if signed { "signed" } else { "unsigned" };
    match op {
        Pure::Parameter(index) => format!("parameter.{index}"),
        Pure::ThreadId => "thread_id".into(),
        Pure::WarpId => "warp_id".into(),
        Pure::ProgramId(axis) => format!("program_id.{axis}"),
        Pure::NumPrograms(axis) => format!("num_programs.{axis}"),
        Pure::SharedBase => "shared_base".into(),
        Pure::BufferOffset(buffer) => format!("offset_of {buffer}"),
        Pure::ScratchPool => "scratch_pool".into(),
        Pure::Int(op) => word(op),
        Pure::MadWide { signed } => format!("mad.wide.{}", sign(signed)),
        Pure::LeadingZeros => "leading_zeros".into(),
        Pure::CountOnes => "count_ones".into(),
        Pure::ReverseBits => "reverse_bits".into(),
        Pure::CmpInt(predicate) => format!("cmp.{}", word(predicate)),
        Pure::Select => "select".into(),
        Pure::Extract { offset, bits, signed } => format!("extract.{offset}.{bits}.{}", sign(signed)),
        Pure::Permute([w, x, y, z]) => format!("permute.{w}{x}{y}{z}"),
        Pure::Join => "join".into(),
        Pure::Low => "low".into(),
        Pure::High => "high".into(),
        Pure::Float(op) => format!("float.{}", word(op)),
        Pure::FloatPair(op, format) => format!("{format}x2.{}", word(op)),
        Pure::CmpFloat(predicate) => format!("float.cmp.{}", word(predicate)),
        Pure::Approx(op) => format!("approx.{}", word(op)),
        Pure::IntToFloat { signed } => format!("{}_to_float", sign(signed)),
        Pure::FloatToInt { signed } => format!("float_to_{}", sign(signed)),
        Pure::FloatToNarrowInt { signed, bits } => format!("float_to_{}.{bits}", sign(signed)),
        Pure::F32ToF64 => "f32_to_f64".into(),
        Pure::F64ToF32 => "f64_to_f32".into(),
        Pure::Widen { format, index } => format!("widen.{format}.{index}"),
        Pure::NarrowPair(format) => format!("narrow.{format}x2"),
        Pure::Fp8PairToHalves { format, index } => format!("widen.{format}x2.{index}"),
    }
}

fn tile_move(op: &TileMove) -> String {
    let order = |transposed: bool| if transposed { ".trans" } else { "" };
    match op {
        TileMove::LoadMatrix { access, transposed } => format!("load_matrix{}.{}", order(*transposed), place(access)),
        TileMove::StoreMatrix { access, transposed } => format!("store_matrix{}.{}", order(*transposed), place(access)),
        TileMove::LoadTransposed { access, element_bytes } => {
            format!("load_transposed.b{}.{}", 8 * element_bytes, place(access))
        }
        TileMove::Copy(copy) => format!("copy.{} from {:+}", place(&copy.access), copy.source_offset),
        TileMove::CopyCommit => "copy.commit".into(),
        TileMove::CopyWait(pending) => format!("copy.wait.{pending}"),
    }
}

fn nvidia(op: &Nvidia) -> String {
    match op {
        Nvidia::Fence(scope) => format!("fence.{}", word(scope)),
        Nvidia::ProxyFence => "fence.proxy".into(),
        Nvidia::WgmmaFence => "wgmma.fence".into(),
        Nvidia::Wgmma(wgmma) => wgmma.mma.instruction.mnemonic(wgmma.mma.inputs, wgmma.n),
        Nvidia::WgmmaCommit => "wgmma.commit".into(),
        Nvidia::WgmmaWait(pending) => format!("wgmma.wait.{pending}"),
        Nvidia::Elect => "elect".into(),
        Nvidia::WarpBarrier => "barrier.warp".into(),
        Nvidia::ProgramBarrier => "barrier.program".into(),
        Nvidia::SetRegisters { count, .. } => format!("set_registers.{count}"),
        Nvidia::Mbarrier(op) => mbarrier(*op),
        Nvidia::Tma(op) => tma(*op),
        Nvidia::Tcgen05(op) => op.to_string(),
        Nvidia::Print(format) => format!("print {format:?} if"),
        Nvidia::InlineAsm(asm) => format!("asm {:?}", asm.text),
    }
}

fn mbarrier(op: BarrierOp) -> String {
    match op {
        BarrierOp::Init { count } => format!("mbarrier.init.{count}"),
        BarrierOp::Invalidate => "mbarrier.invalidate".into(),
        BarrierOp::Expect { bytes } => format!("mbarrier.expect.{bytes}B"),
        BarrierOp::Wait => "mbarrier.wait".into(),
        BarrierOp::Arrive { count } => format!("mbarrier.arrive.{count}"),
        BarrierOp::ArriveAfterCopies { .. } => "mbarrier.arrive_after_copies".into(),
    }
}

fn tma(op: Tma) -> String {
    match op {
        Tma::WriteMap { .. } => "tensor_map.write".into(),
        Tma::PublishMap => "tensor_map.publish".into(),
        Tma::AcquireMap => "tensor_map.acquire".into(),
        Tma::Load => "tma.load".into(),
        Tma::Store(reduce) => format!("tma.{}", reduce.map_or("store".into(), word)),
        Tma::Gather => "tma.gather".into(),
        Tma::Scatter => "tma.scatter".into(),
        Tma::Commit => "tma.commit".into(),
        Tma::Wait { pending, .. } => format!("tma.wait.{pending}"),
    }
}
