//! The classes that kernels use: enumerations, named tuples and aggregates. An instance is a record.

use std::rc::Rc;

use ruff_python_ast::{self as ast, Expr, Stmt};

use super::{
    call::Arguments,
    object::{NAMED_TUPLE, Object, Place, Record},
    statement::last_name,
};
use crate::python::{Evaluated, Evaluator, Frame};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Its members are equal only to themselves.
    Enumeration,
    /// Its members are their values, as an `IntEnum`'s are.
    Constants,
    NamedTuple,
    Aggregate,
}

pub(crate) struct Class<'a> {
    pub place: Place<'a>,
    syntax: &'a ast::StmtClassDef,
    kind: Kind,
    base: Option<Rc<Class<'a>>>,
}

impl PartialEq for Class<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.syntax, other.syntax)
    }
}

impl<'a> Class<'a> {
    pub(crate) fn name(&self) -> &'a str {
        &self.syntax.name
    }

    /// Itself, then what it inherits from.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |class| class.base.as_deref())
    }

    /// Whether it is the library's class of this name, or inherits from that.
    pub(crate) fn is_library_kind(&self, name: &str) -> bool {
        self.lineage()
            .any(|class| class.place.file.is_library && class.name() == name)
    }

    /// The annotated names, inherited ones first.
    fn fields(&self) -> Vec<&'a str> {
        let mut fields = self.base.as_ref().map_or_else(Vec::new, |base| base.fields());
        for node in self.syntax.body.iter().filter_map(Stmt::as_ann_assign_stmt) {
            fields.extend(Some(last_name(&node.target)).filter(|name| !fields.contains(name)));
        }
        fields
    }

    fn instance(self: &Rc<Self>, fields: Vec<(Rc<str>, Object<'a>)>) -> Object<'a> {
        let (names, values): (_, Vec<_>) = fields.into_iter().unzip();
        let kind = if self.kind == Kind::NamedTuple {
            NAMED_TUPLE
        } else {
            "aggregate"
        }
        .into();
        Object::Record(Rc::new(Record {
            kind,
            class: Some(self.clone()),
            names,
            values: values.into(),
        }))
    }
}

impl<'a> Evaluator<'a> {
    pub(crate) fn class(&mut self, statement: &'a Stmt, syntax: &'a ast::StmtClassDef) -> Evaluated<Object<'a>> {
        let inherits = |names: &[&str]| syntax.bases().iter().any(|base| names.contains(&last_name(base)));
        let (kind, base) = if inherits(&["IntEnum", "IntFlag", "StrEnum", "int", "str"]) {
            (Kind::Constants, None)
        } else if inherits(&["Enum"]) {
            (Kind::Enumeration, None)
        } else if inherits(&["NamedTuple"]) {
            (Kind::NamedTuple, None)
        } else {
            match syntax.bases().iter().find(|base| last_name(base) != "object") {
                None => (Kind::Aggregate, None),
                Some(base) => match self.as_of(statement, base)? {
                    Object::Class(base) => (base.kind, Some(base)),
                    other => return self.site().mismatch("a class to inherit from", &other),
                },
            }
        };
        Ok(Object::Class(Rc::new(Class {
            place: self.frame.place.clone(),
            syntax,
            kind,
            base,
        })))
    }

    /// What the body of the class, or of one that it inherits from, binds to `name`.
    fn declared(&mut self, class: &Class<'a>, name: &str) -> Evaluated<Option<Object<'a>>> {
        for class in class.lineage() {
            let frame = Frame::new(class.place.clone(), true);
            if let Some(found) = self.in_frame(frame, |this| this.last_binding(&class.syntax.body, name))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub(crate) fn class_attribute(&mut self, class: &Rc<Class<'a>>, name: &str) -> Evaluated<Option<Object<'a>>> {
        if matches!(class.kind, Kind::Enumeration | Kind::Constants)
            && let Some(value) = self.enumerated(class, name)?
        {
            let fields = vec![
                ("name".into(), Object::Text(name.into())),
                ("value".into(), value.clone()),
            ];
            return Ok(Some(if class.kind == Kind::Constants {
                value
            } else {
                class.instance(fields)
            }));
        }
        Ok(self.declared(class, name)?.map(|found| match &found {
            Object::Function(function) if function.has_decorator("classmethod") => {
                found.bound_to(&Object::Class(class.clone()))
            }
            _ => found,
        }))
    }

    /// The value of an enumeration's member. `auto()` counts on from the member before.
    fn enumerated(&mut self, class: &Class<'a>, name: &str) -> Evaluated<Option<Object<'a>>> {
        let mut last = 0;
        for node in class.syntax.body.iter().filter_map(Stmt::as_assign_stmt) {
            let value = match &*node.value {
                Expr::Call(call) if last_name(&call.func) == "auto" => {
                    let mut bases = class.syntax.bases().iter().map(last_name);
                    if bases.any(|base| ["IntFlag", "StrEnum"].contains(&base)) {
                        return self.fail("unsupported", "`auto()` is supported only where it counts 1, 2, 3");
                    }
                    Object::Int(last + 1)
                }
                value => self.in_frame(Frame::new(class.place.clone(), true), |this| this.expression(value))?,
            };
            last = value.integer().map_or(last, |value| value.min(i64::MAX.into()));
            if last_name(&node.targets[0]) == name {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// A method, a property or a class's constant, as an instance has it.
    pub(crate) fn instance_attribute(&mut self, owner: &Object<'a>, name: &str) -> Evaluated<Option<Object<'a>>> {
        let Some(class) = owner.class() else { return Ok(None) };
        let Some(found) = self.class_attribute(class, name)? else {
            return Ok(None);
        };
        Ok(Some(match &found {
            Object::Function(function) if function.has_decorator("property") => {
                self.call(&found, vec![owner.clone()].into())?
            }
            Object::Function(function) if !function.has_decorator("staticmethod") => found.bound_to(owner),
            _ => found,
        }))
    }

    /// Calls a method such as `__add__`, if `owner` is an instance that has it.
    pub(crate) fn special_method(
        &mut self,
        owner: &Object<'a>,
        name: &str,
        other: &Object<'a>,
    ) -> Evaluated<Option<Object<'a>>> {
        let method = self.instance_attribute(owner, name)?;
        method
            .map(|method| self.call(&method, vec![other.clone()].into()))
            .transpose()
    }

    pub(crate) fn instantiate(&mut self, class: &Rc<Class<'a>>, mut arguments: Arguments<'a>) -> Evaluated<Object<'a>> {
        if matches!(class.kind, Kind::Enumeration | Kind::Constants) {
            return self.fail(
                "unsupported",
                format!("name a member of `{}`, in place of calling it", class.name()),
            );
        }
        if let Some(Object::Function(initializer)) = self.declared(class, "__init__")? {
            arguments.positional.insert(0, class.instance(Vec::new()));
            return self.initialize(&initializer, arguments);
        }
        let names = class.fields();
        let mut fields = Vec::new();
        let mut positional = arguments.positional.into_iter();
        for name in names {
            let named = arguments.named.iter().position(|(key, _)| **key == *name);
            let given = positional.next().or_else(|| Some(arguments.named.remove(named?).1));
            let Some(value) = given.map_or_else(|| self.declared(class, name), |given| Ok(Some(given)))? else {
                return self.fail(
                    "invalid-call",
                    format!("`{}` needs an argument for `{name}`", class.name()),
                );
            };
            fields.push((name.into(), value));
        }
        if positional.next().is_some() || !arguments.named.is_empty() {
            return self.fail(
                "invalid-call",
                format!("`{}` has the fields {}", class.name(), class.fields().join(", ")),
            );
        }
        self.bounded(class.instance(fields))
    }
}
