import triton
import triton.language as tl


@triton.autotune(
    configs=[triton.Config({"BLOCK": 1024, "waves_per_eu": 2, "matrix_instr_nonkdim": 16, "kpack": 2}, num_warps=4)],
    key=[],
)
@triton.jit
def k(a, b, c, BLOCK: tl.constexpr):
    i = tl.arange(0, 64)
    o = i[:, None] * 64 + i[None, :]
    tl.store(c + o, tl.dot(tl.load(a + o), tl.load(b + o)))
