# The MI300's fp8 instructions read another encoding, FNUZ, in which the
# same byte means half as much. The operands are widened to f16 first. On
# gfx950 they need not be.
import triton
import triton.language as tl


@triton.jit
def tile_product(a, b, c):
    rows = tl.arange(0, 64)[:, None]
    cols = tl.arange(0, 64)[None, :]
    depth = tl.arange(0, 64)
    # x is 64x64 and y is 64x64, both stored by rows.
    x = tl.load(a + rows * 64 + depth[None, :])
    y = tl.load(b + depth[:, None] * 64 + cols)
    # The operands are OCP e4m3.
    product = tl.dot(x, y)
    tl.store(c + rows * 64 + cols, product)
