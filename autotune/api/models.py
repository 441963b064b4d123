"""`discover`, `check` and `optimize` from Python. A command is a list of words, or one line to be split."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from autotune.defaults import DEFAULT_DB, DEFAULT_PAIRS
from autotune.device.slot import present_cards
from autotune.errors import AutotuneError, UsageError
from autotune.judge.entries import first_chip
from autotune.model.checking.model import model_of
from autotune.model.checking.outputs import ModelGate
from autotune.model.checking.tables import check_table
from autotune.model.discovering import Discovered, discover_model
from autotune.model.knobs.survey import GivenKnobs, read_knobs
from autotune.model.optimizing.optimizer import Optimized, Optimizer
from autotune.report.models import optimized_data
from autotune.space.params import setting
from autotune.store.whole_model import Check
from autotune.tables.exporting import table_path
from autotune.tables.file import Table
from autotune.tables.reports import report_on
from autotune.tuning.commands import option_words
from autotune.tuning.options import Options, project_knobs
from autotune.tuning.run import NIGHT_SECONDS

Words = str | Sequence[str | Path]


def discover(
    command: Words = (), *, profile: str | Path | None = None, out: str | Path | None = None, **options: Any
) -> Discovered:
    """A model's ops, from its command or its profile. With `out`, a space is written for each tunable one.

    The options are the command's: `inferences`, `samples`, `l1`, `ops`, `device`, `arch`, `grid` and `db`.
    """
    if bool(command) == bool(profile):
        raise UsageError("discover() takes a command or a profile.")
    file, folder = Path(profile) if profile else None, Path(out) if out else None
    found = discover_model(file, _words(command), folder, **options)
    found.require_success()
    return found


def check(
    table: str | Path,
    command: Words,
    *,
    gate: str | None = None,
    min_pcc: float | None = None,
    prune: bool = False,
    prune_unused: bool = False,
    retry: bool = False,
    device: str | None = None,
    db: str | Path = DEFAULT_DB,
    cards: Sequence[int] = (),
    reset: bool = False,
    timeout: float | str | None = None,
    pairs: int = DEFAULT_PAIRS,
) -> Check:
    """Run the model without and with a table. A table that fails is a result: see `passed` and `guilty`."""
    wanted, read = ModelGate.of(gate, min_pcc), Table.read(Path(table))
    arch, grid = first_chip(read.entries)
    options = Options(cards=cards, reset=reset)
    with model_of(_words(command), device, arch, grid, timeout, pairs, options) as model:
        found = check_table(read, model, wanted, db, prune, retry, prune_unused)
    report_on(read.path, db, "check", {"check": found.as_data()}, found.of_entries)
    return found


def optimize(
    command: Words,
    *,
    out: str | Path | None = None,
    time: float | str | None = None,
    trials: int | None = None,
    knobs: GivenKnobs = (),
    gate: str | None = None,
    min_pcc: float | None = None,
    device: str | None = None,
    placement: bool = True,
    allow_unmeasured: bool = False,
    db: str | Path = DEFAULT_DB,
    arch: str | None = None,
    grid: str | None = None,
    cards: Sequence[int] = (),
    reset: bool = False,
    model_repo: str | Path | None = None,
    soak: int | None = None,
    seed: int = 0,
    timeout: float | str | None = None,
    pairs: int = DEFAULT_PAIRS,
) -> Optimized:
    """Tune a model's calls, and write the configs that the model itself passes to the table `out`.

    The model keeps its bits, unless `min_pcc` gives an accuracy budget. `trials` is for each call.
    What an earlier budget bought stays in the table, unless `gate` is `exact`.
    `knobs` are as for `--knob`, or like `{"kernels:KB": [8, 16]}`, and join those of the settings.
    """
    path, wanted, simulated = table_path(out, model_repo), ModelGate.of(gate, min_pcc), device == "sim"
    to_tune = read_knobs(project_knobs(model_repo)) | read_knobs(knobs)
    if time is None and trials is None and not simulated:
        time = NIGHT_SECONDS
    search: dict[str, Any] = {"time": time, "trials": trials, "soak": soak, "seed": seed, "reset": reset}
    words = [
        *option_words(out=path, **search, gate=gate, min_pcc=min_pcc, no_placement=not placement),
        *option_words(device=device, allow_unmeasured=allow_unmeasured, arch=arch, grid=grid, card=cards),
        *option_words(model_repo=model_repo, timeout=timeout, pairs=pairs),
        *option_words(knob=[setting(*knob) for knob in to_tune.items()]),
    ]
    options = Options(**search, device=device or "card", db=db, cards=cards, model_repo=model_repo)
    options = replace(options, drop_in=True, until_settled=trials is None)
    with model_of(_words(command), device, arch, grid, timeout, pairs, options) as model:
        if simulated and not allow_unmeasured:
            raise UsageError("The simulator's times are estimates, so optimize needs --allow-unmeasured.")
        if not simulated and not present_cards():
            raise UsageError("This host has no card. Pass --device sim --allow-unmeasured.")
        if not simulated and (arch or grid):
            raise UsageError("The command's device gives the arch and the grid: drop --arch and --grid.")
        options = replace(options, slots=model.command.slots, optimize=[*words, "--", *_words(command)])
        optimizer = Optimizer(model, path, options, wanted, allow_unmeasured, to_tune, placement)
        try:
            done = optimizer.optimize()
        except AutotuneError as error:
            with suppress(AutotuneError):  # The table or the database may be what failed.
                report_on(path, db, "optimize", {"errors": [str(error)]}, {})
            raise
    report_on(path, db, "optimize", optimized_data(done), done.check.of_entries)
    return done


def _words(command: Words) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
