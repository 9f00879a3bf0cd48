"""Has Triton compile Gluon kernels as far as TritonGPU IR, with no GPU and no PyTorch.

    gluon_ttgir.py SUITE FOLDER

SUITE is one of those in `gluon_launches.py`, and FOLDER holds its files. Prints a list that has, for each launch, its
`file`, `target`, `specialization`, `launch` and `ttgir`.
"""

import importlib
import json
import math
import sys
from typing import Any
from unittest.mock import MagicMock

import triton
from gluon_launches import SUITES, Descriptor, Launch, Python, Tensor
from triton._C.libtriton import ir
from triton.compiler.compiler import Language, make_backend
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton_ttgir import gpu_target

# Where a launch file spells a type differently from a signature.
BUFFER_TYPES = {"fp16": "f16", "fp32": "f32", "fp8e4nv": "f8E4M3FN"}


def stand_in_for_the_host() -> None:
    """Lets the tutorials be imported. They are Triton 3.7's, and use two names that 3.9 has changed."""
    torch = MagicMock()
    torch.cuda.is_available.return_value = False
    torch.cuda.get_device_capability.return_value = (9, 0)
    sys.modules.update(torch=torch, pytest=MagicMock())
    triton.runtime.driver.set_active(MagicMock())
    for tma in (gl.nvidia.hopper.tma, gl.nvidia.blackwell.tma):
        tma.async_copy_shared_to_global = tma.async_store
    gl.shared_memory_descriptor._reinterpret = gl.shared_memory_descriptor.reinterpret


class Arguments:
    """A launch's arguments, as a specialisation, as a launch file and as Triton's constexprs."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.scope = scope
        self.signature: dict[str, str] = {}
        self.constants: dict[str, object] = {}
        self.constexprs: dict[str, object] = {}
        self.aligned: list[str] = []
        self.passed: list[object] = []
        self.buffers: dict[str, object] = {}

    def add_buffer(self, name: str, tensor: Tensor) -> None:
        dtype = BUFFER_TYPES.get(tensor.dtype, tensor.dtype)
        self.buffers[name] = {"dtype": dtype, "len": math.prod(tensor.shape), "init": tensor.init}

    def add_descriptor(self, name: str, descriptor: Descriptor) -> None:
        tensor, block = descriptor.tensor, descriptor.block
        # A gather's layout is that of the tile that it fills, and not that of its block of one row.
        tile = [8, block[1]] if block[:-1] == [1] else block
        layout = gl.NVMMASharedLayout.get_default_for(tile, gl.dtype(tensor.dtype))
        self.signature[name] = f"tensordesc<{tensor.dtype}{block},{layout!r}>"
        strides = [math.prod(tensor.shape[axis + 1 :]) for axis in range(len(block))]
        self.passed.append({"descriptor": {"buffer": name, "shape": tensor.shape, "strides": strides}})
        self.add_buffer(name, tensor)

    def add(self, name: str, value: object, is_constexpr: bool) -> None:
        if isinstance(value, Descriptor):
            self.add_descriptor(name, value)
        elif isinstance(value, Tensor):
            self.signature[name] = f"*{value.dtype}"
            self.aligned.append(name)
            self.passed.append({"buffer": name})
            self.add_buffer(name, value)
        elif isinstance(value, Python):
            self.constants[name] = {"python": value.text}
            self.constexprs[name] = eval(value.text, self.scope)
        elif is_constexpr or value == 1:
            self.constants[name] = value
            self.constexprs[name] = gl.constexpr(value)
        else:
            assert isinstance(value, int)
            self.signature[name] = "i32"
            self.aligned += [name] if value % 16 == 0 else []
            self.passed.append(value)


def to_ttgir(kernel: Any, arguments: Arguments, launch: Launch) -> str:
    names = kernel.arg_names
    signature = {name: arguments.signature.get(name, "constexpr") for name in names}
    hints = {(names.index(name),): [["tt.divisibility", 16]] for name in arguments.aligned}
    source = GluonASTSource(kernel, signature, arguments.constexprs, hints)

    target = gpu_target(launch.target)
    backend = make_backend(target)
    options = backend.parse_options({"num_warps": launch.num_warps})
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    module = source.make_ir(
        target, options, backend.get_codegen_implementation(options), backend.get_module_map(), context
    )
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, Language.GLUON)
    return str(stages["ttgir"](module, {}))


def compile_launch(launch: Launch) -> dict[str, object]:
    scope = vars(importlib.import_module(launch.file.removesuffix(".py")))
    kernel = scope[launch.kernel]
    if isinstance(kernel, triton.runtime.Autotuner):
        kernel = kernel.fn
    values = [*launch.arguments, launch.num_warps] if "num_warps" in kernel.arg_names else launch.arguments
    arguments = Arguments(scope)
    for parameter, value in zip(kernel.params, values, strict=True):
        arguments.add(parameter.name, value, parameter.is_constexpr)
    return {
        "file": launch.file,
        "target": launch.target,
        "specialization": {
            "kernel": launch.kernel,
            "signature": arguments.signature,
            "constants": arguments.constants,
            "divisible_by_16": arguments.aligned,
        },
        "launch": {
            "grid": [*launch.grid, 1, 1][:3],
            "num_warps": launch.num_warps,
            "args": arguments.passed,
            "buffers": arguments.buffers,
        },
        "ttgir": to_ttgir(kernel, arguments, launch),
    }


def main() -> None:
    suite, folder = sys.argv[1:]
    sys.path.insert(0, folder)
    stand_in_for_the_host()
    json.dump([compile_launch(launch) for launch in SUITES[suite]], sys.stdout)


if __name__ == "__main__":
    main()
