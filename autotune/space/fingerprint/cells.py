"""The roots of a space that was defined in a notebook's cells."""

from __future__ import annotations

import dis
import functools
import hashlib
import re
import types
from pathlib import Path
from typing import cast

import numpy as np

from autotune.lazy import torch
from autotune.space.fingerprint.mentions import ImportOf
from autotune.space.fingerprint.roots import FileWalk, Namespace

_BOOKKEEPING = re.compile(r"__(doc|dict|weakref|module|firstlineno|slotnames|dataclass_fields)__|_abc_impl")


class CellWalk(FileWalk):
    """Cells have no source, so they count by bytecode and by value. A pickle makes those equal everywhere."""

    def _as_global(self, thing: object, scope: Namespace) -> None:
        return None

    def _is_users(self, path: Path, scope: Namespace) -> bool:
        return scope.get("__name__") == "__main__" or super()._is_users(path, scope)

    def _code(self, code: types.CodeType, scope: Namespace) -> None:
        if scope.get("__name__") == "__main__":
            self._bytecode(code, scope)
        else:
            super()._code(code, scope)

    def _bytecode(self, code: types.CodeType, scope: Namespace) -> None:
        self._value(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], scope)
        module = ""
        for step in dis.get_instructions(code):
            if step.opname in ("NOP", "EXTENDED_ARG"):
                continue
            self._roots.tokens.append(step.opname)
            if isinstance(step.argval, types.CodeType):
                self._bytecode(step.argval, scope)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
                self._value(scope[step.argval], scope)
            elif step.opcode in dis.hasconst:
                self._value(step.argval, scope)
            else:
                self._roots.tokens.append(repr(step.argval))
            if step.opname == "IMPORT_NAME":
                module = step.argval
                self._roots.mentions.imports.add(ImportOf(module))
            elif step.opname == "IMPORT_FROM":
                self._roots.mentions.imports.add(ImportOf(module, step.argval))
        self._roots.mentions.words.update(code.co_names)

    def _nameless(self, thing: object, kind: type, scope: Namespace) -> None:
        self._roots.tokens.append(kind.__qualname__)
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
