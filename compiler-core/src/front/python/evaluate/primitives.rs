//! The functions that the library cannot write in Python. Those without an underscore are Python's own, in `builtins`.

use std::rc::Rc;

use super::{
    call::Arguments,
    dtype::Dtype,
    object::{Object, Tensor},
};
use crate::python::{DEFAULT_WARPS, Evaluated, Evaluator, gluon};
use crate::{Diagnostic, RemarkKind, Vendor, ir::*, syntax, verify};

#[rustfmt::skip]
const NAMES: [&str; 34] = [
    "len", "int", "float", "bool", "str", "tuple", "list", "dict", "isinstance", "hasattr", "getattr", "constexpr", "tensor", "dtype",
    "_emit", "_combine", "_hint", "_tensor", "_constant", "_convert", "_reinterpret", "_broadcast", "_promote",
    "_block_type", "_pointer_type", "_record", "_target", "_real", "_static_assert", "_static_print", "_print_prefix",
    "_bound", "_replaced", "_module",
];

pub(crate) fn find<'a>(name: &str) -> Option<Object<'a>> {
    let mut all = NAMES.into_iter().chain(gluon::primitives::NAMES);
    all.find(|&own| own == name).map(Object::Primitive)
}

fn tuple_of<'a>(all: Vec<Tensor>) -> Object<'a> {
    Object::Tuple(all.into_iter().map(Object::Tensor).collect())
}

