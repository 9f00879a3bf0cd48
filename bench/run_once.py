#!/usr/bin/env python3
"""Launches Tilescope's kernel for each case once, in this one process, for a tool that wraps it:

    compute-sanitizer --tool racecheck python3 run_once.py --tilescope BINARY CASE_FOLDER...

Set PYTORCH_NO_CUDA_MEMORY_CACHING=1, so that each buffer is an allocation whose bounds memcheck knows.
"""

import argparse
import json
import subprocess
from pathlib import Path

import torch
import vs_triton


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tilescope", required=True)
    parser.add_argument("--target", default="sm_90")
    parser.add_argument("cases", nargs="+", type=Path)
    options = parser.parse_args()
    cases = [case for case in options.cases if (case / "launch.json").exists()]
    for case in cases:
        launch = json.loads((case / "launch.json").read_text())
        command = [options.tilescope, "compile", case / "kernel.ttir", "--launch", case / "launch.json"]
        built = subprocess.run([*command, "--target", options.target, "--emit", "json"], capture_output=True, check=True)
        kernel = json.loads(built.stdout)
        buffers = {name: vs_triton.make_buffer(case, name, spec) for name, spec in launch["buffers"].items()}
        build = vs_triton.Build(kernel["asm"].encode(), kernel["entry"], kernel["threads"], kernel["shared_bytes"])
        vs_triton.launcher(build, launch, kernel["parameters"], buffers)()
        torch.cuda.synchronize()
    print(f"{len(cases)} kernels ran")


if __name__ == "__main__":
    main()
