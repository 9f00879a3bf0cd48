# One 64x64 tile of a matrix product, scaled. It compiles as you type.
# Try another target, hover over a value, or apply the fix for the warning.
import triton
import triton.language as tl


@triton.jit
def scaled_product(a, b, c, scale: tl.float64):
    side = tl.arange(0, 64)
    offsets = side[:, None] * 64 + side[None, :]
    x = tl.load(a + offsets)
    y = tl.load(b + offsets)

    # Which matrix instruction does this get, and why not the others?
    product = tl.dot(x, y)

    # The scale came in as a double, and drags the whole tile into FP64.
    scaled = product * scale
    tl.store(c + offsets, scaled)
