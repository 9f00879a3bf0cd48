//! The classes and functions that plain Python defines as it runs, which keep the names around them.

use std::rc::Rc;

use ruff_python_ast::Stmt;

use super::{
    object::{Object, Place},
    statement::Effects,
};
use crate::python::{Evaluated, Evaluator, Frame, span_of};

/// How many closures may be reached one through another. Freeing them recurses.
const MAX_DEPTH: usize = 16;

pub(crate) struct Closure<'a> {
    /// The definition that it was made for.
    definition: &'a Stmt,
    constants: Vec<(&'a str, Object<'a>)>,
    /// What the function went on to run after the definition.
    later: &'a [Stmt],
    outer: Option<Rc<Closure<'a>>>,
    depth: usize,
}

/// The name that a `def` or a `class` binds.
fn defined_name(statement: &Stmt) -> Option<&str> {
    match statement {
        Stmt::FunctionDef(function) => Some(&function.name),
        Stmt::ClassDef(class) => Some(&class.name),
        _ => None,
    }
}

impl<'a> Closure<'a> {
    /// Its own definition or a later one, which may refer to each other.
    fn definition_of(&self, name: &str) -> Option<&'a Stmt> {
        let mut definitions = std::iter::once(self.definition).chain(self.later);
        definitions.rfind(|statement| defined_name(statement) == Some(name))
    }

    fn misses_assignment_to(&self, name: &str) -> bool {
        let mut others = self.later.iter().filter(|statement| defined_name(statement).is_none());
        others.any(|statement| Effects::of(std::slice::from_ref(statement)).assigned.contains(&name))
    }
}

fn depth_at(place: &Place) -> usize {
    place.closure.as_ref().map_or(0, |closure| closure.depth)
}

fn depth_within(object: &Object) -> usize {
    let own = match object {
        Object::Function(function) => depth_at(&function.place),
        Object::Lambda(lambda) => depth_at(&lambda.0),
        Object::Class(class) => depth_at(&class.place),
        _ => object.class().map_or(0, |class| depth_at(&class.place)),
    };
    object.parts().iter().map(depth_within).fold(own, usize::max)
}

impl<'a> Evaluator<'a> {
    /// Runs a `def` or a `class`. It sees the constants that the current function has set so far.
    pub(super) fn define(&mut self, name: &'a str, definition: &'a Stmt) -> Evaluated<()> {
        let locals = self.frame.locals.iter();
        let constants: Vec<_> = locals
            .filter(|(_, object)| object.values().is_empty() && !matches!(object, Object::Unusable(_)))
            .map(|(name, object)| (*name, object.clone()))
            .collect();
        self.spend(constants.iter().map(|(_, object)| object.extent().0).sum())?;
        let depths = constants.iter().map(|(_, object)| depth_within(object));
        let depth = 1 + depths.fold(depth_at(&self.frame.place), usize::max);
        if depth > MAX_DEPTH {
            let message = format!("more than {MAX_DEPTH} nested definitions refer one to another here");
            return self.fail("limit-exceeded", message);
        }
        let body = self.frame.body;
        let done = body.partition_point(|statement| span_of(statement).start <= span_of(definition).start);
        let closure = Rc::new(Closure {
            later: &body[done..],
            definition,
            constants,
            outer: self.frame.place.closure.clone(),
            depth,
        });
        let defined = self.defined_within(&closure, definition, name)?;
        self.frame.locals.extend(defined.map(|object| (name, object)));
        Ok(())
    }

    fn defined_within(
        &mut self,
        closure: &Rc<Closure<'a>>,
        definition: &'a Stmt,
        name: &str,
    ) -> Evaluated<Option<Object<'a>>> {
        let place = Place {
            closure: Some(closure.clone()),
            ..self.frame.place.clone()
        };
        self.in_frame(Frame::new(place, true), |this| this.binding(definition, name))
    }

    /// What `name` was where the running code was defined, if that was in a running function.
    pub(super) fn captured(&mut self, name: &str) -> Evaluated<Option<Object<'a>>> {
        let mut next = self.frame.place.closure.clone();
        while let Some(closure) = next {
            self.spend(closure.later.len())?;
            if closure.misses_assignment_to(name) {
                let message =
                    format!("`{name}` is assigned after the nested definition that reads it; assign it before");
                return self.fail("unsupported", message);
            }
            if let Some(definition) = closure.definition_of(name) {
                return self.defined_within(&closure, definition, name);
            }
            if let Some((_, object)) = closure.constants.iter().find(|(own, _)| *own == name) {
                return Ok(Some(object.clone()));
            }
            next = closure.outer.clone();
        }
        Ok(None)
    }
}
