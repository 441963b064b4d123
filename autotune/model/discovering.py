"""Finds a model's calls and writes their spaces."""

from __future__ import annotations

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from autotune.errors import UNREADABLE, AutotuneError, UsageError
from autotune.hardware import TILE, TILE_BYTES, Hardware, hardware, tiles
from autotune.judge.records import record_from
from autotune.model.findings import Finding, Findings, label, ranked, reason_of
from autotune.model.intercept import Journal, Tally, scratch_folder, site_name, times_run
from autotune.model.launch import UNSEEN, environment_for, launch, simulated_chip
from autotune.model.profile import read_profile
from autotune.model.recording import sample_file
from autotune.model.space_files import make_folder, write_spaces
from autotune.ops.attention.calls import at_typical_position
from autotune.ops.call_spaces import NO_CONFIG, op_of, own_ops, shipped
from autotune.ops.cost import device_us
from autotune.recipe import Data
from autotune.space.call import Call, TensorSpec
from autotune.space.model import add_import_roots
from autotune.space.op import Op
from autotune.space.params import Value
from autotune.store.whole_model import Discovery, ModelOp, add_discovery
from autotune.tuning.options import Project, project_ops
from autotune.words import count_of

RECORDING = "autotune.model.recording"
MAX_SPACES = 64  # for the calls of one function from one line, whose arguments may change at every step
# Takes a journal and the settings of the hook `RECORDING`, runs the command, and says how that failed.
Runner = Callable[..., str | None]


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
        found = []
        for op in ranked(self.findings):
            row = {**op.as_json(), "time_us": op.time_us or None, "space": op.finding.file and op.name}
            row["call"] = op.finding.recorded[0].digest if op.finding.recorded else None
            found.append(record_from(ModelOp, row))
        return found


def ops_of(places: Sequence[str], model_repo: str | Path | None = None) -> Mapping[str, Op]:
    """The user's own ops: those of these files or modules, or else those that the project names."""
    add_import_roots(Project.load(model_repo).root if model_repo else None)
    return own_ops(places or project_ops(model_repo))


def record(
    run: Runner, own: Mapping[str, Op], out: Path | None, samples: bool, l1: bool, inferences: int = 1
) -> Discovered:
    with scratch_folder() as folder:
        journal = Journal(folder)
        activations = {name: op.activations for op in (*shipped(), *own.values()) for name in op.functions}
        failure = run(journal, activations=activations, samples=samples, l1=l1)
        found = read_journal(journal, samples, l1, own)
        if not found.items and not failure:
            found.notes.append("The command made no call on the device." if journal.begun else UNSEEN)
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
    with environment_for(simulated_chip(device, arch, grid)) as env:
        if out:
            make_folder(out)
        if found:
            discovered = Discovered.of(found, out, inferences)
        else:
            run = partial(launch, command, env, RECORDING, quiet=quiet)
            discovered = record(run, own, out, samples, l1, inferences)
    if db and discovered.findings:
        store(discovered, str(profile or shlex.join(command)), db)
    return discovered


def store(discovered: Discovered, source: str, db: str | Path) -> None:
    from autotune.store.database import Database  # here, since it brings Optuna

    with closing(Database(db)) as database:
        database.write(lambda connection: add_discovery(connection, Discovery(source, discovered.ops)))


@dataclass
class _EqualCalls:
    """The tallies of the calls that have one key, and those of their runs on the device."""

    calls: list[Tally] = field(default_factory=list)
    runs: list[Tally] = field(default_factory=list)

    @property
    def cost(self) -> tuple[int, int, int]:
        """Without a card there is no time, and the count and then the size have to tell."""
        tensors = self.calls[0].facts["call"]["tensors"].values()
        size = sum(math.prod(tensor["shape"]) for tensor in tensors)
        return sum(run.total for run in self.runs), sum(run.calls for run in self.runs), size


def read_journal(journal: Journal, samples: bool, l1: bool, own: Mapping[str, Op]) -> Findings:
    found, tallies = Findings(own), journal.read()
    equal = _equal_calls(tallies)
    found.notes += _leave_out_the_cheapest(equal)
    for calls in equal:
        _take_the_most_rows(calls)
        _move_to_typical_position(calls)
    ran, waited_ns = times_run(tallies), Counter[str]()
    for run in (run for calls in equal for run in calls.runs):
        waited_ns[run.facts["runs"]] += run.total
    for key, tally in tallies.items():
        facts = tally.facts
        if "function" not in facts:
            continue
        finding = _finding(found, facts)
        finding.usage.add("", site_name(*facts["site"]), None, ran[key])
        if operands := facts.get("call") or facts.get("operands"):
            with suppress(*UNREADABLE):  # Such an op is listed with no time.
                hw = hardware(*facts["chip"])
                if each_us := device_us(Call.from_data(operands), hw):
                    finding.general[each_us + hw.op_gap_us] += ran[key]
        if not finding.hw:
            continue
        call = Call.from_data(facts["call"])
        finding.waited_us += waited_ns[key] / 1e3
        finding.opened = facts["opened"]
        if l1:
            others = tally.most - _l1_of(call.tensors.values(), finding.hw)
            finding.l1_bytes = max(finding.l1_bytes or 0, others)
        names = finding.view.inputs if finding.view else {}
        for argument in call.tensors:
            if (file := sample_file(journal.folder, facts.get("samples", ""), argument)).exists():
                finding.samples.setdefault(names.get(argument, argument), file)
    lacking = [label(item.summary) for item in found.items.values() if item.tunable and not item.samples]
    if samples and lacking:
        found.notes.append(f"No sample could be read for {', '.join(lacking)}.")
    return found


