# The data are negative, and `n` is less than BLOCK.
import triton
import triton.language as tl


@triton.jit
def maximum(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(out + tl.program_id(0), tl.max(v, 0))  # check


@triton.jit
def maximum_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0), tl.max(tl.load(x + i, mask=i < n, other=float("-inf")), 0))


@triton.jit
def minimum_as_method(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = -tl.load(x + i, n > i, 0.0)
    tl.store(out + tl.program_id(0), v.min(0))  # check


@triton.jit
def minimum_as_method_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0), tl.min(-tl.load(x + i, n > i, float("-inf")), 0))


@triton.jit
def exponentials(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(out + tl.program_id(0), tl.sum(tl.exp(v)))  # check


@triton.jit
def exponentials_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0), tl.sum(tl.exp(tl.load(x + i, mask=i < n, other=float("-inf")))))


@triton.jit
def variance(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    centred = v - tl.sum(v, 0) / n
    tl.store(out + tl.program_id(0), tl.sum(centred * centred, 0))  # check


@triton.jit
def variance_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    centred = tl.where(i >= n, 0.0, v - tl.sum(v, 0) / n)
    tl.store(out + tl.program_id(0), tl.sum(centred * centred, 0))


@triton.jit
def carried(x, out, table, n, BLOCK: tl.constexpr):
    total = tl.zeros((32,), tl.float32)
    for start in range(0, n, 32):
        at = start + tl.arange(0, 32)
        total += tl.exp(tl.load(x + at, mask=at < n, other=0.0))
    tl.store(out + tl.program_id(0), tl.sum(total, 0))  # check


@triton.jit
def carried_mended(x, out, table, n, BLOCK: tl.constexpr):
    total = tl.zeros((32,), tl.float32)
    for start in range(0, n, 32):
        at = start + tl.arange(0, 32)
        total = tl.where(at < n, total + tl.exp(tl.load(x + at, mask=at < n, other=0.0)), total)
    tl.store(out + tl.program_id(0), tl.sum(total, 0))


@triton.jit
def no_other(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0), tl.sum(tl.load(x + i, mask=i < n), 0))  # check


@triton.jit
def rows_of_a_tile(x, out, table, n, BLOCK: tl.constexpr):
    rows = tl.arange(0, 4)[:, None]
    columns = tl.arange(0, BLOCK)[None, :]
    v = tl.load(x + rows * n + columns, mask=(rows < 3) & (columns < n), other=0.0)
    winners = tl.argmax(v, 1)  # check
    tl.store(out + tl.program_id(0), tl.sum(tl.where(tl.arange(0, 4) < 3, winners, 0), 0))


@triton.jit
def rows_of_a_tile_mended(x, out, table, n, BLOCK: tl.constexpr):
    rows = tl.arange(0, 4)[:, None]
    columns = tl.arange(0, BLOCK)[None, :]
    v = tl.load(x + rows * n + columns, mask=(rows < 3) & (columns < n), other=float("-inf"))
    tl.store(out + tl.program_id(0), tl.sum(tl.where(tl.arange(0, 4) < 3, tl.argmax(v, 1), 0), 0))


