"""Kernels that the performance model is judged on. Their times take no part in its calibration."""

import triton
import triton.language as tl


@triton.jit
def softmax_backward(y, dy, dx, cols, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)[None, :]
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * cols + c
    p = tl.load(y + at, c < cols, 0.0).to(tl.float32)
    g = tl.load(dy + at, c < cols, 0.0).to(tl.float32)
    tl.store(dx + at, p * (g - tl.sum(p * g, 1)[:, None]), c < cols)


@triton.jit
def column_sum(x, out, rows, cols, BR: tl.constexpr, BC: tl.constexpr):
    c = tl.program_id(0) * BC + tl.arange(0, BC)
    acc = tl.zeros((BR, BC), tl.float32)
    for start in range(0, rows, BR):
        r = start + tl.arange(0, BR)
        acc += tl.load(x + r[:, None] * cols + c[None, :], r[:, None] < rows, 0.0)
    tl.store(out + c, tl.sum(acc, 0))


@triton.jit
def matrix_vector(w, x, out, k, BN: tl.constexpr, BK: tl.constexpr):
    rn = tl.program_id(0) * BN + tl.arange(0, BN)
    acc = tl.zeros((BN,), tl.float32)
    for start in range(0, k, BK):
        rk = start + tl.arange(0, BK)
        acc += tl.sum(tl.load(w + rn[:, None] * k + rk[None, :]).to(tl.float32) * tl.load(x + rk)[None, :], 1)
    tl.store(out + rn, acc)


@triton.jit
def rotary(x, cos, sin, out, heads, HALF: tl.constexpr, BT: tl.constexpr):
    t = (tl.program_id(0) * BT + tl.arange(0, BT))[:, None]
    d = tl.arange(0, HALF)[None, :]
    at = (t * heads + tl.program_id(1)) * 2 * HALF + d
    c = tl.load(cos + t * HALF + d)
    s = tl.load(sin + t * HALF + d)
    first = tl.load(x + at).to(tl.float32)
    second = tl.load(x + at + HALF).to(tl.float32)
    tl.store(out + at, first * c - second * s)
    tl.store(out + at + HALF, second * c + first * s)


