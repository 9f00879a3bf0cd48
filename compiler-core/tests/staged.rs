//! TritonGPU IR that is written by hand: each rule on its ops, and what the interpreter and the compiler make of it.

mod in_flight;

use tilescope_core::{Argument, Diagnostic, InterpretOptions, Options, Program, Target, compile};

/// A kernel in which `%ptrs` and `%x` are a 2x32 tile's pointers and values, `%tile` holds `%x`, and `%ring` has two slots.
fn kernel(body: &str) -> String {
    format!(
        "#blocked = #ttg.blocked<{{sizePerThread = [1, 2], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}}>
#rows = #ttg.shared_linear<{{offset = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [1, 0]]}}, alignment = 16>
#columns = #ttg.shared_linear<{{offset = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0], [0, 1]]}}, alignment = 16>
#smem = #ttg.shared_memory
!values = tensor<2x32xf16, #blocked>
!pointers = tensor<2x32x!tt.ptr<f16>, #blocked>
!tile = !ttg.memdesc<2x32xf16, #rows, #smem, mutable>
!turned = !ttg.memdesc<32x2xf16, #columns, #smem, mutable>
!ring = !ttg.memdesc<2x2x32xf16, #rows, #smem, mutable>
tt.func public @k(%base: !tt.ptr<f16> {{tt.divisibility = 16 : i32}}, %n: i32, %flag: i1) {{
  %range = tt.make_range {{start = 0 : i32, end = 64 : i32}} : tensor<64xi32>
  %offsets = tt.reshape %range : tensor<64xi32> -> tensor<2x32xi32, #blocked>
  %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
  %ptrs = tt.addptr %bases, %offsets : !pointers, tensor<2x32xi32, #blocked>
  %x = tt.load %ptrs : !pointers
  %tile = ttg.local_alloc %x : (!values) -> !tile
  %ring = ttg.local_alloc : () -> !ring
  %slot = ttg.memdesc_index %ring[%n] : !ring -> !tile
  {}
  tt.return
}}",
        body.replace("COPY", "ttg.async_copy_global_to_local").replace("TILE", "<2x32xf16, #rows, #smem, mutable>")
    )
}

fn errors(source: &str, target: Target) -> Vec<Diagnostic> {
    let mut options = Options::default();
    options.target = Some(target);
    let mut compilation = compile(source, &options);
    compilation
        .diagnostics
        .retain(|diagnostic| diagnostic.severity == tilescope_core::Severity::Error);
    assert_eq!(compilation.kernel.is_some(), compilation.diagnostics.is_empty());
    compilation.diagnostics
}

/// `%a`, `%b` and `%c` for a dot of 32x2 by 2x32.
const FACTORS: &str = "%a = ttg.memdesc_trans %tile {order = array<i32: 1, 0>} : !tile -> !turned
  %c = arith.constant dense<0.0> : tensor<32x32xf32>";

