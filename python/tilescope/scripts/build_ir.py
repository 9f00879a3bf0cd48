"""Builds one module of Triton IR with the installed Triton, for any target, with no GPU.

Standard input has one line of JSON, and then stays open for as long as an answer is wanted. The last line of standard
output is the answer. The IR is only ever parsed as IR, and nothing is read from Triton's cache or written to it.
"""

import contextlib
import io
import json
import os
import re
import sys
import tempfile
import threading
from typing import Any

# As `cache` and `evict` number them.
CACHE_MODIFIERS = ["none", "ca", "cg", "wb", "cs", "wt", "cv"]
EVICTION_POLICIES = ["evict_normal", "evict_first", "evict_last"]


def with_older_cache_hints(text: str) -> str:
    def attributes(found: re.Match[str]) -> str:
        cache = 1 + CACHE_MODIFIERS.index(found[1])
        evict = 1 + EVICTION_POLICIES.index(found[2])
        return f"cache = {cache} : i32, evict = {evict} : i32"

    return re.sub(r"cachePolicy = #tt\.cache_policy<cache_modifier = (\w+), eviction_policy = (\w+)>", attributes, text)


def with_older_descriptors(text: str) -> str:
    return re.sub(r"!tt\.tensordesc<([^<>]*)>", r"!tt.tensordesc<tensor<\1>>", text)


def parse(text: str, context: Any) -> Any:
    """The text is in the newest spelling. An older Triton is offered each earlier one in turn."""
    from triton._C.libtriton import ir

    older_hints = with_older_cache_hints(text)
    spellings = [text, older_hints, with_older_descriptors(text), with_older_descriptors(older_hints)]
    for spelling in dict.fromkeys(spellings):
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".ttir") as file:
            file.write(spelling)
            file.flush()
            with contextlib.suppress(RuntimeError):
                module = ir.parse_mlir_module(file.name, context)
                module.context = context
                return module
    raise RuntimeError("it does not read the kernel's IR")


def find_number(pattern: str, text: str) -> int | None:
    found = re.search(pattern, text)
    return int(found[1]) if found else None


def build(request: dict[str, Any]) -> dict[str, Any]:
    import triton
    from triton._C.libtriton import ir
    from triton.backends.compiler import GPUTarget, Language

    name = request["target"]
    is_nvidia = name.startswith("sm_")
    target = GPUTarget("cuda", int(name[3:]), 32) if is_nvidia else GPUTarget("hip", name, request["warp_size"])
    backend = triton.compiler.make_backend(target)
    options = backend.parse_options(request["options"])
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, Language.TRITON)

    metadata = {"target": target, **vars(options)}
    texts = {}
    product = parse(request["ir"], context)
    triton.knobs.nvidia.dump_ptxas_log = True
    with contextlib.redirect_stdout(io.StringIO()) as ptxas_log:
        for stage, run in stages.items():
            product = run(product, metadata)
            if stage == "ttgir":
                texts[stage] = product.str_nodebug()
            elif stage in ("ptx", "amdgcn"):
                texts["asm"] = product

    if is_nvidia:
        registers = find_number(r"Used (\d+) registers", ptxas_log.getvalue())
        spill_bytes = find_number(r"(\d+) bytes stack frame", ptxas_log.getvalue())
    else:
        registers = find_number(r"\.vgpr_count:\s*(\d+)", texts["asm"])
        spill_bytes = find_number(r"\.private_segment_fixed_size:\s*(\d+)", texts["asm"])
    return {
        **texts,
        "registers": registers,
        "spill_bytes": spill_bytes,
        "tensor_memory_columns": metadata.get("tmem_size") or 0,
        "metadata": metadata,
    }


def exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=exit_with_parent, daemon=True).start()
    # The IR has no locations, so line tables would name only a temporary file.
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    try:
        answer: dict[str, Any] = {"Ok": build(request)}
    except Exception as error:
        answer = {"Err": str(error).strip().partition("\n")[0] or type(error).__name__}
    print("\n" + json.dumps(answer, default=vars), flush=True)


if __name__ == "__main__":
    main()
