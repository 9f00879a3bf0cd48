"""Gluon kernels for any target. Each reads and writes 32 x 64 floats with 4 warps."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.constexpr_function
def by_rows(lanes):
    return gl.BlockedLayout([1, 4], [lanes // 8, 8], [2, 2], [1, 0])


@gluon.jit
def offsets(ROWS: gl.constexpr, COLUMNS: gl.constexpr, layout: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))
    columns = gl.arange(0, COLUMNS, gl.SliceLayout(0, layout))
    return rows[:, None] * COLUMNS + columns[None, :]


@gluon.jit
def rearrange(src, dst, LANES: gl.constexpr):
    at = offsets(32, 64, by_rows(LANES))
    x = gl.load(src + at)
    x = x - gl.max(x, 1)[:, None] + gl.sum(x, 0, keep_dims=True)
    even, odd = x.reshape(32, 32, 2).split()
    swapped = gl.join(odd, gl.full_like(even, 2.0) * even).reshape(32, 64)
    turned = swapped.permute(1, 0)
    gl.store(dst + offsets(64, 32, turned.type.layout), turned)


@gluon.jit
def inferred(src, dst, LANES: gl.constexpr):
    at = gl.arange(0, 32)[:, None] * 64 + gl.arange(0, 64)[None, :]
    total = gl.zeros([32, 64], gl.float32)
    for step in range(3):
        total = total + (at + step).to(gl.float32)
    x = gl.load(gl.set_auto_layout(src + at, by_rows(LANES))) + total

    rows = gl.arange(0, 32, gl.CoalescedLayout())
    columns = gl.arange(0, 64, gl.CoalescedLayout())
    gl.store(dst + rows[:, None] + columns[None, :] * 32, gl.convert_layout(x, gl.CoalescedLayout()))


@gluon.jit
def views(src, dst, LANES: gl.constexpr):
    layout: gl.constexpr = by_rows(LANES)
    x = gl.load(src + offsets(32, 64, layout))
    ring = gl.allocate_shared_memory(gl.float32, [3, 32, 64], gl.SwizzledSharedLayout(4, 1, 8, [1, 0]))
    tile = ring.index(gl.program_id(0) + 1)
    tile.store(x)
    right = tile.slice(32, 32, dim=1).permute([1, 0]).load(layout)

    padding: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[64, 4]], [32, 64], [1, 0])
    padded = gl.allocate_shared_memory(gl.float32, [32, 64], padding, x)
    tall = padded.reshape([64, 32]).slice(32, 32).load(layout)

    boxes = gl.allocate_shared_memory(gl.float32, [32, 64], gl.NVMMASharedLayout(128, 32), x)
    plain = boxes.reinterpret(gl.float32, [2, 32, 32], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
    deep = boxes.reshape([2, 16, 64]).permute([1, 0, 2]).reshape([64, 32]).slice(0, 32)
    gl.store(dst + offsets(32, 32, layout), right + tall * 2)
    gl.store(dst + 1024 + offsets(32, 32, layout), plain.index(1).load(layout) + deep.load(layout) * 2)
