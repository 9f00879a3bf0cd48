"""Kernels that between them use what the corpus does not. Triton's front end and ours must give equal results.

Each reads 256 floats and 256 integers from 0 to 63, and may write 4096 of each.
"""

import collections
import enum
import math
from typing import NamedTuple

import triton
import triton.language as tl
from triton.language.extra import libdevice

LOG2E = tl.constexpr(1 / math.log(2))
WIDTH: tl.constexpr = tl.constexpr(2**4)


@triton.jit
def put(pointer, slot, value):
    flat = tl.ravel(value + tl.zeros([1], value.dtype))
    tl.store(pointer + slot * 256 + tl.arange(0, flat.numel), flat)


@triton.jit
def tile(pointer):
    return tl.load(pointer + tl.arange(0, 256)).reshape(WIDTH, WIDTH)


@triton.jit
def check_random(reals, whole, out, counts):
    offsets, seed = tl.arange(0, 256), tl.load(whole)
    put(counts, 0, tl.randint(seed, offsets))
    a, b, c, d = tl.randint4x(0x123456789ABC, offsets.to(tl.int64) << 29, 7)
    put(counts, 1, a ^ b)
    put(counts, 2, c ^ d)
    wide = offsets.to(tl.uint64)
    e, f, g, h = tl.philox(seed, wide, wide + 1, wide * 3, wide)
    put(counts, 3, (e ^ f ^ g ^ h) >> 20)
    put(out, 0, tl.rand(seed, offsets))
    put(out, 1, tl.randn(seed, offsets))
    put(out, 2, tl.uint_to_uniform_float(e))
    normals, uniforms = tl.randn4x(7, offsets), tl.rand4x(7, offsets)
    for i in tl.static_range(4):
        put(out, 3 + i, normals[i])
        put(out, 7 + i, uniforms[i])


@triton.jit
def check_sorting(reals, whole, out, counts):
    x, n = tile(reals), tile(whole)
    put(out, 0, tl.sort(x))
    put(out, 1, tl.sort(tl.ravel(x), descending=True))
    put(out, 2, tl.topk(x, 4))
    put(out, 3, tl.flip(x, 0))
    put(out, 4, x.flip(1))
    put(counts, 0, tl.sort(n, dim=1, descending=True))
    put(counts, 1, tl.bitonic_merge(tl.cat(tl.sort(n), tl.sort(n * 3, descending=True), dim=1)))
    put(counts, 3, tl.topk(n, 1))


@triton.jit
def affine(scale_a, shift_a, scale_b, shift_b):
    return scale_a * scale_b, shift_a * scale_b + shift_b


@triton.jit
def larger(a, b):
    if a > b:
        return a
    return b


@triton.jit
def check_reductions(reals, whole, out, counts):
    x, n = tile(reals), tile(whole)
    put(counts, 0, tl.argmax(n, 1))
    put(counts, 1, n.argmin(0, keep_dims=True))
    value, index = tl.max(n, 0, return_indices=True)
    put(counts, 2, value * 100 + index)
    put(counts, 3, tl.xor_sum(n, 1) + tl.reduce_or(n, 0))
    put(counts, 4, tl.sum(n > 9, 1) + tl.sum(n.to(tl.int8), keep_dims=True))
    put(counts, 5, tl.cumsum(n, 1, reverse=True) + tl.cumprod(n | 1))
    scale, shift = tl.associative_scan((n, n + 1), 1, affine)
    put(counts, 6, scale + shift)
    put(counts, 7, tl.histogram(tl.ravel(n), 32, mask=tl.ravel(x) > 0))
    put(counts, 8, tl.reduce(n, None, larger))
    put(out, 0, tl.softmax(x, 1))
    put(out, 1, tl.min(x.to(tl.float16), -1))
    put(out, 2, tl.gather(x, n % 16, 0))


