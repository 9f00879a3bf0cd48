//! Calls of `libdevice`: an op of the IR where there is one, and otherwise a function of the library.

use super::{
    dtype::Dtype,
    object::{Object, Tensor},
};
use crate::ir::{Elementwise, MathFn, OpKind};
use crate::python::{Evaluated, Evaluator};

impl<'a> Evaluator<'a> {
    /// The library's stand-in for a function. One that is named for a rounding is given that as its first argument.
    fn composed(&mut self, name: &str) -> Evaluated<Option<Object<'a>>> {
        let own = self.library_member(&format!("_libdevice_{name}"))?;
        let (None, Some((stem, mode @ ("rn" | "rz" | "rd" | "ru")))) = (&own, name.rsplit_once('_')) else {
            return Ok(own);
        };
        Ok(self
            .library_member(&format!("_rounded_{stem}"))?
            .map(|function| function.bound_to(&Object::Text(mode.into()))))
    }

    /// `libdevice.name(..)`: the function of that name whose operands have the arguments' types.
    pub(crate) fn external(&mut self, name: &str, arguments: &[Object<'a>]) -> Evaluated<Object<'a>> {
        let mut operands = self.tensors().broadcast(arguments)?;
        let mut found = find_external(name, &operands);
        // A Python number may take the other arguments' type.
        if found.is_none() && arguments.len() > 1 && !arguments.iter().all(Object::is_tensor) {
            operands = self.tensors().promote(name, arguments, false)?;
            found = find_external(name, &operands);
        }
        let Some((op, dtype)) = found else {
            // Floats that are too narrow would only fail deeper in the library, with a worse message.
            let is_wide = operands
                .iter()
                .all(|operand| operand.dtype.bits() >= 32 && !operand.dtype.pointer);
            if is_wide && let Some(composed) = self.composed(name)? {
                return self.call(
                    &composed,
                    Vec::from_iter(operands.into_iter().map(Object::Tensor)).into(),
                );
            }
            let types: Vec<_> = operands.iter().map(|operand| operand.dtype.to_string()).collect();
            let error = self.fail(
                "unsupported",
                format!(
                    "`libdevice.{name}` of ({}) does not exist, or is not supported",
                    types.join(", ")
                ),
            );
            return error.map_err(|error| {
                Box::new(error.note("libdevice's functions take fp32 or fp64; convert narrower floats first"))
            });
        };
        let values = operands.iter().map(|operand| operand.value).collect::<Vec<_>>();
        let ty = self.ty(operands[0]).with_elem(dtype.elem());
        let result = Object::Tensor(Tensor {
            value: self.builder().emit(OpKind::Elementwise(op), &values, ty),
            dtype,
        });
        let is_test =
            matches!(op, Elementwise::Math(function) if function.is_predicate() && function != MathFn::SignBit);
        if is_test {
            self.tensors().boolean(&result).map(Object::Tensor)
        } else {
            Ok(result)
        }
    }
}

/// Python's names lack the letters with which libdevice tells types apart.
fn find_external(name: &str, operands: &[Tensor]) -> Option<(Elementwise, Dtype)> {
    let first = operands
        .first()
        .filter(|_| operands.iter().all(|operand| !operand.dtype.pointer))?
        .dtype;
    let symbols = match name {
        "fast_dividef" => vec!["fast_fdividef".into()],
        "fma_rn" => vec!["fmaf_rn".into(), name.into()],
        "mulhi" if first.unsigned => vec!["umulhi".into(), "umul64hi".into()],
        _ => ["{}f", "{}", "{}d", "{}ll", "f{}f", "f{}", "d{}", "ll{}", "{}if", "{}i"]
            .map(|form| form.replace("{}", name))
            .to_vec(),
    };
    let mut known = symbols
        .iter()
        .filter_map(|symbol| MathFn::from_symbol(&format!("__nv_{symbol}"), first.scalar));
    let found = known.find(|found| {
        found
            .operands
            .iter()
            .copied()
            .eq(operands.iter().map(|operand| operand.dtype.scalar))
    })?;
    // Triton gives even `float2uint_rz` and `float_as_uint` a signed result.
    let unsigned = name == "mulhi" && first.unsigned;
    Some((
        found.op,
        Dtype {
            unsigned,
            ..Dtype::of(found.result)
        },
    ))
}
