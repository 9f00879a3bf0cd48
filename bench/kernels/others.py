"""Kernels of other kinds and shapes than the benchmarks, to show that the passes are general.

    others.py FOLDER

Writes a case for each into FOLDER, with the IR of whichever Triton is installed. Their settings are plausible, not tuned.
"""

import json
import multiprocessing
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def mm(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPLIT: tl.constexpr, ACT: tl.constexpr):
    pid = tl.program_id(0)
    gm, gn = tl.cdiv(M, BM), tl.cdiv(N, BN)
    first = pid // (8 * gn) * 8
    size = min(gm - first, 8)
    pm, pn = first + pid % size, pid % (8 * gn) // size
    rm, rn = pm * BM + tl.arange(0, BM), pn * BN + tl.arange(0, BN)
    rk = tl.program_id(1) * BK + tl.arange(0, BK)
    pa = a + (rm % M)[:, None] * K + rk[None, :]
    pb = b + rk[:, None] * N + (rn % N)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, tl.cdiv(K, BK * SPLIT)):
        left = K - k * BK * SPLIT
        acc = tl.dot(tl.load(pa, rk[None, :] < left, 0.0), tl.load(pb, rk[:, None] < left, 0.0), acc)
        pa += BK * SPLIT
        pb += BK * SPLIT * N
    if ACT:
        acc = acc * tl.sigmoid(acc)
    pc, mask = c + rm[:, None] * N + rn[None, :], (rm[:, None] < M) & (rn[None, :] < N)
    if SPLIT == 1:
        tl.store(pc, acc, mask)
    else:
        tl.atomic_add(pc, acc, mask)


@triton.jit
def mm_persistent(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    gn = N // BN
    for tile in range(tl.program_id(0), M // BM * gn, tl.num_programs(0)):
        rm, rn = tile // gn * BM + tl.arange(0, BM), tile % gn * BN + tl.arange(0, BN)
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K // BK):
            rk = k * BK + tl.arange(0, BK)
            acc = tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), tl.load(b + rn[:, None] * K + rk[None, :]).T, acc)
        tl.store(c + rm[:, None] * N + rn[None, :], acc)


@triton.jit
def mm_gather(a, rows, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rm, rn, rk = tl.program_id(1) * BM + tl.arange(0, BM), tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, BK)
    token = tl.load(rows + rm).to(tl.int64)
    pa, pb = a + token[:, None] * K + rk[None, :], b + rn[None, :] * K + rk[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, tl.cdiv(K, BK)):
        acc += tl.dot(
            tl.load(pa, (token < M)[:, None] & (rk[None, :] < K - k * BK), 0.0),
            tl.load(pb, rk[:, None] < K - k * BK, 0.0),
        )
        pa += BK
        pb += BK
    tl.store(c + rm[:, None] * N + rn[None, :], acc)


