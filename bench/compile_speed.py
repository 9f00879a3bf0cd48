#!/usr/bin/env python3
"""Times `tilescope compile` beside Triton, from IR to assembly, and shows how it scales. Needs no GPU.

    compile_speed.py --tilescope BINARY [--longest CASE_FOLDER] CASE_FOLDER...

Tilescope's time is that of the whole command with JSON output: the best of nine. Triton's comes from
triton_compile_time.py and leaves out the start of its process, so the speed is also given with the time of
`tilescope --version` taken off ours. With --longest, that kernel is also compiled ten times over as one.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGETS = ("sm_90", "gfx942")
COPIES = 10


def milliseconds(command: list[str]) -> float:
    times = []
    for _ in range(9):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return min(times) * 1000


def measure(tilescope: str, kernel: Path, launch: Path, target: str) -> tuple[float, float]:
    """Milliseconds, and peak megabytes."""
    command = [tilescope, "compile", str(kernel), "--launch", str(launch), "--target", target, "--emit", "json"]
    # A child forked from here would count this process's memory as its own.
    timed = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, check=True)
    return milliseconds(command), int(timed.stderr.split()[-1]) / 1024


def repeated(source: str) -> str:
    """A kernel that runs the given one COPIES times, with pointers moved so that the copies share no addresses."""
    header = re.search(r"tt\.func public @(\w+)\((.*)\) attributes", source)
    assert header
    parameters = re.findall(r"(%\w+): (!tt\.ptr<\w+>|\w+)( \{[^}]*\})?", header[2])
    types = ", ".join(ty for _, ty, _ in parameters)
    lines = [f"tt.func public @repeated({', '.join(f'{name}: {ty}{hint}' for name, ty, hint in parameters)}) {{"]
    for copy in range(COPIES):
        lines.append(f"%offset{copy} = arith.constant {copy * 1024} : i32")
        for name, ty, _ in parameters:
            if "ptr" in ty:
                lines.append(f"{name}.{copy} = tt.addptr {name}, %offset{copy} : {ty}, i32")
        arguments = ", ".join(f"{name}.{copy}" if "ptr" in ty else name for name, ty, _ in parameters)
        lines.append(f"tt.call @{header[1]}({arguments}) : ({types}) -> ()")
    return source.replace("tt.func public", "\n".join([*lines, "tt.return", "}", "tt.func private"]), 1)


def compare(tilescope: str, cases: list[Path], target: str) -> None:
    script = Path(__file__).with_name("triton_compile_time.py")
    output = subprocess.run([sys.executable, script, target, *cases], capture_output=True, text=True, check=True).stdout
    ratios, once_started, most = [], [], 0.0
    for case, line in zip(cases, output.splitlines(), strict=True):
        theirs = float(line.split()[1])
        ours, megabytes = measure(tilescope, case / "kernel.ttir", case / "launch.json", target)
        ratios.append(theirs / ours)
        once_started.append(theirs / (ours - milliseconds([tilescope, "--version"])))
        most = max(most, megabytes)
        print(f"{target:7} {case.name:26} triton {theirs:8.1f} ms  tilescope {ours:6.2f} ms  {ratios[-1]:5.0f}x")
    whole, started = map(statistics.geometric_mean, (ratios, once_started))
    print(f"{target}: geomean {whole:.1f}x, or {started:.1f}x less the start; at most {most:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tilescope", required=True)
    parser.add_argument("--longest", type=Path)
    parser.add_argument("cases", nargs="*", type=Path)
    options = parser.parse_args()
    cases = [case for case in options.cases if (case / "launch.json").exists()]
    for target in TARGETS if cases else ():
        compare(options.tilescope, cases, target)
    for target in TARGETS if options.longest else ():
        kernel, launch = options.longest / "kernel.ttir", options.longest / "launch.json"
        with tempfile.TemporaryDirectory() as folder:
            long = Path(folder) / "long.ttir"
            long.write_text(repeated(kernel.read_text()))
            (time_1, memory_1), (time_n, memory_n) = (measure(options.tilescope, k, launch, target) for k in (kernel, long))
        print(f"{target}: {COPIES} copies take {time_n / time_1:.1f}x the time and {memory_n / memory_1:.1f}x the memory")


if __name__ == "__main__":
    main()
