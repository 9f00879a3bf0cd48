//! Holds each configuration of a sweep to the outputs of the kernel as it is.

use std::fmt;

use crate::{BufferSummary, ErrorKind, Job, JobError, RunReport, Sweep, Timing};

/// The reference of one sweep. Every job of the sweep must ask for digests.
pub struct Judge {
    /// `None` until something has run.
    reference: Option<Vec<BufferSummary>>,
}

/// What came of one configuration.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub result: Result<RunReport, JobError>,
    pub objection: Option<Objection>,
}

/// Why a configuration's time does not count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Objection {
    /// Its outputs are not those that the interpreter gets from the same configuration.
    Wrong(String),
    /// Its outputs are not the reference's. One that leaves out part of the work looks fast.
    OtherWork(String),
    /// The device gave no digest of this buffer.
    NotCompared(String),
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wrong(message) => write!(f, "wrong: {message}"),
            Self::OtherWork(difference) => write!(f, "other work: {difference}"),
            Self::NotCompared(buffer) => write!(f, "not compared: the device gave no digest of `{buffer}`"),
        }
    }
}

impl Judge {
    /// The job that gives the reference, for a sweep of `job`.
    pub fn reference_job(job: &Job) -> Job {
        Job {
            time: false,
            check: false,
            ..job.clone()
        }
    }

    /// If the kernel's own options fail, and only options are swept, the first that run give the reference.
    pub fn new(sweep: &Sweep, reference: Result<RunReport, JobError>) -> Result<Self, JobError> {
        match reference {
            Ok(report) => Ok(Self {
                reference: Some(report.buffers),
            }),
            Err(error) if error.kind == ErrorKind::Cancelled => Err(error),
            Err(_) if sweep.constants.is_empty() && !sweep.autotune => Ok(Self { reference: None }),
            Err(error) => Err(JobError {
                message: format!("the kernel as it is does not run: {}", error.message),
                ..error
            }),
        }
    }

    /// Compares a configuration's outputs with the reference's, and then drops their digests, which are large.
    pub fn trial(&mut self, mut result: Result<RunReport, JobError>) -> Trial {
        let Ok(report) = &mut result else {
            return Trial {
                result,
                objection: None,
            };
        };
        let objection = match &report.check {
            Some(check) if check.agrees == Some(false) => Some(Objection::Wrong(check.message.clone())),
            _ => {
                let reference = self.reference.get_or_insert_with(|| report.buffers.clone());
                report
                    .buffers
                    .iter()
                    .zip(reference)
                    .find_map(|(ours, theirs)| ours.objection(theirs))
            }
        };
        report.buffers.iter_mut().for_each(|buffer| buffer.digest = None);
        Trial { result, objection }
    }
}

impl Trial {
    /// Its time, if that is one for the reference's work.
    pub fn timing(&self) -> Option<&Timing> {
        self.result
            .as_ref()
            .ok()?
            .timing
            .as_ref()
            .filter(|_| self.objection.is_none())
    }

    /// Whether the configurations after it would only meet the same end.
    pub fn ends_sweep(&self) -> bool {
        self.result
            .as_ref()
            .is_err_and(|error| matches!(error.kind, ErrorKind::Cancelled | ErrorKind::Device))
    }
}

impl BufferSummary {
    fn objection(&self, reference: &Self) -> Option<Objection> {
        let name = &self.name;
        let other_count = || {
            Objection::OtherWork(format!(
                "it changes {} elements of `{name}`, and not {}",
                self.changed, reference.changed
            ))
        };
        if self.changed == 0 || reference.changed == 0 {
            return (self.changed != reference.changed).then(other_count);
        }
        let Some((ours, theirs)) = self.digest.as_ref().zip(reference.digest.as_ref()) else {
            return Some(Objection::NotCompared(name.clone()));
        };
        let elements = ours.first_difference(theirs, self.len)?;
        // Where it is far off, the count is the plainer thing to say.
        if self.changed.abs_diff(reference.changed) > reference.changed / 100 {
            return Some(other_count());
        }
        let place = match elements.end - elements.start {
            1 => format!("at element {}", elements.start),
            _ => format!("among elements {} to {}", elements.start, elements.end - 1),
        };
        Some(Objection::OtherWork(format!(
            "`{name}` differs from the reference's by more than rounding, first {place}"
        )))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Device;

    fn report(changed: u64, agrees: bool) -> Result<RunReport, JobError> {
        let out = json!({"name": "out", "dtype": "f32", "len": 8, "changed": changed, "nans": 0, "infinities": 0, "first": []});
        let check = json!({"agrees": agrees, "programs": [], "elements": 8, "message": "the check's own words"});
        Ok(serde_json::from_value(json!({"device": Device::emulator(), "buffers": [out], "check": check})).unwrap())
    }

    #[test]
    fn a_failed_check_and_a_missing_digest_each_keep_a_run_unranked() {
        let mut judge = Judge::new(&Sweep::default(), report(8, true)).unwrap();
        assert_eq!(
            judge.trial(report(8, false)).objection,
            Some(Objection::Wrong("the check's own words".into()))
        );
        assert_eq!(
            judge.trial(report(8, true)).objection,
            Some(Objection::NotCompared("out".into()))
        );
        assert!(matches!(
            judge.trial(report(0, true)).objection,
            Some(Objection::OtherWork(_))
        ));
    }

    #[test]
    fn a_cancel_ends_the_sweep_even_during_its_reference() {
        let failure = |kind| Err(JobError::new(kind, ""));
        assert!(Judge::new(&Sweep::default(), failure(ErrorKind::Cancelled)).is_err());
        let mut judge = Judge::new(&Sweep::default(), failure(ErrorKind::Compile)).unwrap();
        assert!(!judge.trial(failure(ErrorKind::Compile)).ends_sweep());
        assert!(judge.trial(failure(ErrorKind::Cancelled)).ends_sweep());
    }
}
