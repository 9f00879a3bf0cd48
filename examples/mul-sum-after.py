# In f32 the same expression is rewritten as a dot at full precision, and
# the 32x16x32 tensor is never built. The Pipeline pane shows the pass that
# does it.
import triton
import triton.language as tl


@triton.jit
def mul_sum(a, b, c):
    rows = tl.arange(0, 32)[:, None]
    cols = tl.arange(0, 32)[None, :]
    depth = tl.arange(0, 16)
    # x is 32x16 and y is 16x32, both stored by rows.
    x = tl.load(a + rows * 16 + depth[None, :])
    y = tl.load(b + depth[:, None] * 32 + cols)
    # This becomes a single tt.dot.
    product = tl.sum(x[:, :, None] * y[None, :, :], axis=1)
    tl.store(c + rows * 32 + cols, product)
