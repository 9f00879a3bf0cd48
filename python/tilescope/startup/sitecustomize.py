"""Starts `tilescope record` and `tilescope exec` in every Python that has this folder on its path."""

import importlib.machinery
import importlib.util
import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))
OLDEST_PYTHON = (3, 10)


def run(spec: importlib.machinery.ModuleSpec) -> None:
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    assert spec.loader
    spec.loader.exec_module(module)


def start_tilescope() -> None:
    # By its path, since this Python need not have the package, and must not be given the packages beside it.
    spec = importlib.util.spec_from_file_location("tilescope", os.path.join(os.path.dirname(FOLDER), "__init__.py"))
    assert spec
    if "tilescope" not in sys.modules:
        run(spec)
    from tilescope import execution, recorder

    execution.resume()
    recorder.resume()


def run_hidden_sitecustomize() -> None:
    """Python imports only the first module of this name."""
    ours = os.path.join("tilescope", "startup")
    others = [folder for folder in sys.path if not folder.endswith(ours)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec:
        run(spec)


# No Triton that is supported runs on an older Python.
if sys.version_info >= OLDEST_PYTHON:
    start_tilescope()
run_hidden_sitecustomize()
