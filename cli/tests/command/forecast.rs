//! `sweep --device model:CARD` and `--autotune`.

use serde_json::{Value, json};

use crate::{Folder, Ran};

const MATMUL: &str = "\
@triton.autotune(configs=[triton.Config({'BM': m, 'BN': m, 'BK': 64}, num_warps=w, num_stages=s)
                          for m, w in [(16, 4), (128, 8), (256, 4)] for s in (3, 8)], key=['M'])
@triton.jit
def mm(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        rk = start + tl.arange(0, BK)
        acc = tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), tl.load(b + rk[:, None] * N + rn[None, :]), acc)
    tl.store(c + rm[:, None] * N + rn[None, :], acc)

def go(a, b, c, M, N, K):
    mm[lambda meta: (triton.cdiv(M, meta['BM']), triton.cdiv(N, meta['BN']))](a, b, c, M, N, K)
";
const SUM: &str = "\
@triton.jit
def total(x, lengths, out, n, BLOCK: tl.constexpr = 1024):
    row = tl.program_id(0)
    acc = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, END, BLOCK):
        acc += tl.load(x + row * n + start + tl.arange(0, BLOCK))
    tl.store(out + row, tl.sum(acc, 0))
";

impl Ran {
    fn lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

fn matmul(text: &str, side: u32) -> Folder {
    let buffer = json!({"dtype": "f16", "len": side * side});
    let launch = json!({
        "grid": [side / 16, side / 16],
        "args": [{"buffer": "a"}, {"buffer": "b"}, {"buffer": "c"}, side, side, side],
        "buffers": {"a": buffer, "b": buffer, "c": buffer},
    });
    let types = json!({"signature": {"a": "*fp16", "b": "*fp16", "c": "*fp16"}});
    Folder::new()
        .with("k.py", text)
        .with("l.json", launch.to_string())
        .with("s.json", types.to_string())
}

const SWEEP: &str = "sweep k.py --launch l.json --source s.json";

/// The line for `rows` rows of 65,536 elements, each of which is summed up to `end`.
fn sum(end: &str, rows: u32, lengths: Value, flags: &str) -> Value {
    let launch = json!({
        "grid": [rows],
        "args": [{"buffer": "x"}, {"buffer": "lengths"}, {"buffer": "out"}, 65536],
        "buffers": {
            "x": {"dtype": "f32", "len": rows * 65536},
            "lengths": {"dtype": "i32", "len": rows, "init": lengths},
            "out": {"dtype": "f32", "len": rows},
        },
    });
    let types = json!({"signature": {"x": "*fp32", "lengths": "*i32", "out": "*fp32"}});
    let folder = Folder::new().with("k.py", SUM.replace("END", end));
    let folder = folder
        .with("l.json", launch.to_string())
        .with("s.json", types.to_string());
    folder.run(&format!("{SWEEP} --json {flags}")).exits(0).json()
}

fn time(line: &Value) -> f64 {
    line["predicted_us"].as_f64().unwrap()
}

#[test]
fn the_files_own_configs_are_ranked() {
    let folder = matmul(MATMUL, 4096);
    let lines = folder
        .run(&format!("{SWEEP} --autotune --device model:h100 --json"))
        .exits(0)
        .lines();
    let column = |pointer: &str| Value::from_iter(lines.iter().map(|line| line.pointer(pointer).cloned()));
    assert_eq!(column("/grid/0"), json!([256, 256, 32, 32, 16, 16]));
    assert_eq!(column("/options/num_stages"), json!([3, 8, 3, 8, 3, 8]));
    assert_eq!(column("/triton/fits"), json!([true, true, true, false, true, false]));
    assert!(lines[3].get("predicted_us").is_none());
    assert_eq!(lines[2]["rank"], 1);
    assert_eq!(lines[2]["prediction"]["bound"], "matrix-unit");
    assert_eq!(lines[2]["prediction"]["lines"][0]["line"], 10);
    assert_eq!(lines[4]["prediction"]["bound"], "spills");

    let ran = folder
        .run(&format!("{SWEEP} --autotune --stages 3,12 --device model:a100"))
        .exits(0)
        .says("not calibrated");
    let (_, shortlist) = ran.stdout.split_once("configs=[\n").unwrap();
    assert!(
        shortlist.starts_with(r#"    triton.Config({"BK": 64, "BM": 128, "BN": 128}, num_warps=8, num_stages=3),"#)
    );
    assert!(ran.stdout.contains("does not fit"));
    assert_eq!(ran.stdout.lines().filter(|line| line.starts_with("BK=64")).count(), 6);
}

#[test]
fn each_config_has_its_own_settings() {
    let configs = "[triton.Config({'BM': 128, 'BN': 128, 'BK': 64}, maxnreg=limit) for limit in (None, 64)]";
    let (_, kernel) = MATMUL.split_once("\n@triton.jit").unwrap();
    let folder = matmul(
        &format!("@triton.autotune({configs}, ['M'])\n@triton.jit{kernel}"),
        1024,
    );
    let lines = folder
        .run(&format!("{SWEEP} --autotune --device model:h200 --json"))
        .exits(0)
        .lines();
    assert_eq!(lines[0]["prediction"]["spill_bytes"], 0);
    assert_eq!(lines[1]["prediction"]["registers"], 64);
    assert_eq!(lines[1]["settings"], json!({"maxnreg": 64}));
}

#[test]
fn the_configs_also_run() {
    let small = MATMUL
        .replace("(128, 8), (256, 4)", "(32, 2)")
        .replace("(3, 8)", "(2,)");
    let ran = matmul(&small.replace("'BK': 64", "'BK': 16"), 32)
        .run(&format!("{SWEEP} --autotune --device interpreter --json"))
        .exits(0);
    assert_eq!(
        ran.lines().iter().filter(|line| line.get("report").is_some()).count(),
        2
    );
}

#[test]
fn a_stream_takes_as_long_as_its_bytes() {
    for (card, gb_per_s) in [("h100", 3350.0), ("rtx4090", 1008.0), ("mi300x", 5300.0)] {
        let line = sum("n", 16384, json!("zeros"), &format!("--device model:{card}"));
        let at_peak = 16384.0 * 65536.0 * 4.0 / gb_per_s / 1000.0;
        assert!((at_peak..1.6 * at_peak).contains(&time(&line)), "{line}");
        assert_eq!(line["prediction"]["bound"], "memory");
        assert_eq!(line["prediction"]["lines"][0]["line"], 6);
    }
    let few = sum("n", 8, json!("zeros"), "--device model:h100");
    assert_eq!(few["prediction"]["bound"], "partial-wave");
}

#[test]
fn trips_follow_the_program_and_the_data() {
    let predict = |end: &str, lengths: Value| sum(end, 4096, lengths, "--device model:h100");
    let whole = time(&predict("n", json!("zeros")));
    let triangle = predict("row * 16", json!("zeros"));
    assert!((0.45..0.7).contains(&(time(&triangle) / whole)), "{triangle}");
    assert_eq!(triangle["prediction"]["assumptions"], json!([]));

    let assumption = |line: &Value| line["prediction"]["assumptions"][0].as_str().unwrap().to_owned();
    let loaded = predict("tl.load(lengths + row)", json!({"fill": 16384}));
    assert!((0.22..0.33).contains(&(time(&loaded) / whole)), "{loaded}");
    assert!(assumption(&loaded).starts_with("Line 5: this loop's trips depend on loaded data"));
    let unknown = predict("tl.load(x + row).to(tl.int32)", json!("zeros"));
    assert!(assumption(&unknown).contains("taken to number 16"));
}

#[test]
fn what_the_model_cannot_do_is_refused() {
    let folder = Folder::new();
    let sweep = "sweep scale.ttir --launch launch.json --device";
    folder
        .run(&format!("{sweep} model:h900"))
        .exits(2)
        .says("the cards are h100, h200");
    folder
        .run(&format!("{sweep} model:h100 --target gfx942"))
        .exits(2)
        .says("is sm_90, not gfx942");
    folder.run(&format!("{sweep} model:h100 --check")).exits(2);
    folder
        .run(&format!("{sweep} model:h100 --autotune"))
        .exits(1)
        .says("only a Python kernel");
    folder
        .run("run scale.ttir --launch launch.json --device model:h100")
        .exits(1)
        .says("runs nothing");
}
