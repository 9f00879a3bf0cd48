#!/usr/bin/env python3
"""Holds the performance model to the recorded times. Needs no GPU and no Triton.

    evaluate.py [--tilescope BINARY] [--calibration] [--rows] [SWEEP...]

By default it takes the sweeps that had no part in calibration. For each, it prints how much slower than the true best the
best of the five top-ranked configurations is, the same for five at random, and the median error of the predicted time.
"""

import argparse
import csv
import json
import math
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cases import HELD_OUT, HERE, SWEEPS, Buffer, Sweep

CARDS = ["h100", "h200"]
SHORTLIST = 5


def launch_of(sweep: Sweep) -> dict[str, Any]:
    def buffer(spec: Buffer) -> dict[str, Any]:
        return {"dtype": spec.dtype, "len": spec.len, "init": {"range": [0, spec.below]} if spec.below else "normal"}

    return {
        "grid": sweep.grid_for(next(sweep.configurations())),
        "args": [{"buffer": name} if isinstance(value, Buffer) else value for name, value in sweep.arguments.items()],
        "buffers": {name: buffer(value) for name, value in sweep.arguments.items() if isinstance(value, Buffer)},
    }


def source_of(sweep: Sweep) -> dict[str, Any]:
    constants = sweep.fixed | {name: values[0] for name, values in sweep.varied.items()}
    return {"kernel": sweep.kernel, "signature": sweep.signature(), "constants": constants,
            "divisible_by_16": sweep.divisible_by_16()}


def predictions(tilescope: Path, sweep: Sweep, card: str) -> dict[frozenset[tuple[str, int]], Any]:
    def listed(values: list[int]) -> str:
        return ",".join(map(str, values))

    with tempfile.TemporaryDirectory() as folder:
        command = [str(tilescope), "sweep", str(sweep.file), "--device", f"model:{card}", "--json", "--grid", sweep.grid,
                   "--warps", listed(sweep.warps), "--stages", listed(sweep.stages)]
        command += [f"--constant={name}={listed(values)}" for name, values in sweep.varied.items()]
        for flag, contents in [("launch", launch_of(sweep)), ("source", source_of(sweep))]:
            path = Path(folder, f"{flag}.json")
            path.write_text(json.dumps(contents))
            command += [f"--{flag}", str(path)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr + done.stdout)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    counts = ("num_warps", "num_stages")
    return {frozenset([*line["constants"].items(), *((name, line["options"][name]) for name in counts)]): line for line in lines}


def recorded(name: str, card: str) -> Iterator[tuple[dict[str, int], dict[str, str]]]:
    """Each configuration, with its row of the table."""
    with (HERE / card / f"{name}.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            yield {key: int(row[key]) for key in [*SWEEPS[name].varied, "num_warps", "num_stages"]}, row


def measured_us(row: dict[str, str]) -> float:
    return math.inf if row["us"] == "does not fit" else float(row["us"])


def print_rows(name: str, card: str) -> None:
    sweep = SWEEPS[name]
    values = sweep.arguments.values()
    for configuration, row in recorded(name, card):
        if measured_us(row) == math.inf:
            continue
        source = source_of(sweep)
        source["constants"] |= {key: configuration[key] for key in sweep.varied}
        options = {"language": "python", "python": {"specialization": source},
                   "num_warps": configuration["num_warps"], "num_stages": configuration["num_stages"]}
        print(json.dumps({
            "sweep": name, "card": card, "file": str(sweep.file), "options": options, "grid": sweep.grid_for(configuration),
            "integers": [value if isinstance(value, int) else None for value in values],
            "buffer_bytes": [value.bytes() if isinstance(value, Buffer) else None for value in values],
            "microseconds": measured_us(row), "registers": int(row["registers"]) if row["spill_words"] == "0" else None,
        }))


def best_at_random(times: list[float]) -> float:
    """The geometric mean, over every way to pick a shortlist, of its best time."""
    ways = math.comb(len(times), SHORTLIST)
    chances = [math.comb(len(times) - 1 - place, SHORTLIST - 1) / ways for place in range(len(times))]
    return math.exp(sum(chance * math.log(time) for chance, time in zip(chances, sorted(times), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tilescope", type=Path, default="target/release/tilescope")
    parser.add_argument("--calibration", action="store_true", help="take the sweeps that the model was fitted to")
    parser.add_argument("--rows", action="store_true", help="only print each measurement as JSON, for fitting")
    parser.add_argument("sweeps", nargs="*")
    options = parser.parse_args()
    names = options.sweeps or [name for name, sweep in SWEEPS.items() if (sweep.file != HELD_OUT) == options.calibration]
    tables = [(name, card) for name in names for card in CARDS if (HERE / card / f"{name}.tsv").exists()]
    if options.rows:
        for name, card in tables:
            print_rows(name, card)
        return

    print(f"{'sweep':24}{'card':6}{'rows':>5}{'top five':>10}{'at random':>11}{'median error':>14}")
    slowdowns, at_random, errors = [], [], []
    for name, card in tables:
        predicted = predictions(options.tilescope, SWEEPS[name], card)
        pairs = [(predicted[frozenset(configuration.items())].get("predicted_us", math.inf), measured_us(row))
                 for configuration, row in recorded(name, card)]
        times = [measured for _, measured in pairs if measured < math.inf]
        ranked = sorted(pairs, key=lambda pair: pair[0])
        own_errors = [abs(guess / measured - 1) for guess, measured in pairs if measured < math.inf]
        slowdowns.append(min(measured for _, measured in ranked[:SHORTLIST]) / min(times))
        at_random.append(best_at_random(times) / min(times))
        errors += own_errors
        print(f"{name:24}{card:6}{len(pairs):5}{slowdowns[-1] - 1:10.1%}{at_random[-1] - 1:11.1%}"
              f"{statistics.median(own_errors):14.1%}", flush=True)
    print(f"best of the top five: {statistics.geometric_mean(slowdowns) - 1:.1%} slower by geomean, "
          f"{max(slowdowns) - 1:.1%} at worst; five at random: {statistics.geometric_mean(at_random) - 1:.1%}")
    print(f"median error of {len(errors)} predicted times: {statistics.median(errors):.1%}")


if __name__ == "__main__":
    main()
