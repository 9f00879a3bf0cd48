"""Compiles cases to PTX with Triton, so that the emulator can be checked on code that Tilescope did not generate.

    triton_ptx.py TARGET CASE_FOLDER...

Writes triton.json in each folder, with either `compiled` or `refused`.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend


def compile_case(case: Path, capability: int, scratch: Path) -> dict[str, object]:
    launch = json.loads((case / "launch.json").read_text())
    options = {key: launch[key] for key in ("num_warps", "num_stages")}
    text = (case / "kernel.ttir").read_text()
    if not triton.__version__.startswith("3.6"):
        # Later releases do not read this hint, or a descriptor's type, as 3.6 wrote them.
        text = re.sub(r" evictionPolicy = \w+", "", text)
        text = re.sub(r"<tensor<([^<>]*)>>", r"<\1>", text) if "tensordesc" in text else text
    source = scratch / "kernel.ttir"
    source.write_text(text)
    try:
        kernel = triton.compile(str(source), target=GPUTarget("cuda", capability, 32), options=options)
    except RuntimeError as error:
        return {"refused": str(error)}
    compiled = {
        "asm": kernel.asm["ptx"],
        "threads": kernel.metadata.num_warps * 32,
        "shared_bytes": kernel.metadata.shared,
        "scratch_bytes": kernel.metadata.global_scratch_size,
    }
    return {"compiled": compiled}


def main() -> None:
    target, *cases = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        # Only the text is wanted, and ptxas would take half of the time. No lasting cache may keep the empty binaries.
        CUDABackend.make_cubin = lambda *_: b""
        triton.knobs.cache.dir = scratch
        for case in map(Path, cases):
            result = compile_case(case, int(target.removeprefix("sm_")), Path(scratch))
            (case / "triton.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
