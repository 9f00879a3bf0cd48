//! Expressions.

use std::rc::Rc;

use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, FStringPart, InterpolatedStringElement, Number, Operator};

use super::{
    call::Arguments,
    object::{Lambda, MAX_ITEMS, Object},
};
use crate::python::{Evaluated, Evaluator, FOLLOWS, specialize::host};

impl<'a> Evaluator<'a> {
    pub(crate) fn expression(&mut self, node: &'a Expr) -> Evaluated<Object<'a>> {
        self.at(node, |this| match node {
            _ if let Some(value) = this.as_passed(node) => Ok(value),
            Expr::Name(name) => this.name(&name.id),
            Expr::Attribute(node) => this
                .expression(&node.value)
                .and_then(|owner| this.attribute(&owner, &node.attr)),
            Expr::Call(node) => this.call_expression(node),
            Expr::BinOp(node) => this.binary_expression(node),
            Expr::UnaryOp(node) => this
                .expression(&node.operand)
                .and_then(|operand| this.unary(node.op, &operand)),
            Expr::BoolOp(node) => {
                this.short_circuit(node.op, node.values.len(), |this, at| this.expression(&node.values[at]))
            }
            Expr::Compare(node) => this.comparison(node),
            Expr::If(node) => this.conditional_expression(node),
            Expr::Subscript(node) => this.subscript(node),
            Expr::Tuple(ast::ExprTuple { elts, .. })
            | Expr::List(ast::ExprList { elts, .. })
            | Expr::Set(ast::ExprSet { elts, .. }) => this
                .expressions(elts, Self::expression)
                .and_then(|items| this.tuple(items)),
            _ => this.rare_expression(node),
        })
        .inspect(|value| {
            if let Some(evaluated) = self.evaluated.as_mut().filter(|_| !self.frame.host) {
                evaluated.insert(node);
            }
            self.check_expression(node, value)
        })
    }

    /// Kept out of line, so that the frames of the common expressions stay small.
    #[inline(never)]
    fn rare_expression(&mut self, node: &'a Expr) -> Evaluated<Object<'a>> {
        Ok(match node {
            Expr::NoneLiteral(_) => Object::None,
            Expr::BooleanLiteral(literal) => Object::Bool(literal.value),
            Expr::StringLiteral(literal) => Object::Text(literal.value.to_str().into()),
            Expr::NumberLiteral(literal) => match &literal.value {
                Number::Float(value) => Object::Float(*value),
                Number::Int(value) if let Some(value) = value.as_u64() => Object::Int(value.into()),
                _ => {
                    return self.fail(
                        "unsupported",
                        "a number must be real, and an integer at most 64 bits wide",
                    );
                }
            },
            Expr::FString(literal) => self.formatted(literal)?,
            Expr::Slice(slice) => {
                let mut bounds = [None; 3];
                for (bound, node) in bounds.iter_mut().zip([&slice.lower, &slice.upper, &slice.step]) {
                    let given = node
                        .as_ref()
                        .map(|node| self.expression(node))
                        .transpose()?
                        .filter(|given| *given != Object::None);
                    *bound = given
                        .map(|given| self.site().constant_int(&given))
                        .transpose()?
                        .map(|at| at.clamp(-1 << 32, 1 << 32) as i64);
                }
                Object::Slice(bounds)
            }
            Expr::Named(node) => {
                let value = self.expression(&node.value).and_then(|value| self.assignable(value))?;
                self.bind(&node.target, value.clone())?;
                value
            }
            Expr::ListComp(ast::ExprListComp { elt, generators, .. })
            | Expr::Generator(ast::ExprGenerator { elt, generators, .. }) => self
                .comprehension(&[elt], generators)
                .and_then(|items| self.tuple(items))?,
            Expr::DictComp(ast::ExprDictComp {
                key: Some(key),
                value,
                generators,
                ..
            }) => {
                let items = self.comprehension(&[key, value], generators)?;
                self.record(
                    "dict",
                    items
                        .chunks(2)
                        .map(|pair| (pair[0].to_string().into(), pair[1].clone()))
                        .collect(),
                )?
            }
            Expr::Dict(dictionary) => {
                let mut fields = Vec::new();
                for item in &dictionary.items {
                    match (
                        item.key.as_ref().map(|key| self.expression(key)).transpose()?,
                        self.expression(&item.value)?,
                    ) {
                        (Some(key), value) => fields.push((key.to_string().into(), value)),
                        (None, other) => fields.extend(self.fields(&other)?),
                    }
                }
                self.record("dict", fields)?
            }
            Expr::Lambda(lambda) if self.frame.host => {
                Object::Lambda(Lambda(Rc::new(self.frame.place.clone()), lambda))
            }
            Expr::Lambda(_) => {
                return self.fail(
                    "unsupported",
                    "a kernel cannot hold a `lambda`; write a `@triton.jit` function",
                );
            }
            _ => return self.fail("unsupported", "this kind of expression is not supported in a kernel"),
        })
    }

    pub(crate) fn name(&mut self, name: &str) -> Evaluated<Object<'a>> {
        match self.frame.locals.get(name) {
            Some(Object::Unusable(why)) if why.is_empty() => self.fail(FOLLOWS, ""),
            Some(Object::Unusable(why)) => self.fail("undefined-name", format!("`{name}` {why}")),
            Some(object) => Ok(object.clone()),
            None => self.global(name),
        }
    }

    /// With `*items` spread out. `evaluate` is for the others.
    fn expressions(
        &mut self,
        nodes: &'a [Expr],
        evaluate: fn(&mut Self, &'a Expr) -> Evaluated<Object<'a>>,
    ) -> Evaluated<Vec<Object<'a>>> {
        let mut items = Vec::with_capacity(nodes.len());
        for node in nodes {
            match node {
                Expr::Starred(starred) => {
                    items.extend(self.expression(&starred.value).and_then(|all| self.items(&all))?)
                }
                _ => items.push(evaluate(self, node)?),
            }
        }
        Ok(items)
    }

    pub(crate) fn fields(&self, object: &Object<'a>) -> Evaluated<Vec<(Rc<str>, Object<'a>)>> {
        let Object::Record(record) = object else {
            return self.site().mismatch("a dictionary", object);
        };
        Ok(record
            .names
            .iter()
            .cloned()
            .zip(record.values.iter().cloned())
            .collect())
    }

    fn call_expression(&mut self, node: &'a ast::ExprCall) -> Evaluated<Object<'a>> {
        let callee = self.expression(&node.func)?;
        let positional = self.expressions(&node.arguments.args, Self::call_argument)?;
        let mut arguments = Arguments {
            positional,
            named: Vec::new(),
        };
        for keyword in &node.arguments.keywords {
            match (&keyword.arg, self.call_argument(&keyword.value)?) {
                // Triton's builder, which its builtins hand on to one another.
                (Some(name), _) if name == "_semantic" => {}
                (Some(name), value) => arguments.named.push((name.as_str().into(), value)),
                (None, others) => arguments.named.extend(self.fields(&others)?),
            }
        }
        self.call(&callee, arguments)
    }

    fn binary_expression(&mut self, node: &'a ast::ExprBinOp) -> Evaluated<Object<'a>> {
        let left = self.expression(&node.left)?;
        let right = self.expression(&node.right)?;
        match host::arithmetic(node.op, &left, &right) {
            Some(tensor) => Ok(tensor),
            None => self.binary(node.op, &left, &right),
        }
    }

    /// A constant that settles the answer ends the evaluation. Run-time operands are all evaluated, and combined.
    fn short_circuit(
        &mut self,
        op: BoolOp,
        count: usize,
        mut operand: impl FnMut(&mut Self, usize) -> Evaluated<Object<'a>>,
    ) -> Evaluated<Object<'a>> {
        let mut combined = None;
        let mut last = Object::None;
        for at in 0..count {
            last = operand(self, at)?;
            if !last.is_tensor() {
                if self.truth(&last)? == (op == BoolOp::Or) {
                    return Ok(last);
                }
            } else if let Some(earlier) = combined.replace(last.clone()) {
                let a = Object::Tensor(self.tensors().boolean(&earlier)?);
                let b = Object::Tensor(self.tensors().boolean(&last)?);
                combined = Some(self.binary(
                    if op == BoolOp::Or {
                        Operator::BitOr
                    } else {
                        Operator::BitAnd
                    },
                    &a,
                    &b,
                )?);
            }
        }
        Ok(combined.unwrap_or(last))
    }

    fn comparison(&mut self, node: &'a ast::ExprCompare) -> Evaluated<Object<'a>> {
        let mut left = self.expression(&node.left)?;
        self.short_circuit(BoolOp::And, node.ops.len(), |this, at| {
            let op = node.ops[at];
            let right = this.expression(&node.comparators[at])?;
            let left = std::mem::replace(&mut left, right.clone());
            let on_elements = !matches!(op, CmpOp::Is | CmpOp::IsNot | CmpOp::In | CmpOp::NotIn)
                && left.dtype().is_some()
                && right.dtype().is_some();
            if on_elements && (left.is_tensor() || right.is_tensor()) {
                return this.tensors().compare(op, &left, &right).map(Object::Tensor);
            }
            this.spend(left.extent().0.max(right.extent().0) / 4)?;
            this.site().constant_compare(op, &left, &right).map(Object::Bool)
        })
    }

    fn subscript(&mut self, node: &'a ast::ExprSubscript) -> Evaluated<Object<'a>> {
        let owner = self.expression(&node.value)?;
        let index = self.expression(&node.slice)?;
        match &owner {
            Object::Tensor(_) => {
                let mut tensors = self.tensors();
                let tensor = tensors.tensor(&owner)?;
                tensors.index(tensor, &index).map(Object::Tensor)
            }
            _ if let Some(item) = self.special_method(&owner, "__getitem__", &index)? => Ok(item),
            _ if let Some(items) = owner.sequence() => self.site().constant_item(items, &index),
            Object::Record(record) => record
                .get(&index.to_string())
                .cloned()
                .map_or_else(|| self.fail("undefined-name", format!("there is no key `{index}`")), Ok),
            _ => self.site().mismatch("a tensor or a tuple", &owner),
        }
    }

    /// The values of `elements` on each trip, one after another.
    fn comprehension(
        &mut self,
        elements: &[&'a Expr],
        generators: &'a [ast::Comprehension],
    ) -> Evaluated<Vec<Object<'a>>> {
        let outer = self.frame.locals.clone();
        let mut items = Vec::new();
        let done = self.comprehend(elements, generators, &mut items);
        self.frame.locals = outer;
        done.map(|()| items)
    }

    fn comprehend(
        &mut self,
        elements: &[&'a Expr],
        generators: &'a [ast::Comprehension],
        into: &mut Vec<Object<'a>>,
    ) -> Evaluated<()> {
        let Some((generator, inner)) = generators.split_first() else {
            return elements
                .iter()
                .try_for_each(|element| self.expression(element).map(|item| into.push(item)));
        };
        let source = self.expression(&generator.iter)?;
        'items: for item in self.site().iterate(&source)? {
            if into.len() > MAX_ITEMS {
                break;
            }
            self.bind(&generator.target, item)?;
            for condition in &generator.ifs {
                if !self.expression(condition).and_then(|holds| self.truth(&holds))? {
                    continue 'items;
                }
            }
            self.at(&generator.iter, |this| this.comprehend(elements, inner, into))?;
        }
        Ok(())
    }

    fn formatted(&mut self, literal: &'a ast::ExprFString) -> Evaluated<Object<'a>> {
        let mut text = String::new();
        for part in &literal.value {
            match part {
                FStringPart::Literal(plain) => text.push_str(plain),
                FStringPart::FString(inner) => {
                    for element in &inner.elements {
                        match element {
                            InterpolatedStringElement::Literal(plain) => text.push_str(plain),
                            InterpolatedStringElement::Interpolation(field) => {
                                text.push_str(&self.expression(&field.expression)?.to_string())
                            }
                        }
                        self.spend(text.len() / 64)?;
                    }
                }
            }
        }
        self.bounded(Object::Text(text.into()))
    }
}
