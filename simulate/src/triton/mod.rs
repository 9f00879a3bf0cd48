//! Launching Triton's own assembly as Triton's launcher does.
//!
//! It differs from ours in three ways. It ends in two pointers, to global scratch and to the profiler's. It takes a
//! descriptor as a tensor map, or decomposed. And its shared memory is recorded beside the text, not in it.

mod header;

use tilescope_protocol::{Descriptor, ErrorKind, Job, JobError, Padding, TritonMetadata};

pub(crate) use self::header::{Header, is_amdgcn};
use crate::bind::{Argument, Parameter, bind_flat};
use crate::flatten::{FlatArg, Form, Value};
use crate::tensor_map::{TENSOR_MAP_BYTES, TensorMap};

const EXTRA_PARAMETERS: usize = 2;
const POINTER_BYTES: usize = size_of::<u64>();
const WHERE_METADATA_IS: &str = "Keep the .json file from Triton's cache beside the assembly";

/// Triton's assembly, and the job that runs it.
pub(crate) struct TritonCode<'a> {
    pub(crate) header: Header,
    metadata: TritonMetadata,
    job: &'a Job,
}

impl<'a> TritonCode<'a> {
    pub(crate) fn new(header: Header, job: &'a Job) -> Result<Self, JobError> {
        let metadata = job.triton_metadata.clone().unwrap_or_default();
        if let Some(name) = metadata.name.as_ref().filter(|&name| *name != header.entry) {
            let entry = &header.entry;
            return Err(refusal(format!(
                "Triton's metadata is for the kernel `{name}`, and the assembly is of `{entry}`"
            )));
        }
        if header.has_clusters || metadata.num_ctas.is_some_and(|count| count > 1) {
            return Err(refusal(
                "the kernel has `num_ctas` over 1, and clusters cannot be launched".into(),
            ));
        }
        if metadata.profile_scratch_size.is_some_and(|bytes| bytes > 0) {
            return Err(refusal(
                "the kernel is instrumented for Triton's profiler, and cannot run without it".into(),
            ));
        }
        Ok(Self { header, metadata, job })
    }

    pub(crate) fn threads(&self) -> Result<u32, JobError> {
        let missing = "the assembly has no `.reqntid`, `.maxntid` or `.max_flat_workgroup_size` to give its threads";
        self.header.threads.ok_or_else(|| refusal(missing.into()))
    }

    pub(crate) fn shared_bytes(&self) -> Result<u32, JobError> {
        match self.metadata.shared {
            Some(bytes) => Ok(bytes),
            None if !self.header.uses_shared => Ok(0),
            None => Err(refusal(format!(
                "Triton's assembly uses shared memory, and does not say how much. {WHERE_METADATA_IS}, or give its \
                 `shared` with --shared-bytes (in a job, in `triton_metadata`)"
            ))),
        }
    }

    /// An argument for each parameter of the assembly, from those for the kernel's own `parameters`.
    pub(crate) fn arguments(&self, parameters: &[Parameter], flat: &[FlatArg]) -> Result<Vec<Argument>, JobError> {
        let bound = bind_flat(parameters, flat, &self.job.launch)?;
        let declared = self.header.sizes();
        let mut arguments = Vec::new();
        let mut maps = 0;
        for (at, argument) in bound.into_iter().enumerate() {
            let remaining = declared.get(arguments.len()..).unwrap_or_default();
            let is_pointer = matches!(argument, Argument::Pointer { .. });
            if is_pointer && remaining.first() == Some(&TENSOR_MAP_BYTES) {
                arguments.push(Argument::TensorMap(self.tensor_map(maps, &flat[at..])?));
                maps += 1;
                continue;
            }
            arguments.push(argument);
            if let Some(descriptor) = flat[at].descriptor {
                arguments.extend(decomposition(descriptor, remaining));
            }
        }
        arguments.push(self.global_scratch()?);
        arguments.push(NULL);

        let sizes: Vec<usize> = arguments.iter().map(Argument::size).collect();
        if sizes != declared {
            return Err(refusal(format!(
                "the assembly's parameters take {declared:?} bytes, and the kernel's with Triton's two extra pointers \
                 {sizes:?}. Give the .ttir that Triton made it from, or Python that is specialised alike (Triton makes \
                 an integer 1 a constant), and give each descriptor as {{\"descriptor\": ..}}"
            )));
        }
        Ok(arguments)
    }