@triton.jit
def mm_w4(a, b, s, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rm, rn, rk = tl.program_id(1) * BM + tl.arange(0, BM), tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, BK)
    pa, pb = a + rm[:, None] * K + rk[None, :], b + (rk // 8)[:, None] * N + rn[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K // BK):
        w = (tl.load(pb) >> (rk % 8 * 4)[:, None] & 15) - 8
        acc = tl.dot(tl.load(pa), w.to(tl.float16) * tl.load(s + k * N + rn)[None, :], acc)
        pa += BK
        pb += BK // 8 * N
    tl.store(c + rm[:, None] * N + rn[None, :], acc)


@triton.jit
def mm_w8(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rm, rn, rk = tl.program_id(1) * BM + tl.arange(0, BM), tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, BK)
    pa, pb = a + rm[:, None] * K + rk[None, :], b + rk[:, None] * N + rn[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K // BK):
        acc = tl.dot(tl.load(pa), tl.load(pb).to(tl.bfloat16), acc)
        pa += BK
        pb += BK * N
    tl.store(c + rm[:, None] * N + rn[None, :], acc)


@triton.jit
def mm_blockscale(a, b, sa, sb, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rm, rn, rk = tl.program_id(1) * BM + tl.arange(0, BM), tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, BK)
    pa, pb = a + rm[:, None] * K + rk[None, :], b + rn[None, :] * K + rk[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K // BK):
        acc += (
            tl.dot(tl.load(pa), tl.load(pb))
            * tl.load(sa + rm * (K // BK) + k)[:, None]
            * tl.load(sb + rn // 128 * (K // BK) + k)[None, :]
        )
        pa += BK
        pb += BK
    tl.store(c + rm[:, None] * N + rn[None, :], acc)


@triton.jit
def attn_dkv(q, k, v, do, lse, delta, dk, dv, S, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head, rn, rd = tl.program_id(1) * S, tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, D)
    at = (head + rn)[:, None] * D + rd[None, :]
    kt, vt = tl.load(k + at), tl.load(v + at)
    gk, gv = tl.zeros((BN, D), tl.float32), tl.zeros((BN, D), tl.float32)
    for m in range(0, S, BM):
        rm = head + m + tl.arange(0, BM)
        qt, dot = tl.load(q + rm[None, :] * D + rd[:, None]), tl.load(do + rm[:, None] * D + rd[None, :])
        p = tl.exp2(tl.dot(kt, qt) * 0.02 - tl.load(lse + rm)[None, :])
        gv += tl.dot(p.to(tl.float16), dot)
        ds = p * (tl.dot(vt, tl.trans(dot)) - tl.load(delta + rm)[None, :])
        gk += tl.dot(ds.to(tl.float16), tl.trans(qt))
    tl.store(dk + at, gk)
    tl.store(dv + at, gv)


@triton.jit
def attn_decode(q, k, v, pages, o, S, D: tl.constexpr, H: tl.constexpr, BN: tl.constexpr):
    rh, rd = tl.program_id(0) * H + tl.arange(0, H), tl.arange(0, D)
    qt = tl.load(q + rh[:, None] * D + rd[None, :])
    m, total, acc = tl.full((H,), -1e30, tl.float32), tl.zeros((H,), tl.float32), tl.zeros((H, D), tl.float32)
    for n in range(0, S, BN):
        rn = n + tl.arange(0, BN)
        row = tl.load(pages + tl.program_id(0) * S + rn, rn < S, 0)
        s = tl.dot(qt, tl.load(k + row[None, :] * D + rd[:, None], (rn < S)[None, :], 0.0)) * 0.1
        s = tl.where((rn < S)[None, :], s, -1e30)
        top = tl.maximum(m, tl.max(s, 1))
        p, alpha = tl.exp(s - top[:, None]), tl.exp(m - top)
        acc = acc * alpha[:, None] + tl.dot(
            p.to(tl.float16), tl.load(v + row[:, None] * D + rd[None, :], (rn < S)[:, None], 0.0)
        )
        total, m = total * alpha + tl.sum(p, 1), top
    tl.store(o + rh[:, None] * D + rd[None, :], acc / total[:, None])


@triton.jit
def gemv(w, x, y, K, BM: tl.constexpr, BK: tl.constexpr):
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    acc = tl.zeros((BM, BK), tl.float32)
    for k in range(0, K, BK):
        rk = k + tl.arange(0, BK)
        acc += (
            tl.load(w + rm[:, None] * K + rk[None, :], (rk < K)[None, :], 0.0).to(tl.float32)
            * tl.load(x + rk, rk < K, 0.0)[None, :]
        )
    tl.store(y + rm, tl.sum(acc, 1))


@triton.jit
def column_sum(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    rn = tl.program_id(0) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for m in range(0, M, BM):
        rm = m + tl.arange(0, BM)
        acc += tl.load(x + rm[:, None] * N + rn[None, :], (rm < M)[:, None] & (rn < N)[None, :], 0.0)
    tl.store(y + rn, tl.sum(acc, 0), rn < N)


@triton.jit
def scatter_rows(x, rows, y, D: tl.constexpr, B: tl.constexpr):
    r, d = tl.program_id(0) * B + tl.arange(0, B), tl.arange(0, D)
    tl.atomic_add(y + tl.load(rows + r)[:, None] * D + d[None, :], tl.load(x + r[:, None] * D + d[None, :]))


@triton.jit
def norm_dynamic(x, mean, w, y, ks0: tl.int64, ks1: tl.int64, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    g = i // ks0
    tl.store(y + i, (tl.load(x + i, i < n) - tl.load(mean + g, i < n)) * tl.load(w + g % ks1, i < n), i < n)


@triton.jit
def norm_static(x, mean, w, y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    g = i // 49
    tl.store(y + i, (tl.load(x + i, i < n) - tl.load(mean + g, i < n)) * tl.load(w + g % 24, i < n), i < n)


@triton.jit
def welford(m1, s1, w1, m2, s2, w2):
    d, w = m2 - m1, w1 + w2
    share = tl.where(w == 0.0, 0.0, w2 / w)
    return m1 + d * share, s1 + s2 + d * d * w1 * share, w


@triton.jit
def moments(x, y, R: tl.constexpr, B: tl.constexpr):
    r = tl.program_id(0) * B + tl.arange(0, B)
    v = tl.load(x + r[:, None] * R + tl.arange(0, R)[None, :]).to(tl.float32)
    m, s, _ = tl.reduce((v, tl.zeros_like(v), tl.full(v.shape, 1.0, tl.float32)), 1, welford)
    tl.store(y + r, m + s)


@triton.jit
def argmax(x, y, R: tl.constexpr, B: tl.constexpr):
    r = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + r, tl.argmax(tl.load(x + r[:, None] * R + tl.arange(0, R)[None, :]), 1))


@triton.jit
def sort_rows(x, y, R: tl.constexpr, B: tl.constexpr):
    at = (tl.program_id(0) * B + tl.arange(0, B))[:, None] * R + tl.arange(0, R)[None, :]
    tl.store(y + at, tl.sort(tl.load(x + at), 1))


@triton.jit
def rotary(x, cos, sin, y, H: tl.constexpr, D: tl.constexpr):
    d = tl.arange(0, D // 2)
    at = (tl.program_id(0) * H + tl.arange(0, H))[:, None] * D + d[None, :]
    c, s = tl.load(cos + tl.program_id(0) * D // 2 + d)[None, :], tl.load(sin + tl.program_id(0) * D // 2 + d)[None, :]
    a, b = tl.load(x + at), tl.load(x + at + D // 2)
    tl.store(y + at, a * c - b * s)
    tl.store(y + at + D // 2, b * c + a * s)


@triton.jit
def gelu_dropout(x, y, n, seed, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    v = tl.load(x + i, i < n).to(tl.float32)
    tl.store(y + i, tl.where(tl.rand(seed, i) > 0.1, 0.5 * v * (1 + tl.erf(v * 0.70710678)), 0.0), i < n)


@triton.jit
def cross_entropy(x, y, V, B: tl.constexpr):
    row = x + tl.program_id(0).to(tl.int64) * V
    m, s = -1e30, 0.0
    for i in range(0, V, B):
        at = i + tl.arange(0, B)
        v = tl.load(row + at, at < V, -1e30).to(tl.float32)
        top = tl.maximum(m, tl.max(v))
        m, s = top, s * tl.exp(m - top) + tl.sum(tl.exp(v - top))
    for i in range(0, V, B):
        at = i + tl.arange(0, B)
        tl.store(
            y + tl.program_id(0).to(tl.int64) * V + at,
            tl.exp(tl.load(row + at, at < V, 0.0).to(tl.float32) - m) / s,
            at < V,
        )


POINTEES = {"f16": "fp16", "bf16": "bf16", "f32": "fp32", "i32": "i32", "i8": "i8", "f8E4M3FN": "fp8e4nv"}


def normal(dtype: str, length: int) -> dict:
    return {"dtype": dtype, "len": length, "init": "normal"}


def zeros(dtype: str, length: int) -> dict:
    return {"dtype": dtype, "len": length, "init": "zeros"}


def uniform(dtype: str, length: int, low: int, high: int) -> dict:
    return {"dtype": dtype, "len": length, "init": {"range": [low, high]}}


def matmul(m: int, n: int, k: int, block: tuple, warps: int, stages: int, split: int = 1, act: bool = False) -> tuple:
    grid = [triton.cdiv(m, block[0]) * triton.cdiv(n, block[1]), split]
    buffers = normal("f16", m * k), normal("f16", k * n), zeros("f32" if split > 1 else "f16", m * n)
    return mm, grid, warps, stages, [*buffers, m, n, k, *block, split, act]


def attention_backward(depth: int, warps: int) -> tuple:
    rows = 32 * 2048
    buffers = [normal("f16", rows * depth)] * 4 + [normal("f32", rows)] * 2 + [zeros("f16", rows * depth)] * 2
    return attn_dkv, [16, 32], warps, 3, [*buffers, 2048, depth, 32, 128]


S, LONG = 4096, 2**25
# For each case: the kernel, its grid, warps and stages, and its arguments.
CASES = {
    "mm-128x128-silu": matmul(4096, 4096, 1024, (128, 128, 64), 4, 3, act=True),
    "mm-64x64": matmul(2048, 2048, 2048, (64, 64, 32), 4, 4),
    "mm-odd": matmul(2000, 2001, 2003, (128, 128, 32), 8, 3),
    "mm-skinny": matmul(16, 8192, 8192, (16, 64, 128), 4, 4),
    "mm-split-k": matmul(1024, 1024, 8192, (128, 128, 64), 8, 3, split=8),
    "attn-dkv-64": attention_backward(64, 4),
    "attn-dkv-128": attention_backward(128, 8),
    "mm-persistent": (
        mm_persistent,
        [132],
        8,
        3,
        [normal("bf16", S * S), normal("bf16", S * S), zeros("bf16", S * S), S, S, S, 128, 256, 64],
    ),
    "mm-gather": (
        mm_gather,
        [32, 64],
        4,
        3,
        [
            normal("bf16", S * S),
            uniform("i32", S, 0, S),
            normal("bf16", S * S),
            zeros("bf16", S * S),
            S,
            S,
            S,
            64,
            128,
            64,
        ],
    ),
    "mm-w4": (
        mm_w4,
        [128, 1],
        4,
        3,
        [
            normal("f16", 32 * 8192),
            uniform("i32", 1024 * 8192, 0, 2**31 - 1),
            normal("f16", 128 * 8192),
            zeros("f16", 32 * 8192),
            32,
            8192,
            8192,
            32,
            64,
            64,
        ],
    ),
    "mm-w8": (
        mm_w8,
        [32, 16],
        8,
        3,
        [normal("bf16", 2048 * S), uniform("i8", S * S, -100, 100), zeros("bf16", 2048 * S), 2048, S, S, 128, 128, 64],
    ),
    "mm-blockscale": (
        mm_blockscale,
        [32, 64],
        4,
        3,
        [
            normal("f8E4M3FN", S * S),
            normal("f8E4M3FN", S * S),
            normal("f32", S * 32),
            normal("f32", 32 * 32),
            zeros("bf16", S * S),
            S,
            S,
            S,
            64,
            128,
            128,
        ],
    ),
    "attn-decode": (
        attn_decode,
        [512],
        4,
        2,
        [
            normal("f16", 512 * 16 * 128),
            *[normal("f16", 2**19 * 128)] * 2,
            uniform("i32", 512 * 1024, 0, 2**19),
            zeros("f16", 512 * 16 * 128),
            1024,
            128,
            16,
            64,
        ],
    ),
    "gemv": (gemv, [2048], 4, 3, [normal("f16", 2**27), normal("f16", 8192), zeros("f32", 16384), 8192, 8, 512]),
    "column-sum": (column_sum, [256], 4, 3, [normal("f32", 2**26), zeros("f32", 16384), 4096, 16384, 32, 64]),
    "scatter-rows": (
        scatter_rows,
        [4096],
        4,
        3,
        [normal("f32", 2**24), uniform("i32", 2**16, 0, 2**15), zeros("f32", 2**23), 256, 16],
    ),
    "norm-dynamic": (
        norm_dynamic,
        [LONG // 1024],
        4,
        1,
        [normal("f32", LONG), normal("f32", LONG // 32), normal("f32", 24), zeros("f32", LONG), 49, 24, LONG, 1024],
    ),
    "norm-static": (
        norm_static,
        [LONG // 1024],
        4,
        1,
        [normal("f32", LONG), normal("f32", LONG // 32), normal("f32", 24), zeros("f32", LONG), LONG, 1024],
    ),
    "moments": (moments, [2**15], 4, 1, [normal("bf16", 2**26), zeros("f32", 2**18), 256, 8]),
    "argmax": (argmax, [2**15], 4, 1, [normal("f16", 2**26), zeros("i32", 2**18), 256, 8]),
    "sort": (sort_rows, [2**14], 4, 1, [normal("f32", 2**24), zeros("f32", 2**24), 128, 8]),
    "rotary": (
        rotary,
        [2**14],
        4,
        1,
        [normal("bf16", 2**26), normal("bf16", 2**20), normal("bf16", 2**20), zeros("bf16", 2**26), 32, 128],
    ),
    "gelu-dropout": (gelu_dropout, [LONG // 1024], 4, 1, [normal("bf16", LONG), zeros("bf16", LONG), LONG, 7, 1024]),
    "cross-entropy": (
        cross_entropy,
        [1024],
        16,
        1,
        [normal("bf16", 1024 * 50257), zeros("bf16", 1024 * 50257), 50257, 8192],
    ),
}


def write_case(name: str) -> None:
    kernel, grid, warps, stages, values = CASES[name]
    options = {"num_warps": warps, "num_stages": stages}
    launch = {"grid": [*grid, 1, 1][:3], **options, "args": [], "buffers": {}}
    signature, constants, hints = {}, {}, {}
    for position, (parameter, value) in enumerate(zip(kernel.params, values, strict=True)):
        if parameter.is_constexpr:
            signature[parameter.name], constants[parameter.name] = "constexpr", value
            continue
        if isinstance(value, dict):
            signature[parameter.name], launch["buffers"][parameter.name] = "*" + POINTEES[value["dtype"]], value
            launch["args"].append({"buffer": parameter.name})
        else:
            signature[parameter.name] = parameter.annotation or "i32"
            launch["args"].append(value)
        if isinstance(value, dict) or value % 16 == 0:
            hints[position,] = [["tt.divisibility", 16]]
    compiled = triton.compile(
        ASTSource(kernel, signature, constants, hints), target=GPUTarget("cuda", 90, 32), options=options
    )
    folder = Path(sys.argv[1]) / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.ttir").write_text(compiled.asm["ttir"])
    (folder / "launch.json").write_text(json.dumps(launch))


if __name__ == "__main__":
    with multiprocessing.Pool() as pool:
        pool.map(write_case, CASES, chunksize=1)
