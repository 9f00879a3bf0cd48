import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def double(src, dst, count, BLOCK: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([4], [32], [4], [0])
    at = gl.program_id(0) * BLOCK + gl.arange(0, BLOCK)
    live = at < count
    v = gl.load(gl.set_auto_layout(src + at, layout), mask=live)
    gl.store(gl.set_auto_layout(dst + at, layout), v + v, mask=live)


src = torch.ones(1000, dtype=torch.float32, device="cuda")
dst = torch.empty(1000, dtype=torch.float32, device="cuda")
double[(2,)](src, dst, 1000, BLOCK=512)
