//! `owner.name`, for modules, types, tensors and records.

use super::{
    builtins::TEXT_METHODS,
    dtype::Dtype,
    globals::UNBOUND_NAME,
    object::{Object, Tensor},
    primitives,
};
use crate::ir::Scalar;
use crate::python::{Evaluated, Evaluator, python_names};

const TRITON_MODULES: [&str; 14] = [
    "profiler",
    "language",
    "core",
    "standard",
    "math",
    "random",
    "extra",
    "cuda",
    "hip",
    "libdevice",
    "target_info",
    "runtime",
    "gdc",
    "testing",
];
const EXPERIMENTAL: &str = "triton.experimental";
const INDUCTOR_HELPERS: &str = "torch._inductor.runtime.triton_helpers";

/// Whether a module's text must come from the caller. PyTorch's is vast and dynamic, so only its kernels are read.
pub(crate) fn is_foreign(module: &str) -> bool {
    !matches!(
        module.split('.').next(),
        Some("triton" | "math" | "os" | "itertools" | "collections" | "importlib")
    ) && module != "torch"
}

/// The name in `triton.language` that `name` is one slip of the hand away from.
fn misspelt(name: &str) -> Option<&'static str> {
    let mut known = python_names().map(|(known, _)| known);
    known.find(|known| strsim::damerau_levenshtein(known, name) == 1)
}

