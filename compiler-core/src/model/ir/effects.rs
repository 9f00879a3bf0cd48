//! What each op does besides computing its results. The match has no default, so a new op must state its own.

use bitflags::bitflags;

use super::{Compound, DotForm, OpKind, Ordered, SharedOp, TensorOp, Tiled, TmaOp};

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Effects: u8 {
        const READS_GLOBAL = 1 << 0;
        const WRITES_GLOBAL = 1 << 1;
        /// These two are of tensor memory as well.
        const READS_SHARED = 1 << 2;
        const WRITES_SHARED = 1 << 3;
        /// Gives a buffer of its own, which no equal op can stand in for.
        const ALLOCATES = 1 << 4;
        /// Waits for other threads or for work in flight, or marks a point that others wait for.
        const SYNCHRONISES = 1 << 5;
        /// Shows outside the program's memory, or tells the compiler something: a print, an assertion, a volatile load.
        const OBSERVABLE = 1 << 6;
        /// Ends a block, or runs a region or a function, whose ops have effects of their own.
        const CONTROL = 1 << 7;
    }
}

impl Effects {
    /// Whether an op with these effects may be dropped when nothing uses its results.
    pub(crate) fn is_removable(self) -> bool {
        (Self::READS_GLOBAL | Self::READS_SHARED | Self::ALLOCATES).contains(self)
    }
}

impl OpKind {
    pub(crate) fn effects(&self) -> Effects {
        let updates_global = Effects::READS_GLOBAL | Effects::WRITES_GLOBAL;
        match self {
            Self::Constant(_)
            | Self::DenseConstant(_)
            | Self::Poison
            | Self::ProgramId(_)
            | Self::NumPrograms(_)
            | Self::ThreadId
            | Self::WarpId
            | Self::MakeRange { .. }
            | Self::Elementwise(_)
            | Self::AddPtr
            | Self::MapElementwise { .. }
            | Self::Splat
            | Self::Unsplat
            | Self::Broadcast
            | Self::ExpandDims { .. }
            | Self::Reshape { .. }
            | Self::Trans { .. }
            | Self::Join
            | Self::Split
            | Self::Cat
            | Self::ConvertLayout
            | Self::Reduce { .. }
            | Self::Scan { .. }
            | Self::Gather { .. }
            | Self::Histogram
            | Self::DotScaled(_)
            | Self::Tiled(Tiled::MakeBlockPointer { .. } | Tiled::Advance | Tiled::MakeDescriptor { .. }) => {
                Effects::empty()
            }
            Self::Dot(dot) => match dot.form {
                DotForm::Plain => Effects::empty(),
                DotForm::WarpGroup => Effects::READS_SHARED,
                DotForm::WarpGroupAsync => Effects::READS_SHARED | Effects::SYNCHRONISES,
            },
            Self::InlineAsm(asm) if asm.pure => Effects::empty(),
            Self::InlineAsm(_) => updates_global | Effects::OBSERVABLE,

            Self::Load(hints) | Self::Tiled(Tiled::BlockLoad { hints, .. }) if hints.volatile => {
                Effects::READS_GLOBAL | Effects::OBSERVABLE
            }
            Self::Load(_)
            | Self::Tiled(Tiled::BlockLoad { .. } | Tiled::DescriptorLoad(_) | Tiled::DescriptorGather) => {
                Effects::READS_GLOBAL
            }
            Self::Store(_)
            | Self::Tiled(Tiled::BlockStore { .. } | Tiled::DescriptorStore | Tiled::DescriptorScatter) => {
                Effects::WRITES_GLOBAL
            }
            Self::AtomicRmw(..) | Self::AtomicCas(_) | Self::Tiled(Tiled::DescriptorReduce(_)) => updates_global,
            Self::Ordered(Ordered::Load | Ordered::Poll, _) => Effects::READS_GLOBAL | Effects::SYNCHRONISES,
            Self::Ordered(Ordered::Store, _) => Effects::WRITES_GLOBAL | Effects::SYNCHRONISES,

            Self::Shared(op) => op.effects(),
            Self::Mbarrier(_) => Effects::SYNCHRONISES | Effects::WRITES_SHARED,
            Self::Tma(op) => op.effects(),
            Self::Tensor(op) => op.effects(),
            Self::Compound(op) => op.effects(),

            Self::Barrier => Effects::SYNCHRONISES,
            Self::Assert(_) | Self::Assume | Self::Print(_) | Self::Hint(_) => Effects::OBSERVABLE,
            Self::For(_)
            | Self::If
            | Self::While
            | Self::WarpSpecialize(_)
            | Self::Condition
            | Self::Yield
            | Self::Return
            | Self::Call(_)
            | Self::Branch(_)
            | Self::CondBranch(..) => Effects::CONTROL,
        }
    }

    /// Whether the op can be repeated, moved or dropped freely.
    pub(crate) fn is_pure(&self) -> bool {
        self.effects().is_empty()
    }
}

impl SharedOp {
    fn effects(&self) -> Effects {
        match self {
            Self::Index | Self::Trans { .. } | Self::Subslice { .. } | Self::Reshape | Self::Reinterpret => {
                Effects::empty()
            }
            Self::Alloc => Effects::ALLOCATES,
            Self::Load => Effects::READS_SHARED,
            Self::Store | Self::Dealloc => Effects::WRITES_SHARED,
            Self::AsyncCopy { .. } => Effects::READS_GLOBAL | Effects::WRITES_SHARED,
            Self::CommitGroup | Self::AsyncWait { .. } | Self::DotWait { .. } | Self::ProxyFence => {
                Effects::SYNCHRONISES
            }
        }
    }
}

impl TmaOp {
    fn effects(self) -> Effects {
        match self {
            Self::AsDescriptor => Effects::empty(),
            Self::Scratch { .. } => Effects::ALLOCATES,
            Self::CreateMap(_) => Effects::WRITES_GLOBAL,
            Self::Load { .. } => Effects::READS_GLOBAL | Effects::WRITES_SHARED,
            Self::Store { reduce: None, .. } => Effects::READS_SHARED | Effects::WRITES_GLOBAL,
            Self::Store { .. } => Effects::READS_SHARED | Effects::READS_GLOBAL | Effects::WRITES_GLOBAL,
            Self::AcquireMap | Self::StoreWait { .. } => Effects::SYNCHRONISES,
        }
    }
}

impl TensorOp {
    fn effects(self) -> Effects {
        match self {
            Self::Subslice { .. } => Effects::empty(),
            Self::Alloc => Effects::ALLOCATES,
            Self::Load(_) => Effects::READS_SHARED,
            Self::Store => Effects::WRITES_SHARED,
            Self::Copy | Self::Mma(_) => Effects::READS_SHARED | Effects::WRITES_SHARED,
            Self::Commit => Effects::SYNCHRONISES | Effects::WRITES_SHARED,
        }
    }
}

impl Compound {
    fn effects(&self) -> Effects {
        match self {
            Self::Buffer(op) => op.plain().effects(),
            Self::UpcastFp4 { .. } | Self::UpcastFp8 | Self::Downcast { .. } | Self::Slice { .. } | Self::Concat => {
                Effects::empty()
            }
            Self::LocalGather { .. } | Self::LoadRepacked => Effects::READS_SHARED,
            Self::WaitForCopies => OpKind::Shared(SharedOp::AsyncWait { pending: 0 }).effects(),
        }
    }
}
