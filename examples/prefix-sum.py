# A scan keeps every partial result. Compare its instruction mix at 1, 4 and
# 8 warps: with one warp it needs no barrier.
import triton
import triton.language as tl


@triton.jit
def prefix_sum(x, out):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    counts = tl.load(x + offsets)
    # Element i becomes the sum of elements 0 to i.
    running = tl.cumsum(counts, 0)
    tl.store(out + offsets, running)
