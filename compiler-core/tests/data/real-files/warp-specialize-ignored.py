import torch
import triton
import triton.language as tl


@triton.jit
def product(a, b, c, depth, T: tl.constexpr, STEP: tl.constexpr):
    i = tl.arange(0, T)
    k = tl.arange(0, STEP)
    acc = tl.zeros((T, T), tl.float32)
    for k0 in tl.range(0, depth, STEP, warp_specialize=True):
        left = tl.load(a + i[:, None] * depth + (k0 + k)[None, :])
        right = tl.load(b + (k0 + k)[:, None] * T + i[None, :])
        acc = tl.dot(left, right, acc)
    tl.store(c + i[:, None] * T + i[None, :], acc)


a = torch.ones(128, 256, dtype=torch.float16, device="cuda")
b = torch.ones(256, 128, dtype=torch.float16, device="cuda")
c = torch.empty(128, 128, dtype=torch.float32, device="cuda")
product[(1,)](a, b, c, 256, T=128, STEP=64, num_warps=4, num_stages=3)
