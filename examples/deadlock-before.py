# In Gluon the buffers, mbarriers and partitions are yours to write. One warp
# loads rows into a ring while four add them up. This compiles, and would hang
# a GPU: open the Timeline pane to see where each partition is stuck.
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier

SLOTS = gl.constexpr(2)
WIDTH = gl.constexpr(128)


@gluon.jit
def load_rows(x, rows, ring, full, empty):
    columns = gl.arange(0, WIDTH, layout=gl.BlockedLayout([4], [32], [1], [0]))
    for row in range(rows):
        slot = row % SLOTS
        lap = row // SLOTS
        # On the first lap, this waits for a slot that nobody has emptied.
        mbarrier.wait(empty.index(slot), lap & 1)
        ring.index(slot).store(gl.load(x + row * WIDTH + columns))
        mbarrier.arrive(full.index(slot))


@gluon.jit
def add_rows(out, rows, ring, full, empty):
    layout: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    total = gl.zeros([WIDTH], gl.float32, layout)
    for row in range(rows):
        slot = row % SLOTS
        lap = row // SLOTS
        mbarrier.wait(full.index(slot), lap & 1)
        total += ring.index(slot).load(layout)
        mbarrier.arrive(empty.index(slot))
    gl.store(out + gl.arange(0, WIDTH, layout=layout), total)


@gluon.jit
def column_sums(x, out, rows):
    ring = gl.allocate_shared_memory(gl.float32, [SLOTS, WIDTH], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    full = gl.allocate_shared_memory(gl.int64, [SLOTS, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [SLOTS, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(SLOTS):
        mbarrier.init(full.index(slot), count=1)
        mbarrier.init(empty.index(slot), count=1)
    gl.warp_specialize(
        [(add_rows, (out, rows, ring, full, empty)), (load_rows, (x, rows, ring, full, empty))],
        worker_num_warps=[1],
        worker_num_regs=[24],
    )
