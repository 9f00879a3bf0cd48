//! Modules, functions, blocks, ops and values.

use std::{collections::BTreeSet, ops::Index, rc::Rc};

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use super::{Access, OpKind, Partition, Plan, Shape, Type, dense_map};
use crate::{diagnostic::Span, target::Target};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct OpId(u32);
entity_impl!(OpId, "op");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BlockId(u32);
entity_impl!(BlockId, "^bb");

#[derive(Clone, Debug, Default)]
pub(crate) struct Module {
    /// The kernel comes first.
    pub functions: Vec<Function>,
    /// From the module's `ttg` attributes, or from the way a Python file launches the kernel.
    pub target: Option<Target>,
    pub num_warps: Option<u32>,
    /// Whether `num_warps` holds even if the options ask for another number.
    pub fixes_warps: bool,
    pub num_stages: Option<u32>,
    pub waves_per_eu: Option<u32>,
    pub kpack: Option<u32>,
    pub matrix_instr_size: Option<u32>,
    /// `ttg.maxnreg`: the most registers that a thread may start with.
    pub max_registers: Option<u32>,
    /// Whether this is Triton's own TritonGPU IR, or Gluon. Its decisions are then followed, and never made again.
    pub as_written: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub name: String,
    pub public: bool,
    /// The name's place in the source.
    pub span: Span,
    pub result_types: Vec<Type>,
    /// The first block takes the arguments. After legalisation it is the only one.
    pub body: Vec<BlockId>,
    pub values: PrimaryMap<Value, ValueData>,
    /// Every op ever made. Only those listed in a reachable block count.
    pub ops: PrimaryMap<OpId, Op>,
    pub blocks: PrimaryMap<BlockId, Block>,
    /// The place of each call that has been inlined into it, with the place of the callee's ops.
    pub inlined: BTreeSet<(Span, Span)>,
    /// What Triton allocates in all, if the kernel is compiled as written.
    pub reserved_shared_bytes: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct ValueData {
    pub ty: Type,
    pub def: Def,
    /// The name in the source, without `%`, and where it is defined.
    pub name: Option<(Rc<str>, Span)>,
    pub hints: Option<Rc<Hints>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Def {
    Result(OpId, usize),
    Argument(BlockId, usize),
}

/// The `tt.divisibility`, `tt.contiguity` and `tt.constancy` attributes: empty, or one number a dimension
/// (one in all for a scalar). A pointer's divisibility counts bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hints {
    pub divisibility: Shape,
    pub contiguity: Shape,
    pub constancy: Shape,
    /// Where the source promises them. Absent for a parameter's, and for those that the compiler adds.
    pub stated_at: Option<Span>,
}

#[derive(Debug)]
pub(crate) struct Op {
    pub kind: OpKind,
    pub operands: SmallVec<[Value; 4]>,
    pub results: SmallVec<[Value; 2]>,
    /// A region is one block, ended by a terminator. Until legalisation, the one region of a reduce, scan or
    /// map may have several blocks, which are then all listed here.
    pub regions: SmallVec<[BlockId; 2]>,
    /// From the first result to the end of the type; for an op with regions, to the end of its first line.
    pub span: Span,
    /// Of a dot, from the `dots` pass on.
    pub plan: Option<Rc<Plan>>,
    /// Of an op on global memory, from the `layouts` pass on.
    pub access: Option<Rc<Access>>,
    /// The buffer or the scratch that Triton gives the op, if the kernel is compiled as written.
    pub window: Option<Window>,
}

/// Quicker than the derived one, as for [`Type`].
impl Clone for Op {
    fn clone(&self) -> Self {
        Self {
            kind: self.kind.clone(),
            operands: SmallVec::from_slice(&self.operands),
            results: SmallVec::from_slice(&self.results),
            regions: SmallVec::from_slice(&self.regions),
            plan: self.plan.clone(),
            access: self.access.clone(),
            ..*self
        }
    }
}

/// A stretch of shared memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub offset: u32,
    pub bytes: u32,
}

impl Window {
    /// What is left once its first bytes are taken.
    pub(crate) fn after(self, taken: u32) -> Option<Self> {
        (taken < self.bytes).then(|| Self {
            offset: self.offset + taken,
            bytes: self.bytes - taken,
        })
    }
}

impl Op {
    /// The regions that the warps which run the op run themselves.
    pub(crate) fn own_regions(&self) -> &[BlockId] {
        match self.kind {
            OpKind::WarpSpecialize(_) => &self.regions[..1],
            _ => &self.regions,
        }
    }

    /// The other regions, each with the warps that run it.
    pub(crate) fn partitions(&self) -> impl Iterator<Item = (Partition, BlockId)> {
        let partitions = match &self.kind {
            OpKind::WarpSpecialize(partitions) => &partitions[..],
            _ => &[],
        };
        partitions.iter().copied().zip(self.regions.iter().copied().skip(1))
    }

    pub(crate) fn plan(&self) -> &Plan {
        self.plan.as_ref().expect("every dot has been planned")
    }

    pub(crate) fn access(&self) -> &Access {
        self.access.as_ref().expect("every memory op has been analysed")
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub args: Vec<Value>,
    pub ops: Vec<OpId>,
}

/// For each value, the ops that use it.
pub(crate) type Users = SecondaryMap<Value, SmallVec<[OpId; 2]>>;

impl Function {
    pub(crate) fn entry(&self) -> BlockId {
        self.body[0]
    }

