import triton
import triton.language as tl

SCALE = 2.0


@triton.jit
def plain_global(x, y):
    i = tl.arange(0, 128)
    tl.store(y + i, tl.load(x + i) * SCALE)


def half(n):
    return n // 2


@triton.jit
def plain_helper(x, y):
    i = tl.arange(0, half(256))
    tl.store(y + i, tl.load(x + i))


@triton.jit
def small_k(x, y):
    m = tl.arange(0, 16)
    k = tl.arange(0, 8)
    a = tl.load(x + m[:, None] * 8 + k[None, :])
    b = tl.load(x + k[:, None] * 16 + m[None, :])
    tl.store(y + m[:, None] * 16 + m[None, :], tl.dot(a, b))


@triton.jit
def uses_in(x, y):
    i = tl.arange(0, 128)
    MODE: tl.constexpr = 1
    if MODE in (1, 2):
        tl.store(y + i, tl.load(x + i))
