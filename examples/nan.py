# Row 0 attends to nothing, so its maximum is -inf. Run this, and choose a
# NaN in the picture to find the line that made it.
import triton
import triton.language as tl


@triton.jit
def causal_softmax(x, out):
    row = tl.program_id(0)
    columns = tl.arange(0, 32)
    scores = tl.load(x + row * 32 + columns)
    scores = tl.where(columns < row, scores, float("-inf"))
    weights = tl.exp(scores - tl.max(scores, 0))
    tl.store(out + row * 32 + columns, weights / tl.sum(weights, 0))