@triton.jit
def check_shapes(reals, whole, out, counts):
    x, n = tile(reals), tile(whole)
    put(out, 0, x.T)
    put(out, 1, tl.permute(x.reshape([4, 8, 8]), (2, 0, 1)))
    put(out, 2, tl.interleave(x, -x))
    put(out, 4, tl.cat(x, x * 2, dim=0))
    even, odd = tl.split(x.reshape(16, 8, 2))
    put(out, 6, tl.squeeze(tl.expand_dims(even - odd, (0, -1)), 0))
    put(out, 7, tl.broadcast_to(tl.unsqueeze(tl.max(x, 1), 1), 16, 4))
    low, high = tl.split(tl.join(tl.sum(n), tl.max(n)))
    put(counts, 0, tl.full([2], low - high, tl.int64))
    i, j = tl.swizzle2d(tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :], 16, 16, 3)
    put(counts, 1, i * 16 + j)
    batched = x.reshape(1, 1, 16, 16).to(tl.float16)
    put(out, 8, tl.dot(batched, batched))
    put(out, 9, tl.dot(x, x, x, input_precision="bf16x3"))


@triton.jit
def check_arithmetic(reals, whole, out, counts):
    x, n = tile(reals), tile(whole) - 32
    put(counts, 0, n // 5 * 100 + n % 5 + tl.cdiv(n, 3) * 10000)
    put(counts, 1, (n >> 2) + (-7 // 2) + (-7 % 3) + (1 << 4) + (n.to(tl.uint32) >> 2))
    put(counts, 2, tl.where((n > 0) and (x < 0) or not (n != -3), ~n, tl.abs(n)))
    put(counts, 3, tl.clamp(n, -4, 9) + tl.umulhi(n, n) + min(3, 5) + max(tl.sum(n), 2, 7))
    put(counts, 4, libdevice.popc(n) + libdevice.isnan(tl.sqrt(x)) + libdevice.float2int_rn(x))
    put(counts, 5, (x * 50).to(tl.bfloat16).to(tl.int16) + x.to(tl.int32, bitcast=True) + (-9 < n < 9))
    put(out, 0, x % 0.75 + n / 3 + tl.fma(x, 2, 1.5) * LOG2E)
    put(out, 1, tl.sigmoid(x) + tl.fdiv(x, 3.0, ieee_rounding=True) + tl.rsqrt(tl.abs(x)))
    put(out, 2, x.to(tl.float8e5, fp_downcast_rounding="rtz").to(tl.float32) + x.to(tl.float16) * 0.1)
    put(out, 3, libdevice.pow(tl.abs(x), 0.3) + libdevice.pow(x, n % 3) + libdevice.tanh(x.to(tl.float64)))
    put(out, 4, tl.maximum(x, float("nan"), propagate_nan=tl.PropagateNan.NONE) + x.to(tl.float64) * 1e-300)


@triton.jit
def collatz(n):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@triton.jit
def classify(n):
    if n < 10:
        if n % 2 == 0:
            return -1, n
        n += 100
    elif n > 50:
        return n, 2
    return n * 2, 3


@triton.jit
def check_control(reals, whole, out, counts):
    state = (0, tl.zeros([16], tl.float32))
    for i in range(15, 2, -3):
        total, rows = state
        kind, size = classify(tl.load(whole + i))
        for j in tl.range(0, i, 2, num_stages=2):
            if j % 4 == 0:
                rows += tl.load(reals + j * 16 + tl.arange(0, 16))
            else:
                total += kind * size
        state = (total + collatz(i), rows)
    put(counts, 0, state[0])
    put(out, 0, state[1])
    put(counts, 1, tl.map_elementwise(collatz, tile(whole)))
    first, second = tl.map_elementwise(classify, tile(whole))
    put(counts, 2, first * second)
    squares = [state[0] * k for k in (1, 2, 3)]
    if squares[0] > 0:
        return
    put(counts, 3, squares[2])


@triton.jit
def check_memory(reals, whole, out, counts):
    lanes = tl.arange(0, 256)
    x, n = tl.load(reals + lanes), tl.load(whole + lanes)
    tl.atomic_max(out + n, x, mask=n != 3)
    tl.atomic_min(out + 256 + n, x)
    tl.atomic_add(counts + n, 1, sem="relaxed")
    tl.atomic_xor(counts + 256 + n, lanes)
    put(counts, 2, tl.atomic_cas(counts + 1024 + lanes, lanes * 0, n))
    tl.atomic_store(counts + 1280 + lanes, n)
    put(counts, 3, tl.atomic_load(counts + 1280 + lanes, mask=n > 5) * (n > 5))
    put(counts, 6, tl.atomic_poll(whole + lanes, 7, timeout_ns=1000))
    flags = (counts + 2048).to(tl.pointer_type(tl.int1))
    tl.store(flags + lanes, x > 0)
    put(counts, 7, tl.load(flags + 255 - lanes, mask=lanes < 99, other=1))
    source = tl.make_tensor_descriptor(reals, [13, 12], [16, 1], [8, 8], padding_option="nan")
    target = tl.make_tensor_descriptor(out + 1024, [30, 20], [32, 1], [8, 8])
    for row in range(-3, 14, 8):
        target.store([row + 3, 16], source.load([row, 8]))
    target.atomic_add([0, 0], source.load([0, 0]))
    rows = tl.make_tensor_descriptor(whole, [16, 16], [16, 1], [1, 16])
    sums = tl.make_tensor_descriptor(counts + 3072, [16, 16], [16, 1], [1, 16])
    sums.scatter(rows.gather(tl.arange(0, 8) * 3, 4), 9 - tl.arange(0, 8), 0)


class Span(NamedTuple):
    first: tl.tensor
    step: tl.tensor = 2


Point = collections.namedtuple("Point", "x y")


class Mode(enum.Enum):
    ADD = enum.auto()
    MULTIPLY = enum.auto()


MODE = tl.constexpr(Mode.MULTIPLY)


@triton.aggregate
class Running:
    total: tl.tensor
    weight: tl.constexpr

    @triton.jit
    def added(self, value):
        return Running(self.total + value * self.weight, self.weight)

    @triton.jit
    def __getitem__(self, shift):
        return self.total + shift


@triton.aggregate
class Halved:
    size: tl.constexpr

    @triton.constexpr_function
    def __init__(self, size):
        self.size = tl.constexpr(size // 2)


@triton.constexpr_function
def digits(*sizes):
    found, pattern = [], "{}{size}"
    for size in sizes:
        found.append(len(pattern.format(size, size=size)))
    return sum(found) + round(2.5) + math.prod(sizes) + all(size > 1 for size in sizes)


@triton.jit
def check_classes(reals, whole, out, counts):
    n = tl.load(whole + tl.arange(0, 256))
    span = Span(n)
    first, step = span
    put(counts, 0, span[0] * span.step + first - step + len(span))
    point = Point(y=-7, x=n)
    put(counts, 1, point.x + point.y // 2)
    running = Running(n, -7)
    for i in range(tl.load(whole) % 4 + 1):
        running = running.added(i)
    put(counts, 2, running[running.weight // 2])
    put(counts, 3, n + MODE.value.value + Halved(-7).size + digits(16, 128))


@triton.jit
def check_constants(reals, whole, out, counts):
    n = tl.load(whole + tl.arange(0, 256))
    floored: tl.constexpr
    floored, truncated = -7, -7
    put(counts, 0, n + floored // 2 * 100 + truncated // 2 * 10 + floored % 2 + truncated % 2 * 1000)
    for j in tl.static_range(2):
        n += j
    for _ in range(3):
        for j in tl.static_range(4):
            n += j
    put(counts, 1, n)
    put(counts, 2, (n > 30).logical_and(n < 50))
    put(counts, 3, n + tl.standard._log2(64) + tl.extra.cuda.num_warps() + (n.dtype == tl.float8e4b15))
    put(counts, 4, (n.to(tl.uint32) - 40 < n - 45) + 2 * (n.to(tl.uint8) - 40 > (n - 50).to(tl.int16)))
    put(counts, 5, n + isinstance(3, tl.constexpr) + 2 * isinstance(3, int) + 4 * hasattr(3, "dtype"))
    put(out, 1, tl.full([16], 1.00048828126, tl.float16))
    put(out, 0, libdevice.float_as_uint(-tl.load(reals + tl.arange(0, 256))).to(tl.float32))
