//! Python's own operators, on values known at compile time.

use std::cmp::Ordering;

use ruff_python_ast::{CmpOp, Operator};

use super::{
    object::{MAX_ITEMS, Object},
    site::Site,
};
use crate::python::Evaluated;

fn integer(op: Operator, a: i128, b: i128) -> Option<i128> {
    let floor = || Some(a.checked_div(b)? - i128::from(a % b != 0 && (a < 0) != (b < 0)));
    match op {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::FloorDiv => floor(),
        Operator::Mod => Some(a.wrapping_sub(floor()?.wrapping_mul(b))),
        Operator::Pow => a.checked_pow(b.try_into().ok()?),
        Operator::LShift => a.checked_mul(2i128.checked_pow(b.try_into().ok()?)?),
        Operator::RShift => (b >= 0).then(|| a >> b.min(127)),
        Operator::BitAnd => Some(a & b),
        Operator::BitOr => Some(a | b),
        Operator::BitXor => Some(a ^ b),
        Operator::Div | Operator::MatMult => None,
    }
}

fn float(op: Operator, a: f64, b: f64) -> Option<f64> {
    let rest = libm::fmod(a, b);
    let remainder = if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        rest + b
    } else {
        rest
    };
    Some(match op {
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Mult => a * b,
        Operator::Div => a / b,
        Operator::FloorDiv => ((a - remainder) / b).round(),
        Operator::Mod => remainder,
        Operator::Pow => libm::pow(a, b),
        _ => return None,
    })
}

fn order(a: &Object, b: &Object) -> Option<Ordering> {
    match (a, b) {
        (Object::Text(a), Object::Text(b)) => Some(a.cmp(b)),
        _ if let Some((a, b)) = a.sequence().zip(b.sequence()) => {
            let difference = a
                .iter()
                .zip(b.iter())
                .map(|(a, b)| order(a, b))
                .find(|order| *order != Some(Ordering::Equal));
            difference.unwrap_or(Some(a.len().cmp(&b.len())))
        }
        _ => a
            .integer()
            .zip(b.integer())
            .map(|(a, b)| a.cmp(&b))
            .or_else(|| a.number()?.partial_cmp(&b.number()?)),
    }
}

pub(crate) fn equal<'a>(a: &Object<'a>, b: &Object<'a>) -> bool {
    order(a, b).map_or_else(|| a == b, Ordering::is_eq)
}

