"""Making `triton.compile` give Tilescope's build.

Triton's front end runs as ever, and so does its last stage, the vendor's assembler. One stage of ours takes the place of
those between. Each builder has its own keys in Triton's cache.
"""

import enum
import json
import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from . import binary, hooks

Stage = Callable[[Any, dict[str, Any]], Any]


class BuildError(binary.TilescopeError):
    """Tilescope cannot build a kernel."""


class Builder(enum.Enum):
    TRITON = "triton"
    TILESCOPE = "tilescope"
    # Ours too, after Triton has turned each descriptor into a pointer, sizes and flags.
    DECOMPOSED = "tilescope-decomposed"


@dataclass
class Policy:
    strict: bool = False
    amd: bool = False


@dataclass(frozen=True)
class Request:
    """The call of `triton.compile` that is under way."""

    builder: Builder
    # The stage that the source already is, if it is a file of IR.
    given_stage: str | None


policy = Policy()
request: ContextVar[Request | None] = ContextVar("request", default=None)


def install(triton: ModuleType) -> None:
    for module in (triton, triton.compiler, triton.compiler.compiler):
        original = module.compile
        hooks.wrap(module, "compile", compile_or_fall_back)
        module.compile.tritons_own = original
    for backend in triton.backends.backends.values():
        hooks.wrap(backend.compiler, "add_stages", add_stages)
        hooks.wrap(backend.compiler, "hash", hash_backend)


def details(kernel: Any) -> dict[str, Any] | None:
    """What our stage noted of a compiled kernel, or `None` if the build is Triton's."""
    return getattr(kernel.metadata, "tilescope", None)


def requested_warps(kernel: Any) -> int:
    """The launch's `num_warps`. The metadata also counts the warps that specialisation added."""
    if noted := details(kernel):
        return noted["num_warps"]
    stated = re.search(r'"ttg.num-warps" = (\d+)', kernel.asm.get("ttgir", ""))
    return int(stated[1]) if stated else kernel.metadata.num_warps


def rebuild(kernel: Any, builder: Builder) -> Any:
    """Another build of one of our kernels."""
    import triton

    def as_option(value: Any) -> Any:
        """Options must be hashable, and JSON has made lists of their tuples."""
        return tuple(map(as_option, value)) if isinstance(value, list) else value

    options = {name: as_option(value) for name, value in kernel.metadata._asdict().items()}
    options["num_warps"] = requested_warps(kernel)
    source = getattr(kernel.src, "path", kernel.src)
    return compile_by(builder, triton.compile.tritons_own, source, target=kernel.metadata.target, options=options)


def compile_by(builder: Builder, compile: Callable[..., Any], source: Any, *arguments: Any, **keywords: Any) -> Any:
    given_stage = Path(source).suffix[1:] if isinstance(source, str) else None
    token = request.set(Request(builder, given_stage))
    try:
        return compile(source, *arguments, **keywords)
    finally:
        request.reset(token)


def compile_or_fall_back(original: Callable[..., Any], src: Any, *arguments: Any, **keywords: Any) -> Any:
    from triton.runtime.errors import OutOfResources, PTXASError

    name = src if isinstance(src, str) else src.name
    try:
        return compile_by(Builder.TILESCOPE, original, src, *arguments, **keywords)
    except (BuildError, OutOfResources, PTXASError) as error:
        if not policy.strict:
            hooks.say(f"{name} runs Triton's build: {hooks.describe(error)}")
        elif isinstance(error, OutOfResources):
            # An autotuner passes over a configuration that raises this.
            raise
        else:
            raise BuildError(f"Tilescope cannot build {name}: {error}") from None
    return compile_by(Builder.TRITON, original, src, *arguments, **keywords)


def hash_backend(original: Callable[[Any], str], backend: Any) -> str:
    """Part of the key of each compiled kernel and, outside a compilation, of each autotuner's result."""
    current = request.get()
    if current and current.builder is Builder.TRITON:
        return original(backend)
    purpose = current.builder.value if current else "tilescope-tuning"
    return f"{original(backend)}-{purpose}-{binary.fingerprint()}"


