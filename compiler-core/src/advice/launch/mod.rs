//! Works out a launch for a kernel that came without one.
//!
//! What a Python file's own launch says is taken from there. The rest is inferred, and nothing is run: `indices` writes
//! each address as a polynomial and finds where each index ends, and then `contents`, `sizes`, `grid` and `tensors`
//! choose in turn. A buffer ends where its indices do, and not where its accesses reach, so a missing mask faults.

mod contents;
mod evaluate;
mod explain;
mod grid;
mod plan;
mod roles;
mod sizes;
mod tensors;
mod tma;

use std::collections::BTreeMap;

use self::{evaluate::Point, plan::Plan};
use crate::{
    Contents, Diagnostic, Language, Options, Parameter, ProposedArgument, ProposedLaunch,
    indices::{
        bounds::{Bound, Bounds, Footprint},
        expr::{Atom, Expr, Term},
        trace::{self, Trace},
    },
    ir::Function,
    legalize, program,
    python::{self, HostArgument, HostLaunch},
    python_grid,
};

/// How many blocks each size reaches into: the first of these that keeps the buffers small.
const BLOCKS: [i64; 2] = [3, 2];
const SMALL_BYTES: u64 = 16 << 20;
/// The most that a file's own launch may take, which is what a simulator in the page allows.
const MOST_HOST_BYTES: u64 = 512 << 20;
/// What an unused parameter is called if it was the kernel's length until its only mask was removed.
const NAMES_OF_LENGTHS: [&str; 7] = ["n", "n_elements", "num_elements", "n_elems", "numel", "size", "length"];

/// A launch for the kernel in `source`, or the errors that keep it from being read.
pub fn propose_launch(source: &str, options: &Options) -> Result<ProposedLaunch, Vec<Diagnostic>> {
    let mut kernel = Kernel::read(source, options)?;
    let host = (options.language == Language::Python)
        .then(|| python::host_launch(source, options))
        .flatten();
    let refusal = host.as_ref().and_then(|host| kernel.refusal_of(host));
    if refusal.is_none() {
        kernel.take_from(host);
    }

    let plan_for = |blocks| {
        let inferred = Plan::new(&kernel, blocks, None);
        let is_launched = kernel.host.is_some();
        match is_launched.then(|| python_grid(source, options, None, &kernel.by_name(&inferred.integers))) {
            Some(Ok(grid)) if !grid.contains(&0) => Plan::new(&kernel, blocks, Some(grid)),
            _ => inferred,
        }
    };
    let [usual, fewer] = BLOCKS;
    let plan = Some(plan_for(usual))
        .filter(|plan| plan.bytes(&kernel) <= SMALL_BYTES)
        .unwrap_or_else(|| plan_for(fewer));
    Ok(ProposedLaunch {
        grid: plan.grid,
        arguments: (0..kernel.parameters.len())
            .map(|at| kernel.argument(&plan, at))
            .collect(),
        notes: refusal.into_iter().chain(explain::notes(&kernel, &plan)).collect(),
        doubts: explain::doubts(&kernel, &plan),
    })
}

/// The grid that covers a launch's tensors, going by the kernel's index arithmetic.
///
/// `sizes` has an entry for each parameter: an integer's value, or the length of a pointer's buffer.
pub fn infer_grid(source: &str, options: &Options, sizes: &[Option<i64>]) -> Result<[u32; 3], Vec<Diagnostic>> {
    let kernel = Kernel::read(source, options)?;
    let sizes: Vec<_> = (0..kernel.parameters.len())
        .map(|at| sizes.get(at).copied().flatten())
        .collect();
    Ok(grid::choose(
        &kernel,
        &kernel.footprints(),
        Point::new(&sizes, &kernel.contents),
        &sizes,
    ))
}

/// All that is known of a kernel before any size is chosen.
struct Kernel {
    parameters: Vec<Parameter>,
    trace: Trace,
    bounds: Bounds,
    /// By parameter. That of a number means nothing.
    contents: Vec<Contents>,
    /// An unused parameter that is taken for the length of the kernel's tensors.
    presumed_length: Option<usize>,
    /// The file's own launch, if it has one that can be used.
    host: Option<HostLaunch>,
}

impl Kernel {
    fn read(source: &str, options: &Options) -> Result<Self, Vec<Diagnostic>> {
        let function = expanded(source, options)?;
        let parameters = program::parameters(&function);
        let mut trace = trace::trace(&function);
        if options.language == Language::Python
            && let Some(form) = options.python_kernel(source)
        {
            let type_of = |at: usize| form.specialization.signature.get(&parameters[at].name);
            trace.unsigned = (0..parameters.len())
                .filter(|&at| type_of(at).is_some_and(|ty| ty.contains('u')))
                .collect();
        }
        let mut bounds = Bounds::new(&trace);
        let presumed_length = presume_length(&parameters, &trace, &mut bounds);
        let contents = parameters
            .iter()
            .enumerate()
            .map(|(at, parameter)| contents::choose(&trace, &bounds, at, parameter));
        Ok(Self {
            contents: contents.collect(),
            parameters,
            trace,
            bounds,
            presumed_length,
            host: None,
        })
    }

