//! Files that are held in memory, as the page has them: which kernels they hold, and all that each is compiled with.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tilescope_core::{Language, Options, compile};
use tilescope_protocol::link::Link;
use tilescope_protocol::{JobOptions, Launch, parse_json};

use crate::{
    CacheMetadata, Notebook, Package, TracedKernel, TritonFiles, has_name_of_trace, inductor_target, ir_kernel_name,
    launched_names, link_to, link_with_launch, may_define_kernels, read_trace, starts_as_trace,
};

/// The imports of this many of a file's other kernels are brought along, so that the page can turn to them.
const MAX_OTHER_KERNELS: usize = 32;
/// How many other files are read for their launches.
const MAX_LAUNCHERS: usize = 8;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Folder {
    /// Texts, by paths such as `package/kernels.py`.
    files: BTreeMap<String, String>,
    /// Traces may be packed, so these are their bytes, in base64.
    traces: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FolderListing {
    pub kernels: Vec<ListedKernel>,
    /// For each file that could not be read, its path and why.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedKernel {
    pub path: String,
    pub name: String,
    /// What Triton compiled it for, where that is known: `sm_90, 4 warps, 3 stages`.
    pub built_for: Option<String>,
    /// In a trace, its place among the builds.
    build: Option<usize>,
}

fn extension(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn with_extension(path: &str, extension: &str) -> String {
    Path::new(path).with_extension(extension).display().to_string()
}

fn sibling(path: &str, name: &str) -> String {
    Path::new(path).with_file_name(name).display().to_string()
}

impl Folder {
    /// Whether the file at `path` may be needed, of all those that `exists` knows.
    pub fn needs(path: &str, exists: impl Fn(&str) -> bool) -> bool {
        let is_environment = |folder: &Path| exists(&folder.join("pyvenv.cfg").display().to_string());
        if Path::new(path).ancestors().any(is_environment) {
            return false;
        }
        let is_beside_ir = || ["ttir", "ttgir"].iter().any(|ir| exists(&with_extension(path, ir)));
        match path.rsplit('/').next() {
            Some("launch.json" | "source.json" | "recording.json" | "pyproject.toml") => true,
            _ if has_name_of_trace(path) => true,
            _ if extension(path) == "json" => is_beside_ir(),
            _ => ["py", "ipynb", "ttir", "ttgir", "mlir"].contains(&extension(path)),
        }
    }

    /// Whether the file at `path` holds its kernels in some other way than as one source.
    pub fn is_container(path: &str) -> bool {
        extension(path) == "ipynb" || has_name_of_trace(path)
    }

    pub fn add(&mut self, path: &str, bytes: Vec<u8>) -> Result<(), &'static str> {
        if has_name_of_trace(path) {
            self.traces.insert(path.to_owned(), STANDARD.encode(bytes));
        } else {
            let text = String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
            let text = text.trim_start_matches('\u{feff}');
            self.files.insert(path.to_owned(), text.to_owned());
        }
        Ok(())
    }

    /// In the order of their paths, with traces last, and within a file in the text's order.
    pub fn list(&self) -> FolderListing {
        let mut listing = FolderListing::default();
        for path in self.files.keys().filter(|path| !self.has_better_form(path)) {
            match self.kernels_in(path) {
                Ok(kernels) => listing.kernels.extend(kernels),
                Err(problem) => listing.problems.push(problem),
            }
        }
        for path in self.traces.keys() {
            let listed = |(build, traced): (usize, TracedKernel)| ListedKernel {
                path: path.clone(),
                name: traced.name,
                built_for: Some(describe(&traced.options)),
                build: Some(build),
            };
            match self.builds_in(path) {
                Ok(builds) => listing.kernels.extend(builds.into_iter().enumerate().map(listed)),
                Err(problem) => listing.problems.push(format!("{path}: {problem}")),
            }
        }
        listing
    }

    /// Among other files, one that only has a trace's name may be any log, and has none.
    fn builds_in(&self, path: &str) -> Result<Vec<TracedKernel>, String> {
        let bytes = STANDARD.decode(&self.traces[path]).map_err(|error| error.to_string())?;
        let is_alone = self.files.len() + self.traces.len() == 1;
        if is_alone || starts_as_trace(&bytes[..]) {
            read_trace(&bytes[..])
        } else {
            Ok(Vec::new())
        }
    }

    /// The cache and recordings hold one kernel in several forms, of which one is listed.
    fn has_better_form(&self, path: &str) -> bool {
        let has = |extension| self.files.contains_key(&with_extension(path, extension));
        match extension(path) {
            "ttgir" => has("ttir"),
            "py" => self.is_recorded(path) && (has("ttir") || has("ttgir")),
            _ => false,
        }
    }

    fn is_recorded(&self, path: &str) -> bool {
        self.files.contains_key(&sibling(path, "recording.json"))
    }

    fn kernels_in(&self, path: &str) -> Result<Vec<ListedKernel>, String> {
        let text = &self.files[path];
        let names = match extension(path) {
            "ttir" | "ttgir" | "mlir" => Vec::from_iter(ir_kernel_name(text)),
            "py" | "ipynb" if may_define_kernels(text) => {
                let mut options = Options::default();
                options.language = Language::Python;
                options.python.skip_broken = true;
                let text = self.python_text(path)?;
                let names = options.python_kernel_names(&text);
                let is_broken = || !options.python_syntax_errors(&text).is_empty();
                let names = names.filter(|names| !names.is_empty() || !is_broken());
                names.ok_or_else(|| format!("{path}: it has a syntax error"))?
            }
            _ => Vec::new(),
        };
        let listed = |name| ListedKernel {
            path: path.to_owned(),
            name,
            built_for: self.recorded_options(path).as_ref().map(describe),
            build: None,
        };
        Ok(names.into_iter().map(listed).collect())
    }

    fn python_text(&self, path: &str) -> Result<String, String> {
        match extension(path) {
            "ipynb" => Ok(self.json::<Notebook>(path)?.map(Notebook::text).unwrap_or_default()),
            _ => Ok(self.files[path].clone()),
        }
    }

    /// `None` if there is no such file.
    fn json<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, String> {
        let parsed = self.files.get(path).map(|text| parse_json(text)).transpose();
        parsed.map_err(|error| format!("{path}:{}:{}: {}", error.line, error.column, error.message))
    }

    fn recorded_options(&self, path: &str) -> Option<JobOptions> {
        let metadata: Option<CacheMetadata> = self.json(&with_extension(path, "json")).ok().flatten();
        let beside = TritonFiles {
            is_ttir: extension(path) == "ttir",
            metadata: metadata.as_ref(),
            ttgir: self.files.get(&with_extension(path, "ttgir")).map(String::as_str),
            amdgcn: None,
            ptx: None,
        };
        beside.options()
    }

    /// One of the kernels that [`list`](Self::list) gave.
    pub fn open(&self, kernel: &ListedKernel) -> Result<Link, String> {
        let path = kernel.path.as_str();
        if let Some(build) = kernel.build {
            let traced = self.builds_in(path)?.swap_remove(build);
            return Ok(link_to(&traced.ir, &compiler_options(&traced.options)?));
        }
        let launch_path = sibling(path, "launch.json");
        let is_case = Path::new(path).file_stem().is_some_and(|stem| stem == "kernel");
        let launch = self.files.get(&launch_path).filter(|_| is_case);
        let launch = launch.map(|text| Launch::parse(text)).transpose();
        let launch = launch.map_err(|error| format!("{launch_path}: {error}"))?;

        let recorded = self.recorded_options(path);
        let mut options = compiler_options(&JobOptions::default().settled(launch.as_ref(), recorded.as_ref()))?;
        let mut text = self.files[path].clone();
        if self.is_recorded(path) {
            // Its Python is the easier to read, if that compiles.
            let python = with_extension(path, "py");
            let mut as_python = options.clone();
            as_python.language = Language::Python;
            as_python.python.specialization = self.json(&sibling(path, "source.json"))?.unwrap_or_default();
            let is_usable = |source: &&String| python == path || !compile(source, &as_python).has_errors();
            if let Some(source) = self.files.get(&python).filter(is_usable) {
                text.clone_from(source);
                options = as_python;
            }
        } else if matches!(extension(path), "py" | "ipynb") {
            text = self.python_text(path)?;
            options.language = Language::Python;
            options.target = options.target.or_else(|| inductor_target(&text)?.parse().ok());
            self.load_imports(kernel, &text, &mut options);
        }
        Ok(match launch {
            Some(launch) => link_with_launch(&text, &options, launch),
            None => link_to(&text, &options),
        })
    }

    /// The files under `root` that launch `kernel`, by their paths from there, unless its own file does.
    fn launchers(&self, kernel: &ListedKernel, root: &Path) -> Vec<String> {
        let launches = |text: &str| text.contains(&kernel.name) && launched_names(text).any(|name| name == kernel.name);
        if launches(&self.files[&kernel.path]) {
            return Vec::new();
        }
        let sources = self
            .files
            .iter()
            .filter(|(path, text)| extension(path) == "py" && launches(text));
        let relative = sources.filter_map(|(path, _)| Path::new(path).strip_prefix(root).ok()?.to_str());
        relative.take(MAX_LAUNCHERS).map(str::to_owned).collect()
    }

    /// A module is looked for in each folder around the kernel's file, since any of them may be on Python's path.
    fn load_imports(&self, kernel: &ListedKernel, text: &str, options: &mut Options) {
        let file = Path::new(&kernel.path);
        let text_at = |path: &Path| self.files.get(path.to_str()?);
        let package = Package::around(file, |path| text_at(path).is_some());
        let root = package.as_ref().map(|package| package.root.as_path()).or(file.parent());
        options.python.specialization.launchers = self.launchers(kernel, root.unwrap_or(Path::new("")));
        options.python.specialization.module = package.map(|package| package.module);
        options.python.skip_broken = true;
        let others = options.python_kernel_names(text).unwrap_or_default();
        let others = others.into_iter().filter(|name| *name != kernel.name);
        for name in others.take(MAX_OTHER_KERNELS).chain([kernel.name.clone()]) {
            options.python.specialization.kernel = Some(name);
            options.load_imports(text, |module| {
                let mut folders = file.ancestors().skip(1);
                folders.find_map(|folder| text_at(&folder.join(module))).cloned()
            });
        }
    }
}

fn compiler_options(settled: &JobOptions) -> Result<Options, String> {
    let mut options = Options::default();
    let target = settled.target.as_deref().map(str::parse).transpose();
    options.target = target?;
    options.num_warps = settled.num_warps;
    options.num_stages = settled.num_stages;
    options.matrix_instr_size = settled.matrix_instr_size.unwrap_or(0);
    Ok(options)
}

fn describe(options: &JobOptions) -> String {
    let counted =
        |count: Option<u32>, noun| Some(format!("{} {noun}{}", count?, if count == Some(1) { "" } else { "s" }));
    let parts = [
        options.target.clone(),
        counted(options.num_warps, "warp"),
        counted(options.num_stages, "stage"),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}
