//! Where ROCm's libraries and tools are, and how a table of a library's functions is loaded.

use std::path::{Path, PathBuf};

use libloading::Library;

pub(super) struct Rocm {
    root: PathBuf,
}

impl Rocm {
    pub(super) fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub(super) fn installed() -> Self {
        Self::at(std::env::var_os("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into()))
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Opens the library from ROCm's folder, or else from where a distribution's packages put it. Those have only
    /// the names that end in one of `versions`. It is never closed, so its functions stay valid.
    pub(super) fn library(&self, name: &str, versions: &[u32]) -> Result<&'static Library, String> {
        let versioned = versions.iter().map(|version| format!("{name}.so.{version}"));
        let names: Vec<_> = [format!("{name}.so")].into_iter().chain(versioned).collect();
        // SAFETY: this runs the library's initialisers, as any use of it does.
        let open = |path: &Path| unsafe { Library::new(path.as_os_str()) };
        let library = match names
            .iter()
            .map(|name| self.root.join("lib").join(name))
            .find(|path| path.exists())
        {
            Some(path) => open(&path).map_err(|error| format!("{} did not load: {}", path.display(), cause(&error)))?,
            None => names
                .iter()
                .find_map(|name| open(Path::new(name)).ok())
                .ok_or_else(|| {
                    format!(
                        "AMD's {name} is not installed, in {} (ROCM_PATH) or on the library path",
                        self.root.display()
                    )
                })?,
        };
        Ok(Box::leak(Box::new(library)))
    }

    pub(super) fn llvm_tool(&self, name: &str) -> PathBuf {
        self.root.join("llvm/bin").join(name)
    }
}

/// The dynamic loader's own words.
pub(super) fn cause(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

/// Declares a struct of C functions, each named as it is exported, and `load`, which looks all of them up.
macro_rules! functions {
    ($(#[$meta:meta])* struct $table:ident { $(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)* }) => {
        $(#[$meta])*
        #[allow(non_snake_case)]
        pub(super) struct $table {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl $table {
            fn load(library: &'static libloading::Library) -> Result<Self, String> {
                // SAFETY: each type is the function's own, as its header declares it.
                Ok(Self {
                    $($name: *unsafe { library.get(stringify!($name)) }.map_err(|error| super::rocm::cause(&error))?,)*
                })
            }
        }
    };
}
pub(super) use functions;
