//! The math functions: the `math` dialect's, and those that `tt.extern_elementwise` names.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MathFn {
    Exp,
}

impl MathFn {
    /// The function behind an op such as `math.exp` or `tt.precise_sqrt`.
    pub(crate) fn from_op(name: &str) -> Option<Self> {
        (name == "math.exp").then_some(Self::Exp)
    }
}
