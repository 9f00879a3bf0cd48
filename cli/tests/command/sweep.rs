use serde_json::{Value, json};

use crate::Folder;

const KERNEL: &str = "\
@triton.jit
def fill(out, n, BLOCK: tl.constexpr = 128):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2.0, at < n)
";
const HOST: &str = "
def host(out):
    count = out.numel()
    grid = lambda meta: (triton.cdiv(count, meta['BLOCK']),)
    fill[grid](out, count)
";
const LAUNCH: &str =
    r#"{"grid": [4], "args": [{"buffer": "out"}, 496], "buffers": {"out": {"dtype": "f32", "len": 496}}}"#;
const SWEEP: &str = "sweep k.py --launch fill.json --device interpreter";

fn folder(host: &str) -> Folder {
    Folder::new()
        .with("k.py", format!("{KERNEL}{host}"))
        .with("fill.json", LAUNCH)
}

#[test]
fn each_block_size_gets_its_own_grid() {
    let direct = "\ndef host(out):\n    B = 128\n    fill[(triton.cdiv(out.numel(), B),)](out, out.numel(), BLOCK=B)\n";
    for (host, grid) in [(HOST, ""), (direct, ""), ("", " --grid cdiv(n,BLOCK)"), ("", "")] {
        let folder = folder(host);
        let run = folder
            .run(&format!("{SWEEP} --constant BLOCK=32,512 --warps 1,2 --json{grid}"))
            .exits(0);
        let tried = run
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        let tried = tried.map(|one| {
            json!([
                one["constants"]["BLOCK"],
                one["grid"][0],
                one["report"]["buffers"][0]["changed"]
            ])
        });
        assert_eq!(
            tried.collect::<Value>(),
            json!([[32, 16, 496], [32, 16, 496], [512, 1, 496], [512, 1, 496]])
        );
    }
}

#[test]
fn a_configuration_that_does_other_work_is_named() {
    let run = folder("")
        .run(&format!("{SWEEP} --constant BLOCK=32,128 --grid 4"))
        .exits(1);
    let lines: Vec<_> = run.stdout.lines().collect();
    assert!(
        lines[0].ends_with("other work: it changes 128 elements of `out`, and not 496"),
        "{lines:?}"
    );
    assert!(
        lines[1].starts_with("BLOCK=128 grid 4x1x1") && !lines[1].contains("other work"),
        "{lines:?}"
    );
}

#[test]
fn a_sweep_that_cannot_be_planned_is_refused() {
    let many = vec!["1"; 501].join(",");
    for (flags, reason) in [
        (
            "--constant BLOCK=32 --grid n",
            "gives the grid [496, 1, 1] for the kernel as it is, but the launch has [4, 1, 1]",
        ),
        ("--constant BLOCK=32 --grid m", "`m` is not defined"),
        ("--constant BLOK=32 --grid 4", "`BLOK`, which is not a parameter"),
        ("--constant n=32 --grid 4", "`n` is an argument of the launch"),
        (&format!("--stages {many}"), "500 configurations at most"),
    ] {
        folder("").run(&format!("{SWEEP} {flags}")).exits(1).says(reason);
    }
    folder("")
        .run("sweep scale.ttir --launch launch.json --device interpreter --constant B=1")
        .exits(1)
        .says("only a Python");
    folder("").run(&format!("{SWEEP} --constant BLOCK")).exits(2);
    let unexplained = folder("").with("fill.json", LAUNCH.replace("[4]", "[7]"));
    unexplained
        .run(&format!("{SWEEP} --constant BLOCK=32"))
        .exits(1)
        .says("the file does not launch `fill`");
}

const ROW_REDUCTION: &str = "\
@triton.jit
def reduce_rows(x, out, cols, BLOCK: tl.constexpr = 1024):
    at = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0), tl.max(tl.load(x + tl.program_id(0) * cols + at, at < cols, -1e9)))
";
const ROWS: &str = r#"{"grid": [64], "args": [{"buffer": "x"}, {"buffer": "out"}, 1024], "buffers": {
    "x": {"dtype": "f32", "len": 65536, "init": {"range": [0, 1]}}, "out": {"dtype": "f32", "len": 64}}}"#;

#[test]
fn a_configuration_that_reads_part_of_each_row_is_named_though_its_summary_is_alike() {
    let folder = Folder::new().with("k.py", ROW_REDUCTION).with("rows.json", ROWS);
    for device in ["interpreter", "emulator"] {
        let run = folder.run(&format!(
            "sweep k.py --launch rows.json --device {device} --constant BLOCK=256,512,1024"
        ));
        let run = run.exits(1);
        let objections = run
            .stdout
            .lines()
            .map(|line| line.contains("other work: `out` differs from the reference's"));
        assert_eq!(objections.collect::<Vec<_>>(), [true, true, false], "{}", run.stdout);
    }
}

#[test]
fn sums_in_another_order_are_the_same_work() {
    let sums = ROW_REDUCTION.replace("tl.max", "tl.sum").replace("-1e9", "0.0");
    let folder = Folder::new()
        .with("k.py", sums)
        .with("rows.json", ROWS.replace(r#"{"range": [0, 1]}"#, r#""normal""#));
    let run = folder
        .run("sweep k.py --launch rows.json --device emulator --warps 1,8 --check --json")
        .exits(0);
    let reports = run
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["report"].take());
    let [one_warp, eight_warps] = &reports.collect::<Vec<_>>()[..] else {
        panic!("{}", run.stdout)
    };
    assert_ne!(one_warp["buffers"][0]["first"], eight_warps["buffers"][0]["first"]);
    assert_eq!(
        (&one_warp["check"]["agrees"], &one_warp["buffers"][0]["digest"]),
        (&json!(true), &Value::Null)
    );
}

#[test]
fn the_proposed_grid_can_be_swept() {
    let host =
        "\ndef host(out):\n    fill[lambda meta: (triton.cdiv(out.numel(), meta['BLOCK']),)](out, out.numel())\n";
    for host in ["", host, &format!("import torch\n{host}host(torch.empty(515))\n")] {
        folder(host)
            .run("sweep k.py --device interpreter --constant BLOCK=32,512")
            .exits(0);
    }
}
