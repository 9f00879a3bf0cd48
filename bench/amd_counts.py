#!/usr/bin/env python3
"""Counts what Tilescope's and the installed Triton's AMDGCN use: spills, vector registers, hot-loop instructions.

    amd_counts.py [--tilescope BINARY] [--target gfx942]... [--keep FOLDER] [CASE_FOLDER...]

Prints a Markdown table for each target. Needs no GPU. Each case is compiled with the most stages, up to its launch
file's, whose shared memory fits the target under both compilers, and with at most 1,024 threads. Exits with 1 if a case
does not compile.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from statistics import geometric_mean

import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import IRSource, make_backend

ROOT = Path(__file__).resolve().parent.parent
SHARED_LIMITS = {"gfx90a": 64 << 10, "gfx942": 64 << 10, "gfx950": 160 << 10, "gfx1100": 64 << 10, "gfx1201": 64 << 10}

MOST_THREADS = 1024


def warp_size(target: str) -> int:
    return 64 if target.startswith("gfx9") else 32


@dataclass
class Counts:
    instructions: int
    registers: int
    spill_bytes: int


def loops(blocks: list[list[str]], labels: dict[str, int]) -> list[list[str]]:
    """The instructions of each outermost loop: blocks that all reach one another."""

    def successors(number: int) -> list[int]:
        mnemonic, *operands = (blocks[number] or ["none"])[-1].split()
        jumps = [labels[operands[0]]] if mnemonic.startswith(("s_branch", "s_cbranch")) else []
        falls = mnemonic not in ("s_branch", "s_endpgm") and number + 1 < len(blocks)
        return jumps + [number + 1] * falls

    def reached(start: int) -> set[int]:
        seen: set[int] = set()
        pending = successors(start)
        while pending:
            if (number := pending.pop()) not in seen:
                seen.add(number)
                pending += successors(number)
        return seen

    reach = [reached(number) for number in range(len(blocks))]
    cycles = {tuple(sorted(other for other in reach[one] if one in reach[other])) for one in range(len(blocks))}
    return [[line for number in cycle for line in blocks[number]] for cycle in sorted(cycles) if cycle]


def parse(asm: str) -> tuple[list[list[str]], dict[str, int]]:
    """The instructions of each basic block, and the block at each label."""
    blocks: list[list[str]] = [[]]
    labels: dict[str, int] = {}
    for raw in asm.split(".amdhsa_kernel")[0].splitlines():
        line = raw.split(";")[0].strip()
        if line.endswith(":"):
            labels[line[:-1]] = len(blocks)
            blocks.append([])
        elif line and not line.startswith("."):
            blocks[-1].append(line)
            if line.startswith(("s_branch", "s_cbranch", "s_endpgm")):
                blocks.append([])
    return blocks, labels


def count(asm: str, has_loop: bool) -> Counts:
    """The hot loop is the first with the most matrix instructions, else the longest.

    Where the source has no loop the whole kernel is counted, for any loop in it is a math function's slow path. So it is
    where Triton has unrolled every loop.
    """
    blocks, labels = parse(asm)

    def heat(loop: list[str]) -> tuple[int, int]:
        matrix = sum(line.startswith(("v_mfma", "v_wmma")) for line in loop)
        return matrix, 0 if matrix else len(loop)

    def field(name: str) -> int:
        return int(re.findall(rf"\.{name}:\s*(\d+)", asm)[0])

    found = loops(blocks, labels) if has_loop else []
    hot = max(found, key=heat, default=[line for block in blocks for line in block])
    return Counts(len(hot), field("vgpr_count"), field("private_segment_fixed_size"))


def source_of(case: Path) -> str:
    """The case's IR without assertions, since the loops that print Triton's messages would be taken for the kernel's."""
    return re.sub(r"(?m)^ *tt\.assert .*$", "", (case / "kernel.ttir").read_text())


def for_amd(source: str) -> str:
    """IR that Triton 3.6 wrote for NVIDIA, as Triton 3.9 reads it for AMD."""
    source = re.sub(r" evictionPolicy = \w+", "", source)
    source = re.sub(r"<tensor<([^<>]*)>>", r"<\1>", source)
    return re.sub(r"__nv_(erf|exp|rsqrt|tanh)f\b", r"__ocml_\1_f32", source)