def add_stages(original: Callable[..., None], backend: Any, stages: dict[str, Stage], options: Any, language: Any) -> None:
    original(backend, stages, options, language)
    current = request.get()
    if current is None or current.builder is Builder.TRITON:
        return
    check_supported(backend.target, options, current)

    # Such as ttir, ttgir, llir, ptx, cubin. Gluon has no ttir.
    names = list(stages)
    last_kept = current.given_stage or ("ttir" if "ttir" in stages else "ttgir")
    assembly = names[-2]
    for name in names[names.index(last_kept) + 1 : -2]:
        del stages[name]
    stages[assembly] = lambda module, metadata: build(module, metadata, backend.target, options, current)


def check_supported(target: Any, options: Any, current: Request) -> None:
    if target.backend not in ("cuda", "hip"):
        raise BuildError(f"there is no target for Triton's {target.backend} back end")
    if target.backend == "hip" and not policy.amd:
        raise BuildError("Tilescope's code has never run on an AMD GPU, so that takes --amd, or enable(amd=True)")
    if current.given_stage not in (None, "ttir", "ttgir"):
        raise BuildError(f"its source is a .{current.given_stage} file")
    if options.num_ctas > 1:
        raise BuildError("it has `num_ctas` over 1, and clusters are not supported")
    for option in ("instrumentation_mode", "ir_override", "clc"):
        if getattr(options, option, None):
            raise BuildError(f"the option `{option}` needs Triton's own back end")


def build(module: Any, metadata: dict[str, Any], target: Any, options: Any, current: Request) -> str:
    """Our stage: gives the assembly, and fills in what Triton's launcher needs."""
    from triton._C.libtriton import ir, passes

    if current.builder is Builder.DECOMPOSED:
        manager = ir.pass_manager(module.context)
        passes.ttir.add_rewrite_tensor_descriptor_to_pointer(manager)
        passes.common.add_canonicalizer(manager)
        manager.run(module, "decompose descriptors")
    if getattr(options, "maxnreg", None):
        module.set_attr("ttg.maxnreg", ir.builder(module.context).get_int32_attr(options.maxnreg))

    text = str(module)
    takes_descriptors = re.search(r"tt\.func public .*!tt\.tensordesc", text) is not None
    if takes_descriptors and current.given_stage:
        raise BuildError("it is a file of IR that takes descriptors")
    ours = compile_ir(text, flags(target, options, is_gpu_ir='"ttg.num-warps"' in text))

    metadata.update(
        name=ours["entry"],
        shared=ours["shared_bytes"],
        num_warps=ours["threads"] // target.warp_size,
        tmem_size=0,
        global_scratch_size=0,
        global_scratch_align=1,
        profile_scratch_size=0,
        profile_scratch_align=1,
        tensordesc_meta=[],
        tilescope={"num_warps": options.num_warps, "takes_descriptors": takes_descriptors},
    )
    if metadata.get("launch_pdl"):
        # Our code never waits for the kernel before it, so it must not be started early.
        metadata["launch_pdl"] = False
    return ours["asm"]


def flags(target: Any, options: Any, is_gpu_ir: bool) -> list[str]:
    chosen = ["--target", target_name(target), "--num-stages", str(max(options.num_stages, 1))]
    if not is_gpu_ir:
        chosen += ["--num-warps", str(options.num_warps)]
    if not options.enable_fp_fusion:
        chosen.append("--no-fp-fusion")
    if not getattr(options, "enable_reflect_ftz", True):
        chosen.append("--keep-subnormals")
    if size := getattr(options, "matrix_instr_nonkdim", 0):
        chosen += ["--matrix-instr-size", str(size)]
    return chosen


def target_name(target: Any) -> str:
    return f"sm_{target.arch}" if target.backend == "cuda" else target.arch


def compile_ir(text: str, chosen: list[str]) -> dict[str, Any]:
    from triton.runtime.errors import OutOfResources

    ran = binary.run("compile", "-", "--emit", "json", "--no-triton", *chosen, stdin=text)
    if not ran.stdout:
        raise BuildError(binary.complaint(ran))
    report = json.loads(ran.stdout)
    if "asm" in report:
        return report
    error = next(found for found in report["diagnostics"] if found["severity"] == "error")
    if error["code"] == "shared-memory-limit":
        raise OutOfResources(int(error["fields"]["needed"]), int(error["fields"]["limit"]), "shared memory")
    raise BuildError(error["message"])
