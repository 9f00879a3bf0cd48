//! Checks cases, several at a time, and counts the failures.

use std::cell::LazyCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use tilescope_core::Target;

use crate::{Assemblers, Case, Failure, PtxAssembler, TritonKernel};

/// One thing to do with a case.
#[derive(Clone, Copy)]
pub enum Check<'a> {
    /// Interpret it, and compare with the record.
    Interpreter,
    /// Only compile it.
    Compiles(Target),
    /// Compile it, and expect it to take so many bytes of shared memory.
    SharedBytes(Target, u32),
    /// Compile, assemble and emulate it.
    Compiler(Target, &'a Assemblers),
    /// Compile it, and run it on the GPU.
    Gpu(Target, &'a PtxAssembler),
    /// Emulate Triton's code for it.
    Triton(Target, &'a TritonKernel),
}

impl Check<'_> {
    pub fn target(&self) -> Option<Target> {
        match *self {
            Self::Interpreter => None,
            Self::Compiles(target)
            | Self::SharedBytes(target, _)
            | Self::Compiler(target, _)
            | Self::Gpu(target, _)
            | Self::Triton(target, _) => Some(target),
        }
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub passed: usize,
    /// One line each: the case, the check and the failure.
    pub failures: Vec<String>,
}

impl Tally {
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(
            self.failures.is_empty(),
            "{} passed, and these failed:\n{}",
            self.passed,
            self.failures.join("\n")
        );
    }
}

/// A panic in one case must not hide the others.
fn catch<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(format!(
            "panicked: {:.300}",
            message.unwrap_or_default().replace('\n', " ")
        ))
    })
}

impl Case {
    /// The outcome of each of `checks`.
    pub fn check(&self, checks: &[Check]) -> Vec<Result<(), Failure>> {
        let reference = LazyCell::new(|| match &self.recorded {
            Some(record) => Ok(record.memory.clone()),
            None => catch(|| self.interpret()),
        });
        let outcome = |check: &Check| {
            let got = match *check {
                Check::Interpreter => self.interpret()?,
                Check::Compiles(target) => return self.compile(target).map(drop),
                Check::SharedBytes(target, expected) => {
                    // What does not fit is refused, with Triton's figure.
                    let bytes = match expected > target.shared_limit() {
                        true => self.compilation(target).triton.map_or(0, |build| build.shared_bytes),
                        false => self.compile(target)?.shared_bytes,
                    };
                    let differs = format!("takes {bytes} B of shared memory, and not {expected} B");
                    return if bytes == expected { Ok(()) } else { Err(differs) };
                }
                Check::Triton(_, kernel) => kernel.emulate()?,
                Check::Gpu(target, assembler) => self.run_on_gpu(&self.compile(target)?, assembler)?,
                Check::Compiler(target, assemblers) => {
                    let kernel = self.compile(target)?;
                    assemblers.assemble(&kernel)?;
                    self.emulate(&tilescope_simulate::assembly(&kernel))?
                }
            };
            self.compare(&got, reference.as_ref()?)
        };
        checks.iter().map(|check| catch(|| outcome(check))).collect()
    }
}

/// Does each case's checks on `threads` threads, and prints each failure as it is found.
pub fn run_all<'a>(work: impl Iterator<Item = (Case, Vec<Check<'a>>)> + Send, threads: usize) -> Tally {
    let work = Mutex::new(work);
    let tally = Mutex::new(Tally::default());
    let next = || work.lock().expect("making a case does not panic").next();
    let worker = || {
        while let Some((case, checks)) = next() {
            for (check, outcome) in checks.iter().zip(case.check(&checks)) {
                let mut tally = tally.lock().expect("counting does not panic");
                let Err(failure) = outcome else {
                    tally.passed += 1;
                    continue;
                };
                let place = match (check, check.target()) {
                    (Check::Gpu(target, assembler), _) => format!("{target} by {assembler}"),
                    (_, Some(target)) => target.to_string(),
                    (_, None) => "interpreter".to_owned(),
                };
                let line = format!("{} {place}: {failure}", case.name);
                println!("{line}");
                tally.failures.push(line);
            }
        }
    };
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(worker))));
    tally.into_inner().expect("counting does not panic")
}
