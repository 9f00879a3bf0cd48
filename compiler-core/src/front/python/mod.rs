//! Triton's Python, turned into IR without running any of it.
//!
//! An [`Evaluator`] walks a kernel's syntax tree. What is known at compile time it computes, and for the rest it
//! appends ops. `triton.language` is itself written in Python, under `library/`, on top of a few primitives.
//! Module-level names are evaluated only when a kernel uses them, so host code does no harm. The evaluator leaves the ops
//! themselves to a [`TensorBuilder`], and arithmetic on constants to a [`Site`]; neither knows of names or calls.
//!
//! A compilation goes: `sources` parses, `survey` finds the kernels, `form` fills in the arguments (by `host`
//! where host code computes them, and by `guess` and `usage` where the file is silent), and `kernel` evaluates the body.
//! If that fails, `revise` tries other guesses. `fixes` writes fixes afterwards. `gluon` has what a `@gluon.jit` kernel needs besides.

mod evaluate;
mod fixes;
mod gluon;
mod kernel;
mod library;
mod recovery;
mod signature;
mod sources;
mod specialize;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, rc::Rc};

use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::Ranged;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::{
    evaluate::globals::is_in_host_code,
    fixes::fix,
    fixes::text::Text,
    kernel::spelling,
    specialize::autotune::{Autotuning, autotuning},
    specialize::guess::has_word,
    specialize::host::{HostArgument, HostLaunch, host_launch},
};
use self::{
    evaluate::object::{Object, Place},
    evaluate::site::Site,
    evaluate::tensor_builder::TensorBuilder,
    sources::Sources,
};
pub use self::{
    library::gluon::gluon_names, library::python_names, specialize::autotune::autotune_configs,
    specialize::grid::python_grid,
};
use crate::{
    ArgumentOrigin, Constant, Diagnostic, Language, Options, PythonKernel, PythonOptions, PythonParameter, Span,
    Specialization, Target,
    api::Revised,
    ir::{BlockId, Builder, Function, MAX_OPS, Module},
    legalize,
};

/// How many statements and expressions may be evaluated, library included.
const MAX_STEPS: usize = 5_000_000;
/// How deep their evaluation may nest.
const MAX_DEPTH: usize = 200;
const DEFAULT_WARPS: u32 = 4;
/// The code of an error that only follows from one that was reported.
const FOLLOWS: &str = "";

type Evaluated<T> = Result<T, Box<Diagnostic>>;

/// A kernel as one verified function with any remarks, or else its errors.
type Reading = Result<(Module, Vec<Diagnostic>), Vec<Diagnostic>>;

/// A scope, known by the address of its statements; a name; and the offset before which it is wanted.
type Lookup = (*const (), Rc<str>, u32);

/// One call, or one evaluation at module level.
struct Frame<'a> {
    place: Place<'a>,
    /// Module-level statements from this offset on have not run yet.
    before: u32,
    locals: FxHashMap<&'a str, Object<'a>>,
    /// The statements of the function that is running.
    body: &'a [Stmt],
    /// Whether this is plain Python. In jitted code, by contrast, assigning a number makes a tensor of it.
    host: bool,
    /// The names that were annotated as constexprs with no value, and have not been assigned since.
    announced: Vec<&'a str>,
    /// In an `__init__`, the name of the instance that it is making.
    instance: Option<&'a str>,
    /// How many run-time loops and ifs enclose the current statement.
    regions: usize,
    /// What is returned, and from which block.
    returns: Vec<(BlockId, Object<'a>, Span)>,
}

impl<'a> Frame<'a> {
    fn new(place: Place<'a>, host: bool) -> Self {
        let (locals, announced, returns) = Default::default();
        Self {
            place,
            before: u32::MAX,
            locals,
            body: &[],
            host,
            announced,
            instance: None,
            regions: 0,
            returns,
        }
    }
}

