"""Compiles kernels to AMDGCN with Triton, so that the emulator can be checked on code that Tilescope did not generate.

    triton_amdgcn.py TARGET CACHE_FOLDER < jobs.json

A job has `source`, in Triton IR or TritonGPU IR, and Triton's `options`.
Prints a list with the `asm`, `threads` and `shared_bytes` of each.
"""

import hashlib
import json
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any


def compile_job(target: str, job: dict[str, Any]) -> dict[str, object]:
    # Importing Triton takes longer than a whole run from the cache.
    import triton
    from triton.backends.amd.compiler import HIPBackend
    from triton.backends.compiler import GPUTarget

    lanes = 64 if target.startswith("gfx9") else 32
    # Only the text is wanted. No lasting cache may keep the empty binaries.
    HIPBackend.make_hsaco = lambda *_: b""
    with tempfile.TemporaryDirectory() as scratch:
        triton.knobs.cache.dir = scratch
        source = Path(scratch, "kernel.ttgir" if "ttg.target" in job["source"] else "kernel.ttir")
        source.write_text(job["source"])
        kernel = triton.compile(str(source), target=GPUTarget("hip", target, lanes), options=job["options"])
        metadata = kernel.metadata
        return {"asm": kernel.asm["amdgcn"], "threads": metadata.num_warps * lanes, "shared_bytes": metadata.shared}


def cached(target: str, job: dict[str, Any], cache: Path) -> object:
    key = json.dumps([version("triton"), Path(__file__).read_text(), target, job], sort_keys=True)
    entry = cache / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    if not entry.exists():
        with tempfile.NamedTemporaryFile("w", dir=cache, delete=False) as unfinished:
            json.dump(compile_job(target, job), unfinished)
        Path(unfinished.name).replace(entry)
    return json.loads(entry.read_text())


def main() -> None:
    target, cache = sys.argv[1], Path(sys.argv[2])
    cache.mkdir(parents=True, exist_ok=True)
    json.dump([cached(target, job, cache) for job in json.load(sys.stdin)], sys.stdout)


if __name__ == "__main__":
    main()
