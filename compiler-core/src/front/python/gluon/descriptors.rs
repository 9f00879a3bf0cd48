//! The descriptors that a host passes to a Gluon kernel, whose types have a layout.

use std::rc::Rc;

use crate::{
    ir::Type,
    python::{
        Evaluated, Evaluator,
        evaluate::dtype::Dtype,
        evaluate::object::{Object, Record},
        library::gluon::TMA,
        signature::tuple_type,
    },
};

/// The fields of `object`, if it is a `TensorDescriptor` that host code has made.
pub(crate) fn host_descriptor<'o, 'a>(object: &'o Object<'a>) -> Option<&'o Record<'a>> {
    let Object::Record(record) = object else { return None };
    let class = record.class.as_ref()?;
    class.is_library_kind("TensorDescriptor").then_some(record)
}

/// Reads `NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, transposed=False, cga_layout=[])`.
fn layout_fields<'a>(text: &str) -> Option<Vec<(Rc<str>, Object<'a>)>> {
    let (_, items) = tuple_type(text).filter(|(class, _)| *class == "NVMMASharedLayout")?;
    let field = |item: &str| {
        let (name, value) = item.split_once('=')?;
        let value = match value.trim() {
            "True" => Object::Bool(true),
            "False" => Object::Bool(false),
            "[]" | "None" => Object::None,
            // The bases of a cluster, which the layout refuses.
            bases if bases.starts_with('[') => Object::Text(bases.into()),
            number => Object::Int(number.parse().ok()?),
        };
        Some((name.trim().into(), value))
    };
    items.into_iter().map(field).collect()
}

impl<'a> Evaluator<'a> {
    /// The type of a descriptor parameter, as the library and as the IR have it. With no `layout`, it has the default one.
    pub(crate) fn gluon_descriptor_type(
        &mut self,
        dtype: Dtype,
        shape: &[u32],
        layout: Option<&str>,
    ) -> Evaluated<(Object<'a>, Type)> {
        let Some(fields) = layout.map_or(Some(Vec::new()), layout_fields) else {
            let example = "NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=2)";
            return self.fail(
                "invalid-call",
                format!("a descriptor's layout is written as `{example}`"),
            );
        };
        let arguments = vec![
            Object::Dtype(dtype),
            Object::of_shape(shape),
            self.record("dict", fields)?,
        ];
        let described = self.call_gluon(TMA, "_parameter_type", arguments)?;
        match self.attribute(&described, "_ir_type")? {
            Object::BlockType(_, ty) => Ok((described, (*ty).clone())),
            other => self.site().mismatch("a type", &other),
        }
    }

    /// `fields` are the handle, the shape, the strides and the type.
    pub(crate) fn gluon_descriptor(&mut self, fields: Vec<Object<'a>>) -> Evaluated<Object<'a>> {
        self.call_gluon(TMA, "tensor_descriptor", fields)
    }
}
