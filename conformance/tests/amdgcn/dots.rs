//! Kernels of one dot, with their results worked out here. The values are small integers, so the results are exact.

use serde_json::json;
use tilescope_conformance::{Case, Record, Tolerance};
use tilescope_core::Scalar;
use tilescope_protocol::{Bytes, Launch};
use tilescope_simulate::Memory;

/// The rows and columns of every result.
const SIZE: usize = 32;

/// The IR that gives `%{name}_p`, the pointers to a row-major matrix.
fn pointers(name: &str, rows: usize, columns: usize, ty: &str) -> String {
    let count = rows * columns;
    let tile = format!("tensor<{rows}x{columns}x");
    format!(
        "%{name}_i = tt.make_range {{end = {count} : i32, start = 0 : i32}} : tensor<{count}xi32>
         %{name}_o = tt.reshape %{name}_i : tensor<{count}xi32> -> {tile}i32>
         %{name}_b = tt.splat %{name} : !tt.ptr<{ty}> -> {tile}!tt.ptr<{ty}>>
         %{name}_p = tt.addptr %{name}_b, %{name}_o : {tile}!tt.ptr<{ty}>>, {tile}i32>
         %{name}_v = tt.load %{name}_p : {tile}!tt.ptr<{ty}>>\n"
    )
}

/// A name, rows, columns, an element type, and the range of its values.
type Matrix<'a> = (&'a str, usize, usize, &'a str, [i32; 2]);

/// `dot` computes `%d` from the values `%{name}_v`, and it is stored over the first matrix, `c`.
fn case(name: String, matrices: &[Matrix], dot: &str) -> Case {
    let parameter = |(name, _, _, ty, _): &Matrix| format!("%{name}: !tt.ptr<{ty}> {{tt.divisibility = 16 : i32}}");
    let parameters = matrices.iter().map(parameter).collect::<Vec<_>>().join(", ");
    let loads: String = matrices
        .iter()
        .map(|&(name, rows, columns, ty, _)| pointers(name, rows, columns, ty))
        .collect();
    let store = format!("tt.store %c_p, %d : tensor<{SIZE}x{SIZE}x!tt.ptr<{}>>", matrices[0].3);
    let source = format!("module {{ tt.func public @dot({parameters}) {{\n{loads}{dot}\n{store}\ntt.return\n}} }}");

    let args: Vec<_> = matrices.iter().map(|matrix| json!({"buffer": matrix.0})).collect();
    let buffer =
        |&(name, rows, columns, ty, _): &Matrix| (name.to_owned(), json!({"dtype": ty, "len": rows * columns}));
    let buffers: serde_json::Map<_, _> = matrices.iter().map(buffer).collect();
    let launch = json!({"grid": [1, 1, 1], "num_warps": 1, "num_stages": 1, "args": args, "buffers": buffers});
    let mut case = Case::new(
        name,
        source,
        Launch::parse(&launch.to_string()).unwrap(),
        Tolerance::Exact,
    );
    let mut random = fastrand::Rng::with_seed(1);
    for &(name, rows, columns, ty, [low, high]) in matrices {
        case.data.insert(
            name.to_owned(),
            encode(ty, (0..rows * columns).map(|_| random.i32(low..high).into())),
        );
    }
    case
}

fn encode(ty: &str, values: impl Iterator<Item = f64>) -> Bytes {
    let scalar = Scalar::from_name(ty).unwrap();
    Bytes(
        values
            .flat_map(|value| {
                scalar
                    .encode(value)
                    .to_le_bytes()
                    .into_iter()
                    .take(scalar.bytes() as usize)
            })
            .collect(),
    )
}

fn values(case: &Case, name: &str) -> Vec<f64> {
    let memory = Memory::new(&case.launch, &case.data).unwrap();
    tilescope_conformance::values(memory.buffers().find(|buffer| buffer.name == name).unwrap())
}

