//! A kernel's arguments as a driver takes them.

use std::ffi::c_void;
use std::ptr;

use tilescope_protocol::{ErrorKind, JobError};

/// The bytes of one argument.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum KernelArg {
    /// A number or an address, of which the kernel takes as many low bytes as it declares.
    Bits(u64),
    TensorMap(Box<EncodedMap>),
}

/// A tensor map as the driver encoded it, aligned as the driver needs it.
#[derive(Clone, Debug, PartialEq)]
#[repr(C, align(128))]
pub(crate) struct EncodedMap(pub(crate) [u64; 16]);

/// The list of pointers that a driver's launch reads the arguments through.
pub(super) fn pointers(args: &[KernelArg]) -> Vec<*mut c_void> {
    let pointer = |arg: &KernelArg| match arg {
        KernelArg::Bits(bits) => ptr::from_ref(bits).cast_mut().cast(),
        KernelArg::TensorMap(map) => ptr::from_ref(&map.0).cast_mut().cast(),
    };
    args.iter().map(pointer).collect()
}

/// A driver reads as many bytes as the kernel has `declared`, which an edit may have changed, whatever it is `given`.
pub(super) fn check_sizes(declared: &[usize], given: &[usize]) -> Result<(), JobError> {
    let fits = |(&declared, &given): (&usize, &usize)| declared <= given.max(size_of::<u64>());
    if declared.len() == given.len() && declared.iter().zip(given).all(fits) {
        return Ok(());
    }
    let message = format!("the kernel's parameters take {declared:?} bytes, and the launch's arguments {given:?}");
    Err(JobError::new(ErrorKind::Launch, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_driver_never_reads_past_an_argument() {
        assert!(check_sizes(&[128, 8, 4], &[128, 4, 4]).is_ok());
        assert!(check_sizes(&[128], &[8]).is_err());
        assert!(check_sizes(&[256], &[128]).is_err());
        assert!(check_sizes(&[8, 8], &[8]).is_err());
    }
}
