import triton
import triton.language as tl

@triton.jit
def fwd(x, y, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i))

@triton.jit
def bwd(x, y, BLOCK: tl.constexpr):
    i = tl.arange(0, 100)
    tl.store(y + i, tl.load(x + i) * no_such_name)

def go(x, y):
    fwd[(1,)](x, y, BLOCK=1024)
    bwd[(1,)](x, y, BLOCK=1024)