def compile_with_triton(case: Path, name: str, warps: int, stages: int) -> str:
    """Triton's assembly, or nothing if it needs more shared memory than the target has."""
    target = GPUTarget("hip", name, warp_size(name))
    backend = make_backend(target)
    options = backend.parse_options({"num_warps": warps, "num_stages": stages})
    passes: dict = {}
    metadata = {"target": target, **options.__dict__}
    context = ir.context()
    text = for_amd(source_of(case))
    with tempfile.NamedTemporaryFile("w", suffix=".ttir") as file:
        file.write(text)
        file.flush()
        source = IRSource(file.name, context, backend)
    backend.add_stages(passes, options, source.language)
    module = source.make_ir(target, options, None, None, context)
    if "tt.tensordesc" in text:
        # AMD's own first stage turns descriptors into pointers.
        module = passes["ttir"](module, metadata)
    module = passes["llir"](passes["ttgir"](module, metadata), metadata)
    return passes["amdgcn"](module, metadata) if metadata["shared"] <= SHARED_LIMITS[name] else ""


def both(case: Path, target: str, tilescope: Path, keep: Path) -> tuple[int, str, str] | None:
    """The stage count, Tilescope's assembly and Triton's; or nothing if not even one stage fits Triton."""
    launch = json.loads((case / "launch.json").read_text())
    warps = min(launch["num_warps"], MOST_THREADS // warp_size(target))
    source = source_of(case).encode()
    for stages in range(launch["num_stages"], 0, -1):
        options = ["--target", target, "--num-warps", str(warps), "--num-stages", str(stages), "--emit", "json"]
        done = subprocess.run([tilescope, "compile", "-", *options], input=source, stdout=subprocess.PIPE, check=False)
        if done.returncode != 0:
            sys.exit(f"{case.name} does not compile for {target}: {done.stdout.decode()}")
        ours = json.loads(done.stdout)
        if any(diagnostic["code"] == "shared-memory-limit" for diagnostic in ours["diagnostics"]):
            continue
        digest = sha256(source + f"{triton.__version__} {warps}".encode()).hexdigest()[:8]
        theirs = keep / f"{case.name}.{target}.{stages}.triton-{digest}.s"
        if not theirs.exists():
            theirs.write_text(compile_with_triton(case, target, warps, stages))
        if text := theirs.read_text():
            (keep / f"{case.name}.{target}.{stages}.tilescope.s").write_text(ours["asm"])
            return stages, ours["asm"], text
    return None


def print_table(target: str, cases: list[Path], tilescope: Path, keep: Path) -> None:
    print(f"\n{target}, Tilescope / Triton {triton.__version__}. * has no loop under Triton, so the whole kernel is counted.\n")
    print("| case | stages | hot-loop instructions | vector registers | spilled bytes |\n|---|--:|--:|--:|--:|")
    pairs: list[tuple[Counts, Counts]] = []
    for case in cases:
        if (compiled := both(case, target, tilescope, keep)) is None:
            print(f"| {case.name} | none fits Triton | | | |")
            continue
        has_loop = bool(re.search(r"scf\.(for|while)", source_of(case)) and loops(*parse(compiled[2])))
        ours, theirs = count(compiled[1], has_loop), count(compiled[2], has_loop)
        pairs.append((ours, theirs))
        print(
            f"| {case.name}{'' if has_loop else ' *'} | {compiled[0]} | {ours.instructions} / {theirs.instructions}"
            f" | {ours.registers} / {theirs.registers} | {ours.spill_bytes} / {theirs.spill_bytes} |",
            flush=True,
        )
    if pairs:
        instructions = geometric_mean(ours.instructions / theirs.instructions for ours, theirs in pairs)
        registers = geometric_mean(ours.registers / theirs.registers for ours, theirs in pairs)
        alone = sum(ours.spill_bytes > 0 and theirs.spill_bytes == 0 for ours, theirs in pairs)
        worst = max(ours.instructions / theirs.instructions for ours, theirs in pairs)
        print(f"| **geomean** | | {instructions:.2f}x | {registers:.2f}x | {alone} where Triton has none |")
        print(f"| **worst** | | {worst:.2f}x | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", type=Path, help="by default, all of bench/kernels")
    parser.add_argument("--tilescope", type=Path, default=ROOT / "target/release/tilescope")
    parser.add_argument("--target", action="append", choices=SHARED_LIMITS, help="by default, gfx942 and gfx950")
    parser.add_argument("--keep", type=Path, help="saves both compilers' assembly, and reuses Triton's on later runs")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = args.cases or sorted(path.parent for path in ROOT.glob("bench/kernels/*/kernel.ttir"))
    with tempfile.TemporaryDirectory() as scratch:
        keep = args.keep or Path(scratch)
        keep.mkdir(parents=True, exist_ok=True)
        for target in args.target or ["gfx942", "gfx950"]:
            print_table(target, cases, args.tilescope, keep)


if __name__ == "__main__":
    main()
