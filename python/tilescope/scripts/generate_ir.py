"""Takes a recorded kernel.py through Triton's front end, with no GPU, and writes kernel.ttir beside it.

Standard input is an expression in the file's scope: the function, its signature, its constants and its attributes.
"""

import runpy
import sys
from pathlib import Path
from typing import Any

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend

# It keeps descriptors whole, and has every fp8 format of NVIDIA's.
TARGET = GPUTarget("cuda", 90, 32)


def main() -> None:
    path = Path(sys.argv[1])
    source = ASTSource(*eval(sys.stdin.read(), runpy.run_path(str(path), run_name="kernel")))
    backend = make_backend(TARGET)
    options = backend.parse_options({})
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    module = source.make_ir(TARGET, options, backend.get_codegen_implementation(options), backend.get_module_map(), context)

    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    text = str(stages["ttir"](module, {}))
    # The folder is about to be renamed.
    path.with_suffix(".ttir").write_text(text.replace(str(path), path.name), encoding="utf-8")


if __name__ == "__main__":
    main()
