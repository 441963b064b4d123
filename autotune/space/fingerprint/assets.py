"""Finds and hashes the kernel sources and data files that code names, and the headers that they include."""

from __future__ import annotations

import functools
import hashlib
import itertools
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from autotune.space.imports import is_exported, is_own

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".c", ".S")
KERNEL_SUFFIXES = (*SOURCE_SUFFIXES, ".h", ".hpp", ".hh", ".hxx", ".inl", ".inc", ".ipp", ".tpp")
ARRAY_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".safetensors", ".bin")
OUTPUT_SUFFIXES = (".log", ".db", ".sqlite", ".lock", ".pid", ".tmp")  # no input, whoever writes them
BUILT = ("generated", "built", "__pycache__", "node_modules", "site-packages")  # folders not searched
MAX_FOLDERS = 2000  # that are searched below one folder
MAX_NESTING = 3  # of folders that separate strings name, as in `HERE / "ops" / "kernels"`
MAX_BYTES = 256 << 20  # a larger file counts by its size and date
# Where tt-metal looks for a kernel's relative path. They are read before ttnn's import can set them.
METAL_VARIABLES = ("TT_METAL_KERNEL_PATH", "TT_METAL_HOME")
METAL_FOLDERS = [Path(os.environ[name]) for name in METAL_VARIABLES if name in os.environ]

