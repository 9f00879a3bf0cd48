# One program normalises one row. Each reduction runs within a thread, then
# across lanes by shuffles, then across warps through shared memory. Select
# one to see its assembly.
import triton
import triton.language as tl


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr = 1024):
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    offsets = tl.program_id(0).to(tl.int64) * width + columns
    # Padding with minus infinity changes neither the maximum nor the sum.
    row = tl.load(x + offsets, inside, float("-inf"))
    # Subtracting the maximum keeps exp from overflowing.
    top = tl.max(row, 0)
    weights = tl.exp(row - top)
    total = tl.sum(weights, 0)
    tl.store(out + offsets, weights / total, inside)
