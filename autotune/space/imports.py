"""Imports of the user's modules: each space has its own helpers, and runs the source that was hashed."""

from __future__ import annotations

import functools
import importlib
import os
import re
import sys
import sysconfig
import threading
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from autotune.aliases import PACKAGE, SHIPPED
from autotune.lazy import lazy_builtins

LIBRARIES = ("autotune", "torch", "ttnn")  # never the user's, even as a checkout
PYTHONS_FOLDERS = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]
Folders = Sequence[str] | None


@functools.lru_cache(maxsize=4096)
def is_own(path: Path) -> bool:
    """Whether a resolved path is the user's or a shipped space's."""
    installed = "site-packages" in path.parts or "dist-packages" in path.parts
    in_library = installed or any(map(path.is_relative_to, [PACKAGE, *PYTHONS_FOLDERS]))
    return path.parent == SHIPPED or not in_library


def is_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES


def is_exported(content: bytes) -> bool:
    """Whether this is a table that `export` wrote. It changes with each export, and no kernel does."""
    return bool(re.search(rb"written.by\W+ttnn-autotune", content[:2000], re.IGNORECASE))


_lock = threading.RLock()
_active: Imports | None = None
_shared: dict[str, tuple[Path, bytes]] = {}  # the user's modules that are no space's helpers, as they ran
_added_by_modules: set[str] = set()  # entries of `sys.path` that only a process that imports the model has


class Imports:
    """The user's modules as one loaded space sees them.

    A file is read once, so an edit reaches only a later load. The space's helpers are in `sys.modules`,
    and the folders that its file added are on `sys.path`, only while it is the active one.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.added_folders: list[str] = []
        self.helpers: dict[str, ModuleType] = {}
        self.helper_packages: set[str] = set()
        self._folders_before: set[str] | None = None
        self._sources: dict[Path, bytes] = {}
        importlib.invalidate_caches()
        self.activate()
        self._forget_stale()
        self._folders_before = set(sys.path)

    def read(self, path: Path) -> bytes:
        if path not in self._sources:
            self._sources[path] = path.read_bytes()
        return self._sources[path]

    def activate(self) -> None:
        global _active
        with _lock:
            if _active is self:
                return
            if _active:
                _active._withdraw()
            if _Finder not in sys.meta_path:
                sys.meta_path.insert(0, _Finder)
            _active = self
            sys.path[:0] = self.added_folders
            for name in [name for name in sys.modules if name.startswith("_") and "." not in name]:
                if self._displaces(name):
                    _remove_package(name)
            sys.modules.update(self.helpers)

    def finish_loading(self) -> None:
        """The folders that were put on `sys.path` while the space loaded are its own."""
        self.added_folders = self._added_so_far()
        self._folders_before = None

    def locate(self, name: str, more_folders: Sequence[Path] = ()) -> list[ModuleSpec]:
        """The packages on the way to a module and then the module, as far as they exist. Nothing runs."""
        top, *rest = name.split(".")
        folders = [entry for entry in sys.path if entry not in _added_by_modules]
        return specs_from(self.find(top, [*folders, *map(str, more_folders)]), rest) if top else []

    def find(self, name: str, folders: Folders = None) -> ModuleSpec | None:
        """A top-level module. One beside the space comes last, unless its name begins with `_`."""
        usual = _usual_spec(name, None, folders)
        found = file_of_spec(usual)
        outranked = name.startswith("_") and found is not None and is_own(found)
        if usual is None or outranked:
            return PathFinder.find_spec(name, [str(self.folder)]) or usual
        return usual

    def is_helper(self, name: str, spec: ModuleSpec) -> bool:
        """Whether another space may mean another module by this top-level name."""
        places = [Path(place) for place in spec.submodule_search_locations or [spec.origin or ""]]
        own = [place.resolve() for place in places if place.is_absolute() and is_own(place.resolve())]
        added = [Path(folder).resolve() for folder in self._added_so_far()]
        private = name.startswith("_") or _usual_spec(name, None) is None
        return any(private or place.parent in added for place in own)

    def _added_so_far(self) -> list[str]:
        if self._folders_before is None:
            return self.added_folders
        return [entry for entry in sys.path if entry not in {*self._folders_before, *_added_by_modules}]

    def _displaces(self, name: str) -> bool:
        """Whether a module that was imported some other way stands where one of our helpers belongs."""
        if name.startswith("__") or not PathFinder.find_spec(name, [str(self.folder)]):
            return False
        file = file_of_spec(getattr(sys.modules[name], "__spec__", None))
        return file is not None and is_own(file)

    def _withdraw(self) -> None:
        self.helpers = {}
        for package in self.helper_packages:
            self.helpers |= _remove_package(package)
        sys.path[:] = [entry for entry in sys.path if entry not in self.added_folders]

    def _forget_stale(self) -> None:
        """After an edit all the shared modules are imported anew, since they hold parts of each other."""
        for name in [name for name in _shared if name not in sys.modules]:
            del _shared[name]
        if not all(self._is_current(name, *ran) for name, ran in _shared.items()):
            for package in {name.partition(".")[0] for name in _shared}:
                _remove_package(package)
            _shared.clear()

    def _is_current(self, name: str, path: Path, source: bytes) -> bool:
        specs = self.locate(name, [Path(entry) for entry in _added_by_modules])
        return bool(specs) and file_of_spec(specs[-1]) == path and self.read(path) == source


def specs_from(spec: ModuleSpec | None, names: Sequence[str]) -> list[ModuleSpec]:
    """A package, and then the modules of these names, one within the other, as far as they exist."""
    if spec and names and (inside := list(spec.submodule_search_locations or ())):
        return [spec, *specs_from(PathFinder.find_spec(names[0], inside), names[1:])]
    return [spec] if spec else []


def file_of_spec(spec: ModuleSpec | None) -> Path | None:
    return Path(spec.origin).resolve() if spec and spec.has_location and spec.origin else None


class _Finder:
    """Finds what Python would, and the active space's helpers."""

    @staticmethod
    def find_spec(name: str, path: Folders = None, target: object = None) -> ModuleSpec | None:
        if (imports := _active) is None or is_library(name):
            return None
        if path is not None and all(f"{os.sep}site-packages{os.sep}" in folder for folder in path):
            return None
        spec = imports.find(name) if path is None else _usual_spec(name, path)
        if spec and path is None and imports.is_helper(name, spec):
            imports.helper_packages.add(name)
        file = file_of_spec(spec)
        if spec and file and type(spec.loader) is SourceFileLoader and is_own(file):
            spec.loader = _Loader(name, str(spec.origin))
        return spec