/// Records `c` plus the sum of `term(row, column, step)` as the result.
fn with_result(mut case: Case, depth: usize, term: impl Fn(usize, usize, usize) -> f64) -> Case {
    let sum = |(index, c): (usize, f64)| {
        c + (0..depth)
            .map(|step| term(index / SIZE, index % SIZE, step))
            .sum::<f64>()
    };
    let sums = values(&case, "c").into_iter().enumerate().map(sum);
    let mut after = case.data.clone();
    after.insert("c".to_owned(), encode(case.launch.buffers["c"].dtype.name(), sums));
    case.recorded = Some(Record {
        memory: Memory::new(&case.launch, &after).unwrap(),
        source: case.source.clone(),
    });
    case
}

/// `operands` is an element type, `tf32`, or two types with a `*` between them.
pub(crate) fn plain(operands: &str, depth: usize) -> Case {
    let precision = if operands == "tf32" {
        ", inputPrecision = tf32"
    } else {
        ""
    };
    let types = operands.trim_start_matches('t');
    let (a, b) = types.split_once('*').unwrap_or((types, types));
    let c = match a {
        "i8" => "i32",
        "f64" => "f64",
        _ => "f32",
    };
    let dot = format!(
        "%d = tt.dot %a_v, %b_v, %c_v{precision} : tensor<{SIZE}x{depth}x{a}> * tensor<{depth}x{SIZE}x{b}> \
         -> tensor<{SIZE}x{SIZE}x{c}>"
    );
    let matrices = [
        ("c", SIZE, SIZE, c, [-99, 99]),
        ("a", SIZE, depth, a, [-7, 8]),
        ("b", depth, SIZE, b, [-7, 8]),
    ];
    let case = case(format!("dot-{operands}-k{depth}"), &matrices, &dot);
    let a = values(&case, "a");
    let b = values(&case, "b");
    with_result(case, depth, |row, column, step| {
        a[row * depth + step] * b[step * SIZE + column]
    })
}

/// A dot with a scale for each 32 steps. `formats` are `e4m3`, `e5m2` or `e2m1`, which is packed along the depth.
pub(crate) fn scaled(formats: [&str; 2]) -> Case {
    const DEPTH: usize = 128;
    const BLOCKS: usize = DEPTH / 32;
    let [(a, a_depth, a_range), (b, b_depth, b_range)] = formats.map(|format| match format {
        "e4m3" => ("f8E4M3FN", DEPTH, [-7, 8]),
        "e5m2" => ("f8E5M2", DEPTH, [-7, 8]),
        _ => ("i8", DEPTH / 2, [-128, 128]),
    });
    let dot = format!(
        "%d = tt.dot_scaled %a_v scale %sa_v, %b_v scale %sb_v, %c_v lhs = {} rhs = {} {{fastMath = false}} : \
         tensor<{SIZE}x{a_depth}x{a}>, tensor<{SIZE}x{BLOCKS}xi8> * tensor<{b_depth}x{SIZE}x{b}>, \
         tensor<{SIZE}x{BLOCKS}xi8> -> tensor<{SIZE}x{SIZE}xf32>",
        formats[0], formats[1]
    );
    let matrices = [
        ("c", SIZE, SIZE, "f32", [-99, 99]),
        ("a", SIZE, a_depth, a, a_range),
        ("b", b_depth, SIZE, b, b_range),
        ("sa", SIZE, BLOCKS, "i8", [124, 128]),
        ("sb", SIZE, BLOCKS, "i8", [125, 128]),
    ];
    let mut case = case(format!("dot-scaled-{}-{}", formats[0], formats[1]), &matrices, &dot);
    // Triton uses no scaled instruction in a program of one warp.
    case.launch.num_warps = Some(4);
    let [a, b, sa, sb] = ["a", "b", "sa", "sb"].map(|name| values(&case, name));
    let element = |stored: &dyn Fn(usize) -> f64, depth: usize, step: usize| {
        if depth == DEPTH {
            return stored(step);
        }
        let nibble = (stored(step / 2) as i8 >> (4 * (step % 2))) as usize;
        [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][nibble & 7] * if nibble & 8 == 0 { 1.0 } else { -1.0 }
    };
    with_result(case, DEPTH, |row, column, step| {
        element(&|step| a[row * a_depth + step], a_depth, step)
            * element(&|step| b[step * SIZE + column], b_depth, step)
            * (sa[row * BLOCKS + step / 32] + sb[column * BLOCKS + step / 32] - 254.0).exp2()
    })
}