impl Site<'_> {
    pub(crate) fn constant_binary<'a>(&self, op: Operator, a: &Object<'a>, b: &Object<'a>) -> Evaluated<Object<'a>> {
        if matches!(op, Operator::Div | Operator::FloorDiv | Operator::Mod) && b.number() == Some(0.0) {
            return self.fail("invalid-call", "this divides a constant by zero");
        }
        let result = match (op, a, b, a.integer().zip(b.integer())) {
            (Operator::BitAnd | Operator::BitOr | Operator::BitXor, Object::Bool(_), Object::Bool(_), Some((x, y))) => {
                Some(Object::Bool(integer(op, x, y) == Some(1)))
            }
            (_, _, _, Some((x, y))) if op != Operator::Div && !(op == Operator::Pow && y < 0) => {
                let Some(value) = integer(op, x, y) else {
                    return self.fail(
                        "invalid-call",
                        format!("`{x} {op} {y}` is not an integer of at most 128 bits"),
                    );
                };
                Some(Object::Int(value))
            }
            (Operator::Add, Object::Text(a), Object::Text(b), _) => Some(Object::Text(format!("{a}{b}").into())),
            (Operator::Add, ..) if let Some((a, b)) = a.sequence().zip(b.sequence()) => {
                Some(Object::Tuple([a, b].concat().into()))
            }
            (Operator::Mult, Object::Tuple(items), Object::Int(times), _)
            | (Operator::Mult, Object::Int(times), Object::Tuple(items), _) => {
                let count = (*times).clamp(0, MAX_ITEMS as i128) as usize * items.len();
                Some(Object::Tuple(
                    items.iter().cycle().take(count.min(MAX_ITEMS)).cloned().collect(),
                ))
            }
            _ => a
                .number()
                .zip(b.number())
                .and_then(|(a, b)| float(op, a, b))
                .map(Object::Float),
        };
        result.map_or_else(|| self.no_operator(op.as_str(), a, b), Ok)
    }

    pub(crate) fn constant_compare<'a>(&self, op: CmpOp, a: &Object<'a>, b: &Object<'a>) -> Evaluated<bool> {
        Ok(match (op, order(a, b)) {
            (CmpOp::Eq | CmpOp::NotEq, _)
                if a.sequence().is_some() && !(a.values().is_empty() && b.values().is_empty()) =>
            {
                return self.fail("type-mismatch", "tuples can be compared only if they hold constants");
            }
            (CmpOp::Is | CmpOp::IsNot, _) => (a == b) == (op == CmpOp::Is),
            (CmpOp::Eq | CmpOp::NotEq, _) => equal(a, b) == (op == CmpOp::Eq),
            (CmpOp::In | CmpOp::NotIn, _) => {
                let found = match (a, b) {
                    (Object::Text(part), Object::Text(text)) => text.contains(&**part),
                    _ if a.is_tensor() => return self.no_operator(op.as_str(), a, b),
                    _ if let Some(items) = b.sequence() => items.iter().any(|item| equal(a, item)),
                    (_, Object::Record(record)) => record.get(&a.to_string()).is_some(),
                    _ => return self.no_operator(op.as_str(), a, b),
                };
                found == (op == CmpOp::In)
            }
            (_, None) if a.number().is_some() && b.number().is_some() => false,
            (_, None) => return self.no_operator(op.as_str(), a, b),
            (CmpOp::Lt, Some(order)) => order.is_lt(),
            (CmpOp::LtE, Some(order)) => order.is_le(),
            (CmpOp::Gt, Some(order)) => order.is_gt(),
            (CmpOp::GtE, Some(order)) => order.is_ge(),
        })
    }

    /// `items[index]`
    pub(crate) fn constant_item<'a>(&self, items: &[Object<'a>], index: &Object) -> Evaluated<Object<'a>> {
        let length = items.len() as i64;
        let Object::Slice([start, stop, step]) = *index else {
            let at = self.constant_int(index)?;
            let item = usize::try_from(if at < 0 { at + i128::from(length) } else { at })
                .ok()
                .and_then(|at| items.get(at));
            return item.cloned().map_or_else(
                || self.fail("invalid-call", format!("index {at} is outside a tuple of {length}")),
                Ok,
            );
        };
        let step = step.unwrap_or(1);
        let (first, last) = if step < 0 { (-1, length - 1) } else { (0, length) };
        let within = |at: i64| (if at < 0 { at + length } else { at }).clamp(first, last);
        let (from, to) = if step < 0 { (last, first) } else { (first, last) };
        let picked = self.count(
            start.map_or(from, within).into(),
            stop.map_or(to, within).into(),
            step.into(),
        )?;
        Ok(Object::Tuple(picked.map(|at| items[at as usize].clone()).collect()))
    }

    /// Python's `range`.
    pub(crate) fn count(&self, start: i128, stop: i128, step: i128) -> Evaluated<impl Iterator<Item = i128> + use<>> {
        if step == 0 {
            return self.fail("invalid-call", "a range's step cannot be zero");
        }
        Ok(std::iter::successors(Some(start), move |at| at.checked_add(step))
            .take_while(move |&at| if step > 0 { at < stop } else { at > stop }))
    }

    /// The items of something that can be walked at compile time.
    pub(crate) fn iterate<'a>(&self, object: &Object<'a>) -> Evaluated<Box<dyn Iterator<Item = Object<'a>> + 'a>> {
        match (object, object.parts()) {
            (_, items) if object.sequence().is_some() => Ok(Box::new(Vec::from(items).into_iter())),
            (Object::Record(record), [start, stop, step, ..]) if record.kind.ends_with("range") => Ok(Box::new(
                self.count(
                    self.constant_int(start)?,
                    self.constant_int(stop)?,
                    self.constant_int(step)?,
                )?
                .map(Object::Int),
            )),
            _ => self.mismatch("a range or a tuple", object),
        }
    }
}
