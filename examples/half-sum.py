# In f16, 2048 + 1 is 2048. Run this: 4096 ones add up to 2048.
import triton
import triton.language as tl


@triton.jit
def count(x, out, rows):
    columns = tl.arange(0, 16)
    total = tl.zeros((16,), tl.float16)
    for row in range(rows):
        total += tl.load(x + row * 16 + columns).to(tl.float16)
    tl.store(out + columns, total)
