#!/usr/bin/env python3
"""Runs Triton's own language tests on Tilescope's code, on a Hopper GPU.

FOLDER is a checkout of Triton 3.7's source; only python/test and python/triton/_internal_testing.py are read. Each
test that fails is run again on Triton's own code. Exits 1 if any fails only on ours, unless it reads a stage of
Triton's that `tilescope exec` skips, or uses clusters. Needs Triton 3.6, PyTorch and pytest-xdist.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

SUITES = "core standard random conversions libdevice block_pointer tuple pipeliner matmul tensor_descriptor".split()
# Why a test may fail under `exec --strict`, and how that shows.
EXCUSES = {
    "read Triton's own stages": r"Unknown key: '(ttgir|llir)'|^assert .*(ptx|kernel\.asm\[)",
    "use clusters": r"clusters are not supported",
}
# The tests use helpers that are newer than the installed Triton's, so this plugin puts theirs in its place.
HELPERS_PLUGIN = """
import importlib.util, sys, triton
spec = importlib.util.spec_from_file_location("triton._internal_testing", {path!r})
triton._internal_testing = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(triton._internal_testing)
"""


def run_tests(folder: Path, prefix: list[str], settings: dict[str, str]) -> dict[str, dict[str, Any]]:
    """Each test's line from outcomes.py, by its name. A test that killed its worker has failed."""
    with tempfile.TemporaryDirectory() as scratch:
        helpers = str(folder / "python/triton/_internal_testing.py")
        Path(scratch, "newer_helpers.py").write_text(HELPERS_PLUGIN.format(path=helpers))
        search_path = [scratch, *filter(None, [os.environ.get("PYTHONPATH")]), str(Path(__file__).resolve().parent)]
        environment = os.environ | settings
        environment |= {"OUTCOMES_LOG": scratch, "TRITON_CACHE_DIR": f"{scratch}/cache", "OMP_NUM_THREADS": "1"}
        environment["PYTHONPATH"] = os.pathsep.join(search_path)
        command = [*prefix, sys.executable, "-m", "pytest", "-p", "newer_helpers", "-p", "outcomes", "-q", "--tb=no"]
        command += ["-n", "logical", "--max-worker-restart=1000", "--rootdir=."]
        command += [f"unit/language/test_{suite}.py" for suite in SUITES]
        ran = subprocess.run(command, cwd=folder / "python/test", env=environment, capture_output=True, text=True)
        # Any other status means that pytest itself failed, as when it cannot collect a file.
        if ran.returncode not in (0, 1):
            sys.exit(ran.stdout[-3000:] + ran.stderr[-3000:])
        print(ran.stdout.splitlines()[-1], flush=True)
        lines = [line for log in Path(scratch).glob("*.jsonl") for line in log.read_text().splitlines()]
    rows = {row["test"]: row for row in map(json.loads, lines)}
    for test in re.findall(r"^(?:FAILED|ERROR) (.*?)(?: - .*)?$", ran.stdout, re.MULTILINE):
        rows.setdefault(test, {"test": test, "passed": False, "by": [], "why": "it crashed, or could not be set up"})
    return rows


def symptoms(row: dict[str, Any]) -> str:
    """The statement at which a test failed, and then its exception."""
    return f"{row.get('statement', '')}\n{row['why']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tilescope", required=True, type=Path)
    parser.add_argument("--share", default=1, type=int, help="run one test in this many")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    folder = options.folder.resolve()
    if not (folder / "python/test/unit/language").is_dir():
        print(f"skipped: Triton's tests, because {folder} does not hold them")
        return
    strict = [str(options.tilescope.resolve()), "exec", "--strict", "--"]
    ours = run_tests(folder, strict, {"OUTCOMES_SHARE": str(options.share)})
    failed = [test for test, row in ours.items() if not row["passed"]]
    for excuse, pattern in EXCUSES.items():
        others = [test for test in failed if not re.search(pattern, symptoms(ours[test]))]
        print(f"{len(failed) - len(others)} {excuse}")
        statements = Counter(ours[test].get("statement", "") for test in set(failed) - set(others))
        for statement, count in statements.most_common():
            print(f"  {count} at {statement:.90}")
        failed = others
    theirs = {}
    if failed:
        with tempfile.NamedTemporaryFile("w") as wanted:
            Path(wanted.name).write_text("\n".join(failed))
            theirs = run_tests(folder, [], {"OUTCOMES_ONLY": wanted.name})
    only_ours = [test for test in failed if test not in theirs or theirs[test]["passed"]]
    for test in only_ours:
        print(f"{test}: {symptoms(ours[test])}")
    passed = sum(row["passed"] and "tilescope" in row["by"] for row in ours.values())
    print(f"{passed} pass on our code; {len(failed) - len(only_ours)} fail on both; {len(only_ours)} fail only on ours")
    sys.exit(bool(only_ours) or not passed)


if __name__ == "__main__":
    main()
