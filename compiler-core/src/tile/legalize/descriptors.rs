//! Block pointers and tensor descriptors become the scalars that they hold, and their accesses plain masked ones.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;

use crate::ir::rewrite::{Replacements, inherit_if_new, resolve_all, resolved};
use crate::ir::*;

/// Also takes unchanging values out of loops. The function has one block, and no handle among its parameters.
pub(crate) fn expand_descriptors(function: &mut Function) {
    let mut expansion = Expansion::default();
    expansion.block(function, function.entry());
    resolve_all(function, &expansion.replacements);
}

#[derive(Default)]
struct Expansion {
    /// A handle's base, shape and strides; then a block pointer's offsets, or whether a descriptor pads with NaN.
    parts: SecondaryMap<Value, Vec<Value>>,
    replacements: Replacements,
}

/// A tensor map stays, for TMA.
fn is_expanded(ty: &Type) -> bool {
    ty.is_tiled() && !ty.is_tensor_map()
}

fn part_types(handle: &Type) -> Vec<Type> {
    let rank = handle.shape.len();
    let is_descriptor = matches!(handle.elem, Elem::Descriptor(_));
    let mut types = vec![Type::scalar(Elem::Pointer(handle.elem.scalar()))];
    types.extend(vec![
        Type::scalar(Scalar::I64);
        if is_descriptor { 2 * rank } else { 3 * rank }
    ]);
    types.extend(is_descriptor.then(|| Type::scalar(Scalar::I1)));
    types
}

impl Expansion {
    fn flattened(&self, values: &[Value]) -> Vec<Value> {
        let parts = values.iter().flat_map(|value| match &self.parts[*value][..] {
            [] => std::slice::from_ref(value),
            parts => parts,
        });
        parts.map(|&value| resolved(&self.replacements, value)).collect()
    }

    /// Gives each handle among these results or arguments new values for its parts.
    fn split(&mut self, function: &mut Function, values: &[Value]) -> Vec<Value> {
        for &value in values {
            let ValueData { ty, def, .. } = function.values[value].clone();
            if is_expanded(&ty) {
                self.parts[value] = part_types(&ty)
                    .into_iter()
                    .map(|ty| {
                        function.values.push(ValueData {
                            ty,
                            def,
                            name: None,
                            hints: None,
                        })
                    })
                    .collect();
            }
        }
        self.flattened(values)
    }

    fn block(&mut self, function: &mut Function, block: BlockId) {
        let arguments = self.split(function, &function[block].args.clone());
        set_arguments(function, block, arguments);
        for id in std::mem::take(&mut function.blocks[block].ops) {
            let op = function[id].clone();
            let first_new = function.values.len();
            let handle = op
                .results
                .first()
                .copied()
                .filter(|&result| is_expanded(function.ty(result)));
            let operands = self.flattened(&op.operands);
            let mut builder = Builder::new(function, block, op.span);
            match (&op.kind, handle) {
                (OpKind::Tiled(_) | OpKind::Poison | OpKind::Elementwise(_), Some(handle)) => {
                    self.parts[handle] = derive(&mut builder, &op.kind, handle, operands);
                }
                (OpKind::Tiled(kind), None) if is_expanded(builder.function.ty(op.operands[0])) => {
                    if let Some(loaded) = access(&mut builder, kind, &op, &operands) {
                        inherit_if_new(function, op.results[0], loaded, first_new);
                        self.replacements.insert(op.results[0], loaded);
                    }
                }
                _ => {
                    function.ops[id].operands = operands.into();
                    function.blocks[block].ops.push(id);
                    op.regions.iter().for_each(|&region| self.block(function, region));
                    let results = self.split(function, &op.results);
                    set_results(function, id, results);
                    self.drop_invariants(function, id);
                }
            }
        }
    }

