"""Follows a space's hooks, as they are when it has just loaded, to the user's code that they run.

Only plain values count as they are. Any other object counts by the code that makes it, which is the
same in every process and at every time.
"""

import dis
import functools
import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import cast

import numpy as np

from autotune.aliases import PACKAGE
from autotune.lazy import LazyModule, torch
from autotune.space.declare import Space
from autotune.space.imports import is_library, is_own
from autotune.space.syntax import ImportOf, Mentions, without_folders

Namespace = Mapping[str, object]
_BOOKKEEPING = re.compile(r"__(doc|dict|weakref|module|firstlineno|slotnames|dataclass_fields)__|_abc_impl")


class Roots:
    """Where a fingerprint starts: what these things hold, in a space whose file has this `namespace`.

    Cells have no source, so they count by bytecode and by value. A pickle makes those equal everywhere.
    """

    def __init__(self, things: Iterable[object], namespace: Namespace, from_cells: bool) -> None:
        self.tokens: list[str] = []  # the plain values, and the shape of what holds them
        self.functions: list[CodeType] = []
        self.globals: set[tuple[Path, str]] = set()
        self.mentions = Mentions()
        self.unexplained = False  # whether only the whole file accounts for some object
        self._namespace, self._from_cells = namespace, from_cells
        self._seen: dict[int, tuple[int, object]] = {}  # by id: its number, and the object to keep it alive
        for thing in things:
            self._value(thing, namespace)
        self._seen.clear()

    def _value(self, thing: object, scope: Namespace) -> None:
        """`scope` holds the globals of the function that refers to the thing."""
        if type(thing) is str or isinstance(thing, PurePath):
            self.tokens.append(repr(without_folders(str(thing))))
            self.mentions.strings.add(str(thing))
        elif thing is None or type(thing) in (bool, int, float, complex, bytes, range):
            self.tokens.append(repr(thing))
        elif type(thing) is tuple or type(thing) is frozenset:
            self._items(thing, scope)
        elif id(thing) in self._seen:
            self.tokens.append(f"again {self._seen[id(thing)][0]}")
        elif not isinstance(thing, Space | LazyModule):
            self._seen[id(thing)] = len(self._seen), thing
            self._object(thing, scope)

    def _items(self, items: Collection[object], scope: Namespace) -> None:
        self.tokens.append(f"{type(items).__name__} of {len(items)}")
        if isinstance(items, set | frozenset):
            items = sorted(items, key=repr)
        for item in items.items() if isinstance(items, dict) else items:
            self._value(item, scope)

    def _object(self, thing: object, scope: Namespace) -> None:
        if isinstance(thing, FunctionType):
            self._function(thing)
        elif isinstance(thing, ModuleType):
            self.tokens.append(thing.__name__)
            self.mentions.imports.add(ImportOf(thing.__name__))
        elif isinstance(thing, functools.partial):
            self._value((thing.func, thing.args, thing.keywords), scope)
        elif isinstance(thing, MethodType):
            self._value((thing.__func__, thing.__self__), scope)
        elif not self._from_cells and (found := self._as_global(thing, scope)):
            self.tokens.append(found[1])
            self.globals.add(found)
        elif type(thing) is list or type(thing) is dict or type(thing) is set:
            self._items(thing, scope)
        else:
            kind = thing if isinstance(thing, type) else type(thing)
            self.mentions.imports.add(ImportOf(kind.__module__))
            if self._from_cells:
                self._by_value(thing, kind, scope)
            else:
                self.unexplained = True

    def _as_global(self, thing: object, scope: Namespace) -> tuple[Path, str] | None:
        """The file and the name that hold the object. That name's statements then stand for it."""
        for namespace in (scope, self._namespace):
            names = [name for name, value in namespace.items() if value is thing]
            file = Path(str(namespace.get("__file__") or "")).resolve()
            if names and file.is_file() and (is_own(file) or namespace is self._namespace):
                return file, names[0]
        return None

    def _function(self, function: FunctionType) -> None:
        scope, code = function.__globals__, function.__code__
        held = [*_cells(function), *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        path, module = Path(code.co_filename).resolve(), str(scope.get("__name__"))
        attributes = sorted(vars(function).items())
        if self._from_cells and module == "__main__":
            self._bytecode(code, scope)
        elif scope is self._namespace or (is_own(path) and not is_library(module)):
            self.tokens.append(f"function {len(self.functions)}")
            self.functions.append(code)
        else:
            # Of what a library's function holds, the rest is its own business, and may be its state.
            self.tokens.append("built-in" if path.is_relative_to(PACKAGE) else code.co_name)
            held, attributes = [item for item in held if isinstance(item, str) or _may_run_own_code(item)], []
        self._value((*held, *attributes), scope)

    def _bytecode(self, code: CodeType, scope: Namespace) -> None:
        self._value(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], scope)
        module = ""
        for step in dis.get_instructions(code):
            if step.opname in ("NOP", "EXTENDED_ARG"):
                continue
            self.tokens.append(step.opname)
            if isinstance(step.argval, CodeType):
                self._bytecode(step.argval, scope)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
                self._value(scope[step.argval], scope)
            elif step.opcode in dis.hasconst:
                self._value(step.argval, scope)
            else:
                self.tokens.append(repr(step.argval))
            if step.opname == "IMPORT_NAME":
                module = step.argval
                self.mentions.imports.add(ImportOf(module))
            elif step.opname == "IMPORT_FROM":
                self.mentions.imports.add(ImportOf(module, step.argval))
        self.mentions.words.update(code.co_names)

    def _by_value(self, thing: object, kind: type, scope: Namespace) -> None:
        self.tokens.append(kind.__qualname__)
        if thing is kind:
            members = sorted(item for item in vars(kind).items() if not _BOOKKEEPING.fullmatch(item[0]))
            self._value((kind.__bases__, *members) if kind.__module__ == "__main__" else (), scope)
        elif isinstance(thing, staticmethod | classmethod):
            self._value(thing.__func__, scope)
        elif isinstance(thing, property):
            self._value((thing.fget, thing.fset), scope)
        elif isinstance(thing, functools.cached_property):
            self._value(thing.func, scope)
        elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            self._value((str(thing.dtype), thing.shape, hashlib.sha256(thing.tobytes()).digest()), scope)
        elif hasattr(thing, "untyped_storage"):  # This asks for a tensor without importing torch.
            tensor = cast("torch.Tensor", thing).detach()
            wide = tensor.double() if tensor.is_floating_point() else tensor
            self._value((str(tensor.dtype), wide.numpy()), scope)
        else:
            self._value((kind, *_reduced(thing)), scope)


def _reduced(thing: object) -> list[object]:
    """The parts that pickle would make the object from."""
    try:
        parts = thing.__reduce_ex__(4)
    except TypeError:
        return []
    if isinstance(parts, str):
        return [parts, getattr(thing, "__wrapped__", None)]
    return [*parts[1:3], *(tuple(items or ()) for items in parts[3:5])]


def without_built_ins(things: Iterable[object]) -> Iterator[object]:
    """The things, with each of the tuner's own functions replaced by any of the user's that it holds."""
    for thing in things:
        if isinstance(thing, FunctionType) and thing.__globals__.get("__name__", "").startswith("autotune."):
            yield from without_built_ins(filter(_may_run_own_code, _cells(thing)))
        elif thing is not None:
            yield thing


def _may_run_own_code(thing: object) -> bool:
    foreign = is_library(type(thing).__module__) or isinstance(thing, BuiltinFunctionType)
    return callable(thing) and not foreign


def _cells(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # a variable that was never assigned
            yield None
