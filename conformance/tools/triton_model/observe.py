"""Compiles a configuration with the Triton that is installed, as far as is needed, and reads off what it did."""

import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from triton._C.libtriton import amd, ir, nvidia
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.compiler.compiler import Language, make_backend

LOADS = r"tt\.load|amdg\.buffer_load|ttg\.async_copy_global_to_local|ttng\.async_tma_copy_global_to_local"


class StopError(Exception):
    """Ends Triton's lowering at a pass, with the passes so far as its argument."""


def stop_after(passes: Any, name: str) -> None:
    add_pass = getattr(passes, name)

    def add_and_stop(manager: Any, *arguments: object) -> None:
        add_pass(manager, *arguments)
        raise StopError(manager)

    setattr(passes, name, add_and_stop)


class Text:
    """A module as MLIR prints it."""

    def __init__(self, module: Any, path: Path) -> None:
        self.text = str(module)
        self.file = path.name
        self.aliases = dict(re.findall(r"^(#\w+) = (.*)$", self.text, re.MULTILINE))

    def line(self, location: str) -> int | None:
        """The innermost line of the kernel's file. A call's location lists the callee's first."""
        for name, line, alias in re.findall(r'"([^"]*)":(\d+)|(#loc\d*)', location):
            found = self.line(self.aliases[alias]) if alias else int(line) if name.endswith(self.file) else None
            if found:
                return found
        return None

    def ops(self, pattern: str) -> Iterator[tuple[str, str]]:
        """The text and the location of each op that matches."""
        for text in self.text.splitlines():
            if re.search(pattern, text) and (location := re.search(r"loc\((#loc\d*)\)$", text)):
                yield text, location[1]


def splits(ttgir: Text) -> list[Any]:
    found = set()
    for text, location in ttgir.ops(r"\b(tt\.dot|tt\.dot_scaled|ttng\.warp_group_dot|ttng\.tc_gen5_mma\w*) "):
        result = re.search(r"-> tensor<[^,]*, (#\w+)>", text)
        layout = ttgir.aliases[result[1]] if result else ""
        warps = re.search(r"warpsPerCTA = \[.*?(\d+), (\d+)\]", layout)
        found.add((ttgir.line(location), f"{warps[1]}x{warps[2]}" if warps else "tcgen05"))
    return sorted(found)


def pipelined(ttgir: Text) -> list[Any]:
    """The lines of the loads that a loop's prologue has copies of, or that warps of their own make."""
    specialised = re.search(r"^ *partition0\(.*^ *\} : \(", ttgir.text, re.MULTILINE | re.DOTALL)
    first_depths: dict[str, int] = {}
    lines = set()
    for text, location in ttgir.ops(LOADS):
        depth = len(text) - len(text.lstrip())
        follows_prologue = depth > first_depths.setdefault(location, depth)
        is_in_partition = "async_task_id" in text or (specialised and text in specialised[0])
        if follows_prologue or is_in_partition:
            lines.add(ttgir.line(location) or 0)
    return sorted(lines)


def access_bytes(text: str) -> int | None:
    """What one thread moves, if this op of LLVM's dialect is a load from or a store to global memory."""
    if found := re.search(r"(?:ld|st)\.global[\w.:]*?(?:\.v(\d))?\.b(\d+)", text):
        return int(found[1] or 1) * int(found[2]) // 8
    if found := re.search(r"cp\.async\.c[ag]\.shared\.global.*?\], (0x\w+)", text):
        return int(found[1], 16)
    if "llvm.load" in text and "!llvm.ptr<1> ->" in text:
        value = text.split("->")[-1]
    elif "llvm.store" in text and ", !llvm.ptr<1> loc" in text:
        value = text.split(" : ")[-1]
    elif re.search(r"rocdl\.raw\.ptr\.buffer\.(load|store) ", text):
        value = text.split(" : ")[-1].split("->")[-1]
    else:
        return None
    found = re.match(r" ?(?:vector<(\d+)x)?[a-z]+(\d+)", value)
    return int(found[1] or 1) * max(int(found[2]) // 8, 1) if found else None


def widths(lowered: Text) -> list[Any]:
    accesses = lowered.ops(r"\.global|(llvm|buffer)\.(load|store)")
    return sorted({(lowered.line(location) or 0, size) for text, location in accesses if (size := access_bytes(text))})


def python_value(value: Any, scope: dict[str, Any]) -> Any:
    return getattr(scope["tl"], value["python"].removeprefix("tl.")) if isinstance(value, dict) else value


def observe(job: dict[str, Any], path: Path) -> dict[str, Any]:
    """Changes Triton's passes for good, so it is for a process of its own. `path` has the kernel."""
    stop_after(
        *(
            (nvidia.passes.ttgpuir, "add_to_llvmir")
            if job["widths"]
            else (nvidia.passes.ttnvgpuir, "add_allocate_tensor_memory")
        )
    )
    stop_after(amd.passes.ttgpuir, "add_to_llvmir" if job["widths"] else "add_allocate_shared_memory")
    name = job["target"]
    target = GPUTarget("cuda", int(name[3:]), 32) if name.startswith("sm_") else GPUTarget("hip", name, 64)
    backend = make_backend(target)
    options = backend.parse_options(job["options"])
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, Language.TRITON)
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)

    spec = importlib.util.spec_from_file_location("kernels", path)
    assert spec and spec.loader
    file = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(file)
    form = job["specialization"]
    kernel = getattr(file, form["kernel"])
    source = ASTSource(
        kernel,
        {name: form["signature"].get(name, "constexpr") for name in kernel.arg_names},
        {name: python_value(value, vars(file)) for name, value in form["constants"].items()},
        {(kernel.arg_names.index(name),): [["tt.divisibility", 16]] for name in form["divisible_by_16"]},
    )
    hooks = backend.get_codegen_implementation(options), backend.get_module_map()
    module = source.make_ir(target, options, *hooks, context)
    module = stages["ttgir"](stages["ttir"](module, {}), {})
    ttgir = Text(module, path)
    try:
        stages["llir"](module, {})
    except StopError as stopped:
        stopped.args[0].run(module, "observe")
    return {
        "ttgir": ttgir.text,
        "shared_bytes": module.get_int_attr("ttg.shared"),
        "tensor_memory_columns": module.get_int_attr("ttg.tensor_memory_size") or 0,
        "splits": splits(ttgir),
        "pipelined": pipelined(ttgir),
        "widths": widths(Text(module, path)) if job["widths"] else None,
    }
