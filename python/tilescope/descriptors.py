"""Launching our kernels with descriptors that the host made.

Triton passes a tensor map. Our kernels make their own, and take a pointer, then the shape in i32 and the strides in i64.
"""

import copy
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

from . import builds, hooks, launches

# As in `tensordesc<fp16[64, 32]>`.
DESCRIPTOR_TYPE = re.compile(r"tensordesc\w*<(?P<element>\w+)\[(?P<block>[^\]]*)\]")


def install(triton: ModuleType) -> None:
    hooks.wrap(triton.compiler.CompiledKernel, "_init_handles", load)


def is_descriptor(type_name: str) -> bool:
    return type_name.startswith("tensordesc")


def leaves(types: Iterable[Any], values: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Each argument that is not a constant, with its type. Tuples are passed item by item."""
    for type_name, value in zip(types, values, strict=True):
        if isinstance(type_name, tuple):
            yield from leaves(type_name, value)
        elif type_name != "constexpr":
            yield type_name, value


def passed_types(type_name: str) -> list[str]:
    found = DESCRIPTOR_TYPE.match(type_name)
    if not found:
        return [type_name]
    rank = found["block"].count(",") + 1
    return [f"*{found['element']}", *["i32"] * rank, *["i64"] * rank]


def load(original: Callable[[Any], None], kernel: Any) -> None:
    """Has Triton make a launcher for the arguments that our kernel takes."""
    noted = builds.details(kernel)
    if kernel.module is not None or not (noted and noted["takes_descriptors"]):
        return original(kernel)

    source = kernel.src
    types = list(source.signature.values())
    passed = [each for type_name, _ in leaves(types, types) for each in passed_types(type_name)]
    kernel.src = copy.copy(source)
    kernel.src.signature = {f"argument{number}": type_name for number, type_name in enumerate(passed)}
    kernel.src.constants = {}
    try:
        original(kernel)
    finally:
        kernel.src = source
    kernel._run = Launcher(kernel, kernel._run)


def needs_flags(descriptor: Any) -> bool:
    """Whether it asks for something that is in a tensor map, but not in a pointer, a shape and strides."""
    return descriptor.padding == "nan" or getattr(descriptor, "round_f32_to_tf32", False)


class Launcher:
    def __init__(self, kernel: Any, inner: Callable[..., None]) -> None:
        self.kernel = kernel
        self.inner = inner
        self.types = list(kernel.src.signature.values())

    @functools.cached_property
    def decomposed(self) -> Any:
        """A build that takes those flags too, and does not use TMA."""
        if "ttir" not in self.kernel.asm:
            raise builds.BuildError(f"{self.kernel.name} is Gluon, whose descriptors Tilescope pads with zeros only")
        return builds.rebuild(self.kernel, builds.Builder.DECOMPOSED)

    def __call__(self, *call: Any) -> None:
        passed = []
        for type_name, value in leaves(self.types, call[launches.PREAMBLE_LENGTH :]):
            if not is_descriptor(type_name):
                passed.append(value)
            elif needs_flags(value):
                return launches.launch_other(self.decomposed, call)
            else:
                passed += [value.base, *value.shape, *value.strides]
        self.inner(*call[: launches.PREAMBLE_LENGTH], *passed)
