"""Kernels that the performance model is calibrated on, besides those in ../kernels and ../hopper."""

import triton
import triton.language as tl


@triton.jit
def embedding(table, tokens, out, width, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    c = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    token = tl.load(tokens + r)
    tl.store(out + r[:, None] * width + c[None, :], tl.load(table + token[:, None] * width + c[None, :]))


@triton.jit
def row_moments(x, mean, variance, cols, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    sums = tl.zeros((ROWS, BLOCK), tl.float32)
    squares = tl.zeros((ROWS, BLOCK), tl.float32)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        v = tl.load(x + r[:, None] * cols + c[None, :], c[None, :] < cols, 0.0).to(tl.float32)
        sums += v
        squares += v * v
    average = tl.sum(sums, 1) / cols
    tl.store(mean + r, average)
    tl.store(variance + r, tl.sum(squares, 1) / cols - average * average)


@triton.jit
def quantize_groups(x, out, scales, GROUPS: tl.constexpr, WIDTH: tl.constexpr):
    g = tl.program_id(0) * GROUPS + tl.arange(0, GROUPS)
    at = g[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    v = tl.load(x + at).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(v), 1), 1e-6) / 448.0
    tl.store(out + at, v / scale[:, None])
    tl.store(scales + g, scale)


@triton.jit
def causal_conv(x, weights, out, steps, channels, TAPS: tl.constexpr, BT: tl.constexpr, BC: tl.constexpr):
    t = tl.program_id(1) * BT + tl.arange(0, BT)
    c = tl.program_id(0) * BC + tl.arange(0, BC)
    acc = tl.zeros((BT, BC), tl.float32)
    for tap in tl.static_range(TAPS):
        v = tl.load(x + (t[:, None] - tap) * channels + c[None, :], t[:, None] >= tap, 0.0)
        acc += v.to(tl.float32) * tl.load(weights + tap * channels + c)[None, :]
    tl.store(out + t[:, None] * channels + c[None, :], acc * tl.sigmoid(acc), t[:, None] < steps)


@triton.jit
def recurrence(x, gates, out, steps, width, BLOCK: tl.constexpr):
    """h = g * h + x, one step after another."""
    at = tl.program_id(1) * steps * width + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    h = tl.zeros((BLOCK,), tl.float32)
    for step in range(steps):
        h = h * tl.sigmoid(tl.load(gates + at + step * width).to(tl.float32)) + tl.load(x + at + step * width)
        tl.store(out + at + step * width, h)


@triton.jit
def scalar_decode(q, k, v, out, seq, D: tl.constexpr, BN: tl.constexpr):
    """One query for each head, with no dot."""
    head = tl.program_id(0)
    d = tl.arange(0, D)
    tq = tl.load(q + head * D + d).to(tl.float32)
    top = float("-inf")
    total = 0.0
    acc = tl.zeros((D,), tl.float32)
    for start in range(0, seq, BN):
        at = (head * seq + start + tl.arange(0, BN))[:, None] * D + d[None, :]
        s = tl.sum(tq[None, :] * tl.load(k + at), 1)
        new_top = tl.maximum(top, tl.max(s, 0))
        p = tl.exp(s - new_top)
        decay = tl.exp(top - new_top)
        acc = acc * decay + tl.sum(p[:, None] * tl.load(v + at), 0)
        total = total * decay + tl.sum(p, 0)
        top = new_top
    tl.store(out + head * D + d, acc / total)


@triton.jit
def split_matmul(a, b, c, m, n, k, SPLIT: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(tl.program_id(2) * BK, k, SPLIT * BK):
        rk = start + tl.arange(0, BK)
        acc = tl.dot(tl.load(a + rm[:, None] * k + rk[None, :]), tl.load(b + rk[:, None] * n + rn[None, :]), acc)
    tl.atomic_add(c + rm[:, None] * n + rn[None, :], acc, rm[:, None] < m, sem="relaxed")


@triton.jit
def gated_matmul(x, gate, up, out, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BN + tl.arange(0, BN)
    g = tl.zeros((BM, BN), tl.float32)
    u = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        rk = start + tl.arange(0, BK)
        tx = tl.load(x + rm[:, None] * k + rk[None, :])
        g = tl.dot(tx, tl.load(gate + rn[None, :] * k + rk[:, None]), g)
        u = tl.dot(tx, tl.load(up + rn[None, :] * k + rk[:, None]), u)
    tl.store(out + rm[:, None] * n + rn[None, :], g * tl.sigmoid(g) * u)


@triton.jit
def int8_weight_matmul(a, b, scales, c, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        rk = start + tl.arange(0, BK)
        tb = tl.load(b + rn[None, :] * k + rk[:, None]).to(tl.float16)
        acc = tl.dot(tl.load(a + rm[:, None] * k + rk[None, :]), tb, acc)
    tl.store(c + rm[:, None] * n + rn[None, :], acc * tl.load(scales + rn)[None, :])


@triton.jit
def chunk_output(q, k, v, states, out, D: tl.constexpr, BT: tl.constexpr, BK: tl.constexpr, BV: tl.constexpr):
    """Linear attention's output for one chunk, from the state at its start."""
    chunk = tl.program_id(1)
    t = tl.arange(0, BT)
    rows = (chunk * BT + t)[:, None] * D
    rv = tl.program_id(0) * BV + tl.arange(0, BV)
    acc = tl.zeros((BT, BV), tl.float32)
    scores = tl.zeros((BT, BT), tl.float32)
    for start in range(0, D, BK):
        rk = start + tl.arange(0, BK)
        tq = tl.load(q + rows + rk[None, :])
        acc = tl.dot(tq, tl.load(states + (chunk * D + rk[:, None]) * D + rv[None, :]), acc)
        scores = tl.dot(tq, tl.trans(tl.load(k + rows + rk[None, :])), scores)
    scores = tl.where(t[:, None] >= t[None, :], scores, 0.0)
    tv = tl.load(v + rows + rv[None, :])
    tl.store(out + rows + rv[None, :], tl.dot(scores.to(tv.dtype), tv, acc))


@triton.jit
def attention_dq(q, k, v, dout, lse, delta, dq, seq, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1) * seq
    rows = head + tl.program_id(0) * BM + tl.arange(0, BM)
    d = tl.arange(0, D)
    tq = tl.load(q + rows[:, None] * D + d[None, :])
    tdo = tl.load(dout + rows[:, None] * D + d[None, :])
    row_lse = tl.load(lse + rows)
    row_delta = tl.load(delta + rows)
    acc = tl.zeros((BM, D), tl.float32)
    for start in range(0, seq, BN):
        at = (head + start + tl.arange(0, BN))[:, None] * D + d[None, :]
        tk = tl.load(k + at)
        p = tl.exp2(tl.dot(tq, tl.trans(tk)) * 0.1 - row_lse[:, None])
        ds = p * (tl.dot(tdo, tl.trans(tl.load(v + at))) - row_delta[:, None])
        acc = tl.dot(ds.to(tk.dtype), tk, acc)
    tl.store(dq + rows[:, None] * D + d[None, :], acc)


@triton.jit
def add_rms_norm(x, residual, gain, out, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0) * cols
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        v = tl.load(x + row + c, c < cols, 0.0).to(tl.float32) + tl.load(residual + row + c, c < cols, 0.0)
        squares += v * v
    scale = tl.rsqrt(tl.sum(squares, 0) / cols + 1e-6)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        v = tl.load(x + row + c, c < cols, 0.0).to(tl.float32) + tl.load(residual + row + c, c < cols, 0.0)
        tl.store(out + row + c, v * scale * tl.load(gain + c, c < cols), c < cols)


@triton.jit
def cross_entropy(logits, labels, losses, gradients, classes, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * classes
    label = tl.load(labels + tl.program_id(0))
    top = float("-inf")
    total = 0.0
    for start in range(0, classes, BLOCK):
        c = start + tl.arange(0, BLOCK)
        v = tl.load(logits + row + c, c < classes, float("-inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(v, 0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(v - new_top), 0)
        top = new_top
    lse = top + tl.log(total)
    tl.store(losses + tl.program_id(0), lse - tl.load(logits + row + label))
    for start in range(0, classes, BLOCK):
        c = start + tl.arange(0, BLOCK)
        p = tl.exp(tl.load(logits + row + c, c < classes, 0.0).to(tl.float32) - lse)
        tl.store(gradients + row + c, tl.where(c == label, p - 1.0, p), c < classes)
