"""Checks `record`, `exec`, `--triton` and `prune` on a Hopper GPU, each with empty caches. Exits 1 if any check fails.

Needs PyTorch, Triton and liger-kernel.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
# One unit in the last place of bf16, in which the block computes.
LOSS_TOLERANCE = 2**-8
TOP_K = "4"


class Checks:
    def __init__(self, tilescope: Path, out: Path) -> None:
        self.tilescope = tilescope
        self.out = out

    def run(self, *command: str | Path) -> str:
        with tempfile.TemporaryDirectory() as caches:
            variables = os.environ | {"TRITON_CACHE_DIR": f"{caches}/triton", "TORCHINDUCTOR_CACHE_DIR": f"{caches}/torch"}
            ran = subprocess.run(command, env=variables, capture_output=True, text=True)
        for line in ran.stderr.splitlines():
            if line.startswith("tilescope: "):
                print(line)
        if ran.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))}\n{ran.stdout[-1000:]}{ran.stderr[-2500:]}")
        return ran.stdout

    def replays(self, program: str, *arguments: str) -> bool:
        folder = self.out / program.removesuffix(".py")
        self.run(self.tilescope, "record", "--out", folder, "--tensors", "--", sys.executable, HERE / program, *arguments)
        cases = sorted(folder.iterdir())
        kernels = [kernel for case in cases for kernel in (case, case / "kernel.py")]
        with ThreadPoolExecutor(4) as pool:
            verdicts = list(pool.map(self.replay, kernels))
        print(f"{program}: of {len(cases)} kernels, {sum(verdicts[::2])} replay from IR and {sum(verdicts[1::2])} from Python")
        return all(verdicts) and bool(cases)

    def replay(self, kernel: Path) -> bool:
        command: list[str | Path] = [self.tilescope, "run", kernel, "--device", "gpu", "--no-timing", "--json"]
        report = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)
        if not report.get("replay", {}).get("agrees"):
            print(kernel, report.get("replay") or report.get("error") or report.get("notes"))
            return False
        return True

    def losses(self, *prefix: str | Path) -> list[float]:
        return json.loads(self.run(*prefix, sys.executable, HERE / "transformer.py", "20"))

    def follows_losses(self) -> bool:
        disagreements = self.out / "disagreements"
        strict = [self.tilescope, "exec", "--strict"]
        with ThreadPoolExecutor() as pool:
            prefixes: list[list] = [[], [*strict, "--"], [*strict, "--check", disagreements, "--"]]
            theirs, ours, checked = pool.map(lambda prefix: self.losses(*prefix), prefixes)
        error = max(abs(got / wanted - 1) for got, wanted in zip(ours + checked, theirs + theirs, strict=True))
        print(f"losses go from {theirs[0]:.4f} to {theirs[-1]:.4f}, and ours are within {error:.1e} of them")
        return error < LOSS_TOLERANCE and not disagreements.exists()

    def times_both(self) -> bool:
        case = HERE.parents[1] / "bench/kernels/matmul-f16"
        report = json.loads(self.run(self.tilescope, "run", case, "--device", "gpu", "--json", "--triton", sys.executable))
        theirs = report["triton"]
        print(f"matmul-f16: {report['timing']['median_us']:.1f} us, and Triton's {theirs['timing']['median_us']:.1f} us")
        return theirs["comparison"]["agrees"]

    def tunes_sooner(self) -> bool:
        program: list[str | Path] = [sys.executable, HERE / "autotune.py"]
        strict: list[str | Path] = [self.tilescope, "exec", "--strict", "--"]
        seconds = []
        for name, command in ("Triton", program), ("exec", strict + program), ("prune", [*strict, *program, TOP_K]):
            found = json.loads(self.run(*command))
            print(f"autotuning with {name}: {found}")
            seconds.append(found["seconds"])
        return seconds[1] <= seconds[0] / 2 and seconds[2] <= seconds[0] / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilescope", required=True, type=Path)
    parser.add_argument("--out", required=True, type=Path, help="an empty folder, for the recordings")
    parser.add_argument("parts", nargs="*", default=["results", "times"], help="results, times, or by default both")
    options = parser.parse_args()
    checks = Checks(options.tilescope.resolve(), options.out.resolve())

    outcomes = []
    if "results" in options.parts:
        with ThreadPoolExecutor() as pool:
            outcomes.append(pool.submit(checks.replays, "transformer.py", "3"))
            outcomes.append(pool.submit(checks.replays, "liger.py"))
            outcomes.append(pool.submit(checks.follows_losses))
    if "times" in options.parts:
        with ThreadPoolExecutor(1) as pool:
            outcomes += [pool.submit(checks.times_both), pool.submit(checks.tunes_sooner)]
    for error in filter(None, (outcome.exception() for outcome in outcomes)):
        print(f"failed: {error!r}".replace("\\n", "\n"))
    sys.exit(not all(not outcome.exception() and outcome.result() for outcome in outcomes))


if __name__ == "__main__":
    main()
