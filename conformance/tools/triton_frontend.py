"""Asks Triton's own front end what Tilescope's should do. Needs no GPU.

triton_frontend.py types OPERATORS OPERANDS   the result type of each operator on each pair, as JSON
triton_frontend.py generate FILE              the IR of each kernel in FILE, as JSON
triton_frontend.py accept FILE...             fails unless Triton reads and verifies each file of IR
"""

import importlib.util
import itertools
import json
import sys
import warnings
from typing import Any

import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.compiler.compiler import make_backend
from triton.language.semantic import TritonSemantic

TARGET = GPUTarget("cuda", 90, 32)
BACKEND = make_backend(TARGET)
FP8 = ("fp8e4nv", "fp8e5", "fp8e4b8", "fp8e5b16")
OPTIONS = BACKEND.parse_options({"sanitize_overflow": False, "supported_fp8_dtypes": FP8})
CONTEXT = ir.context()
ir.load_dialects(CONTEXT)
BACKEND.load_dialects(CONTEXT)

# Each operator's method, and the one that the right operand offers.
METHODS = {
    "+": ("add", "radd"),
    "-": ("sub", "rsub"),
    "*": ("mul", "rmul"),
    "/": ("truediv", "rtruediv"),
    "//": ("floordiv", "rfloordiv"),
    "%": ("mod", "rmod"),
    "&": ("and", "rand"),
    "|": ("or", "ror"),
    "^": ("xor", "rxor"),
    "<<": ("lshift", "rlshift"),
    ">>": ("rshift", "rrshift"),
    "==": ("eq", "eq"),
    "!=": ("ne", "ne"),
    "<": ("lt", "gt"),
    "<=": ("le", "ge"),
    ">": ("gt", "lt"),
    ">=": ("ge", "le"),
}


def result_types(operators: list[str], operands: list[str]) -> dict[str, str | None]:
    """An operand is the name of a type, or a Python number. A result is `None` where Triton refuses."""
    builder = ir.builder(CONTEXT)
    builder.options, builder.codegen_fns = OPTIONS, {}
    module = builder.create_module()
    function = builder.get_or_insert_function(module, "types", builder.get_function_ty([], []), "public", False)
    builder.set_insertion_point_to_start(function.add_entry_block())
    semantic = TritonSemantic(builder)

    def operand(text: str) -> Any:
        if not hasattr(tl, text):
            return tl.constexpr(json.loads(text.lower()))
        dtype = getattr(tl, text)
        return tl.tensor(builder.create_poison(dtype.to_ir(builder)), dtype)

    results: dict[str, str | None] = {}
    for symbol, left, right in itertools.product(operators, operands, operands):
        a, b, (forward, reflected) = operand(left), operand(right), METHODS[symbol]
        owner, method, other = (a, forward, b) if isinstance(a, tl.tensor) else (b, reflected, a)
        if isinstance(owner, tl.tensor):
            try:
                result = str(getattr(owner, f"__{method}__")(other, _semantic=semantic).dtype)
            except Exception:
                result = None
            results[f"{left} {symbol} {right}"] = result
    return results


def generate(path: str) -> dict[str, str]:
    """Every function whose name starts with `check_` is a kernel of an f32 input, an i32 input and two outputs."""
    spec = importlib.util.spec_from_file_location("kernels", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    signature = {"reals": "*fp32", "whole": "*i32", "out": "*fp32", "counts": "*i32"}
    hooks = BACKEND.get_codegen_implementation(OPTIONS), BACKEND.get_module_map()
    kernels = {name: value for name, value in vars(module).items() if name.startswith("check_")}
    assert all(isinstance(kernel, triton.JITFunction) for kernel in kernels.values())
    return {
        name: str(ASTSource(kernel, signature).make_ir(TARGET, OPTIONS, *hooks, CONTEXT))
        for name, kernel in kernels.items()
    }


def main() -> None:
    warnings.simplefilter("ignore")
    command, *arguments = sys.argv[1:]
    if command == "types":
        json.dump(result_types(arguments[0].split(), arguments[1].split()), sys.stdout)
    elif command == "generate":
        json.dump(generate(arguments[0]), sys.stdout)
    else:
        for path in arguments:
            ir.parse_mlir_module(path, CONTEXT)


if __name__ == "__main__":
    main()
