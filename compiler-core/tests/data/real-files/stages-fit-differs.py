import torch
import triton
import triton.language as tl


@triton.jit
def project(x, w, y, outputs, ROWS: tl.constexpr, DEPTH: tl.constexpr, COLS: tl.constexpr):
    r = tl.arange(0, ROWS)
    k = tl.arange(0, DEPTH)
    left = tl.load(x + r[:, None] * DEPTH + k[None, :])
    for c0 in range(0, outputs, COLS):
        c = c0 + tl.arange(0, COLS)
        right = tl.load(w + k[:, None] * outputs + c[None, :])
        tl.store(y + r[:, None] * outputs + c[None, :], tl.dot(left, right))


x = torch.ones(16, 512, dtype=torch.float32, device="cuda")
w = torch.ones(512, 64, dtype=torch.float32, device="cuda")
y = torch.empty(16, 64, dtype=torch.float32, device="cuda")
project[(1,)](x, w, y, 64, ROWS=16, DEPTH=512, COLS=16, num_warps=4, num_stages=3)
