//! Holding a run's outputs to the user's own reference.

mod patterns;

use std::cell::LazyCell;

use tilescope_core::Program;
use tilescope_protocol::{Check, ErrorKind, Job, JobError, Tensor};

use self::patterns::Differences;
use crate::compare::{least_tolerance, tolerance};
use crate::inspection::row_length;
use crate::source::Source;
use crate::{Buffer, Inspection, Memory, Outputs};

/// What a recording's data file adds to a buffer's name, for its contents after the launch.
pub const EXPECTED_SUFFIX: &str = ".expected";
/// The interpreter is asked which program wrote each element for so many calls of its watcher: some tens of seconds.
const MOST_NEWS: u32 = 1 << 14;

/// The tensor that a buffer should equal after the launch.
pub struct Reference<'a> {
    pub wanted: Buffer<'a>,
    /// Of its last axis, if it has several.
    pub row_length: Option<usize>,
    relative: f64,
    /// The root mean square of its finite elements.
    scale: f64,
}

impl<'a> Reference<'a> {
    fn new(tensor: &'a Tensor, buffer: Buffer, program: Option<&Program>) -> Result<Self, JobError> {
        if tensor.elements() != buffer.len() as u64 {
            let message = format!(
                "the reference for `{}` has {} elements, and the buffer {}",
                buffer.name,
                tensor.elements(),
                buffer.len()
            );
            return Err(JobError::new(ErrorKind::Launch, message));
        }
        let same_bits = !buffer.dtype.is_float() && tensor.dtype.signed() == buffer.dtype.signed();
        let wanted = Buffer {
            name: &tensor.name,
            dtype: if same_bits { buffer.dtype } else { tensor.dtype },
            bytes: &tensor.data.0,
        };
        let finite = (0..wanted.len()).map(wanted.values()).filter(|value| value.is_finite());
        let norm = finite.fold(0.0, f64::hypot);
        let floats = [buffer.dtype, tensor.dtype]
            .into_iter()
            .filter(|dtype| dtype.is_float());
        Ok(Self {
            wanted,
            row_length: tensor.shape.get(1..).and_then(<[u64]>::last).map(|&size| size as usize),
            relative: floats
                .map(tolerance)
                .fold(program.map_or(0.0, least_tolerance), f64::max),
            scale: norm / (wanted.len().max(1) as f64).sqrt(),
        })
    }

    /// The one for `buffer` among `tensors`, which are named after buffers.
    fn find(tensors: &'a [Tensor], buffer: Buffer, program: Option<&Program>) -> Result<Option<Self>, JobError> {
        let named = |name: &str| tensors.iter().find(|tensor| tensor.name == name);
        let tensor = named(&format!("{}{EXPECTED_SUFFIX}", buffer.name)).or_else(|| named(buffer.name));
        tensor.map(|tensor| Self::new(tensor, buffer, program)).transpose()
    }

    /// Whether an element of `got` is further from its reference than rounding explains. Integers must be equal.
    pub fn differs(&self, got: Buffer, index: usize) -> bool {
        if !got.dtype.is_float() && !self.wanted.dtype.is_float() {
            return got.integer(index) != self.wanted.integer(index);
        }
        let found = got.values()(index);
        let wanted = self.wanted.values()(index);
        let allowed = if got.dtype.is_float() {
            self.relative * (wanted.abs() + self.scale)
        } else {
            0.0
        };
        let is_near = wanted.is_finite() && (found - wanted).abs() <= allowed;
        !(found == wanted || is_near || (found.is_nan() && wanted.is_nan()))
    }
}

impl Inspection {
    /// For each buffer, its reference among `tensors`.
    pub fn references<'a>(&self, tensors: &'a [Tensor]) -> Result<Vec<Option<Reference<'a>>>, JobError> {
        let find = |buffer| Reference::find(tensors, buffer, Some(&self.program));
        self.after.buffers().map(find).collect()
    }
}

/// Gives a tensor that has no name the one of the buffer that it is for: `stem`, if there is such a buffer, or else
/// the only buffer of its length that the launch changed.
pub fn name_reference(tensor: &mut Tensor, stem: &str, changed: &[(&str, u64)], job: &Job) -> Result<(), String> {
    let mut fitting = changed.iter().filter(|(_, elements)| *elements == tensor.elements());
    tensor.name = match (fitting.next(), fitting.next()) {
        _ if job.launch.buffers.contains_key(stem.trim_end_matches(EXPECTED_SUFFIX)) => stem.to_owned(),
        (Some((name, _)), None) => (*name).to_owned(),
        (found, _) => {
            let how_many = if found.is_some() {
                "several buffers"
            } else {
                "no buffer"
            };
            let elements = tensor.elements();
            return Err(format!(
                "the launch changed {how_many} of {elements} elements; name the file after the one that it is for"
            ));
        }
    };
    Ok(())
}

/// How the buffers after a run of `job` compare with those of `tensors` that are named after one, and where they differ.
pub fn compare_with_expected(job: &Job, got: &Outputs, tensors: &[Tensor]) -> Result<Check, JobError> {
    let program = Source::of(job, None)?.and_then(|source| source.parse().ok());
    let before = Memory::new(&job.launch, &job.data)?;
    let after = Memory::new(&job.launch, got)?;
    let inspection = LazyCell::new(|| inspect_briefly(job));
    let mut compared = Vec::new();
    let mut reports = Vec::new();
    let mut elements = 0;
    for (number, (buffer, before)) in after.buffers().zip(before.buffers()).enumerate() {
        let Some(reference) = Reference::find(tensors, buffer, program.as_ref())? else {
            continue;
        };
        compared.push(format!("`{}`", buffer.name));
        elements += buffer.len() as u64;
        let indices = Vec::from_iter((0..buffer.len()).filter(|&index| reference.differs(buffer, index)));
        if indices.is_empty() {
            continue;
        }
        let inspection = inspection.as_ref();
        let seeming = inspection.map_or_else(
            || row_length(&job.launch, buffer.len(), None),
            |it| it.row_lengths[number],
        );
        let differences = Differences {
            got: buffer,
            before,
            wanted: reference.wanted,
            indices,
            row_length: reference.row_length.unwrap_or(seeming),
            grid: job.launch.grid,
            writers: inspection.map(|inspection| (&inspection.examination, number)),
        };
        reports.push(differences.describe());
    }
    if compared.is_empty() {
        let names = Vec::from_iter(job.launch.buffers.keys().map(|name| format!("`{name}`"))).join(", ");
        let message = format!("the reference has no tensor with the name of a buffer, and those are {names}");
        return Err(JobError::new(ErrorKind::Launch, message));
    }
    let message = match reports.is_empty() {
        true => format!(
            "all {elements} elements of {} agree with the reference",
            compared.join(", ")
        ),
        false => reports.join(". "),
    };
    Ok(Check {
        agrees: Some(reports.is_empty()),
        programs: Vec::new(),
        elements,
        message,
    })
}

fn inspect_briefly(job: &Job) -> Option<Inspection> {
    let mut news = 0;
    let inspection = Inspection::new(job, None, &mut |_| {
        news += 1;
        (news < MOST_NEWS)
            .then_some(())
            .ok_or_else(|| JobError::new(ErrorKind::Limit, "the launch is too long"))
    });
    inspection
        .ok()
        .filter(|inspection| inspection.examination.fault.is_none())
}
