# Each thread reads what its neighbour stored, and Triton puts no barrier
# between. Tilescope's build adds one, so only the warning shows the race.
import triton
import triton.language as tl


@triton.jit
def differences(x, out):
    at = tl.arange(0, 1024)
    squares = tl.load(x + at) * tl.load(x + at)
    tl.store(out + at, squares)
    following = tl.load(out + at + 1, mask=at < 1023, other=0.0)
    tl.store(out + 1024 + at, following - squares)
