//! Tilescope's compiler: Triton IR or Python in, explained PTX or AMDGCN out.
//!
//! It must not know of files, threads, clocks or global state, so that it is the same in a browser and natively.
//!
//! ```
//! use tilescope_core::{Options, Target, compile};
//!
//! let source = "tt.func public @copy(%from: !tt.ptr<f32>, %to: !tt.ptr<f32>) {
//!   %value = tt.load %from : !tt.ptr<f32>
//!   tt.store %to, %value : !tt.ptr<f32>
//!   tt.return
//! }";
//! let mut options = Options::default();
//! options.target = Some(Target::Gfx942);
//! let kernel = compile(source, &options).kernel.expect("the source has no errors");
//! assert!(kernel.asm.text.contains("global_store_dword"));
//! ```
//!
//! [`Program`] runs a kernel in the reference interpreter instead, and [`audit`] reads other compilers' output.

mod advice;
mod codegen;
mod driver;
mod foreign;
mod front;
mod model;
mod passes;
mod tile;

// Within the crate, a folder goes by its own name, whichever group holds it.
use advice::{choices, indices, launch, lint, performance, triton};
use codegen::{backend, lower, thread};
use foreign::nvvm;
use front::{program, python};
use model::{api, diagnostic, ir, layout, scalar, target};
use tile::{analysis, interpret, legalize, syntax, verify};

pub use api::{
    Argument, ArgumentOrigin, AssumedApart, AutotuneConfig, Bound, Call, Candidate, Compilation, Constant, Contents,
    DotReport, Forecast, InterpretOptions, Interpretation, Kernel, Language, LayoutReport, Listing, MatrixRegister,
    Options, Parameter, Placement, Prediction, ProposedArgument, ProposedLaunch, Provenance, PythonKernel,
    PythonOptions, PythonParameter, Resources, Role, SharedAccess, SharedBuffer, Specialization, Stage, Storage,
    TensorBuffer, Timeline, TimelineAction, TimelineBuffer, TimelineEvent, TimelineMemory, TimelineSlot, TimelineTrip,
    TritonAccess, TritonBuild, TritonDot, TritonLoop, TritonRecord, ValueReport, Workload,
};
use diagnostic::prose;
pub use diagnostic::{
    Change, Diagnostic, Edit, Explanation, Fix, Label, LineIndex, Location, Position, RemarkKind, Severity, Span,
    check_each_part, explain, explanations, verify_diagnostics,
};
pub use driver::{TritonInput, check_configs, compile, forecast, triton_build, triton_input};
pub use foreign::audit;
pub use interpret::{Examination, Probe, ProbedTile, Visit};
pub use launch::{infer_grid, propose_launch};
pub use program::{Program, python_to_ir};
pub use python::{autotune_configs, gluon_names, python_grid, python_kernels, python_names};
pub use scalar::Scalar;
pub use syntax::{LocatedFile, located_files, op_summaries, strip_locations};
pub use target::{Card, Target, Vendor};
