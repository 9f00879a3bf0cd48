//! Per-thread IR to AMDGCN, for CDNA in wave64 and RDNA in wave32. What differs between GPUs is in [`chip`].

mod abi;
mod allocate;
mod branches;
mod chip;
mod expand;
mod flow;
mod hazards;
mod machine;
mod opcodes;
mod print;
mod rotate;
mod schedule;
mod select;
mod waits;

use super::Emitted;
use crate::{
    api::{Listing, Resources},
    diagnostic::Diagnostic,
    thread::Program,
};

pub(crate) fn emit(program: &Program, inspect: bool) -> Result<Emitted, Diagnostic> {
    let chip = chip::Chip::of(program.target);
    let abi = abi::Abi::new(program, chip);

    let (mut function, block) = select::select(program, chip, &abi)?;
    let code = schedule::schedule(&mut function, chip, block);
    let fitting = program.target.register_limit(program.num_warps);
    let register_limit = program.max_registers.map_or(fitting, |asked| asked.min(fitting));
    let (code, usage) = allocate::allocate(&mut function, chip, register_limit, code)?;
    let code = expand::expand(&mut function, chip, abi.prologue(&usage), code);
    let code = rotate::rotate_loops(&function, code);
    let code = waits::insert_waits(&function, chip, code);
    let code = hazards::insert_no_ops(&function, chip, code);
    let code = branches::shorten(&mut function, code);

    let mut listing = Listing::default();
    abi.print_header(&mut listing, program);
    let matrix_lines = print::print(&mut listing, &function, chip, &code, inspect);
    abi.print_descriptor(&mut listing, program, &usage);
    let resources = Resources {
        registers: abi.vector_registers(&usage),
        scalar_registers: Some(abi.scalar_registers(&usage)),
        spill_bytes: usage.scratch_bytes,
        ..Resources::default()
    };
    Ok(Emitted {
        asm: listing,
        resources,
        matrix_lines,
    })
}
