//! A launch's buffers, in the host's memory.

use std::collections::BTreeMap;

use tilescope_core::Scalar;
use tilescope_protocol::{Bytes, DType, ErrorKind, Init, JobError, Launch};

use crate::fill::fill;

/// The most that a simulated launch's buffers may take. A run holds up to three copies, and a browser has 4 GiB.
pub(crate) const SIMULATED_BYTES: u64 = if cfg!(target_pointer_width = "32") {
    512 << 20
} else {
    4 << 30
};

/// Every buffer of a launch, in the order of their names.
#[derive(Clone)]
pub struct Memory {
    labels: Vec<(String, DType)>,
    pub(crate) contents: Vec<Vec<u8>>,
}

/// One buffer: little-endian elements.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    pub name: &'a str,
    pub dtype: DType,
    pub bytes: &'a [u8],
}

impl Memory {
    /// The buffers as they are before the launch. `data` holds those whose `init` is a file, and overrides any other.
    pub fn new(launch: &Launch, data: &BTreeMap<String, Bytes>) -> Result<Self, JobError> {
        let mut memory = Self {
            labels: Vec::new(),
            contents: Vec::new(),
        };
        for (name, spec) in &launch.buffers {
            let refuse = |kind, problem: String| JobError::new(kind, format!("buffer `{name}` {problem}"));
            let mut bytes = reserve(name, spec.bytes())?;
            let size = spec.bytes() as usize;
            match (data.get(name), &spec.init) {
                (Some(given), _) if given.0.len() == size => bytes.extend_from_slice(&given.0),
                (Some(given), _) => {
                    let problem = format!("takes {size} bytes, and its data has {}", given.0.len());
                    return Err(refuse(ErrorKind::Launch, problem));
                }
                (None, Init::File(_)) => {
                    let problem = "is to be read from a file, and only the command line reads files";
                    return Err(refuse(ErrorKind::Launch, problem.into()));
                }
                (None, init) => {
                    bytes.resize(size, 0);
                    fill(&mut bytes, name, spec.dtype, init).map_err(|problem| refuse(ErrorKind::Launch, problem))?;
                }
            }
            memory.labels.push((name.clone(), spec.dtype));
            memory.contents.push(bytes);
        }
        Ok(memory)
    }

    pub fn buffers(&self) -> impl Iterator<Item = Buffer<'_>> {
        self.labels
            .iter()
            .zip(&self.contents)
            .map(|((name, dtype), bytes)| Buffer {
                name,
                dtype: *dtype,
                bytes,
            })
    }

    /// A copy, unless there is no memory for one.
    pub fn try_clone(&self) -> Result<Self, JobError> {
        let copy = |buffer: Buffer| {
            let mut bytes = reserve(buffer.name, buffer.bytes.len() as u64)?;
            bytes.extend_from_slice(buffer.bytes);
            Ok(bytes)
        };
        Ok(Self {
            labels: self.labels.clone(),
            contents: self.buffers().map(copy).collect::<Result<_, _>>()?,
        })
    }

    pub fn contents_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.contents.iter_mut().map(Vec::as_mut_slice)
    }

    pub(crate) fn into_data(self) -> BTreeMap<String, Bytes> {
        self.labels
            .into_iter()
            .map(|(name, _)| name)
            .zip(self.contents.into_iter().map(Bytes))
            .collect()
    }
}

/// An empty vector with room for the `size` bytes of buffer `name`.
pub(crate) fn reserve(name: &str, size: u64) -> Result<Vec<u8>, JobError> {
    let mut bytes = Vec::new();
    if usize::try_from(size).is_ok_and(|size| bytes.try_reserve_exact(size).is_ok()) {
        return Ok(bytes);
    }
    let message = format!(
        "buffer `{name}` does not fit in memory: it takes {size} bytes, and a run holds up to three copies of each \
         buffer. Shorten the buffers, and the grid and the sizes among `args` to match"
    );
    Err(JobError::new(ErrorKind::Limit, message))
}

impl Buffer<'_> {
    /// In elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub(crate) fn bits(&self, index: usize) -> u64 {
        fn read<const N: usize>(bytes: &[u8], index: usize) -> u64 {
            let mut word = [0; 8];
            word[..N].copy_from_slice(&bytes.as_chunks::<N>().0[index]);
            u64::from_le_bytes(word)
        }
        match self.dtype.size() {
            1 => read::<1>(self.bytes, index),
            2 => read::<2>(self.bytes, index),
            4 => read::<4>(self.bytes, index),
            _ => read::<8>(self.bytes, index),
        }
    }

    pub(crate) fn integer(&self, index: usize) -> i128 {
        if self.dtype.is_unsigned() {
            return self.bits(index).into();
        }
        let unused = 64 - 8 * self.dtype.size();
        ((self.bits(index) << unused) as i64 >> unused).into()
    }

    /// Reads elements as numbers, by index.
    pub fn values(self) -> impl Fn(usize) -> f64 {
        let scalar = stored_as(self.dtype);
        let is_unsigned = self.dtype.is_unsigned();
        move |index| {
            if is_unsigned {
                self.bits(index) as f64
            } else {
                scalar.decode(self.bits(index))
            }
        }
    }

    /// An element as people would write it.
    pub fn text(&self, index: usize) -> String {
        match self.dtype {
            DType::F64 => format!("{:?}", f64::from_bits(self.bits(index))),
            dtype if dtype.is_float() => format!("{:?}", stored_as(dtype).decode(self.bits(index)) as f32),
            _ => self.integer(index).to_string(),
        }
    }

    /// The indices at which `other` has different bits.
    pub(crate) fn differences(self, other: Self) -> impl Iterator<Item = usize> {
        // Most of most buffers is unchanged, and whole blocks compare much faster than elements do.
        const BLOCK: usize = 1024;
        let bytes = BLOCK * self.dtype.size();
        let blocks = self.bytes.chunks(bytes).zip(other.bytes.chunks(bytes)).enumerate();
        blocks
            .filter(|(_, (ours, theirs))| ours != theirs)
            .flat_map(move |(block, _)| block * BLOCK..self.len().min((block + 1) * BLOCK))
            .filter(move |&index| self.bits(index) != other.bits(index))
    }
}

/// The compiler's type for a buffer's elements.
pub(crate) fn stored_as(dtype: DType) -> Scalar {
    match dtype {
        DType::I1 => Scalar::I8,
        _ => Scalar::from_name(dtype.signed().name()).expect("a dtype is spelled as in the IR"),
    }
}
