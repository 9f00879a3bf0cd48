# Ada multiplies e4m3 values directly, 32 deep in one instruction. Open
# Targets to see which other GPUs can.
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
    # Products of 8-bit floats, summed in f32.
    product = tl.dot(x, y)
    tl.store(c + rows * 64 + cols, product)
