# The pointers are aligned and the offsets contiguous, but nothing is known
# about n. The mask could end at any element, so each is loaded on its own.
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
