"""`record` and `tilescope record`: a case folder for each distinct kernel that a program launches."""

import atexit
import collections
import contextlib
import functools
import hashlib
import json
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from . import children, hooks, launches, tensors
from .binary import TilescopeError
from .cases import Case, Tally, folder_name
from .specialization import Specialization

MIB = 1 << 20
DEFAULT_TENSOR_MIB = 256
# A process that is killed loses at most this much of its counts.
SECONDS_BETWEEN_UPDATES = 5.0


@contextlib.contextmanager
def record(
    folder: str | os.PathLike[str], *, tensors: bool = False, max_tensor_mib: float = DEFAULT_TENSOR_MIB
) -> Iterator[None]:
    """Writes a case into `folder` for each distinct kernel that is launched within, here or in a child process.

    With `tensors`, a case holds its buffers before and after its first launch, unless they are over `max_tensor_mib`.
    """
    arguments: dict[str, Any] = {"folder": os.path.abspath(folder), "tensor_mib": max_tensor_mib if tensors else None}
    outer = children.inherited(children.RECORD_VARIABLE)
    recorder = start(**arguments)
    children.pass_on(children.RECORD_VARIABLE, **arguments)
    try:
        yield
    finally:
        del os.environ[children.RECORD_VARIABLE]
        if outer:
            children.pass_on(children.RECORD_VARIABLE, **outer)
        recorder.stop()


def resume() -> None:
    """In a new process: does as its parent asked."""
    arguments = children.inherited(children.RECORD_VARIABLE)
    if arguments is not None:
        start(**arguments)


def start(folder: str, tensor_mib: float | None) -> "Recorder":
    os.makedirs(folder, exist_ok=True)
    recorder = Recorder(Path(folder), tensor_mib)
    launches.observers.insert(0, recorder)
    watch_for_triton()
    return recorder


@functools.cache
def watch_for_triton() -> None:
    hooks.when_imported("triton", install)
    os.register_at_fork(after_in_child=forget_parents_launches)


def install(triton: ModuleType) -> None:
    try:
        hooks.check_version(triton)
    except TilescopeError as error:
        return hooks.say(f"{error}, so nothing is recorded")
    launches.install(triton)
    hooks.when_imported("triton.runtime.interpreter", install_in_interpreter)


def install_in_interpreter(interpreter: ModuleType) -> None:
    hooks.wrap(interpreter.InterpretedFunction, "run", interpret)


def recorders() -> list["Recorder"]:
    return [observer for observer in launches.observers if isinstance(observer, Recorder)]


def forget_parents_launches() -> None:
    for recorder in recorders():
        recorder.reset()