@triton.jit
def paged_decode(q, k, v, pages, out, lse, seq, GROUP: tl.constexpr, D: tl.constexpr, PAGE: tl.constexpr,
                 SPLIT: tl.constexpr, BN: tl.constexpr):
    """A group of query heads attends to one part of a sequence, whose keys are found through a page table."""
    request = tl.program_id(0)
    g = tl.arange(0, GROUP)
    d = tl.arange(0, D)
    tq = tl.load(q + (request * GROUP + g[:, None]) * D + d[None, :])
    top = tl.full((GROUP,), float("-inf"), tl.float32)
    total = tl.zeros((GROUP,), tl.float32)
    acc = tl.zeros((GROUP, D), tl.float32)
    first = tl.program_id(1) * (seq // SPLIT)
    for start in range(first, first + seq // SPLIT, BN):
        t = start + tl.arange(0, BN)
        page = tl.load(pages + request * (seq // PAGE) + t // PAGE)
        at = (page * PAGE + t % PAGE)[:, None] * D + d[None, :]
        s = tl.dot(tq, tl.trans(tl.load(k + at))) * 0.1
        new_top = tl.maximum(top, tl.max(s, 1))
        p = tl.exp2(s - new_top[:, None])
        decay = tl.exp2(top - new_top)
        acc = tl.dot(p.to(tq.dtype), tl.load(v + at), acc * decay[:, None])
        total = total * decay + tl.sum(p, 1)
        top = new_top
    rows = (request * SPLIT + tl.program_id(1)) * GROUP + g
    tl.store(out + rows[:, None] * D + d[None, :], acc / total[:, None])
    tl.store(lse + rows, top + tl.log2(total))


@triton.jit
def chunk_states(k, v, decays, states, seq, D: tl.constexpr, BT: tl.constexpr, BK: tl.constexpr, BV: tl.constexpr):
    """Gated linear attention's state at the start of each chunk."""
    rk = tl.program_id(0) * BK + tl.arange(0, BK)
    rv = tl.program_id(1) * BV + tl.arange(0, BV)
    state = tl.zeros((BK, BV), tl.float32)
    for step in range(seq // BT):
        chunk = tl.program_id(2) * (seq // BT) + step
        tl.store(states + (chunk * D + rk[:, None]) * D + rv[None, :], state)
        t = chunk * BT + tl.arange(0, BT)
        tk = tl.load(k + t[None, :] * D + rk[:, None])
        tv = tl.load(v + t[:, None] * D + rv[None, :])
        state = tl.dot(tk, tv, state * tl.sigmoid(tl.load(decays + chunk)))
    last = (tl.num_programs(2) * (seq // BT) + tl.program_id(2)) * D
    tl.store(states + (last + rk[:, None]) * D + rv[None, :], state)


@triton.jit
def batched_matmul(a, b, bias, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    batch = tl.program_id(2)
    rm = batch * m + tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        rk = start + tl.arange(0, BK)
        tb = tl.load(b + (batch * k + rk[:, None]) * n + rn[None, :])
        acc = tl.dot(tl.load(a + rm[:, None] * k + rk[None, :]), tb, acc)
    tl.store(c + rm[:, None] * n + rn[None, :], tl.maximum(acc + tl.load(bias + rn)[None, :], 0.0))


@triton.jit
def expert_matmul(x, w, tokens, routing, out, share, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Each expert multiplies the `share` tokens that were routed to it."""
    slots = tl.program_id(1) * BM + tl.arange(0, BM)
    expert = tl.program_id(1) * BM // share
    rn = tl.program_id(0) * BN + tl.arange(0, BN)
    rk = tl.arange(0, BK)
    px = x + tl.load(tokens + slots)[:, None] * k + rk[None, :]
    pw = w + (expert * n + rn[None, :]) * k + rk[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, k, BK):
        acc = tl.dot(tl.load(px), tl.load(pw), acc)
        px += BK
        pw += BK
    tl.store(out + slots[:, None] * n + rn[None, :], acc * tl.load(routing + slots)[:, None])


@triton.jit
def block_scaled_matmul(a, b, a_scales, b_scales, c, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """fp8, with a scale for each 128 elements of a row of A and for each 128x128 block of B."""
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        rk = start + tl.arange(0, BK)
        product = tl.dot(tl.load(a + rm[:, None] * k + rk[None, :]), tl.load(b + rn[None, :] * k + rk[:, None]))
        sa = tl.load(a_scales + rm * (k // 128) + start // 128)
        sb = tl.load(b_scales + rn // 128 * (k // 128) + start // 128)
        acc += product * sa[:, None] * sb[None, :]
    tl.store(c + rm[:, None] * n + rn[None, :], acc)


@triton.jit
def convolution(x, w, out, side, channels, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """3x3, channels last, as an implicit matmul."""
    pixel = tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(9 * (channels // BK)):
        tap = step // (channels // BK)
        rk = step % (channels // BK) * BK + tl.arange(0, BK)
        row = pixel // side % side + tap // 3 - 1
        col = pixel % side + tap % 3 - 1
        inside = (row >= 0) & (row < side) & (col >= 0) & (col < side)
        neighbour = pixel + (tap // 3 - 1) * side + tap % 3 - 1
        tx = tl.load(x + neighbour[:, None] * channels + rk[None, :], inside[:, None], 0.0)
        acc = tl.dot(tx, tl.load(w + (tap * channels + rk[:, None]) * channels + rn[None, :]), acc)
    tl.store(out + pixel[:, None] * channels + rn[None, :], acc)


@triton.jit
def window_attention(q, k, v, out, seq, window, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    """Causal attention to the last `window` keys, with capped scores."""
    head = tl.program_id(1) * seq
    first = tl.program_id(0) * BM
    rows = first + tl.arange(0, BM)
    d = tl.arange(0, D)
    tq = tl.load(q + (head + rows[:, None]) * D + d[None, :])
    top = tl.full((BM,), -1e4, tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for start in range(tl.maximum(first - window, 0) // BN * BN, first + BM, BN):
        cols = start + tl.arange(0, BN)
        at = (head + cols[:, None]) * D + d[None, :]
        s = tl.minimum(tl.dot(tq, tl.trans(tl.load(k + at))) * 0.1, 30.0)
        distance = rows[:, None] - cols[None, :]
        s = tl.where((distance >= 0) & (distance < window), s, float("-inf"))
        new_top = tl.maximum(top, tl.max(s, 1))
        p = tl.exp2(s - new_top[:, None])
        decay = tl.exp2(top - new_top)
        acc = tl.dot(p.to(tq.dtype), tl.load(v + at), acc * decay[:, None])
        total = total * decay + tl.sum(p, 1)
        top = new_top
    tl.store(out + (head + rows[:, None]) * D + d[None, :], acc / total[:, None])
