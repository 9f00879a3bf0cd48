"""Appends to each line of standard input the instruction that the installed Triton picks. Needs no GPU.

A line is `TARGET MxNxK A B ACCUMULATOR VARIANT WARPS MATRIX_INSTR_SIZE`, with a batch before M if there is one. VARIANT
is an input precision, `imprecise` (fp8 sums may lose precision, as Python asks on sm_90), or `scaled:` and the operands
that have a scale. This is how compiler-core/tests/data/triton-observed.txt is made.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import IRSource, make_backend

SCALED_FORMATS = {"f4E2M1FN": "e2m1", "f8E4M3FN": "e4m3", "f8E5M2": "e5m2", "f16": "fp16", "bf16": "bf16"}
INSTRUCTION = re.compile(r"\b(?:wgmma\.mma_async|mma\.sync|tcgen05\.mma|v_mfma_|v_wmma_)\S*")


def tensor(shape: list[int], element: str) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def kernel(shape: list[int], a: str, b: str, accumulator: str, variant: str) -> str:
    *batch, m, n, k = shape
    tiles = {"a": ([*batch, m, k], a), "b": ([*batch, k, n], b), "c": ([*batch, m, n], accumulator)}
    if variant.startswith("scaled:"):
        tiles |= {"a": ([m, k // 2], "i8")} if a == "f4E2M1FN" else {}
        tiles |= {"b": ([k // 2, n], "i8")} if b == "f4E2M1FN" else {}
        tiles |= {f"s{side}": ([m if side == "a" else n, k // 32], "i8") for side in variant[7:]}
    lines = []
    for name, (dims, element) in tiles.items():
        count, pointer = dims[-1] * dims[-2] * (dims[0] if batch else 1), f"!tt.ptr<{element}>"
        flat, offsets, pointers = tensor([count], "i32"), tensor(dims, "i32"), tensor(dims, pointer)
        lines += [
            f"%{name}_i = tt.make_range {{end = {count} : i32, start = 0 : i32}} : {flat}",
            f"%{name}_o = tt.reshape %{name}_i : {flat} -> {offsets}",
            f"%{name}_b = tt.splat %{name}_base : {pointer} -> {pointers}",
            f"%{name}_p = tt.addptr %{name}_b, %{name}_o : {pointers}, {offsets}",
            f"%{name} = tt.load %{name}_p : {pointers}",
        ]
    types = {name: tensor(*tile) for name, tile in tiles.items()}
    if variant.startswith("scaled:"):
        names = [f"%{side} scale %s{side}" if f"s{side}" in tiles else f"%{side}" for side in "ab"]
        sides = [f"{types[side]}, {types['s' + side]}" if f"s{side}" in tiles else types[side] for side in "ab"]
        formats = f"lhs = {SCALED_FORMATS[a]} rhs = {SCALED_FORMATS[b]} {{fastMath = false}}"
        lines.append(f"%d = tt.dot_scaled {names[0]}, {names[1]}, %c {formats} : {' * '.join(sides)} -> {types['c']}")
    else:
        clause = (
            " {maxNumImpreciseAcc = 1073741824 : i32}" if variant == "imprecise" else f", inputPrecision = {variant}"
        )
        lines.append(f"%d = tt.dot %a, %b, %c{clause} : {types['a']} * {types['b']} -> {types['c']}")
    lines.append(f"tt.store %c_p, %d : {tensor(tiles['c'][0], f'!tt.ptr<{accumulator}>')}")
    arguments = (f"%{name}_base: !tt.ptr<{tile[1]}> {{tt.divisibility = 16 : i32}}" for name, tile in tiles.items())
    return f"module {{\ntt.func public @dot({', '.join(arguments)}) {{\n" + "\n".join(lines) + "\ntt.return\n}\n}\n"


def instruction(row: list[str], path: Path) -> str:
    name, shape, a, b, accumulator, variant, warps, size = row
    path.write_text(kernel([int(side) for side in shape.split("x")], a, b, accumulator, variant))
    nvidia = name.startswith("sm_")
    target = GPUTarget("cuda", int(name[3:]), 32) if nvidia else GPUTarget("hip", name, 64 if name[3] == "9" else 32)
    backend, context = make_backend(target), ir.context()
    options = backend.parse_options({"num_warps": int(warps), "matrix_instr_nonkdim": int(size)})
    source, stages = IRSource(str(path), context, backend), {}  # type: ignore[var-annotated]
    backend.add_stages(stages, options, source.language)
    module = source.make_ir(target, options, None, None, context)
    for stage in ("ttgir", "llir", "ptx" if nvidia else "amdgcn"):
        module = stages[stage](module, {"target": target, **options.__dict__})
    found = INSTRUCTION.search(module)
    return found[0] if found else "fma"


def observe(row: list[str], path: Path) -> str:
    """The instruction, `fma` or `error`. It is found in a child process, because Triton aborts on some dots."""
    answer = path.with_suffix(".answer")
    if os.fork() == 0:
        try:
            # Triton explains each failure at length.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
            answer.write_text(instruction(row, path))
            os._exit(0)
        finally:
            os._exit(1)
    return answer.read_text() if os.wait()[1] == 0 else "error"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for line in sys.stdin.read().splitlines():
            row = line.split()[:8]
            print(*row, observe(row, Path(folder, "dot.ttir")), flush=True)


if __name__ == "__main__":
    main()
