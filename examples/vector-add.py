# Here n is known to be a multiple of 16, so each thread moves eight f16
# values with one instruction. Hover over the offsets to see their
# contiguity and divisibility.
import triton
import triton.language as tl


@triton.jit
def vector_add(x, y, out, n, BLOCK: tl.constexpr = 1024):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    # One access can cover several elements only if they share a mask value.
    inside = offsets < n
    left = tl.load(x + offsets, inside)
    right = tl.load(y + offsets, inside)
    tl.store(out + offsets, left + right, inside)
