#!/usr/bin/env python3
"""On an NVIDIA GPU: holds the runner's timings to vs_triton.py's, and shows that a failed job costs the next nothing.

    for run in 1 2 3; do vs_triton.py --tilescope BINARY CASE_FOLDER...; done | tee TABLE
    runner_timings.py --tilescope BINARY TABLE

Each benchmark that took over 100 us in TABLE is run five times through a daemon. Nothing else may use the GPU.
At the power limit vs_triton.py's own times vary, so a benchmark that TABLE lists several times is held to their median.
"""

import argparse
import json
import os
import re
import secrets
import subprocess
import tempfile
from pathlib import Path
from statistics import median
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


def span(times: list[float]) -> float:
    return max(times) / min(times) - 1


def gap(times: list[float], references: list[float]) -> float:
    return max(abs(time / reference - 1) for time in times for reference in references)


def compare(command: list[str], expected: dict[str, list[float]]) -> None:
    gaps, spans = [], []
    for name, theirs in expected.items():
        case = ROOT / "bench/kernels" / name
        times = [
            run(command, case / "kernel.ttir", case / "launch.json")["timing"]["median_us"] for _ in range(REPEATS)
        ]
        gaps.append(gap(times, [median(theirs)]))
        spans.append(span(times))
        listed = " ".join(f"{time:6.1f}" for time in times)
        print(
            f"{name:25} vs_triton {median(theirs):6.1f} span {span(theirs):.1%}  runner {listed} span {spans[-1]:.1%}"
            f"  gap {gaps[-1]:.1%}, to its furthest run {gap(times, theirs):.1%}",
            flush=True,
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
    expected = {name: [float(time) for other, time in rows if other == name] for name, _ in rows}
    os.environ["TILESCOPE_TOKEN"] = secrets.token_hex()
    serve = [options.tilescope, "serve", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as daemon:
        assert daemon.stdout
        try:
            command = [options.tilescope, "run", "--device", daemon.stdout.readline().strip()]
            show_failures(command)
            compare(command, {name: times for name, times in expected.items() if median(times) > SHORTEST_US})
        finally:
            daemon.terminate()


if __name__ == "__main__":
    main()
