"""Kernels that between them take every kind of argument that Triton's launcher passes.

    triton_cache.py TARGET FOLDER CASE...

Has Triton compile each case into FOLDER/CASE, which is then as a folder of its cache, with a launch.json added.
"""

import json
import shutil
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def scale(x, out, n, factor, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at, at < n, 0.0)
    tl.store(out + at, values * factor - tl.max(values), at < n)


@triton.jit
def device_maps(a, b, c, M, N, K, BLOCK: tl.constexpr, SPECIALIZE: tl.constexpr):
    a_desc = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BLOCK, 64])
    b_desc = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BLOCK, 64])
    c_desc = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BLOCK, BLOCK])
    row = tl.program_id(0) * BLOCK
    column = tl.program_id(1) * BLOCK
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in tl.range(0, tl.cdiv(K, 64), warp_specialize=SPECIALIZE):
        total = tl.dot(a_desc.load([row, k * 64]), b_desc.load([column, k * 64]).T, total)
    c_desc.store([row, column], total.to(tl.float16))


@triton.jit
def host_maps(a, b, c, K, BLOCK: tl.constexpr):
    row = tl.program_id(0) * BLOCK
    column = tl.program_id(1) * BLOCK
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in range(tl.cdiv(K, 64)):
        total = tl.dot(a.load([row, k * 64]), b.load([column, k * 64]).T, total)
    c.store([row, column], total)


@triton.jit
def padded(source, out, marker):
    tile = source.load([tl.program_id(0) * 16, 0])
    out.store([tl.program_id(0) * 16, 0], tl.where(tile != tile, marker, tile + source.shape[0]))


def buffer(dtype, length, init="zeros"):
    return {"dtype": dtype, "len": length, "init": init}


def descriptor(name, rows, columns, **others):
    return {"descriptor": {"buffer": name, "shape": [rows, columns], "strides": [columns, 1], **others}}


# No size is a multiple of its block, so the edges are padded.
M, N, K = 136, 72, 200
FACTORS = {"a": buffer("f16", M * K, "normal"), "b": buffer("f16", N * K + 8, "normal")}


def scale_case():
    signature = {"x": "*fp32", "out": "*fp32", "n": "i32", "factor": "fp32"}
    launch = {
        "grid": [2],
        "args": [{"buffer": "x"}, {"buffer": "out"}, 1000, 0.5],
        "buffers": {"x": buffer("f32", 1000, "normal"), "out": buffer("f32", 1000)},
    }
    return scale, signature, {"BLOCK": 512}, launch


def device_maps_case(specialize):
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "M": "i32", "N": "i32", "K": "i32"}
    launch = {
        "grid": [2, 1],
        "args": [{"buffer": "a"}, {"buffer": "b"}, {"buffer": "c"}, M, N, K],
        "buffers": {**FACTORS, "c": buffer("f16", M * N)},
    }
    return device_maps, signature, {"BLOCK": 128, "SPECIALIZE": specialize}, launch


def host_maps_case():
    factor = "tensordesc<fp16[64, 64]>"
    signature = {"a": factor, "b": factor, "c": "tensordesc<fp32[64, 64]>", "K": "i32"}
    launch = {
        "grid": [3, 2],
        "args": [descriptor("a", M, K), descriptor("b", N, K, offset=8), descriptor("c", M, N), K],
        "buffers": {**FACTORS, "c": buffer("f32", M * N)},
    }
    return host_maps, signature, {"BLOCK": 64}, launch


def padded_case():
    """The mean of `out` is 15.4375: 24 x 40 elements are 1 + 24, and the other 1,088 are the marker."""
    tile = "tensordesc<fp32[16, 64]>"
    launch = {
        "grid": [2],
        "args": [descriptor("source", 24, 40, padding="nan"), descriptor("out", 32, 64), 7],
        "buffers": {"source": buffer("f32", 24 * 40, {"fill": 1}), "out": buffer("f32", 32 * 64)},
    }
    return padded, {"source": tile, "out": tile, "marker": "fp32"}, {}, launch


CASES = {
    "scale": scale_case(),
    "device_maps": device_maps_case(specialize=False),
    "specialized": device_maps_case(specialize=True),
    "host_maps": host_maps_case(),
    "padded": padded_case(),
}


def main():
    arch, folder, *names = sys.argv[1:]
    target = GPUTarget("cuda", int(arch[3:]), 32) if arch.startswith("sm_") else GPUTarget("hip", arch, 64)
    for name in names:
        kernel, signature, constants, launch = CASES[name]
        source = ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants)
        compiled = triton.compile(source, target=target)
        case = Path(folder) / name
        case.mkdir(parents=True, exist_ok=True)
        for file in compiled.metadata_group.values():
            shutil.copy(file, case / f"kernel{Path(file).suffix}")
        (case / "launch.json").write_text(json.dumps(launch))
        specialization = {"kernel": kernel.__name__, "signature": signature, "constants": constants}
        (case / "source.json").write_text(json.dumps(specialization | {"divisible_by_16": []}))


if __name__ == "__main__":
    main()
