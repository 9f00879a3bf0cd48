# Two dots in one loop, with a running softmax between them, so that the
# matrix of scores is never stored. See how the result of the first dot
# reaches the second.
import triton
import triton.language as tl


@triton.jit
def attention(q, k, v, out, length):
    side = tl.arange(0, 64)
    tile = side[:, None] * 64 + side[None, :]
    # Each program owns 64 queries, of 64 features each.
    own = tl.program_id(0) * 4096 + tile
    queries = tl.load(q + own)
    top = tl.full((64,), float("-inf"), tl.float32)
    total = tl.zeros((64,), tl.float32)
    mixed = tl.zeros((64, 64), tl.float32)
    for start in range(0, length, 64):
        # Score them against the next 64 keys.
        offsets = start * 64 + tile
        keys = tl.load(k + offsets)
        scores = tl.dot(queries, tl.trans(keys)) * 0.125
        # When the maximum rises, all that was summed so far decays to match.
        new_top = tl.maximum(top, tl.max(scores, 1))
        decay = tl.exp(top - new_top)
        weights = tl.exp(scores - new_top[:, None])
        total = total * decay + tl.sum(weights, 1)
        # Mix the values by those weights.
        values = tl.load(v + offsets)
        mixed = tl.dot(weights.to(tl.float16), values, mixed * decay[:, None])
        top = new_top
    # Divide once, at the end.
    tl.store(out + own, (mixed / total[:, None]).to(tl.float16))