impl<'a> Evaluator<'a> {
    pub(crate) fn attribute(&mut self, owner: &Object<'a>, name: &str) -> Evaluated<Object<'a>> {
        if let Some(found) = self.find_attribute(owner, name)? {
            return Ok(found);
        }
        match owner {
            Object::Module(module)
                if &**module == "triton.language"
                    && let Some(meant) = misspelt(name) =>
            {
                let error = self.fail(
                    "unsupported",
                    format!("`{module}.{name}` does not exist, or is not supported"),
                );
                error
                    .map_err(|error| Box::new(error.note(format!("did you mean `{meant}`?")).field(UNBOUND_NAME, name)))
            }
            Object::Module(module) if module.split('.').next() == Some("triton") => self.fail(
                "unsupported",
                format!("`{module}.{name}` does not exist, or is not supported"),
            ),
            Object::Module(module) if !is_foreign(module) || self.module_file(module).is_none() => {
                let advice = "paste its definition into this file or, on the command line, give the module's folder with `--python-path`";
                let error = self.fail(
                    "missing-module",
                    format!("`{name}` comes from the module `{module}`, which cannot be seen from here"),
                );
                error.map_err(|error| Box::new(error.note(advice)))
            }
            _ => self.fail(
                "undefined-name",
                format!("{} has no attribute `{name}`", self.site().describe(owner)),
            ),
        }
    }

    pub(crate) fn find_attribute(&mut self, owner: &Object<'a>, name: &str) -> Evaluated<Option<Object<'a>>> {
        Ok(match owner {
            Object::Module(module) => match self.own_member(module, name)? {
                None if is_foreign(module) || (&**module == "torch" && name == "_inductor") => {
                    let inner = if module.is_empty() {
                        name.into()
                    } else {
                        format!("{module}.{name}")
                    };
                    (INDUCTOR_HELPERS.starts_with(&inner) || self.module_file(&inner).is_some())
                        .then(|| Object::Module(inner.into()))
                }
                found => found,
            },
            Object::Tensor(tensor) => self.tensor_attribute(*tensor, name)?,
            Object::Dtype(_) | Object::BlockType(..) if name == "with_element_ty" => self
                .library_member("_with_element_ty")?
                .map(|method| method.bound_to(owner)),
            Object::Dtype(_) | Object::BlockType(..) if name == "value" => Some(owner.clone()),
            Object::Dtype(dtype) => type_attribute(*dtype, None, name),
            Object::BlockType(_, ty) if name == "layout" && self.gluon.is_some() => Some(self.layout_of_type(ty)?),
            Object::BlockType(dtype, ty) => type_attribute(*dtype, Some(&ty.shape), name),
            Object::Record(record) if let Some(field) = record.get(name) => Some(field.clone()),
            Object::Record(record) => match self.instance_attribute(owner, name)? {
                None if name == "value" => Some(owner.clone()),
                None => self
                    .library_member(&format!("_{}_{name}", record.kind))?
                    .map(|method| method.bound_to(owner)),
                found => found,
            },
            Object::Class(class) => self.class_attribute(class, name)?,
            // A constexpr is its own value here.
            _ if name == "value" => Some(owner.clone()),
            Object::Text(_) => {
                let method = TEXT_METHODS
                    .into_iter()
                    .find(|method| method.strip_prefix("str.") == Some(name));
                method.map(|method| Object::Primitive(method).bound_to(owner))
            }
            Object::Function(_) if name == "fn" => Some(owner.clone()),
            Object::Int(_) if name == "bit_length" => self
                .library_member("_int_bit_length")?
                .map(|method| method.bound_to(owner)),
            Object::Bool(_) | Object::Int(_) | Object::Float(_) if name == "dtype" => owner.dtype().map(Object::Dtype),
            Object::Bool(_) | Object::Int(_) | Object::Float(_) => self.method_of(owner, name)?,
            _ => None,
        })
    }

    /// The members of the modules that are built in.
    pub(crate) fn known_member(&mut self, module: &str, name: &str) -> Evaluated<Option<Object<'a>>> {
        let root = module.split('.').next().unwrap_or_default();
        let external = || Some(Object::External(name.into()));
        Ok(match (root, name) {
            _ if module.starts_with(EXPERIMENTAL) => self.experimental_member(module, name)?,
            ("triton", "experimental") => Some(Object::Module(EXPERIMENTAL.into())),
            ("triton", "__version__") => self.library_member(name)?,
            // Of the library's private names, only those that Triton has too.
            ("triton", _) if name.starts_with('_') => self.library_member(&format!("_triton{name}"))?,
            _ if name.starts_with('_') => None,
            ("triton", _) if module.ends_with(".libdevice") => external(),
            ("triton", _) if TRITON_MODULES.contains(&name) => Some(Object::Module(format!("{module}.{name}").into())),
            ("triton", "jit" | "constexpr" | "tensor" | "dtype" | "tuple") => {
                primitives::find(name).or(Some(Object::Primitive("jit")))
            }
            ("triton", _) if let Some(dtype) = Dtype::from_name(name).filter(|dtype| dtype.names().0 == name) => {
                Some(Object::Dtype(dtype))
            }
            ("triton", _) => {
                self.check_triton_member(name)?;
                // Before Triton 3.0, `tl.math` was libdevice.
                self.library_member(name)?
                    .or_else(|| external().filter(|_| module.ends_with(".math")))
            }
            ("torch", _)
                if module == root
                    && self.host_calls.is_some()
                    && let Some(member) = self.torch_member(name)? =>
            {
                Some(member)
            }
            (_, _) if !is_foreign(module) => self.library_member(&format!("_{module}_{name}"))?,
            (_, "libdevice" | "math") if module == INDUCTOR_HELPERS => {
                Some(Object::Module(format!("triton.language.{name}").into()))
            }
            _ if module == INDUCTOR_HELPERS => self.library_member(&format!("_inductor_{name}"))?,
            _ => None,
        })
    }

    /// A library function is a method of its first argument.
    fn method_of(&mut self, owner: &Object<'a>, name: &str) -> Evaluated<Option<Object<'a>>> {
        let function = match name {
            _ if name.starts_with('_') => None,
            "to" => self.library_member("cast")?,
            _ => self.library_member(name)?,
        };
        Ok(function
            .filter(|function| matches!(function, Object::Function(_)))
            .map(|function| function.bound_to(owner)))
    }

    fn tensor_attribute(&mut self, tensor: Tensor, name: &str) -> Evaluated<Option<Object<'a>>> {
        let ty = self.ty(tensor);
        let owner = Object::Tensor(tensor);
        Ok(Some(match name {
            "type" if ty.is_tensor() => Object::BlockType(tensor.dtype, ty.clone().into()),
            "dtype" | "type" => Object::Dtype(tensor.dtype),
            "shape" => Object::of_shape(&ty.shape),
            "numel" => Object::Int(ty.count().into()),
            "_is_block_pointer" => Object::Bool(ty.is_tiled()),
            "T" => {
                return self
                    .attribute(&owner, "trans")
                    .and_then(|trans| self.call(&trans, Vec::new().into()))
                    .map(Some);
            }
            _ => return self.method_of(&owner, name),
        }))
    }
}

fn type_attribute<'a>(dtype: Dtype, shape: Option<&[u32]>, name: &str) -> Option<Object<'a>> {
    let format = dtype.scalar.float_format().filter(|_| dtype.is_float());
    let answer = |object: Object<'a>| Some(Object::Primitive("constexpr").bound_to(&object));
    let holds = match name {
        "scalar" => return Some(Object::Dtype(dtype)),
        "element_ty" => return Some(Object::Dtype(if shape.is_some() { dtype } else { dtype.pointee() })),
        "shape" => return Some(Object::of_shape(shape.unwrap_or_default())),
        "numel" => return Some(Object::Int(shape.unwrap_or_default().iter().product::<u32>().into())),
        "name" => return Some(Object::Text(dtype.to_string().into())),
        "_ir_name" => return Some(Object::Text(dtype.scalar.name().into())),
        "primitive_bitwidth" => return Some(Object::Int(dtype.bits().into())),
        "itemsize" => return Some(Object::Int((dtype.bits() / 8).into())),
        "int_signedness" => return dtype.is_int().then(|| Object::Int(dtype.unsigned.into())),
        "kind" => return answer(Object::Int(dtype.kind().into())),
        "nbytes" => {
            return Some(Object::Int(
                (shape?.iter().product::<u32>() * (dtype.bits() / 8)).into(),
            ));
        }
        "int_bitwidth" => return dtype.is_int().then(|| Object::Int(dtype.bits().into())),
        "fp_mantissa_width" => return format.map(|format| Object::Int(format.mantissa_bits.into())),
        "exponent_bias" => return format.map(|format| Object::Int(format.bias.into())),
        "get_int_min_value" if dtype.is_int() => return answer(Object::Int(*dtype.range().start())),
        "get_int_max_value" if dtype.is_int() => return answer(Object::Int(*dtype.range().end())),
        "get_block_shapes" => return answer(Object::of_shape(shape?)),
        "is_block" => shape.is_some(),
        "is_ptr" => dtype.pointer,
        "is_floating" => dtype.is_float(),
        "is_standard_floating" => dtype.is_float() && !dtype.is_fp8(),
        "is_fp8" => dtype.is_fp8(),
        "is_int" => dtype.is_int(),
        "is_int_signed" => dtype.is_int() && !dtype.unsigned,
        "is_int_unsigned" => dtype.is_int() && dtype.unsigned,
        "is_bool" => dtype.is_int() && dtype.scalar == Scalar::I1,
        "is_fp8e4b15" | "is_const" => false,
        _ => Dtype::from_name(name.strip_prefix("is_")?)? == dtype,
    };
    answer(Object::Bool(holds))
}