    /// Why the file's own launch cannot be proposed, if it cannot.
    fn refusal_of(&self, host: &HostLaunch) -> Option<String> {
        let mut bytes = 0u64;
        for parameter in &self.parameters {
            match host.arguments.get(&parameter.name) {
                Some(HostArgument::Integer(value)) if value % i64::from(parameter.divisibility.max(1)) != 0 => {
                    let Parameter { name, divisibility, .. } = parameter;
                    return Some(format!(
                        "The file's launch is not used: it passes {value} for `{name}`, which is compiled as a multiple \
                         of {divisibility}."
                    ));
                }
                Some(HostArgument::Tensor { len, .. }) => {
                    bytes = bytes.saturating_add(len.saturating_mul(parameter.scalar.bytes().into()));
                }
                _ => {}
            }
        }
        let most = MOST_HOST_BYTES >> 20;
        (bytes > MOST_HOST_BYTES)
            .then(|| format!("The file's launch is not used: its tensors take more than {most} MiB."))
    }

    fn take_from(&mut self, host: Option<HostLaunch>) {
        self.host = host;
        for at in 0..self.parameters.len() {
            if let Some(&HostArgument::Tensor {
                contents: Some(contents),
                ..
            }) = self.hosts(at)
            {
                self.contents[at] = contents;
            }
        }
    }

    /// What the file's own launch passes for a parameter.
    fn hosts(&self, parameter: usize) -> Option<&HostArgument> {
        self.host.as_ref()?.arguments.get(&self.parameters[parameter].name)
    }

    fn is_integer(&self, parameter: usize) -> bool {
        !self.parameters[parameter].pointer && !self.parameters[parameter].scalar.is_float()
    }

    /// What must divide an integer parameter.
    fn granule(&self, parameter: usize) -> i64 {
        let demanded = self
            .trace
            .multiples
            .iter()
            .filter(|(at, _)| *at == parameter)
            .map(|(_, divisor)| *divisor);
        demanded.fold(self.parameters[parameter].divisibility.max(1).into(), sizes::lcm)
    }

    fn footprints(&self) -> Vec<Footprint<'_>> {
        self.trace
            .accesses
            .iter()
            .map(|access| self.bounds.footprint(access))
            .collect()
    }

    fn by_name(&self, integers: &[Option<i64>]) -> BTreeMap<String, i128> {
        let named = self.parameters.iter().zip(integers);
        named
            .filter_map(|(parameter, value)| Some((parameter.name.clone(), (*value)?.into())))
            .collect()
    }

    fn argument(&self, plan: &Plan, at: usize) -> ProposedArgument {
        let Parameter {
            name, scalar, pointer, ..
        } = self.parameters[at].clone();
        if pointer {
            let unsigned = self.trace.unsigned.contains(&at);
            return ProposedArgument::Buffer {
                name,
                scalar,
                unsigned,
                len: plan.length(at),
                contents: self.contents[at],
            };
        }
        match (plan.integers[at], self.hosts(at)) {
            (Some(value), _) => ProposedArgument::Integer(value),
            (_, Some(&HostArgument::Float(value))) => ProposedArgument::Float(value),
            (_, Some(&HostArgument::Integer(value))) => ProposedArgument::Float(value as f64),
            // A half serves as a scale and as a probability.
            _ => ProposedArgument::Float(if name.contains("eps") { 1e-5 } else { 0.5 }),
        }
    }
}

/// The kernel as one block with plain loads and stores. Its unused ops are kept, as a dropped mask still tells a size.
fn expanded(source: &str, options: &Options) -> Result<Function, Vec<Diagnostic>> {
    let (module, _) = match options.language {
        Language::Python => python::read_unfolded(source, options),
        Language::Ir => program::read(source, options),
    }?;
    let mut function = legalize::inline(module).map_err(|error| vec![error])?;
    legalize::bind_parameters(&mut function).map_err(|error| vec![*error])?;
    tma::restore_descriptors(&mut function);
    legalize::expand_descriptors(&mut function);
    legalize::expand_ordered(&mut function).map_err(|error| vec![*error])?;
    Ok(function)
}

/// Where a kernel bounds nothing, steps through its buffers by blocks and ignores its `n`, takes `n` for their length.
fn presume_length(parameters: &[Parameter], trace: &Trace, bounds: &mut Bounds) -> Option<usize> {
    let is_length = |&at: &usize| {
        let Parameter {
            name, pointer, scalar, ..
        } = &parameters[at];
        !pointer && !scalar.is_float() && NAMES_OF_LENGTHS.iter().any(|known| known.eq_ignore_ascii_case(name))
    };
    let length = trace
        .unused_parameters
        .iter()
        .copied()
        .find(is_length)
        .filter(|_| bounds.all.is_empty())?;
    let index = &trace.accesses.first()?.offset;
    let block = index.terms().find_map(Term::lane_size)?;
    let by_blocks = Expr::from(Atom::ProgramId(0)) * block.into()
        + Atom::Lane {
            axis: 0,
            size: block as u32,
        }
        .into();
    trace.accesses.iter().all(|access| access.offset == by_blocks).then(|| {
        bounds.add_mask(Bound {
            index: by_blocks,
            limit: Atom::Parameter(length).into(),
        });
        length
    })
}
