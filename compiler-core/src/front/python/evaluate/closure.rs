//! The classes and functions that plain Python defines as it runs, which keep the names around them.

use std::rc::Rc;

use ruff_python_ast::Stmt;

use super::object::{Object, Place};
use crate::python::{Evaluated, Evaluator, Frame};

/// How many closures may be reached one through another. Freeing them recurses.
const MAX_DEPTH: usize = 16;

pub(crate) struct Closure<'a> {
    /// The definition that it was made for, which may refer to itself.
    name: &'a str,
    definition: &'a Stmt,
    constants: Vec<(&'a str, Object<'a>)>,
    outer: Option<Rc<Closure<'a>>>,
    depth: usize,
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
        let closure = Rc::new(Closure {
            name,
            definition,
            constants,
            outer: self.frame.place.closure.clone(),
            depth,
        });
        let defined = self.defined_by(&closure)?;
        self.frame.locals.extend(defined.map(|object| (name, object)));
        Ok(())
    }

    fn defined_by(&mut self, closure: &Rc<Closure<'a>>) -> Evaluated<Option<Object<'a>>> {
        let place = Place {
            closure: Some(closure.clone()),
            ..self.frame.place.clone()
        };
        self.in_frame(Frame::new(place, true), |this| {
            this.binding(closure.definition, closure.name)
        })
    }

    /// What `name` was where the running code was defined, if that was in a running function.
    pub(super) fn captured(&mut self, name: &str) -> Evaluated<Option<Object<'a>>> {
        let mut next = self.frame.place.closure.clone();
        while let Some(closure) = next {
            if closure.name == name {
                return self.defined_by(&closure);
            }
            if let Some((_, object)) = closure.constants.iter().find(|(own, _)| *own == name) {
                return Ok(Some(object.clone()));
            }
            next = closure.outer.clone();
        }
        Ok(None)
    }
}
