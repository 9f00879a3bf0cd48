"""Gluon kernels for NVIDIA's GPUs."""

from layouts import by_rows, offsets
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import ampere, blackwell, hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma


@gluon.jit
def mma_from_copies(a, b, c):
    plain: gl.constexpr = gl.SwizzledSharedLayout(8, 2, 4, [1, 0])
    a_tile = gl.allocate_shared_memory(gl.float16, [64, 32], plain)
    b_tile = gl.allocate_shared_memory(gl.float16, [32, 64], plain)
    ampere.async_copy.async_load(a_tile, a + offsets(64, 32, by_rows(32)))
    ampere.async_copy.async_load(b_tile, b + offsets(32, 64, by_rows(32)))
    ampere.async_copy.commit_group()
    ampere.async_copy.wait_group(0)

    mma: gl.constexpr = gl.NVMMADistributedLayout([2, 0], [2, 2], [16, 8])
    left = a_tile.load(gl.DotOperandLayout(0, mma, 2))
    right = b_tile.load(gl.DotOperandLayout(1, mma, 2))
    product = ampere.mma_v2(left, right, gl.zeros([64, 64], gl.float32, mma))
    gl.store(c + offsets(64, 64, mma), product)


@gluon.aggregate
class Ring:
    a: gl.shared_memory_descriptor
    b: gl.shared_memory_descriptor
    full: gl.shared_memory_descriptor
    empty: gl.shared_memory_descriptor

    @gluon.jit
    def release(self):
        self.a._keep_alive()
        self.b._keep_alive()


@gluon.jit
def produce(ring, a, b):
    for step in range(a.shape[1] // 32):
        slot = step % 2
        mbarrier.wait(ring.empty.index(slot), (step // 2 & 1) ^ 1)
        full = ring.full.index(slot)
        mbarrier.expect(full, a.block_type.nbytes + b.block_type.nbytes)
        tma.async_load(a, [0, step * 32], full, ring.a.index(slot))
        tma.async_load(b, [step * 32, 0], full, ring.b.index(slot))


@gluon.jit
def consume(ring, steps):
    total = gl.zeros([64, 64], gl.float32, gl.NVMMADistributedLayout([3, 0], [gl.num_warps(), 1], [16, 64, 16]))
    for step in range(steps):
        slot = step % 2
        mbarrier.wait(ring.full.index(slot), step // 2 & 1)
        running = hopper.warpgroup_mma(ring.a.index(slot), ring.b.index(slot), total, is_async=True)
        total = hopper.warpgroup_mma_wait(0, [running])
        mbarrier.arrive(ring.empty.index(slot))
    return total


@gluon.jit
def specialized_matmul(a, b, c):
    ring = Ring(
        gl.allocate_shared_memory(a.dtype, [2] + a.block_shape, a.layout),
        gl.allocate_shared_memory(b.dtype, [2] + b.block_shape, b.layout),
        mbarrier.allocate_mbarrier(2),
        mbarrier.allocate_mbarrier(2),
    )
    for slot in gl.static_range(2):
        mbarrier.init(ring.full.index(slot), 1)
        mbarrier.init(ring.empty.index(slot), 1)
    total = gl.warp_specialize([(consume, (ring, a.shape[1] // 32)), (produce, (ring, a, b))], [1], [24])
    ring.release()
    gl.store(c + offsets(64, 64, total.type.layout), total)


@gluon.jit
def accumulate_by_tma(src, dst, rows):
    layout: gl.constexpr = gl.NVMMASharedLayout.get_default_for([32, 32], gl.float32)
    source = tma.make_tensor_descriptor(src, [rows, 32], [32, 1], [32, 32], layout)
    destination = tma.make_tensor_descriptor(dst, [rows, 32], [32, 1], [32, 32], layout)
    tile = gl.allocate_shared_memory(gl.float32, [32, 32], layout)
    arrived = mbarrier.allocate_mbarrier()
    mbarrier.init(arrived, 1)
    mbarrier.expect(arrived, tile.numel * 4)
    tma.async_load(source, [gl.program_id(0) * 32, 0], arrived, tile)
    mbarrier.wait(arrived, 0)
    tma.async_atomic_add(destination, [gl.program_id(0) * 32, 0], tile)
    tma.store_wait(0)


@gluon.jit
def halves_of_tensor_memory(src, dst):
    tile = blackwell.allocate_tensor_memory(gl.float32, [128, 64], blackwell.TensorMemoryLayout([128, 64], 1))
    tile.store(gl.load(src + offsets(128, 64, tile.get_reg_layout(instr_variant="16x256b"))))
    whole = tile.load(tile.get_reg_layout(instr_variant="32x32b_splitn"))
    left, right = whole.reshape(128, 2, 32).permute(0, 2, 1).split()
    gl.store(dst + offsets(128, 32, left.type.layout), left - right)
    half = tile.slice(32, 32).load()
    gl.store(dst + 4096 + offsets(128, 32, half.type.layout), half)


@gluon.jit
def scales_in_tensor_memory(scales):
    tile = blackwell.allocate_tensor_memory(gl.uint8, [128, 4], blackwell.TensorMemoryScalesLayout())
    tile.store(gl.load(scales + offsets(128, 4, tile.get_reg_layout())))
    return tile


@gluon.jit
def scaled_dot(a, b, a_scales, b_scales, c):
    at = offsets(128, 128, by_rows(32))
    layout: gl.constexpr = gl.NVMMASharedLayout(128, 8)
    a_tile = gl.allocate_shared_memory(gl.float8e4nv, [128, 128], layout, gl.load(a + at))
    b_tile = gl.allocate_shared_memory(gl.float8e4nv, [128, 128], layout, gl.load(b + at))
    hopper.fence_async_shared()
    total = blackwell.allocate_tensor_memory(gl.float32, [128, 128], blackwell.TensorMemoryLayout([128, 128], 1))
    done = mbarrier.allocate_mbarrier()
    mbarrier.init(done, 1)
    left, right = scales_in_tensor_memory(a_scales), scales_in_tensor_memory(b_scales)
    blackwell.tcgen05_mma_scaled(a_tile, b_tile.permute([1, 0]), total, left, right, "e4m3", "e4m3", use_acc=False)
    blackwell.tcgen05_commit(done)
    mbarrier.wait(done, 0)
    gl.store(c + offsets(128, 128, total.get_reg_layout()), total.load())


@gluon.jit
def move_rows(src, dst, picked):
    layout: gl.constexpr = gl.SliceLayout(0, gl.BlockedLayout([1, 4], [32, 1], [1, 4], [1, 0]))
    places = gl.arange(0, 16, layout)
    tile = gl.allocate_shared_memory(gl.float16, [16, 64], src.layout)
    arrived = mbarrier.allocate_mbarrier()
    mbarrier.init(arrived, 1)
    mbarrier.expect(arrived, tile.numel * 2)
    blackwell.tma.async_gather(src, gl.load(picked + places), 0, arrived, tile)
    mbarrier.wait(arrived, 0)
    blackwell.tma.async_scatter(dst, places * 2, 0, tile)
    tma.store_wait(0)
