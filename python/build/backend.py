"""The build back end that pip calls: maturin's, once the playground that goes inside the binary has been built."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import maturin
from maturin import (  # noqa: F401
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_wheel,
)


def build_wheel(*arguments: Any, **keywords: Any) -> str:
    if "TILESCOPE_NO_PLAYGROUND" not in os.environ:
        if subprocess.run(["scripts/web", "build"]).returncode:
            sys.exit("error: the playground did not build. To install without it, set TILESCOPE_NO_PLAYGROUND=1")
        with Path("dist/NOTICES.txt").open("w") as notices:
            subprocess.run([sys.executable, "scripts/notices.py"], stdout=notices, check=True)
    return maturin.build_wheel(*arguments, **keywords)
