"""Trains a compiled transformer block for STEPS steps, and prints its losses as JSON."""

import json
import sys

import torch

WIDTH = 256
HEADS = 4


class Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(WIDTH) for _ in range(2))
        self.project = torch.nn.Linear(WIDTH, 3 * WIDTH)
        self.merge = torch.nn.Linear(WIDTH, WIDTH)
        self.up = torch.nn.Linear(WIDTH, 4 * WIDTH)
        self.down = torch.nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        batch, length, _ = x.shape
        heads = self.project(self.norms[0](x)).view(batch, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        queries, keys, values = heads.unbind()
        scores = queries @ keys.transpose(-1, -2) / keys.shape[-1] ** 0.5
        is_later = torch.ones(length, length, dtype=torch.bool, device=x.device).triu(1)
        attended = scores.masked_fill(is_later, -torch.inf).softmax(-1) @ values
        x = x + torch.nn.functional.dropout(self.merge(attended.transpose(1, 2).flatten(2)), 0.1)
        x = x + self.down(torch.nn.functional.gelu(self.up(self.norms[1](x))))
        return torch.nn.functional.cross_entropy(x.flatten(0, 1).float(), labels.flatten())


def main() -> None:
    torch.manual_seed(0)
    block = Block().cuda()
    compiled = torch.compile(block)
    optimizer = torch.optim.AdamW(block.parameters(), lr=3e-4)
    x = torch.randn(4, 128, WIDTH, device="cuda")
    labels = torch.randint(WIDTH, (4, 128), device="cuda")
    losses = []
    for step in range(int(sys.argv[1])):
        # Dropout must not depend on how often an autotuner ran.
        torch.manual_seed(step)
        with torch.autocast("cuda", torch.bfloat16):
            loss = compiled(x, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(json.dumps(losses))


main()
