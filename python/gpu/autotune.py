"""Autotunes a matmul over 40 configurations, or with an argument over that many, and prints the times as JSON."""

import itertools
import json
import sys
import time
from pathlib import Path

import torch
import triton

sys.path.append(str(Path(__file__).parents[1] / "tests/programs"))
import kernels  # noqa: E402

SIZE = 4096
TILES = [(64, 64), (64, 128), (128, 64), (128, 128), (128, 256)]

configs = [
    triton.Config({"BM": rows, "BN": columns, "BK": depth}, num_warps=warps, num_stages=stages)
    for (rows, columns), depth, warps, stages in itertools.product(TILES, (32, 64), (4, 8), (3, 4))
]
pruning = None
if sys.argv[1:]:
    import tilescope

    pruning = tilescope.prune(top_k=int(sys.argv[1]))
matmul = triton.autotune(configs, key=[], prune_configs_by=pruning)(kernels.matmul)
a, b, c = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.float16) for _ in range(3))


def launch() -> None:
    matmul[lambda meta: (SIZE // meta["BM"], SIZE // meta["BN"])](a, b, c, SIZE, SIZE, SIZE)


torch.cuda.synchronize()
start = time.perf_counter()
launch()
torch.cuda.synchronize()
seconds = time.perf_counter() - start
torch.testing.assert_close(c, a @ b, atol=0.25, rtol=1e-2)
print(json.dumps({"seconds": seconds, "tried": len(matmul.configs_timings), "best_us": 1000 * triton.testing.do_bench(launch)}))
