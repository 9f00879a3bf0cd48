# The elements are of four bytes, and `n` is 97.
import torch
import triton
import triton.language as tl


@triton.jit
def stride(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x, [64, 64], [n, 1], [8, 8])  # check run
    v = view.load([0, 0])
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def computed_stride(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x, [64, 64], [2 * n, 1], [8, 8])  # check run
    v = view.load([0, 0])
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def base(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x + 3, [64, 64], [128, 1], [8, 8])  # check run
    v = view.load([0, 0])
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def base_of_each_program(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x + tl.program_id(0) * 130, [64, 64], [128, 1], [8, 8])  # check run
    v = view.load([0, 0])
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def offset(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x, [64, 64], [128, 1], [8, 8])
    v = view.load([0, 3])  # check run
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def offset_of_each_program(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x, [64, 64], [128, 1], [8, 8])
    v = view.load([0, tl.program_id(0) * 6])  # check run
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def loaded_offset(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x, [64, 64], [128, 1], [8, 8])
    v = view.load([0, tl.load(table + 1)])  # run
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def ragged_store(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(out, [64, n], [128, 1], [8, 8])
    view.store([tl.program_id(0) * 8, 96], tl.full((8, 8), 1.0, tl.float32))  # run


@triton.jit
def store_within_ragged_rows(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(out, [64, n], [128, 1], [8, 8])
    view.store([tl.program_id(0) * 8, 88], tl.full((8, 8), 1.0, tl.float32))


@triton.jit
def aligned(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x, [64, 64], [128, 1], [8, 8])
    v = view.load([0, 0])
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def padded_stride(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x, [64, 64], [n + 3, 1], [8, 8])
    v = view.load([0, 0])
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def any_row(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x, [64, 64], [128, 1], [8, 8])
    v = view.load([n % 7, 4])
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def aligned_base(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x + tl.program_id(0) * 132, [64, 64], [128, 1], [8, 8])
    v = view.load([0, 0])
    tl.store(out + tl.program_id(0), tl.sum(v))


@triton.jit
def aligned_offsets(x, out, table, n, BLOCK: tl.constexpr):
    view = tl.make_tensor_descriptor(x, [64, 64], [128, 1], [8, 8])
    v = view.load([3, tl.program_id(0) * 8])
    tl.store(out + tl.program_id(0), tl.sum(v))


data = torch.ones(16384)
stride[(4,)](data, data, data, 97, BLOCK=128)
computed_stride[(4,)](data, data, data, 97, BLOCK=128)
padded_stride[(4,)](data, data, data, 97, BLOCK=128)
