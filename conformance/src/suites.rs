//! The collections of cases that are kept in files.

use std::path::{Path, PathBuf};

use tilescope_protocol::{Arg, Number};

use crate::{Case, path_from_environment, repository_path};

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn cases_in(folder: &Path) -> impl Iterator<Item = Case> + use<> {
    let folders = sorted_entries(folder)
        .into_iter()
        .filter(|path| path.join("launch.json").exists());
    folders.map(|folder| Case::read(&folder).unwrap_or_else(|error| panic!("{folder:?}: {error}")))
}

/// The cases with outputs recorded on a GPU. Without `TILESCOPE_CORPUS`, only those that the repository holds.
pub fn corpus() -> Vec<Case> {
    let folder = path_from_environment("TILESCOPE_CORPUS", "the corpus cases outside the repository");
    let folder = folder.unwrap_or_else(|| repository_path("conformance/data/ops"));
    cases_in(&folder).collect()
}

/// The same case as other releases of Triton spell it.
pub fn other_spellings(case: &Case) -> Vec<Case> {
    let files = case.folder.iter().flat_map(|folder| sorted_entries(folder));
    let spelling = |path: PathBuf| {
        let release = path
            .file_name()?
            .to_str()?
            .strip_suffix(".ttir")
            .filter(|&stem| stem != "kernel")?;
        let source = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        Some(case.with_source(format!("{}/{release}", case.name), source))
    };
    files.filter_map(spelling).collect()
}

/// The benchmark kernels, on problems small enough to emulate.
pub fn bench() -> Vec<Case> {
    reduced_cases("bench/kernels")
}

/// The same for those that are written with descriptors and `warp_specialize`.
pub fn hopper() -> Vec<Case> {
    reduced_cases("bench/hopper")
}

fn reduced_cases(folder: &str) -> Vec<Case> {
    let reduced = |mut case: Case| {
        let ((grid, sizes, length), launch) = (reduced_problem(&case.name), &mut case.launch);
        launch.grid = [grid[0], grid[1], 1];
        let numbers = launch.args.iter_mut().filter(|arg| matches!(arg, Arg::Number(_)));
        numbers
            .zip(sizes)
            .for_each(|(arg, &size)| *arg = Arg::Number(Number::Int(size)));
        launch
            .buffers
            .values_mut()
            .for_each(|buffer| buffer.len = buffer.len.min(length));
        case
    };
    cases_in(&repository_path(folder)).map(reduced).collect()
}

/// The grid, the leading integer arguments and the buffers' length. The sizes leave tiles partly masked, and make
/// loops run for longer than their pipelines are deep.
fn reduced_problem(name: &str) -> ([u32; 2], &'static [i128], u64) {
    let is = |family: &str| name.starts_with(family);
    match name {
        // Each program takes two tiles, and those at the edges are clipped.
        _ if is("matmul") && name.contains("-tma") => ([1, 1], &[144, 112, 336], 144 * 336),
        _ if is("attention") && name.contains("-tma") => ([2, 1], &[384], 384 * 128),
        "matmul-f32" | "matmul-f64" => ([1, 1], &[48, 48, 144], 48 * 144),
        "matmul-tf32-nt" => ([2, 1], &[144, 112, 176], 144 * 176),
        "matmul-f8-nt" | "matmul-i8-nt" => ([1, 1], &[112, 112, 656], 112 * 656),
        _ if is("matmul") => ([1, 1], &[112, 112, 336], 112 * 336),
        _ if is("attention") => ([3, 1], &[384], 384 * 128),
        _ if is("transpose") => ([2, 2], &[144, 80], 144 * 80),
        _ if is("contraction") => ([3, 1], &[], 3 * 256),
        _ if is("log-sum-exp") => ([2, 1], &[20_000], 40_000),
        _ if is("sum-rows-by-key") => ([2, 1], &[2400], 2400 * 32),
        _ => ([2, 1], &[4000], 8000),
    }
}
