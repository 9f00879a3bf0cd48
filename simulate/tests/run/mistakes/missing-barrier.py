# Each program has 4096 elements of `out` to itself.
import triton
import triton.language as tl


@triton.jit
def transposed(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 32)
    own = out + tl.program_id(0) * 4096
    tl.store(own + i[:, None] * 32 + i[None, :], 1.0 * i[None, :])
    back = tl.load(own + i[:, None] + i[None, :] * 32)  # check
    tl.store(own + 2048 + i[:, None] + i[None, :] * 32, back)


@triton.jit
def neighbour(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    tl.store(own + i, tl.load(x + i))
    next_ = tl.load(own + i + 1, mask=i + 1 < BLOCK, other=0.0)  # check
    tl.store(own + 2048 + i, next_)


@triton.jit
def scalar_to_all(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    tl.store(own, tl.load(x))
    scale = tl.load(own)  # check
    tl.store(own + 2048 + i, scale * tl.load(x + i))


@triton.jit
def gathered(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    tl.store(own + i, tl.load(x + i))
    picked = tl.load(own + tl.load(table + i))  # check
    tl.store(own + 2048 + i, picked)


@triton.jit
def one_overwritten(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    tl.store(own + i, 0.0)
    tl.store(own + tl.load(table + 5), 1.0)  # check


@triton.jit
def trip_before(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    for trip in range(n % 8):
        last = tl.load(own + trip * BLOCK + (i + 1) % BLOCK)  # check
        tl.store(own + (trip + 1) * BLOCK + i, last + 1)


@triton.jit
def with_a_barrier(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    tl.store(own + i, tl.load(x + i))
    tl.debug_barrier()
    tl.store(own + 2048 + i, tl.load(own + i + 1))


@triton.jit
def own_elements(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    tl.store(own + i, tl.load(x + i))
    tl.store(own + 2048 + i, tl.load(own + i))


@triton.jit
def after_a_reduction(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    v = tl.load(x + i)
    tl.store(own + i, v)
    total = tl.sum(v, 0)
    tl.store(own + 2048 + i, total * tl.load(own + i + 1))


@triton.jit
def in_place(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    for trip in range(n % 8):
        tl.store(own + trip * BLOCK + i, tl.load(own + trip * BLOCK + i) + 1)


@triton.jit
def other_half(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    tl.store(own + i, tl.load(x + i))
    tl.store(own + 2048 + i, tl.load(own + BLOCK + i))


@triton.jit
def alternatives(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    own = out + tl.program_id(0) * 4096
    if n > 3:
        tl.store(own + i, 1.0)
    else:
        tl.store(own + 2048 + i, tl.load(own + i + 1))
