# The grid has four programs.
import triton
import triton.language as tl


@triton.jit
def lost_update(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    tl.store(out + i, tl.load(out + i) + v)  # check run


@triton.jit
def lost_update_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    tl.atomic_add(out + i, v)


@triton.jit
def counter(x, out, table, n, BLOCK: tl.constexpr):
    count = tl.load(table)  # run
    tl.store(table, count + 1)  # check run
    tl.store(out + tl.program_id(0), 1.0)


@triton.jit
def counter_mended(x, out, table, n, BLOCK: tl.constexpr):
    tl.atomic_add(table, 1)
    tl.store(out + tl.program_id(0), 1.0)


@triton.jit
def offset_forgotten(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    tl.store(out + i, v, mask=tl.program_id(0) * BLOCK + i < 4096)  # check run


@triton.jit
def rows_overlap(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    tl.store(out + tl.program_id(0) * (n - 1) + i, v * tl.program_id(0), mask=i < n)  # check run


@triton.jit
def blocks_overlap(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    tl.store(out + tl.program_id(0) * 64 + i, v)  # check run


@triton.jit
def scattered(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    tl.store(out + tl.load(table + tl.program_id(0) + i), v)  # run


@triton.jit
def reads_a_neighbour(x, out, table, n, BLOCK: tl.constexpr):
    before = tl.load(out + tl.program_id(0))  # run
    tl.store(out + tl.program_id(0) + 1, before + 1)


@triton.jit
def cleared_by_the_first(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    if tl.program_id(0) == 0:
        tl.store(out + i, 0.0)
    tl.atomic_add(out + i, v)  # run


@triton.jit
def relaxed_flag(x, out, table, n, BLOCK: tl.constexpr):
    tl.store(out + tl.program_id(0), 1.0)
    if tl.atomic_add(table, 1, sem="relaxed") == 3:
        tl.store(out + 4, tl.sum(tl.load(out + tl.arange(0, 4)), 0))  # run


@triton.jit
def last_program_sums(x, out, table, n, BLOCK: tl.constexpr):
    tl.store(out + tl.program_id(0), 1.0)
    if tl.atomic_add(table, 1) == 3:
        tl.store(out + 4, tl.sum(tl.load(out + tl.arange(0, 4)), 0))


@triton.jit
def under_a_lock(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    while tl.atomic_cas(table, 0, 1) == 1:
        pass
    tl.store(out + i, tl.load(out + i) + v)
    tl.atomic_xchg(table, 0)


@triton.jit
def same_value(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i))
    tl.store(out + BLOCK + tl.program_id(0), 1.0)


@triton.jit
def one_program(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    tl.store(out + i, v, mask=tl.program_id(0) == 2)


@triton.jit
def rows_apart(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i)
    tl.store(out + tl.program_id(0) * n + i, v, mask=i < n)


@triton.jit
def no_lane_stores(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + tl.program_id(0) * n + i), mask=i < BLOCK // 1024)
