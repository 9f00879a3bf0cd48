"""The checking mode: a kernel's first launch runs Triton's build and then ours, on the same inputs."""

import functools
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from . import binary, builds, cases, hooks, launches, tensors
from .specialization import Specialization

OUR_OUTPUTS = "tilescope.safetensors"


class Checker:
    def __init__(self) -> None:
        self.folder: Path | None = None
        self.checked: set[str] = set()

    def __call__(self, launch: launches.Launch, proceed: Callable[[], None]) -> None:
        kernel = launch.kernel
        if kernel.hash in self.checked or not builds.details(kernel) or tensors.is_capturing():
            return proceed()
        self.checked.add(kernel.hash)

        try:
            specialization = Specialization.of_kernel(kernel)
            arguments = tensors.Arguments(specialization.signature, launch.arguments)
            theirs = builds.rebuild(kernel, builds.Builder.TRITON)
            before = arguments.snapshot()
            try:
                launches.launch_other(theirs, launch.call)
                expected = arguments.snapshot()
            finally:
                arguments.restore(before)
        except Exception as error:
            hooks.say(f"{kernel.name} is not checked: {hooks.describe(error)}")
            return proceed()

        proceed()
        try:
            got = arguments.snapshot()
            if tensors.changed(got, expected):
                case = cases.Case(specialization, launch.grid, arguments, theirs, before, expected)
                self.judge(case, got)
        except Exception as error:
            hooks.say(f"{kernel.name} is not checked: {hooks.describe(error)}")

    def judge(self, case: cases.Case, got: tensors.Snapshot) -> None:
        """Saves the case, if the outputs differ by more than rounding."""
        assert self.folder
        with tempfile.TemporaryDirectory() as scratch:
            draft = Path(scratch)
            case.write(draft)
            case.arguments.save(draft / OUR_OUTPUTS, got, {})
            compared = binary.run("compare", draft, draft / OUR_OUTPUTS)
            if compared.returncode == 0:
                return
            if not compared.stdout:
                raise binary.TilescopeError(binary.complaint(compared))
            saved = self.folder / cases.folder_name(case.kernel.name, case.kernel.hash)
            shutil.copytree(draft, saved, dirs_exist_ok=True)
        hooks.say(f"{case.kernel.name} disagrees with Triton's build, and is saved in {saved}: {compared.stdout.strip()}")


checker = Checker()


@functools.cache
def install(triton: ModuleType) -> None:
    try:
        hooks.check_version(triton)
    except binary.TilescopeError:
        # `execution.install` has said so.
        return
    launches.install(triton)
    launches.observers.append(checker)
