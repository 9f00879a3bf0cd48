"""Records the kernels of a model's training step under `torch.compile`, as cases for vs_triton.py. Needs torchvision.

    models.py MODEL FOLDER

Of an autotuned kernel only the winner is kept, and a kernel is kept only if its buffers are large enough to time.
"""

import json
import shutil
import sys
from pathlib import Path

import tilescope
import torch
import torchvision

BATCH = 64
LEAST_ELEMENTS = 1 << 22
MODELS = {
    "resnet": torchvision.models.resnet18,
    "vit": lambda: torchvision.models.VisionTransformer(224, 16, num_layers=2, num_heads=12, hidden_dim=768, mlp_dim=3072),
}


def is_worth_timing(case: Path) -> bool:
    lost = json.loads((case / "recording.json").read_text()).get("autotune") == "tried"
    buffers = json.loads((case / "launch.json").read_text())["buffers"].values()
    return not lost and sum(buffer["len"] for buffer in buffers) >= LEAST_ELEMENTS


def main() -> None:
    name, folder = sys.argv[1], Path(sys.argv[2])
    images = torch.randn(BATCH, 3, 224, 224, device="cuda")
    labels = torch.randint(1000, (BATCH,), device="cuda")
    with tilescope.record(folder):
        model = torch.compile(MODELS[name]().cuda())
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
    for case in folder.iterdir():
        if not is_worth_timing(case):
            shutil.rmtree(case)


if __name__ == "__main__":
    main()
