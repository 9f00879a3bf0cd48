//! How Triton compiled a kernel, as the files beside it in Triton's cache or its dumps tell.

use serde::Deserialize;
use tilescope_protocol::JobOptions;

/// A kernel's `NAME.json` in the cache.
#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
pub struct CacheMetadata {
    target: CachedTarget,
    num_warps: Option<u32>,
    num_stages: Option<u32>,
    matrix_instr_nonkdim: Option<u32>,
    waves_per_eu: Option<u32>,
    kpack: Option<u32>,
    triton_version: Option<String>,
    pub shared: Option<u32>,
    pub tmem_size: Option<u32>,
}

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
struct CachedTarget {
    arch: Arch,
}

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
#[serde(untagged)]
enum Arch {
    Capability(u32),
    Name(String),
}

impl CacheMetadata {
    /// Such as `3.6`, for version 3.6.0.
    pub fn release(&self) -> Option<String> {
        let numbers: Vec<&str> = self.triton_version.as_ref()?.split('.').take(2).collect();
        Some(numbers.join("."))
    }

    fn target(&self) -> String {
        match &self.target.arch {
            Arch::Capability(number) => format!("sm_{number}"),
            Arch::Name(name) => name.clone(),
        }
    }
}

/// The files of a kernel's name, where they exist.
#[derive(Clone, Copy)]
pub struct TritonFiles<'a> {
    /// Whether the kernel itself is the `.ttir`.
    pub is_ttir: bool,
    pub metadata: Option<&'a CacheMetadata>,
    pub ttgir: Option<&'a str>,
    pub amdgcn: Option<&'a str>,
    pub ptx: Option<&'a str>,
}

impl TritonFiles<'_> {
    /// `None` if they do not name a target.
    pub fn options(self) -> Option<JobOptions> {
        let Self {
            metadata,
            ttgir,
            amdgcn,
            ptx,
            ..
        } = self;
        // Without these, a .ttgir of the same name may be anyone's.
        let is_dump = amdgcn.is_some() || ptx.is_some() || self.is_ttir;

        let target = metadata
            .map(CacheMetadata::target)
            .or_else(|| module_target(ttgir.filter(|_| is_dump)?))
            .or_else(|| word_after(amdgcn?, ".amdgcn_target \"amdgcn-amd-amdhsa--").map(str::to_owned))
            .or_else(|| Some(format!("sm_{}", number_after(ptx?, ".target sm_")?)))?;
        // The JSON counts the warps that specialisation added too. The module has the option as it was given.
        let module_warps = ttgir.and_then(|ttgir| number_after(ttgir, r#""ttg.num-warps" = "#));
        Some(JobOptions {
            target: Some(target),
            num_warps: module_warps.or_else(|| metadata?.num_warps.filter(|warps| warps.is_power_of_two())),
            num_stages: metadata.and_then(|metadata| metadata.num_stages),
            matrix_instr_size: metadata.and_then(|metadata| metadata.matrix_instr_nonkdim),
            waves_per_eu: metadata.and_then(|metadata| metadata.waves_per_eu),
            kpack: metadata.and_then(|metadata| metadata.kpack),
            ..JobOptions::default()
        })
    }
}

/// From a `ttg.target` such as `cuda:90` or `hip:gfx942`.
fn module_target(ttgir: &str) -> Option<String> {
    let amd = word_after(ttgir, r#"ttg.target = "hip:"#).map(str::to_owned);
    amd.or_else(|| Some(format!("sm_{}", number_after(ttgir, r#"ttg.target = "cuda:"#)?)))
}

fn word_after<'t>(text: &'t str, label: &str) -> Option<&'t str> {
    let (_, rest) = text.split_once(label)?;
    rest.trim_start()
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .next()
}

/// The number after `label`. Letters may follow it, as in `sm_90a`.
pub fn number_after(text: &str, label: &str) -> Option<u32> {
    word_after(text, label)?
        .trim_end_matches(char::is_alphabetic)
        .parse()
        .ok()
}
