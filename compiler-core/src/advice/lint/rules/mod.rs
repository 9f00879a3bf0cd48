//! One file for each rule, named after its code, as is its test in `tests/filetests`.
//!
//! A rule reads the IR and never the source. Where it knows a fix, it gives its diagnostic a `Remedy`.

mod autotune_in_place;
mod descriptor_alignment;
mod foreign_fp8;
mod fp64_promotion;
mod int_precision_loss;
mod low_precision_sum;
mod masked_lanes;
mod missing_barrier;
mod negative_division;
mod offset_overflow;
mod pow_as_sqrt;
mod program_race;

use super::kernel::Kernel;
use crate::Diagnostic;

pub(super) const RULES: &[fn(&Kernel) -> Vec<Diagnostic>] = &[
    autotune_in_place::check,
    descriptor_alignment::check,
    foreign_fp8::check,
    fp64_promotion::check,
    int_precision_loss::check,
    low_precision_sum::check,
    masked_lanes::check,
    missing_barrier::check,
    negative_division::check,
    offset_overflow::check,
    pow_as_sqrt::check,
    program_race::check,
];