def _equal_calls(tallies: Mapping[str, Tally]) -> list[_EqualCalls]:
    by_call: dict[tuple[str, str], _EqualCalls] = defaultdict(_EqualCalls)
    by_key = {}
    for key, tally in tallies.items():
        if "call" in tally.facts:
            by_key[key] = by_call[Call.from_data(tally.facts["call"]).digest, str(tally.facts["chip"])]
            by_key[key].calls.append(tally)
        elif tally.facts.get("runs") in by_key:
            by_key[tally.facts["runs"]].runs.append(tally)
    return list(by_call.values())


def _leave_out_the_cheapest(equal: Sequence[_EqualCalls]) -> list[str]:
    """Make the calls beyond `MAX_SPACES` untunable, and say so for each line."""
    by_line: dict[tuple[str, str], list[_EqualCalls]] = defaultdict(list)
    for calls in sorted(equal, key=lambda calls: calls.cost, reverse=True):
        facts = calls.calls[0].facts
        by_line[facts["function"], site_name(*facts["site"])].append(calls)
    notes = []
    for (function, site), made in by_line.items():
        if left := made[MAX_SPACES:]:
            why = f"only the {MAX_SPACES} costliest calls from one line get a space"
            counts = f"{len(left):,} of {len(made):,}"
            notes.append(f"Left out {counts} distinct calls of {function} at {site}: {why}.")
            for tally in (tally for calls in left for tally in calls.calls):
                tally.facts |= {"operands": tally.facts.pop("call"), "reason": why}
    return notes


def _take_the_most_rows(equal: _EqualCalls) -> None:
    """Of calls that fill the same tiles, that is the one whose study checks the most."""
    calls = [(tally, Call.from_data(tally.facts["call"])) for tally in equal.calls if "call" in tally.facts]
    sizes = [sum(tensor.size for tensor in call.tensors.values()) for _, call in calls]
    for (tally, call), size in zip(calls, sizes, strict=True):
        if size < max(sizes):
            other, fullest = calls[sizes.index(max(sizes))]
            padded = asdict(fullest.with_padding_of(call))
            tally.facts = {**other.facts, "site": tally.facts["site"], "call": padded}


def _move_to_typical_position(equal: _EqualCalls) -> None:
    runs = [(run.facts["positions"], run.calls) for run in equal.runs if run.facts["positions"]]
    for tally in equal.calls:
        if runs and "call" in tally.facts:
            tally.facts["call"] = asdict(at_typical_position(Call.from_data(tally.facts["call"]), runs))


def _finding(found: Findings, facts: Data) -> Finding:
    function = facts["function"]
    summary: Mapping[str, Value] = {"op": function.rpartition(".")[2]}
    if "call" not in facts:
        return found.untunable(summary, function, facts.get("reason", NO_CONFIG))
    try:
        call = Call.from_data(facts["call"])
        summary = op_of(call, found.own.values()).summarise(call)
        hw = hardware(*facts["chip"])
        if lost := " and ".join(facts.get("lost", ())):  # keywords that cannot be built again
            return found.untunable(summary, function, f"its {lost} cannot be recorded")
        return found.of(call, summary, hw)
    except UNREADABLE as error:
        return found.untunable(summary, function, reason_of(error))


def _l1_of(tensors: Iterable[TensorSpec], hw: Hardware) -> int:
    """What a call's own operands take from each core. Its space holds those already."""
    total = 0
    for tensor in [tensor for tensor in tensors if tensor.dtype in TILE_BYTES]:
        place, (*batch, height, width) = tensor.place(), (1, 1, *tensor.shape)
        if place.shard and place.buffer == "l1":
            total += math.prod(place.shard) * TILE_BYTES[tensor.dtype] // TILE**2
        elif tensor.layout == "tile":
            total += place.l1_bytes(math.prod(batch) * tiles(height), tiles(width), tensor.dtype, hw)
    return total