@triton.jit
def reverse_scan(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    running = tl.cumprod(v, 0, reverse=True)  # check
    tl.store(out + tl.program_id(0) * n + i, running, mask=i < n)


@triton.jit
def reverse_scan_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    running = tl.cumprod(tl.load(x + i, mask=i < n, other=1.0), 0, reverse=True)
    tl.store(out + tl.program_id(0) * n + i, running, mask=i < n)


@triton.jit
def dot(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 16)
    k = tl.arange(0, BLOCK)
    a = tl.exp(tl.load(x + i[:, None] * n + k[None, :], mask=k[None, :] < n, other=0.0))
    b = tl.load(x + k[:, None] * 16 + i[None, :])
    c = tl.dot(a, b)  # check
    tl.store(out + tl.program_id(0) * 256 + i[:, None] * 16 + i[None, :], c)


@triton.jit
def dot_mended(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 16)
    k = tl.arange(0, BLOCK)
    a = tl.exp(tl.load(x + i[:, None] * n + k[None, :], mask=k[None, :] < n, other=0.0))
    b = tl.load(x + k[:, None] * 16 + i[None, :], mask=(k < n)[:, None], other=0.0)
    c = tl.dot(a, b)
    tl.store(out + tl.program_id(0) * 256 + i[:, None] * 16 + i[None, :], c)


@triton.jit
def scores(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 16)
    k = tl.arange(0, BLOCK)
    q = tl.load(x + i[:, None] * 16 + i[None, :])
    keys = tl.load(x + k[:, None] * 16 + i[None, :], mask=k[:, None] < n, other=0.0)
    best = tl.max(tl.dot(q, tl.trans(keys)) * 0.25, 1)  # check
    tl.store(out + tl.program_id(0) * 16 + i, best)


@triton.jit
def plain_sum(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(out + tl.program_id(0), tl.sum(v * v * 2.0, 0))


@triton.jit
def magnitudes(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(out + tl.program_id(0), tl.max(tl.abs(v), 0))


@triton.jit
def times_the_mask(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(out + tl.program_id(0), tl.sum(tl.exp(v) * (i < n).to(tl.float32), 0))


@triton.jit
def forward_scan(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(out + tl.program_id(0) * n + i, tl.cumprod(v, 0), mask=i < n)


@triton.jit
def another_mask(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(out + tl.program_id(0), tl.max(tl.where(i <= tl.program_id(0), v, float("-inf")), 0))


@triton.jit
def never_stored(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    tl.max(v, 0)
    tl.store(out + tl.program_id(0), tl.sum(v, 0))


@triton.jit
def never_masked(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + tl.program_id(0), tl.max(tl.load(x + i, mask=i < BLOCK, other=0.0), 0))


@triton.jit
def part_of_a_split(x, out, table, n, BLOCK: tl.constexpr):
    total = 0.0
    first = tl.program_id(0) * 32
    for start in range(first, tl.minimum(first + 32, n), 16):
        i = start + tl.arange(0, 16)
        total += tl.sum(tl.exp(tl.load(x + i, mask=i < n, other=0.0)), 0)  # check
    tl.store(out + tl.program_id(0), total)


@triton.jit
def part_of_a_split_mended(x, out, table, n, BLOCK: tl.constexpr):
    total = 0.0
    first = tl.program_id(0) * 32
    for start in range(first, tl.minimum(first + 32, n), 16):
        i = start + tl.arange(0, 16)
        total += tl.sum(tl.exp(tl.load(x + i, mask=i < n, other=float("-inf"))), 0)
    tl.store(out + tl.program_id(0), total)


@triton.jit
def before_the_diagonal(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, 16)
    q = tl.load(x + i[:, None] * 16 + i[None, :])
    best = tl.full((16,), float("-inf"), tl.float32)
    for start in range(0, n // 16 * 16, 16):
        k = tl.load(x + i[:, None] * n + (start + i)[None, :], mask=(start + i)[None, :] < n, other=0.0)
        best = tl.maximum(best, tl.max(tl.dot(q, k), 1))
    for start in range(n // 16 * 16, n, 16):
        live = (start + i)[None, :] < n
        k = tl.load(x + i[:, None] * n + (start + i)[None, :], mask=live, other=0.0)
        best = tl.maximum(best, tl.max(tl.where(live, tl.dot(q, k), float("-inf")), 1))
    tl.store(out + tl.program_id(0) * 16 + i, best)


@triton.jit
def place_of_the_maximum(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n, other=0.0)
    best = tl.max(tl.where(i < n, v, float("-inf")), 0)
    tl.store(out + tl.program_id(0), tl.min(tl.where(v == best, i, n), 0))


@triton.jit
def block_without_padding(x, out, table, n, BLOCK: tl.constexpr):
    block = tl.make_block_ptr(x, [n], [1], [0], [BLOCK], [0])
    tl.store(out + tl.program_id(0), tl.sum(tl.load(block, boundary_check=[0]), 0))


@triton.jit
def picked_indices(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    picked = tl.where(i % 2 == 0, i, i // 2)
    v = tl.load(x + picked, mask=picked >= 0, other=0.0)
    tl.store(out + tl.program_id(0), tl.sum(tl.exp(v), 0))
