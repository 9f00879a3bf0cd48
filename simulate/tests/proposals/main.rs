//! Launches that are proposed for kernels: a right kernel must run clean on one, and a wrong one must fault.

mod host;
mod inferred;
mod masks;
mod rates;

use tilescope_core::{Language, Options};
use tilescope_protocol::{Arg, ErrorKind, Init, Job, JobError, Number, Proposal, RunReport};
use tilescope_simulate::{Simulator, kernel, propose, run};

/// A kernel as it is pasted, with nothing said of its arguments.
#[derive(Clone)]
struct Pasted {
    text: String,
    options: Options,
}

impl Pasted {
    fn ir(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            options: Options::default(),
        }
    }

    fn python(text: impl Into<String>) -> Self {
        let mut pasted = Self::ir(text);
        pasted.options.language = Language::Python;
        pasted
    }

    /// One of the kernels of `styles.py`.
    fn style(name: &str) -> Self {
        Self::python(include_str!("styles.py")).choosing(name)
    }

    fn choosing(mut self, kernel: &str) -> Self {
        self.options.python.specialization.kernel = Some(kernel.into());
        self
    }

    fn replacing(&self, old: &str, new: &str) -> Self {
        assert!(self.text.contains(old), "there is no `{old}`");
        Self {
            text: self.text.replace(old, new),
            ..self.clone()
        }
    }

    fn proposal(&self) -> Proposal {
        propose(&self.text, &self.options).unwrap()
    }

    /// The integer arguments of the proposed launch.
    fn integers(&self) -> Vec<i128> {
        let integer = |arg| {
            if let Arg::Number(Number::Int(value)) = arg {
                Some(value)
            } else {
                None
            }
        };
        self.proposal().launch.args.into_iter().filter_map(integer).collect()
    }

    fn run_on(&self, proposal: &Proposal) -> Result<RunReport, JobError> {
        proposal.qualify(run(
            &Job::new(kernel(&self.text, &self.options), proposal.launch.clone()),
            Simulator::Interpreter,
        ))
    }

    fn run(&self) -> Result<RunReport, JobError> {
        let proposal = propose(&self.text, &self.options);
        self.run_on(&proposal.map_err(|errors| JobError::new(ErrorKind::Compile, &errors[0].message))?)
    }

    /// Whether the kernel is blamed for leaving a buffer.
    fn faults(&self) -> bool {
        self.run()
            .is_err_and(|error| error.kind == ErrorKind::Fault && error.message.contains("of a buffer of"))
    }

    /// Says why not, unless the kernel runs with no fault and no warning, and writes every element of its outputs.
    fn runs_clean(&self) -> Result<(), String> {
        let mut report = self.run().map_err(|error| error.to_string())?;
        if let Some(warning) = report.warnings.first() {
            return Err(warning.to_string());
        }
        let mut proposal = self.proposal();
        let outputs = proposal
            .launch
            .buffers
            .iter()
            .filter(|(_, spec)| spec.init == Init::Zeros);
        let outputs: Vec<String> = outputs.map(|(name, _)| name.clone()).collect();
        let unwritten = |report: &RunReport| {
            let partial = report
                .buffers
                .iter()
                .find(|buffer| outputs.contains(&buffer.name) && buffer.changed < buffer.len);
            partial.map(|buffer| {
                format!(
                    "it writes {} of the {} elements of `{}`",
                    buffer.changed, buffer.len, buffer.name
                )
            })
        };
        // A result of zero looks like no result.
        if unwritten(&report).is_some() {
            for name in &outputs {
                proposal.launch.buffers.get_mut(name).unwrap().init = Init::Fill(Number::Int(-99));
            }
            report = self.run_on(&proposal).map_err(|error| error.to_string())?;
        }
        assert!(!outputs.is_empty(), "no output starts at zero");
        unwritten(&report).map_or(Ok(()), Err)
    }
}
