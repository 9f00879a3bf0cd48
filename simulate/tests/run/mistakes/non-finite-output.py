# The data are negative.
import triton
import triton.language as tl


@triton.jit
def masked_row(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    v = tl.where(i < tl.program_id(0), v, float("-inf"))
    shifted = v - tl.max(v, 0)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.exp(shifted))


@triton.jit
def logarithm(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    logs = tl.log(v)  # run
    tl.store(out + tl.program_id(0), tl.sum(logs, 0))


@triton.jit
def zero_over_zero(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    ratio = (v - v) / (v - v)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, ratio + 1)


@triton.jit
def overflow(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    large = tl.exp(-100 * v)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, large * 2)


@triton.jit
def narrowed(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    half = (v * 100000).to(tl.float16)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, half)


@triton.jit
def through_a_dot(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 16)
    roots = tl.sqrt(tl.load(x + i[:, None] * 16 + i[None, :]))  # run
    c = tl.dot(tl.trans(roots), roots)
    tl.store(out + tl.program_id(0) * 256 + i[:, None] * 16 + i[None, :], c)


@triton.jit
def selected_away(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.where(v > 0, tl.log(v), 0.0))


@triton.jit
def masked_off(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.sqrt(v), mask=v >= 0)


@triton.jit
def meant(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.where(i < n, v, float("-inf")) * 2)


@triton.jit
def finite_again(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, 1 / (1 + tl.exp(-100 * v)))


@triton.jit
def overwritten(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.log(v))
    tl.store(out + tl.program_id(0) * BLOCK + i, v)
