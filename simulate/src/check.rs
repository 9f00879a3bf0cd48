//! Holding a device's outputs to the interpreter's.

use tilescope_core::{InterpretOptions, Program};
use tilescope_protocol::{Check, Device, Launch};

use crate::Memory;
use crate::compare::{Scope, compare_within};
use crate::interpreted::{Bound, fault};
use crate::source::Source;

/// A GPU's launch is too long for the interpreter, so it runs at most this many programs of it...
const SAMPLE_PROGRAMS: u64 = 16;
/// ...and starts no more once it has run two and taken this many steps.
const SAMPLE_STEPS: u64 = 1 << 27;

pub(crate) fn check(source: Option<&Source>, launch: &Launch, device: &Device, before: &Memory, got: &Memory) -> Check {
    let source = source.ok_or_else(|| "the job has assembly alone, which the interpreter cannot run".to_owned());
    source.and_then(|source| compare_with_interpreter(source, launch, device, before, got)).unwrap_or_else(|reason| {
        Check { agrees: None, programs: Vec::new(), elements: 0, message: format!("nothing was compared: {reason}") }
    })
}

fn compare_with_interpreter(
    source: &Source,
    launch: &Launch,
    device: &Device,
    before: &Memory,
    got: &Memory,
) -> Result<Check, String> {
    let program = Program::parse(source.text, &source.options).map_err(|errors| source.refusal(&errors).to_string())?;
    let total = launch.programs();
    // The emulator runs programs in the interpreter's order. A GPU runs them in any.
    if device.is_gpu() && total > 1 && program.uses_atomics() {
        return Err("the kernel has atomics, so its programs are not independent".into());
    }
    let bound = Bound::new(&program, launch).map_err(|error| error.message)?;
    let mut want = before.clone();
    let mut interpret = |programs| {
        let mut options = InterpretOptions::default();
        options.programs = programs;
        let outcome = bound.interpret(&mut want, &options);
        outcome.map_err(|diagnostic| format!("the interpreter stopped at {}", fault(source, before, &diagnostic)))
    };

    let mut programs = Vec::new();
    if device.is_gpu() {
        let mut steps = 0;
        for id in sample(launch) {
            if steps > SAMPLE_STEPS && programs.len() >= 2 {
                break;
            }
            steps += interpret(Some(vec![id]))?.steps;
            programs.push(id);
        }
    } else {
        interpret(None)?;
    }

    let (scope, which) = match programs.len() as u64 {
        ran if ran == 0 || ran == total => (Scope::ChangedByEither, "the whole grid".to_owned()),
        ran => (Scope::ChangedByReference, format!("{ran} of the {total} programs")),
    };
    let comparison = compare_within(got, &want, before, source.is_coarse(), scope);
    let (elements, error) = (comparison.elements, comparison.error_over_tolerance);
    if elements == 0 {
        return Err(format!("{which} changed no element"));
    }
    let verdict = match &comparison.worst {
        None => "equal the interpreter's".to_owned(),
        Some(_) if comparison.agrees() => format!("agree with the interpreter's, at {error:.2} of the tolerance"),
        Some(worst) => format!("differ from the interpreter's by {error:.1} times the tolerance: {worst}"),
    };
    let message = format!("the {elements} elements changed by {which} {verdict}");
    Ok(Check { agrees: Some(comparison.agrees()), programs, elements, message })
}

/// Distinct programs from all over the grid. The first and the last lead, as edges are where kernels go wrong.
fn sample(launch: &Launch) -> Vec<[u32; 3]> {
    let total = launch.programs();
    let count = total.min(SAMPLE_PROGRAMS);
    let [nx, ny, _] = launch.grid.map(u64::from);
    let order = [0, count - 1].into_iter().take(count as usize).chain(1..count - 1);
    let id = |rank: u64| {
        let flat = (u128::from(rank) * u128::from(total - 1) / u128::from((count - 1).max(1))) as u64;
        [flat % nx, flat / nx % ny, flat / nx / ny].map(|coordinate| coordinate as u32)
    };
    order.map(id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_begins_with_the_corners_and_repeats_nothing() {
        let of = |grid| sample(&Launch::new(grid, Vec::new(), Default::default()));
        assert_eq!(of([1, 1, 1]), [[0, 0, 0]]);
        assert_eq!(of([3, 1, 1]), [[0, 0, 0], [2, 0, 0], [1, 0, 0]]);
        let large = of([100, 7, 3]);
        assert_eq!(large[..2], [[0, 0, 0], [99, 6, 2]]);
        assert_eq!(large.iter().collect::<std::collections::BTreeSet<_>>().len(), 16);
    }
}
