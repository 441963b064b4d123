"""The hook of the first run: which device and ttnn the model uses, and which Python files are its own."""

import sys
from typing import Any

from autotune.device.worker.session import ttnn_build
from autotune.lookup import chip_of
from autotune.model.intercept import Journal, Observer, TtnnFunction
from autotune.serving import release_of
from autotune.space.call import tensors_in
from autotune.space.imports import is_library


def start(ttnn: Any, folder: str) -> None:
    observer, journal = Observer(ttnn), Journal.begin(folder)
    seen: dict[str, Any] = {"modules": 0, "chip": None}

    def operate(name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if not seen["chip"] and all(chip := chip_of(dict(enumerate(tensors_in(result))))):
            seen["chip"] = chip
            journal.note(device=[*chip, release_of(ttnn), ttnn_build()])
        if seen["modules"] != len(sys.modules):
            seen["modules"] = len(sys.modules)
            own = [module for key, module in list(sys.modules.items()) if not is_library(key)]
            scopes = (getattr(module, "__dict__", {}) for module in own)
            journal.note(files=[file for scope in scopes if isinstance(file := scope.get("__file__"), str)])
        journal.note(alive=True)
        return result

    observer.intercept(operate, [*observer.operations(), "from_torch", "to_torch"])
