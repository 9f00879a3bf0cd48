//! The short forms that AMDGCN takes for common index arithmetic, and their results at the ends of their ranges.

use tilescope_core::Kernel;

use crate::amd_cases::{case, checked, mapping};

const LEN: u32 = 1024;

fn kernels_of(middle: &str, numbers: &[i32]) -> Vec<Kernel> {
    let numbers: Vec<u32> = [LEN].into_iter().chain(numbers.iter().map(|&n| n as u32)).collect();
    checked(&case("short", 1, LEN, &numbers, &mapping(LEN, middle)))
}

fn count(kernel: &Kernel, mnemonic: &str) -> usize {
    kernel.asm.text.matches(mnemonic).count()
}

#[test]
fn indices_are_divided_toward_zero_whatever_their_sign() {
    let middle = "
        %four = arith.constant 4 : i32
        %first = arith.muli %n1, %four : i32
        %firsts = tt.splat %first : i32 -> INTS
        %place = arith.addi %firsts, %index : INTS
        %width = arith.constant dense<256> : INTS
        %height = arith.constant dense<128> : INTS
        %column = arith.remsi %place, %width : INTS
        %rows = arith.divsi %place, %width : INTS
        %row = arith.remsi %rows, %height : INTS
        %scaled = arith.muli %row, %x : INTS
        %y = arith.addi %scaled, %column : INTS";
    for quarter in [-100, i32::MIN / 4, i32::MAX / 4 - 100, -8200] {
        for kernel in kernels_of(middle, &[quarter]) {
            assert!(count(&kernel, "v_mad_i32_i24") > 0, "{}", kernel.target);
        }
    }
}

#[test]
fn a_minimum_written_with_flags_multiplies_nothing() {
    let middle = "
        %limit = tt.splat %n1 : i32 -> INTS
        %is_low = arith.cmpi sle, %x, %limit : INTS
        %is_high = arith.cmpi slt, %limit, %x : INTS
        %low = arith.extui %is_low : tensor<1024xi1> to INTS
        %high = arith.extui %is_high : tensor<1024xi1> to INTS
        %kept = arith.muli %x, %low : INTS
        %cut = arith.muli %high, %limit : INTS
        %y = arith.addi %kept, %cut : INTS";
    for limit in [500, -1] {
        for kernel in kernels_of(middle, &[limit]) {
            assert_eq!(count(&kernel, "v_mul_"), 0, "{}", kernel.target);
        }
    }
}

#[test]
fn a_blocks_bounds_are_tested_in_32_bits_however_far_apart() {
    let middle = "
        %range = arith.extsi %index : INTS to tensor<1024xi64>
        %start = arith.extsi %n1 : i32 to i64
        %size = arith.extsi %n2 : i32 to i64
        %starts = tt.splat %start : i64 -> tensor<1024xi64>
        %sizes = tt.splat %size : i64 -> tensor<1024xi64>
        %place = arith.addi %starts, %range : tensor<1024xi64>
        %inside = arith.cmpi slt, %place, %sizes : tensor<1024xi64>
        %y = arith.select %inside, %x, %bound : tensor<1024xi1>, INTS";
    for ends in [
        [i32::MIN, i32::MAX],
        [i32::MAX, i32::MIN],
        [-300, 200],
        [i32::MAX - 7, i32::MAX],
    ] {
        for kernel in kernels_of(middle, &ends) {
            assert_eq!(count(&kernel, "_i64 s"), 0, "{}", kernel.target);
        }
    }
}

#[test]
fn a_trip_ends_in_one_branch() {
    let middle = "
        %zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %y = scf.for %trip = %zero to %n1 step %one iter_args(%product = %x) -> (INTS) : i32 {
          %next = arith.muli %product, %index : INTS
          scf.yield %next : INTS
        }";
    for trips in [-1, 0, 1, 3] {
        for kernel in kernels_of(middle, &[trips]) {
            assert_eq!(count(&kernel, "s_branch"), 0, "{}", kernel.target);
            assert_eq!(count(&kernel, "s_cbranch_scc1"), 1, "{}", kernel.target);
        }
    }
}
