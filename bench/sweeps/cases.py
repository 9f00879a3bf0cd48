"""The sweeps: for each, a kernel, its arguments, and the configurations to time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BENCH = HERE.parent / "kernels/kernels.py"
HOPPER = HERE.parent / "hopper/kernels.py"
CALIBRATION = HERE / "calibration.py"
HELD_OUT = HERE / "held_out.py"

TRITON_TYPES = {"f16": "fp16", "bf16": "bf16", "f32": "fp32", "f8E4M3FN": "fp8e4nv", "i8": "i8", "i32": "i32"}
K = 1024
M = K * K


@dataclass
class Buffer:
    dtype: str
    len: int
    below: int | None = None  # Of integers, which are drawn evenly from zero up.

    def bytes(self) -> int:
        return self.len * {"f32": 4, "i32": 4, "f16": 2, "bf16": 2, "f8E4M3FN": 1, "i8": 1}[self.dtype]


@dataclass
class Sweep:
    file: Path
    kernel: str
    arguments: dict[str, Buffer | int | float]
    varied: dict[str, list[int]]
    warps: list[int]
    stages: list[int]
    grid: str
    fixed: dict[str, Any] = field(default_factory=dict)  # As in a source.json.

    def configurations(self) -> Iterator[dict[str, int]]:
        choices = {**self.varied, "num_warps": self.warps, "num_stages": self.stages}
        for values in itertools.product(*choices.values()):
            yield dict(zip(choices, values, strict=True))

    def grid_for(self, configuration: dict[str, int]) -> tuple[int, ...]:
        sizes = eval(self.grid + ",", {"cdiv": lambda a, b: -(-a // b)}, self.arguments | self.fixed | configuration)
        return (*sizes, 1, 1)[:3]

    def signature(self) -> dict[str, str]:
        def type_of(value: Buffer | float) -> str:
            if isinstance(value, Buffer):
                return "*" + TRITON_TYPES[value.dtype]
            return "i32" if isinstance(value, int) else "fp32"

        return {name: type_of(value) for name, value in self.arguments.items()}

    def divisible_by_16(self) -> list[str]:
        return [name for name, value in self.arguments.items()
                if isinstance(value, Buffer) or (isinstance(value, int) and value % 16 == 0)]


def buffers(dtype: str, length: int, names: str) -> dict[str, Any]:
    return {name: Buffer(dtype, length) for name in names.split()}


def product(dtype: str, m: int, n: int, k: int, result: str) -> dict[str, Any]:
    return {"a": Buffer(dtype, m * k), "b": Buffer(dtype, k * n), "c": Buffer(result, m * n), "m": m, "n": n, "k": k}


def tiles(bm: list[int], bn: list[int], bk: list[int]) -> dict[str, list[int]]:
    return {"BM": bm, "BN": bn, "BK": bk}


def matmul(arguments: dict[str, Any], varied: dict[str, list[int]], *, nt: bool, precision: str = "ieee",
           stages: tuple[int, ...] = (2, 3, 4)) -> Sweep:
    fixed = {"B_IS_NK": nt, "ACC": {"python": "tl.float32"}, "PRECISION": precision}
    return Sweep(BENCH, "matmul", arguments, varied, [4, 8], list(stages), "cdiv(m, BM) * cdiv(n, BN)", fixed)


def attention(seq: int, depth: int, bm: list[int], *, causal: bool) -> Sweep:
    arguments = {**buffers("f16", 32 * seq * depth, "q k v out"), "seq": seq, "scale": 0.1}
    return Sweep(BENCH, "attention", arguments, {"BM": bm, "BN": [32, 64, 128]}, [4, 8], [1, 2, 3, 4], "seq // BM, 32",
                 {"CAUSAL": causal, "D": depth})


ALL_WARPS = [1, 2, 4, 8, 16]

SWEEPS = {
    "attention-d128": attention(2048, 128, [64, 128], causal=False),
    "attention-d128-causal": attention(4096, 128, [128], causal=True),
    "attention-d64": attention(4096, 64, [64, 128], causal=False),
    "log-sum-exp": Sweep(
        BENCH, "log_sum_exp", {"x": Buffer("bf16", 512 * 128000), "out": Buffer("f32", 512), "cols": 128000},
        {"BLOCK": [256, 1024, 4096, 16384, 32768]}, [*ALL_WARPS, 32], [1], "512"),
    "matmul-bf16-skinny": matmul(product("bf16", 16, 8192, 8192, "bf16"), tiles([16, 64], [32, 64, 128], [64, 256]), nt=True),
    "matmul-bf16-wide": matmul(product("bf16", 512, 8192, 2048, "bf16"), tiles([32, 64, 128], [64, 128], [64, 128]), nt=True),
    "matmul-f16": matmul(product("f16", 4096, 4096, 4096, "f16"), tiles([64, 128], [64, 128, 256], [32, 64]), nt=False),
    "matmul-f16-short-k": matmul(product("f16", 8192, 8192, 256, "f16"), tiles([64, 128], [64, 128, 256], [32, 64]), nt=True),
    "matmul-f8": matmul(product("f8E4M3FN", 4096, 4096, 4096, "f16"), tiles([64, 128], [128, 256], [64, 128]), nt=True),
    "matmul-tf32": matmul(product("f32", 2048, 2048, 2048, "f32"), tiles([64, 128], [64, 128], [32, 64]), nt=True,
                          precision="tf32"),
    "swiglu": Sweep(
        BENCH, "swiglu", {**buffers("bf16", 64 * M, "gate up out"), "n": 64 * M},
        {"BLOCK": [128, 256, 1024, 4096, 16384]}, ALL_WARPS, [1], "cdiv(n, BLOCK)"),
    "transpose": Sweep(
        BENCH, "transpose", {**buffers("f32", 64 * M, "src dst"), "rows": 8192, "cols": 8192},
        {"BR": [8, 32, 128], "BC": [8, 32, 128]}, [1, 4, 8], [1], "rows // BR, cols // BC"),

    "vector-add-small": Sweep(
        BENCH, "vector_add", {**buffers("f32", M, "x y out"), "n": M},
        {"BLOCK": [64, 256, 1024, 8192]}, [1, 4, 16], [1], "cdiv(n, BLOCK)"),
    "vector-add-odd": Sweep(
        BENCH, "vector_add", {**buffers("f16", 32 * M, "x y out"), "n": 32 * M - 3},
        {"BLOCK": [256, 1024, 4096]}, [1, 2, 4, 8], [1], "cdiv(n, BLOCK)"),
    "softmax": Sweep(
        BENCH, "softmax", {**buffers("f16", 8192 * 3072, "x out"), "cols": 3072},
        {"BLOCK": [4096, 8192]}, [*ALL_WARPS, 32], [1], "8192"),
    "layer-norm": Sweep(
        BENCH, "layer_norm",
        {"x": Buffer("bf16", 32 * M), **buffers("bf16", K, "gain bias"), "out": Buffer("bf16", 32 * M), "cols": K, "eps": 1e-5},
        {"BLOCK": [1024, 2048]}, [*ALL_WARPS, 32], [1], "32768"),
    "prefix-sum": Sweep(
        BENCH, "prefix_sum", {**buffers("f32", 16 * M, "x out"), "cols": 2048}, {"BLOCK": [2048, 4096]}, ALL_WARPS, [1], "8192"),
    "normal-int": Sweep(
        BENCH, "normal_int", {"out": Buffer("i32", 32 * M), "n": 32 * M, "seed": 7, "mu": 100, "sigma": 3.0},
        {"BLOCK": [256, 1024]}, [2, 4, 8], [1], "cdiv(n, BLOCK)", {"REAL": {"python": "tl.float32"}}),
    "matmul-f32": matmul(product("f32", 2048, 2048, 1024, "f32"), tiles([32, 64, 128], [64, 128], [16]), nt=False, stages=(1, 3)),
    "matmul-f16-small": matmul(product("f16", 1024, 1024, 1024, "f16"), tiles([32, 64, 128], [32, 128], [32, 128]), nt=False,
                               stages=(1, 4)),
    "matmul-tma": Sweep(
        HOPPER, "matmul_tma", product("bf16", 4096, 4096, 2048, "bf16"), tiles([64, 128], [64, 128], [64, 128]), [4, 8], [2, 4],
        "132", {"SPECIALIZE": False}),
    "attention-tma": Sweep(
        HOPPER, "attention_tma", {**buffers("f16", 32 * 2048 * 128, "q k v out"), "seq": 2048, "scale": 0.1},
        {"BM": [64, 128], "BN": [64, 128]}, [4, 8], [2, 3], "seq // BM, 32", {"CAUSAL": False, "D": 128, "SPECIALIZE": False}),
    "embedding": Sweep(
        CALIBRATION, "embedding",
        {"table": Buffer("bf16", 64000 * 2048), "tokens": Buffer("i32", 16384, 64000), "out": Buffer("bf16", 32 * M), "width": 2048},
        {"ROWS": [1, 4, 32], "BLOCK": [32, 128, 1024]}, [1, 4, 8], [1], "16384 // ROWS, width // BLOCK"),
    "row-moments": Sweep(
        CALIBRATION, "row_moments", {"x": Buffer("bf16", 32 * M), **buffers("f32", 4096, "mean variance"), "cols": 8192},
        {"ROWS": [1, 8, 64], "BLOCK": [16, 64, 256]}, [1, 4, 16], [1], "4096 // ROWS"),
    "quantize-groups": Sweep(
        CALIBRATION, "quantize_groups", {"x": Buffer("bf16", 32 * M), "out": Buffer("f8E4M3FN", 32 * M), "scales": Buffer("f32", M)},
        {"GROUPS": [1, 4, 16, 64, 128]}, [1, 2, 4, 8], [1], "262144 // GROUPS", {"WIDTH": 128}),
    "causal-conv": Sweep(
        CALIBRATION, "causal_conv",
        {"x": Buffer("bf16", 32 * M), "weights": Buffer("f32", 8192), "out": Buffer("bf16", 32 * M), "steps": 16384, "channels": 2048},
        {"BT": [4, 16, 64], "BC": [16, 64, 256]}, [2, 4, 8], [1], "channels // BC, steps // BT", {"TAPS": 4}),
    "recurrence": Sweep(
        CALIBRATION, "recurrence", {**buffers("bf16", 16 * M, "x gates out"), "steps": 256, "width": 2048},
        {"BLOCK": [32, 128, 512, 2048]}, [1, 2, 4, 8], [1], "width // BLOCK, 32"),
    "scalar-decode": Sweep(
        CALIBRATION, "scalar_decode",
        {"q": Buffer("f16", 65536), **buffers("f16", 64 * M, "k v"), "out": Buffer("f16", 65536), "seq": 1024},
        {"BN": [8, 16, 32, 64, 128]}, ALL_WARPS, [1], "512", {"D": 128}),
    "split-matmul": Sweep(
        CALIBRATION, "split_matmul", product("f16", 128, 2048, 8192, "f32"),
        {"SPLIT": [1, 4, 16], **tiles([32, 128], [32, 128], [64])}, [2, 4], [2, 5], "m // BM, n // BN, SPLIT"),
    "gated-matmul": Sweep(
        CALIBRATION, "gated_matmul",
        {"x": Buffer("bf16", 4 * M), **buffers("bf16", 8 * M, "gate up out"), "n": 4096, "k": 2048},
        tiles([64, 128], [32, 64, 128], [32, 64]), [4, 8], [3, 5], "2048 // BM, n // BN"),
    "int8-weight-matmul": Sweep(
        CALIBRATION, "int8_weight_matmul",
        {"a": Buffer("f16", M), "b": Buffer("i8", 32 * M, 100), "scales": Buffer("f32", 8192), "c": Buffer("f16", 2 * M),
         "n": 8192, "k": 4096},
        tiles([16, 64, 128], [64, 128], [64, 128]), [4, 8], [2, 4], "256 // BM, n // BN"),
    "chunk-output": Sweep(
        CALIBRATION, "chunk_output", {**buffers("bf16", 16 * M, "q k v"), "states": Buffer("bf16", 32 * M), "out": Buffer("bf16", 16 * M)},
        {"BK": [32, 128], "BV": [32, 64, 128]}, [2, 4, 8], [1, 3], "D // BV, 2048", {"D": 128, "BT": 64}),
    "attention-dq": Sweep(
        CALIBRATION, "attention_dq",
        {**buffers("f16", 4 * M, "q k v dout"), **buffers("f32", 65536, "lse delta"), "dq": Buffer("f16", 4 * M), "seq": 2048},
        {"BM": [32, 64, 128], "BN": [32, 64, 128]}, [4, 8], [1, 3], "seq // BM, 32", {"D": 64}),
    "add-rms-norm": Sweep(
        CALIBRATION, "add_rms_norm",
        {**buffers("bf16", 4096 * 7168, "x residual"), "gain": Buffer("bf16", 7168), "out": Buffer("bf16", 4096 * 7168), "cols": 7168},
        {"BLOCK": [128, 256, 512, 1024, 4096, 8192]}, [*ALL_WARPS, 32], [1], "4096"),
    "cross-entropy": Sweep(
        CALIBRATION, "cross_entropy",
        {"logits": Buffer("bf16", K * 32000), "labels": Buffer("i32", K, 32000), "losses": Buffer("f32", K),
         "gradients": Buffer("bf16", K * 32000), "classes": 32000},
        {"BLOCK": [512, 1024, 2048, 4096, 8192, 16384]}, [2, 4, 8, 16, 32], [1], "1024"),

    "softmax-backward": Sweep(
        HELD_OUT, "softmax_backward", {**buffers("f16", 65536 * 384, "y dy dx"), "cols": 384},
        {"ROWS": [1, 2, 4, 8, 16, 32]}, ALL_WARPS, [1], "65536 // ROWS", {"BLOCK": 512}),
    "column-sum": Sweep(
        HELD_OUT, "column_sum", {"x": Buffer("bf16", 64 * M), "out": Buffer("f32", 8192), "rows": 8192, "cols": 8192},
        {"BR": [16, 64, 128, 256], "BC": [8, 16, 32, 128]}, [2, 4, 16], [1], "cols // BC"),
    "matrix-vector": Sweep(
        HELD_OUT, "matrix_vector", {"w": Buffer("f16", 14336 * 4096), "x": Buffer("f16", 4096), "out": Buffer("f16", 14336), "k": 4096},
        {"BN": [1, 4, 16, 64], "BK": [32, 128, 512]}, [1, 4, 8], [1], "14336 // BN"),
    "rotary": Sweep(
        HELD_OUT, "rotary", {"x": Buffer("bf16", 32 * M), **buffers("f32", 8192 * 64, "cos sin"), "out": Buffer("bf16", 32 * M), "heads": 32},
        {"BT": [1, 2, 8, 32, 64, 128]}, ALL_WARPS, [1], "8192 // BT, heads", {"HALF": 64}),
    "paged-decode": Sweep(
        HELD_OUT, "paged_decode",
        {"q": Buffer("f16", 131072), **buffers("f16", 256 * M, "k v"), "pages": Buffer("i32", 16384, 131072),
         "out": Buffer("f32", 2 * M), "lse": Buffer("f32", 16384), "seq": 4096},
        {"SPLIT": [1, 4, 16], "BN": [32, 64, 128]}, [2, 4, 8], [1, 3], "64, SPLIT", {"GROUP": 16, "D": 128, "PAGE": 16}),
    "chunk-states": Sweep(
        HELD_OUT, "chunk_states",
        {**buffers("bf16", 16 * M, "k v"), "decays": Buffer("f32", 2048), "states": Buffer("bf16", 33 * M), "seq": 4096},
        {"BK": [32, 64, 128], "BV": [32, 64, 128]}, [2, 4, 8], [2, 4], "D // BK, D // BV, 32", {"D": 128, "BT": 64}),
    "batched-matmul": Sweep(
        HELD_OUT, "batched_matmul",
        {**buffers("bf16", 48 * 512 * 768, "a b"), "bias": Buffer("f32", 512), "c": Buffer("bf16", 12 * M), "m": 512, "n": 512, "k": 768},
        tiles([32, 64, 128], [64, 128], [32, 64]), [4, 8], [2, 3, 5], "m // BM, n // BN, 48"),
    "expert-matmul": Sweep(
        HELD_OUT, "expert_matmul",
        {"x": Buffer("bf16", 2 * M), "w": Buffer("bf16", 96 * M), "tokens": Buffer("i32", 4096, K), "routing": Buffer("f32", 4096),
         "out": Buffer("bf16", 6 * M), "share": 128, "n": 1536, "k": 2048},
        tiles([16, 64, 128], [64, 128, 256], [64]), [4, 8], [2, 3, 4], "n // BN, 4096 // BM"),
    "block-scaled-matmul": Sweep(
        HELD_OUT, "block_scaled_matmul",
        {"a": Buffer("f8E4M3FN", 8 * M), "b": Buffer("f8E4M3FN", 16 * M), "a_scales": Buffer("f32", 65536),
         "b_scales": Buffer("f32", K), "c": Buffer("bf16", 8 * M), "n": 4096, "k": 4096},
        tiles([64, 128], [32, 64, 128], [64, 128]), [4, 8], [2, 4], "2048 // BM, n // BN"),
    "convolution": Sweep(
        HELD_OUT, "convolution",
        {"x": Buffer("f16", 8 * M), "w": Buffer("f16", 9 * 65536), "out": Buffer("f16", 8 * M), "side": 32, "channels": 256},
        tiles([64, 128, 256], [64, 128], [32, 64]), [4, 8], [2, 4], "32768 // BM, channels // BN"),
    "window-attention": Sweep(
        HELD_OUT, "window_attention", {**buffers("f16", 16 * M, "q k v out"), "seq": 8192, "window": 1024},
        {"BM": [32, 64, 128], "BN": [32, 64, 128]}, [4, 8], [2, 3], "seq // BM, 32", {"D": 64}),
}
