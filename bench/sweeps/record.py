#!/usr/bin/env python3
"""Times Triton's build of every configuration of some sweeps, on one NVIDIA GPU.

    record.py --out FOLDER [SWEEP...]

It writes SWEEP.tsv for each sweep that the folder lacks. A time is the median of CUDA-event timings with L2 flushed.
Needs torch and triton.
"""

import argparse
import functools
import importlib.util
import multiprocessing
import os
import statistics
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from cases import SWEEPS, Buffer, Sweep
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.errors import OutOfResources

SAMPLES = 15
FLUSH_BYTES = 256 << 20
# Keeps the GPU busy while the launches are queued, so that no timing waits for Python.
HEAD_START_CYCLES = 3_000_000


@functools.cache
def module_of(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"{path.parent.name}_{path.stem}", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def constants_of(sweep: Sweep, configuration: dict[str, int]) -> dict[str, Any]:
    fixed = {name: eval(value["python"], {"tl": tl}) if isinstance(value, dict) else value
             for name, value in sweep.fixed.items()}
    return fixed | {name: configuration[name] for name in sweep.varied}


def build(sweep: Sweep, configuration: dict[str, int], capability: int) -> Any:
    kernel = getattr(module_of(sweep.file), sweep.kernel)
    types = sweep.signature()
    signature = {name: types.get(name, "constexpr") for name in kernel.arg_names}
    hints = {(kernel.arg_names.index(name),): [["tt.divisibility", 16]] for name in sweep.divisible_by_16()}
    source = ASTSource(kernel, signature, constants_of(sweep, configuration), hints)
    options = {name: configuration[name] for name in ("num_warps", "num_stages")}
    return triton.compile(source, target=GPUTarget("cuda", capability, 32), options=options)


def fill_cache(name: str, configuration: dict[str, int], capability: int) -> None:
    build(SWEEPS[name], configuration, capability)


def make_argument(value: Buffer | float) -> Any:
    import torch

    if not isinstance(value, Buffer):
        return value
    dtype = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f8E4M3FN": torch.float8_e4m3fn,
             "i8": torch.int8, "i32": torch.int32}[value.dtype]
    if dtype.is_floating_point:
        return torch.randn(value.len, device="cuda").to(dtype)
    return torch.randint(value.below or 1, (value.len,), dtype=dtype, device="cuda")


def median_us(launch: Any) -> float:
    import torch

    flush = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(SAMPLES)]
    launch()
    torch.cuda._sleep(HEAD_START_CYCLES)
    for start, end in events:
        flush.zero_()
        start.record()
        launch()
        end.record()
    torch.cuda.synchronize()
    return 1000 * statistics.median(start.elapsed_time(end) for start, end in events)


def measure(sweep: Sweep, configuration: dict[str, int], arguments: dict[str, Any], capability: int) -> list[Any]:
    kernel = build(sweep, configuration, capability)
    values = arguments | constants_of(sweep, configuration)
    in_order = [values[name] for name in kernel.src.fn.arg_names]
    try:
        us = median_us(functools.partial(kernel[sweep.grid_for(configuration)], *in_order))
    except OutOfResources:
        return ["does not fit", "", "", kernel.metadata.shared]
    return [f"{us:.1f}", kernel.n_regs, kernel.n_spills, kernel.metadata.shared]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--capability", type=int, default=90)
    parser.add_argument("sweeps", nargs="*", default=list(SWEEPS))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    names = [name for name in options.sweeps if not (options.out / f"{name}.tsv").exists()]

    # The workers are forked before this process touches the GPU, and compile while it times.
    with multiprocessing.get_context("fork").Pool(max(len(os.sched_getaffinity(0)) - 1, 1)) as pool:
        jobs = {name: [pool.apply_async(fill_cache, (name, one, options.capability)) for one in SWEEPS[name].configurations()]
                for name in names}
        import torch

        triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
        for name in names:
            sweep = SWEEPS[name]
            arguments = {key: make_argument(value) for key, value in sweep.arguments.items()}
            with (options.out / f"{name}.tsv").open("w", buffering=1) as table:
                print(*sweep.varied, "num_warps", "num_stages", "us", "registers", "spill_words", "shared_bytes", sep="\t", file=table)
                for configuration, job in zip(sweep.configurations(), jobs[name], strict=True):
                    job.get()
                    print(*configuration.values(), *measure(sweep, configuration, arguments, options.capability), sep="\t", file=table)
            print(f"{name}: done on {torch.cuda.get_device_name()}, with Triton {triton.__version__}", flush=True)


if __name__ == "__main__":
    main()