class _Loader(SourceFileLoader):
    """Never uses a .pyc file, which Python trusts after an edit within the same second."""

    _reloading = False

    def get_code(self, fullname: str) -> CodeType:
        assert _active
        path = Path(self.path).resolve()
        # `importlib.reload` asks for the file as it is now.
        source = path.read_bytes() if self._reloading else _active.read(path)
        if fullname.partition(".")[0] not in _active.helper_packages:
            _shared[fullname] = path, source
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        assert _active
        self._reloading = "__builtins__" in vars(module)
        if self.name.partition(".")[0] in _active.helper_packages:
            # A helper may import long after another space was loaded.
            vars(module)["__builtins__"] = lazy_builtins((), before=_active.activate)
        before = set(sys.path)
        try:
            super().exec_module(module)
        finally:
            _added_by_modules.update(set(sys.path) - before)


def _usual_spec(name: str, path: Folders, folders: Folders = None) -> ModuleSpec | None:
    """What Python's own finders give, with `folders` in place of `sys.path`."""
    for finder in list(sys.meta_path):
        if finder is not _Finder and hasattr(finder, "find_spec"):
            searched = folders if finder is PathFinder and not path else path
            if spec := finder.find_spec(name, searched):
                return spec
    return None


def _remove_package(package: str) -> dict[str, ModuleType]:
    """Take a package's modules out of `sys.modules`, but for compiled ones, which cannot load twice."""
    names = [name for name in sys.modules if name.partition(".")[0] == package]
    loaders = {name: getattr(sys.modules[name], "__loader__", None) for name in names}
    removable = [name for name, loader in loaders.items() if not isinstance(loader, ExtensionFileLoader)]
    return {name: sys.modules.pop(name) for name in removable}
