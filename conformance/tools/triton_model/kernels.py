"""Kernels of the kinds that people tune, for which the model is compared with Triton. They are compiled, never run."""

# mypy: ignore-errors
# ruff: noqa: N803

import triton
import triton.language as tl


@triton.jit
def matmul(
    a,
    b,
    c,
    m,
    n,
    k,
    stride_am,
    stride_bk,
    stride_bn,
    stride_cm,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    WRAP: tl.constexpr,
    MASK_K: tl.constexpr,
    ACTIVATE: tl.constexpr,
):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    left = a + (rows % m if WRAP else rows)[:, None] * stride_am + depth[None, :]
    right = b + depth[:, None] * stride_bk + (columns % n if WRAP else columns)[None, :] * stride_bn
    total = tl.zeros((BM, BN), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for step in range(tl.cdiv(k, BK)):
        if MASK_K:
            x = tl.load(left, mask=depth[None, :] < k - step * BK, other=0.0)
            y = tl.load(right, mask=depth[:, None] < k - step * BK, other=0.0)
        else:
            x = tl.load(left)
            y = tl.load(right)
        total = tl.dot(x, y, total, out_dtype=total.dtype)
        left += BK
        right += BK * stride_bk
    if ACTIVATE:
        total = tl.where(total > 0, total, 0)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * stride_cm + columns[None, :], total.to(c.dtype.element_ty), mask=inside)


@triton.jit
def linear(
    x,
    weights,
    bias,
    out,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    PRECISION: tl.constexpr,
    SPLIT: tl.constexpr,
):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(tl.program_id(2) * BK, k, BK * SPLIT):
        depth = start + tl.arange(0, BK)
        left = tl.load(x + rows[:, None] * k + depth[None, :])
        right = tl.load(weights + columns[:, None] * k + depth[None, :])
        total += tl.dot(left, tl.trans(right), input_precision=PRECISION)
    total += tl.load(bias + columns)[None, :]
    if SPLIT == 1:
        tl.store(out + rows[:, None] * n + columns[None, :], total)
    else:
        tl.atomic_add(out + rows[:, None] * n + columns[None, :], total, sem="relaxed")


@triton.jit
def gated_projection(x, gate, up, out, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    gates = tl.zeros((BM, BN), tl.float32)
    ups = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        depth = start + tl.arange(0, BK)
        left = tl.load(x + rows[:, None] * k + depth[None, :])
        gates = tl.dot(left, tl.load(gate + depth[:, None] * n + columns[None, :]), gates)
        ups = tl.dot(left, tl.load(up + depth[:, None] * n + columns[None, :]), ups)
    tl.store(out + rows[:, None] * n + columns[None, :], gates * tl.sigmoid(gates) * ups)


@triton.jit
def quantised_matmul(x, weights, scales, out, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(k // BK):
        depth = step * BK + tl.arange(0, BK)
        left = tl.load(x + rows[:, None] * k + depth[None, :])
        right = tl.load(weights + depth[:, None] * n + columns[None, :]).to(left.dtype)
        scale = tl.load(scales + step * n + columns)
        total = tl.dot(left, right * scale[None, :], total)
    tl.store(out + rows[:, None] * n + columns[None, :], total)


@triton.jit
def persistent_matmul(a, b, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, FLATTEN: tl.constexpr):
    across = tl.cdiv(n, BN)
    for tile in tl.range(tl.program_id(0), tl.cdiv(m, BM) * across, 132, flatten=FLATTEN):
        rows = tile // across * BM + tl.arange(0, BM)
        columns = tile % across * BN + tl.arange(0, BN)
        total = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(k, BK)):
            depth = step * BK + tl.arange(0, BK)
            left = tl.load(a + rows[:, None] * k + depth[None, :])
            right = tl.load(b + depth[:, None] * n + columns[None, :])
            total = tl.dot(left, right, total)
        tl.store(c + rows[:, None] * n + columns[None, :], total)


@triton.jit
def descriptor_matmul(a, b, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPECIALISE: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [BM, BK])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [BN, BK])
    out = tl.make_tensor_descriptor(c, [m, n], [n, 1], [BM, BN])
    row = tl.program_id(0) * BM
    column = tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.float32)
    for start in tl.range(0, k, BK, warp_specialize=SPECIALISE):
        x = left.load([row, start])
        y = right.load([column, start])
        total = tl.dot(x, y.T, total)
    out.store([row, column], total.to(c.dtype.element_ty))


