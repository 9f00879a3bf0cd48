"""The `tilescope` command, which does all the work that needs the compiler."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

BINARY_VARIABLE = "TILESCOPE_BIN"
# Far more than the largest kernel that the compiler accepts takes.
TIME_LIMIT_SECONDS = 600


class TilescopeError(RuntimeError):
    """Tilescope cannot do what was asked."""


@functools.cache
def find_binary() -> Path:
    """The command that `TILESCOPE_BIN` names, or else the one installed with this package, or else the one on PATH."""
    if named := os.environ.get(BINARY_VARIABLE):
        return Path(named).absolute()
    site_packages = Path(__file__).resolve().parents[1]
    # `pip install --target` makes the first. The second is from PREFIX/lib/python3.N/site-packages.
    for installed in (site_packages / "bin/tilescope", site_packages / "../../../bin/tilescope"):
        if installed.is_file():
            return installed.resolve()
    if found := shutil.which("tilescope"):
        return Path(found).absolute()
    raise TilescopeError(f"the tilescope command is not installed beside its package. Name it in {BINARY_VARIABLE}")


@functools.cache
def fingerprint() -> str:
    """Changes whenever the command is rebuilt or upgraded."""
    status = find_binary().stat()
    return f"{status.st_size}-{status.st_mtime_ns}"


def run(*arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [find_binary(), *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=TIME_LIMIT_SECONDS,
    )


def complaint(ran: subprocess.CompletedProcess[str]) -> str:
    """Why a command failed, in one line."""
    errors = [line.partition(": ")[2] for line in ran.stderr.splitlines() if line.startswith("error")]
    return errors[0] if errors else f"the command ended with status {ran.returncode}"
