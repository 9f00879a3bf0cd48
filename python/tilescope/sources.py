"""One Python file that holds a kernel, and the helpers and constants that it uses, from whatever modules they are in."""

import ast
import dataclasses
import enum
import functools
import inspect
import math
import re
import sys
import textwrap
from types import ModuleType
from typing import Any

from .binary import TilescopeError

# What comes from these is imported. All else is copied.
LIBRARIES = {"triton", "torch", *sys.stdlib_module_names}
DEFINITION = re.compile(r"^(def|class)\s+\w+", re.MULTILINE)


def is_library(module_name: str) -> bool:
    # Inductor loads the code that it generates as modules within its own package.
    is_generated = module_name.startswith("torch._inductor.") and not module_name.endswith(".triton_helpers")
    return module_name.partition(".")[0] in LIBRARIES and not is_generated


def plain_function(value: Any) -> Any:
    """The Python function under any autotuner, heuristics and `jit`."""
    while hasattr(value, "fn") and not inspect.isfunction(value):
        value = value.fn
    return value


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


class PythonFile:
    def __init__(self) -> None:
        self.imports: list[str] = []
        # Each follows those that it uses.
        self.definitions: list[str] = []
        # What each name of the file stands for.
        self.values: dict[str, Any] = {}

    def text(self) -> str:
        imports = sorted(self.imports, key=lambda line: (line.startswith("from"), line))
        return "\n\n\n".join(["\n".join(imports), *self.definitions]) + "\n"

    def add(self, value: Any, wanted: str) -> str:
        """Makes `value` a global of the file. Gives its name, which is `wanted` unless something else has that."""
        name = wanted
        number = 1
        while name in self.values:
            if self.values[name] is value:
                return name
            number += 1
            name = f"{wanted}_{number}"
        self.values[name] = value

        function = plain_function(value)
        if isinstance(value, ModuleType):
            self.imports.append(f"import {name}" if name == value.__name__ else f"import {value.__name__} as {name}")
        elif not (inspect.isroutine(function) or inspect.isclass(value)):
            self.definitions.append(f"{name} = {self.spell(value)}")
        elif is_library(function.__module__):
            self.imports.append(import_line(value, name))
        elif inspect.isclass(value):
            self.definitions.append(self.class_text(value, name))
        else:
            self.definitions.append(self.function_text(value, name))
        return name

    def module(self, name: str, wanted: str) -> str:
        return self.add(sys.modules[name], wanted)

    def spell(self, value: Any) -> str:
        """An expression for `value`, in the file's scope."""
        import triton.language as tl

        kind = type(value)
        if isinstance(value, enum.Enum):
            return f"{self.spell(kind)}.{value.name}"
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f'float("{float(value)}")'
        if value is None or isinstance(value, (int, str)):
            return repr(value)
        if isinstance(value, tl.constexpr):
            return f"{self.module('triton.language', 'tl')}.constexpr({self.spell(value.value)})"
        if isinstance(value, tl.pointer_type):
            return f"{self.module('triton.language', 'tl')}.pointer_type({self.spell(value.element_ty)})"
        if isinstance(value, tl.dtype):
            return f"{self.module('triton.language', 'tl')}.{value.codegen_name()}"
        if isinstance(value, (tuple, list, tl.tuple)):
            items = ", ".join(map(self.spell, value))
            if is_named_tuple(kind):
                return f"{self.spell(kind)}({items})"
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' if len(value) == 1 else ''})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.spell(key)}: {self.spell(item)}" for key, item in value.items()) + "}"
        function = plain_function(value)
        if inspect.isroutine(function) or inspect.isclass(value):
            return self.add(value, function.__name__)
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.init]
            fields = ", ".join(f"{name}={self.spell(getattr(value, name))}" for name in names)
            return f"{self.spell(kind)}({fields})"
        raise TilescopeError(f"the kernel uses a value of type {kind.__name__}, which cannot be written as Python")

    def function_text(self, value: Any, name: str) -> str:
        function = plain_function(value)
        # Programs may rewrite the source of a jitted function.
        source = getattr(value, "src", None) or textwrap.dedent(inspect.getsource(function))
        start = DEFINITION.search(source)
        if not start:
            raise TilescopeError(f"`{name}` is not defined by a `def`")
        scope = function.__globals__ | inspect.getclosurevars(function).nonlocals
        return self.decorator(value) + self.adopt(source[start.start() :], scope, name)

    def decorator(self, value: Any) -> str:
        if inspect.isfunction(value):
            return ""
        if type(value).__name__ == "ConstexprFunction":
            return f"@{self.module('triton', 'triton')}.constexpr_function\n"
        is_gluon = hasattr(value, "is_gluon") and value.is_gluon()
        module = self.module("triton.experimental.gluon", "gluon") if is_gluon else self.module("triton", "triton")
        return f"@{module}.jit(noinline=True)\n" if getattr(value, "noinline", False) else f"@{module}.jit\n"

    def class_text(self, kind: Any, name: str) -> str:
        if is_named_tuple(kind):
            return f"{name} = {self.module('collections', 'collections')}.namedtuple({name!r}, {list(kind._fields)})"
        return self.adopt(textwrap.dedent(inspect.getsource(kind)), vars(sys.modules[kind.__module__]), name)

    def adopt(self, source: str, scope: dict[str, Any], name: str) -> str:
        """A definition under its new `name`, with each global that it uses added to the file and named as it is there."""
        finder = GlobalFinder(source, scope)
        # The parser counts columns in bytes.
        lines = source.encode().splitlines(keepends=True)
        replacements = [(use.node, self.add(use.value, use.name)) for use in finder.uses]
        for node, new in sorted(replacements, key=lambda pair: pair[0].col_offset, reverse=True):
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = line[: node.col_offset] + new.encode() + line[node.end_col_offset :]
        return DEFINITION.sub(rf"\1 {name}", b"".join(lines).decode(), count=1).rstrip()


