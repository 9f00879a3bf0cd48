# Each kernel sums `n` terms.
import triton
import triton.language as tl


@triton.jit
def half(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float16)
    for trip in range(n):
        total += tl.load(x + i + trip).to(tl.float16)  # check
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def half_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for trip in range(n):
        total += tl.load(x + i + trip).to(tl.float16)
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def brain_float(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.full([BLOCK], 0, dtype=tl.bfloat16)
    for trip in range(n):
        total = tl.load(x + i + trip).to(tl.bfloat16) + total  # check
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def brain_float_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], dtype=tl.float32)
    for trip in range(n):
        total = tl.load(x + i + trip).to(tl.bfloat16) + total
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def rounded_back(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float16)
    for trip in range(n):
        total = (total.to(tl.float32) + tl.load(x + i + trip)).to(tl.float16)  # check
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def under_a_condition(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float16)
    for trip in range(n):
        if trip % 2 == 0:
            total -= tl.load(x + i + trip).to(tl.float16)  # check
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def under_a_condition_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for trip in range(n):
        if trip % 2 == 0:
            total -= tl.load(x + i + trip).to(tl.float16)
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def in_a_while(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float16)
    trip = 0
    while trip < n:
        total += tl.load(x + i + trip).to(tl.float16)  # check
        trip += 1
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def in_a_while_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for trip in range(n):
        total += tl.load(x + i + trip).to(tl.float16)
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def dot(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 16)
    tile = i[:, None] * 16 + i[None, :]
    total = tl.zeros((16, 16), tl.float16)
    for trip in range(n):
        a = tl.load(x + tile + trip).to(tl.float16)
        total = tl.dot(a, a, total, out_dtype=tl.float16)  # check
    tl.store(out + tl.program_id(0) * 256 + tile, total)


@triton.jit
def maximum(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float16)
    for trip in range(n):
        total = tl.maximum(total, tl.load(x + i + trip).to(tl.float16))
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def overwritten(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float16)
    for trip in range(n):
        total = tl.load(x + i + trip).to(tl.float16) + 1
    tl.store(out + tl.program_id(0) * BLOCK + i, total)


@triton.jit
def two_trips(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float16)
    for trip in range(2):
        total += tl.load(x + i + trip).to(tl.float16)
    tl.store(out + tl.program_id(0) * BLOCK + i, total)
