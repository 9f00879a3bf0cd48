//! How a dot may treat f32 operands.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Precision {
    #[default]
    Ieee,
    Tf32,
    Tf32x3,
    Bf16x3,
    Bf16x6,
}

impl Precision {
    /// As both IR and Python spell it.
    pub(crate) const fn keyword(self) -> &'static str {
        match self {
            Self::Ieee => "ieee",
            Self::Tf32 => "tf32",
            Self::Tf32x3 => "tf32x3",
            Self::Bf16x3 => "bf16x3",
            Self::Bf16x6 => "bf16x6",
        }
    }
}
