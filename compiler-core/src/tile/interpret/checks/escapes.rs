//! Marked elements that come to matter: they are stored, or they decide an address or a branch.

use super::{
    element_name,
    origins::{Kind, Mark, Origin, Origins, is_unknown, kind_of},
    program_name,
};
use crate::{
    Diagnostic,
    interpret::{
        Data,
        control::Frame,
        memory::{Access, Memory},
    },
    ir::{Elementwise, FloatOp, Op, OpKind, Scalar},
    prose,
};

/// How many ops are reported for making a NaN or an infinity.
const MOST_NON_FINITE: usize = 4;

pub(super) struct Written<'a> {
    pub op: &'a Op,
    pub access: &'a Access<'a>,
    pub values: &'a Data,
    pub program: [u32; 3],
}

/// A NaN or an infinity in memory. It is reported if the run ends with it still there.
struct Stored {
    address: u64,
    scalar: Scalar,
    report: Diagnostic,
}

impl Stored {
    fn is_in(&self, memory: &Memory) -> bool {
        let bits = memory.read(self.address, self.scalar.bytes() as usize);
        bits.is_some_and(|bits| !self.scalar.decode(bits).is_finite())
    }
}

#[derive(Default)]
pub(super) struct Escapes(Vec<Stored>);

impl Escapes {
    /// Notes the NaNs and infinities among what was written, and gives a warning if any of it is undefined.
    pub(super) fn note(&mut self, origins: &Origins, memory: &Memory, written: &Written) -> Option<Diagnostic> {
        let marks = written.values.marks()?;
        self.0.retain(|stored| stored.is_in(memory));
        let mut undefined = None;
        for (at, address) in written.access.active() {
            match kind_of(marks[at]) {
                Kind::Undefined | Kind::Undecided if undefined.is_none() => {
                    let use_ = used_undefined(origins, marks[at], written.op, "is stored");
                    undefined = Some(at_address(use_, address));
                }
                Kind::NonFinite if self.is_wanted(origins.get(marks[at])) => self.0.push(Stored {
                    address,
                    scalar: written.access.scalar,
                    report: at_address(describe(origins, marks[at], written), address),
                }),
                _ => {}
            }
        }
        undefined
    }

    fn is_wanted(&self, origin: &Origin) -> bool {
        self.0.len() < MOST_NON_FINITE && self.0.iter().all(|stored| stored.report.span != origin.op.span)
    }

    pub(super) fn still_in(self, memory: &Memory) -> Vec<Diagnostic> {
        let kept = self.0.into_iter().filter(|stored| stored.is_in(memory));
        kept.map(|stored| stored.report).collect()
    }
}

fn at_address(diagnostic: Diagnostic, address: u64) -> Diagnostic {
    let (buffer, offset) = Memory::locate(address);
    diagnostic.field("buffer", buffer).field("offset", offset)
}

fn find_mark(data: &Data, matters: impl Fn(usize, Mark) -> bool) -> Option<Mark> {
    let mut marks = data.marks()?.iter().copied().enumerate();
    marks.find(|&(at, mark)| matters(at, mark)).map(|(_, mark)| mark)
}

/// Whether an undefined element is one of the op's addresses, or decides where it writes. A load that only chooses
/// among defined addresses does no harm by itself.
pub(super) fn check_addresses(origins: &Origins, frame: &Frame, op: &Op) -> Option<Diagnostic> {
    let access = op.as_memory()?;
    let mask = access.mask.map(|mask| frame.data(mask));
    let matters = |mark: Mark| kind_of(mark) == Kind::Undefined || (access.value.is_some() && is_unknown(mark));
    if let Some(mark) = mask.and_then(|mask| find_mark(mask, |_, mark| matters(mark))) {
        return Some(used_undefined(origins, mark, op, "decides a mask"));
    }
    let is_live = |at: usize| mask.is_none_or(|mask| mask[at] == 1);
    let mark = find_mark(frame.data(access.pointers), |at, mark| matters(mark) && is_live(at))?;
    Some(used_undefined(origins, mark, op, "decides an address"))
}

pub(super) fn check_steering(origins: &Origins, op: &Op, steering: &[Data]) -> Option<Diagnostic> {
    let mark = steering
        .iter()
        .find_map(|value| find_mark(value, |_, mark| is_unknown(mark)))?;
    Some(used_undefined(origins, mark, op, "decides what runs"))
}

fn used_undefined(origins: &Origins, mark: Mark, user: &Op, how: &str) -> Diagnostic {
    let message = format!(
        "this load has no `other`, so its masked lanes are undefined in Triton, and a value computed from one {how}"
    );
    Diagnostic::error("undefined-value", origins.get(mark).op.span, message)
        .label(user.span, format!("it {how}"))
        .note("they are read as zero here")
}

fn describe(origins: &Origins, mark: Mark, written: &Written) -> Diagnostic {
    let origin = origins.get(mark);
    let verb = if let OpKind::Load(_) = origin.op.kind {
        "reads"
    } else {
        "makes"
    };
    let message = format!("this {verb} {} that reaches an output: {}", noun(origin), birth(origin));
    let mut report = Diagnostic::error("non-finite-output", origin.op.span, message)
        .note(format!("in program {}", program_name(written.program)));
    if origin.parent != 0 {
        let parent = origins.get(origin.parent);
        report = report.label(parent.op.span, format!("the infinity is made: {}", birth(parent)));
    }
    report.label(written.op.span, "it is stored")
}

fn noun(origin: &Origin) -> &'static str {
    if origin.value.is_nan() { "a NaN" } else { "an infinity" }
}

/// As in `element [3] is (-inf) - (-inf)`.
fn birth(origin: &Origin) -> String {
    let result = origin.function.ty(origin.op.results[0]);
    let number = |value: &f64| match result.elem.scalar() {
        Scalar::F64 => format!("{value:?}"),
        _ => format!("{:?}", *value as f32),
    };
    let infix = |sign: &str| {
        let bracketed = |value: &f64| match value.is_sign_negative() {
            true => format!("({})", number(value)),
            false => number(value),
        };
        Vec::from_iter(origin.operands.iter().map(bracketed)).join(sign)
    };
    let operands = prose::list(origin.operands.iter().map(number));
    let how = match origin.op.kind {
        OpKind::Elementwise(Elementwise::Float(FloatOp::Add)) => infix(" + "),
        OpKind::Elementwise(Elementwise::Float(FloatOp::Sub)) => infix(" - "),
        OpKind::Elementwise(Elementwise::Float(FloatOp::Mul)) => infix(" * "),
        OpKind::Elementwise(Elementwise::Float(FloatOp::Div | FloatOp::PreciseDiv)) => infix(" / "),
        OpKind::Elementwise(Elementwise::Math(function)) => format!("{} of {operands}", function.name()),
        OpKind::Elementwise(Elementwise::Cast(_)) => format!("{operands}, converted to {}", result.elem.scalar()),
        OpKind::Elementwise(_) => format!("computed from {operands}"),
        OpKind::Load(_) => "a NaN in memory".into(),
        _ if origin.value.is_nan() => "combined from an infinity and its opposite, or from one and a zero".into(),
        _ => format!(
            "combined from finite numbers, past the range of {}",
            result.elem.scalar()
        ),
    };
    format!("{} is {how}", element_name(&result.shape, origin.element))
}
