"""Passing `record` and `enable` on to child processes.

Each has a variable that holds its arguments as JSON. The folder `startup` goes on PYTHONPATH, so that every Python that
starts reads them. `tilescope record` and `tilescope exec` set the same variables.
"""

import json
import os
from pathlib import Path
from typing import Any

from .binary import BINARY_VARIABLE, find_binary

EXEC_VARIABLE = "TILESCOPE_EXEC"
RECORD_VARIABLE = "TILESCOPE_RECORD"
STARTUP = str(Path(__file__).resolve().with_name("startup"))


def pass_on(variable: str, **arguments: Any) -> None:
    os.environ[variable] = json.dumps(arguments)
    search_path = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    if STARTUP not in search_path:
        os.environ["PYTHONPATH"] = os.pathsep.join([STARTUP, *search_path])


def pass_on_binary() -> None:
    os.environ[BINARY_VARIABLE] = str(find_binary())


def inherited(variable: str) -> dict[str, Any] | None:
    return json.loads(os.environ[variable]) if variable in os.environ else None


def plain_environment() -> dict[str, str]:
    """For a helper process, in which Triton must be left as it is."""
    unwanted = (EXEC_VARIABLE, RECORD_VARIABLE, "TRITON_INTERPRET")
    return {name: value for name, value in os.environ.items() if name not in unwanted}
