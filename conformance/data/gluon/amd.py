"""Gluon kernels for AMD's GPUs."""

from layouts import offsets
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd import AMDMFMALayout, AMDWMMALayout, cdna3, cdna4, rdna3, rdna4


@gluon.jit
def buffers(src, dst, sums, count):
    at = gl.program_id(0) * 256 + gl.arange(0, 256, gl.BlockedLayout([1], [64], [4], [0]))
    x = cdna3.buffer_load(src, at + 1, mask=at + 1 < count, other=7)
    cdna3.buffer_store(x * 2, dst, at, mask=at < count)
    cdna3.buffer_atomic_add(sums, at, x, mask=at < count)


@gluon.jit
def mfma_from_lds(a, b, c):
    plain: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
    a_tile = gl.allocate_shared_memory(gl.float16, [64, 32], plain)
    b_tile = gl.allocate_shared_memory(gl.float16, [32, 64], plain)
    a_at = offsets(64, 32, gl.BlockedLayout([1, 8], [16, 4], [4, 1], [1, 0]))
    b_at = offsets(32, 64, gl.BlockedLayout([1, 8], [8, 8], [4, 1], [1, 0]))
    cdna4.async_copy.global_load_to_shared(a_tile, a + a_at)
    cdna4.async_copy.buffer_load_to_shared(b_tile, b, b_at)
    cdna4.async_copy.commit_group()
    cdna4.async_copy.wait_group(0)

    mfma: gl.constexpr = AMDMFMALayout(4, [32, 32, 16], True, [2, 2])
    left = cdna4.async_copy.load_shared_relaxed(a_tile, gl.DotOperandLayout(0, mfma, 8))
    right = b_tile.load(gl.DotOperandLayout(1, mfma, 8))
    product = cdna4.mfma(left, right, gl.zeros([64, 64], gl.float32, mfma))
    cdna4.buffer_store(product, c, offsets(64, 64, mfma))


@gluon.jit
def scaled_mfma(a, b, a_scales, b_scales, c):
    mfma: gl.constexpr = AMDMFMALayout(4, [16, 16, 128], True, [2, 2])
    a_layout: gl.constexpr = gl.DotOperandLayout(0, mfma, 16)
    b_layout: gl.constexpr = gl.DotOperandLayout(1, mfma, 16)
    left = gl.load(a + offsets(128, 128, a_layout))
    right = gl.load(b + offsets(128, 128, b_layout))
    left_scales = gl.load(a_scales + offsets(128, 4, cdna4.get_mfma_scale_layout(a_layout, [128, 4])))
    right_scales = gl.load(b_scales + offsets(128, 4, cdna4.get_mfma_scale_layout(b_layout, [128, 4])))
    zeros = gl.zeros([128, 128], gl.float32, mfma)
    product = cdna4.mfma_scaled(left, left_scales, "e4m3", right, right_scales, "e4m3", zeros)
    gl.store(c + offsets(128, 128, mfma), product)


@gluon.jit
def wmma(a, b, c, VERSION: gl.constexpr):
    layout: gl.constexpr = AMDWMMALayout(VERSION, True, [[0, 1], [1, 0]])
    left = gl.load(a + offsets(64, 32, gl.DotOperandLayout(0, layout, 16 // VERSION)))
    right = gl.load(b + offsets(32, 64, gl.DotOperandLayout(1, layout, 16 // VERSION)))
    zeros = gl.zeros([64, 64], gl.float32, layout)
    product = rdna3.wmma(left, right, zeros) if VERSION == 1 else rdna4.wmma(left, right, zeros)
    gl.store(c + offsets(64, 64, layout), product)
