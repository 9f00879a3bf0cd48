"""The call to cuBLAS or cuDNN, through PyTorch, that does the same job as a benchmark on the same inputs."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

Call = Callable[[], object]
Buffers = dict[str, torch.Tensor]


def matmul(launch: dict[str, Any], constants: dict[str, Any], buffers: Buffers) -> Call:
    m, n, k = launch["args"][3:]
    a = buffers["a"].view(m, k)
    b = buffers["b"].view(n, k).T if constants.get("B_IS_NK", True) else buffers["b"].view(k, n)
    c = torch.empty_like(buffers["c"]).view(m, n)
    if a.dtype == torch.int8:
        return lambda: torch._int_mm(a, b, out=c)
    if a.dtype == torch.float8_e4m3fn:
        one = torch.ones((), device="cuda")
        # Triton's kernel, too, sums in the tensor core alone.
        return lambda: torch._scaled_mm(a, b, one, one, out_dtype=c.dtype, use_fast_accum=True)
    torch.backends.cuda.matmul.allow_tf32 = constants.get("PRECISION") == "tf32"
    return lambda: torch.mm(a, b, out=c)


def attention(launch: dict[str, Any], constants: dict[str, Any], buffers: Buffers) -> Call:
    length, scale = launch["args"][4:]
    q, k, v = (buffers[name].view(1, -1, length, constants["D"]) for name in "qkv")

    def call() -> object:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=constants["CAUSAL"], scale=scale)

    return call


def library_call(case: Path, launch: dict[str, Any], buffers: Buffers) -> Call | None:
    """For a case of `kernels` or `hopper`. Neither library does the other cases' jobs."""
    job = {"matmul": matmul, "attention": attention}.get(case.name.split("-")[0])
    return job(launch, json.loads((case / "source.json").read_text())["constants"], buffers) if job else None
