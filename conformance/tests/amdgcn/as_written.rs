//! TritonGPU IR for AMD that Triton's own passes seldom write, and Gluon does. Our code for it, and Triton's, both give
//! what the interpreter does.

use serde_json::json;
use tilescope_conformance::{Case, Check, Tolerance};
use tilescope_core::Kernel;
use tilescope_protocol::Launch;

use crate::TARGETS;
use crate::quirks::checked;
use crate::triton::tritons_kernel;

/// One warp, with `%x` for floats, `%bytes` for any bytes, `%scales` for bytes near 127, and `%out` of type `out`.
fn case(target: &str, aliases: &str, out: &str, body: &str) -> Case {
    let lanes = if target.starts_with("gfx9") { 64 } else { 32 };
    let aligned = "{tt.divisibility = 16 : i32}";
    let source = format!(
        r#"{aliases}
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.target = "hip:{target}", "ttg.threads-per-warp" = {lanes} : i32}} {{
tt.func public @k(%x: !tt.ptr<f32> {aligned}, %bytes: !tt.ptr<i8> {aligned}, %scales: !tt.ptr<i8> {aligned},
                  %out: !tt.ptr<{out}> {aligned}) {{
{body}
tt.return
}}
}}"#
    );
    let args = ["x", "bytes", "scales", "out"].map(|name| json!({"buffer": name}));
    let launch = json!({"grid": [1], "args": args, "buffers": {
        "x": {"dtype": "f32", "len": 2048, "init": "normal"},
        "bytes": {"dtype": "i8", "len": 2048, "init": {"range": [-128, 128]}},
        "scales": {"dtype": "i8", "len": 2048, "init": {"range": [124, 128]}},
        "out": {"dtype": out, "len": 2048, "init": "zeros"},
    }});
    Case::new(
        "k".to_owned(),
        source,
        Launch::parse(&launch.to_string()).unwrap(),
        Tolerance::Exact,
    )
}

/// A tensor of two dimensions that lies row by row at the start of a buffer.
struct Tile<'a>([u32; 2], &'a str, &'a str);

impl Tile<'_> {
    fn of(&self, element: &str) -> String {
        let Self([rows, columns], _, layout) = self;
        format!("tensor<{rows}x{columns}x{element}, {layout}>")
    }

    fn ty(&self) -> String {
        self.of(self.1)
    }

    /// Defines `%{name}_offsets`.
    fn offsets(&self, name: &str) -> String {
        let Self([rows, columns], _, layout) = self;
        let all = self.of("i32");
        let slice = |side, dim| format!("tensor<{side}xi32, #ttg.slice<{{dim = {dim}, parent = {layout}}}>>");
        let [down, across] = [slice(rows, 1), slice(columns, 0)];
        format!(
            "%{name}_0 = tt.make_range {{start = 0 : i32, end = {rows} : i32}} : {down}
             %{name}_1 = tt.expand_dims %{name}_0 {{axis = 1 : i32}} : {down} -> tensor<{rows}x1xi32, {layout}>
             %{name}_2 = tt.broadcast %{name}_1 : tensor<{rows}x1xi32, {layout}> -> {all}
             %{name}_3 = tt.make_range {{start = 0 : i32, end = {columns} : i32}} : {across}
             %{name}_4 = tt.expand_dims %{name}_3 {{axis = 0 : i32}} : {across} -> tensor<1x{columns}xi32, {layout}>
             %{name}_5 = tt.broadcast %{name}_4 : tensor<1x{columns}xi32, {layout}> -> {all}
             %{name}_6 = arith.constant dense<{columns}> : {all}
             %{name}_7 = arith.muli %{name}_2, %{name}_6 : {all}
             %{name}_offsets = arith.addi %{name}_7, %{name}_5 : {all}\n"
        )
    }

    /// Defines `%{name}_at`, and gives its type too.
    fn pointers(&self, name: &str, buffer: &str) -> [String; 2] {
        let ty = self.of(&format!("!tt.ptr<{}>", self.1));
        let text = format!(
            "{}%{name}_base = tt.splat %{buffer} : !tt.ptr<{}> -> {ty}
             %{name}_at = tt.addptr %{name}_base, %{name}_offsets : {ty}, {}\n",
            self.offsets(name),
            self.1,
            self.of("i32"),
        );
        [text, ty]
    }

    fn load(&self, name: &str, buffer: &str) -> String {
        let [pointers, ty] = self.pointers(name, buffer);
        format!("{pointers}%{name} = tt.load %{name}_at : {ty}\n")
    }

    fn store(&self, name: &str) -> String {
        let [pointers, ty] = self.pointers("stored", "out");
        format!("{pointers}tt.store %stored_at, %{name} : {ty}")
    }
}

