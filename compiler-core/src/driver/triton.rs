//! Triton's build of the kernel, beside ours.

use super::settings::{self, MOST_THREADS};
use crate::{
    Change, Constant, Diagnostic, Language, Options, Provenance, Severity, TritonBuild,
    ir::{Function, Window},
    legalize,
    passes::Settings,
    program,
    triton::{
        self, Config, Release,
        remarks::{self, Alternative},
    },
};

/// The constants that are tried at half their size, when a kernel does not fit: the first few from this size up.
const LEAST_BLOCK: i64 = 32;
const MOST_BLOCKS: usize = 4;

/// Models Triton's build of `source`, and generates no code. There is no build if the kernel is past the model's limits.
pub fn triton_build(source: &str, options: &Options) -> Result<Option<TritonBuild>, Vec<Diagnostic>> {
    let (module, _) = program::read(source, options)?;
    let settings = settings::settle(source, options, &module).map_err(|error| vec![error])?;
    let mut function = legalize::inline(module).map_err(|error| vec![error])?;
    Ok(build(&mut function, options, &settings))
}

fn release(options: &Options, source: &str) -> Release {
    match options.triton_version.as_deref().and_then(Release::nearest) {
        Some(release) => release,
        None if options.language == Language::Ir => Release::of_text(source),
        None => Release::default(),
    }
}

pub(super) fn config(settings: &Settings) -> Config {
    Config {
        target: settings.target,
        num_warps: settings.num_warps,
        num_stages: settings.num_stages,
        matrix_instr_size: settings.matrix_instr_size,
        kpack: settings.k_pack.unwrap_or(1),
    }
}

/// In Triton's own TritonGPU IR, and in Gluon, this also gives each op the shared memory that Triton gives it.
pub(super) fn build(function: &mut Function, options: &Options, settings: &Settings) -> Option<TritonBuild> {
    let mut build =
        modelled(function, options, settings).or_else(|| options.triton_record.map(|_| TritonBuild::default()))?;
    prefer_record(&mut build, options, settings);
    Some(build)
}

/// Puts what Triton recorded, if anything, in place of what was modelled.
pub(super) fn prefer_record(build: &mut TritonBuild, options: &Options, settings: &Settings) {
    let Some(record) = options.triton_record else { return };
    build.source = Provenance::Recorded;
    build.version = options.triton_version.clone().unwrap_or_else(|| "unknown".into());
    build.shared_bytes = record.shared_bytes;
    build.tensor_memory_columns = record.tensor_memory_columns;
    build.fits = triton::fits(settings.target, record.shared_bytes, record.tensor_memory_columns);
    build.registers = record.registers;
    build.spill_bytes = record.spill_bytes;
}

fn modelled(function: &mut Function, options: &Options, settings: &Settings) -> Option<TritonBuild> {
    if !settings.as_written {
        // One of our own later stages is no input of Triton's.
        return triton::model(Some(&*function).filter(|_| !settings.is_staged)?, &config(settings));
    }
    let release = release(options, settings.source);
    let allocation = triton::allocate(function, settings.target, release)?;
    function.reserved_shared_bytes = Some(allocation.shared_bytes);
    for buffer in &allocation.buffers {
        if let Some(op) = buffer.op {
            function.ops[op].window = Some(Window {
                offset: buffer.offset,
                bytes: buffer.bytes,
            });
        }
    }
    Some(triton::summarise(function, &allocation, settings.target, release))
}

/// What would go wrong in Triton. It is an error if the source is compiled as written and does not fit.
pub(super) fn faults(
    function: &Function,
    build: Option<&TritonBuild>,
    options: &Options,
    settings: &Settings,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let mut faults = Vec::new();
    if options.language == Language::Python && !settings.as_written {
        faults = remarks::shallow_dots(function, &config(settings));
    }
    faults.extend(build.iter().flat_map(|build| remarks::aborts(build, settings.target)));
    let Some(build) = build.filter(|build| !build.fits && faults.is_empty()) else {
        return Ok(faults);
    };
    if settings.as_written {
        let mut error = remarks::out_of_resources(build, settings.target, function.span, &[]);
        error.severity = Severity::Error;
        error.kind = None;
        return Err(error);
    }
    let mut near = other_options(function, &config(settings));
    near.extend(smaller_blocks(options, settings));
    Ok(vec![remarks::out_of_resources(
        build,
        settings.target,
        function.span,
        &near,
    )])
}

