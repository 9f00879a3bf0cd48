"""Compares Tilescope's model of Triton's build with the Triton that this Python has. Needs no GPU.

Each side starts from the same Python, through its own front end. Configurations that Triton does not compile are counted
apart, and others are drawn in their place.
"""

import argparse
import ast
import functools
import hashlib
import itertools
import json
import os
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from families import OWN, SGLANG, Family

#: Each target's shared memory, in bytes, from the vendors' manuals.
LIMITS = {"sm_80": 166912, "sm_89": 101376, "sm_90": 232448, "sm_100": 232448, "gfx942": 65536, "gfx950": 163840}
TENSOR_MEMORY_COLUMNS = 512
MODEL = "cargo run -q --release -p tilescope-core --example triton_build"
HEADER = "import triton; import triton.language as tl; from triton.language import exp"
SAFE_EXP = "@triton.jit\ndef safe_exp(x):\n    return tl.exp(tl.where(x <= 0, x, float('-inf')))\n"

Job = dict[str, Any]


def standalone(path: Path) -> str:
    """The file's jitted functions alone, so that neither its package nor PyTorch is needed."""
    functions = [node for node in ast.parse(path.read_text()).body if isinstance(node, ast.FunctionDef)]
    jitted = [node for node in functions if any("triton.jit" in ast.unparse(mark) for mark in node.decorator_list)]
    for node in jitted:
        node.decorator_list = [ast.parse("triton.jit", mode="eval").body]
    return "\n\n".join([HEADER, SAFE_EXP, *map(ast.unparse, jitted)]) + "\n"


@functools.cache
def parameters(source: str, kernel: str) -> list[str]:
    functions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    return next([parameter.arg for parameter in node.args.args] for node in functions if node.name == kernel)


def draw(family: Family, source: str, target: str, chance: random.Random) -> Job:
    values: dict[str, Any] = dict.fromkeys(family.tensors.split(), chance.choice(family.data))
    for names, choices in family.choices.items():
        choice = chance.choice(choices)
        values |= choice if isinstance(choice, dict) else dict.fromkeys(names.split(), choice)

    form: dict[str, Any] = {"kernel": family.kernel, "signature": {}, "constants": {}, "divisible_by_16": []}
    for name in parameters(source, family.kernel):
        value = values.get(name, "i32")
        is_pointer = isinstance(value, str) and value.startswith("*")
        form["signature" if is_pointer or value in ("i32", "fp32") else "constants"][name] = value
        if is_pointer or name not in values:
            form["divisible_by_16"].append(name)

    options = {
        "num_warps": chance.choice([1, 2, 4, 4, 4, 4, 8, 8, 8]),
        "num_stages": chance.choice([1, 2, 2, 3, 3, 4, 5]),
    }
    if target.startswith("gfx"):
        options |= {"matrix_instr_nonkdim": chance.choice([0, 0, 16])}
    return {"source": source, "specialization": form, "target": target, "options": options}


def observed(job: Job, cache: Path) -> tuple[dict[str, Any], Path]:
    """What Triton does, from a process of its own, since it may abort; and the file that has the kernel."""
    path = cache / f"{hashlib.sha256(job['source'].encode()).hexdigest()[:16]}.py"
    path.write_text(job["source"])
    key = json.dumps([version("triton"), job], sort_keys=True)
    entry = cache / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
    if not entry.exists():
        # Importing Triton takes longer than a whole run from the cache.
        from observe import observe

        unfinished = entry.with_suffix(f".{os.getpid()}")
        unfinished.write_text(json.dumps({"refused": "Triton aborted"}))
        if os.fork() == 0:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
            try:
                unfinished.write_text(json.dumps(observe(job, path)))
            except Exception as error:
                unfinished.write_text(json.dumps({"refused": str(error)}))
            os._exit(0)
        os.wait()
        unfinished.replace(entry)
    return json.loads(entry.read_text()) | {"entry": entry.name}, path


def our_options(job: Job) -> dict[str, Any]:
    options = dict(job["options"], target=job["target"], language="python")
    options["matrix_instr_size"] = options.pop("matrix_instr_nonkdim", 0)
    return options | {"python": {"specialization": job["specialization"]}}


def record(job: Job, truth: dict[str, Any]) -> str:
    """A line for the compiler's own tests, which have no Triton."""
    splits = sorted({split for _, split in truth["splits"]})
    kept = {"shared_bytes": truth["shared_bytes"], "splits": splits, "is_pipelined": bool(truth["pipelined"])}
    return json.dumps(kept | {"options": our_options(job)}, separators=(",", ":")) + "\n"


