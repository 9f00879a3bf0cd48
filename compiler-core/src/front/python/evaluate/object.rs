//! What an expression evaluates to.

use std::{fmt, rc::Rc};

use ruff_python_ast::{ExprLambda, Stmt, StmtFunctionDef};

use super::{class::Class, closure::Closure, dtype::Dtype, statement::last_name};
use crate::ir::{Shape, Type, Value, shape_fault};
use crate::python::{Evaluated, Evaluator, gluon, sources::File};

/// The most objects in a tuple, those in its tuples included, and the most bytes in a string.
pub(crate) const MAX_ITEMS: usize = 1 << 14;
const MAX_TUPLE_DEPTH: usize = 32;
/// The kind of the records that are tuples too.
pub(crate) const NAMED_TUPLE: &str = "namedtuple";

/// Where a name is looked up, once it is not a local.
#[derive(Clone)]
pub(crate) struct Place<'a> {
    pub file: &'a File<'a>,
    /// The host functions around this place, outermost first.
    pub within: Rc<[&'a StmtFunctionDef]>,
    /// Set within a definition that a running function made.
    pub closure: Option<Rc<Closure<'a>>>,
}

impl<'a> Place<'a> {
    pub(crate) fn top(file: &'a File<'a>) -> Self {
        Self {
            file,
            within: Rc::new([]),
            closure: None,
        }
    }

    pub(crate) fn statements(&self) -> &'a [Stmt] {
        self.file.parsed().unwrap_or_default()
    }
}

#[derive(Clone)]
pub(crate) struct Definition<'a> {
    pub place: Place<'a>,
    pub syntax: &'a StmtFunctionDef,
    pub jitted: bool,
}

impl Definition<'_> {
    pub(crate) fn has_decorator(&self, name: &str) -> bool {
        self.syntax
            .decorator_list
            .iter()
            .any(|decorator| last_name(&decorator.expression) == name)
    }
}

/// A run-time value: a scalar, a block, a block pointer or a descriptor's handle.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Tensor {
    pub value: Value,
    pub dtype: Dtype,
}

/// Named fields. The library gives each kind its methods, as functions named `_KIND_METHOD`.
#[derive(Clone, PartialEq)]
pub(crate) struct Record<'a> {
    pub kind: Rc<str>,
    /// The user's class that it is an instance of.
    pub class: Option<Rc<Class<'a>>>,
    pub names: Vec<Rc<str>>,
    pub values: Rc<[Object<'a>]>,
}

impl<'a> Record<'a> {
    pub(crate) fn get(&self, name: &str) -> Option<&Object<'a>> {
        self.names
            .iter()
            .rposition(|own| **own == *name)
            .map(|at| &self.values[at])
    }
}