impl<'a> Evaluator<'a> {
    pub(crate) fn primitive(
        &mut self,
        name: &str,
        Arguments { positional, named }: Arguments<'a>,
    ) -> Evaluated<Object<'a>> {
        Ok(match (name, &positional[..]) {
            ("_emit", [Object::Text(op), Object::Tuple(operands), results]) => {
                self.emit(op, operands, results, &named)?
            }
            ("_combine", [Object::Text(op), Object::Tuple(operands), function]) => {
                self.combine(op, operands, function, &named)?
            }
            ("_hint", [Object::Tensor(tensor), Object::Text(kind), Object::Tuple(sizes)]) => {
                self.hint(*tensor, kind, sizes)?
            }
            ("_tensor", [value]) => Object::Tensor(self.tensors().tensor(value)?),
            ("_constant", [number, dtype, shape]) => {
                let dtype = self.dtype(dtype)?;
                let shape = self.shape(shape)?;
                Object::Tensor(self.tensors().constant(number, dtype, &shape)?)
            }
            ("_convert", [value, dtype, Object::Bool(toward_zero)]) => {
                let value = self.tensors().tensor(value)?;
                let rounding = if *toward_zero {
                    Rounding::TowardZero
                } else {
                    Rounding::NearestEven
                };
                let dtype = self.dtype(dtype)?;
                Object::Tensor(self.tensors().cast(value, dtype, rounding)?)
            }
            ("_reinterpret", [value, dtype]) => {
                let value = self.tensors().tensor(value)?.value;
                let dtype = self.dtype(dtype)?;
                Object::Tensor(Tensor {
                    value: self.builder().cast(Cast::Bits, value, dtype.elem()),
                    dtype,
                })
            }
            ("_broadcast", values) => tuple_of(self.tensors().broadcast(values)?),
            ("_promote", [Object::Text(symbol), values @ ..]) => {
                tuple_of(self.tensors().promote(symbol, values, &**symbol == "/")?)
            }
            ("_block_type", [dtype, shape]) => {
                let dtype = self.dtype(dtype)?;
                Object::BlockType(dtype, Type::tensor(dtype.elem(), &self.shape(shape)?).into())
            }
            ("_pointer_type", [Object::Dtype(dtype)]) if !dtype.pointer => Object::Dtype(Dtype {
                pointer: true,
                ..*dtype
            }),
            ("_pointer_type", [other]) => return self.site().mismatch("a type of numbers to point to", other),
            ("_record", [Object::Text(kind)]) => self.record(kind, named)?,
            ("_target", []) => {
                let arch = self
                    .target
                    .name()
                    .strip_prefix("sm_")
                    .and_then(|number| number.parse().ok());
                let backend = if self.target.vendor() == Vendor::Nvidia {
                    "cuda"
                } else {
                    "hip"
                };
                let arch = arch.map_or(Object::Text(self.target.name().into()), Object::Int);
                self.record(
                    "target",
                    vec![
                        ("backend".into(), Object::Text(backend.into())),
                        ("arch".into(), arch),
                        ("_debug".into(), Object::Bool(self.debug)),
                        ("warp_size".into(), Object::Int(self.target.warp_size().into())),
                        (
                            "num_warps".into(),
                            Object::Int(self.num_warps.unwrap_or(DEFAULT_WARPS).into()),
                        ),
                    ],
                )?
            }
            ("_static_assert", [holds, _]) if self.truth(holds)? => Object::None,
            ("_static_assert", [_, message]) => {
                return self.fail(
                    "static-assertion-failed",
                    format!("static assertion failed: {message}").trim_end_matches(": "),
                );
            }
            ("_static_print", values) => {
                let show = |value: &Object| {
                    if value.is_tensor() {
                        self.site().describe(value)
                    } else {
                        value.to_string()
                    }
                };
                let text = values.iter().map(show).collect::<Vec<_>>().join(" ");
                self.report(Diagnostic::remark(
                    "static-print",
                    RemarkKind::Analysis,
                    self.span,
                    text,
                ));
                Object::None
            }
            ("_print_prefix", [Object::Text(text), Object::Bool(has_values)]) => {
                let text = if *has_values {
                    format!("{}: ", text.trim_end_matches(' ').trim_end_matches(':'))
                } else {
                    text.to_string()
                };
                Object::Text(
                    if text.len() > 2 && !text.starts_with(' ') {
                        format!(" {text}")
                    } else {
                        text
                    }
                    .into(),
                )
            }
            (_, arguments) if gluon::primitives::NAMES.contains(&name) => self.gluon_primitive(name, arguments)?,
            _ => self.builtin(name, Arguments { positional, named })?,
        })
    }

    fn operand_values(&mut self, operands: &[Object]) -> Evaluated<Vec<Value>> {
        let present = operands.iter().filter(|operand| !matches!(operand, Object::None));
        present
            .map(|operand| {
                if let Object::Tensor(tensor) = operand {
                    Ok(tensor.value)
                } else {
                    self.tensors().tensor(operand).map(|tensor| tensor.value)
                }
            })
            .collect()
    }

    /// The meaning of an op of the IR, with keyword arguments for its attributes.
    fn op_kind(
        &mut self,
        op: &str,
        operands: &[Value],
        results: &[Type],
        attributes: &[(Rc<str>, Object)],
    ) -> Evaluated<Option<OpKind>> {
        let mut entries = Vec::new();
        for (key, value) in attributes {
            let text = match value {
                Object::None => continue,
                Object::Text(text) => syntax::quoted(text),
                Object::Tuple(items) => {
                    format!(
                        "{:?}",
                        items
                            .iter()
                            .map(|item| self.site().constant_int(item))
                            .collect::<Evaluated<Vec<_>>>()?
                    )
                }
                _ => self.site().constant_int(value)?.to_string(),
            };
            entries.push(format!("{key} = {text}"));
        }
        let types = self.builder().types(operands);
        syntax::op_kind(op, &format!("{{{}}}", entries.join(", ")), &types, results, self.span)
    }

    /// Appends an op of the IR and verifies it. Operands that are `None` are left out. `results` is `None`, a type
    /// or a tuple of them; an op that makes a handle is given the type of its block.
    fn emit(
        &mut self,
        op: &str,
        operands: &[Object],
        results: &Object<'a>,
        attributes: &[(Rc<str>, Object)],
    ) -> Evaluated<Object<'a>> {
        let operands = self.operand_values(operands)?;
        let listed = if matches!(results, Object::None | Object::Tuple(_)) {
            results.parts()
        } else {
            std::slice::from_ref(results)
        };
        let dtypes: Vec<Dtype> = listed
            .iter()
            .map(|result| self.dtype(result))
            .collect::<Evaluated<_>>()?;
        let ty = |(result, dtype): (&Object, &Dtype)| {
            let ty = match result {
                Object::BlockType(_, ty) => (**ty).clone(),
                _ => Type::scalar(dtype.elem()),
            };
            match op {
                "tt.make_tensor_ptr" | "tt.advance" => ty.with_elem(Elem::BlockPointer(dtype.scalar)),
                "tt.make_tensor_descriptor" => ty.with_elem(Elem::Descriptor(dtype.scalar)),
                _ => ty,
            }
        };
        let types: Vec<Type> = listed.iter().zip(&dtypes).map(ty).collect();
        if types.iter().any(|ty| ty.is_tiled() && ty.shape.is_empty()) {
            return self.fail("invalid-shape", "a block has at least one dimension");
        }
        let Some(kind) = self.op_kind(op, &operands, &types, attributes)? else {
            return Ok(Object::None);
        };
        let values = self.builder().emit_all(kind, &operands, &[], &types);
        verify::op(&self.function, self.function.terminator(self.block))?;
        let mut made: Vec<_> = values
            .into_iter()
            .zip(dtypes)
            .map(|(value, dtype)| Object::Tensor(Tensor { value, dtype }))
            .collect();
        Ok(if let Object::Tuple(_) = results {
            Object::Tuple(made.into())
        } else {
            made.pop().unwrap_or(Object::None)
        })
    }

    /// Appends a reduction, a scan or a map, whose region calls `function`. The operands have one shape.
    fn combine(
        &mut self,
        op: &str,
        operands: &[Object],
        function: &Object<'a>,
        attributes: &[(Rc<str>, Object)],
    ) -> Evaluated<Object<'a>> {
        let inputs = self.tensors().broadcast(operands)?;
        let values: Vec<Value> = inputs.iter().map(|input| input.value).collect();
        let (Some(kind), Some(&first)) = (self.op_kind(op, &values, &[], attributes)?, inputs.first()) else {
            return self.fail("invalid-call", "there is nothing to combine");
        };
        let mut shape = self.ty(first).shape.clone();
        let mut pack = 1;
        let mut dtypes: Vec<Dtype> = inputs.iter().map(|input| input.dtype).collect();
        match kind {
            OpKind::MapElementwise { pack: count @ 1..=64 } => pack = count as usize,
            OpKind::Reduce { axis } if (axis as usize) < shape.len() => drop(shape.remove(axis as usize)),
            OpKind::Scan { .. } => {}
            _ => return self.fail("invalid-call", "the axis or the pack is out of range"),
        }
        let maps = matches!(kind, OpKind::MapElementwise { .. });
        let taken: Vec<Dtype> = if maps {
            dtypes.iter().flat_map(|&dtype| vec![dtype; pack]).collect()
        } else {
            dtypes.repeat(2)
        };
        let (region, arguments) = self
            .builder()
            .region(&taken.iter().map(|dtype| Type::scalar(dtype.elem())).collect::<Vec<_>>());
        self.in_block(region, |this| {
            let arguments: Vec<_> = arguments
                .into_iter()
                .zip(taken)
                .map(|(value, dtype)| Object::Tensor(Tensor { value, dtype }))
                .collect();
            let returned = this.call(function, arguments.into())?;
            let parts = if let Object::Tuple(parts) = &returned {
                &parts[..]
            } else {
                std::slice::from_ref(&returned)
            };
            let given: Vec<Tensor> = parts
                .iter()
                .map(|part| this.tensors().tensor(part))
                .collect::<Evaluated<_>>()?;
            if maps {
                dtypes = given.iter().step_by(pack).map(|tensor| tensor.dtype).collect();
            } else if !given
                .iter()
                .map(|tensor| tensor.dtype.elem())
                .eq(dtypes.iter().map(|dtype| dtype.elem()))
            {
                return this.site().mismatch(
                    &format!("`{function}` to return a scalar of each input's type"),
                    &returned,
                );
            }
            this.builder().append(
                OpKind::Yield,
                &given.iter().map(|tensor| tensor.value).collect::<Vec<_>>(),
            );
            Ok(())
        })?;
        let types: Vec<Type> = dtypes.iter().map(|dtype| Type::tensor(dtype.elem(), &shape)).collect();
        let results = self.builder().emit_all(kind, &values, &[region], &types);
        Ok(tuple_of(
            results
                .into_iter()
                .zip(dtypes)
                .map(|(value, dtype)| Tensor { value, dtype })
                .collect(),
        ))
    }

    fn hint(&mut self, tensor: Tensor, kind: &str, sizes: &[Object]) -> Evaluated<Object<'a>> {
        let shape = self.ty(tensor).shape.clone();
        if sizes.len() != shape.len().max(1) {
            return self.fail(
                "invalid-call",
                format!(
                    "this hint needs one number for each dimension of {}",
                    self.site().describe(&Object::Tensor(tensor))
                ),
            );
        }
        let limit = |axis: usize| {
            if kind == "divisibility" {
                1 << 30
            } else {
                shape.get(axis).copied().unwrap_or(1)
            }
        };
        let power =
            |(axis, size)| Ok((1 << self.site().constant_int(size)?.max(1).trailing_zeros().min(30)).min(limit(axis)));
        let powers: Shape = sizes.iter().enumerate().map(power).collect::<Evaluated<_>>()?;
        let mut hints = Hints {
            stated_at: Some(self.span),
            ..Hints::default()
        };
        *match kind {
            "divisibility" => &mut hints.divisibility,
            "contiguity" => &mut hints.contiguity,
            _ => &mut hints.constancy,
        } = powers;
        self.tensors().add_hints(tensor.value, &hints);
        Ok(Object::Tensor(tensor))
    }
}
