# On sm_100 a dot is a tcgen05 instruction. Its sum lives in tensor memory and
# takes no registers, and an mbarrier says when it is done. Compare the
# Timeline and the registers with those on sm_90.
import triton
import triton.language as tl


@triton.jit
def tcgen05_matmul(a, b, c, m, n, k, BLOCK: tl.constexpr = 128, DEPTH: tl.constexpr = 64):
    # A descriptor knows its tensor's shape, so no access needs a mask.
    a_tiles = tl.make_tensor_descriptor(a, [m, k], [k, 1], [BLOCK, DEPTH])
    b_tiles = tl.make_tensor_descriptor(b, [n, k], [k, 1], [BLOCK, DEPTH])
    c_tiles = tl.make_tensor_descriptor(c, [m, n], [n, 1], [BLOCK, BLOCK])
    row = tl.program_id(0) * BLOCK
    column = tl.program_id(1) * BLOCK
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for done in range(0, k, DEPTH):
        x = a_tiles.load([row, done])
        y = b_tiles.load([column, done])
        total = tl.dot(x, y.T, total)
    c_tiles.store([row, column], total.to(tl.float16))
