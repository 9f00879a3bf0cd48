import helpers
import triton
import triton.language as tl

SHIFT = tl.constexpr(3.0)


@triton.jit
def activate(x):
    """Has the name of the other module's helper, as its constant has."""
    return x * SHIFT


@triton.jit
def fused(x, out, bias, n, stride, scale, BLOCK: tl.constexpr, KIND: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets * stride, offsets < n, eviction_policy="evict_last").to(KIND) * scale
    if bias is not None:
        values += tl.load(bias)
    tl.store(out + offsets, helpers.activate(activate(values)), offsets < n)


@triton.jit
def pair(pointers, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(pointers[1] + offsets, tl.load(pointers[0] + offsets) + 1)


@triton.jit
def corner(source, out, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(out + offsets[:, None] * BLOCK + offsets[None, :], source.load([8, 8]))


@triton.jit
def multiply_add(x, out):
    value = tl.load(x)
    tl.device_assert(value > 0, "not positive")
    tl.store(out, value * value + tl.load(x + 1))


@triton.jit
def matmul(a, b, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        left = tl.load(a + rows[:, None] * k + (start + depth)[None, :])
        right = tl.load(b + (start + depth)[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))
