//! Those of Python's builtins, and of its strings' methods, that the library cannot write in Python.

use std::rc::Rc;

use super::{call::Arguments, dtype::Dtype, object::Object};
use crate::python::{Evaluated, Evaluator};

/// Each is the primitive of the same name.
pub(crate) const TEXT_METHODS: [&str; 9] = [
    "str.format",
    "str.lower",
    "str.upper",
    "str.strip",
    "str.startswith",
    "str.endswith",
    "str.split",
    "str.replace",
    "str.join",
];

impl<'a> Evaluator<'a> {
    pub(crate) fn builtin(
        &mut self,
        name: &str,
        Arguments { positional, named }: Arguments<'a>,
    ) -> Evaluated<Object<'a>> {
        let found = match (name, &positional[..]) {
            ("dict", []) => Some(self.record("dict", named)?),
            ("dict", [pairs]) => {
                let field = |pair: &Object<'a>| match pair.sequence()? {
                    [key, value] => Some((key.to_string().into(), value.clone())),
                    _ => None,
                };
                let fields: Option<Vec<_>> = match pairs {
                    Object::Record(_) => Some(self.fields(pairs)?),
                    _ => self.items(pairs)?.iter().map(field).collect(),
                };
                fields
                    .map(|fields| self.record("dict", [fields, named].concat()))
                    .transpose()?
            }
            ("str.format", [Object::Text(text), values @ ..]) => format_text(text, values, &named),
            _ if !named.is_empty() => None,
            (_, [Object::Text(text), others @ ..]) if TEXT_METHODS.contains(&name) => text_method(name, text, others),
            (_, arguments) => self.function_of_values(name, arguments)?,
        };
        let Some(found) = found else {
            let given: Vec<_> = positional
                .iter()
                .map(|argument| self.site().describe(argument))
                .collect();
            let given = if given.is_empty() {
                "no arguments".into()
            } else {
                given.join(" and ")
            };
            return self.fail(
                "invalid-call",
                format!("`{}` cannot take {given}", name.trim_start_matches('_')),
            );
        };
        self.bounded(found)
    }

    /// `None` if the function does not take such arguments.
    fn function_of_values(&mut self, name: &str, arguments: &[Object<'a>]) -> Evaluated<Option<Object<'a>>> {
        Ok(match (name, arguments) {
            ("constexpr", [value]) => Some(value.clone()),
            ("jit", [Object::Function(function)]) => Some(Object::Function(Rc::new(super::object::Definition {
                jitted: true,
                ..(**function).clone()
            }))),
            ("len", [Object::Text(text)]) => Some(Object::Int(text.chars().count() as i128)),
            ("len", [value]) => value.sequence().map(|items| Object::Int(items.len() as i128)),
            ("int", [Object::Text(text)]) => text.trim().parse().ok().map(Object::Int),
            ("int", [value]) => value
                .integer()
                .or(value
                    .number()
                    .filter(|value| value.is_finite())
                    .map(|value| value as i128))
                .map(Object::Int),
            ("float", [Object::Text(text)]) => text.trim().parse().ok().map(Object::Float),
            ("float", [value]) => value.number().map(Object::Float),
            ("bool", [value]) => Some(Object::Bool(self.truth(value)?)),
            // Host code finds Triton's type for one of PyTorch's by its name.
            ("str", [Object::Dtype(dtype)]) if self.host_calls.is_some() && !dtype.is_fp8() => {
                Some(Object::Text(format!("torch.{}", dtype.names().0).into()))
            }
            ("str", [value]) => Some(Object::Text(value.to_string().into())),
            ("tuple" | "list", []) => Some(Object::Tuple(Rc::new([]))),
            ("tuple" | "list", [items]) => Some(Object::Tuple(self.items(items)?.into())),
            ("dtype", [Object::Text(name)]) => Dtype::from_name(name).map(Object::Dtype),
            ("isinstance", [value, class]) => is_instance(value, class).map(Object::Bool),
            ("hasattr", [Object::Module(module), Object::Text(name)]) if !module.starts_with("triton") => {
                self.attribute(&arguments[0], name).map(|_| Some(Object::Bool(true)))?
            }
            // Here a number may be used as a tensor, but it must not be mistaken for one.
            ("hasattr", [owner, _]) if owner.number().is_some() => Some(Object::Bool(false)),
            ("hasattr", [owner, Object::Text(name)]) => Some(Object::Bool(self.find_attribute(owner, name)?.is_some())),
            ("getattr", [owner, Object::Text(name)]) => Some(self.attribute(owner, name)?),
            ("getattr", [owner, Object::Text(name), default]) => {
                Some(self.find_attribute(owner, name)?.unwrap_or_else(|| default.clone()))
            }
            ("_module", [Object::Text(name)]) => Some(Object::Module(name.clone())),
            ("_bound", [function, first]) => Some(function.bound_to(first)),
            ("_replaced", [Object::Record(record), changes]) => {
                let changes = self.fields(changes)?;
                let known = changes.iter().all(|(name, _)| record.get(name).is_some());
                let set = |record: Object<'a>, (name, value): (Rc<str>, _)| record.with_field(&name, value);
                known.then(|| changes.into_iter().fold(arguments[0].clone(), set))
            }
            ("_real", [Object::Text(function), value]) => {
                value.number().map(|value| Object::Float(real(function, value)))
            }
            _ => None,
        })
    }
}

fn text_method<'a>(name: &str, text: &str, arguments: &[Object]) -> Option<Object<'a>> {
    let of = |text: &str| Object::Text(text.into());
    Some(match (name, arguments) {
        ("str.lower", []) => of(&text.to_lowercase()),
        ("str.upper", []) => of(&text.to_uppercase()),
        ("str.strip", []) => of(text.trim()),
        ("str.startswith", [Object::Text(part)]) => Object::Bool(text.starts_with(&**part)),
        ("str.endswith", [Object::Text(part)]) => Object::Bool(text.ends_with(&**part)),
        ("str.split", []) => Object::Tuple(text.split_whitespace().map(of).collect()),
        ("str.split", [Object::Text(gap)]) if !gap.is_empty() => Object::Tuple(text.split(&**gap).map(of).collect()),
        ("str.join", [Object::Tuple(items)]) if text.len() * items.len() <= MOST_TEXT_BYTES => {
            let parts = items
                .iter()
                .map(|item| matches!(item, Object::Text(_)).then(|| item.to_string()));
            of(&parts.collect::<Option<Vec<_>>>()?.join(text))
        }
        ("str.replace", [Object::Text(old), Object::Text(new)]) if text.len() * new.len() <= MOST_TEXT_BYTES => {
            of(&text.replace(&**old, new))
        }
        _ => return None,
    })
}

/// A bound on a string while it is being made, well above the one on the finished constant.
const MOST_TEXT_BYTES: usize = 1 << 24;

/// `text.format(..)`, for fields that have no format of their own.
fn format_text<'a>(text: &str, values: &[Object], named: &[(Rc<str>, Object)]) -> Option<Object<'a>> {
    let mut made = String::new();
    let mut rest = text;
    let mut unnumbered = values.iter();
    while let Some(at) = rest.find(['{', '}']).filter(|_| made.len() <= MOST_TEXT_BYTES) {
        let (brace, after) = rest[at..].split_at(1);
        made.push_str(&rest[..at]);
        if let Some(after) = after.strip_prefix(brace) {
            made.push_str(brace);
            rest = after;
            continue;
        }
        let field;
        (field, rest) = after.split_once('}').filter(|_| brace == "{")?;
        let value = match field.parse::<usize>() {
            Ok(position) => values.get(position),
            Err(_) if field.is_empty() => unnumbered.next(),
            Err(_) => named.iter().find(|(name, _)| **name == *field).map(|(_, value)| value),
        };
        made.push_str(&value?.to_string());
    }
    Some(Object::Text((made + rest).into()))
}

fn is_instance<'a>(value: &Object<'a>, class: &Object<'a>) -> Option<bool> {
    Some(match class {
        Object::Tuple(classes) => classes
            .iter()
            .map(|class| is_instance(value, class))
            .collect::<Option<Vec<_>>>()?
            .contains(&true),
        Object::Primitive("tensor") => value.is_tensor(),
        // Triton unwraps a constexpr before it asks.
        Object::Primitive("constexpr") => false,
        Object::Primitive("int") => value.integer().is_some(),
        Object::Primitive("bool") => matches!(value, Object::Bool(_)),
        Object::Primitive("float") => matches!(value, Object::Float(_)),
        Object::Primitive("str") => matches!(value, Object::Text(_)),
        Object::Primitive("tuple" | "list") => value.sequence().is_some(),
        Object::Primitive("dtype") => matches!(value, Object::Dtype(_) | Object::BlockType(..)),
        Object::Function(maker) if &maker.syntax.name == "pointer_type" => {
            matches!(value, Object::Dtype(dtype) if dtype.pointer)
        }
        Object::Function(maker) if &maker.syntax.name == "block_type" => matches!(value, Object::BlockType(..)),
        Object::Class(class) => value
            .class()
            .is_some_and(|own| own.lineage().any(|own| *own == **class)),
        Object::Text(kind) => matches!(value, Object::Record(record) if record.kind == *kind),
        _ => return None,
    })
}

/// The functions of Python's `math` module.
fn real(function: &str, value: f64) -> f64 {
    match function {
        "log" => libm::log(value),
        "log2" => libm::log2(value),
        "log10" => libm::log10(value),
        "exp" => libm::exp(value),
        "sin" => libm::sin(value),
        "cos" => libm::cos(value),
        _ => value.sqrt(),
    }
}
