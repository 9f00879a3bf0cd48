"""Prints the configurations that `prune` leaves of a large matmul's."""

import json

import kernels
import tilescope
import torch
import triton

SHAPES = [(16, 16, 16, 3), (128, 128, 64, 3), (128, 256, 128, 5), (16, 32, 16, 2)]
configs = [triton.Config({"BM": m, "BN": n, "BK": k}, num_warps=8, num_stages=stages) for m, n, k, stages in SHAPES]
tuner = triton.autotune(configs, key=[], prune_configs_by=tilescope.prune(top_k=1, card="h100"))(kernels.matmul)
matrices = {name: torch.empty(4096, 4096, dtype=torch.float16) for name in "abc"}
tuner.nargs = matrices | dict.fromkeys("mnk", 4096)
kept = tuner.prune_configs({"grid": lambda meta: (4096 // meta["BM"], 4096 // meta["BN"]), "warmup": False})
print(json.dumps([config.kwargs for config in kept]))
