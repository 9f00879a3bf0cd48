//! The instruction that each dot got, to be shown beside it.

use tilescope_core::Span;

use crate::Build;
use crate::build::Shift;

#[derive(Debug, PartialEq)]
pub struct DotHint {
    pub span: Span,
    /// That of Tilescope's build.
    pub instruction: String,
    /// What Triton picks, if that is another.
    pub triton: Option<String>,
    /// The shape, types, target and warps that it was picked for.
    pub request: String,
}

/// In the order of `text`. A dot that has been edited since its build has none, and one that was unrolled or inlined
/// has one for each different instruction.
pub fn dot_hints(text: &str, builds: &[Build]) -> Vec<DotHint> {
    let mut hints = Vec::new();
    for build in builds {
        let shift = Shift::between(build.text, text);
        for dot in &build.kernel.dots {
            hints.extend(shift.apply(dot.span).map(|span| DotHint {
                span,
                instruction: dot.instruction.clone(),
                triton: (dot.triton != dot.instruction).then(|| dot.triton.clone()),
                request: dot.request.clone(),
            }));
        }
    }
    tiny_sort::stable::sort_by(&mut hints, |a, b| {
        (a.span, &a.instruction).cmp(&(b.span, &b.instruction))
    });
    hints.dedup_by(|a, b| a.span == b.span && a.instruction == b.instruction);
    hints
}
