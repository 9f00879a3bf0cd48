//! A launch that is worked out from a kernel's source.

use crate::Scalar;

/// A launch that tests a kernel fairly: a right kernel runs clean on it, and one that lacks a mask leaves its buffers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProposedLaunch {
    pub grid: [u32; 3],
    /// One for each of [`Program::parameters`](crate::Program::parameters).
    pub arguments: Vec<ProposedArgument>,
    /// Sentences that say where the sizes came from, and which masks they test.
    pub notes: Vec<String>,
    /// Sentences that say what could not be inferred. If there are any, a fault may be the launch's own.
    pub doubts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProposedArgument {
    Integer(i64),
    Float(f64),
    /// A buffer of `len` elements, to be passed from its start.
    Buffer {
        name: String,
        scalar: Scalar,
        unsigned: bool,
        len: u64,
        contents: Contents,
    },
}

/// What a buffer holds before the launch.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Contents {
    Zeros,
    Fill(f64),
    /// Drawn from the standard normal distribution.
    Normal,
    /// Drawn evenly, with `high` left out.
    Uniform {
        low: i64,
        high: i64,
    },
    /// Element `i` is `first + step * i`.
    Ramp {
        first: i64,
        step: i64,
    },
}
