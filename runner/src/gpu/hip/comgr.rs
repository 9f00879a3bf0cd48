//! Assembling and linking with `libamd_comgr`, which comes with HIP and needs no GPU.
//!
//! A worker does this once and exits, so nothing is released.

use std::ffi::{CStr, c_char, c_int};

use super::rocm::{Rocm, functions};

/// Each of comgr's objects is a structure of one 64-bit handle.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Handle(u64);

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum DataKind {
    Source = 1,
    Log = 5,
    Executable = 8,
}

functions! {
    /// As `amd_comgr.h` declares them. A result of zero is success.
    struct Comgr {
        fn amd_comgr_get_version(*mut usize, *mut usize);
        fn amd_comgr_get_isa_metadata(*const c_char, *mut Handle) -> c_int;
        fn amd_comgr_create_data(DataKind, *mut Handle) -> c_int;
        fn amd_comgr_set_data(Handle, usize, *const c_char) -> c_int;
        fn amd_comgr_set_data_name(Handle, *const c_char) -> c_int;
        fn amd_comgr_get_data(Handle, *mut usize, *mut c_char) -> c_int;
        fn amd_comgr_create_data_set(*mut Handle) -> c_int;
        fn amd_comgr_data_set_add(Handle, Handle) -> c_int;
        fn amd_comgr_create_action_info(*mut Handle) -> c_int;
        fn amd_comgr_action_info_set_isa_name(Handle, *const c_char) -> c_int;
        fn amd_comgr_action_info_set_logging(Handle, bool) -> c_int;
        fn amd_comgr_do_action(c_int, Handle, Handle, Handle) -> c_int;
        fn amd_comgr_action_data_get_data(Handle, DataKind, usize, *mut Handle) -> c_int;
    }
}

fn check(status: c_int) -> Result<(), String> {
    if status == 0 {
        Ok(())
    } else {
        Err(format!("comgr failed with status {status}"))
    }
}

fn create(call: impl FnOnce(*mut Handle) -> c_int) -> Result<Handle, String> {
    let mut handle = Handle(0);
    check(call(&raw mut handle)).map(|()| handle)
}

impl Comgr {
    /// Fails where comgr is missing, or cannot build for `isa`, a name such as `amdgcn-amd-amdhsa--gfx942`.
    pub(super) fn open(rocm: &Rocm, isa: &CStr) -> Result<Self, String> {
        let comgr = Self::load(rocm.library("libamd_comgr", &[3, 2])?)?;
        comgr.actions()?;
        // SAFETY: the name ends in NUL.
        match create(|metadata| unsafe { (comgr.amd_comgr_get_isa_metadata)(isa.as_ptr(), metadata) }) {
            Ok(_) => Ok(comgr),
            Err(_) => Err(format!("this comgr does not know {}", isa.to_string_lossy())),
        }
    }

    /// The numbers of the actions that assemble and that link. Version 3 dropped two actions that came before them.
    fn actions(&self) -> Result<[c_int; 2], String> {
        let mut major = 0;
        let mut minor = 0;
        // SAFETY: both pointers are valid.
        unsafe { (self.amd_comgr_get_version)(&mut major, &mut minor) };
        match major {
            2 => Ok([10, 9]),
            3 => Ok([8, 7]),
            _ => Err(format!("comgr is of version {major}.{minor}, not 2 or 3")),
        }
    }

    /// The code object, or the assembler's or linker's log.
    pub(super) fn build(&self, isa: &CStr, file_name: &CStr, text: &str) -> Result<Vec<u8>, String> {
        // SAFETY: every handle comes from comgr, the names end in NUL, and comgr copies the text.
        unsafe {
            let source = create(|data| (self.amd_comgr_create_data)(DataKind::Source, data))?;
            check((self.amd_comgr_set_data)(source, text.len(), text.as_ptr().cast()))?;
            check((self.amd_comgr_set_data_name)(source, file_name.as_ptr()))?;
            let mut input = create(|set| (self.amd_comgr_create_data_set)(set))?;
            check((self.amd_comgr_data_set_add)(input, source))?;

            let settings = create(|settings| (self.amd_comgr_create_action_info)(settings))?;
            check((self.amd_comgr_action_info_set_isa_name)(settings, isa.as_ptr()))?;
            check((self.amd_comgr_action_info_set_logging)(settings, true))?;
            for action in self.actions()? {
                let output = create(|set| (self.amd_comgr_create_data_set)(set))?;
                if let Err(failure) = check((self.amd_comgr_do_action)(action, settings, input, output)) {
                    let log = self.first(output, DataKind::Log);
                    return Err(log.map_or(failure, |log| String::from_utf8_lossy(&log).into_owned()));
                }
                input = output;
            }
            self.first(input, DataKind::Executable)
        }
    }

    fn first(&self, set: Handle, kind: DataKind) -> Result<Vec<u8>, String> {
        // SAFETY: the handles come from comgr. Given no buffer it answers with the size, and then writes that much.
        unsafe {
            let data = create(|data| (self.amd_comgr_action_data_get_data)(set, kind, 0, data))?;
            let mut size = 0;
            check((self.amd_comgr_get_data)(data, &mut size, std::ptr::null_mut()))?;
            let mut bytes = vec![0u8; size];
            check((self.amd_comgr_get_data)(data, &mut size, bytes.as_mut_ptr().cast())).map(|()| bytes)
        }
    }
}
