"""Compiles cases to PTX with Triton, so that the emulator can be checked on code that Tilescope did not generate.

    triton_ptx.py TARGET OUTPUT_FOLDER CASE_FOLDER...

Writes OUTPUT_FOLDER/CASE.json with `asm`, `threads` and `shared_bytes`, or with `error` if Triton refuses the case.
A case whose file is already there is left alone.
"""

import json
import sys
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend


def compile_case(case: Path, capability: int) -> dict[str, object]:
    launch = json.loads((case / "launch.json").read_text())
    options = {key: launch[key] for key in ("num_warps", "num_stages")}
    try:
        kernel = triton.compile(str(case / "kernel.ttir"), target=GPUTarget("cuda", capability, 32), options=options)
    except RuntimeError as error:
        return {"error": str(error)}
    return {"asm": kernel.asm["ptx"], "threads": kernel.metadata.num_warps * 32, "shared_bytes": kernel.metadata.shared}


def main() -> None:
    target, output, *cases = sys.argv[1:]
    Path(output).mkdir(parents=True, exist_ok=True)
    # Only the text is wanted, and ptxas would take half of the time. The cache must not keep these empty binaries.
    CUDABackend.make_cubin = lambda *_: b""
    triton.knobs.cache.dir = str(Path(output) / "triton-cache")
    for case in map(Path, cases):
        result = Path(output) / f"{case.name}.json"
        if not result.exists():
            result.write_text(json.dumps(compile_case(case, int(target.removeprefix("sm_")))))


if __name__ == "__main__":
    main()