@triton.jit
def expert_matmul(
    x, weights, out, tokens, experts, shares, count, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    picked = tl.load(tokens + tl.program_id(0) * BM + tl.arange(0, BM))
    is_real = picked < count
    expert = tl.load(experts + tl.program_id(0)).to(tl.int64)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    left = x + picked[:, None] // 2 * k + depth[None, :]
    right = weights + expert * n * k + columns[None, :] * k + depth[:, None]
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, k, BK):
        total += tl.dot(tl.load(left, mask=is_real[:, None], other=0.0), tl.load(right))
        left += BK
        right += BK
    total *= tl.load(shares + picked, mask=is_real, other=0.0)[:, None]
    tl.store(out + picked[:, None] * n + columns[None, :], total, mask=is_real[:, None])


@triton.jit
def _soften(scores, top, total, acc):
    new_top = tl.maximum(top, tl.max(scores, 1))
    weights = tl.exp2(scores - new_top[:, None])
    shrink = tl.exp2(top - new_top)
    return weights, new_top, total * shrink + tl.sum(weights, 1), acc * shrink[:, None]


@triton.jit
def _attend(
    acc, top, total, queries, k, v, rows, first, last, scale, MASKED: tl.constexpr, D: tl.constexpr, BN: tl.constexpr
):
    for start in range(first, last, BN):
        keys = start + tl.arange(0, BN)
        at = keys[:, None] * D + tl.arange(0, D)[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        if MASKED:
            scores = tl.where(rows[:, None] >= keys[None, :], scores, -1e6)
        weights, top, total, acc = _soften(scores, top, total, acc)
        acc = tl.dot(weights.to(queries.dtype), tl.load(v + at), acc)
    return acc, top, total


@triton.jit
def attention(
    q, k, v, out, sums, length, scale, CAUSAL: tl.constexpr, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    first = tl.program_id(0) * BM
    rows = first + tl.arange(0, BM)
    at = rows[:, None] * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + at)
    acc = tl.zeros((BM, D), tl.float32)
    top = tl.full((BM,), float("-inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    last = first if CAUSAL else length
    acc, top, total = _attend(acc, top, total, queries, k, v, rows, 0, last, scale, False, D, BN)
    if CAUSAL:
        acc, top, total = _attend(acc, top, total, queries, k, v, rows, first, first + BM, scale, True, D, BN)
    tl.store(sums + rows, top + tl.log2(total))
    tl.store(out + at, acc / total[:, None])


@triton.jit
def descriptor_attention(q, k, v, out, length, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    all_queries = tl.make_tensor_descriptor(q, [length, D], [D, 1], [BM, D])
    keys = tl.make_tensor_descriptor(k, [length, D], [D, 1], [BN, D])
    values = tl.make_tensor_descriptor(v, [length, D], [D, 1], [BN, D])
    results = tl.make_tensor_descriptor(out, [length, D], [D, 1], [BM, D])
    queries = all_queries.load([tl.program_id(0) * BM, 0])
    acc = tl.zeros((BM, D), tl.float32)
    top = tl.full((BM,), float("-inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    for start in range(0, length, BN):
        scores = tl.dot(queries, keys.load([start, 0]).T) * scale
        weights, top, total, acc = _soften(scores, top, total, acc)
        acc = tl.dot(weights.to(queries.dtype), values.load([start, 0]), acc)
    results.store([tl.program_id(0) * BM, 0], (acc / total[:, None]).to(queries.dtype))


@triton.jit
def attention_gradients(
    q, k, v, d_out, d_k, d_v, sums, deltas, length, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    own = (tl.program_id(0) * BN + tl.arange(0, BN))[:, None] * D + tl.arange(0, D)[None, :]
    keys = tl.load(k + own)
    values = tl.load(v + own)
    for_keys = tl.zeros((BN, D), tl.float32)
    for_values = tl.zeros((BN, D), tl.float32)
    for start in range(0, length, BM):
        rows = start + tl.arange(0, BM)
        queries = tl.load(q + rows[None, :] * D + tl.arange(0, D)[:, None])
        weights = tl.exp2(tl.dot(keys, queries) - tl.load(sums + rows)[None, :])
        incoming = tl.load(d_out + rows[:, None] * D + tl.arange(0, D)[None, :])
        for_values += tl.dot(weights.to(keys.dtype), incoming)
        slopes = weights * (tl.dot(values, tl.trans(incoming)) - tl.load(deltas + rows)[None, :])
        for_keys += tl.dot(slopes.to(keys.dtype), tl.trans(queries))
    tl.store(d_k + own, for_keys)
    tl.store(d_v + own, for_values)


@triton.jit
def paged_decode(
    q, k, v, pages, lengths, out, stride_page, scale, D: tl.constexpr, HEADS: tl.constexpr, PAGE: tl.constexpr
):
    at = (tl.program_id(0) * HEADS + tl.arange(0, HEADS))[:, None] * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + at)
    length = tl.load(lengths + tl.program_id(0))
    acc = tl.zeros((HEADS, D), tl.float32)
    top = tl.full((HEADS,), float("-inf"), tl.float32)
    total = tl.zeros((HEADS,), tl.float32)
    for index in range(tl.cdiv(length, PAGE)):
        page = tl.load(pages + index).to(tl.int64) * stride_page
        slots = tl.arange(0, PAGE)
        is_used = index * PAGE + slots < length
        keys = tl.load(k + page + slots[None, :] * D + tl.arange(0, D)[:, None], mask=is_used[None, :], other=0.0)
        values = tl.load(v + page + slots[:, None] * D + tl.arange(0, D)[None, :], mask=is_used[:, None], other=0.0)
        scores = tl.where(is_used[None, :], tl.dot(queries, keys) * scale, float("-inf"))
        weights, top, total, acc = _soften(scores, top, total, acc)
        acc += tl.dot(weights.to(values.dtype), values)
    tl.store(out + at, acc / total[:, None])


@triton.jit
def linear_attention(q, k, v, out, length, DK: tl.constexpr, DV: tl.constexpr, CHUNK: tl.constexpr):
    steps = tl.arange(0, CHUNK)
    state = tl.zeros((DK, DV), tl.float32)
    for start in range(0, length, CHUNK):
        queries = tl.load(q + (start + steps)[:, None] * DK + tl.arange(0, DK)[None, :])
        keys = tl.load(k + (start + steps)[None, :] * DK + tl.arange(0, DK)[:, None])
        at = (start + steps)[:, None] * DV + tl.arange(0, DV)[None, :]
        values = tl.load(v + at)
        scores = tl.where(steps[:, None] >= steps[None, :], tl.dot(queries, keys), 0)
        result = tl.dot(scores.to(values.dtype), values) + tl.dot(queries, state.to(queries.dtype))
        state += tl.dot(keys, values)
        tl.store(out + at, result)


@triton.jit
def layer_norm(x, gain, out, means, width, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.arange(0, BLOCK)
    at = rows[:, None] * width + columns[None, :]
    values = tl.load(x + at, mask=columns[None, :] < width, other=0.0).to(tl.float32)
    mean = tl.sum(values, 1) / width
    centred = tl.where(columns[None, :] < width, values - mean[:, None], 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 1) / width + 1e-5)
    tl.store(means + rows, mean)
    scaled = centred * scale[:, None] * tl.load(gain + columns, mask=columns < width)[None, :]
    tl.store(out + at, scaled, mask=columns[None, :] < width)


@triton.jit
def softmax_rows(x, out, height, width, BLOCK: tl.constexpr, STAGES: tl.constexpr):
    for row in tl.range(tl.program_id(0), height, tl.num_programs(0), num_stages=STAGES):
        columns = tl.arange(0, BLOCK)
        values = tl.load(x + row * width + columns, mask=columns < width, other=float("-inf")).to(tl.float32)
        powers = tl.exp(values - tl.max(values, 0))
        tl.store(out + row * width + columns, powers / tl.sum(powers, 0), mask=columns < width)


@triton.jit
def row_sums(x, out, width, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    total = tl.zeros((ROWS,), tl.float32)
    for start in range(0, width, BLOCK):
        total += tl.sum(tl.load(x + rows[:, None] * width + start + tl.arange(0, BLOCK)[None, :]), 1)
    tl.store(out + rows, total)


@triton.jit
def transpose(x, out, height, width, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    tile = tl.load(x + rows[:, None] * width + columns[None, :])
    tl.store(out + columns[:, None] * height + rows[None, :], tl.trans(tile))
