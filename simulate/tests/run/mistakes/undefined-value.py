# `n` is less than BLOCK.
import triton
import triton.language as tl


@triton.jit
def stored(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def summed(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n)  # run
    tl.store(out + tl.program_id(0), tl.sum(v + 1, 0))


@triton.jit
def address(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.load(table + i, mask=i < n)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + at), mask=i < n)


@triton.jit
def mask(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n)  # run
    tl.store(out + tl.program_id(0) * BLOCK + i, 1.0, mask=v < 0)


@triton.jit
def branch(x, out, table, n, BLOCK: tl.constexpr):
    flag = tl.load(table, mask=n < 0)  # run
    if flag == 0:
        tl.store(out + tl.program_id(0), 1.0)


@triton.jit
def dot(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 16)
    k = tl.arange(0, BLOCK)
    a = tl.load(x + i[:, None] * n + k[None, :], mask=k[None, :] < n)  # run
    c = tl.dot(a, tl.load(x + k[:, None] * 16 + i[None, :]))
    tl.store(out + tl.program_id(0) * 256 + i[:, None] * 16 + i[None, :], c)


@triton.jit
def masked_again(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n)
    tl.store(out + tl.program_id(0) * BLOCK + i, v * 2, mask=i < n)


@triton.jit
def selected_away(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.where(i < n, v, 0.0))


@triton.jit
def times_zero(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n)
    tl.store(out + tl.program_id(0), tl.sum(v * tl.load(x + i, mask=i < n, other=0.0), 0))


@triton.jit
def nothing_masked(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + i, mask=i < 2 * n))


@triton.jit
def forward_scan(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n)
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.cumsum(v, 0), mask=i < n)


@triton.jit
def rows_of_a_dot(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 16)
    k = tl.arange(0, BLOCK)
    a = tl.load(x + i[:, None] * BLOCK + k[None, :], mask=i[:, None] < 9)
    c = tl.dot(a, tl.load(x + k[:, None] * 16 + i[None, :]))
    tl.store(out + tl.program_id(0) * 256 + i[:, None] * 16 + i[None, :], c, mask=i[:, None] < 9)
