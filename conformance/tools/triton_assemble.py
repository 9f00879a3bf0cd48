"""Assembles AMDGCN with the LLVM that Triton ships. Needs no GPU.

    triton_assemble.py < jobs.json

A job has `name`, `target` and `asm`. Prints a list with one line for each job that is refused.
"""

import json
import sys

from triton.backends.amd.compiler import assemble_amdgcn


def main() -> None:
    refusals = []
    for job in json.load(sys.stdin):
        try:
            assemble_amdgcn(job["asm"], job["target"], "")
        except RuntimeError as error:
            refusals.append(f"{job['name']} {job['target']}: {' '.join(str(error).split()):.300}")
    json.dump(refusals, sys.stdout)


if __name__ == "__main__":
    main()
