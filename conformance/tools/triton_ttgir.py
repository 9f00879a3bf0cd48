"""Takes kernels as far as Triton's TritonGPU IR and its allocation of shared memory, with no GPU.

    triton_ttgir.py TARGET CACHE_FOLDER < jobs.json

A job has `source` and Triton's `options`. Prints a list with, for each, either `compiled` or `refused`.
"""

import hashlib
import json
import os
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any


class AllocatedError(Exception):
    """Ends Triton's lowering to LLVM once the buffers have their places. The rest would take ten times as long."""


def stop_after(passes: Any, name: str) -> None:
    add_pass = getattr(passes, name)

    def add_and_stop(manager: Any, *arguments: object) -> None:
        add_pass(manager, *arguments)
        raise AllocatedError(manager)

    setattr(passes, name, add_and_stop)


def gpu_target(target: str) -> Any:
    from triton.backends.compiler import GPUTarget

    if target.startswith("sm_"):
        return GPUTarget("cuda", int(target.removeprefix("sm_")), 32)
    return GPUTarget("hip", target, 64 if target.startswith("gfx9") else 32)


def compile_job(target: str, job: dict[str, Any]) -> dict[str, object]:
    from triton._C.libtriton import amd, ir, nvidia
    from triton.compiler.compiler import Language, make_backend

    stop_after(nvidia.passes.ttnvgpuir, "add_allocate_tensor_memory")
    stop_after(amd.passes.ttgpuir, "add_allocate_shared_memory")
    backend = make_backend(gpu_target(target))
    options = backend.parse_options(job["options"])
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, Language.TRITON)
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)

    source = job["source"]
    if not version("triton").startswith("3.6"):
        # Later releases do not read these as 3.6 wrote them.
        source = re.sub(r" evictionPolicy = \w+", "", source)
        source = re.sub(r"<tensor<([^<>]*)>>", r"<\1>", source) if "make_tensor_ptr" not in source else source
    with tempfile.NamedTemporaryFile("w", suffix=".ttir") as file:
        file.write(source)
        file.flush()
        module = ir.parse_mlir_module(file.name, context)
    module.context = context

    module = stages["ttgir"](stages["ttir"](module, {}), {})
    ttgir = str(module)
    try:
        stages["llir"](module, {})
    except AllocatedError as stopped:
        stopped.args[0].run(module, "allocate")
    return {"ttgir": ttgir, "allocated": str(module), "shared_bytes": module.get_int_attr("ttg.shared")}


def compile_apart(target: str, job: dict[str, Any], entry: Path) -> None:
    """Writes the job's outcome to `entry`, from a process of its own, since Triton may abort."""
    unfinished = entry.with_suffix(f".{os.getpid()}")
    unfinished.write_text(json.dumps({"refused": "Triton aborted"}))
    child = os.fork()
    if child == 0:
        try:
            unfinished.write_text(json.dumps({"compiled": compile_job(target, job)}))
        except RuntimeError as error:
            unfinished.write_text(json.dumps({"refused": str(error)}))
        os._exit(0)
    os.waitpid(child, 0)
    unfinished.replace(entry)


def cached(target: str, job: dict[str, Any], cache: Path) -> object:
    key = json.dumps([version("triton"), target, job], sort_keys=True)
    entry = cache / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    if not entry.exists():
        # Importing Triton takes longer than a whole run from the cache.
        import triton  # noqa: F401

        compile_apart(target, job, entry)
    outcome = json.loads(entry.read_text())
    outcome.get("compiled", {})["version"] = version("triton")
    return outcome


def main() -> None:
    target, cache = sys.argv[1], Path(sys.argv[2])
    cache.mkdir(parents=True, exist_ok=True)
    json.dump([cached(target, job, cache) for job in json.load(sys.stdin)], sys.stdout)


if __name__ == "__main__":
    main()
