# With warp_specialize, some warps only load while the others only multiply.
# In the Timeline pane, point at a wait to see which partition's work it is
# for: the dot waits for a full slot, and the loader for an empty one.
import triton
import triton.language as tl


@triton.jit
def specialized_matmul(a, b, c, m, n, k, BLOCK: tl.constexpr = 128, DEPTH: tl.constexpr = 64):
    # A descriptor knows its tensor's shape, so no access needs a mask.
    a_tiles = tl.make_tensor_descriptor(a, [m, k], [k, 1], [BLOCK, DEPTH])
    b_tiles = tl.make_tensor_descriptor(b, [n, k], [k, 1], [BLOCK, DEPTH])
    c_tiles = tl.make_tensor_descriptor(c, [m, n], [n, 1], [BLOCK, BLOCK])
    row = tl.program_id(0) * BLOCK
    column = tl.program_id(1) * BLOCK
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for done in tl.range(0, k, DEPTH, warp_specialize=True):
        x = a_tiles.load([row, done])
        y = b_tiles.load([column, done])
        total = tl.dot(x, y.T, total)
    c_tiles.store([row, column], total.to(tl.float16))
