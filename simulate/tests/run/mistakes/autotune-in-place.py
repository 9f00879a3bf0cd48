# The autotuner launches each kernel once for each timing of each configuration.
import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"])
@triton.jit
def atomic(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(x + at), 0))  # check


@triton.autotune(configs=[triton.Config({}, num_warps=warps) for warps in (1, 2, 4)], key=["n"])
@triton.jit
def scaled_in_place(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at) * 2)  # check


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"])
@triton.jit
def offsets_spelled_twice(x, out, table, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    old = tl.load(out + i + tl.program_id(0) * BLOCK)
    tl.store(out + tl.program_id(0) * BLOCK + i, old + tl.load(x + i))  # check


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"], reset_to_zero=["table"])
@triton.jit
def another_is_listed(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(table, 1)
    tl.atomic_add(out + at, 1.0)  # check


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"], restore_value=None)
@triton.jit
def block_pointer(x, out, table, n, BLOCK: tl.constexpr):
    block = tl.make_block_ptr(out, [4096], [1], [tl.program_id(0) * BLOCK], [BLOCK], [0])
    tl.store(block, tl.load(block) + 1)  # check


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"])
@triton.jit
def state_in_a_loop(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    state = tl.load(out + at)
    for trip in range(n):
        state = state * 0.5 + tl.load(x + at + trip)
    tl.store(out + at, state)  # check


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"], reset_to_zero=["out"])
@triton.jit
def zeroed(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + at, tl.load(x + at))


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"], restore_value=["x"])
@triton.jit
def restored(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at) * 2)


@triton.autotune([triton.Config({})], key=["n"])
@triton.jit
def one_configuration(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + at, tl.load(x + at))


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"])
@triton.jit
def idempotent(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.maximum(tl.load(x + at), 0.0))
    tl.atomic_max(table, n)


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"])
@triton.jit
def scratch(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at))
    tl.store(out + at, tl.load(out + at) + 1)


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=["n"])
@triton.jit
def elsewhere_in_the_buffer(x, out, table, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + 1024 + at, tl.load(out + at) + 1)
