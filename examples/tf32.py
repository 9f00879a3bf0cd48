# An f32 dot uses the matrix unit by keeping only 10 of each input's 23
# mantissa bits. Ask for ieee precision to keep them all, and see what that
# costs.
import triton
import triton.language as tl


@triton.jit
def tile_product(a, b, c):
    rows = tl.arange(0, 64)[:, None]
    cols = tl.arange(0, 64)[None, :]
    depth = tl.arange(0, 32)
    # x is 64x32 and y is 32x64, both stored by rows.
    x = tl.load(a + rows * 32 + depth[None, :])
    y = tl.load(b + depth[:, None] * 64 + cols)
    # Try "ieee" or "tf32x3" as the precision.
    product = tl.dot(x, y, input_precision="tf32")
    tl.store(c + rows * 64 + cols, product)
