# `table` holds the numbers of pages, and `n` is the stride of one.
import torch
import triton
import triton.language as tl


@triton.jit
def page(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    v = tl.load(x + page * n + i)  # check
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def stride_first(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    start = n * page  # check
    v = tl.load(x + (start + i))
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def widened_too_late(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    v = tl.load(x + (page * n).to(tl.int64) + i)  # check
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def pages_of_a_tile(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    pages = tl.load(table + tl.arange(0, 4))
    v = tl.sum(tl.load(x + pages[:, None] * n + i[None, :]), 0)  # check
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def in_a_loop(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.zeros((BLOCK,), tl.float32)
    for block in range(n % 4):
        v += tl.load(x + tl.load(table + block) * n + i)  # check
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def constant_page(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    v = tl.load(x + page * 4096 + i)  # check
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def widened(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    v = tl.load(x + page.to(tl.int64) * n + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def wide_stride(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    v = tl.load(x + page * n.to(tl.int64) + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def small_page(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    v = tl.load(x + page * 16 + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def in_a_ring(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    v = tl.load(x + page % 8 * 4096 + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def into_a_table(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    v = tl.load(table + page * n + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


@triton.jit
def row_beside_a_wide_page(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0)).to(tl.int64)
    tl.store(out + tl.program_id(0) * n + i, tl.load(x + page * n + i), mask=i < n)


@triton.jit
def one_of_a_few(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    head = tl.load(table + tl.program_id(0))
    tl.store(out + tl.program_id(0) * BLOCK + i, tl.load(x + head * n + i))


@triton.jit
def known_to_be_small(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    page = tl.load(table + tl.program_id(0))
    v = tl.load(x + page * n + i)
    tl.store(out + tl.program_id(0) * BLOCK + i, v)


known_to_be_small[(4,)](torch.ones(16384), torch.empty(512), torch.arange(4, dtype=torch.int32), 97, BLOCK=128)