def figures(job: Job, build: dict[str, Any]) -> dict[str, Any]:
    """The model's build, in the form in which Triton's is observed."""

    def line(item: dict[str, Any]) -> int:
        return int(job["source"].encode().count(b"\n", 0, item["span"]["start"])) + 1

    def split(dot: dict[str, Any]) -> str:
        return "x".join(map(str, dot["warps"])) if dot["warps"] else "tcgen05"

    accesses = build["accesses"]
    # LLVM's dialect does not show the width of a load into LDS, nor of TMA.
    measured = [
        item
        for item in accesses
        if item["bytes"] and not item["is_atomic"] and not (item["is_direct"] and "gfx" in job["target"])
    ]
    return build | {
        "splits": sorted(map(list, {(line(dot), split(dot)) for dot in build["dots"]})),
        "pipelined": sorted({line(item) for item in accesses if item["trips_ahead"]}),
        "widths": sorted(map(list, {(line(item), item["bytes"]) for item in measured})),
    }


def compare(job: Job, truth: dict[str, Any], build: dict[str, Any] | None) -> Iterator[tuple[str, Any, Any]]:
    """Each measure that applies, with Triton's figure and the model's. With no model, every one is missed."""
    ours = figures(job, build) if build else {}
    fits = truth["shared_bytes"] <= LIMITS[job["target"]] and truth["tensor_memory_columns"] <= TENSOR_MEMORY_COLUMNS
    yield "fits", fits, ours.get("fits")
    applies = {
        "shared_bytes": True,
        "tensor_memory_columns": job["target"] == "sm_100" and truth["splits"],
        "splits": truth["splits"],
        "widths": job["widths"],
        "pipelined": True,
    }
    yield from ((measure, truth[measure], ours.get(measure)) for measure in applies if applies[measure])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder in which to keep what Triton did")
    parser.add_argument("--sglang", type=Path, help="the folder `sglang` of SGLang 0.5.5, whose kernels are then added")
    parser.add_argument("--count", type=int, default=1000, help="of configurations")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--widths-every", type=int, default=5, help="how seldom to go on to LLVM, which is slow")
    parser.add_argument("--seen", action="store_true", help="leave out the kernels that are kept for measuring")
    parser.add_argument("--misses", action="store_true", help="print each disagreement")
    parser.add_argument("--record", type=Path, help="write what Triton did with our own kernels to this file")
    parser.add_argument("--model", default=MODEL, help="the command that runs the model")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    sources = [(family, standalone(Path(__file__).with_name("kernels.py"))) for family in OWN]
    if arguments.sglang:
        sources += [(family, standalone(arguments.sglang / "srt" / family.file)) for family in SGLANG]
    sources = [(family, source) for family, source in sources if not (arguments.seen and family.unseen)]

    cases: list[tuple[Family, Job, dict[str, Any], Path]] = []
    refused = 0
    for number, (target, (family, source)) in enumerate(itertools.cycle(itertools.product(LIMITS, sources))):
        if len(cases) == arguments.count:
            break
        job = draw(family, source, target, random.Random(f"{arguments.seed} {number}"))
        job["widths"] = random.Random(number).randrange(arguments.widths_every) == 0
        truth, path = observed(job, arguments.cache)
        if "refused" in truth:
            refused += 1
            if refused > arguments.count:
                sys.exit(f"Triton refuses most configurations, the last with: {truth['refused']}")
        else:
            cases.append((family, job, truth, path))

    if arguments.record:
        arguments.record.write_text("".join(record(job, truth) for family, job, truth, _ in cases if not family.file))
    requests = "".join(json.dumps({"path": str(path), "options": our_options(job)}) + "\n" for _, job, _, path in cases)
    model = subprocess.run(arguments.model.split(), input=requests, stdout=subprocess.PIPE, text=True, check=True)
    right: Counter[tuple[str, bool]] = Counter()
    total: Counter[tuple[str, bool]] = Counter()
    for (family, job, truth, _), answer in zip(cases, model.stdout.splitlines(), strict=True):
        for measure, theirs, ours in compare(job, truth, json.loads(answer)):
            total[measure, family.unseen] += 1
            right[measure, family.unseen] += theirs == ours
            if arguments.misses and theirs != ours:
                print(truth["entry"], family.kernel, job["target"], *job["options"].values(), measure, theirs, ours)

    kernels = {(family.file, family.kernel) for family, *_ in cases}
    print(f"Triton {version('triton')}: {len(cases)} configurations of {len(kernels)} kernels; {refused} more refused")
    for measure in dict.fromkeys(measure for measure, _ in total):
        hits, count = (tally[measure, False] + tally[measure, True] for tally in (right, total))
        unseen = f"{right[measure, True]} of {total[measure, True]}"
        print(f"{measure:22} {hits:5} of {count:<5} {hits / count:6.1%}   on unseen kernels, {unseen}")


if __name__ == "__main__":
    main()
