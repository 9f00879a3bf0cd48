"""What the kernels take from another module."""

import triton
import triton.language as tl

SHIFT = tl.constexpr(0.25)


@triton.jit
def activate(x):
    return tl.sigmoid(x) + SHIFT
