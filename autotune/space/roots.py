"""Follows a space's hooks, as they are when it has just loaded, to the user's code that they run.

Only plain values count as they are. Any other object counts by the code that makes it, which is the
same in every process and at every time.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import re
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from autotune.aliases import PACKAGE
from autotune.lazy import LazyModule
from autotune.space.declare import Space
from autotune.space.excerpts import without_folders
from autotune.space.imports import LIBRARIES, is_own
from autotune.space.mentions import ImportOf, Mentions
from autotune.space.tokens import tokens_of


@dataclass
class Roots:
    """`unexplained` is set when some object can only be accounted for by the whole space file."""

    tokens: list[str] = field(default_factory=list)
    functions: list[types.CodeType] = field(default_factory=list)
    globals: set[tuple[Path, str]] = field(default_factory=set)
    mentions: Mentions = field(default_factory=Mentions)
    unexplained: bool = False


def roots_of(things: Iterable[object], namespace: dict[str, Any], from_cells: bool = False) -> Roots:
    """`namespace` is the space file's. A space `from_cells` has no source, and all of it counts by value."""
    walk = _Walk(namespace, from_cells)
    for thing in things:
        walk.value(thing, namespace)
    return walk.roots


class _Walk:
    def __init__(self, namespace: dict[str, Any], from_cells: bool) -> None:
        self.roots = Roots()
        self._namespace, self._from_cells = namespace, from_cells
        self._seen: dict[int, tuple[int, object]] = {}

    def value(self, thing: Any, scope: dict[str, Any]) -> None:
        add = self.roots.tokens.append
        if type(thing) is str or isinstance(thing, PurePath):
            add(repr(without_folders(str(thing))))
            self.roots.mentions.strings.add(str(thing))
        elif thing is None or type(thing) in (bool, int, float, complex, bytes, range):
            add(repr(thing))
        elif type(thing) in (tuple, frozenset):
            self._items(thing, scope)
        elif isinstance(thing, Space | LazyModule):
            return
        elif id(thing) in self._seen:
            add(f"again {self._seen[id(thing)][0]}")
        else:
            self._seen[id(thing)] = len(self._seen), thing
            self._object(thing, scope)

    def _items(self, items: Any, scope: dict[str, Any]) -> None:
        self.roots.tokens.append(f"{type(items).__name__} of {len(items)}")
        if isinstance(items, set | frozenset):
            items = sorted(items, key=repr)
        for item in items.items() if isinstance(items, dict) else items:
            self.value(item, scope)

    def _object(self, thing: Any, scope: dict[str, Any]) -> None:
        if isinstance(thing, types.FunctionType):
            self._function(thing)
        elif isinstance(thing, types.ModuleType):
            self.roots.tokens.append(thing.__name__)
            self.roots.mentions.imports.add(ImportOf(thing.__name__))
        elif isinstance(thing, functools.partial):
            self.value((thing.func, thing.args, thing.keywords), scope)
        elif isinstance(thing, types.MethodType):
            self.value((thing.__func__, thing.__self__), scope)
        elif not self._from_cells and self._is_global(thing, scope):
            return
        elif type(thing) in (list, dict, set):
            self._items(thing, scope)
        elif self._from_cells:
            self._by_value(thing, scope)
        else:
            self.roots.unexplained = True
            self._note_class(thing if isinstance(thing, type) else type(thing))

    def _is_global(self, thing: object, scope: dict[str, Any]) -> bool:
        """Whether a file holds the object under a name, whose statements then stand for it."""
        for names in (scope, self._namespace):
            name = next((name for name, value in names.items() if value is thing), None)
            file = Path(names.get("__file__") or "").resolve()
            if name and file.is_file() and (is_own(file) or names is self._namespace):
                self.roots.tokens.append(name)
                self.roots.globals.add((file, name))
                return True
        return False

    def _note_class(self, kind: type) -> None:
        self.roots.mentions.imports.add(ImportOf(kind.__module__))

    def _function(self, function: types.FunctionType) -> None:
        scope, code = function.__globals__, function.__code__
        if (tokens := tokens_of(function)) is not None:
            self.value(tuple(tokens), self._namespace)
            return
        held = [*_cells(function), *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        path = Path(code.co_filename).resolve()
        library = str(scope.get("__name__")).partition(".")[0] in LIBRARIES or not is_own(path)
        if self._from_cells and scope.get("__name__") == "__main__":
            self._bytecode(code, scope)
        elif library and scope is not self._namespace:
            # Of what a library's function holds, the rest is its own business, and may be its state.
            self.roots.tokens.append("built-in" if path.is_relative_to(PACKAGE) else code.co_name)
            held = [item for item in held if isinstance(item, str) or _may_run_own_code(item)]
        else:
            self.roots.tokens.append(f"function {len(self.roots.functions)}")
            self.roots.functions.append(code)
        self.value((*held, *([] if library else sorted(vars(function).items()))), scope)

    def _bytecode(self, code: types.CodeType, scope: dict[str, Any]) -> None:
        self.value(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], scope)
        module = ""
        for step in dis.get_instructions(code):
            if step.opname in ("NOP", "EXTENDED_ARG"):
                continue
            self.roots.tokens.append(step.opname)
            if isinstance(step.argval, types.CodeType):
                self._bytecode(step.argval, scope)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
                self.value(scope[step.argval], scope)
            elif step.opcode in dis.hasconst:
                self.value(step.argval, scope)
            else:
                self.roots.tokens.append(repr(step.argval))
            if step.opname == "IMPORT_NAME":
                module = step.argval
                self.roots.mentions.imports.add(ImportOf(module))
            elif step.opname == "IMPORT_FROM":
                self.roots.mentions.imports.add(ImportOf(module, step.argval))
        self.roots.mentions.words.update(code.co_names)

    def _by_value(self, thing: Any, scope: dict[str, Any]) -> None:
        """An object that was restored from a pickle, and so is equal wherever it is loaded."""
        kind = thing if isinstance(thing, type) else type(thing)
        self._note_class(kind)
        self.roots.tokens.append(kind.__qualname__)
        if thing is kind:
            members = {name: item for name, item in vars(kind).items() if not _BOOKKEEPING.fullmatch(name)}
            self.value(
                (kind.__bases__, *sorted(members.items())) if kind.__module__ == "__main__" else (), scope
            )
        elif isinstance(thing, staticmethod | classmethod):
            self.value(thing.__func__, scope)
        elif isinstance(thing, property):
            self.value((thing.fget, thing.fset), scope)
        elif isinstance(thing, functools.cached_property):
            self.value(thing.func, scope)
        elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            self.value((str(thing.dtype), thing.shape, hashlib.sha256(thing.tobytes()).digest()), scope)
        elif hasattr(thing, "untyped_storage"):  # torch's tensors
            wide = thing.detach().double() if thing.is_floating_point() else thing.detach()
            self.value((str(thing.dtype), wide.numpy()), scope)
        else:
            self.value((kind, *_reduced(thing)), scope)


_BOOKKEEPING = re.compile(r"__(doc|dict|weakref|module|firstlineno|slotnames|dataclass_fields)__|_abc_impl")


def _reduced(thing: Any) -> list[object]:
    """The parts that pickle would make the object from."""
    try:
        parts = thing.__reduce_ex__(4)
    except TypeError:
        return []
    if isinstance(parts, str):
        return [parts, getattr(thing, "__wrapped__", None)]
    return [*parts[1:3], *(tuple(items or ()) for items in parts[3:5])]


def _may_run_own_code(thing: object) -> bool:
    ours = type(thing).__module__.partition(".")[0] in LIBRARIES
    return callable(thing) and not ours and not isinstance(thing, types.BuiltinFunctionType)


def _cells(function: types.FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # a variable that was never assigned
            yield None
