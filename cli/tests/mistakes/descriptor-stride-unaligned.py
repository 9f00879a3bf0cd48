# situation: A descriptor made in the kernel has a run-time row stride of 127 bf16 elements.
# command: tilescope check descriptor-stride-unaligned.py --target sm_90
# command: tilescope run descriptor-stride-unaligned.py --target sm_90 --device emulator --check --launch <(sed -n 's|^# launch: ||p' descriptor-stride-unaligned.py)
# launch: {"grid":[1,1,1],"args":[{"buffer":"src"},{"buffer":"dst"},64,127],"buffers":{"src":{"dtype":"bf16","len":8128,"init":"normal"},"dst":{"dtype":"bf16","len":4096}}}
# expected: The run must fault or warn on line 18: the row stride is 254 bytes, and TMA needs a multiple of 16, so
#   Triton's code for sm_90 and later is wrong for this launch. `check` must say so too, as the file passes 127. The
#   same holds for an inner offset that is not a multiple of 16 bytes, such as view.load([0, 3]) on line 20 with
#   cols=128.
#
#
import torch
import triton
import triton.language as tl


@triton.jit
def corner(src, dst, rows, cols, T: tl.constexpr):
    view = tl.make_tensor_descriptor(src, [rows, cols], [cols, 1], [T, T])
    i = tl.arange(0, T)
    tl.store(dst + i[:, None] * T + i[None, :], view.load([0, 0]))


src = torch.randn(64, 127, dtype=torch.bfloat16, device="cuda")
dst = torch.empty(64, 64, dtype=torch.bfloat16, device="cuda")
corner[(1,)](src, dst, 64, 127, T=64)