/// The most stages that fit, and twice or half the warps if that does.
fn other_options(function: &Function, asked: &Config) -> Vec<Alternative> {
    let fitting = |config: Config, setting: String, change: Change| {
        let build = triton::model(function, &config).filter(|build| build.fits)?;
        Some(Alternative {
            setting,
            change: Some(change),
            shared_bytes: build.shared_bytes,
        })
    };
    let fewer_stages = (1..asked.num_stages).rev().find_map(|num_stages| {
        fitting(
            Config { num_stages, ..*asked },
            format!("num_stages={num_stages}"),
            Change::NumStages(num_stages),
        )
    });
    let possible = 1..=MOST_THREADS / asked.target.warp_size();
    let mut other_warps = [2 * asked.num_warps, asked.num_warps / 2]
        .into_iter()
        .filter(|warps| possible.contains(warps));
    let other_warps = other_warps.find_map(|num_warps| {
        fitting(
            Config { num_warps, ..*asked },
            format!("num_warps={num_warps}"),
            Change::NumWarps(num_warps),
        )
    });
    fewer_stages.into_iter().chain(other_warps).collect()
}

/// Each of a Python kernel's block sizes that makes it fit when halved.
fn smaller_blocks(options: &Options, settings: &Settings) -> Vec<Alternative> {
    let is_python = options.language == Language::Python;
    let Some(form) = is_python.then(|| options.python_kernel(settings.source)).flatten() else {
        return Vec::new();
    };
    let constants = &form.specialization.constants;
    let mut blocks: Vec<(&String, i64)> = Vec::new();
    for (name, value) in constants {
        if let Constant::Int(size @ LEAST_BLOCK..) = *value
            && size.count_ones() == 1
            && is_block_size(name)
        {
            blocks.push((name, size));
        }
    }
    let halved = |(name, size): (&String, i64)| {
        let mut smaller = options.clone();
        smaller.python.specialization = form.specialization.clone();
        smaller
            .python
            .specialization
            .constants
            .insert(name.clone(), Constant::Int(size / 2));
        let build = triton_build(settings.source, &smaller)
            .ok()?
            .filter(|build| build.fits)?;
        Some(Alternative {
            setting: format!("{name}={}", size / 2),
            change: None,
            shared_bytes: build.shared_bytes,
        })
    };
    blocks.into_iter().take(MOST_BLOCKS).filter_map(halved).collect()
}

/// Whether a name is such as `BLOCK_M`, `BK` or `TILE`. Other constants may be sizes of the problem, which cannot change.
fn is_block_size(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_head_size = ["DMODEL", "HEAD", "_D"].iter().any(|part| name.contains(part));
    let is_named_so = ["BLOCK", "TILE", "CHUNK"].iter().any(|word| name.contains(word));
    !is_head_size && (is_named_so || (name.starts_with('B') && name.len() == 2))
}

/// Marks our own figures as ours, with Triton's beside them.
pub(super) fn attribute_figures(diagnostics: &mut Vec<Diagnostic>, build: Option<&TritonBuild>, settings: &Settings) {
    // What Triton's back end would make of a dot does not matter if its front end refuses it.
    let refused: Vec<_> = diagnostics
        .iter()
        .filter(|fault| fault.code == "triton-rejects")
        .map(|fault| fault.span)
        .collect();
    diagnostics.retain(|fault| fault.code != "triton-fault" || !refused.contains(&fault.span));
    if !settings.as_written {
        diagnostics
            .iter_mut()
            .for_each(|remark| remarks::set_beside(remark, build));
    }
}
