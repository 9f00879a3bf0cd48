//! Every dot for which Triton's choice is recorded compiles, says what Triton picks, and gets no worse a unit.

use tilescope_core::{Options, compile};

const RECORDED: &str = include_str!("../../conformance/data/triton-dots.tsv");

fn pointers(name: &str, rows: u32, columns: u32, ty: &str) -> String {
    let (count, tile) = (rows * columns, format!("tensor<{rows}x{columns}x"));
    format!(
        "%{name}_i = tt.make_range {{end = {count} : i32, start = 0 : i32}} : tensor<{count}xi32>
        %{name}_o = tt.reshape %{name}_i : tensor<{count}xi32> -> {tile}i32>
        %{name}_b = tt.splat %{name} : !tt.ptr<{ty}> -> {tile}!tt.ptr<{ty}>>
        %{name}_p = tt.addptr %{name}_b, %{name}_o : {tile}!tt.ptr<{ty}>>, {tile}i32>\n"
    )
}

fn kernel(operand: &str, [m, n, k]: [u32; 3]) -> String {
    let (ty, sum, zero, precision) = match operand {
        "tf32" => ("f32", "f32", "0.0", ", inputPrecision = tf32"),
        "f64" => ("f64", "f64", "0.0", ""),
        "i8" => ("i8", "i32", "0", ""),
        _ => (operand, "f32", "0.0", ""),
    };
    let aligned = "{tt.divisibility = 16 : i32}";
    let addresses = [pointers("a", m, k, ty), pointers("b", k, n, ty), pointers("c", m, n, sum)].concat();
    format!(
        "tt.func public @dot(%a: !tt.ptr<{ty}> {aligned}, %b: !tt.ptr<{ty}> {aligned}, %c: !tt.ptr<{sum}> {aligned}) {{
        {addresses}
        %x = tt.load %a_p : tensor<{m}x{k}x!tt.ptr<{ty}>>
        %y = tt.load %b_p : tensor<{k}x{n}x!tt.ptr<{ty}>>
        %zero = arith.constant dense<{zero}> : tensor<{m}x{n}x{sum}>
        %d = tt.dot %x, %y, %zero{precision} : tensor<{m}x{k}x{ty}> * tensor<{k}x{n}x{ty}> -> tensor<{m}x{n}x{sum}>
        tt.store %c_p, %d : tensor<{m}x{n}x!tt.ptr<{sum}>>
        tt.return
        }}"
    )
}

#[test]
fn every_recorded_dot() {
    let rows: Vec<&str> = RECORDED.lines().skip(1).collect();
    assert_eq!(rows.len(), 891);
    for row in rows {
        let [target, operand, m, n, k, warps, triton] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let mut options = Options::default();
        (options.target, options.num_warps) = (target.parse().ok(), warps.parse().ok());
        let compilation = compile(&kernel(operand, [m, n, k].map(|side| side.parse().unwrap())), &options);
        let kernel = compilation.kernel.unwrap_or_else(|| panic!("{row}: {:?}", compilation.diagnostics));
        let ours = &kernel.dots[0].instruction;
        assert_eq!(kernel.dots[0].triton, triton, "{row}");
        assert!(
            if ours == "fma" { ["fma", "error"].contains(&triton) } else { kernel.asm.text.contains(ours) },
            "{row}: {ours}"
        );
    }
}
