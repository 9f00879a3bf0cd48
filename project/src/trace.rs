//! TritonParse's traces: a line of JSON for each compilation and each launch, plain or in gzip members.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tilescope_protocol::{JobOptions, parse_json};

use crate::{CacheMetadata, TritonFiles, ir_kernel_name};

/// Once unpacked.
const MOST_BYTES: u64 = 1 << 30;
const MOST_LINE_BYTES: u64 = 64 << 20;
const MOST_KERNELS: usize = 10_000;
/// Python that is said to start further down is not shown.
const LAST_PYTHON_LINE: usize = 100_000;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// One build of Triton's.
pub struct TracedKernel {
    pub name: String,
    /// Its Triton IR or, for Gluon, its TritonGPU IR.
    pub ir: String,
    pub options: JobOptions,
    pub metadata: CacheMetadata,
    /// The Python that the IR's locations name, by its path there. Lines that the trace lacks are blank.
    pub python: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Event {
    event_type: String,
}

#[derive(Deserialize)]
struct Compilation {
    payload: Payload,
}

#[derive(Deserialize)]
struct Payload {
    metadata: Option<CacheMetadata>,
    #[serde(default)]
    file_content: BTreeMap<String, String>,
    python_source: Option<PythonSource>,
}

#[derive(Deserialize)]
struct PythonSource {
    file_path: Option<String>,
    start_line: Option<usize>,
    code: Option<String>,
}

impl PythonSource {
    fn file(self) -> Option<(String, String)> {
        let blank_lines = self
            .start_line?
            .checked_sub(1)
            .filter(|&count| count < LAST_PYTHON_LINE)?;
        Some((self.file_path?, "\n".repeat(blank_lines) + &self.code?))
    }
}

impl Payload {
    /// `None` if it has no IR, as with another compiler's kernel.
    fn kernel(self) -> Result<Option<TracedKernel>, String> {
        let stage = |ending: &str| self.file_content.iter().find(|(name, _)| name.ends_with(ending));
        let Some((file, ir)) = stage(".ttir").or(stage(".ttgir")) else {
            return Ok(None);
        };
        let metadata = self.metadata.ok_or("this compilation has no `metadata`")?;
        let files = TritonFiles {
            is_ttir: file.ends_with(".ttir"),
            metadata: Some(&metadata),
            ttgir: stage(".ttgir").map(|(_, text)| text.as_str()),
            amdgcn: None,
            ptx: None,
        };
        let stem = file.rsplit_once('.').map_or("", |(stem, _)| stem);
        Ok(Some(TracedKernel {
            name: ir_kernel_name(ir).unwrap_or_else(|| stem.to_owned()),
            ir: ir.clone(),
            options: files.options().unwrap_or_default(),
            metadata,
            python: BTreeMap::from_iter(self.python_source.and_then(PythonSource::file)),
        }))
    }
}

fn unpacked<'r>(mut file: impl BufRead + 'r) -> Result<Box<dyn BufRead + 'r>, String> {
    let start = file.fill_buf().map_err(|error| error.to_string())?;
    if start.starts_with(&ZSTD_MAGIC) {
        Err("it is packed with zstd; unpack it with `zstd -d`".into())
    } else if start.starts_with(&GZIP_MAGIC) {
        Ok(Box::new(BufReader::new(MultiGzDecoder::new(file))))
    } else {
        Ok(Box::new(file))
    }
}

pub fn has_name_of_trace(name: &str) -> bool {
    [".ndjson", ".ndjson.gz", ".ndjson.zst"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

/// Whether a file starts as a trace does, and not as some other log.
pub fn starts_as_trace(file: impl BufRead) -> bool {
    const START_BYTES: u64 = 1024;
    let mut start = Vec::new();
    let is_read = unpacked(file).is_ok_and(|file| file.take(START_BYTES).read_to_end(&mut start).is_ok());
    let start = String::from_utf8_lossy(&start).replace(' ', "");
    let has_event = |kind| start.contains(&format!(r#""event_type":"{kind}""#));
    is_read && (has_event("compilation") || (has_event("launch") && start.contains(r#""stack":"#)))
}

fn parse_line<T: DeserializeOwned>(line: &str) -> Result<T, String> {
    parse_json(line).map_err(|error| format!("column {}: {}", error.column, error.message))
}

fn kernel_on(line: &str) -> Result<Option<TracedKernel>, String> {
    let line = line.trim_end();
    if line.is_empty() || parse_line::<Event>(line)?.event_type != "compilation" {
        return Ok(None);
    }
    parse_line::<Compilation>(line)?.payload.kernel()
}

/// Each distinct build in a trace, in its order.
pub fn read_trace(file: impl BufRead) -> Result<Vec<TracedKernel>, String> {
    let mut file = unpacked(file)?.take(MOST_BYTES + 1);
    let mut kernels = Vec::new();
    let mut seen = HashSet::new();
    let mut line = String::new();
    for number in 1_u64.. {
        let at_line = |problem: String| format!("line {number}: {problem}");
        line.clear();
        let length = file.by_ref().take(MOST_LINE_BYTES + 1).read_line(&mut line);
        let length = length.map_err(|error| at_line(error.to_string()))?;
        if file.limit() == 0 {
            return Err(format!("it holds more than {} MiB", MOST_BYTES >> 20));
        } else if length as u64 > MOST_LINE_BYTES {
            return Err(at_line(format!("it is longer than {} MiB", MOST_LINE_BYTES >> 20)));
        } else if length == 0 {
            break;
        }
        let kernel = kernel_on(&line).map_err(at_line)?;
        kernels.extend(kernel.filter(|kernel| seen.insert((kernel.ir.clone(), kernel.metadata.clone()))));
        if kernels.len() > MOST_KERNELS {
            return Err(format!("it holds more than {MOST_KERNELS} kernels"));
        }
    }
    Ok(kernels)
}
