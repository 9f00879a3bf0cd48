"""Launches kernels on the CPU, one of them in a child process, and prints a digest of the results."""

import hashlib
import multiprocessing

import kernels
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


def in_child():
    numbers = torch.arange(64, dtype=torch.int32)
    kernels.pair[(1,)]((numbers[:16], numbers[32:]), BLOCK=16)


@triton.jit
def unrecordable(out, THING: tl.constexpr):
    tl.store(out, 5.0)


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    x = torch.randn(200)
    out = torch.zeros(4, 200)
    for _ in range(3):
        kernels.fused[(2,)](x[3:], out[0], None, 100, 1, 0.5, BLOCK=64, KIND=tl.float32)

    times = iter([2.0, 1.0])

    def measure(call, quantiles):
        call()
        return [next(times)] * 3

    configs = [triton.Config({"BLOCK": size}) for size in (16, 32)]
    tuned = triton.autotune(configs, key=["n"], do_bench=measure)(kernels.fused)
    tuned[lambda meta: (triton.cdiv(90, meta["BLOCK"]),)](x, out[1], x[7:], 90, 2, 2.0, KIND=tl.float32)

    unrecordable[(1,)](out[2], object())
    block = torch.zeros(16, 16)
    kernels.corner[(1,)](TensorDescriptor.from_tensor(torch.randn(20, 20), [16, 16]), block, BLOCK=16)

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    print(hashlib.sha256(out.numpy().tobytes() + block.numpy().tobytes()).hexdigest(), torch.rand(1).item())


main()
