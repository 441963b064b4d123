"""`tune`: a study from Python."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from autotune.errors import UsageError, unknown
from autotune.space.declare import Space
from autotune.space.loader import file_of, find_spaces, loading
from autotune.tuning.options import Options, Project
from autotune.tuning.progress import Progress
from autotune.tuning.run import Run


def tune(space: Space | str | Path, **options: Any) -> dict[str, Any]:
    """Run or resume a study, and return its summary: one item of `study --json`.

    `space` is a name, a file, or a `Space` at the top level of a file, which workers run again. The
    options are those of `study`, with times in seconds and sizes in bytes; `set` and `inputs` are
    dicts, and `variants` and `cards` are lists. No preview file is written.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     found = tune("linear", device="estimate", trials=5, set={"m": 64}, db=f"{folder}/results.db")
    >>> found["trials"], found["latency_source"]
    (5, 'estimated')
    """
    if loading:
        raise UsageError(
            'A space file is run again by each worker: call tune() under `if __name__ == "__main__":`.'
        )
    for name in options.keys() - Options.__dataclass_fields__.keys():
        raise unknown("option", name, Options.__dataclass_fields__)
    run = Run(Options(**options), Progress())
    name = str(file_of(space) if isinstance(space, Space) else space)
    paths = find_spaces([name], Project.load(run.options.model_repo).spaces)
    if len(paths) > 1:
        raise UsageError(f"{name} holds {len(paths)} spaces, and tune() takes one.")
    run.execute(paths)
    if run.interrupted:
        raise KeyboardInterrupt
    for error in run.errors.values():
        raise error
    return run.summaries[0]
