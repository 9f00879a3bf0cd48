//! Each rewrite must leave valid IR that the interpreter runs to the same result.

use super::*;
use crate::{Argument, InterpretOptions, Options, Program, program::read, syntax, verify};

/// Runs a kernel of one i32 on a buffer that counts up from 1.
fn run(source: &str, n: i32) -> Result<Vec<i32>, Diagnostic> {
    let program = Program::parse(source, &Options::default()).unwrap_or_else(|errors| panic!("{source}\n{errors:?}"));
    let mut buffers = [(1..=1024i32).flat_map(i32::to_le_bytes).collect::<Vec<u8>>()];
    let arguments = [Argument::Pointer { buffer: 0, offset: 0 }, Argument::Bits(n as u64)];
    program.interpret(
        [1, 1, 1],
        &arguments,
        &mut buffers,
        &InterpretOptions {
            max_steps: 1 << 22,
            programs: None,
        },
    )?;
    Ok(buffers[0]
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| i32::from_le_bytes(bytes))
        .collect())
}

fn kernel(body: &str) -> String {
    let constants: String = [0, 1, 2, 3, 8]
        .map(|n| format!("%c{n} = arith.constant {n} : i32\n%l{n} = arith.constant {n} : i64\n"))
        .concat();
    format!("tt.func @k(%p: !tt.ptr<i32>, %n: i32) {{\n{constants}{body}\n}}")
}

fn legalized(source: &str) -> Result<Function, Diagnostic> {
    let mut function = inline(
        read(source, &Options::default())
            .unwrap_or_else(|errors| panic!("{errors:?}"))
            .0,
    )?;
    bind_parameters(&mut function).map_err(|error| *error)?;
    expand(&mut function, false)?;
    assert_eq!(verify::function(&function), []);
    Ok(function)
}

/// Gives the results for `n` = 5, having checked several values of it.
fn check(body: &str) -> Vec<i32> {
    let source = kernel(body);
    let mut function = legalized(&source).unwrap();
    let plain = syntax::print(&function, None).text;
    fold(&mut function);
    let folded = syntax::print(&function, None).text;
    for gone in [
        " cf.",
        "tensor_ptr",
        "tensordesc",
        "poison",
        "tt.cat",
        "map_elementwise",
        "ceildiv",
        "floordiv",
        "tt.call",
    ] {
        assert!(!plain.contains(gone), "{plain}");
    }
    for n in [-7, 0, 1, 2, 5, 6] {
        assert_eq!(run(&plain, n).unwrap(), run(&source, n).unwrap(), "{plain}");
        assert_eq!(run(&folded, n).unwrap(), run(&source, n).unwrap(), "{folded}");
    }
    run(&source, 5).unwrap()
}

#[test]
fn a_cycle_of_branches_becomes_a_loop() {
    let result = check(
        "cf.br ^head(%c0, %c1 : i32, i32)
        ^exit:
          %both = arith.addi %doubled, %i : i32
          tt.store %p, %both : !tt.ptr<i32>
          tt.return
        ^head(%i: i32, %power: i32):
          %doubled = arith.muli %power, %c2 : i32
          %next = arith.addi %i, %c1 : i32
          %more = arith.cmpi slt, %next, %n : i32
          cf.cond_br %more, ^head(%next, %doubled : i32, i32), ^exit",
    );
    assert_eq!(result[0], 32 + 4);
}

#[test]
fn many_nested_early_returns_stay_small() {
    let step = |at: usize| {
        format!(
            "^s{at}(%v{at}: i32):
              %w{at} = arith.addi %v{at}, %c1 : i32
              %odd{at} = arith.trunci %w{at} : i32 to i1
              cf.cond_br %odd{at}, ^t{at}, ^s{0}(%w{at} : i32)
            ^t{at}:
              %hit{at} = arith.cmpi eq, %w{at}, %n : i32
              cf.cond_br %hit{at}, ^s40(%w{at} : i32), ^s{0}(%w{at} : i32)\n",
            at + 1
        )
    };
    let steps: String = (0..40).map(step).collect();
    assert_eq!(
        check(&format!(
            "cf.br ^s0(%c0 : i32)\n{steps}^s40(%last: i32):\ntt.store %p, %last : !tt.ptr<i32>\ntt.return"
        ))[0],
        5
    );
}

#[test]
fn block_pointers_pass_through_loops_and_ifs() {
    let result = check(
        "%rows = arith.extsi %n : i32 to i64
        %from = tt.make_tensor_ptr %p, [%rows, %l3], [%l8, %l2], [%c0, %c0] {order = array<i32: 1, 0>} : <tensor<2x4xi32>>
        %to = tt.make_tensor_ptr %p, [%l2, %l8], [%l8, %l1], [%c0, %c0] {order = array<i32: 1, 0>} : <tensor<2x4xi32>>
        %zero = arith.constant dense<0> : tensor<2x4xi32>
        %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%at = %from, %sum = %zero) -> (!tt.ptr<tensor<2x4xi32>>, tensor<2x4xi32>) : i32 {
          %x = tt.load %at {boundaryCheck = array<i32: 0, 1>, padding = 1 : i32} : !tt.ptr<tensor<2x4xi32>>
          %more = arith.addi %sum, %x : tensor<2x4xi32>
          %next = tt.advance %at, [%c2, %c0] : <tensor<2x4xi32>>
          scf.yield %next, %more : !tt.ptr<tensor<2x4xi32>>, tensor<2x4xi32>
        }
        %big = arith.cmpi sgt, %n, %c2 : i32
        %chosen = scf.if %big -> (!tt.ptr<tensor<2x4xi32>>) {
          scf.yield %to : !tt.ptr<tensor<2x4xi32>>
        } else {
          scf.yield %r#0 : !tt.ptr<tensor<2x4xi32>>
        }
        tt.store %chosen, %r#1 : !tt.ptr<tensor<2x4xi32>>
        tt.return",
    );
    assert_eq!(result[..4], [1 + 17 + 33, 3 + 19 + 35, 5 + 21 + 37, 0]);
    assert_eq!(result[8..12], [9 + 25, 11 + 27, 13 + 29, 0]);
}

