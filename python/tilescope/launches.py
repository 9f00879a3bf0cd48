"""Watching every launch of a compiled kernel, whether Triton or Inductor makes it.

Both call `CompiledKernel.run`, except where Inductor has a launcher of its own. That is then replaced by Triton's.
"""

import contextlib
import enum
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from . import hooks

# A launcher takes the grid's three sizes, the stream, the function, two kinds of metadata and two hooks. The kernel's
# arguments follow, constants among them.
PREAMBLE_LENGTH = 9


class Tuning(enum.Enum):
    """What an autotuner is doing when a kernel is launched."""

    TRYING = "tried"
    USING_BEST = "winner"


@dataclass(frozen=True)
class Launch:
    kernel: Any
    call: tuple[Any, ...]

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(map(int, self.call[:3]))

    @property
    def stream(self) -> int:
        return self.call[3]

    @property
    def arguments(self) -> tuple[Any, ...]:
        return self.call[PREAMBLE_LENGTH:]


# Gets a launch and the function that makes it, which it must call once.
Observer = Callable[[Launch, Callable[[], None]], None]

observers: list[Observer] = []
tuning: ContextVar[Tuning | None] = ContextVar("tuning", default=None)


@functools.cache
def install(triton: ModuleType) -> None:
    compiled_kernel = triton.compiler.CompiledKernel
    get_launcher = compiled_kernel.run.fget

    def run(kernel: Any) -> Callable[..., None]:
        launcher = get_launcher(kernel)
        return functools.partial(observe, kernel, launcher)

    compiled_kernel.run = property(run)
    hooks.wrap(triton.runtime.Autotuner, "run", run_triton_autotuner)
    hooks.wrap(triton.runtime.Autotuner, "_bench", bench)
    hooks.when_imported("torch._inductor.runtime.triton_heuristics", install_in_inductor)


def install_in_inductor(heuristics: ModuleType) -> None:
    hooks.wrap(heuristics.CachingAutotuner, "run", run_inductor_autotuner)
    hooks.wrap(heuristics.CachingAutotuner, "bench", bench)


def observe(kernel: Any, launcher: Callable[..., None], *call: Any) -> None:
    launch = Launch(kernel, call)
    proceed = functools.partial(launcher, *call)
    if 0 not in launch.grid:
        for observer in reversed(observers):
            proceed = functools.partial(observer, launch, proceed)
    proceed()


def launch_other(kernel: Any, call: tuple[Any, ...]) -> None:
    """Launches `kernel`, unobserved, in place of the build of the same source that `call` is for."""
    kernel._init_handles()
    grid_and_stream = call[:4]
    no_hooks = (None, None, None)
    kernel._run(*grid_and_stream, kernel.function, kernel.packed_metadata, *no_hooks, *call[PREAMBLE_LENGTH:])


@contextlib.contextmanager
def while_tuning(state: Tuning | None) -> Iterator[None]:
    token = tuning.set(state)
    try:
        yield
    finally:
        tuning.reset(token)


def bench(original: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    with while_tuning(Tuning.TRYING):
        return original(*arguments, **keywords)


def run_triton_autotuner(original: Callable[..., Any], tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
    with while_tuning(Tuning.USING_BEST if len(tuner.configs) > 1 else None):
        return original(tuner, *arguments, **keywords)


def run_inductor_autotuner(original: Callable[..., Any], tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if not observers or tuner.triton_interpret:
        return original(tuner, *arguments, **keywords)
    with contextlib.ExitStack() as stack:
        if not tuner.launchers or not all(hasattr(launcher, "tilescope_saw") for launcher in tuner.launchers):
            import torch._inductor.config

            # For the whole call, since coordinate descent makes more launchers as it goes.
            stack.enter_context(torch._inductor.config.patch(use_static_cuda_launcher=False))
            replace_launchers(tuner)
        stack.enter_context(while_tuning(Tuning.USING_BEST if has_choice(tuner) else None))
        return original(tuner, *arguments, **keywords)


def has_choice(tuner: Any) -> bool:
    """Whether Inductor is about to pick among configurations, has done so, or found its pick in its cache."""
    cache_info = getattr(tuner, "autotune_cache_info", None) or {}
    has_tuned = getattr(tuner, "autotune_time_taken_ns", 0) > 0
    return len(tuner.launchers) > 1 or has_tuned or cache_info.get("autotune_cache_state") == "hit"


def replace_launchers(tuner: Any) -> None:
    """Makes an Inductor kernel's launchers again, from Triton's cache, so that they go through `CompiledKernel.run`."""
    if not tuner.launchers:
        tuner.precompile()
    try:
        # A kernel that was compiled in a worker has come back without its function.
        if tuner.fn.fn is None:
            tuner.fn = tuner._reload_kernel().fn
        tuner.launchers = [tuner._precompile_config(old.config).make_launcher() for old in tuner.launchers]
    except Exception as error:
        hooks.say(f"the launches of {tuner.fn.__name__} may not be seen: {hooks.describe(error)}")
    for launcher in tuner.launchers:
        launcher.tilescope_saw = True
