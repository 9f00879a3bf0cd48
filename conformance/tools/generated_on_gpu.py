#!/usr/bin/env python3
"""Runs generated kernels on an NVIDIA GPU under each assembler, and compares them exactly with the interpreter.

By default the assemblers are the two that the installed Triton ships, and the driver. Exits 1 if any kernel differs.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

# A fault loses a process its GPU, and with it the rest of its batch.
BATCH = 100


def default_assemblers() -> list[str]:
    triton = find_spec("triton")
    if triton is None or triton.origin is None:
        sys.exit("Triton is not installed: name each ptxas with --assembler")
    folder = Path(triton.origin).parent / "backends/nvidia/bin"
    return [*map(str, sorted(folder.glob("ptxas*"))), "driver"]


def describe(assembler: str) -> str:
    if assembler == "driver":
        return "the driver"
    banner = subprocess.run([assembler, "--version"], capture_output=True, text=True, check=True).stdout
    return "ptxas " + re.findall(r"V(\d[\d.]+)", banner)[0]


def run_batch(options: argparse.Namespace, assembler: str, first_seed: int) -> int:
    """Prints each failure, and gives the number that passed."""
    count = min(BATCH, options.seed + options.count - first_seed)
    command = [options.conformance, "random", "--target", options.target, "--gpu", assembler]
    command += ["--seed", str(first_seed), "--count", str(count)]
    # The driver's cache would only fill with kernels that are never loaded again.
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CUDA_CACHE_DISABLE": "1"})
    tally = re.search(r"^(\d+) of \d+ passed\n", ran.stdout, re.MULTILINE)
    print(ran.stdout[: tally.start()] if tally else ran.stdout + ran.stderr, end="", flush=True)
    return int(tally[1]) if tally else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--conformance", required=True, help="the tilescope-conformance binary")
    parser.add_argument("--assembler", action="append", help="the path of a ptxas, or `driver`")
    parser.add_argument("--target", default="sm_90")
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    all_agree = True
    for assembler in options.assembler or default_assemblers():
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            seeds = range(options.seed, options.seed + options.count, BATCH)
            batches = [pool.submit(run_batch, options, assembler, seed) for seed in seeds]
            passed = sum(batch.result() for batch in batches)
        print(f"{describe(assembler)}: {passed} of {options.count} agree with the interpreter", flush=True)
        all_agree &= passed == options.count
    sys.exit(not all_agree)


if __name__ == "__main__":
    main()
