"""Under the checking mode and a recording: one kernel whose builds agree, and one whose build of ours is spoilt."""

import emulated_gpu
import kernels
import tilescope
import torch
import triton.language as tl

numbers = torch.zeros(16, dtype=torch.int32)
# Compiled by Triton, and held in memory, before Tilescope is enabled.
with tilescope.record("recorded", tensors=True):
    kernels.pair[(1,)]((numbers, numbers), BLOCK=16)

tilescope.enable(strict=True, check="disagreements")
for _ in range(2):
    kernels.pair[(1,)]((numbers, numbers), BLOCK=16)
assert numbers.tolist() == [3] * 16
assert emulated_gpu.launched == [False, False, True, True]

x = torch.randn(64)
kernels.fused[(1,)](x, torch.zeros(64), None, 64, 1, 0.7, BLOCK=64, KIND=tl.float32)
emulated_gpu.sabotage = lambda ptx: ptx.replace("fma.rn.f32", "mad.lo.s32")
kernels.multiply_add[(1,)](torch.tensor([1.5, 2.5]), torch.zeros(1), enable_fp_fusion=True)