/// Our kernel, once both compilers' have been checked.
fn agreed(case: &Case, target: &str) -> Kernel {
    if let Some(theirs) = tritons_kernel(case, target) {
        assert_eq!(
            case.check(&[Check::Triton(target.parse().unwrap(), &theirs)]),
            [Ok(())],
            "Triton's"
        );
    }
    checked(case, target)
}

fn blocked(name: &str, columns: u32, lanes: [u32; 2]) -> String {
    format!(
        "{name} = #ttg.blocked<{{sizePerThread = [1, {columns}], threadsPerWarp = {lanes:?}, warpsPerCTA = [1, 1], \
         order = [1, 0]}}>\n"
    )
}

fn mfma(shape: [u32; 3], transposed: bool) -> String {
    format!(
        "#mma = #ttg.amd_mfma<{{version = 4, warpsPerCTA = [1, 1], instrShape = {shape:?}, isTransposed = {transposed}}}>\n"
    )
}

fn operand(side: u32, width: u32) -> String {
    format!("#ttg.dot_op<{{opIdx = {side}, parent = #mma, kWidth = {width}}}>")
}

#[test]
fn buffer_ops_become_buffer_instructions() {
    let tile = Tile([8, 16], "i32", "#b");
    let [ints, bytes, flags] = ["i32", "i8", "i1"].map(|element| tile.of(element));
    let body = format!(
        "{}%zeros = arith.constant dense<0> : {ints}
         %bound = arith.constant dense<100> : {ints}
         %mask = arith.cmpi slt, %t_offsets, %bound : {ints}
         %narrow = amdg.buffer_load %bytes[%t_offsets], %mask : {bytes}
         %wide = arith.extsi %narrow : {bytes} to {ints}
         %swapped = amdg.buffer_atomic_cas relaxed, gpu, %zeros, %wide, %out[%t_offsets] : {ints}
         %old = amdg.buffer_atomic_rmw add, relaxed, gpu, %t_offsets, %out[%t_offsets], %mask : {ints}
         %sum = arith.addi %old, %swapped : {ints}
         %true = arith.constant dense<true> : {flags}
         %far = arith.constant 1500 : i32
         %second = tt.addptr %out, %far : !tt.ptr<i32>, i32
         amdg.buffer_store %sum, %second[%t_offsets], %true : {ints}",
        tile.offsets("t"),
    );
    for target in TARGETS {
        let lanes = if target.starts_with("gfx9") { [4, 16] } else { [2, 16] };
        let text = checked(&case(target, &blocked("#b", 1, lanes), "i32", &body), target)
            .asm
            .text;
        for name in [
            "buffer_load",
            "buffer_atomic_cmpswap",
            "buffer_atomic_add",
            "buffer_store",
        ] {
            assert!(text.contains(name), "{target} lacks {name}");
        }
        assert!(!text.contains("global_atomic"), "{target}");
    }
}

#[test]
fn a_dot_gets_the_instruction_and_the_orientation_that_its_layout_names() {
    let wmma = "#mma = #ttg.amd_wmma<{version = 2, isTranspose = false, warpsPerCTA = [1, 1]}>".to_owned();
    for (target, layout, width, instruction) in [
        ("gfx950", mfma([32, 32, 16], false), 16, "v_mfma_i32_32x32x16_i8"),
        ("gfx950", mfma([32, 32, 32], true), 16, "v_mfma_i32_32x32x32_i8"),
        ("gfx950", mfma([16, 16, 32], false), 8, "v_mfma_i32_16x16x32_i8"),
        ("gfx1201", wmma, 8, "v_wmma_i32_16x16x16_iu8"),
    ] {
        let layouts = [operand(0, width), operand(1, width)];
        let [a, b] = [Tile([32, 64], "i8", &layouts[0]), Tile([64, 32], "i8", &layouts[1])];
        let result = Tile([32, 32], "i32", "#mma");
        let [a_ty, b_ty, ty] = [&a, &b, &result].map(Tile::ty);
        let body = format!(
            "{}{}%zeros = arith.constant dense<0> : {ty}\n%d = tt.dot %a, %b, %zeros : {a_ty} * {b_ty} -> {ty}\n{}",
            a.load("a", "bytes"),
            b.load("b", "bytes"),
            result.store("d"),
        );
        let kernel = checked(&case(target, &layout, "i32", &body), target);
        assert_eq!((&*kernel.dots[0].instruction, kernel.shared_bytes), (instruction, 0));
    }
}

