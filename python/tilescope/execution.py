"""`enable` and `tilescope exec`: Triton launches Tilescope's build of each kernel."""

import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from . import binary, builds, checking, children, descriptors, hooks

INDUCTOR_TAG_VARIABLE = "TORCH_COMPILE_CACHE_KEY_TAG"

is_enabled = False


def enable(*, strict: bool = False, check: str | os.PathLike[str] | None = None, amd: bool = False) -> None:
    """From now on, Triton launches Tilescope's build of each kernel, in this process and in those that it starts.

    A kernel that Tilescope cannot build runs Triton's build, with one logged line; with `strict` it raises
    `BuildError`. With `check`, a kernel's first launch runs both builds, and any disagreement is saved as a case in that
    folder. AMD GPUs, on which Tilescope's code has never run, are used only with `amd`.

    Call it once, and before `torch.compile`: a graph that has already run keeps the kernels that it has.
    """
    global is_enabled
    folder = None if check is None else os.path.abspath(check)
    if is_enabled:
        # As under `tilescope exec`, whose flags still hold.
        earlier = children.inherited(children.EXEC_VARIABLE) or {}
        strict = strict or builds.policy.strict
        amd = amd or builds.policy.amd
        folder = folder or earlier.get("check")
    builds.policy.strict = strict
    builds.policy.amd = amd
    checking.checker.folder = Path(folder) if folder else None
    children.pass_on_binary()
    children.pass_on(children.EXEC_VARIABLE, strict=strict, check=folder, amd=amd)
    separate_inductors_cache()

    if not is_enabled:
        is_enabled = True
        has_triton = "triton" in sys.modules
        hooks.when_imported("triton", install)
        if has_triton:
            forget_tritons_builds()
    if folder:
        hooks.when_imported("triton", checking.install)


def resume() -> None:
    """In a new process: does as its parent asked."""
    arguments = children.inherited(children.EXEC_VARIABLE)
    if arguments is not None:
        enable(**arguments)


def install(triton: ModuleType) -> None:
    try:
        hooks.check_version(triton)
    except binary.TilescopeError as error:
        if builds.policy.strict:
            raise
        return hooks.say(f"{error}, so every kernel runs Triton's build")
    if triton.knobs.runtime.interpret:
        hooks.say("TRITON_INTERPRET is set, so kernels run in Triton's interpreter, and none is built")
    if builds.policy.amd:
        hooks.say("Tilescope's code has never run on an AMD GPU. Check its results, as --check does")
    builds.install(triton)
    descriptors.install(triton)
    hooks.wrap(triton.runtime.Autotuner, "prune_configs", prune_and_compile)


def separate_inductors_cache() -> None:
    """Inductor's cache of graphs holds their binaries too, and its keys know nothing of Triton's back end."""
    others = os.environ.get(INDUCTOR_TAG_VARIABLE, "")
    config = sys.modules.get("torch.compiler.config")
    if config:
        others = config.cache_key_tag
    tag = f"+tilescope-{binary.fingerprint()}-{builds.policy}"
    os.environ[INDUCTOR_TAG_VARIABLE] = others.partition("+tilescope-")[0] + tag
    if config:
        setattr(config, "cache_key_tag", os.environ[INDUCTOR_TAG_VARIABLE])


def forget_tritons_builds() -> None:
    """Drops what the process holds from before `enable`."""
    from triton.runtime import Autotuner, JITFunction

    for found in gc.get_objects():
        # Not `isinstance`, which would wake every lazy proxy.
        if issubclass(type(found), JITFunction):
            found.device_caches.clear()
        elif issubclass(type(found), Autotuner):
            found.cache.clear()
    if utilities := sys.modules.get("torch.utils._triton"):
        utilities.triton_hash_with_backend.cache_clear()
    if workers := sys.modules.get("torch._inductor.async_compile"):
        workers.shutdown_compile_workers()


def prune_and_compile(original: Callable[..., list[Any]], tuner: Any, keywords: dict[str, Any]) -> list[Any]:
    """Builds an autotuner's configurations side by side. Nearly all of that is done in other processes."""
    from concurrent.futures import ThreadPoolExecutor

    from triton.runtime._async_compile import AsyncCompileMode, active_mode
    from triton.runtime.cache import triton_key

    with ThreadPoolExecutor(1) as pool:
        # The first build would wait a third of a second for Triton to hash its own files.
        pool.submit(triton_key)
        configs = original(tuner, keywords)
    # A `pre_hook` may change the arguments' types, and a result from the disk needs only one build.
    if active_mode.get() or tuner.cache_results or any(config.pre_hook for config in configs):
        return configs
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool, AsyncCompileMode(pool, ignore_errors=True):
        for config in configs:
            tuner.fn.run(*tuner.nargs.values(), **{"grid": None, **keywords, **config.all_kwargs(), "warmup": True})
    return configs
