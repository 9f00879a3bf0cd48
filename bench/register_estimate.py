#!/usr/bin/env python3
"""Compares the registers that Tilescope estimates for sm_90 with those that ptxas allocates. Needs no GPU.

register_estimate.py --tilescope BINARY --ptxas PTXAS CASE_FOLDER...
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path


def number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    assert found, text
    return int(found[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tilescope", required=True)
    parser.add_argument("--ptxas", required=True)
    parser.add_argument("cases", nargs="+", type=Path)
    options = parser.parse_args()
    errors = []
    for case in (case for case in options.cases if (case / "launch.json").exists()):
        command = [options.tilescope, "compile", case / "kernel.ttir", "--launch", case / "launch.json"]
        output = subprocess.run([*command, "--emit", "json"], capture_output=True, text=True, check=True).stdout
        with tempfile.NamedTemporaryFile("w", suffix=".ptx") as ptx:
            ptx.write(json.loads(output)["asm"])
            ptx.flush()
            assemble = [options.ptxas, "-v", "-arch=sm_90a", ptx.name, "-o", os.devnull]
            log = subprocess.run(assemble, capture_output=True, text=True, check=True).stderr
        estimate, actual = number(r"an estimated (\d+) registers", output), number(r"Used (\d+) registers", log)
        errors.append(abs(estimate - actual) / actual)
        print(f"{case.name:26} estimate {estimate:3}  ptxas {actual:3}")
    print(f"off by {statistics.median(errors):.0%} at the median, and {max(errors):.0%} at worst")


if __name__ == "__main__":
    main()