#[test]
fn each_rule_refuses_what_breaks_it() {
    let running = "%d = ttng.warp_group_dot %a, %tile, %c {isAsync = true} : !turned * !tile -> tensor<32x32xf32>";
    let memdesc = |contents: &str| format!("%t = ttg.local_alloc : () -> !ttg.memdesc<{contents}, #smem, mutable>");
    let linear = |bases: &str| {
        memdesc(&format!(
            "4xf16, #ttg.shared_linear<{{offset = {bases}}}, alignment = 16>"
        ))
    };
    let cases: Vec<(String, &str)> = vec![
        (memdesc("2x32xi1, #rows"), "numbers of whole bytes"),
        (memdesc("2x48xf16, #rows"), "power of two"),
        (memdesc("65x2x32xf16, #rows"), "from 1 to 64 slots"),
        (
            memdesc("2x32xf16, #ttg.swizzled_shared<{vec = 1}>"),
            "`order` must list",
        ),
        (linear("[[1]]"), "must list 2 bases"),
        (linear("[[1], [1]]"), "hold the same element"),
        (
            "%t = ttg.local_alloc : () -> i32".into(),
            "gives a whole `!ttg.memdesc`",
        ),
        (
            "%t = ttg.local_alloc %x : (!values) -> !ring".into(),
            "only a buffer of one tile",
        ),
        (
            "%t = ttg.local_alloc %x : (!values) -> !turned".into(),
            "needs `%x` to be",
        ),
        (
            "ttg.local_dealloc %slot : !tile".into(),
            "the result of a `ttg.local_alloc`",
        ),
        (
            "%t = ttg.memdesc_index %tile[%n] : !tile -> !tile".into(),
            "a buffer of several tiles",
        ),
        (
            "%t = ttg.memdesc_index %ring[%flag] : !ring -> !tile".into(),
            "needs `%flag` to be `i32`",
        ),
        (
            "%t = ttg.memdesc_index %ring[%n] : !ring -> !turned".into(),
            "here, and not",
        ),
        (
            "%t = ttg.memdesc_trans %ring {order = array<i32: 1, 0>} : !ring -> !turned".into(),
            "one tile in shared",
        ),
        (
            "%t = ttg.memdesc_trans %tile {order = array<i32: 1, 1>} : !tile -> !turned".into(),
            "each of 2 dimensions",
        ),
        (
            "%t = ttg.memdesc_trans %tile {order = array<i32: 1, 0>} : !tile -> !tile".into(),
            "here, and not",
        ),
        (
            "ttg.local_store %x, %ring : !values -> !ring".into(),
            "one tile in shared",
        ),
        (
            "ttg.local_store %ptrs, %tile : !pointers -> !tile".into(),
            "needs `%ptrs` to be",
        ),
        (
            "%t = ttg.local_load %x : !values -> !values".into(),
            "one tile in shared",
        ),
        (
            "%t = ttg.local_load %tile token %n : !tile -> !values".into(),
            "`!ttg.async.token`",
        ),
        (
            "%t = ttg.local_load %tile : !tile -> tensor<2x32xf32>".into(),
            "here, and not",
        ),
        (
            "%t = COPY %x, %slot : !values -> TILE".into(),
            "pointers to the elements",
        ),
        (
            "%t = COPY %ptrs, %ring : !pointers -> <2x2x32xf16, #rows, #smem, mutable>".into(),
            "one tile in shared",
        ),
        (
            "%t = COPY %ptrs, %slot mask %x : !pointers -> TILE".into(),
            "needs `%x` to be `tensor<2x32xi1",
        ),
        ("%t = ttg.async_commit_group tokens %n".into(), "`!ttg.async.token`"),
        ("%t = ttg.async_wait %n {num = 0 : i32}".into(), "`!ttg.async.token`"),
        ("%t = ttg.async_wait".into(), "needs `num`"),
        (
            "%t = ttng.warp_group_dot_wait %n {pendings = 0 : i32} : i32".into(),
            "a dot's operand or result",
        ),
        (
            "%t = arith.select %flag, %tile, %slot : !tile
             ttg.local_store %x, %t : !values -> !tile"
                .into(),
            "chooses between two buffers",
        ),
        (
            format!("{FACTORS}\n%d = tt.dot %a, %tile, %c : !turned * !tile -> tensor<32x32xf32>"),
            "cannot take or give",
        ),
        (
            format!("{FACTORS}\n%d = ttng.warp_group_dot %a, %x, %c : !turned * !values -> tensor<32x32xf32>"),
            "in shared",
        ),
        (
            format!("{FACTORS}\n{running}\n%e = arith.negf %d : tensor<32x32xf32>"),
            "before a `ttng.warp_group_dot_wait`",
        ),
        (format!("{FACTORS}\n{running}"), "has no wgmma for these shapes"),
        (
            "%t = scf.if %flag -> (!tile) {\n scf.yield %tile : !tile\n } else {\n scf.yield %slot : !tile\n }
             ttg.local_store %x, %t : !values -> !tile"
                .into(),
            "chooses between two buffers",
        ),
    ];
    assert!(errors(&kernel(""), Target::Sm90).is_empty());
    let mismatches = cases.into_iter().filter_map(|(body, complaint)| {
        let found = Vec::from_iter(
            errors(&kernel(&body), Target::Sm90)
                .into_iter()
                .map(|error| error.message),
        );
        (found.len() != 1 || !found[0].contains(complaint)).then(|| format!("{body}: {found:?}"))
    });
    assert_eq!(mismatches.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_launch_cannot_pass_a_tile_and_other_warps_cannot_be_asked_for() {
    let passed = kernel("").replace("%flag: i1", "%given: !tile");
    assert!(
        errors(&passed, Target::Sm90)[0]
            .message
            .contains("a launch cannot pass")
    );
    assert!(
        errors(&kernel(""), Target::Gfx942)[0]
            .message
            .contains("is staged through shared memory for 4 warps")
    );
}

fn interpret(body: &str, n: u64) -> Result<(), String> {
    let program = Program::parse(&kernel(body), &Options::default()).unwrap();
    let arguments = [
        Argument::Pointer { buffer: 0, offset: 0 },
        Argument::Bits(n),
        Argument::Bits(0),
    ];
    let ran = program.interpret([1; 3], &arguments, &mut [vec![0; 128]], &InterpretOptions::default());
    ran.map(drop).map_err(|fault| fault.message)
}

#[test]
fn the_interpreter_reads_a_tile_only_once_it_has_arrived() {
    let read = "%y = ttg.local_load %slot : !tile -> !values";
    let copy_and_wait = |pending: u32| {
        format!(
            "%copy = COPY %ptrs, %slot : !pointers -> TILE
             %group = ttg.async_commit_group tokens %copy
             %done = ttg.async_wait %group {{num = {pending} : i32}}
             {read}"
        )
    };
    assert_eq!(interpret(&copy_and_wait(0), 1), Ok(()));
    assert!(
        interpret(&copy_and_wait(1), 1)
            .unwrap_err()
            .contains("before a `ttg.async_wait`")
    );
    assert!(interpret(read, 1).unwrap_err().contains("nothing has written"));
    assert!(interpret(read, 2).unwrap_err().contains("slot 2 of 2"));
}
