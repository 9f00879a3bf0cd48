# The autotuner launches this many times on the same buffers, so the first
# call gives a total that is far too large.
import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=2), triton.Config({}, num_warps=4)], key=[])
@triton.jit
def energy(x, out):
    values = tl.load(x + tl.program_id(0) * 256 + tl.arange(0, 256))
    tl.atomic_add(out, tl.sum(values * values, 0))
