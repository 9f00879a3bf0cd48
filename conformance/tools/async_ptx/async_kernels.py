"""Small kernels that make Triton emit TMA, mbarriers, warp specialisation, tcgen05 and block-scaled products."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.blackwell import (
    TensorMemoryLayout,
    allocate_tensor_memory,
    tcgen05_commit,
    tcgen05_copy,
)
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier


@triton.jit
def shift(source, target, DISTANCE: tl.constexpr):
    """Copies one box from before the tensor's start. Both descriptors are the host's."""
    rank: tl.constexpr = len(source.block_shape)
    target.store([0] * rank, source.load([-1] * (rank - 1) + [-DISTANCE]))


@triton.jit
def pad(x, y, rows, columns, stride, BLOCK: tl.constexpr):
    """Copies a matrix into a larger one, with NaN round it."""
    source = tl.make_tensor_descriptor(x, [rows, columns], [stride, 1], [BLOCK, BLOCK], padding_option="nan")
    target = tl.make_tensor_descriptor(y, [rows + 3, stride], [stride, 1], [BLOCK, BLOCK])
    corner = [tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK]
    target.store(corner, source.load(corner))


@triton.jit
def combine(x, y, rows, columns, OPERATION: tl.constexpr, BLOCK: tl.constexpr):
    """Each program combines one matrix of `x` into `y`."""
    source = tl.make_tensor_descriptor(x, [tl.num_programs(0) * rows, columns], [columns, 1], [BLOCK, BLOCK])
    target = tl.make_tensor_descriptor(y, [rows, columns], [columns, 1], [BLOCK, BLOCK])
    tile = source.load([tl.program_id(0) * rows, 0])
    if OPERATION == "add":
        target.atomic_add([0, 0], tile)
    elif OPERATION == "min":
        target.atomic_min([0, 0], tile)
    else:
        target.atomic_xor([0, 0], tile)


@triton.jit
def permute_rows(source, target, source_rows, target_rows, ROWS: tl.constexpr):
    index = tl.arange(0, ROWS)
    target.scatter(source.gather(tl.load(source_rows + index), 0), tl.load(target_rows + index), 0)


@triton.jit
def matmul(
    a,
    b,
    c,
    tiles,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    TRANSPOSE_A: tl.constexpr,
    TRANSPOSE_B: tl.constexpr,
    SPECIALIZE: tl.constexpr,
):
    """Walks down the tiles of a product that is one tile wide. The descriptors are the host's."""
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), warp_specialize=SPECIALIZE):
        total = tl.zeros((BM, BN), c.dtype)
        for step in range(tl.cdiv(k, BK)):
            left = a.load([step * BK, tile * BM]).T if TRANSPOSE_A else a.load([tile * BM, step * BK])
            right = b.load([0, step * BK]).T if TRANSPOSE_B else b.load([step * BK, 0])
            total = tl.dot(left, right, total, out_dtype=c.dtype)
        c.store([tile * BM, 0], total)


@triton.jit
def attend(q, k, v, out, length, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr, SPECIALIZE: tl.constexpr):
    """Has attention's two products and its running maximum, in whole numbers."""
    # Not a constant 0: for sm_90, Triton would add the second warpgroup's offset to both coordinates.
    row = tl.program_id(0) * BM
    queries = tl.make_tensor_descriptor(q, [BM, D], [D, 1], [BM, D]).load([row, 0])
    keys = tl.make_tensor_descriptor(k, [length, D], [D, 1], [BN, D])
    values = tl.make_tensor_descriptor(v, [length, D], [D, 1], [BN, D])
    total = tl.zeros((BM, D), tl.float32)
    top = tl.zeros((BM,), tl.float32)
    for start in tl.range(0, length, BN, warp_specialize=SPECIALIZE):
        scores = tl.dot(queries, keys.load([start, 0]).T)
        top = tl.maximum(top, tl.max(scores, 1))
        total = tl.dot((scores - top[:, None]).to(tl.float16), values.load([start, 0]), total * 2)
    tl.make_tensor_descriptor(out, [BM, D], [D, 1], [BM, D]).store([row, 0], total)