const LANES: &str = "%r = tt.make_range {start = -4 : i32, end = 4 : i32} : tensor<8xi32>
    %offsets = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
    %base = tt.splat %p : !tt.ptr<i32> -> tensor<16x!tt.ptr<i32>>
    %to = tt.addptr %base, %offsets : tensor<16x!tt.ptr<i32>>, tensor<16xi32>\n";
const STORE: &str = "\n%both = tt.cat %a, %b : tensor<8xi32> -> tensor<16xi32>\ntt.store %to, %both : tensor<16x!tt.ptr<i32>>\ntt.return";

#[test]
fn divisions_round_up_and_down() {
    let divide = "%d = arith.constant dense<-3> : tensor<8xi32>
        %a = arith.ceildivsi %r, %d : tensor<8xi32>
        %b = arith.floordivsi %r, %d : tensor<8xi32>";
    assert_eq!(
        check(&[LANES, divide, STORE].concat())[..16],
        [2, 1, 1, 1, 0, 0, 0, -1, 1, 1, 0, 0, 0, -1, -1, -1]
    );
}

#[test]
fn a_map_loads_only_where_its_branch_is_taken() {
    let map = r#"%a, %b = "tt.map_elementwise"(%r) <{pack = 1 : i32}> ({
        ^bb0(%x: i32):
          %negative = arith.cmpi slt, %x, %c0 : i32
          cf.cond_br %negative, ^bb1, ^bb2
        ^bb1:
          tt.map_elementwise.return %x, %n : i32, i32
        ^bb2:
          %at = tt.addptr %p, %x : !tt.ptr<i32>, i32
          %loaded = tt.load %at : !tt.ptr<i32>
          %sum = scf.for %i = %c0 to %loaded step %c1 iter_args(%s = %c0) -> (i32) : i32 {
            %t = arith.addi %s, %i : i32
            scf.yield %t : i32
          }
          tt.map_elementwise.return %loaded, %sum : i32, i32
        }) : (tensor<8xi32>) -> (tensor<8xi32>, tensor<8xi32>)"#;
    assert_eq!(
        check(&[LANES, map, STORE].concat())[..16],
        [-4, -3, -2, -1, 1, 2, 3, 4, 5, 5, 5, 5, 0, 1, 3, 6]
    );
}

#[test]
fn recursion_and_runaway_inlining_are_refused() {
    let calls = |name: String, callee: String| {
        format!("tt.func @{name}() {{\ntt.call @{callee}() : () -> ()\ntt.call @{callee}() : () -> ()\ntt.return\n}}\n")
    };
    assert_eq!(
        legalized(&calls("k".into(), "k".into())).unwrap_err().code,
        "recursive-call"
    );
    for depth in [40, 100] {
        let tree: String = (0..depth)
            .map(|at| calls(format!("f{at}"), format!("f{}", at + 1)))
            .collect();
        assert_eq!(
            legalized(&format!("{tree}tt.func @f{depth}() {{ tt.return }}"))
                .unwrap_err()
                .code,
            "limit-exceeded"
        );
    }
}

#[test]
fn a_launch_cannot_pass_half_bytes() {
    let result = "() -> f4E2M1FN {\n%x = ub.poison : f4E2M1FN\ntt.return %x : f4E2M1FN\n}";
    for rest in ["(%x: tensor<2xf4E2M1FN>) { tt.return }", result] {
        assert_eq!(legalized(&format!("tt.func @k{rest}")).unwrap_err().code, "unsupported");
    }
}

#[test]
fn the_interpreter_reports_faults_at_their_ops() {
    let load = kernel("%at = tt.addptr %p, %n : !tt.ptr<i32>, i32\n%x = tt.load %at : !tt.ptr<i32>\ntt.return");
    assert!(run(&load, 1023).is_ok());
    for n in [-1, 1024] {
        let fault = run(&load, n).unwrap_err();
        assert_eq!(
            (&*fault.code, &load[fault.span.start as usize..][..12]),
            ("out-of-bounds", "%x = tt.load")
        );
    }
    assert_eq!(
        run(
            &kernel("scf.for %i = %c0 to %n step %c1 : i32 {\n}\ntt.return"),
            i32::MAX
        )
        .unwrap_err()
        .code,
        "step-limit"
    );
    let checked = kernel("%ok = arith.cmpi sgt, %n, %c0 : i32\ntt.assert %ok, \"n is positive\" : i1\ntt.return");
    assert_eq!(run(&checked, 0).unwrap_err().message, "assertion failed: n is positive");
}
