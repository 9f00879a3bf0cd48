# Each stage of this loop holds 64 KB of tiles, and consumer Blackwell gives
# a program 99 KB. Four fit on no GPU: Targets shows how many each one uses.
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, n, k, BLOCK: tl.constexpr = 128, DEPTH: tl.constexpr = 128):
    # Each program owns one square tile of the result.
    rows = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    cols = (tl.program_id(1) * BLOCK + tl.arange(0, BLOCK))[None, :]
    depth = tl.arange(0, DEPTH)
    a_tile = a + rows * k + depth[None, :]
    b_tile = b + depth[:, None] * n + cols
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for _done in range(0, k, DEPTH):
        # These loads start some iterations before the dot needs them.
        x = tl.load(a_tile)
        y = tl.load(b_tile)
        total = tl.dot(x, y, total)
        a_tile += DEPTH
        b_tile += DEPTH * n
    # The sum is kept in f32, and rounded once.
    tl.store(c + rows * n + cols, total.to(tl.float16))
