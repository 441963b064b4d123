"""Binds a space file to the options: which device, which of the model's modules, which variants."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from autotune.device.job import Job
from autotune.errors import UsageError
from autotune.hardware import hardware
from autotune.space.declare import Space
from autotune.space.fingerprint import covered_files, fingerprints
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, module_file
from autotune.space.task import Task
from autotune.space.tensor_files import split_key
from autotune.tuning.options import Options
from autotune.tuning.project import Project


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


def bind_space(
    path: Path, device: str, options: Options, project: Project, listing: bool = False
) -> BoundSpace:
    """With `listing`, every variant counts as runnable."""
    add_import_roots(project.root)
    space = load_space(path)
    real = device in ("card", "sim")
    needed = dict.fromkeys(variant.needs for variant in space.variants.values() if variant.needs)
    modules = [name for name in needed if real and module_file(name)]
    arch, grid = options.arch or space.arch, options.grid or space.grid
    reserve_l1 = space.reserve_l1 if options.reserve_l1 is None else options.reserve_l1
    hw = hardware(arch, grid, reserve_l1)
    task = Task(space, hw, options.settings, modules)

    skipped = {}
    for name, variant in space.variants.items():
        if real and variant.needs and variant.needs not in modules:
            skipped[name] = f"{variant.needs} was not found; pass --model-repo"
        elif not real and not listing and not (variant.estimate and variant.emulate):
            skipped[name] = "it declares no estimate and emulation; use --device sim or a card"
    runnable = [name for name in space.variants if name not in skipped]
    asked = list(dict.fromkeys(task.variant(name).name for name in options.variants or space.variants))
    notes = [f"Skipped {name}: {skipped[name]}." for name in asked if name in skipped]
    wanted = [name for name in asked if name not in skipped]
    if not wanted and not real and "calls_key" in space.hooks:
        raise NeedsDevice(f"Skipped {space.name}: it has no estimate, so it needs --device sim or a card.")
    if not wanted:
        raise UsageError(f"No variant of {space.name} can run on the {device} device. {' '.join(notes)}")

    table = space.model_table and (project.baseline_table or space.model_table)
    if table and not (real and module_file(table.partition(":")[0])):
        if real and project.baseline_table:
            raise UsageError(f"The baseline-table {table} of [tool.autotune] was not found.")
        why = "it was not found; pass --model-repo" if real else "that needs a card or --device sim"
        notes.append(f"The model's table {table} was not read, so the baseline is the space's own: {why}.")
        table = None
    job = Job(
        space.path,
        device,
        options.settings,
        _real_inputs(space, options),
        modules,
        arch,
        # The simulator offers more cores than any card has.
        hw.grid if grid or device == "sim" else None,
        options.dispatch or (space.dispatch if device == "card" else None),
        reserve_l1,
        project.root,
        project.opener,
        table,
        space.opened_with,
        fingerprints(space, modules) if real else {},
        sorted(covered_files(space, modules)) if real else (),
    )
    return BoundSpace(job, task, runnable, wanted, notes)


def _real_inputs(space: Space, options: Options) -> dict[str, str]:
    """A space's own files are beside it; those of `--inputs` are in the working directory."""
    files = {name: str(space.path.parent / file) for name, file in space.real_inputs.items()}
    files |= {name: str(Path(file).expanduser().absolute()) for name, file in options.inputs.items()}
    for name, file in files.items():
        if not split_key(file)[0].is_file():
            raise UsageError(f"There is no file {split_key(file)[0]} for the input {name!r}.")
    return files
