# Sixteen vectors at a time fill the rows of a 16x16 MFMA tile. Open Layout
# to see which lane holds each element of its fragments.
import triton
import triton.language as tl


@triton.jit
def batched_product(a, b, c):
    rows = tl.arange(0, 16)[:, None]
    cols = tl.arange(0, 64)[None, :]
    depth = tl.arange(0, 64)
    # x is 16x64 and y is 64x64, both stored by rows.
    x = tl.load(a + rows * 64 + depth[None, :])
    y = tl.load(b + depth[:, None] * 64 + cols)
    # M is 16.
    product = tl.dot(x, y)
    tl.store(c + rows * 64 + cols, product)
