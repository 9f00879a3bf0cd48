# Microscaling formats give each run of 32 values one power-of-two scale.
# Hopper has no instruction for that, so the values are scaled first and go
# through a plain dot.
import triton
import triton.language as tl


@triton.jit
def scaled_dot(a, a_scales, b, b_scales, c):
    side = tl.arange(0, 64)
    offsets = side[:, None] * 64 + side[None, :]
    x = tl.load(a + offsets)
    y = tl.load(b + offsets)
    # Two scales cover a depth of 64. A byte of 127 means a scale of 1.
    scale_offsets = side[:, None] * 2 + tl.arange(0, 2)[None, :]
    x_scales = tl.load(a_scales + scale_offsets)
    y_scales = tl.load(b_scales + scale_offsets)
    product = tl.dot_scaled(x, x_scales, "e4m3", y, y_scales, "e4m3")
    tl.store(c + offsets, product)
