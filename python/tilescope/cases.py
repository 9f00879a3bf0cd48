"""Writing a case folder. docs/python.md describes the format, which every later release must read."""

import fcntl
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import binary, builds, children, hooks, tensors
from .launches import Tuning
from .sources import PythonFile, plain_function
from .specialization import Specialization

VERSION = 1
RECORDING = "recording.json"
DATA = "data.safetensors"
STAGES = ("ttir", "ttgir", "llir", "ptx", "amdgcn")
GENERATE_IR = Path(__file__).parent / "scripts/generate_ir.py"
LONGEST_NAME = 100
# Triton counts a thread's local memory in words.
SPILL_BYTES = 4


def folder_name(kernel_name: str, key: str) -> str:
    safe = re.sub(r"[^\w-]", "_", kernel_name[:LONGEST_NAME])
    return f"{safe}-{key[:8]}"


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=2, default=vars) + "\n", encoding="utf-8")


@dataclass
class Case:
    specialization: Specialization
    grid: tuple[int, ...]
    arguments: tensors.Arguments
    # The compiled kernel. Triton's interpreter has none.
    kernel: Any = None
    before: tensors.Snapshot | None = None
    after: tensors.Snapshot | None = None

    def launch(self) -> dict[str, Any]:
        return {
            "version": 1,
            "grid": list(self.grid),
            "num_warps": self.specialization.num_warps,
            "num_stages": self.specialization.num_stages,
            "args": self.arguments.in_launch,
            "buffers": self.arguments.buffer_specs(DATA if self.before is not None else None),
        }

    def write_python(self, folder: Path) -> PythonFile:
        """Writes kernel.py, source.json and launch.json."""
        write_json(folder / "launch.json", self.launch())
        file, source = self.specialization.to_python()
        (folder / "kernel.py").write_text(file.text(), encoding="utf-8")
        write_json(folder / "source.json", source)
        return file

    def write(self, folder: Path) -> None:
        notes = list(self.arguments.notes)
        if self.kernel is None:
            name = plain_function(self.specialization.function).__name__
            notes += self.write_interpreted(folder)
        else:
            name = self.kernel.name
            notes += self.write_compiled(folder)
        if self.before is not None and self.after is not None:
            self.arguments.save(folder / DATA, self.before, tensors.changed(self.after, self.before))

        recording = {
            "version": VERSION,
            "kernel": name,
            "ran_by": self.ran_by(),
            "launches": 0,
            "has_tensors": self.before is not None,
            "notes": notes,
        }
        if self.ran_by() == "triton":
            recording["triton"] = self.tritons_figures()
        write_json(folder / RECORDING, recording)

    def ran_by(self) -> str:
        if self.kernel is None:
            return "triton-interpreter"
        return "tilescope" if builds.details(self.kernel) else "triton"

    def tritons_figures(self) -> dict[str, Any]:
        return {
            "version": sys.modules["triton"].__version__,
            "shared_bytes": self.kernel.metadata.shared,
            "tensor_memory_columns": getattr(self.kernel.metadata, "tmem_size", None) or 0,
            "registers": self.kernel.n_regs,
            "spill_bytes": self.kernel.n_spills * SPILL_BYTES,
        }

    def write_compiled(self, folder: Path) -> list[str]:
        is_tritons = self.ran_by() == "triton"
        for stage in STAGES:
            # Nothing of ours may be taken for Triton's.
            if stage in self.kernel.asm and (is_tritons or stage in ("ttir", "ttgir")):
                (folder / f"kernel.{stage}").write_text(self.kernel.asm[stage], encoding="utf-8")
        metadata = self.kernel.metadata
        write_json(folder / "kernel.json", metadata._asdict() if is_tritons else {"target": metadata.target})
        try:
            self.write_python(folder)
        except Exception as error:
            if not any(folder.glob("kernel.tt*ir")):
                raise
            return [f"there is no kernel.py: {hooks.describe(error)}"]
        return []

    def write_interpreted(self, folder: Path) -> list[str]:
        """Under TRITON_INTERPRET this process cannot compile, so another takes kernel.py through Triton's front end."""
        file = self.write_python(folder)
        special = self.specialization
        request = file.spell((special.function, special.signature, special.constants, special.attributes))
        ran = subprocess.run(
            [sys.executable, "-B", GENERATE_IR, folder / "kernel.py"],
            input=request,
            env=children.plain_environment(),
            capture_output=True,
            encoding="utf-8",
            timeout=binary.TIME_LIMIT_SECONDS,
        )
        if ran.returncode == 0:
            return []
        last_words = ran.stderr.strip().rpartition("\n")[2]
        return [f"there is no kernel.ttir, as Triton's compiler does not take what its interpreter ran: {last_words}"]


@dataclass
class Tally:
    """What has happened to a kernel since its folder was last updated. An autotuner's trials are not counted."""

    launches: int = 0
    timed_launches: int = 0
    gpu_time_us: float = 0.0
    tuning: Tuning | None = None

    def note(self, tuning: Tuning | None) -> None:
        self.launches += tuning is not Tuning.TRYING
        if tuning and self.tuning is not Tuning.USING_BEST:
            self.tuning = tuning

    def add_to(self, folder: Path) -> None:
        """Other processes may be adding theirs."""
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            recording = json.loads((folder / RECORDING).read_text(encoding="utf-8"))
            recording["launches"] += self.launches
            if self.timed_launches:
                recording["timed_launches"] = recording.get("timed_launches", 0) + self.timed_launches
                recording["gpu_time_us"] = recording.get("gpu_time_us", 0.0) + self.gpu_time_us
            if self.tuning and recording.get("autotune") != Tuning.USING_BEST.value:
                recording["autotune"] = self.tuning.value
            draft = folder / f".{RECORDING}"
            write_json(draft, recording)
            draft.replace(folder / RECORDING)
        finally:
            os.close(lock)