struct Evaluator<'a> {
    sources: &'a Sources<'a>,
    target: Target,
    /// As the options have it, or else the file. In a worker of `warp_specialize`, that worker's.
    num_warps: Option<u32>,
    /// Whether assertions are compiled.
    debug: bool,
    gluon: Option<gluon::Gluon<'a>>,
    frame: Frame<'a>,
    /// Where ops go.
    function: Function,
    block: BlockId,
    /// The place in the main file that is being evaluated, or that led into another file.
    span: Span,
    /// One for each call of a jitted function.
    callees: Vec<Function>,
    callee_ops: usize,
    globals: FxHashMap<Lookup, Option<Object<'a>>>,
    /// While a launch's grid is computed: the values of its arguments, by their text.
    passed: FxHashMap<&'a str, Object<'a>>,
    /// While host code is followed: the file's calls of its own host functions.
    host_calls: Option<Rc<[specialize::survey::Call<'a>]>>,
    /// The files that imports looked for in vain.
    wanted: BTreeSet<String>,
    revised: Revised,
    /// The guessed constants that are sizes of tensors.
    guessed_sizes: Vec<&'a str>,
    /// While guesses are tried: the expressions of jitted code that have had a value.
    evaluated: Option<FxHashSet<*const Expr>>,
    diagnostics: Vec<Diagnostic>,
    steps: usize,
    depth: usize,
}

fn span_of(node: &impl Ranged) -> Span {
    Span {
        start: node.start().into(),
        end: node.end().into(),
    }
}

impl<'a> Evaluator<'a> {
    fn new(sources: &'a Sources<'a>, options: &Options) -> Self {
        let mut function = Function::default();
        let block = function.add_block();
        let (callees, globals, passed, wanted, diagnostics) = Default::default();
        let target = options.target.unwrap_or_default();
        let frame = Frame::new(Place::top(&sources.main), true);
        Self {
            sources,
            target,
            num_warps: options.num_warps,
            debug: options.debug,
            gluon: None,
            frame,
            function,
            block,
            span: Span::default(),
            callees,
            callee_ops: 0,
            globals,
            passed,
            host_calls: None,
            wanted,
            revised: Revised::default(),
            guessed_sizes: Vec::new(),
            evaluated: None,
            diagnostics,
            steps: 0,
            depth: 0,
        }
    }

    fn builder(&mut self) -> Builder<'_> {
        Builder::new(&mut self.function, self.block, self.span)
    }

    fn tensors(&mut self) -> TensorBuilder<'_> {
        TensorBuilder {
            is_gluon: self.gluon.is_some(),
            builder: self.builder(),
        }
    }

    fn site(&self) -> Site<'_> {
        Site {
            function: &self.function,
            span: self.span,
            is_gluon: self.gluon.is_some(),
        }
    }

    fn fail<T>(&self, code: &'static str, message: impl Into<String>) -> Evaluated<T> {
        self.site().fail(code, message)
    }

    fn in_main_file(&self) -> bool {
        std::ptr::eq(self.frame.place.file, &self.sources.main)
    }

    /// Runs `work` on behalf of `node`, within the limits.
    fn at<T>(&mut self, node: &impl Ranged, work: impl FnOnce(&mut Self) -> Evaluated<T>) -> Evaluated<T> {
        self.spend(1)?;
        let outer = self.span;
        if self.in_main_file() {
            self.span = span_of(node);
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        self.span = outer;
        self.lay_out_new_ops(result.is_err())?;
        result
    }

    fn spend(&mut self, steps: usize) -> Evaluated<()> {
        self.steps += steps;
        if self.depth > MAX_DEPTH {
            self.fail(
                "limit-exceeded",
                format!("expressions and calls nest more than {MAX_DEPTH} deep here; is a function calling itself?"),
            )
        } else if self.function.ops.len() + self.callee_ops > MAX_OPS || self.function.values.len() > 8 * MAX_OPS {
            self.fail(
                "limit-exceeded",
                format!("with its static loops unrolled, the kernel has more than {MAX_OPS} ops"),
            )
        } else if self.steps > MAX_STEPS {
            self.fail(
                "limit-exceeded",
                format!("this takes more than {MAX_STEPS} steps to evaluate at compile time"),
            )
        } else {
            Ok(())
        }
    }

    fn in_frame<T>(&mut self, frame: Frame<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = work(self);
        self.frame = outer;
        result
    }

    fn in_block<T>(&mut self, block: BlockId, work: impl FnOnce(&mut Self) -> Evaluated<T>) -> Evaluated<T> {
        let outer = std::mem::replace(&mut self.block, block);
        self.frame.regions += 1;
        let result = work(self);
        self.frame.regions -= 1;
        self.block = outer;
        result
    }
}

