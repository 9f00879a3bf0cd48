"""Right kernels in many styles of addressing, none with host code. Each writes the whole of its outputs."""

import triton
import triton.language as tl


@triton.jit
def strided_matmul(a, b, c, m, n, k, sam, sak, sbk, sbn, scm, scn, BM: tl.constexpr = 32, BK: tl.constexpr = 32):
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BM + tl.arange(0, BM)
    rk = tl.arange(0, BK)
    pa = a + rm[:, None] * sam + rk[None, :] * sak
    pb = b + rk[:, None] * sbk + rn[None, :] * sbn
    acc = tl.zeros((BM, BM), tl.float32)
    for done in range(0, k, BK):
        x = tl.load(pa, (rm[:, None] < m) & (done + rk[None, :] < k), 0.0)
        y = tl.load(pb, (done + rk[:, None] < k) & (rn[None, :] < n), 0.0)
        acc += tl.dot(x, y)
        pa += BK * sak
        pb += BK * sbk
    tl.store(c + rm[:, None] * scm + rn[None, :] * scn, acc, (rm[:, None] < m) & (rn[None, :] < n))


@triton.jit
def grouped_matmul(a, b, c, M, N, K, lda, ldb, ldc, B: tl.constexpr = 32, GROUP: tl.constexpr = 2):
    pid = tl.program_id(0)
    tiles_m, tiles_n = tl.cdiv(M, B), tl.cdiv(N, B)
    first = pid // (GROUP * tiles_n) * GROUP
    height = min(tiles_m - first, GROUP)
    rm = (first + pid % (GROUP * tiles_n) % height) * B + tl.arange(0, B)
    rn = pid % (GROUP * tiles_n) // height * B + tl.arange(0, B)
    rk = tl.arange(0, B)
    pa = a + ((rm % M)[:, None] * lda + rk[None, :])
    pb = b + (rk[:, None] * ldb + (rn % N)[None, :])
    acc = tl.zeros((B, B), tl.float32)
    for step in range(tl.cdiv(K, B)):
        left = K - step * B
        acc += tl.dot(tl.load(pa, rk[None, :] < left, 0.0), tl.load(pb, rk[:, None] < left, 0.0))
        pa += B
        pb += B * ldb
    tl.store(c + ldc * rm[:, None] + rn[None, :], acc, (rm[:, None] < M) & (rn[None, :] < N))


@triton.jit
def grouped_without_masks(a, c, M, N, lda, ldc, B: tl.constexpr = 32):
    pid = tl.program_id(0)
    tiles_m, tiles_n = M // B, N // B
    first = pid // (8 * tiles_n) * 8
    height = min(tiles_m - first, 8)
    rm = (first + pid % height) * B + tl.arange(0, B)
    rn = pid % (8 * tiles_n) // height * B + tl.arange(0, B)
    tl.store(c + rm[:, None] * ldc + rn[None, :], tl.load(a + rm[:, None] * lda + rn[None, :]))


@triton.jit
def batched_matmul(a, b, c, M, N, K, B: tl.constexpr = 32):
    batch = tl.program_id(2)
    rm = tl.program_id(0) * B + tl.arange(0, B)[:, None]
    rn = tl.program_id(1) * B + tl.arange(0, B)[None, :]
    acc = tl.zeros((B, B), tl.float32)
    for start in range(0, K, B):
        rk = start + tl.arange(0, B)
        x = tl.load(a + batch * M * K + rm * K + rk[None, :], (rm < M) & (rk[None, :] < K), 0.0)
        y = tl.load(b + (batch * K + rk[:, None]) * N + rn, (rk[:, None] < K) & (rn < N), 0.0)
        acc += tl.dot(x, y)
    tl.store(c + (batch * M + rm) * N + rn, acc, (rm < M) & (rn < N))


@triton.jit
def strided_transpose(src, dst, rows, cols, s_row, s_col, d_row, d_col, B: tl.constexpr = 32):
    r = tl.program_id(0) * B + tl.arange(0, B)
    c = tl.program_id(1) * B + tl.arange(0, B)
    tile = tl.load(src + r[:, None] * s_row + c[None, :] * s_col, (r[:, None] < rows) & (c[None, :] < cols))
    tl.store(dst + c[:, None] * d_row + r[None, :] * d_col, tile.T, (c[:, None] < cols) & (r[None, :] < rows))


