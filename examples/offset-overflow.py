# Offsets are 32-bit unless you say otherwise. With a stride of 2^20
# elements, row 2048 starts at a negative offset.
import triton
import triton.language as tl


@triton.jit
def copy_rows(source, destination, stride):
    # Widen the program id to 64 bits before this multiplication, not after.
    start = tl.program_id(0) * stride
    columns = tl.arange(0, 1024)
    row = tl.load(source + start + columns)
    tl.store(destination + start + columns, row)
