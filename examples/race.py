# Each program adds its row to the same totals. Here they run in turn, and on
# a GPU at once, where updates are lost. Run this, and choose a total.
import triton
import triton.language as tl


@triton.jit
def column_sums(x, out):
    columns = tl.arange(0, 32)
    row = tl.load(x + tl.program_id(0) * 32 + columns)
    so_far = tl.load(out + columns)
    tl.store(out + columns, so_far + row)
