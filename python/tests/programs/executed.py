"""Launches kernels on the stand-in GPU, and prints what came of each as JSON."""

import json

import emulated_gpu
import kernels
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

torch.manual_seed(0)
found = {}
x = torch.randn(100)
out = torch.zeros(100)
kernel = kernels.fused[(2,)](x, out, None, 100, 1, 0.5, BLOCK=64, KIND=tl.float32)
found["error"] = (out - (torch.sigmoid(1.5 * x) + 0.25)).abs().max().item()
found["stages"] = sorted(kernel.asm)
found["hash"] = kernel.hash

for fusion in (True, False):
    for debug in (True, False):
        ptx = kernels.multiply_add.warmup(x, out, grid=(1,), enable_fp_fusion=fusion, debug=debug).asm["ptx"]
        found[f"fusion={fusion} debug={debug}"] = ["fma.rn" in ptx, "assertfail" in ptx]

for flushes in (True, False):
    arguments = x, out, None, 100, 1, 0.5
    kernel = kernels.fused.warmup(*arguments, BLOCK=64, KIND=tl.float32, grid=(2,), enable_reflect_ftz=flushes)
    found[f"flushes={flushes}"] = "ex2.approx.ftz" in kernel.asm["ptx"]

source = torch.randn(20, 20)
block = torch.ones(16, 16)
kernels.corner[(1,)](TensorDescriptor.from_tensor(source, [16, 16]), block, BLOCK=16)
found["descriptor"] = block.equal(torch.nn.functional.pad(source[8:, 8:], (0, 4, 0, 4)))
found["launched"] = list(emulated_gpu.launched)

try:
    kernel = kernels.multiply_add.warmup(x, out, grid=(1,), num_ctas=2)
    found["clusters"] = "ttgir" in kernel.asm
except RuntimeError as error:
    found["clusters"] = str(error)

tuned = triton.autotune(
    [triton.Config({"BLOCK": size}) for size in (32, 128)], key=[], do_bench=lambda call, quantiles: [1.0] * 3
)(kernels.fused)
found["tuned"] = "ttgir" in tuned[(1,)](x, out, None, 32, 1, 0.5, KIND=tl.float32).asm
print(json.dumps(found))
