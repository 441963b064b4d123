"""Gates and times a table's entries again, on today's ttnn."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean

from autotune.defaults import DEFAULT_TOLERANCE
from autotune.device.job import Supervision
from autotune.device.process import stopping_on_signals
from autotune.device.runner import DeviceRunner
from autotune.device.slot import present_cards
from autotune.errors import AutotuneError, Interrupted, UsageError
from autotune.hardware import hardware
from autotune.judge.entries import TRUST, Choice, Entry
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS, space_path
from autotune.judge.today import Today
from autotune.judge.verdicts import judge_soak
from autotune.space.declare import DISPATCHES
from autotune.space.gates import Outcome, anchor_of, assess
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.tables.file import Table, changing
from autotune.tuning.bound_space import bind_space
from autotune.tuning.options import Options, Project
from autotune.tuning.race_and_duel import Contest
from autotune.tuning.resources import slots_of
from autotune.words import show

BASELINE_SAMPLES = 10  # of an entry that is its own baseline, and so has no duel
BUDGET_SLACK = 1.2  # times the error with which the model accepted a config: `optimize` leaves that much room


@dataclass(frozen=True)
class Verified:
    """The verdict on one config of a table, or on an entry that could not be run."""

    what: str
    verdict: str  # ok, wrong, slower or unchecked
    detail: str


def verify(
    table: str | Path,
    *,
    device: str = "auto",
    grid: str | None = None,
    card: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    model_repo: str | Path | None = None,
    renew: bool = False,
    found: Callable[[Verified], None] = lambda verified: None,
) -> list[Verified]:
    """Gate and time a table's entries again, and return a verdict for each. `found` gets each at once.

    With `renew`, the entries that pass count on today's ttnn from now on.
    """
    read = Table.read(Path(table))
    if renew:
        with changing(read.path):  # What would fail after the soaks fails now.
            pass
    only = hardware(grid=grid).grid if grid else None
    entries = [entry for entry in read.entries if only in (None, entry.grid)]
    if not entries:
        raise UsageError(f"{table} has no entries for {grid}." if grid else f"{table} has no entries.")
    if whole := [entry for entry in entries if entry.constants or entry.placement]:
        show("Only the model can run its knobs or a placement: `check` tests them, `optimize` renews them.")
        if not (entries := [entry for entry in entries if entry not in whole]):
            return []
    if device == "auto":
        device = "card" if present_cards() else "sim"
        if device == "sim" and any(entry.provenance.measured for entry in entries):
            raise AutotuneError("There is no card to time the entries on. --device sim checks only gates.")
        show(f"Device: {device}.", err=True)
    options = Options(device=device, model_repo=model_repo, cards=[] if card is None else [card])
    stop, verdicts = threading.Event(), []
    with ExitStack() as cleanup, stopping_on_signals(stop):
        verifier = Verifier(Path(table).resolve().parent, options, stop, cleanup)
        try:
            for entry in entries:
                for verified in verifier.verify(entry, tolerance, read.path if renew else None):
                    found(verified)
                    verdicts.append(verified)
        except Interrupted:
            raise AutotuneError("The check was interrupted.") from None
    return verdicts


class Verifier:
    """Opens the entries of a table in `folder`, on the first card of `options`."""

    def __init__(self, folder: Path, options: Options, stop: threading.Event, cleanup: ExitStack) -> None:
        self._folder, self._options, self._project = folder, options, Project.load(options.model_repo)
        self._supervision = Supervision(stop, options=options)
        (self._slot,) = slots_of(options, options.device, cleanup, most=1)

    def verify(self, entry: Entry, tolerance: float, renew_in: Path | None) -> Iterator[Verified]:
        """If it passes on a ttnn that it does not count on, it is soaked and renewed in that table."""
        name, passed = f"{entry.name} on {entry.grid}", True
        try:
            opened = self._open(entry)
            for kind, choice in entry.choices.items():
                fault = opened.fault(choice)
                verdict, detail = ("wrong", fault) if fault else opened.time(choice, tolerance)
                passed &= verdict == "ok"
                detail += opened.inputs_used
                if verdict == "ok" and not (renew_in or entry.counts_on(opened.release)):
                    detail += f"; not used on ttnn {opened.release} until --renew"
                yield Verified(f"{name}, {kind}", verdict, detail)
            if renew_in and passed and not entry.counts_on(opened.release):
                yield Verified(name, *opened.renew(renew_in))
        except AutotuneError as error:
            yield Verified(name, "unchecked", str(error))

    def soak(self, entry: Entry, calls: int, seconds: float) -> Outcome:
        """Gate the drop-in again and check many calls of it, as the finals do for their winners."""
        assert entry.drop_in
        return self._open(entry).soak(entry.drop_in, calls, seconds)

    def _open(self, entry: Entry) -> OpenEntry:
        facts, setup = entry.provenance, entry.provenance.setup
        if not facts.study:
            raise AutotuneError("its evidence was lost with the table's JSON; restore that, or export again")
        same_dispatch = self._options.device == facts.device == "card" and facts.dispatch in DISPATCHES
        options = replace(
            self._options,
            arch=facts.arch,
            grid=entry.grid,
            dispatch=facts.dispatch if same_dispatch else None,
            set=setup["set"] if facts.call else {**facts.problem, **setup["set"]},
            inputs={name: str(self._folder / file) for name, file in setup["inputs"].items()},
            reserve_l1=setup["reserve_l1"],
        )
        if not (path := space_path(setup, self._folder)).is_file():
            raise AutotuneError(f"its space {path} does not exist")
        bound = bind_space(path, options.device, options, self._project, missing_inputs_ok=True)
        if facts.call not in (None, bound.task.call_digest):
            raise AutotuneError(f"its space {path} is now that of another call")
        if missing := ", ".join(set(setup["modules"]) - set(bound.job.modules)):
            raise AutotuneError(f"it was tuned with {missing}, which was not found; pass --model-repo")
        runner = DeviceRunner(replace(bound.job, model_table=None), self._slot, self._supervision)
        return OpenEntry(entry, bound.task, runner)


class OpenEntry:
    """An entry whose space is loaded on a device, where its baseline has run."""

    def __init__(self, entry: Entry, task: Task, runner: DeviceRunner) -> None:
        facts, device = entry.provenance, runner.open()
        self._entry, self._facts, self._runner, self.release = entry, facts, runner, str(device.ttnn_version)
        self._today = Today(
            replace(task, hw=device.hardware(runner.job.reserve_l1)), entry.baseline.candidate
        )
        # An emulation's errors are no limit for a real device.
        self._limits = facts.limits_from(facts.anchor if facts.device != "estimate" else {})
        outcome = runner.anchor(entry.baseline.candidate, self._limits)
        status, reason = assess(outcome, self._limits, "accurate")
        if status == "ok":
            self._limits = facts.limits_from(self._limits.anchor or anchor_of(outcome.figures))
        elif not (status == "inaccurate" and facts.repairing):
            raise AutotuneError(f"its baseline is now {status}: {reason}")

    @property
    def inputs_used(self) -> str:
        """Recorded activations are large, so a clone may lack those that the entry was gated on."""
        recorded, found = self._facts.setup["inputs"], self._runner.job.real_inputs
        used = f"; checked with generated inputs and the real {', '.join(found)}" if found else ""
        if missing := sorted({file for name, file in recorded.items() if name not in found}):
            return f"{used or '; checked with generated inputs only'}, for lack of {', '.join(missing)}"
        return used

    def fault(self, choice: Choice) -> str | None:
        """Why the config is wrong today, if it is."""
        entry, facts, today, candidate = self._entry, self._facts, self._today, choice.candidate
        if not entry.is_baseline(choice) and (objection := today.objection(candidate, choice.unlisted)):
            return objection
        reroutes = choice is entry.drop_in and not choice.rewrite.sets_only_keywords
        if today.task.recipe(candidate) != choice.recipe or (
            reroutes and today.task.rewrite(candidate, today.baseline) != choice.rewrite
        ):
            return "its ttnn configs are not those of its parameters; the table or the space was edited"
        outcome = self._runner.evaluate(candidate, self._limits, None)
        status, reason = assess(outcome, self._limits, facts.gate)
        if status != "ok" and not (status == "not_identical" and facts.repairing):
            return f"{status}: {reason}"
        # The gates of a budget's search are loose. What the model accepted was the error that it had then.
        if facts.bought and entry.releases and choice.rel_l2 is not None:
            error, bought = max(item.rel_l2 or 0 for item in outcome.figures), choice.rel_l2
            if not error <= BUDGET_SLACK * bought and any(item.differing for item in outcome.figures):
                return (
                    f"its relative error is {error:.3g}, and the model's budget bought it with {bought:.3g}"
                )
        return None

    def time(self, choice: Choice, tolerance: float) -> tuple[str, str]:
        """The verdict and its detail. The config may exceed its exported time by the share `tolerance`."""
        if self._runner.job.device != "card":
            return "ok", "passes its gates on the simulator; not timed"
        candidate, baseline = choice.candidate, self._today.baseline
        if candidate == baseline:
            duel, latency = None, geometric_mean([self._sample(candidate) for _ in range(BASELINE_SAMPLES)])
            detail = f"{latency:.2f} us measured"
        else:
            duel = Contest(self._sample).duel(candidate, baseline)
            latency = duel.latency_us
            detail = f"{latency:.2f} us measured, the baseline {duel.baseline_us:.2f} us"
        allowed = math.inf
        if choice.latency_source == "measured" and choice.latency_us:
            if self._facts.board in (None, self._runner.board):
                allowed = choice.latency_us
                detail += f", {allowed:.2f} us when exported"
            elif duel and choice.speedup:  # cards differ, so only the ratio to the baseline carries over
                allowed = duel.baseline_us / choice.speedup
                detail += f", {duel.speedup:.2f}x here and {choice.speedup:.2f}x on the card that tuned it"
        lost = duel is not None and duel.lost and not self._facts.repairing
        return "slower" if lost or latency > allowed * (1 + tolerance) else "ok", detail

    def soak(self, choice: Choice, calls: int, seconds: float) -> Outcome:
        outcome = self._runner.soak(choice.candidate, self._limits, calls, seconds)
        passed = None if self._facts.repairing else self._facts.gate
        return judge_soak(outcome, self._limits, calls, "exact" if choice.bit_identical else passed)

    def renew(self, path: Path) -> tuple[str, str]:
        entry, facts = self._entry, self._facts
        if TRUST[self._runner.job.device] < facts.trust:
            raise AutotuneError("it was proved on a card, so only a card renews it")
        for choice in entry.choices.values():
            if facts.measured and not entry.is_baseline(choice):
                outcome = self.soak(choice, max(facts.soaked_calls, SOAK_CALLS), SOAK_SECONDS)
                if outcome.failure:
                    return "wrong", f"{outcome.failure} in the soak: {outcome.reason}"
        with changing(path) as table:
            if entry not in table.entries:
                raise AutotuneError(f"it was changed in {path} meanwhile, and is not renewed")
            renewed = replace(entry, releases=sorted([*entry.releases, self.release]))
            table.holding(renewed if old == entry else old for old in table.entries).write()
        return "ok", f"renewed for ttnn {self.release}"

    def _sample(self, config: Candidate) -> float:
        if (outcome := self._runner.sample(config)).latency_us is None:
            raise AutotuneError(f"{config} failed while it was timed: {outcome.reason}")
        return outcome.latency_us
