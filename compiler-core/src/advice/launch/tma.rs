//! Turns TMA's ops back into those on descriptors, which reach the same elements and which `trace` can follow.

use rustc_hash::FxHashMap;

use crate::ir::*;

/// The result is only for tracing: what a load gives is dropped, and what a store takes is poison.
pub(super) fn restore_descriptors(function: &mut Function) {
    for value in function.values.values_mut().filter(|value| value.ty.is_tensor_map()) {
        value.ty.encoding = None;
    }
    restore(function, function.entry(), &mut FxHashMap::default());
}

/// `maps` has the last `ttng.tensormap_create` at each address.
fn restore(function: &mut Function, block: BlockId, maps: &mut FxHashMap<Value, Op>) {
    for id in std::mem::take(&mut function.blocks[block].ops) {
        let op = function[id].clone();
        let mut builder = Builder::new(function, block, op.span);
        match op.kind {
            OpKind::Tma(TmaOp::Load { .. } | TmaOp::Store { .. }) => {
                access(&mut builder, &op);
                continue;
            }
            OpKind::Tma(TmaOp::CreateMap(_)) => drop(maps.insert(op.create_map().map, op.clone())),
            OpKind::Tma(TmaOp::AsDescriptor) => {
                let descriptor = builder.ty(op.results[0]);
                let parts = maps
                    .get(&op.input())
                    .and_then(|create| parts(&mut builder, create, &descriptor));
                function.ops[id].kind = match parts {
                    Some(_) => OpKind::Tiled(Tiled::MakeDescriptor { pad_with_nan: false }),
                    None => OpKind::Poison,
                };
                function.ops[id].operands = parts.unwrap_or_default().into();
            }
            _ => op.regions.iter().for_each(|&region| restore(function, region, maps)),
        }
        function.blocks[block].ops.push(id);
    }
}

/// The base, the shape and the strides of a descriptor, if the map is of its type.
fn parts(builder: &mut Builder, create: &Op, descriptor: &Type) -> Option<Vec<Value>> {
    let map = create.create_map();
    let scalar = descriptor.elem.scalar();
    if map.shape.len() != descriptor.shape.len() {
        return None;
    }
    let mut parts = vec![builder.cast(Cast::Bits, map.base, Elem::Pointer(scalar))];
    parts.extend(map.shape.iter().rev());
    for &bytes in map.strides.iter().rev() {
        parts.push(builder.int_with(IntOp::DivS, bytes, scalar.bytes().into()));
    }
    parts.push(builder.scalar(Scalar::I64, 1));
    Some(parts)
}

fn access(builder: &mut Builder, op: &Op) {
    let copy = op.tma_copy();
    let tile = builder.ty(copy.tile);
    let block = Type::tensor(tile.elem.scalar(), &tile.shape);
    let mut operands = [&[copy.descriptor], copy.coordinates].concat();
    let OpKind::Tma(TmaOp::Store { by_rows, reduce }) = op.kind else {
        let kind = match op.kind {
            OpKind::Tma(TmaOp::Load { by_rows: true, .. }) => Tiled::DescriptorGather,
            _ => Tiled::DescriptorLoad(MemoryHints::default()),
        };
        builder.emit(OpKind::Tiled(kind), &operands, block);
        return;
    };
    let value = builder.emit(OpKind::Poison, &[], block);
    let kind = if by_rows {
        operands.push(value);
        Tiled::DescriptorScatter
    } else {
        operands.insert(1, value);
        reduce.map_or(Tiled::DescriptorStore, Tiled::DescriptorReduce)
    };
    builder.append(OpKind::Tiled(kind), &operands);
}
