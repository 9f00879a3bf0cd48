//! A place in a kernel, and how errors there speak of its values.

use super::object::Object;
use crate::{
    Diagnostic, Span,
    ir::{Encoding, Function},
    python::Evaluated,
};

/// All that code needs if it only reads values and may refuse them.
#[derive(Clone, Copy)]
pub(crate) struct Site<'f> {
    /// The function that any run-time values belong to.
    pub function: &'f Function,
    pub span: Span,
    pub is_gluon: bool,
}

impl Site<'_> {
    pub(crate) fn fail<T>(&self, code: &'static str, message: impl Into<String>) -> Evaluated<T> {
        Err(Box::new(Diagnostic::error(code, self.span, message)))
    }

    pub(crate) fn describe(&self, object: &Object) -> String {
        match object {
            Object::Tensor(tensor) if self.function.ty(tensor.value).shape.is_empty() => {
                format!("a run-time {}", tensor.dtype)
            }
            Object::Tensor(tensor) => {
                let ty = self.function.ty(tensor.value);
                let layout = match ty.encoding.as_deref() {
                    Some(Encoding::Named(layout)) => format!(" in `{layout}`"),
                    None if self.is_gluon => " in `AutoLayout()`".into(),
                    _ => String::new(),
                };
                format!("a tensor of {}{:?}{layout}", tensor.dtype, ty.shape)
            }
            Object::Text(text) => format!("the string {text:?}"),
            _ => format!("`{object}`"),
        }
    }

    pub(crate) fn mismatch<T>(&self, wanted: &str, found: &Object) -> Evaluated<T> {
        self.fail(
            "type-mismatch",
            format!("expected {wanted}, found {}", self.describe(found)),
        )
    }

    pub(crate) fn not_constant<T>(&self, wanted: &str, found: &Object) -> Evaluated<T> {
        let hint = "a parameter or a variable is a constant only if it is annotated `: tl.constexpr`";
        self.mismatch(wanted, found).map_err(|error| {
            if found.is_tensor() {
                Box::new(error.note(hint))
            } else {
                error
            }
        })
    }

    pub(crate) fn no_operator<T>(&self, symbol: &str, a: &Object, b: &Object) -> Evaluated<T> {
        self.fail(
            "type-mismatch",
            format!(
                "`{symbol}` is not defined between {} and {}",
                self.describe(a),
                self.describe(b)
            ),
        )
    }

    pub(crate) fn constant_int(&self, object: &Object) -> Evaluated<i128> {
        object
            .integer()
            .map_or_else(|| self.not_constant("a constant integer", object), Ok)
    }
}
