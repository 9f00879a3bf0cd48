"""A pytest plugin that notes how each test ends, and whose builds it launched.

Under pytest-xdist, `$OUTCOMES_LOG/PID.jsonl` gets a line for each test that was not skipped. `$OUTCOMES_ONLY` may name a
file that lists the tests to keep, and `$OUTCOMES_SHARE` keeps one test in that many.
"""

import json
import linecache
import os
import zlib
from pathlib import Path
from typing import Any

import torch
from triton.compiler.compiler import CompiledKernel

launch_metadata = CompiledKernel.launch_metadata
# Whose code the current test has launched: "tilescope" or "triton".
builders: set[str] = set()


def noted_launch(self: Any, *arguments: Any) -> Any:
    builders.add("tilescope" if hasattr(self.metadata, "tilescope") else "triton")
    return launch_metadata(self, *arguments)


CompiledKernel.launch_metadata = noted_launch


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if only := os.environ.get("OUTCOMES_ONLY"):
        wanted = set(Path(only).read_text().splitlines())
        items[:] = [item for item in items if item.nodeid in wanted]
    # Slow tests stand together in the files. A fixed shuffle spreads them over the workers.
    items.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))
    items[:] = items[:: int(os.environ.get("OUTCOMES_SHARE", 1))]


def pytest_runtest_setup() -> None:
    builders.clear()


def pytest_runtest_logreport(report: Any) -> None:
    if report.when != "call" or report.skipped or "PYTEST_XDIST_WORKER" not in os.environ:
        return
    row = {"test": report.nodeid, "passed": report.passed, "by": sorted(builders)}
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        row["why"] = (crash.message if crash else str(report.longrepr))[:500]
        row["statement"] = linecache.getline(str(crash.path), crash.lineno).strip() if crash else ""
    with open(Path(os.environ["OUTCOMES_LOG"], f"{os.getpid()}.jsonl"), "a") as log:
        print(json.dumps(row), file=log)
    if report.failed:
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(1)  # The context is lost; xdist starts another worker.
