"""Compiles the cases in references.py with Triton, for the emulator's tests. It needs no GPU.

    main.py CACHE_FOLDER [CASE@CAPABILITY...]

Prints a JSON list of the launches named, or else of all. Each has its PTX and buffers, or Triton's reason for refusing.
"""

import base64
import json
import sys
from typing import Any

import triton
from references import CASES, Case, Tensor
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource, GluonJITFunction


def type_name(argument: Tensor | int) -> str:
    if isinstance(argument, int):
        return "i32"
    dtype = "u8" if argument.dtype == "e2m1" else argument.dtype
    return f"tensordesc<{dtype}{argument.box}>" if argument.box else f"*{dtype}"


def compile_case(case: Case, capability: int) -> Any:
    signature = dict(zip(case.kernel.arg_names, map(type_name, case.arguments)))
    aligned = {(index,): [["tt.divisibility", 16]] for index, name in enumerate(signature.values()) if name[0] == "*"}
    signature |= dict.fromkeys(case.constants, "constexpr")
    source_type = GluonASTSource if isinstance(case.kernel, GluonJITFunction) else ASTSource
    source = source_type(case.kernel, signature, case.constants, aligned)
    return triton.compile(source, target=GPUTarget("cuda", capability, 32), options=case.options)


def descriptor_arguments(buffer: int, array: Any, metadata: dict[str, Any]) -> list[object]:
    """A tensor map, with its dimensions from the innermost. Triton passes the sizes and strides once more after it."""
    shape = list(array.shape[::-1])
    if metadata["fp4_padded"]:
        shape[0] *= 2
    tensor_map = {
        "buffer": buffer,
        "element": metadata["elem_type"],
        "shape": shape,
        "byte_strides": array.strides[-2::-1],
        "box_shape": metadata["block_size"][::-1],
        "swizzle_bytes": [0, 32, 64, 128][metadata["swizzle"]],
    }
    strides = [stride // array.itemsize for stride in array.strides]
    return [{"tensor_map": tensor_map}, *({"bits": number} for number in [*array.shape, *strides])]


def launch(case: Case, kernel: Any) -> dict[str, object]:
    def text(data: bytes) -> str:
        return base64.b64encode(data).decode()

    arguments: list[object] = []
    buffers: list[dict[str, object]] = []
    descriptors = iter(kernel.metadata.tensordesc_meta or [])
    for argument in case.arguments:
        if isinstance(argument, int):
            arguments.append({"bits": argument})
            continue
        array = argument.encode(argument.values).copy(order="C")
        if argument.box:
            arguments += descriptor_arguments(len(buffers), array, next(descriptors))
        else:
            arguments.append({"buffer": len(buffers)})
        after = array if argument.expected is None else argument.encode(argument.expected)
        buffers.append({"before": text(array.tobytes()), "after": text(after.tobytes()), "dtype": argument.dtype})
    programs = case.grid[0] * case.grid[1] * case.grid[2]
    return {
        "asm": kernel.asm["ptx"],
        "grid": case.grid,
        "threads": kernel.metadata.num_warps * 32,
        "shared_bytes": kernel.metadata.shared,
        "scratch_bytes": kernel.metadata.global_scratch_size * programs,
        "arguments": arguments,
        "buffers": buffers,
    }


def outcome(name: str) -> dict[str, object]:
    case_name, capability = name.split("@")
    make_case, _ = CASES[case_name]
    case = make_case()
    try:
        return {"name": name, "compiled": launch(case, compile_case(case, int(capability)))}
    # The Gluon kernels use names that Triton 3.6 lacks.
    except (RuntimeError, AttributeError, triton.CompilationError) as error:
        return {"name": name, "refused": str(error)}


def main() -> None:
    cache, *names = sys.argv[1:]
    # Only the text is wanted, so this cache holds empty binaries, and must serve nothing else.
    CUDABackend.make_cubin = lambda *_: b""
    triton.knobs.cache.dir = cache
    every_name = [f"{name}@{capability}" for name, (_, capabilities) in CASES.items() for capability in capabilities]
    json.dump([outcome(name) for name in names or every_name], sys.stdout)


if __name__ == "__main__":
    main()
