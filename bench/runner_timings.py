#!/usr/bin/env python3
"""On an NVIDIA GPU: holds the runner's timings to vs_triton.py's, and shows that a failed job costs the next nothing.

    vs_triton.py --tilescope BINARY CASE_FOLDER... | tee TABLE
    runner_timings.py --tilescope BINARY TABLE

Each benchmark that took over 100 us in TABLE is run five times through a daemon. Nothing else may use the GPU.
"""

import argparse
import json
import os
import re
import secrets
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
REPEATS = 5
SHORTEST_US = 100


def run(command: list[str], kernel: Path, launch: Path, *flags: str) -> dict[str, Any]:
    """The job's report, or else its error."""
    done = subprocess.run(
        [*command, kernel, "--launch", launch, "--json", *flags], capture_output=True, text=True, check=False
    )
    return json.loads(done.stdout) if done.returncode == 0 else {"error": " ".join((done.stdout + done.stderr).split())}


def show_failures(command: list[str]) -> None:
    kernels = ROOT / "cli/tests/kernels"
    good = kernels / "scale.ttir", kernels / "scale.json"
    too_wide = json.loads(good[1].read_text()) | {"grid": [4_000_000]}
    # Two billion dependent steps: several seconds, and finite.
    too_long = {"grid": [1], "args": [{"buffer": "x"}, 2_000_000_000], "buffers": {"x": {"dtype": "i32", "len": 1}}}
    for kernel, launch in (good[0], too_wide), (kernels / "slow.ttir", too_long):
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(launch, file)
            file.flush()
            print(f"{kernel.name}: {run(command, kernel, Path(file.name), '--time-limit', '2.5').get('error', 'ran')}")
        print(f"the job after it: {run(command, *good, '--check').get('error', 'ran')}", flush=True)


def compare(command: list[str], expected: dict[str, float]) -> None:
    gaps, spans = [], []
    for name, theirs in expected.items():
        case = ROOT / "bench/kernels" / name
        times = [
            run(command, case / "kernel.ttir", case / "launch.json")["timing"]["median_us"] for _ in range(REPEATS)
        ]
        gaps.append(max(abs(time / theirs - 1) for time in times))
        spans.append(max(times) / min(times) - 1)
        listed = " ".join(f"{time:7.1f}" for time in times)
        print(
            f"{name:26} vs_triton {theirs:7.1f}  runner {listed}  gap {gaps[-1]:.1%}  span {spans[-1]:.1%}", flush=True
        )
    print(
        f"{len(gaps)} benchmarks: every run is within {max(gaps):.1%} of vs_triton.py; repeats span {max(spans):.1%} at most"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tilescope", required=True)
    parser.add_argument("table", type=Path)
    options = parser.parse_args()
    rows = re.findall(r"^(\S+) +triton .* tilescope +([\d.]+) us", options.table.read_text(), re.MULTILINE)
    os.environ["TILESCOPE_TOKEN"] = secrets.token_hex()
    serve = [options.tilescope, "serve", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as daemon:
        assert daemon.stdout
        try:
            command = [options.tilescope, "run", "--device", daemon.stdout.readline().strip()]
            show_failures(command)
            compare(command, {name: float(time) for name, time in rows if float(time) > SHORTEST_US})
        finally:
            daemon.terminate()


if __name__ == "__main__":
    main()
