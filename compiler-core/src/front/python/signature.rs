//! The types of a signature, and the kernel's parameters that they stand for.

use std::rc::Rc;

use super::{
    Evaluated, Evaluator,
    evaluate::dtype::Dtype,
    evaluate::object::{Object, Tensor},
};
use crate::ir::*;

/// The longest type that is read. It bounds the nesting of tuples too.
const MAX_TYPE_BYTES: usize = 4096;

/// `tensordesc<fp16[64, 64]>`. In Gluon a comma and a layout may follow the shape.
struct DescriptorType<'t> {
    dtype: Dtype,
    shape: Shape,
    layout: Option<&'t str>,
}

impl<'a> Evaluator<'a> {
    /// Adds the arguments that a parameter of type `ty` takes. As in Triton, a tuple's items are passed one by one.
    pub(super) fn parameter(&mut self, name: &str, ty: &str, aligned: bool) -> Evaluated<Object<'a>> {
        self.spend(1)?;
        if let Some(dtype) = Dtype::from_name(ty) {
            let tensor = self.argument(name, Type::scalar(dtype.elem()), dtype);
            let hints = Hints {
                divisibility: Shape::from_elem(16, 1),
                ..Hints::default()
            };
            self.function.values[tensor.value].hints = (aligned && !dtype.is_float()).then(|| Rc::new(hints));
            return Ok(Object::Tensor(tensor));
        }
        if let Some(described) = descriptor_type(ty) {
            return self.descriptor(name, &described);
        }
        let Some((class, items)) = tuple_type(ty).filter(|_| ty.len() <= MAX_TYPE_BYTES) else {
            let examples = "`*fp16`, `i32`, `fp32`, `(i32, i32)` or `tensordesc<fp16[64, 64]>`";
            return self.fail(
                "invalid-call",
                format!("`{ty}` is not a type for `{name}`; write one such as {examples}"),
            );
        };
        self.depth += 1;
        let item = |(at, item): (usize, &str)| match item.parse() {
            Ok(number) => Ok(Object::Int(number)),
            Err(_) if item == "None" => Ok(Object::None),
            Err(_) => self.parameter(&format!("{name}_{at}"), item, aligned),
        };
        let items = items.into_iter().enumerate().map(item).collect::<Evaluated<Vec<_>>>();
        self.depth -= 1;
        match class {
            "" => self.tuple(items?),
            _ => self.global(class).and_then(|class| self.call(&class, items?.into())),
        }
    }

    fn argument(&mut self, name: &str, ty: Type, dtype: Dtype) -> Tensor {
        let value = self.function.add_argument(self.block, ty);
        self.function.values[value].name = Some((name.into(), self.span));
        Tensor { value, dtype }
    }

    /// A descriptor's shape and strides follow it.
    fn descriptor(&mut self, name: &str, described: &DescriptorType) -> Evaluated<Object<'a>> {
        let DescriptorType { dtype, shape, layout } = described;
        let (gluon_type, ty) = if self.gluon.is_some() || layout.is_some() {
            let (gluon_type, ty) = self.gluon_descriptor_type(*dtype, shape, *layout)?;
            (Some(gluon_type), ty)
        } else {
            (None, Type::tensor(Elem::Descriptor(dtype.scalar), shape))
        };
        let handle = Object::Tensor(self.argument(name, ty, *dtype));
        let mut scalars = |field: &str, dtype: Dtype| {
            let each = (0..shape.len()).map(|axis| {
                Object::Tensor(self.argument(&format!("{name}_{field}{axis}"), Type::scalar(dtype.elem()), dtype))
            });
            Object::Tuple(each.collect())
        };
        let mut fields = vec![handle, scalars("shape", Dtype::I32), scalars("stride", Dtype::I64)];
        if let Some(gluon_type) = gluon_type {
            fields.push(gluon_type);
            return self.gluon_descriptor(fields);
        }
        let wrap = self.library_member("_descriptor")?.unwrap_or(Object::None);
        self.call(&wrap, fields.into())
    }
}

fn descriptor_type(text: &str) -> Option<DescriptorType<'_>> {
    let (element, rest) = text.strip_prefix("tensordesc<")?.strip_suffix('>')?.split_once('[')?;
    let (sizes, rest) = rest.split_once(']')?;
    let shape: Shape = sizes
        .split(',')
        .map(|size| size.trim().parse().ok())
        .collect::<Option<_>>()?;
    let layout = if rest.is_empty() {
        None
    } else {
        Some(rest.strip_prefix(',')?.trim())
    };
    Some(DescriptorType {
        dtype: Dtype::from_name(element).filter(|dtype| !dtype.pointer && shape_fault(&shape).is_none())?,
        shape,
        layout,
    })
}

/// Splits `(*fp32, (i32, 1))`, which may have the name of a class before it.
pub(super) fn tuple_type(text: &str) -> Option<(&str, Vec<&str>)> {
    let (class, inside) = text.strip_suffix(')')?.split_once('(')?;
    let mut depth = 0;
    let items = inside.split(|c| {
        depth += i32::from("([<".contains(c)) - i32::from(")]>".contains(c));
        c == ',' && depth == 0
    });
    Some((
        class.trim(),
        items.map(str::trim).filter(|item| !item.is_empty()).collect(),
    ))
}
