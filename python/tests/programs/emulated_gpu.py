"""A driver for Triton that stands in for an H100. It runs each launch's PTX in Tilescope's emulator, on CPU tensors.

Like a real driver, it is given only what Triton's launcher would pass, so a wrong thread count or argument shows.
"""

import ctypes
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import triton
from tilescope import tensors
from triton.backends.compiler import GPUTarget

# Whether each launch was of Tilescope's build.
launched = []
# Applied to the text of Tilescope's PTX.
sabotage = None


class Launcher:
    def __init__(self, source, metadata):
        self.signature = source.signature
        self.metadata = metadata

    def __call__(self, x, y, z, stream, kernel, packed, launch_metadata, on_enter, on_exit, *values):
        is_ours = hasattr(self.metadata, "tilescope")
        launched.append(is_ours)
        ptx = kernel.asm["ptx"]
        assert int(re.search(r"\.reqntid (\d+)", ptx)[1]) == 32 * packed[0]
        arguments = tensors.Arguments(self.signature, values)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            launch = {"grid": [x, y, z], "args": arguments.in_launch, "buffers": arguments.buffer_specs("before")}
            (folder / "launch.json").write_text(json.dumps(launch))
            (folder / "kernel.ttir").write_text(kernel.asm["ttir"])
            (folder / "edit.ptx").write_text(sabotage(ptx) if sabotage and is_ours else ptx)
            arguments.save(folder / "before", arguments.snapshot(), {})
            command = [os.environ["TILESCOPE_BIN"], "run", folder, "--asm", folder / "edit.ptx", "--device", "emulator"]
            command += ["--save", folder / "after"] + ([] if is_ours else ["--shared-bytes", str(packed[2])])
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            saved = (folder / "after").read_bytes()
        start = 8 + int.from_bytes(saved[:8], "little")
        header = json.loads(saved[8:start])
        for buffer in arguments.buffers:
            first, last = header[buffer.name]["data_offsets"]
            ctypes.memmove(buffer.on_device().data_ptr(), saved[start + first : start + last], last - first)


class Driver:
    launcher_cls = Launcher

    def __init__(self):
        self.utils = self

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_device_properties(self, device):
        return {"max_shared_mem": 232448}

    def load_binary(self, name, binary, shared, device):
        assert binary.startswith(b"\x7fELF")
        kernel = loading[-1]
        return "module", kernel, 32, 0, 1024

    def unload_module(self, module):
        pass


loading = []
load = triton.compiler.CompiledKernel._init_handles


def load_and_note(kernel):
    loading.append(kernel)
    load(kernel)


triton.compiler.CompiledKernel._init_handles = load_and_note
triton.runtime.driver.set_active(Driver())
