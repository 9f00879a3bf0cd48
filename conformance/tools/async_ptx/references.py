"""Launches of the kernels, with inputs that are small whole numbers, and the exact outputs by NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import async_kernels as kernels
import numpy as np

NUMPY_TYPES = {"fp16": np.float16, "fp32": np.float32, "i8": np.int8, "u8": np.uint8, "i32": np.int32}
# The encodings of 0, 1 and 2, and the sign bit.
NARROW_TYPES = {
    "fp8e4nv": ([0, 0x38, 0x40], 0x80),
    "fp8e5": ([0, 0x3C, 0x40], 0x80),
    "e2m1": ([0, 0x2, 0x4], 0x8),
}
SCALED_TYPES = {"e4m3": "fp8e4nv", "e5m2": "fp8e5", "e2m1": "e2m1"}


@dataclass
class Tensor:
    """A pointer or, if it has a `box`, a descriptor that the host makes. `expected` is what an output must come to hold."""

    dtype: str
    values: Any
    box: list[int] | None = None
    expected: Any = None

    def encode(self, values: Any) -> Any:
        if self.dtype == "bf16":
            return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
        if self.dtype not in NARROW_TYPES:
            return values.astype(NUMPY_TYPES[self.dtype])
        magnitudes, sign = NARROW_TYPES[self.dtype]
        codes = (np.array(magnitudes)[abs(values)] | sign * (values < 0)).astype(np.uint8)
        return codes[:, 0::2] | codes[:, 1::2] << 4 if self.dtype == "e2m1" else codes


@dataclass
class Case:
    kernel: Any
    arguments: list[Tensor | int]
    constants: dict[str, object]
    grid: tuple[int, int, int] = (1, 1, 1)
    options: dict[str, int] = field(default_factory=dict)


def numbers(*shape: int, low: int = -2, high: int = 2) -> Any:
    return np.random.default_rng([*shape, high]).integers(low, high + 1, shape)


def output(dtype: str, expected: Any, box: list[int] | None = None) -> Tensor:
    return Tensor(dtype, np.full(expected.shape, 99), box, expected)


def shift(dtype: str, shape: list[int], box: list[int], distance: int) -> Case:
    x = numbers(*shape, low=1, high=98)
    moved = np.pad(x, [(1, 0)] * (len(shape) - 1) + [(distance, 0)])
    expected = np.full(shape, 99)
    written = tuple(slice(min(sizes)) for sizes in zip(shape, box))
    expected[written] = moved[written]
    return Case(kernels.shift, [Tensor(dtype, x, box), output(dtype, expected, box)], {"DISTANCE": distance})


def pad() -> Case:
    x = numbers(40, 48, high=90)
    expected = np.full((43, 48), np.nan)
    expected[:40, :37] = x[:, :37]
    return Case(kernels.pad, [Tensor("fp32", x), output("fp32", expected), 40, 37, 48], {"BLOCK": 32}, (2, 2, 1))


def combine(operation: str, dtype: str) -> Case:
    x = numbers(3, 20, 24, low=-50, high=50)
    function: Any = {"add": np.add, "min": np.minimum, "xor": np.bitwise_xor}[operation]
    y = output(dtype, function.reduce(x, initial=99))
    return Case(kernels.combine, [Tensor(dtype, x), y, 20, 24], {"OPERATION": operation, "BLOCK": 32}, (3, 1, 1))


def permute_rows() -> Case:
    x = numbers(40, 56, low=1, high=90)
    source_rows = numbers(32, low=-4, high=44)
    target_rows = np.arange(32) * 7 % 45
    expected = np.full(x.shape, 99)
    for source, target in zip(source_rows, target_rows):
        if target < 40:
            expected[target] = x[source] if 0 <= source < 40 else 0
    tensors = [Tensor("fp16", x, [1, 64]), output("fp16", expected, [1, 64])]
    return Case(kernels.permute_rows, [*tensors, Tensor("i32", source_rows), Tensor("i32", target_rows)], {"ROWS": 32})


def matmul(
    dtype: str, tile: list[int], transposed: str = "b", result: str = "fp32", specialize: bool = False, warps: int = 4
) -> Case:
    """Has three tiles for two programs, a ragged last tile, and more steps than stages."""
    tile_m, n, tile_k = tile
    k = 4 * tile_k + 16
    a = numbers(3 * tile_m - 16, k)
    b = numbers(k, n)
    arguments: list[Tensor | int] = [
        Tensor(dtype, a.T, [tile_k, tile_m]) if "a" in transposed else Tensor(dtype, a, [tile_m, tile_k]),
        Tensor(dtype, b.T, [n, tile_k]) if "b" in transposed else Tensor(dtype, b, [tile_k, n]),
        output(result, a @ b, [tile_m, n]),
    ]
    constants: dict[str, object] = {
        "BM": tile_m,
        "BN": n,
        "BK": tile_k,
        "TRANSPOSE_A": "a" in transposed,
        "TRANSPOSE_B": "b" in transposed,
        "SPECIALIZE": specialize,
    }
    return Case(kernels.matmul, [*arguments, 3, k], constants, (2, 1, 1), {"num_warps": warps})


def attend(rows: int, specialize: bool = False) -> Case:
    q = numbers(rows, 64)
    k = numbers(320, 64)
    v = numbers(320, 64, high=1)
    total = np.zeros((rows, 64))
    top = np.zeros((rows, 1))
    for start in range(0, 320, 64):
        scores = q @ k[start : start + 64].T
        top = np.maximum(top, scores.max(1, keepdims=True))
        total = total * 2 + (scores - top) @ v[start : start + 64]
    arguments: list[Tensor | int] = [
        Tensor("fp16", q),
        Tensor("fp16", k),
        Tensor("fp16", v),
        output("fp32", total),
        320,
    ]
    return Case(
        kernels.attend,
        arguments,
        {"BM": rows, "BN": 64, "D": 64, "SPECIALIZE": specialize},
        (1, 1, 1),
        {"num_stages": 2},
    )


def scaled_matmul(a_type: str, b_type: str, block: int = 32, blocked: bool = False) -> Case:
    """A factor is an e4m3 for a block of 16, and a power of two for a block of 32."""
    rows = 128
    tile_k = 128
    steps = 3
    count = tile_k // block
    operands = []
    scales = []
    scaled = []
    for seed, name in enumerate([a_type, b_type]):
        values = numbers(2, rows, steps * tile_k)[seed]
        exponents = numbers(2, rows, steps * count, low=0, high=1)[seed]
        scaled.append(values * np.repeat(2**exponents, block, 1))
        operands.append(Tensor(SCALED_TYPES[name], values, [rows, tile_k // 2 if name == "e2m1" else tile_k]))
        factors = Tensor("fp8e4nv", 2**exponents) if block == 16 else Tensor("u8", 127 + exponents)
        if blocked:
            factors.values = factors.values.reshape(4, 32, -1, 4).transpose(2, 1, 0, 3).reshape(1, 1, -1, 2, 256)
            factors.box = [1, 1, count // 4, 2, 256]
        scales.append(factors)
    c = output("fp32", scaled[0] @ scaled[1].T, [rows, rows])
    constants: dict[str, object] = {"A": a_type, "B": b_type, "COUNT": count, "BLOCKED": blocked}
    return Case(kernels.scaled_matmul, [*operands, *scales, c, steps], constants, options={"num_stages": 2})


def copy_with_mbarrier() -> Case:
    x = numbers(32, 32, high=90)
    return Case(kernels.copy_with_mbarrier, [Tensor("fp32", x), output("fp32", x)], {"SIZE": 32})


def through_tensor_memory(dtype: str, store: str | None, load: str) -> Case:
    x = numbers(128, 32, high=2000)
    constants: dict[str, object] = {"N": 32, "STORE": store, "LOAD": load}
    return Case(kernels.through_tensor_memory, [Tensor(dtype, x), output(dtype, x)], constants)


def row_maxima() -> Case:
    x = numbers(128, 32, low=-2000, high=2000)
    return Case(kernels.row_maxima, [Tensor("fp32", x), output("fp32", abs(x).max(1))], {"N": 32})


# Each case, and the capabilities for which it is compiled.
CASES: dict[str, tuple[Callable[[], Case], list[int]]] = {
    "shift-1d": (partial(shift, "fp32", [40], [64], 4), [90]),
    "shift-2d": (partial(shift, "fp16", [20, 24], [16, 32], 8), [90, 120]),
    "shift-3d": (partial(shift, "fp16", [3, 9, 40], [4, 8, 16], 8), [90]),
    "shift-4d": (partial(shift, "u8", [3, 2, 9, 48], [2, 2, 8, 16], 0), [90]),
    "shift-5d": (partial(shift, "fp32", [3, 2, 3, 9, 40], [2, 2, 2, 8, 32], 4), [90, 100]),
    "pad": (pad, [90, 100]),
    "add-bf16": (partial(combine, "add", "bf16"), [90]),
    "add-f32": (partial(combine, "add", "fp32"), [90, 100]),
    "min-i32": (partial(combine, "min", "i32"), [90]),
    "xor-i32": (partial(combine, "xor", "i32"), [90]),
    "permute-rows": (permute_rows, [100]),
    "matmul-f16": (partial(matmul, "fp16", [128, 64, 64]), [90, 100, 120]),
    "matmul-f16-m64": (partial(matmul, "fp16", [64, 64, 32], "", "fp16"), [90, 100]),
    "matmul-bf16-transposed": (partial(matmul, "bf16", [128, 32, 32], "a", warps=8), [90, 100]),
    "matmul-tf32": (partial(matmul, "fp32", [64, 32, 16]), [90, 100]),
    "matmul-f8": (partial(matmul, "fp8e4nv", [128, 64, 64], ""), [90, 100, 120]),
    "matmul-i8": (partial(matmul, "i8", [128, 32, 64], result="i32"), [90, 100]),
    # For sm_90, Triton cannot specialise a loop that has the host's descriptors.
    "matmul-specialized": (partial(matmul, "fp16", [128, 64, 64], specialize=True), [100]),
    "attend": (partial(attend, 64), [90, 100]),
    "attend-specialized": (partial(attend, 128, specialize=True), [90, 100]),
    "mxfp8": (partial(scaled_matmul, "e4m3", "e5m2"), [100, 120]),
    "mxfp8-blocked": (partial(scaled_matmul, "e4m3", "e4m3", blocked=True), [100]),
    "mxfp4": (partial(scaled_matmul, "e2m1", "e2m1"), [100, 120]),
    "mxfp8-by-mxfp4": (partial(scaled_matmul, "e4m3", "e2m1", blocked=True), [100, 120]),
    "nvfp4": (partial(scaled_matmul, "e2m1", "e2m1", block=16, blocked=True), [100, 120]),
    "copy-with-mbarrier": (copy_with_mbarrier, [90]),
    "tensor-memory-64": (partial(through_tensor_memory, "fp32", "16x64b", "32x32b"), [100]),
    "tensor-memory-128-256": (partial(through_tensor_memory, "fp16", "16x128b", "16x256b"), [100]),
    "tensor-memory-copy": (partial(through_tensor_memory, "fp32", None, "16x256b"), [100]),
    "row-maxima": (row_maxima, [103]),
}
