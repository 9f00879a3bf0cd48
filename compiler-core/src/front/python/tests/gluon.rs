//! Gluon's refusals, and what it takes from a file. The conformance crate holds its results to Triton's.

use super::*;
use crate::{Argument, InterpretOptions, Program, compile};

const IMPORTS: &str = "from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import ampere, blackwell, hopper
ROWS = gl.BlockedLayout([1, 1], [1, 32], [1, 4], [1, 0])
LINE = gl.BlockedLayout([1], [32], [4], [0])
WIDE = gl.BlockedLayout([2], [32], [4], [0])
PLAIN = gl.SwizzledSharedLayout(1, 1, 1, [0])
";

fn gluon_kernel(body: &str) -> String {
    IMPORTS.to_owned() + &kernel(body).replace("triton.jit", "gluon.jit")
}

fn on(target: Target) -> Options {
    Options {
        target: Some(target),
        ..options()
    }
}

/// The only error's code and text, which must have `words` in its message.
#[track_caller]
fn refusal(target: Target, source: &str, words: &str) -> (String, String) {
    let mut found = read(source, &on(target)).err().unwrap_or_default();
    found.retain(|found| found.severity == Severity::Error);
    assert!(
        found.len() == 1 && found[0].message.contains(words),
        "{source}{found:#?}"
    );
    let text = &source[found[0].span.start as usize..found[0].span.end as usize];
    (found[0].code.to_string(), text.to_owned())
}

#[test]
fn a_file_with_automatic_layouts_compiles_and_runs() {
    let source = include_str!("../../../../../conformance/data/gluon/double.py");
    let compilation = compile(source, &options());
    assert!(
        compilation
            .diagnostics
            .iter()
            .all(|found| found.severity == Severity::Remark)
    );
    assert!(compilation.kernel.is_some());
    assert!(ir(source).contains("sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4]"));

    let mut buffers = [1f32.to_le_bytes().repeat(1000), vec![0; 4000]];
    let pointer = |buffer| Argument::Pointer { buffer, offset: 0 };
    let arguments = [pointer(0), pointer(1), Argument::Bits(1000)];
    let program = Program::parse(source, &options()).unwrap();
    program
        .interpret([2, 1, 1], &arguments, &mut buffers, &InterpretOptions::default())
        .unwrap();
    assert_eq!(buffers[1], 2f32.to_le_bytes().repeat(1000));
}

#[test]
fn a_fault_of_layout_is_refused_where_it_is() {
    #[rustfmt::skip]
    let cases = [
        ("x = gl.arange(0, 256, LINE) + gl.arange(0, 256, WIDE)", "need one layout", "gl.arange(0, 256, LINE) + gl.arange(0, 256, WIDE)"),
        ("x = gl.arange(0, 256, LINE)[:, None]", "SliceLayout(1, ..)", "gl.arange(0, 256, LINE)[:, None]"),
        ("x = gl.arange(0, 256, ROWS)", "has 2 dimensions", "gl.arange(0, 256, ROWS)"),
        ("x = gl.zeros([8], gl.int32, gl.BlockedLayout([1], [32], [8], [0]))", "run by 4", "gl.zeros([8], gl.int32, gl.BlockedLayout([1], [32], [8], [0]))"),
        ("x = gl.zeros([8], gl.int32, gl.BlockedLayout([1], [64], [4], [0]))", "64 threads", "gl.zeros([8], gl.int32, gl.BlockedLayout([1], [64], [4], [0]))"),
        ("gl.store(p_ptr + gl.arange(0, 64), 1)", "nothing gives", "gl.arange(0, 64)"),
        ("x = gl.arange(0, 256, LINE)\ny = gl.set_auto_layout(x, WIDE)", "already has", "gl.set_auto_layout(x, WIDE)"),
        ("x = gl.arange(0, 256, LINE)\ngl.convert_layout(x, WIDE, assert_trivial=True)", "not trivial", "gl.convert_layout(x, WIDE, assert_trivial=True)"),
        ("a, b = gl.zeros([4, 2], gl.int32, ROWS).split()", "one thread's registers", "gl.zeros([4, 2], gl.int32, ROWS).split()"),
        ("gl.allocate_shared_memory(gl.int32, [64], LINE)", "of shared memory", "gl.allocate_shared_memory(gl.int32, [64], LINE)"),
    ];
    for (body, words, place) in cases {
        let found = refusal(Target::Sm90, &gluon_kernel(body), words);
        assert_eq!(found, ("invalid-layout".into(), place.into()));
    }
    let two_uses = "x = gl.arange(0, 256)\ngl.set_auto_layout(x, LINE)\ngl.set_auto_layout(x, WIDE)";
    refusal(Target::Sm90, &gluon_kernel(two_uses), "its uses want both");
    let carried = "x = gl.arange(0, 256, LINE)\nfor i in range(n):\n    x = gl.convert_layout(x, WIDE)";
    refusal(
        Target::Sm90,
        &gluon_kernel(carried),
        "[2], [32], [4], [0])` at the end of its body",
    );
}

