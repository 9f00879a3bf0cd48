# Broadcast, multiply and sum over the middle axis spells a matrix product.
# In f16 each product is rounded before it is added, which a dot would not
# do, so it has to stay a reduction.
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
    # A 32x16x32 tensor of products, summed along its middle axis.
    product = tl.sum(x[:, :, None] * y[None, :, :], axis=1)
    tl.store(c + rows * 32 + cols, product)