    pub(crate) fn ty(&self, value: Value) -> &Type {
        &self.values[value].ty
    }

    /// Whether the function already says how its tiles pass through shared memory.
    pub(crate) fn is_staged(&self) -> bool {
        self.values.values().any(|value| value.ty.is_staged())
    }

    pub(crate) fn defining_op(&self, value: Value) -> Option<&Op> {
        match self.values[value].def {
            Def::Result(op, _) => Some(&self.ops[op]),
            Def::Argument(..) => None,
        }
    }

    /// The bits of a constant whose elements are all the same.
    pub(crate) fn constant(&self, mut value: Value) -> Option<u64> {
        loop {
            let op = self.defining_op(value)?;
            match op.kind {
                OpKind::Constant(bits) => return Some(bits),
                OpKind::Splat | OpKind::Broadcast | OpKind::ExpandDims { .. } => value = op.operands[0],
                _ => return None,
            }
        }
    }

    pub(crate) fn terminator(&self, block: BlockId) -> OpId {
        *self.blocks[block]
            .ops
            .last()
            .expect("a verified block ends in a terminator")
    }

    pub(crate) fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default())
    }

    pub(crate) fn add_argument(&mut self, block: BlockId, ty: Type) -> Value {
        let def = Def::Argument(block, self.blocks[block].args.len());
        let value = self.values.push(ValueData {
            ty,
            def,
            name: None,
            hints: None,
        });
        self.blocks[block].args.push(value);
        value
    }

    pub(crate) fn add_result(&mut self, op: OpId, ty: Type) -> Value {
        let def = Def::Result(op, self.ops[op].results.len());
        let value = self.values.push(ValueData {
            ty,
            def,
            name: None,
            hints: None,
        });
        self.ops[op].results.push(value);
        value
    }

    /// Adds an op with no results or regions yet to the end of `block`.
    pub(crate) fn append(&mut self, block: BlockId, kind: OpKind, operands: &[Value], span: Span) -> OpId {
        let (results, regions) = Default::default();
        let op = self.ops.push(Op {
            kind,
            operands: operands.into(),
            results,
            regions,
            span,
            plan: None,
            access: None,
            window: None,
        });
        self.blocks[block].ops.push(op);
        op
    }

    /// The same for an op that stands for `original`, whose place in the source and whose facts it keeps.
    pub(crate) fn append_for(&mut self, original: OpId, block: BlockId, kind: OpKind, operands: &[Value]) -> OpId {
        let (results, regions) = Default::default();
        let op = self.ops.push(Op {
            kind,
            operands: operands.into(),
            results,
            regions,
            ..self[original].clone()
        });
        self.blocks[block].ops.push(op);
        op
    }

    /// Adds an op with one result to the end of `block`.
    pub(crate) fn emit(&mut self, block: BlockId, kind: OpKind, operands: &[Value], ty: Type, span: Span) -> Value {
        let op = self.append(block, kind, operands, span);
        self.add_result(op, ty)
    }

    /// The ops of `block` and of the regions within it, each before those that it contains.
    pub(crate) fn walk(&self, block: BlockId) -> Vec<OpId> {
        self.walk_regions(block, |op| &op.regions)
    }

    /// The same without the partitions' regions: the ops that the warps which run `block` run.
    pub(crate) fn walk_group(&self, block: BlockId) -> Vec<OpId> {
        self.walk_regions(block, Op::own_regions)
    }

    fn walk_regions(&self, block: BlockId, regions_of: impl Fn(&Op) -> &[BlockId]) -> Vec<OpId> {
        let mut found = Vec::new();
        let mut pending: Vec<OpId> = self.blocks[block].ops.iter().rev().copied().collect();
        while let Some(op) = pending.pop() {
            found.push(op);
            pending.extend(
                regions_of(&self.ops[op])
                    .iter()
                    .rev()
                    .flat_map(|&region| self.blocks[region].ops.iter().rev()),
            );
        }
        found
    }

    /// The values that the ops within `region` use, and that are defined outside it, in the order of their first uses.
    pub(crate) fn free_values(&self, region: BlockId) -> Vec<Value> {
        let mut known = EntitySet::new();
        known.extend(self[region].args.iter().copied());
        let mut free = Vec::new();
        for op in self.walk(region).into_iter().map(|op| &self[op]) {
            free.extend(op.operands.iter().filter(|&&operand| known.insert(operand)));
            known.extend(op.results.iter().copied());
            known.extend(op.regions.iter().flat_map(|&inner| &self[inner].args).copied());
        }
        free
    }

    /// Whether `op` must run even if nothing uses its results. A reduction must if its region has an assertion.
    pub(crate) fn has_effect(&self, op: &Op) -> bool {
        let mut inner = op
            .regions
            .iter()
            .flat_map(|&region| &self[region].ops)
            .map(|&id| &self[id]);
        !op.kind.effects().is_removable() || inner.any(|inner| !inner.kind.is_terminator() && self.has_effect(inner))
    }

    /// The ops that use each value, once for each use.
    pub(crate) fn users(&self) -> Users {
        let mut users: Users = dense_map(self.values.len());
        for op in self.body.iter().flat_map(|&block| self.walk(block)) {
            for &operand in &self.ops[op].operands {
                users[operand].push(op);
            }
        }
        users
    }
}

impl Index<OpId> for Function {
    type Output = Op;

    fn index(&self, op: OpId) -> &Op {
        &self.ops[op]
    }
}

impl Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block]
    }
}