_INCLUDE = re.compile(r'#\s*include\s*["<]([^">\n]+)[">]')
# A literal, which is kept, or a run of comments and blanks.
_C_PARTS = re.compile(
    r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|(?://[^\n]*|/\*.*?\*/|[ \t\r])+""", re.DOTALL
)
_OPEN_MODE = re.compile(r"[rwax]b?")
_WILDCARD = re.compile(r".*(?:[*?}]|%[sd])")


@dataclass(frozen=True)
class Place:
    """The folder of the code that names a file, and the one from which that code is imported."""

    folder: Path
    root: Path

    @classmethod
    def of(cls, file: Path, packages: int = 0) -> Place:
        """For a module that is so many packages deep."""
        return cls(file.parent, file.parents[min(packages, len(file.parents) - 1)])

    @classmethod
    def in_package(cls, file: Path) -> Place:
        """For a module whose name is unknown."""
        packages = itertools.takewhile(lambda folder: (folder / "__init__.py").is_file(), file.parents)
        return cls.of(file, len(list(packages)))

    @property
    def bases(self) -> list[Path]:
        """What a relative path may start from."""
        above = [parent for parent in self.folder.parents if parent.is_relative_to(self.root.parent)]
        return [self.folder, *above, Path.cwd()]


class Assets:
    """One look at the disk: each file and folder is read once."""

    def __init__(self) -> None:
        self.digest = functools.cache(self._digest)
        self._includes: dict[Path, list[str]] = {}
        self._kernel_files = functools.cache(lambda folder: list(_kernels_below(folder)))
        self._is_file = functools.cache(os.path.isfile)
        self._entries = functools.cache(_entries)

    def named(self, strings: Mapping[Place, Iterable[str]], written: set[str]) -> set[Path]:
        """The files that the strings may mean, apart from those that the code itself writes."""
        names = {(place, name) for place, texts in strings.items() for text in texts for name in _names(text)}
        folders = self._folders(names)
        found: set[Path] = set()
        for place, name in names:
            if name in written:
                continue
            if name.endswith(KERNEL_SUFFIXES):
                found |= self._kernels(name, place, folders) or self._kernels_by_ending(name, place, folders)
            elif re.search(r"\.[A-Za-z]\w*$", name) and not name.endswith(OUTPUT_SUFFIXES):
                found |= self._data(name, place, folders)
        if not any(name.endswith(KERNEL_SUFFIXES) for _, name in names):
            # Code that names folders and no kernel may use any kernel in them.
            roots = [place.root for place in strings]
            own = [folder for folder in folders if any(map(folder.is_relative_to, roots)) or folders[folder]]
            found.update(path for folder in own for path in self._kernel_files(folder))
        self._add_headers(found, [*folders, *(place.root for place in strings)])
        return {path for path in found if self.digest(path)}

    def _folders(self, names: set[tuple[Place, str]]) -> dict[Path, bool]:
        """The folders that the strings name, also one within another, and whether each was named in full."""
        bases = {base for place in {place for place, _ in names} for base in place.bases}
        stems = {name.removeprefix("./").rstrip("/") for _, name in names}
        stems |= {os.path.dirname(stem) for stem in stems}
        too_wide = bases.union([Path(tempfile.gettempdir())], *(base.parents for base in bases))
        found = {Path(stem).resolve(): True for stem in stems if stem.startswith("/") and os.path.isdir(stem)}
        relative = {stem.lstrip("/") for stem in stems if not _OPEN_MODE.fullmatch(stem)}
        level = bases | (found.keys() - too_wide)
        for _ in range(MAX_NESTING):
            level = {
                (base / stem).resolve()
                for base in level
                for stem in relative
                if stem.partition("/")[0] in self._entries(base) and os.path.isdir(base / stem)
            }
            level -= too_wide
            found = dict.fromkeys(level, False) | found
        return {folder: whole for folder, whole in found.items() if folder not in too_wide and is_own(folder)}

    def _existing(self, name: str, bases: Iterable[Path]) -> set[Path]:
        # A string that begins with "/" may be a whole path, or the end of one.
        paths = {base / part for base in bases for part in (name, name.lstrip("/"))}
        return {path.resolve() for path in paths if self._is_file(path)}

    def _kernels(self, name: str, place: Place, folders: Iterable[Path]) -> set[Path]:
        in_metal = {path for path in self._existing(name, METAL_FOLDERS) if is_own(path)}
        return self._existing(name, [*place.bases, *folders]) | in_metal

    def _kernels_by_ending(self, name: str, place: Place, folders: Iterable[Path]) -> set[Path]:
        """For a name that is put together at run time, or whose folder cannot be told."""
        ending = _fixed_ending(name)
        return self._ending_in(ending, [place.folder, *folders]) or self._ending_in(ending, [place.root])

    def _ending_in(self, ending: str, folders: Iterable[Path]) -> set[Path]:
        paths = (path for folder in folders for path in self._kernel_files(folder))
        return {path for path in paths if str(path).endswith(ending)}

    def _data(self, name: str, place: Place, folders: Iterable[Path]) -> set[Path]:
        if found := self._existing(name, [*place.bases, *folders]):
            return found
        ending = _fixed_ending(name)
        if ending == name.rpartition("/")[2] and ending[:1].isalnum():  # a whole name, of no file
            return set()
        # Other files beside the code are too often a run's own output.
        searched = [*folders, *([place.folder] if name.endswith(ARRAY_SUFFIXES) else [])]
        paths = (folder / entry for folder in searched for entry in self._entries(folder))
        return {path for path in paths if path.name.endswith(ending) and self._is_file(path)}

    def _add_headers(self, found: set[Path], roots: list[Path]) -> None:
        waiting = list(found)
        while waiting:
            source = waiting.pop()
            self.digest(source)  # This also notes what it includes.
            for name in self._includes.get(source, ()):
                headers = self._kernels(name, Place.of(source), roots)
                headers = headers or self._ending_in("/" + name.lstrip("./"), roots)
                waiting += headers - found
                found |= headers

    def _digest(self, path: Path) -> str | None:
        """None for a file that does not count."""
        try:
            status = path.stat()
            if status.st_size > MAX_BYTES:
                return f"{status.st_size} {status.st_mtime_ns}"
            content = path.read_bytes()
        except OSError:
            return None
        if not content or is_exported(content):
            return None
        if path.suffix in KERNEL_SUFFIXES:
            code = _C_PARTS.sub(lambda match: match[1] or " ", content.decode("latin-1"))
            self._includes[path] = _INCLUDE.findall(code)
            content = "\n".join(filter(None, map(str.strip, code.split("\n")))).encode()
        return hashlib.sha256(content).hexdigest()


def _names(text: str) -> Iterator[str]:
    """The paths that a string may be, or may hold as a kernel's source or as a compiler's flags."""
    yield from _INCLUDE.findall(text)
    yield from re.findall(r"(?:^|\s)-I\s?(\S+)", text)
    if re.fullmatch(r"[^\n\0]{1,250}", text):
        without_function = re.sub(r"(?<=\.py):\w+$", "", text)
        yield os.path.expanduser(text) if text.startswith("~/") else without_function


def _fixed_ending(name: str) -> str:
    """The end of a file's name, after any part that is filled in at run time.

    >>> _fixed_ending("kernels/{}_compute.cpp")
    '_compute.cpp'
    """
    return _WILDCARD.sub("", name).rpartition("/")[2]


def _kernels_below(folder: Path) -> Iterator[Path]:
    for parent, folders, names in itertools.islice(os.walk(folder), MAX_FOLDERS):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in BUILT)
        yield from (Path(parent, name) for name in names if name.endswith(KERNEL_SUFFIXES))


def _entries(folder: Path) -> frozenset[str]:
    try:
        return frozenset(["..", *os.listdir(folder)])
    except OSError:
        return frozenset()
