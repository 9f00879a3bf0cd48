# situation: One loop stores tiles to a global scratch buffer, and the next loop of the same program loads them.
# command: tilescope check scratch-read-back.py --target gfx942
# command: tilescope run scratch-read-back.py --target gfx942 --device emulator --check --launch <(sed -n 's|^# launch: ||p' scratch-read-back.py)
# launch: {"grid":[1,1,1],"args":[{"buffer":"x"},{"buffer":"w1"},{"buffer":"w2"},{"buffer":"hidden"},{"buffer":"y"},2],"buffers":{"x":{"dtype":"f16","len":4096,"init":{"fill":1}},"w1":{"dtype":"f16","len":8192,"init":{"fill":1}},"w2":{"dtype":"f16","len":8192,"init":{"fill":1}},"hidden":{"dtype":"f16","len":8192},"y":{"dtype":"f32","len":4096}}}
# expected: y=8192 everywhere. `check` must warn on line 25 that this load reads what other threads stored on line 22,
#   that Triton puts no barrier between them, and offer tl.debug_barrier() before line 23. Triton 3.9 for gfx942 stores
#   in the MFMA layout and loads in a blocked one, with no s_barrier between.
#
#
import torch
import triton
import triton.language as tl


@triton.jit
def two_layers(x, w1, w2, hidden, y, steps, T: tl.constexpr):
    i = tl.arange(0, T)
    tile = i[:, None] * T + i[None, :]
    a = tl.load(x + tile)
    for s in range(steps):
        h = tl.dot(a, tl.load(w1 + s * T * T + tile))
        tl.store(hidden + s * T * T + tile, h.to(tl.float16))
    acc = tl.zeros((T, T), tl.float32)
    for s in range(steps):
        acc += tl.dot(tl.load(hidden + s * T * T + tile), tl.load(w2 + s * T * T + tile))
    tl.store(y + tile, acc)


x, w1, w2, hidden = (torch.ones(2, 64, 64, dtype=torch.float16, device="cuda") for _ in range(4))
y = torch.empty(64, 64, dtype=torch.float32, device="cuda")
two_layers[(1,)](x, w1, w2, hidden, y, 2, T=64, num_warps=4)
