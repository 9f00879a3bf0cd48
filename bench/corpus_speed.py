#!/usr/bin/env python3
"""On an NVIDIA GPU: times corpus kernels beside Triton, on launches scaled up to fill the GPU.

    corpus_speed.py --tilescope BINARY CASE_FOLDER...

A case is scaled by repeating its buffers and multiplying one axis of its grid, and maybe one integer argument.
Every case is timed for which the interpreter shows, at a small factor, that this stays in bounds and that the
added programs write results of their own. Needs what vs_triton.py needs.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from typing import Any

import torch
import triton
import vs_triton
from safetensors.torch import load_file, save_file

TRIAL_FACTOR = 4
FULL_BYTES = 256 << 20
GRID_LIMITS = (1 << 20, 65535, 65535)

Launch = dict[str, Any]
# The axis of the grid, and the position of the argument that grows with it.
Scaling = tuple[int, int | None]


def scaled(launch: Launch, scaling: Scaling, factor: int) -> Launch:
    axis, argument = scaling
    return launch | {
        "grid": [size * factor if at == axis else size for at, size in enumerate(launch["grid"])],
        "args": [value * factor if at == argument else value for at, value in enumerate(launch["args"])],
        "buffers": {name: spec | {"len": spec["len"] * factor} for name, spec in launch["buffers"].items()},
    }


def repeated(buffer: torch.Tensor, factor: int) -> torch.Tensor:
    return buffer.view(torch.uint8).repeat(factor).view(buffer.dtype)


def find_scaling(tilescope: str, case: Path) -> Scaling | None:
    launch = json.loads((case / "launch.json").read_text())
    kernel = case / "kernel.ttir"
    # Only a counted loop is sure to end whatever the data is.
    if "scf.while" in kernel.read_text() or not (case / "data.safetensors").exists():
        return None
    stored = load_file(case / "data.safetensors")
    data = {name: repeated(buffer, TRIAL_FACTOR) for name, buffer in stored.items() if name in launch["buffers"]}
    counts = [at for at, value in enumerate(launch["args"]) if isinstance(value, int) and value > 1]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        save_file(data, folder / "data.safetensors")
        for scaling in [(axis, argument) for argument in [None, *counts[-3:]] for axis in (2, 1, 0)]:
            (folder / "launch.json").write_text(json.dumps(scaled(launch, scaling, TRIAL_FACTOR)))
            run = [tilescope, "run", str(kernel), "--launch", str(folder / "launch.json"), "--device", "interpreter"]
            if subprocess.run([*run, "--save", folder / "out"], capture_output=True, check=False).returncode:
                continue
            after = load_file(folder / "out")
            written = [name for name in launch["buffers"] if f"{name}.expected" in stored]
            lasts = [(name, after[name].view(torch.uint8).chunk(TRIAL_FACTOR)[-1]) for name in written]
            if lasts and all(last.ne(stored[name].view(torch.uint8) if name in stored else 0).any() for name, last in lasts):
                # An argument must not also lengthen each program's own loop.
                if scaling[1] is None or "scf.for" not in kernel.read_text():
                    vs_triton.build_with_triton(case, launch)  # Fills Triton's cache while every core is in use.
                    return scaling
    return None


def measure(tilescope: str, case: Path, scaling: Scaling) -> list[float]:
    launch = json.loads((case / "launch.json").read_text())
    theirs, types = vs_triton.build_with_triton(case, launch)
    ours = vs_triton.build_with_tilescope(tilescope, case, launch)
    small = {name: vs_triton.make_buffer(case, name, spec) for name, spec in launch["buffers"].items()}
    size = sum(buffer.nbytes for buffer in small.values())
    factor = min(FULL_BYTES // size, GRID_LIMITS[scaling[0]] // launch["grid"][scaling[0]])
    buffers = {name: repeated(buffer, factor) for name, buffer in small.items()}
    runs = [vs_triton.launcher(build, scaled(launch, scaling, factor), types, buffers) for build in (theirs, ours)]
    for compiler, run in zip(("Triton", "Tilescope"), runs, strict=True):
        try:
            run()
            torch.cuda.synchronize()
        except RuntimeError as error:
            raise RuntimeError(f"{compiler}'s kernel faulted") from error
    return [triton.testing.do_bench(run, warmup=3, rep=15, return_mode="median") * 1000 for run in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tilescope", required=True)
    parser.add_argument("cases", nargs="+", type=Path)
    options = parser.parse_args()
    cases = [case for case in options.cases if (case / "launch.json").exists()]
    torch.set_num_threads(1)
    with multiprocessing.Pool() as pool:
        scalings = pool.map(partial(find_scaling, options.tilescope), cases, chunksize=1)
    speeds: dict[str, list[float]] = defaultdict(list)
    worker = ProcessPoolExecutor(1)
    for case, scaling in zip(cases, scalings, strict=True):
        if scaling is None:
            continue
        try:
            theirs, ours = worker.submit(measure, options.tilescope, case, scaling).result()
        except (RuntimeError, BrokenProcessPool) as error:
            # A fault spoils the process's CUDA context.
            print(f"{case.name:64} failed: {error!r:.60}", flush=True)
            worker.shutdown()
            worker = ProcessPoolExecutor(1)
            continue
        print(f"{case.name:64} {theirs:8.1f} {ours:8.1f} us {theirs / ours:.2f}x", flush=True)
        for family in (case.name.split("-")[0], "all"):
            speeds[family].append(theirs / ours)
    for family, ratios in sorted(speeds.items()):
        print(f"{family}: {len(ratios)} kernels, geomean {statistics.geometric_mean(ratios):.3f}x, worst {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