@triton.jit
def attention(q, k, v, o, lse, s_batch, s_head, s_row, heads, seq, scale, D: tl.constexpr = 16, B: tl.constexpr = 32):
    pair = tl.program_id(1)
    base = pair // heads * s_batch + pair % heads * s_head
    rows = tl.program_id(0) * B + tl.arange(0, B)
    d = tl.arange(0, D)[None, :]
    queries = tl.load(q + base + rows[:, None] * s_row + d, rows[:, None] < seq, 0.0)
    acc, total = tl.zeros((B, D), tl.float32), tl.zeros((B,), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * B, B):
        cols = start + tl.arange(0, B)
        keys = tl.load(k + base + cols[:, None] * s_row + d, cols[:, None] < seq, 0.0)
        weights = tl.where(rows[:, None] >= cols[None, :], tl.exp(tl.dot(queries, keys.T) * scale), 0.0)
        acc += tl.dot(weights, tl.load(v + base + cols[:, None] * s_row + d, cols[:, None] < seq, 0.0))
        total += tl.sum(weights, 1)
    tl.store(o + base + rows[:, None] * s_row + d, acc / total[:, None], rows[:, None] < seq)
    tl.store(lse + pair * seq + rows, tl.log(total), rows < seq)


@triton.jit
def block_pointers(a, b, c, M, N, K, sam, sak, sbk, sbn, scm, scn, B: tl.constexpr = 32):
    row, col = tl.program_id(0) * B, tl.program_id(1) * B
    pa = tl.make_block_ptr(a, (M, K), (sam, sak), (row, 0), (B, B), (1, 0))
    pb = tl.make_block_ptr(b, (K, N), (sbk, sbn), (0, col), (B, B), (1, 0))
    acc = tl.zeros((B, B), tl.float32)
    for _ in range(0, K, B):
        acc += tl.dot(tl.load(pa, boundary_check=(0, 1)), tl.load(pb, boundary_check=(0, 1)))
        pa = tl.advance(pa, (0, B))
        pb = tl.advance(pb, (B, 0))
    tl.store(tl.make_block_ptr(c, (M, N), (scm, scn), (row, col), (B, B), (1, 0)), acc, boundary_check=(0, 1))


@triton.jit
def device_descriptors(x, y, M, N, B: tl.constexpr = 32):
    source = tl.make_tensor_descriptor(x, [M, N], [N, 1], [B, B])
    target = tl.make_tensor_descriptor(y, [N, M], [M, 1], [B, B])
    row, col = tl.program_id(0) * B, tl.program_id(1) * B
    target.store([col, row], source.load([row, col]).T)


@triton.jit
def host_descriptors(a_desc, b_desc, c_desc, N, K, B: tl.constexpr = 32):
    row = tl.program_id(0) // tl.cdiv(N, B) * B
    col = tl.program_id(0) % tl.cdiv(N, B) * B
    acc = tl.zeros((B, B), tl.float32)
    for step in range(tl.cdiv(K, B)):
        acc += tl.dot(a_desc.load([row, step * B]), b_desc.load([col, step * B]).T)
    c_desc.store([row, col], acc)


@triton.jit
def embedding(table, ids, out, width, B: tl.constexpr = 128):
    token = tl.program_id(0)
    c = tl.program_id(1) * B + tl.arange(0, B)
    tl.store(out + token * width + c, tl.load(table + tl.load(ids + token) * width + c, c < width), c < width)


@triton.jit
def scatter(x, places, out, n, B: tl.constexpr = 128):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(out + tl.load(places + i, i < n, 0), tl.load(x + i, i < n), i < n)


@triton.jit
def packed_sequences(x, starts, out, D: tl.constexpr = 8, B: tl.constexpr = 32):
    start = tl.load(starts + tl.program_id(1))
    length = tl.load(starts + tl.program_id(1) + 1) - start
    t = tl.program_id(0) * B + tl.arange(0, B)[:, None]
    at = (start + t) * D + tl.arange(0, D)[None, :]
    tl.store(out + at, tl.load(x + at, t < length) * 2, t < length)


@triton.jit
def persistent_rows(out, x, x_stride, out_stride, rows, cols, B: tl.constexpr = 128):
    c = tl.arange(0, B)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0)):
        tl.store(out + row * out_stride + c, tl.exp(tl.load(x + row * x_stride + c, c < cols)), c < cols)


@triton.jit
def two_passes(x, w, y, mean, stride, N, B: tl.constexpr = 64):
    x += tl.program_id(0) * stride
    y += tl.program_id(0) * stride
    total = tl.zeros((B,), tl.float32)
    for start in range(0, N, B):
        total += tl.load(x + start + tl.arange(0, B), start + tl.arange(0, B) < N, 0.0)
    tl.store(mean + tl.program_id(0), tl.sum(total) / N)
    for start in range(0, N, B):
        c = start + tl.arange(0, B)
        tl.store(y + c, tl.load(x + c, c < N) * tl.load(w + c, c < N) - tl.sum(total) / N, c < N)