def interpret(original: Callable[..., Any], function: Any, /, *arguments: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
    """A launch under TRITON_INTERPRET."""
    proceed = functools.partial(original, function, *arguments, grid=grid, warmup=warmup, **keywords)
    if warmup or not recorders():
        return proceed()
    try:
        specialization, values = Specialization.of_call(function, arguments, keywords)
        sizes = tuple(map(int, grid(values) if callable(grid) else grid))
        file, source = specialization.to_python()
        identity = json.dumps([file.text(), source, specialization.num_warps, specialization.num_stages])
        name = folder_name(function.__name__, hashlib.sha256(identity.encode()).hexdigest())
    except Exception as error:
        hooks.say(f"{function.__name__} is not recorded: {hooks.describe(error)}")
        return proceed()

    def describe() -> Case:
        return Case(specialization, (*sizes, 1, 1)[:3], tensors.Arguments(specialization.signature, values.values()))

    if 0 not in sizes:
        for recorder in recorders():
            proceed = functools.partial(recorder.see, name, describe, proceed)
    return proceed()


@dataclass(frozen=True)
class TimedLaunch:
    name: str
    start: Any
    end: Any


class Recorder:
    def __init__(self, folder: Path, tensor_mib: float | None) -> None:
        self.folder = folder
        self.tensor_mib = tensor_mib
        # The folders' names, and whether each could be written.
        self.is_written: dict[str, bool] = {}
        self.reset()

    def reset(self) -> None:
        self.lock = threading.RLock()
        self.tallies: dict[str, Tally] = collections.defaultdict(Tally)
        self.in_flight: collections.deque[TimedLaunch] = collections.deque()
        self.last_update = time.monotonic()
        self.launched_here: set[str] = set()

    def __call__(self, launch: launches.Launch, proceed: Callable[[], None]) -> None:
        kernel = launch.kernel
        name = folder_name(kernel.name, kernel.hash)

        def describe() -> Case:
            specialization = Specialization.of_kernel(kernel)
            return Case(specialization, launch.grid, tensors.Arguments(specialization.signature, launch.arguments), kernel)

        self.see(name, describe, functools.partial(self.run_timed, name, launch.stream, proceed))

    def see(self, name: str, describe: Callable[[], Case], proceed: Callable[[], None]) -> None:
        with self.lock:
            if not self.launched_here:
                self.arrange_to_stop()
            self.launched_here.add(name)
            is_new = name not in self.is_written and not (self.folder / name).exists()
            self.is_written.setdefault(name, not is_new)
        if is_new:
            self.run_and_write(name, describe, proceed)
        else:
            proceed()
        with self.lock:
            self.tallies[name].note(launches.tuning.get())
            if is_new or time.monotonic() > self.last_update + SECONDS_BETWEEN_UPDATES:
                self.update(wait=False)

    def run_and_write(self, name: str, describe: Callable[[], Case], proceed: Callable[[], None]) -> None:
        try:
            case = describe()
            if self.keeps_tensors(case.arguments):
                case.before = case.arguments.snapshot()
        except Exception as error:
            hooks.say(f"{name} is not recorded: {hooks.describe(error)}")
            return proceed()

        proceed()
        # Others see the folder only when it is whole.
        draft = self.folder / f".{name}.{os.getpid()}"
        try:
            if case.before is not None:
                case.after = case.arguments.snapshot()
            draft.mkdir(exist_ok=True)
            case.write(draft)
            draft.rename(self.folder / name)
        except Exception as error:
            # Another process may have been first.
            if not (self.folder / name).exists():
                hooks.say(f"{name} is not recorded: {hooks.describe(error)}")
            shutil.rmtree(draft, ignore_errors=True)
        self.is_written[name] = (self.folder / name).exists()

    def keeps_tensors(self, arguments: tensors.Arguments) -> bool:
        if self.tensor_mib is None:
            return False
        size = arguments.total_bytes() / MIB
        if size > self.tensor_mib:
            arguments.notes.append(f"its tensors take {size:.4g} MiB, and the limit was {self.tensor_mib:g} MiB")
            return False
        if tensors.is_capturing():
            arguments.notes.append("its first launch went into a CUDA graph, so its tensors could not be read")
            return False
        return True

    def run_timed(self, name: str, stream: int, proceed: Callable[[], None]) -> None:
        torch = sys.modules.get("torch")
        is_trial = launches.tuning.get() is launches.Tuning.TRYING
        if is_trial or not (torch and torch.cuda.is_initialized()) or tensors.is_capturing():
            return proceed()
        queue = torch.cuda.current_stream()
        if queue.cuda_stream != stream:
            return proceed()
        timed = TimedLaunch(name, torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True))
        timed.start.record(queue)
        proceed()
        timed.end.record(queue)
        self.in_flight.append(timed)

    def collect_times(self, wait: bool) -> None:
        while self.in_flight and not tensors.is_capturing() and (wait or self.in_flight[0].end.query()):
            timed = self.in_flight.popleft()
            timed.end.synchronize()
            self.tallies[timed.name].timed_launches += 1
            self.tallies[timed.name].gpu_time_us += 1000 * timed.start.elapsed_time(timed.end)

    def update(self, wait: bool) -> None:
        """Adds the tallies to the folders."""
        self.last_update = time.monotonic()
        try:
            self.collect_times(wait)
        except RuntimeError as error:
            hooks.say(f"some launches are not timed: {hooks.describe(error)}")
            self.in_flight.clear()
        for name in [name for name in self.tallies if self.is_written[name]]:
            try:
                self.tallies.pop(name).add_to(self.folder / name)
            except (OSError, ValueError) as error:
                hooks.say(f"the launches of {name} are not counted: {hooks.describe(error)}")

    def arrange_to_stop(self) -> None:
        from multiprocessing.util import Finalize

        atexit.register(self.stop)
        # A child that `multiprocessing` forks ends without `atexit`.
        Finalize(None, self.stop, exitpriority=0)

    def stop(self) -> None:
        with self.lock:
            if self not in launches.observers:
                return
            launches.observers.remove(self)
            self.update(wait=True)
        count = sum(self.is_written[name] for name in self.launched_here)
        hooks.say(f"recorded {count} kernel{'' if count == 1 else 's'} in {self.folder}")
