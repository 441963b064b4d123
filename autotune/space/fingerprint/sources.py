"""The files of one loaded space. Each is read and parsed once, so a later edit is not seen."""

from __future__ import annotations

import ast
import functools
import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autotune.aliases import SHIPPED
from autotune.space.fingerprint.assets import Assets
from autotune.space.fingerprint.excerpts import Excerpts
from autotune.space.fingerprint.mentions import Mentions, mentions
from autotune.space.fingerprint.writes import written_files
from autotune.space.imports import Imports
from autotune.space.syntax import parse


@dataclass(frozen=True)
class WholeFile:
    digest: str
    mentions: Mentions
    written: set[str]  # the strings that name the files which it writes


class Sources:
    """`space_names` stand for a `Space` in the file `path`. Its variants need the `model_modules`."""

    def __init__(
        self, path: Path, space_names: tuple[str, ...], model_modules: frozenset[str], imports: Imports
    ) -> None:
        self.path, self._space_names, self.imports = path, space_names, imports
        self.model_modules = model_modules
        self.model_packages = {name.partition(".")[0] for name in model_modules}
        self.environment = dict(os.environ)
        self.assets = Assets()
        self.locate = functools.cache(imports.locate)

    def excerpts(self, path: Path) -> Excerpts | None:
        """Of the space file and the helpers beside it, only what is used counts. None for any other file."""
        if path == self.path:
            return _excerpts(self.imports.read(path), self._space_names)
        beside = path.parent in (self.path.parent, SHIPPED) and path.suffix == ".py"
        if beside and path.stem not in ("__init__", *self.model_packages):
            with suppress(SyntaxError, ValueError, OSError):
                return _excerpts(self.imports.read(path), ())
        return None

    def whole(self, path: Path) -> WholeFile:
        return _whole(self.imports.read(path))


def hash_of(parts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()


def without_folders(text: str) -> str:
    """An absolute path counts by its last part, and by the content that it leads to."""
    is_path = text.startswith("/") and len(text.split()) == 1
    return os.path.basename(text.rstrip("/")) if is_path else text


def text_of(*trees: ast.AST) -> str:
    """The code without its comments, layout and folders."""
    constants = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    strings = {node: node.value for node in constants if isinstance(node.value, str)}
    # Changing the strings and putting them back is much faster than copying the trees.
    for node, text in strings.items():
        node.value = without_folders(text)
    code = "\n".join(map(ast.unparse, trees))
    for node, text in strings.items():
        node.value = text
    return code


_excerpts = functools.lru_cache(maxsize=64)(Excerpts)


@functools.lru_cache(maxsize=4096)
def _whole(source: bytes) -> WholeFile:
    try:
        tree = parse(source)
        return WholeFile(hash_of([text_of(tree)]), mentions(tree), written_files(tree))
    except (SyntaxError, ValueError, RecursionError):  # as for a compiled module
        return WholeFile(hashlib.sha256(source).hexdigest(), Mentions(), set())