@triton.jit
def flat_index(x, bias, out, n, width, depth, B: tl.constexpr = 1024):
    i = tl.program_id(0) * B + tl.arange(0, B)
    column, channel, item = i % width, i // width % depth, i // width // depth
    value = tl.load(x + i, i < n) + tl.load(bias + channel)
    tl.store(out + (item * width + column) * depth + channel, value, i < n)


@triton.jit
def stencil(x, out, n, B: tl.constexpr = 128):
    i = tl.program_id(0) * B + tl.arange(0, B)
    left = tl.load(x + i - 1, (i > 0) & (i < n), 0.0)
    tl.store(out + i, left + tl.load(x + i, i < n) + tl.load(x + i + 1, i + 1 < n, 0.0), i < n)


@triton.jit
def reverse(x, out, n, B: tl.constexpr = 128):
    if tl.program_id(0) * B >= n:
        return
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(out + (n - 1 - i), tl.load(x + i, i < n), i < n)


@triton.jit
def concatenate(a, b, out, n_a, n_b, B: tl.constexpr = 128):
    i = tl.program_id(0) * B + tl.arange(0, B)
    first = tl.load(a + i, i < n_a, 0.0)
    second = tl.load(b + i - n_a, (i >= n_a) & (i < n_a + n_b), 0.0)
    tl.store(out + i, first + second, i < n_a + n_b)


@triton.jit
def split_sum(x, out, n, B: tl.constexpr = 64, SPLIT: tl.constexpr = 2):
    total = tl.zeros((B,), tl.float32)
    for start in range(0, n, B * SPLIT):
        i = start + tl.program_id(1) * B + tl.arange(0, B)
        total += tl.load(x + tl.program_id(0) * n + i, i < n, 0.0)
    tl.atomic_add(out + tl.program_id(0), tl.sum(total))


@triton.jit
def while_loop(x, out, n, B: tl.constexpr = 64):
    start = 0
    while start < n:
        i = start + tl.arange(0, B)
        tl.store(out + i, tl.load(x + i, i < n) + 1, i < n)
        start += B


@triton.jit
def convolution(x, w, y, H, W, R: tl.constexpr = 3, B: tl.constexpr = 32):
    row = tl.program_id(0) * B + tl.arange(0, B)[:, None]
    col = tl.program_id(1) * B + tl.arange(0, B)[None, :]
    acc = tl.zeros((B, B), tl.float32)
    for i in range(R):
        for j in range(R):
            r, c = row + i - R // 2, col + j - R // 2
            acc += tl.load(w + i * R + j) * tl.load(x + r * W + c, (r >= 0) & (r < H) & (c >= 0) & (c < W), 0.0)
    tl.store(y + row * W + col, acc, (row < H) & (col < W))


@triton.jit
def suffix_sums(x, out, n, B: tl.constexpr = 64):
    carried = 0.0
    for block in range(tl.cdiv(n, B) - 1, -1, -1):
        i = block * B + tl.arange(0, B)
        values = tl.load(x + tl.program_id(0) * n + i, i < n, 0.0)
        tl.store(out + tl.program_id(0) * n + i, carried + tl.cumsum(values, 0, reverse=True), i < n)
        carried += tl.sum(values)


@triton.jit
def persistent_tiles(x, y, M, N, PROGRAMS: tl.constexpr = 4, B: tl.constexpr = 32):
    across = tl.cdiv(N, B)
    for tile in range(tl.program_id(0), tl.cdiv(M, B) * across, PROGRAMS):
        r = tile // across * B + tl.arange(0, B)[:, None]
        c = tile % across * B + tl.arange(0, B)[None, :]
        tl.store(y + r * N + c, tl.load(x + r * N + c, (r < M) & (c < N)), (r < M) & (c < N))


@triton.jit
def swizzled_with_tuples(x, y, shape, strides, B: tl.constexpr = 32):
    i, j = tl.swizzle2d(tl.program_id(0), tl.program_id(1), tl.num_programs(0), tl.num_programs(1), 2)
    r = i * B + tl.arange(0, B)[:, None]
    c = j * B + tl.arange(0, B)[None, :]
    inside = (r < shape[0]) & (c < shape[1])
    at = r * strides[0] + c * strides[1]
    tl.store(y + at, tl.load(x + at, inside), inside)


@triton.jit
def constant_width(x, y, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    at = tl.program_id(0) * WIDTH + c
    tl.store(y + at, tl.load(x + at, c < WIDTH), c < WIDTH)