#[test]
fn an_op_is_refused_on_a_target_that_lacks_it() {
    let tensor_memory =
        "blackwell.allocate_tensor_memory(gl.float32, [128, 8], blackwell.TensorMemoryLayout([128, 8], 1))";
    for (target, body, words) in [
        (Target::Sm90, tensor_memory, "needs sm_100, and the target is sm_90"),
        (Target::Sm80, "hopper.fence_async_shared()", "needs sm_90 or later"),
        (Target::Sm100, "hopper.warpgroup_mma_wait(0, [])", "needs sm_90,"),
        (
            Target::Gfx942,
            "ampere.async_copy.commit_group()",
            "the target is gfx942",
        ),
        (
            Target::Sm90,
            "gl.amd.cdna4.async_copy.commit_group()",
            "needs gfx942 or gfx950",
        ),
        (Target::Sm90, "gl.SwizzledSharedLayout(1, 1, 1, [0], [[1]])", "clusters"),
    ] {
        let found = refusal(target, &gluon_kernel(body), words);
        assert_eq!(found, ("unsupported".into(), body.into()));
    }
}

#[test]
fn a_worker_has_its_own_warps_and_no_tensors_of_others() {
    let specialized = |worker: &str, argument: &str| {
        let launch = format!("gl.warp_specialize([(idle, ()), (worker, ({argument},))], [1], [24])");
        gluon_kernel(&launch)
            + &format!("@gluon.jit\ndef idle():\n    pass\n@gluon.jit\ndef worker(p):\n    {worker}\nk[1,]()\n")
    };
    let own = "gl.store(p + gl.arange(0, 32, gl.BlockedLayout([1], [32], [gl.num_warps()], [0])), 1)";
    assert!(ir(&specialized(own, "p_ptr")).contains("num_warps(1)"));
    refusal(
        Target::Sm90,
        &specialized("gl.arange(0, 32, LINE)", "p_ptr"),
        "run by 1",
    );
    let pointers = "p_ptr + gl.arange(0, 32, LINE)";
    refusal(
        Target::Sm90,
        &specialized("gl.store(p, 1)", pointers),
        "through shared memory",
    );
}

#[test]
fn a_running_dot_cannot_be_read() {
    let body = "tile = gl.allocate_shared_memory(gl.float16, [64, 64], gl.NVMMASharedLayout(128, 16))
zeros = gl.zeros([64, 64], gl.float32, gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16]))
tile.store(hopper.warpgroup_mma(tile, tile, zeros, is_async=True).to(gl.float16))";
    assert_eq!(refusal(Target::Sm90, &gluon_kernel(body), "before").0, "missing-wait");
}

