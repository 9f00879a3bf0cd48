"""Writes a fuzz target's first inputs, made from the repository's own examples and cases.

Usage: seed.py TARGET FOLDER. Each input is a line of settings and then a text. TILESCOPE_BIN names a built
`tilescope`, which saves building one.
"""

import ast
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
TARGETS = ["sm_90", "gfx942", "sm_80", "gfx1201", "sm_120", "gfx950", "sm_75", "gfx1100", "gfx90a"]
# The fuzzer cuts off what is longer.
MOST_BYTES = 16000

SASS = """code for sm_90
Function : _Z4waveIfEvPT_RKSt5arrayIdLm3EE
/*0000*/ FSETP.GE.AND P0, PT, |R0|, 105615, PT ;
/*0010*/ I2F.F64.S64 R2, R4 ;
/*0020*/ @P0 DMUL R6, R2.reuse, c[0x2][0x0] ;
/*0030*/ F2F.F32.F64 R8, R6 ;
.text._ZN2ns6scaledEPfi:
/*0000*/ F2F.F64.F32 R2, R0 ;
"""
DISASSEMBLY = """k.o: file format elf64-amdgpu
0000000000001a00 <_Z1kPf>:
  v_cvt_f64_f32_e32 v[0:1], v2 // 000000001A00: 7E002102
  s_add_u32 s4, s4, _Z1gf@rel32@lo+4
  s_endpgm
"""

Seeds = Iterator[tuple[str, str]]


def files(*patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


def without_locations(text: str) -> str:
    """They would take most of the mutations."""
    return re.sub(r"(?m)^#loc.*\n|^ *//.*\n| loc\((?:[^()]|\([^()]*\))*\)", "", text)


def kernels() -> Iterator[str]:
    cases = files("examples/*.ttir", "conformance/data/cases/*", "conformance/data/ops/*/kernel.ttir")
    for path in cases + files("compiler-core/tests/filetests/*.mlir", "fuzz/seeds/*.mlir"):
        for part in path.read_text().split("// -----"):
            yield without_locations(part)


def compiled(text: str, *flags: str) -> str:
    built = os.environ.get("TILESCOPE_BIN")
    tilescope = [built] if built else ["cargo", "run", "-q", "-p", "tilescope", "--no-default-features", "--"]
    command = [*tilescope, "compile", "-", *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True, cwd=ROOT, check=False).stdout


def ir() -> Seeds:
    # Target 12 and warps 0 leave the choice to the module, which keeps its layouts.
    for number, text in enumerate(kernels()):
        yield f"{number % 12} 3 {number % 4} 0 {number % 8}", text
        if "#ttg" in text or number % 3 == 0:
            target = TARGETS[number // 3 % len(TARGETS)]
            yield "12 0 3 0 1", text if "#ttg" in text else compiled(text, "--emit", "ir:layouts", "--target", target)
    # Triton's own TritonGPU IR, with its buffers, copies and barriers.
    for path in files("examples/*.ttgir", "compiler-core/tests/**/*.ttgir", "conformance/data/**/*.ttgir"):
        yield from (("12 0 3 0 1", without_locations(part)) for part in path.read_text().split("// -----"))
    yield "12 0 3 0 1", (ROOT / "bench/kernels/softmax-f16/kernel.ttir").read_text()


def python() -> Seeds:
    for path in files("examples/*.py", "fuzz/seeds/*.txt"):
        yield from (("guess", part) for part in path.read_text().split("# -----"))
    sources = files("conformance/data/ops/*/source.json", "bench/kernels/*/source.json")
    forms = [json.loads(path.read_text()) for path in sources]
    for path in files("conformance/data/ops/ops.py", "conformance/data/python/*.py", "bench/kernels/kernels.py"):
        statements = ast.parse(path.read_text()).body
        for kernel in (found for found in statements if isinstance(found, ast.FunctionDef)):
            # A file for each kernel, so that a mutation is likely to fall in code that is evaluated.
            used = ast.unparse(kernel)
            needed = [found for found in statements if not isinstance(found, ast.FunctionDef) or found.name in used]
            text = "".join(f"{ast.unparse(statement)}\n" for statement in needed)
            yield next((json.dumps(form) for form in forms if form["kernel"] == kernel.name), "guess"), text


def project() -> Seeds:
    kernel = (ROOT / "cli/tests/kernels/scale.ttir").read_text()
    for path in files("compiler-core/tests/data/real-files/*.py"):
        text = path.read_text()
        payload = {
            "metadata": {"target": {"arch": 90}, "num_warps": 4, "shared": 0, "triton_version": "3.6.0"},
            "file_content": {"k.ttir": kernel, "k.ttgir": 'module attributes {"ttg.num-warps" = 8 : i32}'},
            "python_source": {"file_path": path.name, "start_line": 3, "code": text},
        }
        events = [{"event_type": "compilation", "payload": payload}, {"event_type": "launch", "stack": []}]
        yield "0", "".join(f"{json.dumps(event)}\n" for event in events)
        sources = [text, ["%%writefile größe.py\n", *text.splitlines(keepends=True)], "%%bash\nls"]
        yield "1", json.dumps({"cells": [{"cell_type": "code", "source": source} for source in sources]}, indent=1)
        yield "2", text
    yield "2", kernel


def link() -> Seeds:
    for fragment in re.findall(r"v1=[\w-]+", (ROOT / "e2e/fixtures/links-v1.json").read_text()):
        yield "0", fragment
    for example in json.loads((ROOT / "examples/gallery.json").read_text()):
        state = {"language": "python", "source": "# größe\n", "panes": ["run"], **example}
        yield "1", json.dumps({**state, "launch": json.dumps(example.get("launch"))}, indent=1)


def npy() -> Seeds:
    for version, (descr, shape, size) in enumerate([("<f4", (3, 4), 48), ("|b1", (5,), 5), ("<i8", (), 8)], 1):
        yield f"{version} {size}", repr({"descr": descr, "fortran_order": False, "shape": shape})


def emulator() -> Seeds:
    for number, text in enumerate(kernels()):
        for target in (TARGETS[number % len(TARGETS)], TARGETS[(number + 1) % len(TARGETS)]):
            kernel = json.loads(compiled(text, "--emit", "json", "--target", target, "--num-warps", "2"))
            if "asm" in kernel:
                pointers = "".join(str(int("ptr" in ty or "*" in ty)) for ty in reversed(kernel["parameters"]))
                yield f"{kernel['threads']} {kernel['shared_bytes']} {int('1' + pointers, 2)}", kernel["asm"]


def audit() -> Seeds:
    yield from (("", text) for text in (SASS, DISASSEMBLY))
    yield from (("", text) for _, text in emulator() if "f64" in text)


def main() -> None:
    seeds = {each.__name__: each for each in (ir, python, project, link, npy, audit, emulator)}[sys.argv[1]]
    inputs = [f"{settings}\n{text}" for settings, text in seeds() if len(text) < MOST_BYTES]
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True)
    for number, text in enumerate(inputs):
        (folder / str(number)).write_text(text)


if __name__ == "__main__":
    main()