/// The kernel as one verified function, and any remarks.
pub(crate) fn read(source: &str, options: &Options) -> Result<(Module, Vec<Diagnostic>), Vec<Diagnostic>> {
    let (mut module, remarks) = read_unfolded(source, options)?;
    legalize::fold(&mut module.functions[0]);
    Ok((module, remarks))
}

/// As [`read`], but with the ops that nothing uses still there.
pub(crate) fn read_unfolded(source: &str, options: &Options) -> Result<(Module, Vec<Diagnostic>), Vec<Diagnostic>> {
    let sources = Sources::new(source, &options.python)?;
    let (mut read, _) = specialize::revise::read(&sources, options);
    let (Ok((_, diagnostics)) | Err(diagnostics)) = &mut read;
    for broken in &sources.main.broken {
        // The kernel may be in what was left out.
        diagnostics.retain(|found| found.code != "no-kernel" && found.span != broken.error.span);
        diagnostics.push(broken.error.clone());
    }
    read
}

/// The jitted functions of a Python file, the likeliest kernel first. None if the file cannot be parsed.
pub fn python_kernels(source: &str, options: &Options) -> Vec<PythonKernel> {
    let Ok(sources) = Sources::new(source, &options.python) else {
        return Vec::new();
    };
    let mut evaluator = Evaluator::new(&sources, options);
    let survey = specialize::survey::Survey::new(&mut evaluator);
    let form = |kernel| {
        let evidence = evaluator.evidence(&survey, kernel, None);
        evaluator.form(&evidence, &Specialization::default())
    };
    survey.kernels.iter().map(form).collect()
}

impl Options {
    /// The kernel in `source` that [`compile`](crate::compile) takes with these options, and the entries that it is
    /// compiled with. `None` if the file cannot be parsed, or the specialisation does not fit it.
    pub fn python_kernel(&self, source: &str) -> Option<PythonKernel> {
        let given = &self.python.specialization;
        let sources = Sources::new(source, &self.python).ok()?;
        let mut evaluator = Evaluator::with_revised_guesses(&sources, self);
        let survey = specialize::survey::Survey::new(&mut evaluator);
        let kernel = evaluator.chosen_kernel(&survey, given).ok()?;
        let evidence = evaluator.evidence(&survey, kernel, given.config);
        Some(evaluator.form(&evidence, given))
    }

    /// The errors of the statements that [`skip_broken`](PythonOptions::skip_broken) passes over in `source`.
    pub fn python_syntax_errors(&self, source: &str) -> Vec<Diagnostic> {
        let is_python = self.language == Language::Python;
        let sources = is_python.then(|| Sources::new(source, &self.python).ok()).flatten();
        let broken = sources.into_iter().flat_map(|sources| sources.main.broken);
        broken.map(|broken| broken.error).collect()
    }

    /// Adds to `python.files` the files that the kernel in `source` turns out to need. `read` is asked for paths
    /// such as `package/helpers.py`, which are relative and never lead upward.
    pub fn load_imports(&mut self, source: &str, mut read: impl FnMut(&str) -> Option<String>) {
        let mut asked = BTreeSet::new();
        loop {
            let Ok(sources) = Sources::new(source, &self.python) else {
                return;
            };
            let mut fetch = |wanted: BTreeSet<String>| -> Vec<(String, String)> {
                let fresh = wanted.into_iter().filter(|path| asked.insert(path.clone()));
                fresh.filter_map(|path| read(&path).map(|text| (path, text))).collect()
            };
            let mut evaluator = Evaluator::new(&sources, self);
            let has_errors = evaluator.module(&self.python.specialization).is_err();
            let mut found = fetch(evaluator.wanted);
            if found.is_empty() && has_errors {
                // Other guesses may lead to other modules.
                found = fetch(specialize::revise::read(&sources, self).1);
            }
            if found.is_empty() {
                return;
            }
            self.python.files.extend(found);
        }
    }
}
