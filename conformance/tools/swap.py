"""A pytest plugin that makes Triton 3.6 run Tilescope's code: every kernel's cubin comes from `$TILESCOPE compile`.

Triton's own stages still run, so tests that read its IR or PTX are unaffected. Kernels with clusters or host-made
descriptors are left to Triton. Under pytest-xdist, `$SWAP_LOG/PID.jsonl` gets a line for each test that was not skipped.
`$SWAP_ONLY` may name a file that lists the tests to keep. Use an empty TRITON_CACHE_DIR.
"""

import json
import os
import subprocess
import zlib
from pathlib import Path
from typing import Any

import torch
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler.compiler import CompiledKernel

add_stages = CUDABackend.add_stages
launch_metadata = CompiledKernel.launch_metadata
# Whose code the current test has launched: "tilescope", "triton" or "refused".
builders: set[str] = set()


class Refused(Exception):
    """Tilescope did not compile a kernel."""


def compile_with_tilescope(ttir: str, options: Any) -> dict[str, Any]:
    command = [os.environ["TILESCOPE"], "compile", "-", "--target", "sm_90", "--emit", "json"]
    command += ["--num-warps", str(options.num_warps), "--num-stages", str(max(options.num_stages, 1))]
    built = subprocess.run(command, input=ttir, capture_output=True, text=True, timeout=60)
    report = json.loads(built.stdout or "{}")
    if built.returncode:
        builders.add("refused")
        errors = [found["message"] for found in report.get("diagnostics", []) if found["severity"] == "error"]
        raise Refused(errors[0] if errors else built.stderr[:300])
    return report


def swapped_stages(self: Any, stages: dict[str, Any], options: Any, language: Any) -> None:
    add_stages(self, stages, options, language)
    if "ttir" not in stages:
        return
    make_ttir, make_cubin = stages["ttir"], stages["cubin"]
    texts: list[str] = []

    def ttir(source: Any, metadata: dict[str, Any]) -> Any:
        module = make_ttir(source, metadata)
        texts.append(str(module))
        return module

    def cubin(ptx: str, metadata: dict[str, Any]) -> bytes:
        if not texts or options.num_ctas > 1 or metadata.get("tensordesc_meta"):
            return make_cubin(ptx, metadata)
        ours = compile_with_tilescope(texts[-1], options)
        metadata.update(swap="tilescope", shared=ours["shared_bytes"], name=ours["entry"])
        metadata["num_warps"] = ours["threads"] // 32
        return make_cubin(ours["asm"], metadata)

    stages.update(ttir=ttir, cubin=cubin)


def noted_launch(self: Any, *arguments: Any) -> Any:
    builders.add(getattr(self.metadata, "swap", "triton"))
    return launch_metadata(self, *arguments)


if os.environ.get("TILESCOPE"):
    CUDABackend.add_stages = swapped_stages
    CompiledKernel.launch_metadata = noted_launch


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if only := os.environ.get("SWAP_ONLY"):
        wanted = set(Path(only).read_text().splitlines())
        items[:] = [item for item in items if item.nodeid in wanted]
    # Slow tests stand together in the files. A fixed shuffle spreads them over the workers.
    items.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))


def pytest_runtest_setup() -> None:
    builders.clear()


def pytest_runtest_logreport(report: Any) -> None:
    if report.when != "call" or report.skipped or "PYTEST_XDIST_WORKER" not in os.environ:
        return
    row = {"test": report.nodeid, "passed": report.passed, "by": sorted(builders)}
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        row["why"] = (crash.message if crash else str(report.longrepr))[:500]
    with open(Path(os.environ["SWAP_LOG"], f"{os.getpid()}.jsonl"), "a") as log:
        print(json.dumps(row), file=log)
    if report.failed:
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(1)  # The context is lost; xdist starts another worker.
