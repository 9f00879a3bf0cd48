//! Kernels that run the AMDGCN back end into the hardware's limits: registers of each kind, and a branch's reach.

use std::fmt::Write;

use crate::amd_cases::{case, checked, mapping};

const ADD_THE_SUM: &str = r#"
    %sum = "tt.reduce"(%x) <{axis = 0 : i32}> ({
    ^bb0(%a: i32, %b: i32):
      %c = arith.addi %a, %b : i32
      tt.reduce.return %c : i32
    }) : (INTS) -> i32
    %sums = tt.splat %sum : i32 -> INTS
    %y = arith.addi %x, %sums : INTS"#;

#[test]
fn a_tile_too_large_for_the_registers_spills_to_scratch() {
    for (warps, len) in [(1, 1 << 16), (16, 1 << 17)] {
        for kernel in checked(&case("spills", warps, len, &[len - 77], &mapping(len, ADD_THE_SUM))) {
            assert!(kernel.resources.spill_bytes > 0, "{}", kernel.target);
        }
    }
}

#[test]
fn accumulation_registers_are_used_before_scratch() {
    let kernels = checked(&case("fits", 1, 1 << 14, &[16000], &mapping(1 << 14, ADD_THE_SUM)));
    for kernel in kernels.iter().filter(|kernel| kernel.target.warp_size() == 64) {
        assert!(
            kernel.resources.registers > 256 && kernel.resources.spill_bytes == 0,
            "{}",
            kernel.target
        );
    }
}

#[test]
fn more_scalars_than_registers_rotate_round_a_loop() {
    const COUNT: usize = 150;
    let list = |item: &dyn Fn(usize) -> String| (0..COUNT).map(item).collect::<Vec<_>>().join(", ");
    let inits = list(&|at| format!("%p{at} = %n{at}"));
    let types = list(&|_| "i32".into());
    let nexts = list(&|at| {
        if at == 0 {
            "%mixed".into()
        } else {
            format!("%p{}", at - 1)
        }
    });
    let mut body = format!(
        "%zero = arith.constant 0 : i32
         %one = arith.constant 1 : i32
         %r:{COUNT} = scf.for %i = %zero to %n0 step %one iter_args({inits}) -> ({types}) : i32 {{
           %mixed = arith.addi %p{last}, %i : i32
           scf.yield {nexts} : {types}
         }}\n",
        last = COUNT - 1
    );
    for at in 0..COUNT {
        writeln!(body, "%k{at} = arith.constant {at} : i32").unwrap();
        writeln!(body, "%to{at} = tt.addptr %out, %k{at} : !tt.ptr<i32>, i32").unwrap();
        writeln!(body, "tt.store %to{at}, %r#{at} : !tt.ptr<i32>").unwrap();
    }
    let numbers: Vec<u32> = (0..COUNT as u32).map(|at| 7 + 13 * at).collect();
    for kernel in checked(&case("rotates", 1, COUNT as u32, &numbers, &body)) {
        assert!(kernel.asm.text.contains("v_writelane_b32"), "{}", kernel.target);
    }
}

#[test]
fn a_loop_may_be_longer_than_a_branch_reaches() {
    const STEPS: usize = 360;
    let mut middle = "%zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %y = scf.for %i = %zero to %n1 step %one iter_args(%v0 = %x) -> (INTS) : i32 {\n"
        .to_owned();
    for step in 0..STEPS {
        writeln!(middle, "%m{step} = arith.muli %v{step}, %x : INTS").unwrap();
        writeln!(middle, "%v{} = arith.xori %m{step}, %index : INTS", step + 1).unwrap();
    }
    write!(middle, "scf.yield %v{STEPS} : INTS\n}}").unwrap();
    for kernel in checked(&case("long", 1, 2048, &[2000, 2], &mapping(2048, &middle))) {
        assert!(kernel.asm.text.matches("s_branch").count() > 2, "{}", kernel.target);
    }
}

#[test]
fn a_kernel_may_have_a_name_that_means_something_to_the_assembler() {
    for name in ["true", "n", "null", "v0", "exec"] {
        for kernel in checked(&case(name, 1, 64, &[64], &mapping(64, "%y = arith.addi %x, %x : INTS"))) {
            assert!(kernel.asm.text.contains(&format!("{}.kd", kernel.entry)));
        }
    }
}
