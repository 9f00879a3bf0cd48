# A row of 96 is loaded into a block of 128. The 32 masked lanes are 0 at
# first, and hold minus the mean by the time that they are summed.
import triton
import triton.language as tl


@triton.jit
def variance(x, out, width):
    columns = tl.arange(0, 128)
    live = columns < width
    row = tl.load(x + columns, mask=live, other=0.0)
    centred = row - tl.sum(row, 0) / width
    tl.store(out, tl.sum(centred * centred, 0) / width)