#[derive(Clone, PartialEq)]
pub(crate) enum Object<'a> {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Rc<str>),
    /// A tuple or a list.
    Tuple(Rc<[Object<'a>]>),
    Record(Rc<Record<'a>>),
    Slice([Option<i64>; 3]),
    Dtype(Dtype),
    /// A tensor's type, with its layout in Gluon. The library also has the types of its handles in this form.
    BlockType(Dtype, Rc<Type>),
    Tensor(Tensor),
    Module(Rc<str>),
    Function(Rc<Definition<'a>>),
    Class(Rc<Class<'a>>),
    Lambda(Lambda<'a>),
    Primitive(&'static str),
    /// A function of `libdevice`.
    External(Rc<str>),
    /// A callable and its first argument.
    Method(Rc<[Object<'a>; 2]>),
    /// A name that may not be read, with the reason. An empty one says that an error was reported for it.
    Unusable(Rc<str>),
}

#[derive(Clone)]
pub(crate) struct Lambda<'a>(pub Rc<Place<'a>>, pub &'a ExprLambda);

impl PartialEq for Lambda<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.1, other.1)
    }
}

impl PartialEq for Definition<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.syntax, other.syntax)
    }
}

impl<'a> Object<'a> {
    pub(crate) fn integer(&self) -> Option<i128> {
        match *self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        if let Self::Float(value) = *self {
            Some(value)
        } else {
            self.integer().map(|value| value as f64)
        }
    }

    /// The type of a tensor, or the one that a number would take.
    pub(crate) fn dtype(&self) -> Option<Dtype> {
        match *self {
            Self::Tensor(tensor) => Some(tensor.dtype),
            Self::Bool(_) => Some(Dtype::BOOL),
            Self::Int(value) => Dtype::of_int(value),
            Self::Float(value) => Some(Dtype::of_float(value)),
            _ => None,
        }
    }

    pub(crate) fn is_tensor(&self) -> bool {
        matches!(self, Self::Tensor(_))
    }

    pub(crate) fn class(&self) -> Option<&Rc<Class<'a>>> {
        if let Self::Record(record) = self {
            record.class.as_ref()
        } else {
            None
        }
    }

    /// The value that stands for it in the IR: a tensor's own, or the handle of a descriptor or a buffer.
    pub(crate) fn handle(&self) -> Option<Value> {
        match self {
            Self::Tensor(tensor) => Some(tensor.value),
            Self::Record(record) => record.get("handle")?.handle(),
            _ => None,
        }
    }

    /// The items of a tuple or a named tuple.
    pub(crate) fn sequence(&self) -> Option<&[Self]> {
        match self {
            Self::Tuple(items) => Some(items),
            Self::Record(record) if &*record.kind == NAMED_TUPLE => Some(&record.values),
            _ => None,
        }
    }

    /// This function as a method of `owner`.
    pub(crate) fn bound_to(&self, owner: &Self) -> Self {
        Self::Method(Rc::new([self.clone(), owner.clone()]))
    }

    /// A record with one field set or added.
    pub(crate) fn with_field(&self, name: &str, value: Self) -> Self {
        let Self::Record(record) = self else {
            return self.clone();
        };
        let mut names = record.names.clone();
        let mut values = record.values.to_vec();
        match names.iter().rposition(|own| **own == *name) {
            Some(at) => values[at] = value,
            None => {
                names.push(name.into());
                values.push(value);
            }
        }
        Self::Record(Rc::new(Record {
            names,
            values: values.into(),
            ..(**record).clone()
        }))
    }

    pub(crate) fn parts(&self) -> &[Self] {
        match self {
            Self::Tuple(items) => items,
            Self::Record(record) => &record.values,
            Self::Method(pair) => &pair[..],
            _ => &[],
        }
    }

    /// The same kind of container, holding `parts`.
    pub(crate) fn with_parts(&self, parts: Vec<Self>) -> Self {
        match self {
            Self::Tuple(_) => Self::Tuple(parts.into()),
            Self::Record(record) => Self::Record(Rc::new(Record {
                values: parts.into(),
                ..(**record).clone()
            })),
            Self::Method(_) => Self::Method(Rc::new([parts[0].clone(), parts[1].clone()])),
            _ => self.clone(),
        }
    }

    /// The run-time values in it, in order.
    pub(crate) fn values(&self) -> Vec<Value> {
        if let Self::Tensor(tensor) = self {
            vec![tensor.value]
        } else {
            self.parts().iter().flat_map(Self::values).collect()
        }
    }

    /// The same, but with the next of `values` for each of its own.
    pub(crate) fn with_values(&self, values: &mut impl Iterator<Item = Value>) -> Self {
        match *self {
            Self::Tensor(tensor) => Self::Tensor(Tensor {
                value: values.next().expect("one value for each"),
                ..tensor
            }),
            _ => self.with_parts(self.parts().iter().map(|part| part.with_values(values)).collect()),
        }
    }

    /// How many objects it is made of, and how deep they nest.
    pub(crate) fn extent(&self) -> (usize, usize) {
        let own = if let Self::Text(text) = self {
            1 + text.len() / 16
        } else {
            1
        };
        self.parts()
            .iter()
            .map(Self::extent)
            .fold((own, 0), |(count, depth), part| (count + part.0, depth.max(part.1 + 1)))
    }

    pub(crate) fn of_shape(shape: &[u32]) -> Self {
        Self::Tuple(shape.iter().map(|&size| Self::Int(size.into())).collect())
    }
}

/// As Python's `str` has it.
impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) | Self::Module(text) | Self::External(text) => f.write_str(text),
            Self::Tuple(items) => write!(
                f,
                "[{}]",
                items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
            ),
            Self::Record(_) if let Some(text) = gluon::objects::layout_text(self, false) => f.write_str(&text),
            Self::Record(record) => f.write_str(record.class.as_ref().map_or(&*record.kind, |class| class.name())),
            Self::Class(class) => f.write_str(class.name()),
            Self::Dtype(dtype) | Self::Tensor(Tensor { dtype, .. }) => write!(f, "{dtype}"),
            Self::BlockType(dtype, ty) => write!(f, "{dtype}{:?}", ty.shape),
            Self::Function(function) => f.write_str(&function.syntax.name),
            Self::Primitive(name) => f.write_str(name),
            Self::Slice(_) => f.write_str("slice"),
            Self::Lambda(_) | Self::Method(_) => f.write_str("function"),
            Self::Unusable(_) => f.write_str("undefined"),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(crate) fn ty(&self, tensor: Tensor) -> &Type {
        self.function.ty(tensor.value)
    }

    /// Whether one may take the other's place at run time: they differ in nothing but their values.
    pub(crate) fn same_type(&self, a: &Object<'a>, b: &Object<'a>) -> bool {
        match (a, b) {
            (Object::Tensor(a), Object::Tensor(b)) => {
                let [first, second] = [self.ty(*a), self.ty(*b)];
                let same_elements = a.dtype == b.dtype && first.elem == second.elem && first.shape == second.shape;
                same_elements && gluon::same_layout(first, second)
            }
            _ if a.parts().is_empty() => {
                a == b
                    || a.number()
                        .zip(b.number())
                        .is_some_and(|(a, b)| a.is_nan() && b.is_nan())
            }
            _ => {
                a.class() == b.class()
                    && a.parts().len() == b.parts().len()
                    && a.parts().iter().zip(b.parts()).all(|(a, b)| self.same_type(a, b))
            }
        }
    }

    /// Refuses an object that is too large to walk or to free.
    pub(crate) fn bounded(&mut self, object: Object<'a>) -> Evaluated<Object<'a>> {
        let (count, depth) = object.extent();
        self.spend(count / 4)?;
        if count > MAX_ITEMS || depth > MAX_TUPLE_DEPTH {
            return self.fail(
                "limit-exceeded",
                format!("a constant may hold at most {MAX_ITEMS} items, at most {MAX_TUPLE_DEPTH} deep"),
            );
        }
        Ok(object)
    }

    pub(crate) fn tuple(&mut self, items: Vec<Object<'a>>) -> Evaluated<Object<'a>> {
        self.bounded(Object::Tuple(items.into()))
    }

    pub(crate) fn items(&mut self, object: &Object<'a>) -> Evaluated<Vec<Object<'a>>> {
        let items = self.site().iterate(object)?.take(MAX_ITEMS).collect();
        Ok(self.tuple(items)?.parts().to_vec())
    }

    pub(crate) fn record(&mut self, kind: &str, fields: Vec<(Rc<str>, Object<'a>)>) -> Evaluated<Object<'a>> {
        let (names, values): (_, Vec<_>) = fields.into_iter().unzip();
        self.bounded(Object::Record(Rc::new(Record {
            kind: kind.into(),
            class: None,
            names,
            values: values.into(),
        })))
    }

    pub(crate) fn shape(&self, object: &Object) -> Evaluated<Shape> {
        let Some(sizes) = object.sequence() else {
            return self.site().not_constant("a shape, such as `[16, 64]`", object);
        };
        let size = |size| Ok(self.site().constant_int(size)?.clamp(0, 1 << 31) as u32);
        let shape: Shape = sizes.iter().map(size).collect::<Evaluated<_>>()?;
        shape_fault(&shape).map_or(Ok(shape), |why| self.fail("invalid-shape", why))
    }

    pub(crate) fn dtype(&self, object: &Object) -> Evaluated<Dtype> {
        match object {
            Object::Dtype(dtype) | Object::BlockType(dtype, _) => Ok(*dtype),
            _ => self.site().mismatch("a type, such as `tl.float32`", object),
        }
    }

    pub(crate) fn truth(&self, object: &Object) -> Evaluated<bool> {
        Ok(match object {
            Object::Tensor(_) => {
                return self
                    .site()
                    .not_constant("a condition that is known at compile time", object);
            }
            Object::None => false,
            Object::Text(text) => !text.is_empty(),
            Object::Tuple(_) | Object::Record(_) => !object.parts().is_empty() || object.class().is_some(),
            _ => object.number() != Some(0.0),
        })
    }
}