def import_line(value: Any, name: str) -> str:
    function = plain_function(value)
    is_public = getattr(sys.modules["triton.language"], function.__name__, None) is value
    module = "triton.language" if is_public else function.__module__
    return f"from {module} import {function.__name__}" + ("" if name == function.__name__ else f" as {name}")


@dataclasses.dataclass(frozen=True)
class Use:
    node: ast.expr
    value: Any
    name: str


@functools.lru_cache(maxsize=256)
def parse(source: str) -> tuple[ast.Module, set[str]]:
    """A definition's tree and its local names. Pruning asks for them once for each configuration."""
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return tree, assigned | {node.arg for node in nodes if isinstance(node, ast.arg)}


class GlobalFinder(ast.NodeVisitor):
    """Finds the globals that a definition uses. `helpers.scale`, from one of the user's modules, is `helpers_scale`."""

    def __init__(self, source: str, scope: dict[str, Any]) -> None:
        tree, self.locals = parse(source)
        self.scope = scope
        self.uses: list[Use] = []
        self.visit(tree)

    def resolve(self, node: ast.AST) -> Use | None:
        if isinstance(node, ast.Name) and node.id in self.scope and node.id not in self.locals:
            return Use(node, self.scope[node.id], node.id)
        if isinstance(node, ast.Attribute) and node.lineno == node.end_lineno:
            owner = self.resolve(node.value)
            if owner and isinstance(owner.value, ModuleType) and not is_library(owner.value.__name__):
                # A branch that is never compiled may name something that does not exist.
                value = getattr(owner.value, node.attr, None)
                name = f"{owner.name}_{node.attr}"
                while name in self.locals:
                    name += "_"
                return Use(node, value, name)
        return None

    def visit(self, node: ast.AST) -> None:
        if use := self.resolve(node):
            self.uses.append(use)
        else:
            self.generic_visit(node)