#[test]
fn slices_of_a_transposing_read_are_put_together_again_without_moving() {
    let aliases = blocked("#b", 16, [16, 4])
        + &mfma([32, 32, 32], true)
        + "#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>";
    let layout = operand(1, 16);
    let loaded = Tile([32, 64], "i8", "#b");
    let read = Tile([32, 64], "i8", &layout);
    let [from, whole, half] = [&loaded, &read, &Tile([32, 32], "i8", &layout)].map(Tile::ty);
    let memdesc = "!ttg.memdesc<32x64xi8, #shared, #ttg.shared_memory>";
    let body = format!(
        "{}%tile = ttg.local_alloc %a : ({from}) -> {memdesc}
         %read = ttg.local_load %tile : {memdesc} -> {whole}
         %left = amdg.extract_slice %read [0, 0] : {whole} to {half}
         %right = amdg.extract_slice %read [0, 32] : {whole} to {half}
         %swapped = amdg.concat %right, %left : {half}, {half} -> {whole}\n{}",
        loaded.load("a", "bytes"),
        read.store("swapped"),
    );
    let kernel = agreed(&case("gfx950", &aliases, "i8", &body), "gfx950");
    assert!(kernel.asm.text.contains("ds_read_b64_tr_b8"));
    assert_eq!(kernel.shared_bytes, 32 * 64);
}

#[test]
fn fp4_is_repacked_as_it_is_loaded() {
    let aliases = blocked("#b", 16, [16, 4])
        + &mfma([32, 32, 64], true)
        + "#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0, 1]}>";
    let layout = operand(0, 16);
    let [along_m, along_k] = [Tile([16, 64], "i8", "#b"), Tile([32, 32], "i8", &layout)];
    let memdesc = "!ttg.memdesc<16x64xi8, #shared, #ttg.shared_memory>";
    let body = format!(
        "{}%tile = ttg.local_alloc %a : ({}) -> {memdesc}
         %read = amdg.local_load_packed_transposed %tile : {memdesc} -> {}\n{}",
        along_m.load("a", "bytes"),
        along_m.ty(),
        along_k.ty(),
        along_k.store("read"),
    );
    assert_eq!(
        agreed(&case("gfx950", &aliases, "i8", &body), "gfx950").shared_bytes,
        16 * 64
    );
}

#[test]
fn a_scaled_downcast_rounds_as_the_hardware_does() {
    let aliases = blocked("#b", 32, [32, 2]) + &blocked("#pairs", 16, [32, 2]) + &blocked("#s", 1, [32, 2]);
    let [values, scales] = [Tile([32, 64], "f32", "#b"), Tile([32, 2], "i8", "#s")];
    for (format, result) in [
        ("fp4", Tile([32, 32], "i8", "#pairs")),
        ("fp8", Tile([32, 64], "f8E4M3FN", "#b")),
    ] {
        let [values_ty, scales_ty, ty] = [&values, &scales, &result].map(Tile::ty);
        let body = format!(
            "{}{}%d = amdg.scaled_downcast_{format} %v scale %s {{axis = 1 : i32}} : {values_ty}, {scales_ty} -> {ty}\n{}",
            values.load("v", "x"),
            scales.load("s", "scales"),
            result.store("d"),
        );
        assert_eq!(
            agreed(&case("gfx950", &aliases, result.1, &body), "gfx950").shared_bytes,
            0
        );
    }
}

#[test]
fn hints_are_followed_or_remarked_on() {
    let tile = Tile([8, 16], "f32", "#b");
    let ty = tile.ty();
    let body = format!(
        "{}%square = arith.mulf %v, %v : {ty}
         rocdl.sched.barrier none
         rocdl.s.setprio 1
         rocdl.sched.barrier none
         %true = arith.constant true
         amdg.cond_barrier %true
         %sum = arith.addf %v, %v : {ty}
         %most = arith.maxnumf %sum, %square : {ty}\n{}",
        tile.load("v", "x"),
        tile.store("most"),
    );
    let case = case("gfx942", &blocked("#b", 1, [4, 16]), "f32", &body);
    let text = checked(&case, "gfx942").asm.text;
    let places = ["mul_f32", "s_setprio 1", "add_f32"].map(|name| text.find(name).unwrap());
    assert!(places.is_sorted(), "{text}");
    let diagnostics = case.compilation("gfx942".parse().unwrap()).diagnostics;
    let remarks: Vec<_> = diagnostics
        .iter()
        .filter(|remark| remark.code == "hint-not-reproduced")
        .collect();
    assert!(matches!(remarks[..], [remark] if remark.message.contains("ping-pong")));
}

#[test]
fn a_layout_of_the_4x4_mfma_is_refused_by_name() {
    let layout = operand(0, 4);
    let body = Tile([4, 64], "f32", &layout).load("a", "x");
    let compilation = case("gfx950", &mfma([4, 64, 64], false), "f32", &body).compilation("gfx950".parse().unwrap());
    let error = &compilation.diagnostics[0];
    assert!(
        error.code == "unsupported" && error.message.contains("4x64"),
        "{}",
        error.message
    );
}
