# A vector times a matrix on an MI300. Every MFMA tile has more rows than
# this dot, so it falls back to FMA. Its card lists each candidate with the
# condition that it failed.
import triton
import triton.language as tl


@triton.jit
def vector_product(a, b, c):
    rows = tl.arange(0, 1)[:, None]
    cols = tl.arange(0, 64)[None, :]
    depth = tl.arange(0, 64)
    # x is 1x64 and y is 64x64, both stored by rows.
    x = tl.load(a + rows * 64 + depth[None, :])
    y = tl.load(b + depth[:, None] * 64 + cols)
    # M is 1.
    product = tl.dot(x, y)
    tl.store(c + rows * 64 + cols, product)
