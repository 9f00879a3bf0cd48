"""A launch's arguments as a launch file gives them, and the memory that they point to."""

import ctypes
import json
import math
import struct
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .binary import TilescopeError
from .descriptors import DESCRIPTOR_TYPE, leaves

# A buffer that is a part of its storage starts at a multiple of this, so that every pointer keeps its alignment.
ALIGNMENT_BYTES = 256

# The bytes of each buffer, as tensors on the CPU.
Snapshot = dict[str, Any]


@dataclass(frozen=True)
class Element:
    """An element type, as a launch file and safetensors spell it."""

    in_launch: str
    in_safetensors: str
    size: int


ELEMENTS = {
    **{f"i{8 * size}": Element(f"i{8 * size}", f"I{8 * size}", size) for size in (1, 2, 4, 8)},
    **{f"u{8 * size}": Element(f"u{8 * size}", f"U{8 * size}", size) for size in (1, 2, 4, 8)},
    **{f"{kind}{8 * size}": Element(f"f{8 * size}", f"F{8 * size}", size) for kind in ("f", "fp") for size in (2, 4, 8)},
    "i1": Element("i1", "I8", 1),
    "u1": Element("i1", "I8", 1),
    "bf16": Element("bf16", "BF16", 2),
    "fp8e4nv": Element("f8E4M3FN", "F8_E4M3", 1),
    "fp8e5": Element("f8E5M2", "F8_E5M2", 1),
    "fp8e4b8": Element("f8E4M3FNUZ", "I8", 1),
    "fp8e5b16": Element("f8E5M2FNUZ", "I8", 1),
    "fp8e4b15": Element("i8", "I8", 1),
}


def is_float(type_name: str) -> bool:
    return type_name.startswith(("f", "bf"))


def is_capturing() -> bool:
    """Whether launches are going into a CUDA graph, so that they do not run and nothing may wait for them."""
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


@dataclass
class Buffer:
    """The bytes of one storage that the kernel sees as one element type."""

    name: str
    element: Element
    storage: Any
    # The bytes of the storage from each argument's first element to its last.
    views: list[range] = field(default_factory=list)
    extent: range = range(0)

    def on_device(self) -> Any:
        import torch

        whole = torch.empty(0, dtype=torch.uint8, device=self.storage.device).set_(self.storage)
        return whole[self.extent.start : self.extent.stop]


@dataclass(frozen=True)
class Pointer:
    buffer: Buffer
    byte: int

    def to_json(self) -> dict[str, Any]:
        offset = (self.byte - self.buffer.extent.start) // self.buffer.element.size
        return {"buffer": self.buffer.name, "offset": offset} if offset else {"buffer": self.buffer.name}


