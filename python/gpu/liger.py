"""Runs five of Liger's operators, forwards and backwards."""

import torch
from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction
from liger_kernel.ops.geglu import LigerGELUMulFunction
from liger_kernel.ops.layer_norm import LigerLayerNormFunction
from liger_kernel.ops.rms_norm import LigerRMSNormFunction
from liger_kernel.ops.swiglu import LigerSiLUMulFunction


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16, requires_grad=True)


outputs = [
    LigerRMSNormFunction.apply(random(256, 1024), random(1024), 1e-6),
    LigerLayerNormFunction.apply(random(256, 1024), random(1024), random(1024), 1e-6),
    LigerSiLUMulFunction.apply(random(256, 1024), random(256, 1024)),
    LigerGELUMulFunction.apply(random(256, 1024), random(256, 1024)),
    LigerCrossEntropyFunction.apply(random(256, 4000), torch.randint(4000, (256,), device="cuda"), None)[0],
]
for output in outputs:
    output.backward(torch.randn_like(output))
