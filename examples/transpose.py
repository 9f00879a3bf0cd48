# The load wants lanes along rows and the store wants them along columns, so
# the tile changes layout on the way. Open Banks to see the exchange with
# and without its swizzle.
import triton
import triton.language as tl


@triton.jit
def transpose(source, destination):
    side = tl.arange(0, 64)
    offsets = side[:, None] * 64 + side[None, :]
    tile = tl.load(source + offsets)
    # Transposing only renames the axes. The data moves before the store.
    flipped = tl.trans(tile)
    tl.store(destination + offsets, flipped)
