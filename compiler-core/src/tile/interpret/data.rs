//! What a value holds while a program runs.

use std::{ops::Deref, rc::Rc};

/// The bits of a value's elements in row-major order, or the numbers that make up a handle.
#[derive(Clone)]
pub(super) enum Data {
    One(u64),
    Many(Rc<Vec<u64>>),
    /// Only in a checked run, and only while some element is being followed.
    Marked(Rc<Marked>),
}

pub(super) struct Marked {
    bits: Rc<Vec<u64>>,
    marks: Vec<u64>,
}

impl Default for Data {
    fn default() -> Self {
        Self::One(0)
    }
}

impl Deref for Data {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        match self {
            Self::One(bits) => std::slice::from_ref(bits),
            Self::Many(elements) => elements,
            Self::Marked(marked) => &marked.bits,
        }
    }
}

impl Data {
    #[inline]
    pub(super) fn from_fn(count: usize, mut element: impl FnMut(usize) -> u64) -> Self {
        if count == 1 {
            Self::One(element(0))
        } else {
            (0..count).map(element).collect::<Vec<_>>().into()
        }
    }

    pub(super) fn filled(count: usize, bits: u64) -> Self {
        Self::from_fn(count, |_| bits)
    }

    /// One for each element, and 0 for those that have none.
    pub(super) fn marks(&self) -> Option<&[u64]> {
        match self {
            Self::Marked(marked) => Some(&marked.marks),
            _ => None,
        }
    }

    pub(super) fn with_marks(&self, marks: Vec<u64>) -> Self {
        let is_unmarked = marks.iter().all(|&mark| mark == 0);
        let bits = match self {
            Self::One(_) if is_unmarked => return self.clone(),
            Self::One(bits) => Rc::new(vec![*bits]),
            Self::Many(bits) => bits.clone(),
            Self::Marked(marked) => marked.bits.clone(),
        };
        match is_unmarked {
            true => Self::Many(bits),
            false => Self::Marked(Rc::new(Marked { bits, marks })),
        }
    }
}

impl From<Vec<u64>> for Data {
    fn from(elements: Vec<u64>) -> Self {
        Self::Many(Rc::new(elements))
    }
}
