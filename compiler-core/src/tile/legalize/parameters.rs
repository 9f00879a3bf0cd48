//! Gives a kernel parameters that a launch can pass: numbers and pointers.

use std::rc::Rc;

use super::Rewritten;
use crate::ir::rewrite::{Replacements, resolve_all};
use crate::{Diagnostic, ir::*};

/// A tensor parameter becomes a pointer to row-major data, and a descriptor a pointer to its tensor. A value that
/// the kernel returns, as lit tests do, is stored through one more pointer at the end of the list.
pub(crate) fn bind_parameters(function: &mut Function) -> Rewritten<()> {
    let entry = function.entry();
    let mut passed = function[entry]
        .args
        .iter()
        .map(|&argument| function.ty(argument))
        .chain(&function.result_types);
    if let Some(ty) = passed.clone().find(|ty| ty.is_staged()) {
        return Err(Box::new(Diagnostic::error(
            "unsupported",
            function.span,
            format!("a launch cannot pass a `{ty}`"),
        )));
    }
    if let Some(ty) = passed.find(|ty| ty.elem == Scalar::F4E2M1.into()) {
        let error = Diagnostic::error("unsupported", function.span, format!("a launch cannot pass a `{ty}`"));
        return Err(Box::new(error.note("pass fp4 as i8, with two to a byte")));
    }
    let arguments = function[entry].args.clone();
    let body = std::mem::take(&mut function.blocks[entry].ops);
    let mut replacements = Replacements::default();
    for (at, &old) in arguments.iter().enumerate() {
        let ValueData { ty, name, hints, .. } = function.values[old].clone();
        if ty.shape.is_empty() {
            continue;
        }
        let span = name.as_ref().map_or(function.span, |(_, span)| *span);
        let pointer = function.values.push(ValueData {
            name: name.clone(),
            ..aligned_pointer(&ty, Def::Argument(entry, at))
        });
        function.blocks[entry].args[at] = pointer;
        let mut builder = Builder::new(function, entry, span);
        let new = if ty.is_tensor() {
            load(&mut builder, pointer, &ty)
        } else {
            describe(&mut builder, pointer, &ty, &arguments[at + 1..])?
        };
        function.values[new].hints = hints.filter(|_| ty.is_tensor());
        replacements.insert(old, new);
    }
    function.blocks[entry].ops.extend(body);
    store_results(function)?;
    resolve_all(function, &replacements);
    Ok(())
}

fn aligned_pointer(to: &Type, def: Def) -> ValueData {
    let hints = Hints {
        divisibility: Shape::from_elem(16, 1),
        ..Hints::default()
    };
    ValueData {
        ty: Type::scalar(Elem::Pointer(if to.is_tiled() {
            to.elem.scalar()
        } else {
            to.elem.storage()
        })),
        def,
        name: None,
        hints: Some(Rc::new(hints)),
    }
}

fn row_major(builder: &mut Builder, base: Value, shape: &[u32]) -> Value {
    let mut pointers = builder.broadcast(base, shape);
    let mut stride = 1;
    for (axis, &size) in shape.iter().enumerate().rev() {
        let range = builder.range(size);
        let offsets = if stride == 1 {
            range
        } else {
            builder.int_with(IntOp::Mul, range, stride)
        };
        let offsets = builder.along(offsets, axis, shape.len());
        let offsets = builder.broadcast(offsets, shape);
        pointers = builder.add_ptr(pointers, offsets);
        stride *= u64::from(size);
    }
    pointers
}

fn load(builder: &mut Builder, base: Value, ty: &Type) -> Value {
    let pointers = row_major(builder, base, &ty.shape);
    let stored = builder.emit(
        OpKind::Load(MemoryHints::default()),
        &[pointers],
        Type::tensor(ty.elem.storage(), &ty.shape),
    );
    let value = builder.cast(Cast::Bits, stored, ty.elem);
    builder.lay_out_as(value, ty)
}

/// Triton follows a descriptor parameter with its tensor's shape and strides.
fn describe(builder: &mut Builder, base: Value, ty: &Type, following: &[Value]) -> Rewritten<Value> {
    let rank = ty.shape.len();
    let wanted = [Scalar::I32, Scalar::I64]
        .into_iter()
        .flat_map(|scalar| vec![Type::scalar(scalar); rank]);
    let layout = following
        .get(..2 * rank)
        .filter(|layout| builder.types(layout).into_iter().eq(wanted));
    let (Elem::Descriptor(_), Some(layout)) = (ty.elem, layout) else {
        let error = Diagnostic::error("unsupported", builder.span, format!("a launch cannot pass this `{ty}`"));
        return Err(Box::new(error.note(
            "only a descriptor that is followed by its shape, in i32, and its strides, in i64, can be passed",
        )));
    };
    Ok(builder.emit(
        OpKind::Tiled(Tiled::MakeDescriptor { pad_with_nan: false }),
        &[&[base], layout].concat(),
        ty.clone(),
    ))
}

fn store_results(function: &mut Function) -> Rewritten<()> {
    let entry = function.entry();
    let mut outputs = Vec::new();
    for (at, ty) in std::mem::take(&mut function.result_types).iter().enumerate() {
        if ty.is_tiled() {
            return Err(Box::new(Diagnostic::error(
                "unsupported",
                function.span,
                format!("a kernel cannot return a `{ty}`"),
            )));
        }
        let data = aligned_pointer(ty, Def::Argument(entry, function[entry].args.len()));
        outputs.push(function.values.push(ValueData {
            name: Some((format!("result{at}").into(), function.span)),
            ..data
        }));
        function.blocks[entry].args.push(outputs[at]);
    }
    for block in function.body.clone() {
        let end = function.terminator(block);
        if function[end].kind != OpKind::Return {
            continue;
        }
        function.blocks[block].ops.pop();
        let values = std::mem::take(&mut function.ops[end].operands);
        let span = function[end].span;
        let mut builder = Builder::new(function, block, span);
        for (value, &output) in values.into_iter().zip(&outputs) {
            let ty = builder.ty(value);
            let pointers = row_major(&mut builder, output, &ty.shape);
            let stored = builder.cast(Cast::Bits, value, ty.elem.storage());
            builder.append(OpKind::Store(MemoryHints::default()), &[pointers, stored]);
        }
        function.blocks[block].ops.push(end);
    }
    Ok(())
}
