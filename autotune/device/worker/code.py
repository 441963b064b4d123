"""The user's code in a worker: loaded afresh for each space, and held to the supervisor's fingerprint."""

from __future__ import annotations

import sys
import sysconfig
from pathlib import Path

from autotune.device.job import Job
from autotune.errors import CodeChanged
from autotune.space.declare import Space
from autotune.space.fingerprint import fingerprints
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


class Imports:
    """What the process had imported before it ran any of the user's code."""

    def __init__(self) -> None:
        self._packages = {name.partition(".")[0] for name in sys.modules}
        self._path = sys.path[:]

    def restore(self) -> None:
        """Forget the user's modules, so that two spaces never share a helper or mistake its name."""
        added: dict[str, list[str]] = {}
        for name in list(sys.modules):
            if (package := name.partition(".")[0]) not in self._packages:
                added.setdefault(package, []).append(name)
        for names in added.values():
            if all(map(_is_users_source, names)):
                for name in names:
                    del sys.modules[name]
        sys.path[:] = self._path


def load_confirmed(job: Job) -> Space:
    """The job's space, if its code is still what the supervisor saw."""
    add_import_roots(job.model_repo)
    space = load_space(job.space)
    if job.code and fingerprints(space, job.modules) != job.code:
        raise CodeChanged(f"The code of {space.name} was edited while its study ran.")
    return space


def _is_users_source(name: str) -> bool:
    """Libraries stay, and so does any package with compiled parts, which cannot be imported twice."""
    module = vars(sys.modules[name]) if hasattr(sys.modules[name], "__dict__") else {}
    if not module.get("__file__"):
        return "__path__" in module  # a folder with no __init__.py
    file = Path(module["__file__"])
    in_library = "site-packages" in file.parts or any(map(file.is_relative_to, _LIBRARIES))
    return file.suffix == ".py" and not in_library
