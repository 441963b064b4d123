"""Gives a space that was defined in a notebook's cells a file, so that workers can load it."""

import copy
import pickle
import sys
from pathlib import Path

import cloudpickle

from autotune.errors import UsageError
from autotune.files import write_atomically
from autotune.space.declare import Space

FOLDER = "notebook_spaces"  # below the working directory
STUB = '''"""A space from a notebook, as tune() last saw it. Edit the notebook, not this file."""

from autotune.space.notebook import restore

space = restore(__file__)
'''


def store(space: Space) -> Path:
    """Save the space with all that its functions refer to. It is named after its variable."""
    names = [name for name, item in vars(sys.modules["__main__"]).items() if item is space]
    name = next((name for name in names if not name.startswith("_")), "space")
    saved = copy.copy(space)
    saved.real_inputs = {key: Path(file).absolute() for key, file in space.real_inputs.items()}
    path = Path(FOLDER, f"{name}.py").resolve()
    try:
        content = cloudpickle.dumps(saved)
    except Exception as error:
        raise UsageError(
            f"{name} cannot be handed to a worker: {error}. Its functions may refer to plain data and torch "
            "tensors, but must make ttnn's objects and open files themselves."
        ) from error
    try:
        path.parent.mkdir(exist_ok=True)
    except OSError as error:
        raise UsageError(f"{name} cannot be saved in {path.parent}: {error.strerror}.") from error
    write_atomically({path.with_suffix(".pickle"): content, path: STUB})
    return path


def restore(file: str) -> Space:
    return pickle.loads(Path(file).with_suffix(".pickle").read_bytes())
