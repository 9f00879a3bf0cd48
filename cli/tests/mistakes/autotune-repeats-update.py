# situation: An autotuned kernel with two configs adds into its output, with no reset_to_zero or restore_value.
# command: tilescope check autotune-repeats-update.py --target sm_90
# command: tilescope run autotune-repeats-update.py --target sm_90 --device emulator --check --launch <(sed -n 's|^# launch: ||p' autotune-repeats-update.py)
# launch: {"grid":[8,1,1],"args":[{"buffer":"src"},{"buffer":"total"},1024],"buffers":{"src":{"dtype":"f32","len":1024,"init":{"fill":1}},"total":{"dtype":"f32","len":1}}}
# expected: One launch gives total=1024. `check` must warn on line 20 that `total` is updated in place, that the
#   autotuner on line 15 launches the kernel many times on the same buffers, and so the first call for each key is too
#   large. Fix: reset_to_zero=["total"] (restore_value for a buffer that is loaded and stored). No warning with one
#   config, or when the argument is listed.
#
import torch
import triton
import triton.language as tl


@triton.autotune(configs=[triton.Config({"TILE": 128}), triton.Config({"TILE": 512})], key=["count"])
@triton.jit
def energy(src, total, count, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    v = tl.load(src + at, mask=at < count, other=0.0)
    tl.atomic_add(total, tl.sum(v * v, 0))


src = torch.ones(1024, dtype=torch.float32, device="cuda")
total = torch.zeros(1, dtype=torch.float32, device="cuda")
energy[lambda meta: (triton.cdiv(1024, meta["TILE"]),)](src, total, 1024)