class Arguments:
    def __init__(self, signature: dict[Any, Any], values: Iterable[Any]) -> None:
        self.buffers: list[Buffer] = []
        # What the launch file cannot express.
        self.notes: list[str] = []
        passed = []
        for (name, types), given in zip(signature.items(), values, strict=True):
            for type_name, value in leaves([types], [given]):
                passed.append((type_name, value, self.find_pointer(str(name), type_name, value)))
        for buffer in self.buffers:
            self.settle_extent(buffer)
        self.in_launch = [self.argument(*each) for each in passed]

    def find_pointer(self, name: str, type_name: str, value: Any) -> Pointer | None:
        if descriptor := DESCRIPTOR_TYPE.match(type_name):
            return self.add(name, ELEMENTS[descriptor["element"]], value.base)
        if type_name.startswith("*"):
            # `*k` marks a pointer to constants.
            return self.add(name, ELEMENTS[type_name[1:].removeprefix("k")], value)
        return None

    def add(self, name: str, element: Element, tensor: Any) -> Pointer:
        # `triton.reinterpret` wraps a tensor.
        tensor = getattr(tensor, "base", tensor)
        if not hasattr(tensor, "untyped_storage"):
            raise TilescopeError(f"`{name}` is a pointer, but not a PyTorch tensor, so its extent is not known")
        storage = tensor.untyped_storage()
        buffer = next((known for known in self.sharing(storage) if known.element == element), None)
        if buffer is None:
            # The items of a tuple have one name.
            is_taken = any(known.name == name for known in self.buffers)
            buffer = Buffer(f"{name}.{len(self.buffers)}" if is_taken else name, element, storage)
            self.buffers.append(buffer)

        first = tensor.storage_offset() * tensor.element_size()
        last_index = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
        length = (last_index + 1) * tensor.element_size() if tensor.numel() else 0
        buffer.views.append(range(first, first + length))
        return Pointer(buffer, first)

    def sharing(self, storage: Any) -> list[Buffer]:
        return [known for known in self.buffers if known.storage.data_ptr() == storage.data_ptr()]

    def settle_extent(self, buffer: Buffer) -> None:
        """A kernel may reach past a view, so a buffer is the whole storage, unless other types have parts of it."""
        others = [other for other in self.sharing(buffer.storage) if other is not buffer]
        if not others:
            size = buffer.storage.nbytes()
            buffer.extent = range(size - size % buffer.element.size)
            return
        start = min(view.start for view in buffer.views)
        stop = max(view.stop for view in buffer.views)
        buffer.extent = range(start - start % ALIGNMENT_BYTES, stop)
        for other in others:
            if any(view.start < stop and buffer.extent.start < view.stop for view in other.views):
                self.notes.append(f"`{buffer.name}` overlaps `{other.name}`, of another type; in a replay they are apart")

    def argument(self, type_name: str, value: Any, pointer: Pointer | None) -> Any:
        if pointer is None:
            return number(type_name, value)
        if type_name.startswith("*"):
            return pointer.to_json()
        if getattr(value, "round_f32_to_tf32", False):
            self.notes.append(f"the descriptor of `{pointer.buffer.name}` rounds to tf32, and in a replay it does not")
        layout = {"shape": list(map(int, value.shape)), "strides": list(map(int, value.strides))}
        return {"descriptor": {**pointer.to_json(), **layout, "padding": value.padding}}

    def total_bytes(self) -> int:
        return sum(len(buffer.extent) for buffer in self.buffers)

    def buffer_specs(self, data_file: str | None) -> dict[str, Any]:
        """With no data, integers are zeros, which as indices stay in bounds."""
        specs = {}
        for buffer in self.buffers:
            made_up = "normal" if is_float(buffer.element.in_launch) else "zeros"
            specs[buffer.name] = {
                "dtype": buffer.element.in_launch,
                "len": len(buffer.extent) // buffer.element.size,
                "init": {"file": data_file} if data_file else made_up,
            }
        return specs

    def synchronize(self) -> None:
        import torch

        for device in {buffer.storage.device for buffer in self.buffers}:
            if device.type == "cuda":
                torch.cuda.synchronize(device)

    def snapshot(self) -> Snapshot:
        self.synchronize()
        return {buffer.name: buffer.on_device().to("cpu", copy=True) for buffer in self.buffers}

    def restore(self, snapshot: Snapshot) -> None:
        for buffer in self.buffers:
            buffer.on_device().copy_(snapshot[buffer.name])
        self.synchronize()

    def save(self, path: Path, contents: Snapshot, expected: Snapshot) -> None:
        """Writes a safetensors file, with each buffer as `NAME` and each of `expected` as `NAME.expected`."""
        header = {}
        pieces = []
        end = 0
        for buffer in self.buffers:
            for name, snapshot in ((buffer.name, contents), (f"{buffer.name}.expected", expected)):
                if buffer.name in snapshot:
                    size = len(buffer.extent)
                    header[name] = {
                        "dtype": buffer.element.in_safetensors,
                        "shape": [size // buffer.element.size],
                        "data_offsets": [end, end + size],
                    }
                    pieces.append(snapshot[buffer.name])
                    end += size
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        with path.open("wb") as file:
            file.write(struct.pack("<Q", len(text)) + text)
            for piece in pieces:
                if len(piece):
                    file.write((ctypes.c_char * len(piece)).from_address(piece.data_ptr()))


def number(type_name: str, value: Any) -> int | float | str:
    if not is_float(type_name):
        return int(value)
    return float(value) if math.isfinite(value) else str(float(value))


def changed(after: Snapshot, before: Snapshot) -> Snapshot:
    return {name: contents for name, contents in after.items() if not contents.equal(before[name])}
