"""Getting into a program: hearing when it imports a module, wrapping that module's functions, and saying what happens."""

import functools
import importlib.util
import logging
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .binary import TilescopeError

OLDEST_TRITON = (3, 6)
NEWEST_TRITON = (3, 9)

Callback = Callable[[ModuleType], None]


@functools.cache
def say(message: str) -> None:
    """Logs one line, once in each process. With no logging set up, it goes to standard error."""
    logging.getLogger("tilescope").warning("tilescope: %s", message)


def describe(error: BaseException) -> str:
    """An exception in one line."""
    words = " ".join(str(error).split())
    return words if isinstance(error, TilescopeError) else f"{type(error).__name__}: {words}"


def check_version(triton: ModuleType) -> None:
    major, minor = triton.__version__.split(".")[:2]
    if not OLDEST_TRITON <= (int(major), int(minor)) <= NEWEST_TRITON:
        supported = "{}.{} to {}.{}".format(*OLDEST_TRITON, *NEWEST_TRITON)
        raise TilescopeError(f"Tilescope works with Triton {supported}, and this is Triton {triton.__version__}")


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces the function `owner.name` by one that calls `wrapper(original, ...)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    setattr(owner, name, wrapped)


class ImportWatcher:
    """A finder that leaves the finding to the others, and calls back when the module has run."""

    def __init__(self, name: str, callback: Callback) -> None:
        self.name = name
        self.callback = callback
        self.is_searching = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self.name or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec is not None and spec.loader is not None:
            wrap(spec.loader, "exec_module", self.execute)
        return spec

    def execute(self, original: Callback, module: ModuleType) -> None:
        original(module)
        # One loader may serve many modules.
        if module.__name__ == self.name and self in sys.meta_path:
            self.callback(module)
            sys.meta_path.remove(self)


def when_imported(name: str, callback: Callback) -> None:
    """Calls back now if the module has been imported, and otherwise as soon as it is."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        sys.meta_path.insert(0, ImportWatcher(name, callback))