    /// Most parts of a carried handle never change. Taking them out of the loop lets analysis see what they are.
    fn drop_invariants(&mut self, function: &mut Function, id: OpId) {
        let op = function[id].clone();
        let ends: Vec<OpId> = op.regions.iter().map(|&region| function.terminator(region)).collect();
        for at in (0..op.results.len()).rev() {
            let handed = |region: usize, at: usize| function[ends[region]].operands.get(at).copied();
            let argument = |region: usize, at: usize| function[op.regions[region]].args.get(at).copied();
            // Where the value stands among the op's operands, and among each region's arguments and yields.
            let (operand, places): (Option<usize>, &[(Option<usize>, usize)]) = match op.kind {
                OpKind::For(_) if handed(0, at) == argument(0, at + 1) => (Some(at + 3), &[(Some(at + 1), at)]),
                OpKind::While if handed(0, at + 1) == argument(0, at) && handed(1, at) == argument(1, at) => {
                    (Some(at), &[(Some(at), at + 1), (Some(at), at)])
                }
                OpKind::If if handed(0, at) == handed(1, at) => (None, &[(None, at), (None, at)]),
                _ => continue,
            };
            let value = operand.map_or_else(|| function[ends[0]].operands[at], |operand| op.operands[operand]);
            for (region, &(argument, handed)) in places.iter().enumerate() {
                let mut arguments = function[op.regions[region]].args.clone();
                if let Some(argument) = argument {
                    self.replacements.insert(arguments.remove(argument), value);
                }
                set_arguments(function, op.regions[region], arguments);
                function.ops[ends[region]].operands.remove(handed);
            }
            if let Some(operand) = operand {
                function.ops[id].operands.remove(operand);
            }
            let mut results = function[id].results.to_vec();
            self.replacements.insert(results.remove(at), value);
            set_results(function, id, results);
        }
    }
}

fn set_arguments(function: &mut Function, block: BlockId, arguments: Vec<Value>) {
    arguments
        .iter()
        .enumerate()
        .for_each(|(at, &value)| function.values[value].def = Def::Argument(block, at));
    function.blocks[block].args = arguments;
}

fn set_results(function: &mut Function, op: OpId, results: Vec<Value>) {
    results
        .iter()
        .enumerate()
        .for_each(|(at, &value)| function.values[value].def = Def::Result(op, at));
    function.ops[op].results = results.into();
}

fn widen(builder: &mut Builder, values: &[Value]) -> Vec<Value> {
    values
        .iter()
        .map(|&value| builder.cast(Cast::ExtS, value, Scalar::I64))
        .collect()
}

/// The parts of a handle that an op gives.
fn derive(builder: &mut Builder, kind: &OpKind, handle: Value, operands: Vec<Value>) -> Vec<Value> {
    let ty = builder.ty(handle);
    let rank = ty.shape.len();
    match kind {
        OpKind::Tiled(Tiled::Advance) => {
            let (fixed, moving) = operands.split_at(1 + 2 * rank);
            let steps = widen(builder, &moving[rank..]);
            fixed
                .iter()
                .copied()
                .chain(
                    moving
                        .iter()
                        .zip(steps)
                        .map(|(&offset, step)| builder.int(IntOp::Add, offset, step)),
                )
                .collect()
        }
        OpKind::Tiled(made) => {
            let mut parts = [vec![operands[0]], widen(builder, &operands[1..])].concat();
            if let Tiled::MakeDescriptor { pad_with_nan } = *made {
                parts.push(builder.constant(pad_with_nan.into(), Type::scalar(Scalar::I1)));
            }
            parts
        }
        OpKind::Poison => part_types(&ty).into_iter().map(|ty| builder.constant(0, ty)).collect(),
        _ => {
            let (first, second) = operands[1..].split_at(operands.len() / 2);
            first
                .iter()
                .zip(second)
                .map(|(&a, &b)| if a == b { a } else { builder.select(operands[0], a, b) })
                .collect()
        }
    }
}

/// Gives the value that a load reads.
fn access(builder: &mut Builder, kind: &Tiled, op: &Op, operands: &[Value]) -> Option<Value> {
    let handle = builder.ty(op.operands[0]);
    let rank = handle.shape.len();
    let scalar = handle.elem.scalar();
    let (parts, rest) = operands.split_at(part_types(&handle).len());
    let (origin, checked, stored, hints) = match *kind {
        Tiled::BlockLoad { checked, hints, .. } => (&parts[1 + 2 * rank..], checked, None, hints),
        Tiled::BlockStore { checked, hints } => (&parts[1 + 2 * rank..], checked, Some(rest[0]), hints),
        Tiled::DescriptorLoad(hints) => (rest, u32::MAX, None, hints),
        Tiled::DescriptorGather | Tiled::DescriptorScatter => {
            (&rest[..2], u32::MAX, rest.get(2).copied(), MemoryHints::default())
        }
        _ => (&rest[1..], u32::MAX, Some(rest[0]), MemoryHints::default()),
    };
    let (pointers, mask) = addresses(builder, &handle, parts, origin, checked);
    let shape = builder.shape(pointers);
    let Some(value) = stored else {
        let nan = scalar.encode(f64::NAN);
        let pads = if let Tiled::BlockLoad { pad_with_nan, .. } = *kind {
            Some(pad_with_nan.into())
        } else {
            builder.function.constant(parts[1 + 2 * rank])
        };
        let block = Type::tensor(scalar, &shape);
        let mut operands = vec![pointers];
        if let Some(mask) = mask {
            let mut padding = builder.constant(if pads == Some(1) { nan } else { 0 }, block.clone());
            if pads.is_none() && scalar.is_float() {
                let nan = builder.constant(nan, block.clone());
                padding = builder.select(parts[1 + 2 * rank], nan, padding);
            }
            operands.extend([mask, padding]);
        }
        let loaded = builder.emit(OpKind::Load(hints), &operands, block);
        let result = builder.ty(op.results[0]);
        let loaded = builder.reshape(loaded, &result.shape);
        return Some(builder.lay_out_as(loaded, &result));
    };
    let value = builder.reshape(value, &shape);
    match (kind, mask) {
        (&Tiled::DescriptorReduce(op), Some(mask)) => reduce(builder, op, pointers, value, mask),
        _ => drop(builder.append(
            OpKind::Store(hints),
            &Vec::from_iter([pointers, value].into_iter().chain(mask)),
        )),
    }
    None
}

