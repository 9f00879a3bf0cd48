# situation: A flattened matmul loop flushes and resets its accumulator under an `if`.
# command: tilescope check flush-inside-dot-loop.py --target sm_90
# command: tilescope run flush-inside-dot-loop.py --target sm_90 --device emulator --check --launch <(sed -n 's|^# launch: ||p' flush-inside-dot-loop.py)
# launch: {"grid":[1,1,1],"args":[{"buffer":"a"},{"buffer":"b"},{"buffer":"c"},0,8,4,128],"buffers":{"a":{"dtype":"f16","len":32768,"init":{"fill":1}},"b":{"dtype":"f16","len":16384,"init":{"fill":1}},"c":{"dtype":"f32","len":32768}}}
# expected: c=128 everywhere. A `missed` remark on line 26 must say that this branch uses the accumulator inside the
#   loop, so each trip waits for its wgmma and the registers reach their limit; and suggest an inner loop over K with
#   the flush after it. With the flush after the loop, Tilescope itself estimates 159 registers and overlaps the wgmmas.
#
#
import torch
import triton
import triton.language as tl


@triton.jit
def flat_product(a, b, c, first, last, per_tile, depth, T: tl.constexpr, STEP: tl.constexpr):
    i = tl.arange(0, T)
    k = tl.arange(0, STEP)
    acc = tl.zeros((T, T), tl.float32)
    for trip in range(first, last):
        row = trip // per_tile * T + i
        col = trip % per_tile * STEP + k
        left = tl.load(a + row[:, None] * depth + col[None, :])
        right = tl.load(b + col[:, None] * T + i[None, :])
        acc += tl.dot(left, right)
        if (trip + 1) % per_tile == 0:
            tl.atomic_add(c + row[:, None] * T + i[None, :], acc)
            acc = tl.zeros((T, T), tl.float32)


a = torch.ones(256, 128, dtype=torch.float16, device="cuda")
b = torch.ones(128, 128, dtype=torch.float16, device="cuda")
c = torch.zeros(256, 128, dtype=torch.float32, device="cuda")
flat_product[(1,)](a, b, c, 0, 8, 4, 128, T=128, STEP=32, num_warps=4, num_stages=3)
