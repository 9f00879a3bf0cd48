"""`show`: a kernel in the playground."""

import atexit
import base64
import functools
import html
import json
import os
import secrets
import subprocess
import sys
import zlib
from dataclasses import dataclass
from typing import Any

from . import binary, builds, hooks
from .sources import PythonFile, plain_function
from .specialization import Specialization


@dataclass(frozen=True)
class Page:
    """The address of a kernel in the playground. A notebook shows it as a link."""

    url: str

    def _repr_html_(self) -> str:
        return f'<a href="{html.escape(self.url)}" target="_blank">Open in Tilescope</a>'


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    address: str
    token: str


def show(kernel: Any, *, browser: bool = True, block: bool | None = None) -> Page:
    """Opens a kernel in the playground, which is served until this process ends.

    `kernel` is a jitted or autotuned function, or the compiled kernel that a launch returns. A function is shown as it
    was last compiled; if it never was, the page guesses its arguments. `block` waits for Ctrl-C, and is the default
    except in a notebook or at a prompt.
    """
    import webbrowser

    import triton

    hooks.check_version(triton)
    packed = base64.urlsafe_b64encode(zlib.compress(json.dumps(link(kernel)).encode())).rstrip(b"=").decode()
    server = serve()
    page = Page(f"{server.address}#token={server.token}&v1={packed}")
    if browser:
        webbrowser.open(page.url)
    is_interactive = hasattr(sys, "ps1") or "ipykernel" in sys.modules
    if not is_interactive if block is None else block:
        print(f"{page.url}\nPress Ctrl-C to go on.", file=sys.stderr)
        try:
            server.process.wait()
        except KeyboardInterrupt:
            pass
    return page


def link(kernel: Any) -> dict[str, Any]:
    """What a share link holds."""
    function = kernel
    while hasattr(function, "fn") and hasattr(function.fn, "fn"):
        function = function.fn
    compiled = kernel if hasattr(kernel, "metadata") else last_compiled(kernel, function)
    if compiled is None:
        if not hasattr(function, "fn"):
            raise TypeError(f"show takes a Triton kernel, not a {type(kernel).__name__}")
        file = PythonFile()
        name = file.add(function, plain_function(function).__name__)
        return {"language": "python", "source": file.text(), "specialization": {"kernel": name}}

    specialization = Specialization.of_kernel(compiled)
    options = {
        "target": builds.target_name(compiled.metadata.target),
        "num_warps": specialization.num_warps,
        "num_stages": specialization.num_stages,
    }
    try:
        file, source = specialization.to_python()
    except binary.TilescopeError:
        return {"language": "ir", "source": compiled.asm.get("ttir") or compiled.asm["ttgir"], "options": options}
    return {"language": "python", "source": file.text(), "specialization": source, "options": options}


def last_compiled(kernel: Any, function: Any) -> Any:
    """Of an autotuned kernel, the last build with the configuration that won."""
    caches = getattr(function, "device_caches", {}).values()
    built = [compiled for cache, *_ in caches for compiled in cache.values()]
    best = getattr(kernel, "best_config", None)

    def is_best(compiled: Any) -> bool:
        special = Specialization.of_kernel(compiled)
        chosen = {name: special.constants.get((position,)) for position, name in enumerate(special.signature)}
        chosen |= {"num_warps": special.num_warps, "num_stages": special.num_stages}
        return best is None or all(chosen.get(name, value) == value for name, value in best.all_kwargs().items())

    return next(filter(is_best, reversed(built)), None)


@functools.cache
def serve() -> Server:
    token = secrets.token_hex(16)
    process = subprocess.Popen(
        [binary.find_binary(), "serve", "--port", "0", "--triton", sys.executable],
        env={**os.environ, "TILESCOPE_TOKEN": token},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
        # Ctrl-C in the user's program must not stop it.
        start_new_session=True,
    )
    atexit.register(process.terminate)
    assert process.stdout
    address = process.stdout.readline().strip()
    if not address:
        raise binary.TilescopeError("the playground did not start. Run `tilescope serve` to see why")
    return Server(process, address, token)