@triton.jit
def _scales(scales, step, ROWS: tl.constexpr, COUNT: tl.constexpr, stride, BLOCKED: tl.constexpr):
    """If BLOCKED, the factors lie as tensor memory wants them, and Triton copies them there with tcgen05.cp."""
    if BLOCKED:
        tile = scales.load([0, 0, step * (COUNT // 4), 0, 0])
        tile = tile.reshape(ROWS // 128, COUNT // 4, 32, 4, 4).trans(0, 3, 2, 1, 4).reshape(ROWS, COUNT)
    else:
        tile = tl.load(scales + tl.arange(0, ROWS)[:, None] * stride + step * COUNT + tl.arange(0, COUNT)[None, :])
    return tile


@triton.jit
def scaled_matmul(
    a, b, a_scales, b_scales, c, steps, A: tl.constexpr, B: tl.constexpr, COUNT: tl.constexpr, BLOCKED: tl.constexpr
):
    SIZE: tl.constexpr = 128
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for step in range(steps):
        left = a.load([0, step * a.block_shape[1]])
        right = b.load([0, step * b.block_shape[1]]).T
        left_scales = _scales(a_scales, step, SIZE, COUNT, steps * COUNT, BLOCKED)
        right_scales = _scales(b_scales, step, SIZE, COUNT, steps * COUNT, BLOCKED)
        total = tl.dot_scaled(left, left_scales, A, right, right_scales, B, total)
    c.store([0, 0], total)


@gluon.jit
def _offsets(ROWS: gl.constexpr, COLUMNS: gl.constexpr, layout: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))
    return rows[:, None] * COLUMNS + gl.arange(0, COLUMNS, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def copy_with_mbarrier(x, y, SIZE: gl.constexpr):
    """Each warp reads what the others copied with cp.async, and only the mbarrier orders the two."""
    by_rows: gl.constexpr = gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])
    by_columns: gl.constexpr = gl.BlockedLayout([1, 1], [32, 1], [1, 4], [0, 1])
    buffer = gl.allocate_shared_memory(gl.float32, [SIZE, SIZE], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
    filled = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(filled, count=128)
    async_copy.async_load(buffer, x + _offsets(SIZE, SIZE, by_rows))
    async_copy.mbarrier_arrive(filled, increment_count=False)
    mbarrier.wait(filled, 0)
    gl.store(y + _offsets(SIZE, SIZE, by_columns), buffer.load(by_columns))


@gluon.jit
def through_tensor_memory(x, y, N: gl.constexpr, STORE: gl.constexpr, LOAD: gl.constexpr):
    """Stores a tile in one shape and loads it in another. With no STORE, it comes by way of shared memory."""
    dtype: gl.constexpr = x.dtype.element_ty
    tile = allocate_tensor_memory(dtype, [128, N], TensorMemoryLayout((128, N), 32 // dtype.primitive_bitwidth))
    layout: gl.constexpr = tile.get_reg_layout(instr_variant=LOAD if STORE is None else STORE)
    values = gl.load(x + _offsets(128, N, layout))
    if STORE is not None:
        tile.store(values)
    else:
        buffer = gl.allocate_shared_memory(dtype, [128, N], gl.NVMMASharedLayout(128, 32), values)
        copied = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
        mbarrier.init(copied, count=1)
        fence_async_shared()
        tcgen05_copy(buffer, tile)
        tcgen05_commit(copied)
        mbarrier.wait(copied, 0)
    loaded: gl.constexpr = tile.get_reg_layout(instr_variant=LOAD)
    gl.store(y + _offsets(128, N, loaded), tile.load(loaded))


@gluon.jit
def row_maxima(x, y, N: gl.constexpr):
    tile = allocate_tensor_memory(gl.float32, [128, N], TensorMemoryLayout((128, N), 1))
    layout: gl.constexpr = tile.get_reg_layout()
    tile.store(gl.load(x + _offsets(128, N, layout)))
    _, maxima = tile.load_max(layout, abs=True)
    gl.store(y + gl.arange(0, 128, maxima.type.layout), maxima)
