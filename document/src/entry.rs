//! What stands in an argument's field: a type, or a constant.

use std::fmt;

use serde::{Deserialize, Serialize};
use tilescope_core::{Constant, Specialization};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    /// As a signature spells it: `*fp16`, `i32`.
    Type(String),
    Constant(Constant),
}

impl Entry {
    /// Reads what the user typed. A `tl.constexpr` always takes a constant. Any other argument takes a type, or a literal
    /// that fixes it, as Triton fixes a stride of 1. An empty field gives `None`.
    pub fn read(typed: &str, declared_constexpr: bool) -> Option<Self> {
        let typed = typed.trim();
        if typed.is_empty() {
            return None;
        }
        Some(match literal(typed) {
            Some(constant) => Self::Constant(constant),
            None if declared_constexpr => Self::Constant(Constant::Python {
                python: dtype_expression(typed).unwrap_or_else(|| typed.to_owned()),
            }),
            None => Self::Type(typed.to_owned()),
        })
    }

    /// A parameter's entry in a specialisation.
    pub(crate) fn of(name: &str, specialization: &Specialization) -> Option<Self> {
        let constant = specialization.constants.get(name).cloned().map(Self::Constant);
        constant.or_else(|| specialization.signature.get(name).cloned().map(Self::Type))
    }

    pub(crate) fn add_to(&self, name: &str, specialization: &mut Specialization) {
        match self {
            Self::Type(ty) => drop(specialization.signature.insert(name.to_owned(), ty.clone())),
            Self::Constant(value) => drop(specialization.constants.insert(name.to_owned(), value.clone())),
        }
    }

    /// Whether this is the type of a pointer or an integer, or of a tuple, which may hold them.
    pub(crate) fn may_be_divisible(&self) -> bool {
        let Self::Type(ty) = self else { return false };
        ty.starts_with(['*', 'i', 'u']) || ty.ends_with(')')
    }
}

fn literal(text: &str) -> Option<Constant> {
    match text {
        "None" => Some(Constant::None),
        "True" => Some(Constant::Bool(true)),
        "False" => Some(Constant::Bool(false)),
        // Python writes some numbers that JSON does not, such as `.5` and `1.`.
        _ => serde_json::from_str(text).ok().or_else(|| {
            text.parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .map(Constant::Float)
        }),
    }
}

/// `tl.float16` for `fp16`, which is how the form's other fields spell it.
fn dtype_expression(text: &str) -> Option<String> {
    let kinds = [("fp", "float"), ("bf", "bfloat"), ("i", "int"), ("u", "uint")];
    kinds.into_iter().find_map(|(short, long)| {
        let name = format!("{long}{}", text.strip_prefix(short)?);
        text[short.len()..]
            .starts_with(|c: char| c.is_ascii_digit())
            .then(|| format!("tl.{name}"))
    })
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(ty) => f.write_str(ty),
            Self::Constant(value) => f.write_str(&spell(value)),
        }
    }
}

/// A constant as Python spells it.
fn spell(constant: &Constant) -> String {
    match constant {
        Constant::None => "None".to_owned(),
        Constant::Bool(true) => "True".to_owned(),
        Constant::Bool(false) => "False".to_owned(),
        Constant::Python { python } => python.clone(),
        Constant::List(items) => format!("[{}]", items.iter().map(spell).collect::<Vec<_>>().join(", ")),
        other => serde_json::to_string(other).expect("numbers and strings have a JSON form"),
    }
}