#[test]
fn each_language_keeps_to_its_own_names() {
    let plain = |body| IMPORTS.to_owned() + &kernel(body);
    refusal(
        Target::Sm90,
        &plain("tl.BlockedLayout([1], [32], [4], [0])"),
        "does not exist",
    );
    refusal(Target::Sm90, &plain("gl.arange(0, 64, LINE)"), "needs `@gluon.jit`");
    refusal(
        Target::Sm90,
        &gluon_kernel("tl.arange(0, 64)"),
        "cannot call `tl.arange`",
    );
    refusal(Target::Sm90, &gluon_kernel("gl.dot(n, n)"), "does not exist");

    let parameters = |name| {
        gluon_names()
            .find(|(own, _)| *own == name)
            .map(|(_, parameters)| parameters)
    };
    assert_eq!(parameters("arange"), Some(Some("start, end, layout=None".into())));
    assert_eq!([parameters("BlockedLayout"), parameters("dot")], [Some(None), None]);
    assert!(python_names().all(|(name, _)| name != "convert_layout"));
    let mentions: Vec<_> = gluon_names().map(|(name, _)| format!("gl.{name}")).collect();
    ir(&gluon_kernel(&mentions.join("\n")));
}

const LAUNCHED: &str = "
import pytest, torch
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

def scaler(factor):
    class Scaler:
        @gluon.jit
        def apply(x):
            return x * twice()
    @gluon.jit
    def twice():
        return 2 * factor
    return Scaler

@gluon.jit
def k(desc, out, layout: gl.constexpr, Impl: gl.constexpr, num_warps: gl.constexpr):
    gl.static_assert(num_warps == gl.num_warps() and desc.layout.swizzle_byte_width == 64)
    gl.store(out + gl.arange(0, 64, layout), Impl.apply(desc.shape[0]))

def block_of(rows):
    block = [rows, 16]
    block[1] *= 2
    return block

def launch(x, rows, warps):
    block = block_of(rows)
    desc = TensorDescriptor.from_tensor(x, block, gl.NVMMASharedLayout.get_default_for(block, gl.float16))
    layout = gl.SliceLayout(0, gl.BlockedLayout([1, 1], [1, 32], [1, warps], [1, 0]))
    k[1,](desc, x, layout, scaler(21), num_warps=warps, maxnreg=96)

@pytest.mark.parametrize('rows, warps', [(16, 8), (32, 4)])
def test_launch(rows, warps):
    launch(torch.randn(40, 64, dtype=torch.float16), rows, warps)
";

#[test]
fn descriptors_layouts_classes_and_warps_come_from_the_launch() {
    let form = options().python_kernel(LAUNCHED).unwrap();
    assert_eq!(
        form.specialization.signature["desc"],
        "tensordesc<fp16[16, 32],NVMMASharedLayout(swizzle_byte_width=64, element_bitwidth=16, rank=2, \
         transposed=False, fp4_padded=False, cga_layout=[])>"
    );
    assert_eq!(form.num_warps, Some(8));
    assert!(form.parameters.iter().all(|parameter| !parameter.guessed));
    let text = ir(LAUNCHED);
    assert!(
        text.contains("constant 42 : i32") && text.contains("ttg.maxnreg = 96"),
        "{text}"
    );

    let changed_late = LAUNCHED.replace("    return Scaler", "    factor = 1\n    return Scaler");
    refusal(Target::Sm90, &changed_late, "assigned after");

    // The form's entries say the same when they are given back.
    let mut given = options();
    given.python.specialization = form.specialization;
    given.python.specialization.constants.remove("Impl");
    assert_eq!(python_to_ir(LAUNCHED, &given).unwrap().text, text);
}

#[test]
fn a_layout_and_a_descriptor_are_guessed_from_their_uses() {
    let source = "@gluon.jit
def k(desc, out, layout: gl.constexpr):
    tile = gl.allocate_shared_memory(desc.dtype, desc.block_shape, desc.layout)
    gl.nvidia.hopper.tma.async_store(desc, [0], tile)
    gl.store(out + gl.arange(0, 512, layout), 1)
";
    let text = ir(source);
    assert!(
        text.contains("memdesc<64xf32") && text.contains("sizePerThread = [4]"),
        "{text}"
    );
}
