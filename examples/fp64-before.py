# The data is f32 on the way in and on the way out, yet the add, the square
# root and the division all run in FP64. The warning traces them to the
# constant that began it.
import triton
import triton.language as tl


@triton.jit
def normalise(x, out):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    row = tl.load(x + offsets)
    # An f64 constant widens whatever it touches.
    epsilon = tl.full((1024,), 1e-5, tl.float64)
    squares = row * row + epsilon
    normalised = row / tl.sqrt(squares)
    tl.store(out + offsets, normalised)
