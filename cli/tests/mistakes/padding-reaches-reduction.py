# situation: A row of 96 values, all -3, is loaded into a block of 128, and the padding reaches a sum and a max.
# command: tilescope check padding-reaches-reduction.py --target sm_90
# command: tilescope run padding-reaches-reduction.py --target sm_90 --device emulator --check --launch <(sed -n 's|^# launch: ||p' padding-reaches-reduction.py)
# launch: {"grid":[1,1,1],"args":[{"buffer":"src"},{"buffer":"var_out"},{"buffer":"max_out"},96],"buffers":{"src":{"dtype":"f32","len":96,"init":{"fill":-3}},"var_out":{"dtype":"f32","len":1,"init":{"fill":9}},"max_out":{"dtype":"f32","len":1,"init":{"fill":9}}}}
# expected: The run's values are right for the kernel as written (variance 3, maximum 0); the author wants 0 and -3.
#   `check` must warn on line 22 that the masked lanes of the load on line 20 hold -mean, not 0, when they are summed,
#   and on line 23 that other=0 wins a max of negative data. Fixes: tl.where(live, centred, 0.0), and -inf for the max.
#   The sum on line 21 must get no warning.
#
#
import torch
import triton
import triton.language as tl


@triton.jit
def row_stats(src, var_out, max_out, width, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    live = lane < width
    v = tl.load(src + lane, mask=live, other=0.0)
    centred = v - tl.sum(v, 0) / width
    tl.store(var_out, tl.sum(centred * centred, 0) / width)
    tl.store(max_out, tl.max(v, 0))


src = torch.full((96,), -3.0, dtype=torch.float32, device="cuda")
var_out = torch.empty(1, dtype=torch.float32, device="cuda")
max_out = torch.empty(1, dtype=torch.float32, device="cuda")
row_stats[(1,)](src, var_out, max_out, 96, BLOCK=128)
