# `n` is 97.
import triton
import triton.language as tl


@triton.jit
def multiple(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + i
    at = tl.multiple_of(at, 16)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at))


@triton.jit
def scalar(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    start = tl.multiple_of(tl.program_id(0) * n, 8)  # run
    at = start + i
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at))


@triton.jit
def pointer(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    row = tl.multiple_of(x + tl.program_id(0) * n + i, [16])  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(row))


@triton.jit
def contiguous(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.max_contiguous(i % n, BLOCK)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at))


@triton.jit
def constant(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.max_constancy(i // 3, 4)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at))


@triton.jit
def assumption(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + i
    tl.assume(n % 2 == 0)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at))


@triton.jit
def true_multiple(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.multiple_of(tl.program_id(0) * (n - 1) + i, 32)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at))


@triton.jit
def true_contiguity(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.max_contiguous(i % 64, 64)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at))


@triton.jit
def true_constancy(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.max_constancy(i // 8, 4)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at))


@triton.jit
def true_assumption(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + i
    tl.assume(n > 0)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at))


@triton.jit
def both_axes(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 16)
    tile = tl.multiple_of(i[:, None] * 64 + i[None, :], [16, 16])
    tl.store(out + tl.program_id(0) * 1024 + tile, tl.load(x + tile))
