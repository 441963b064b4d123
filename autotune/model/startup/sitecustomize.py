"""Runs in every Python that the model's command starts, and calls our hook once it has imported ttnn.

Until then it loads only what sets the model's knobs, and the process may be any Python 3.
"""

import importlib
import json
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGE = os.path.dirname(os.path.dirname(HERE))


class AfterImport:
    """Finds ttnn as the other finders do, and adds a step to its loading."""

    def find_spec(self, name: str, path: Any = None, target: object = None) -> Any:
        if name != "ttnn":
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec: Any = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec and spec.origin and hasattr(spec.loader, "exec_module"):
            load = spec.loader.exec_module

            def exec_module(module: object) -> None:
                load(module)
                if self in sys.meta_path and getattr(module, "__name__", "") == name:
                    sys.meta_path.remove(self)
                    start(sys.modules[name])

            spec.loader.exec_module = exec_module
        return spec


def load(name: str, folders: "list[str]") -> None:
    spec = PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def set_knobs(folder: str) -> "tuple[Any, list[str]]":
    """At once, since a model may read them before it imports ttnn. With the releases that they are for."""
    try:
        with open(os.path.join(folder, "knobs.json")) as file:
            wanted = json.load(file)
    except FileNotFoundError:
        return None, []
    spec: Any = spec_from_file_location("autotune_constants", os.path.join(PACKAGE, "constants.py"))
    constants = module_from_spec(spec)
    spec.loader.exec_module(constants)
    return constants.Constants(wanted["knobs"], os.path.join(folder, "knobs.log")), wanted["releases"]


def start(ttnn: object) -> None:
    try:
        if "autotune" not in sys.modules:  # The model's environment need not have it installed.
            load("autotune", [os.path.dirname(PACKAGE)])
        serving = importlib.import_module("autotune.serving")
        if not serving.counts_on(releases, serving.release_of(ttnn)):
            knobs.withdraw("they were proved on another ttnn")
        importlib.import_module(settings.pop("module")).start(ttnn, **settings)
    except Exception as error:
        sys.stderr.write("autotune cannot see the ttnn calls of this process: " + repr(error) + "\n")


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
if "AUTOTUNE_HOOK" in os.environ:
    settings = json.loads(os.environ["AUTOTUNE_HOOK"])
    sys.meta_path.insert(0, AfterImport())
    knobs, releases = set_knobs(settings["folder"])
load("sitecustomize", sys.path)  # the one that this file hides
