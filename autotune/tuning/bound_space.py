"""Binds a space file to the options: which device, which of the model's modules, which variants."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autotune.defaults import TTNN_DEVICES
from autotune.device.job import Job
from autotune.errors import UsageError
from autotune.hardware import hardware
from autotune.judge.today import accumulation_of, overlap
from autotune.space.declare import Space
from autotune.space.fingerprint import covered_files, fingerprints
from autotune.space.inputs import split_key
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, module_file
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.tuning.options import Options, Project


class NeedsDevice(UsageError):
    """A recorded call that only ttnn itself can run."""


@dataclass(frozen=True)
class BoundSpace:
    """`task` is on the chip that the options name; a device that is opened may turn out to be another."""

    job: Job
    task: Task
    runnable: list[str]  # the variants that this device can run
    wanted: list[str]  # those of them that were asked for
    notes: list[str]

    @property
    def baseline(self) -> Candidate:
        return self.task.complete(self.task.declared_baseline(self.runnable))


def bind_space(
    path: Path,
    device: str,
    options: Options,
    project: Project,
    listing: bool = False,
    missing_inputs_ok: bool = False,
) -> BoundSpace:
    """Load a space for a run on this device. With `listing`, every variant counts as runnable."""
    add_import_roots(project.root)
    space = load_space(path)
    on_ttnn = device in TTNN_DEVICES
    needed = dict.fromkeys(variant.needs for variant in space.variants.values() if variant.needs)
    modules = [name for name in needed if on_ttnn and module_file(name)]
    arch, grid = options.arch or space.arch, options.grid or space.grid
    reserve_l1 = space.reserve_l1 if options.reserve_l1 is None else options.reserve_l1
    task = Task(space, hardware(arch, grid, reserve_l1), options.set, modules)

    skipped = {}  # the variants that the device cannot run, each with the reason
    for name, variant in space.variants.items():
        if on_ttnn and variant.needs and variant.needs not in modules:
            skipped[name] = f"{variant.needs} was not found; pass --model-repo"
        elif not (on_ttnn or listing or (variant.estimate and variant.emulate)):
            skipped[name] = "it declares no estimate and emulation; use --device sim or a card"
    runnable = [name for name in space.variants if name not in skipped]
    asked = list(dict.fromkeys(task.variant(name).name for name in options.variants or space.variants))
    notes = [f"Skipped {name}: {skipped[name]}." for name in asked if name in skipped]
    wanted = [name for name in asked if name not in skipped]
    if not wanted and not on_ttnn and task.recorded_call:
        raise NeedsDevice(f"Skipped {space.name}: it has no estimate, so it needs --device sim or a card.")
    if not wanted:
        raise UsageError(f"No variant of {space.name} can run on the {device} device. {' '.join(notes)}")

    table = (project.baseline_table or space.model_table) if space.model_table else None
    found = table and module_file(table.partition(":")[0])
    if table and not (on_ttnn and found):
        if on_ttnn and project.baseline_table:
            raise UsageError(f"The baseline-table {table} of [tool.autotune] was not found.")
        why = "it was not found; pass --model-repo" if on_ttnn else "that needs a card or --device sim"
        if on_ttnn or found:  # An estimate without that model misses nothing.
            notes.append(f"The model's table {table} was not read, so the baseline is the space's: {why}.")
        table = None
    job = Job(
        space=space.path,
        device=device,
        settings=options.set,
        real_inputs=_real_inputs(space, options, missing_inputs_ok),
        modules=modules,
        arch=arch,
        grid=task.hw.grid if grid or device == "sim" else None,  # The simulator has more cores than a card.
        dispatch=options.dispatch or (space.dispatch if device == "card" else None),
        reserve_l1=reserve_l1,
        model_repo=project.root,
        opener=project.opener,
        model_table=table,
        opened_with=space.opened_with,
        code=fingerprints(space, modules) if on_ttnn else {},
        files=sorted(covered_files(space, modules)) if on_ttnn else (),
    )
    return BoundSpace(job, task, runnable, wanted, notes)


def refuse_shared_entries(spaces: Sequence[BoundSpace]) -> None:
    """A table holds one entry for a name, so two spaces that share one would overwrite each other."""
    by_entry: dict[tuple[str, str], list[BoundSpace]] = defaultdict(list)
    for bound in spaces:
        with suppress(UsageError):  # Its own study will say what is wrong with it.
            by_entry[bound.task.call_digest or bound.task.entry, bound.task.hw.grid].append(bound)
    for namesakes in by_entry.values():
        for one, other in itertools.combinations(namesakes, 2):
            if overlap(*(accumulation_of(bound.task.recipe(bound.baseline)) for bound in (one, other))):
                raise UsageError(
                    f"{one.task.space.path} and {other.task.space.path} both export the entry "
                    f"{one.task.entry!r}. Rename one, or give it a name of its own with @space.entry."
                )


def _real_inputs(space: Space, options: Options, missing_ok: bool) -> dict[str, str]:
    """A space's own files are beside it; those of `--inputs` are in the working directory."""
    files = {name: str(space.path.parent / file) for name, file in space.real_inputs.items()}
    files |= {name: str(Path(file).expanduser().absolute()) for name, file in options.inputs.items()}
    for name, file in files.items():
        if not (missing_ok or split_key(file)[0].is_file()):
            raise UsageError(f"There is no file {split_key(file)[0]} for the input {name!r}.")
    return {name: file for name, file in files.items() if split_key(file)[0].is_file()}
