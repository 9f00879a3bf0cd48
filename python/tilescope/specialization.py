"""A kernel as Triton specialises it for one launch."""

import math
import re
from dataclasses import dataclass
from typing import Any

from . import builds
from .binary import TilescopeError
from .sources import PythonFile, is_named_tuple, plain_function

# A parameter's position, and then that of an item in each tuple within it.
Path = tuple[int, ...]


@dataclass(frozen=True)
class Specialization:
    # The jitted function, unless the kernel came from a file of IR.
    function: Any
    # Each parameter's type, or `constexpr`, or a tuple of these.
    signature: dict[Any, Any]
    constants: dict[Path, Any]
    attributes: dict[Path, Any]
    num_warps: int
    num_stages: int

    @classmethod
    def of_kernel(cls, kernel: Any) -> "Specialization":
        source = kernel.src
        return cls(
            function=getattr(source, "fn", None),
            signature=source.signature,
            constants=getattr(source, "constants", {}),
            attributes=getattr(source, "attrs", {}),
            num_warps=builds.requested_warps(kernel),
            num_stages=kernel.metadata.num_stages,
        )

    @classmethod
    def of_call(
        cls, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple["Specialization", dict[str, Any]]:
        """As Triton would specialise a call, with no GPU. Each parameter's value comes too."""
        from triton.backends.compiler import GPUTarget
        from triton.compiler import make_backend
        from triton.runtime.jit import JITFunction, create_function_from_signature

        # Under TRITON_INTERPRET, `jit` gives another class.
        jitted = function if isinstance(function, JITFunction) else JITFunction(function.fn, **function.kwargs)
        backend = make_backend(GPUTarget("cuda", 90, 32))
        bind = create_function_from_signature(jitted.signature, jitted.params, backend)
        values, kinds, others = bind(*arguments, **keywords)
        known = {name: value for name, value in others.items() if name in ("num_warps", "num_stages")}
        options, signature, constants, attributes = jitted._pack_args(backend, known, values, kinds, known)
        return cls(function, signature, constants, attributes, options.num_warps, options.num_stages), values

    def to_python(self) -> tuple[PythonFile, dict[str, Any]]:
        """The kernel's file, and the `source.json` that goes with it."""
        if self.function is None:
            raise TilescopeError("it was compiled from a file of IR")
        file = PythonFile()
        kernel = file.add(self.function, plain_function(self.function).__name__)
        signature = {}
        constants = {}
        divisible = []
        for position, (name, types) in enumerate(self.signature.items()):
            path = (position,)
            if types == "constexpr":
                constants[name] = constant_json(file, self.constants[path])
                continue
            signature[name] = self.spell_type(file, types, path)
            if self.is_divisible(types, path):
                divisible.append(name)
        return file, {"kernel": kernel, "signature": signature, "constants": constants, "divisible_by_16": divisible}

    def spell_type(self, file: PythonFile, types: Any, path: Path) -> str:
        if types == "constexpr":
            return file.spell(self.constants[path])
        if isinstance(types, tuple):
            items = ", ".join(self.spell_type(file, item, (*path, at)) for at, item in enumerate(types))
            return f"{file.spell(type(types)) if is_named_tuple(type(types)) else ''}({items})"
        without_const = types.replace("*k", "*")
        return re.sub(r"\bu1\b", "i1", without_const)

    def is_divisible(self, types: Any, path: Path) -> bool:
        """A tuple is marked as a whole, and so only if each of its pointers and integers is divisible."""
        if isinstance(types, tuple):
            counted = [at for at, item in enumerate(types) if isinstance(item, tuple) or item.startswith(("*", "i", "u"))]
            return all(self.is_divisible(types[at], (*path, at)) for at in counted)
        return any(name == "tt.divisibility" and value % 16 == 0 for name, value in self.attributes.get(path, ()))


def constant_json(file: PythonFile, value: Any) -> Any:
    import triton.language as tl

    if isinstance(value, tl.constexpr):
        value = value.value
    is_plain = value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value))
    return value if is_plain else {"python": file.spell(value)}
