import triton
import triton.language as tl


@triton.jit
def feedback(a, b, o, n, B: tl.constexpr = 64):
    """Each trip reads what the one before wrote, if `a` and `o` are one buffer."""
    r = tl.arange(0, B)
    t = r[:, None] * B + r[None, :]
    for i in range(n):
        d = tl.dot(tl.load(a + t), tl.load(b + i * B * B + t))
        tl.store(o + t, (d.to(tl.int32) % 3).to(tl.float16))
