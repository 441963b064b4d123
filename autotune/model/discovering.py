"""Finds a model's kernels and writes their spaces."""

from __future__ import annotations

import shlex
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from autotune.errors import AutotuneError, UsageError
from autotune.hardware import hardware
from autotune.model.findings import Finding, Findings, label
from autotune.model.journal import Journal
from autotune.model.launch import UNSEEN, environment_for, launch, simulated_chip
from autotune.model.profile import read_profile
from autotune.model.ranking import ranked
from autotune.model.recorded import read_journal
from autotune.model.space_files import make_folder, write_spaces
from autotune.ops.registry import own_ops, shipped
from autotune.space.model import add_import_roots
from autotune.space.op import Op
from autotune.tuning.project import Project, project_ops
from autotune.words import count_of

if TYPE_CHECKING:
    from autotune.store.whole_model import ModelOp

RECORDING = "autotune.model.recording"


@dataclass(frozen=True)
class Discovered:
    """`ops` and `spaces` are its results. `failure` says how the command ended, if it ended badly."""

    findings: Sequence[Finding]
    notes: Sequence[str]
    failure: str | None = None

    @classmethod
    def of(cls, found: Findings, out: Path | None, inferences: int, failure: str | None = None) -> Discovered:
        """Writes the space files, if there is a folder `out` for them."""
        findings = list(found.items.values())
        notes = write_spaces(findings, out, inferences) if out else []
        return cls(findings, [*found.notes, *notes], failure)

    def require_success(self) -> None:
        if self.failure:
            calls = sum(item.calls for item in self.findings)
            kept = f"What it did until then is kept: {count_of(calls, 'call')}. The model may make more."
            raise AutotuneError(f"{self.failure} {kept if calls else 'No ttnn call had been recorded.'}")

    @property
    def spaces(self) -> list[Path]:
        return [finding.file for finding in self.findings if finding.file]

    @property
    def ops(self) -> list[ModelOp]:
        """The longest comes first."""
        from autotune.store.whole_model import ModelOp

        return [
            ModelOp(
                label=label(op.finding.summary),
                function=op.finding.function,
                calls=op.finding.calls,
                time_us=op.time_us or None,
                time_source=op.time_source,
                reason=op.finding.reason,
                space=op.name if op.finding.file else None,
                sites=list(op.finding.usage.sites),
            )
            for op in ranked(self.findings)
        ]


def ops_of(places: Sequence[str], model_repo: str | Path | None = None) -> Mapping[str, Op]:
    """The user's own ops: those of these files or modules, or else those that the project names."""
    add_import_roots(Project.load(model_repo).root if model_repo else None)
    return own_ops(places or project_ops(model_repo))


def record(
    run: Callable[[Journal, Mapping[str, object]], str | None],
    own: Mapping[str, Op],
    out: Path | None,
    *,
    inferences: int = 1,
    samples: bool = False,
    l1: bool = False,
) -> Discovered:
    """`run` runs the command with the hook `RECORDING` and the given settings, and says how it failed."""
    with tempfile.TemporaryDirectory(prefix="autotune-", ignore_cleanup_errors=True) as folder:
        journal = Journal(Path(folder))
        activations = {name: op.activations for op in (*shipped(), *own.values()) for name in op.functions}
        failure = run(journal, {"activations": activations, "samples": samples, "l1": l1})
        found = read_journal(journal, samples, l1, own)
        if not found.items and not failure:
            found.notes.append(
                "The command made no call that ran on the device." if journal.begun else UNSEEN
            )
        return Discovered.of(found, out, inferences, failure)


def discover_model(
    profile: Path | None,
    command: Sequence[str],
    out: Path | None,
    *,
    inferences: int = 1,
    samples: bool = False,
    l1: bool = False,
    ops: str | Sequence[str] = (),
    device: str | None = None,
    arch: str | None = None,
    grid: str | None = None,
    db: str | Path | None = None,
    quiet: bool = False,
) -> Discovered:
    """From a profile or else a command, whose output goes to standard error if `quiet`."""
    if profile and (samples or l1 or device):
        raise UsageError("--samples, --l1 and --device need a command, not a profile.")
    if command and not device and (arch or grid):
        raise UsageError("The command's device gives the arch and the grid: drop --arch and --grid.")
    if samples and not out:
        raise UsageError("Samples are kept beside the space files, so --samples needs --out.")
    own = ops_of([ops] if isinstance(ops, str) else ops)
    hardware(arch, grid)  # refuses a bad one before anything runs
    found = read_profile(profile, arch, grid, own) if profile else None

    def run(journal: Journal, settings: Mapping[str, object]) -> str | None:
        return launch(command, env, RECORDING, journal, quiet, **settings)

    with environment_for(simulated_chip(device, arch, grid)) as env:
        if out:
            make_folder(out)
        if found:
            discovered = Discovered.of(found, out, inferences)
        else:
            discovered = record(run, own, out, inferences=inferences, samples=samples, l1=l1)
    if db and discovered.findings:
        store(discovered, str(profile or shlex.join(command)), db)
    return discovered


def store(discovered: Discovered, source: str, db: str | Path) -> None:
    from autotune.store.database import Database
    from autotune.store.whole_model import Discovery, add_discovery

    with closing(Database(db)) as database:
        database.write(lambda connection: add_discovery(connection, Discovery(source, discovered.ops)))
