"""Runs programs under the command, with each installed Triton and a CPU PyTorch.

TILESCOPE_BIN names the command. TILESCOPE_PYTHON and TILESCOPE_PYTHON_3_6 name Pythons of this one's version that have
Triton, which is borrowed from them.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
PYTHONS = {"3.9": "TILESCOPE_PYTHON", "3.6": "TILESCOPE_PYTHON_3_6"}
FIND_TRITON = "import importlib.util; print(importlib.util.find_spec('triton').submodule_search_locations[0], end='')"


class Shell:
    def __init__(self, folder, triton_version):
        self.folder = folder
        self.triton_version = triton_version
        self.triton_python = os.environ[PYTHONS[triton_version]]
        packages = folder / "packages"
        packages.mkdir()
        triton = Path(subprocess.check_output([self.triton_python, "-c", FIND_TRITON], text=True))
        # Triton finds its back ends through the metadata beside it.
        for installed in triton.parent.glob("triton*"):
            (packages / installed.name).symlink_to(installed)
        self.variables = os.environ | {
            "PYTHONPATH": str(packages),
            "TRITON_CACHE_DIR": str(folder / "triton-cache"),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        # PYTHONPATH as if the wheel were installed.
        self.with_package = os.pathsep.join([str(Path(__file__).parents[1]), str(packages)])

    def run(self, *command, status=0, **variables):
        ran = subprocess.run(command, cwd=self.folder, env=self.variables | variables, capture_output=True, text=True)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran

    def tilescope(self, *arguments, **keywords):
        return self.run(os.environ["TILESCOPE_BIN"], *arguments, **keywords)

    def program(self, name):
        return [sys.executable, PROGRAMS / name]


@pytest.fixture(scope="module", params=PYTHONS)
def shell(request, tmp_path_factory):
    if PYTHONS[request.param] not in os.environ:
        pytest.skip(f"{PYTHONS[request.param]} is not set")
    return Shell(tmp_path_factory.mktemp("shell"), request.param)
