# situation: tl.multiple_of promises an alignment that a row width of 515 breaks.
# command: tilescope check false-alignment-hint.py --target sm_90
# command: tilescope run false-alignment-hint.py --target sm_90 --device emulator --check --launch <(sed -n 's|^# launch: ||p' false-alignment-hint.py)
# launch: {"grid":[2,1,1],"args":[{"buffer":"src"},{"buffer":"dst"},515],"buffers":{"src":{"dtype":"f32","len":2048,"init":"normal"},"dst":{"dtype":"f32","len":1024}}}
# expected: On every device, the run must stop or warn on line 19: in program 1 the value is 515, which is not a
#   multiple of 512 as tl.multiple_of promises. The misaligned access on line 20 must name that hint as its cause.
#
#
#
import torch
import triton
import triton.language as tl


@triton.jit
def copy_rows(src, dst, width, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + lane
    at = tl.max_contiguous(tl.multiple_of(at, BLOCK), BLOCK)
    tl.store(dst + tl.program_id(0) * BLOCK + lane, tl.load(src + at))


src = torch.randn(2048, dtype=torch.float32, device="cuda")
dst = torch.empty(1024, dtype=torch.float32, device="cuda")
copy_rows[(2,)](src, dst, 515, BLOCK=512)
