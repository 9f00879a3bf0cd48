"""How often Tilescope names the instruction that the installed Triton picks, on random dots. Needs no GPU.

No dot is drawn from the tables that the rules were written from. Each miss is printed as a line for
compiler-core/tests/data/triton-observed.txt, followed by what Tilescope said.
"""

import argparse
import json
import math
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from observe_triton_dots import kernel, observe

REPOSITORY = Path(__file__).parent.parent
TARGETS = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]
TARGETS += ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"]
# A, B, the accumulator and the variant. The commonest in real kernels stand twice.
KINDS = [
    *["f16 f16 f32 ieee", "bf16 bf16 f32 ieee"] * 2,
    "f16 f16 f16 ieee",
    "f32 f32 f32 ieee",
    "f32 f32 f32 tf32",
    "f64 f64 f64 ieee",
    "i8 i8 i32 ieee",
    "f8E4M3FN f8E4M3FN f32 ieee",
    "f8E4M3FN f8E4M3FN f32 imprecise",
    "f8E5M2 f8E5M2 f32 ieee",
    "f8E4M3FN f8E5M2 f32 ieee",
    "f8E4M3FNUZ f8E4M3FNUZ f32 ieee",
    "f8E4M3FN f8E4M3FN f32 scaled:ab",
    "f4E2M1FN f4E2M1FN f32 scaled:ab",
    "f8E4M3FN f4E2M1FN f32 scaled:ab",
    "bf16 f4E2M1FN f32 scaled:b",
]
SIDES = [4, 8, 16, 16, 32, 32, 64, 64, 128, 128, 256]


def is_practical(shape: list[int], operand: str, target: str, warps: int) -> bool:
    """Whether the tiles fit every target, and Triton compiles the dot in seconds."""
    *batch, m, n, k = shape
    threads = warps * (64 if target.startswith("gfx9") else 32)
    sums_per_thread = math.prod(batch) * m * n // threads
    operand_bytes = math.prod(batch) * (m + n) * k * {"f64": 8, "f32": 4}.get(operand, 2)
    is_often_unrolled = target == "sm_75" or operand in ("f32", "f64", "f8E4M3FNUZ") or min(m, n, k) < 16
    most_products = 1024 if is_often_unrolled else 8192
    return sums_per_thread <= 128 and sums_per_thread * k <= most_products and operand_bytes <= 48 << 10


def random_dot(rng: random.Random) -> list[str]:
    """A line as observe_triton_dots.py reads it."""
    target, kind = rng.choice(TARGETS), rng.choice(KINDS).split()
    is_scaled = kind[3].startswith("scaled")
    forced_size = rng.choice([0, 0, 0, 0, 16, 32]) if target.startswith("gfx9") else 0
    while True:
        batch = [rng.choice([2, 4])] if not is_scaled and rng.random() < 0.1 else []
        # One scale serves 32 elements of K.
        depth = rng.choice([side for side in SIDES if side >= 32 or not is_scaled])
        shape = [*batch, rng.choice(SIDES), rng.choice(SIDES), depth]
        warps = rng.choice([1, 2, 4, 4, 8, 16])
        if is_practical(shape, kind[0], target, warps):
            return [target, "x".join(map(str, shape)), *kind, str(warps), str(forced_size)]


def known_dots() -> set[tuple[str, ...]]:
    """The target, shape, operand type and warps of each dot in the two tables."""
    known: set[tuple[str, ...]] = set()
    for line in (REPOSITORY / "conformance/data/triton-dots.tsv").read_text().splitlines():
        target, operand, m, n, k, warps, _ = line.split("\t")
        known.add((target, f"{m}x{n}x{k}", operand.replace("tf32", "f32"), warps))
    for line in (REPOSITORY / "compiler-core/tests/data/triton-observed.txt").read_text().splitlines():
        known.add(identity(line.split()))
    return known


def identity(dot: list[str]) -> tuple[str, ...]:
    target, shape, a, _, _, _, warps, *_ = dot
    return target, shape, a, warps


def predict(tilescope: str, dot: list[str], path: Path) -> str:
    target, shape, a, b, accumulator, variant, warps, size = dot
    path.write_text(kernel([int(side) for side in shape.split("x")], a, b, accumulator, variant))
    options = ["--target", target, "--num-warps", warps, "--matrix-instr-size", size, "--emit", "json"]
    output = subprocess.run([tilescope, "compile", path, *options], capture_output=True, check=False).stdout
    dots = json.loads(output).get("dots")
    return str(dots[0]["triton"]) if dots else "nothing"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilescope", default="target/release/tilescope", help="the binary")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=400)
    arguments = parser.parse_args()

    rng, known = random.Random(arguments.seed), known_dots()
    outcomes: Counter[str] = Counter()
    hits = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dot.ttir")
        while outcomes.total() < arguments.count:
            dot = random_dot(rng)
            if identity(dot) in known:
                continue
            known.add(identity(dot))
            observed, predicted = observe(dot, path), predict(arguments.tilescope, dot, path)
            outcomes[observed if observed in ("fma", "error") else "matrix instruction"] += 1
            hits += observed == predicted
            if observed != predicted:
                print(*dot, observed, f"  # Tilescope said {predicted}", flush=True)
    print(f"{hits} of {arguments.count} named rightly. Triton's outcomes: {dict(outcomes)}")


if __name__ == "__main__":
    main()