    fn global_scratch(&self) -> Result<Argument, JobError> {
        let parameter = self.header.parameters.iter().nth_back(EXTRA_PARAMETERS - 1);
        match self.metadata.global_scratch_size {
            None if parameter.is_some_and(|parameter| parameter.is_read) => Err(refusal(format!(
                "Triton's assembly uses global scratch, and does not say how much. {WHERE_METADATA_IS}, or give its \
                 `global_scratch_size` with --scratch-bytes (in a job, in `triton_metadata`)"
            ))),
            None | Some(0) => Ok(NULL),
            Some(_) => Ok(Argument::Scratch {
                bytes: self.job.scratch_bytes(),
            }),
        }
    }

    /// The kernel's tensor map of this `number`, for the descriptor that `flat` starts with.
    fn tensor_map(&self, number: usize, flat: &[FlatArg]) -> Result<TensorMap, JobError> {
        let refuse = |problem: String| refusal(format!("args[{}]: {problem}", flat[0].position));
        let all = self.metadata.tensordesc_meta.as_deref().unwrap_or_default();
        let metadata = all.get(number).ok_or_else(|| {
            refuse(format!(
                "Triton's assembly takes a tensor map here, whose box and swizzle are only in its metadata's \
                 `tensordesc_meta`. {WHERE_METADATA_IS} (in a job, give it as `triton_metadata`)"
            ))
        })?;
        let rank = metadata.block_size.len();
        let descriptor = flat[0].descriptor.cloned().or_else(|| spelled_out(flat, rank));
        let descriptor =
            descriptor.ok_or_else(|| refuse(format!("Triton's assembly takes a descriptor of rank {rank} here")))?;
        TensorMap::new(&descriptor, metadata, &self.job.launch).map_err(refuse)
    }
}

const NULL: Argument = Argument::Scalar {
    bits: 0,
    size: POINTER_BYTES,
};

/// Whether assembly has more parameters than a kernel of `parameters` would, by as many as Triton adds.
pub(crate) fn has_extra_parameters(header: &Header, parameters: &[Parameter]) -> bool {
    header.parameters.len() >= parameters.len() + EXTRA_PARAMETERS
}

/// The descriptor that `flat` starts with, if the launch gives it as a pointer, `rank` sizes and `rank` strides.
fn spelled_out(flat: &[FlatArg], rank: usize) -> Option<Descriptor> {
    let Value::Pointer { buffer, offset } = flat.first()?.value else {
        return None;
    };
    let count = |arg: &FlatArg| match arg.value {
        Value::Number(number) => u64::try_from(number.to_integer()?).ok(),
        Value::Pointer { .. } => None,
    };
    let mut shape: Vec<u64> = flat.get(1..=2 * rank)?.iter().map(count).collect::<Option<_>>()?;
    let strides = shape.split_off(rank);
    Some(Descriptor {
        buffer: buffer.to_owned(),
        offset,
        shape,
        strides,
        padding: Padding::Zero,
    })
}

/// What goes between a descriptor's pointer and its i32 sizes, in assembly whose parameters from that pointer on take
/// the `declared` bytes. Nothing, unless Triton decomposed the descriptor.
fn decomposition(descriptor: &Descriptor, declared: &[usize]) -> Vec<Argument> {
    let rank = descriptor.shape.len();
    let after_layout = declared.iter().skip(1 + 2 * rank);
    let flags = after_layout.take(2).take_while(|&&bytes| bytes == 1).count();
    if declared.get(1) != Some(&size_of::<i64>()) || flags == 0 {
        return Vec::new();
    }
    let form = Form::Decomposed { flags };
    let typed = form.numbers(descriptor).into_iter().zip(form.types(rank));
    let scalar = |(bits, ty): (u64, tilescope_core::Scalar)| Argument::Scalar {
        bits,
        size: ty.bytes() as usize,
    };
    typed.take(2 * rank + flags).map(scalar).collect()
}

fn refusal(message: String) -> JobError {
    JobError::new(ErrorKind::Launch, message)
}
