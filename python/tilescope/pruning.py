"""`prune`: an autotuner tries only the configurations that the performance model ranks first."""

import json
import math
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import binary, hooks, tensors
from .cases import Case
from .specialization import Specialization


def prune(top_k: int | float = 5, *, card: str | None = None) -> dict[str, Any]:
    """For `prune_configs_by` of `triton.autotune`: keeps the `top_k` configurations that are predicted to be fastest.

    A float up to 1 is a share of them. `card` is one of the model's, such as `h100`; by default it is the current GPU.
    Those for which Triton's build would not fit are dropped. Those that the model cannot predict are kept as well.
    """
    is_share = isinstance(top_k, float) and 0 < top_k <= 1
    if not is_share and not (isinstance(top_k, int) and top_k >= 1):
        raise ValueError(f"top_k must be a positive integer, or a float up to 1, and it is {top_k!r}")

    def early_config_prune(configs: list[Any], named_args: dict[str, Any], /, **keywords: Any) -> list[Any]:
        # Triton does not say which kernel the configurations are for, but its autotuner is the caller.
        tuner = sys._getframe(1).f_locals.get("self")
        count = max(1, int(len(configs) * top_k)) if is_share else int(top_k)
        if len(configs) <= count:
            return configs
        try:
            hooks.check_version(sys.modules["triton"])
            if not hasattr(tuner, "prune_configs"):
                raise binary.TilescopeError("only Triton's own autotuner tells which kernel it is tuning")
            return choose(tuner, configs, named_args | keywords, count, card or current_card())
        except Exception as error:
            hooks.say(f"every configuration is tried: {hooks.describe(error)}")
            return configs

    return {"early_config_prune": early_config_prune}


def current_card() -> str:
    """`h100` for "NVIDIA H100 80GB HBM3", and `rtx4090` for "NVIDIA GeForce RTX 4090"."""
    import torch

    name = torch.cuda.get_device_name()
    found = re.search(r"(?:RTX|RX)? ?[A-Z]*\d+[A-Z]*(?: XTX?)?", name)
    return (found[0] if found else name).replace(" ", "").lower()


def choose(tuner: Any, configs: list[Any], given: dict[str, Any], count: int, card: str) -> list[Any]:
    from concurrent.futures import ThreadPoolExecutor

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        pending = []
        for number, config in enumerate(configs):
            folder = Path(scratch, str(number))
            folder.mkdir()
            case = describe(tuner, config, given)
            case.write_python(folder)
            pending.append(pool.submit(predict, folder, case.specialization.num_warps, card))

    predicted = []
    unknown = []
    for config, outcome in zip(configs, pending):
        if error := outcome.exception():
            hooks.say(f"a configuration of {tuner.base_fn.__name__} is tried unranked: {hooks.describe(error)}")
            unknown.append(config)
        elif math.isfinite(outcome.result()):
            predicted.append((outcome.result(), config))
    predicted.sort(key=lambda pair: pair[0])
    # If none is thought to fit, Triton has the last word.
    return [config for _, config in predicted[:count]] + unknown or configs


def describe(tuner: Any, config: Any, given: dict[str, Any]) -> Case:
    """The launch that the autotuner would make with `config`."""
    keywords = given | config.all_kwargs()
    if config.pre_hook:
        config.pre_hook(keywords)
    function = tuner.fn
    while hasattr(function, "values"):
        # `triton.heuristics`.
        for name, rule in function.values.items():
            keywords[name] = rule(keywords)
        function = function.fn

    grid = keywords.pop("grid")
    keywords.pop("warmup", None)
    specialization, values = Specialization.of_call(function, (), keywords)
    sizes = tuple(map(int, grid(values) if callable(grid) else grid))
    return Case(specialization, sizes, tensors.Arguments(specialization.signature, values.values()))


def predict(folder: Path, num_warps: int, card: str) -> float:
    """Microseconds, or infinity if Triton's build does not fit."""
    files: list[str | Path] = [folder / "kernel.py", "--source", folder / "source.json", "--launch", folder / "launch.json"]
    ran = binary.run("sweep", *files, "--warps", str(num_warps), "--device", f"model:{card}", "--json", "--no-triton")
    if not ran.stdout:
        raise binary.TilescopeError(binary.complaint(ran))
    line = json.loads(ran.stdout.splitlines()[0])
    if "predicted_us" in line:
        return line["predicted_us"]
    if line.get("triton", {}).get("fits") is False:
        return math.inf
    raise binary.TilescopeError(line.get("error", {}).get("message", "the model gave no prediction"))