/// The block's pointers, and which of them are within the tensor. A gather's origin has a vector of rows.
fn addresses(
    builder: &mut Builder,
    handle: &Type,
    parts: &[Value],
    origin: &[Value],
    checked: u32,
) -> (Value, Option<Value>) {
    let rank = handle.shape.len();
    let mut shape = handle.shape.clone();
    shape[0] *= builder.ty(origin[0]).count();
    let mut covered = Shape::from_elem(1, rank);
    let is_descriptor = matches!(handle.elem, Elem::Descriptor(_));
    let mut pointers = builder.broadcast(parts[0], &covered);
    let mut mask = None;
    for (axis, start) in widen(builder, origin).into_iter().enumerate() {
        let mut indices = start;
        if !builder.ty(start).is_tensor() {
            let start = builder.broadcast(start, &shape[axis..=axis]);
            let range = builder.range(shape[axis]);
            let range = builder.cast(Cast::ExtS, range, Scalar::I64);
            indices = builder.int(IntOp::Add, start, range);
        }
        let indices = builder.along(indices, axis, rank);
        let lying = builder.shape(indices);
        let offsets = if is_descriptor && axis == rank - 1 {
            // A descriptor's rows are dense, and each starts at a multiple of 16 bytes.
            builder.function.values[pointers].hints = Some(Rc::new(Hints {
                divisibility: Shape::from_elem(16, rank),
                ..Hints::default()
            }));
            indices
        } else {
            let stride = builder.broadcast(parts[1 + rank + axis], &lying);
            builder.int(IntOp::Mul, indices, stride)
        };
        covered[axis] = shape[axis];
        let bases = builder.broadcast(pointers, &covered);
        let offsets = builder.broadcast(offsets, &covered);
        pointers = builder.add_ptr(bases, offsets);
        if checked >> axis & 1 == 1 {
            let size = builder.broadcast(parts[1 + axis], &lying);
            let above = builder.compare_with(IntPredicate::Sge, indices, 0);
            let below = builder.compare(IntPredicate::Slt, indices, size);
            let within = builder.int(IntOp::And, above, below);
            let within = builder.broadcast(within, &shape);
            mask = Some(builder.and_mask(mask, within));
        }
    }
    (pointers, mask)
}

fn reduce(builder: &mut Builder, op: AtomicOp, pointers: Value, value: Value, mask: Value) {
    let ty = builder.ty(value);
    let order = AtomicOrder {
        acquire: false,
        release: true,
        scope: Scope::Gpu,
        by_buffer: false,
    };
    let scalar = ty.elem.scalar();
    if !scalar.is_float() || op == AtomicOp::FAdd {
        builder.emit(OpKind::AtomicRmw(op, order), &[pointers, value, mask], ty);
        return;
    }
    // Floats are ordered as their bits are, or in reverse when they are negative.
    let integer = [Scalar::I16, Scalar::I32, Scalar::I64][scalar.bits().ilog2() as usize - 4];
    let pointers = builder.cast(Cast::Bits, pointers, Elem::Pointer(integer));
    let bits = builder.cast(Cast::Bits, value, integer);
    let reversed = if op == AtomicOp::Max {
        AtomicOp::UMin
    } else {
        AtomicOp::UMax
    };
    for (op, sign) in [(op, IntPredicate::Sge), (reversed, IntPredicate::Slt)] {
        let has_sign = builder.compare_with(sign, bits, 0);
        let mask = builder.int(IntOp::And, mask, has_sign);
        builder.emit(
            OpKind::AtomicRmw(op, order),
            &[pointers, bits, mask],
            ty.with_elem(integer),
        );
    }
}
