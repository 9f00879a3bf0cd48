# With an f32 constant, no FP64 instruction is left. Pin the previous
# example and compare its assembly with this one.
import triton
import triton.language as tl


@triton.jit
def normalise(x, out):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    row = tl.load(x + offsets)
    # The constant has the type of the data.
    epsilon = tl.full((1024,), 1e-5, tl.float32)
    squares = row * row + epsilon
    normalised = row / tl.sqrt(squares)
    tl.store(out + offsets, normalised)
