"""A whole run: plans each study, shares the time among them and holds their finals."""

from __future__ import annotations

import copy
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import optuna

from autotune.device.disk import LowDisk
from autotune.device.recovery import CardLost
from autotune.device.runner import DeviceRunner
from autotune.device.slot import Slot
from autotune.errors import AutotuneError, CodeChanged, Interrupted, UsageError
from autotune.judge.results import StudyReport, StudyResults
from autotune.judge.today import PastWinner
from autotune.ops.compute import CHANGE
from autotune.replay_file import read_replay
from autotune.search import check_sampler
from autotune.store.database import Database, DatabaseLost
from autotune.store.heartbeat import Heartbeat
from autotune.store.reading import read_figures
from autotune.tuning.bound_space import BoundSpace, NeedsDevice, bind_space
from autotune.tuning.devices import choose_device, supervision, take_slots
from autotune.tuning.options import Options
from autotune.tuning.past_winners import with_past
from autotune.tuning.plan import StudyPlan
from autotune.tuning.progress import Progress
from autotune.tuning.project import Project
from autotune.tuning.replay_plan import plan_sweep
from autotune.tuning.schedule import Schedule, Turn
from autotune.tuning.signals import stopping_on_signals
from autotune.tuning.space_plan import plan_space, refuse_shared_entries
from autotune.tuning.tuner import Tuner

NIGHT_SECONDS = 8 * 3600.0
SAVING_SECONDS = 30.0  # for which a space that no longer loads is awaited, if the run has no --time
MAX_EDITS = 5  # of one space during a run, each of which starts its study anew


@dataclass
class Run:
    """`errors` has what ended a study or the run, by space; the reports still hold what was done.

    `in_table` has the configs that the model's table holds, by entry. `admit` may refuse a study as soon
    as it is planned, and `concluded` is called as soon as its finals end.
    """

    options: Options
    progress: Progress
    in_table: Mapping[str, Sequence[PastWinner]] = field(default_factory=dict)
    concluded: Callable[[StudyResults], None] = lambda results: None
    admit: Callable[[StudyPlan], None] = lambda plan: None
    reports: list[StudyReport] = field(default_factory=list)
    errors: dict[str, AutotuneError] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    interrupted: bool = False

    def __post_init__(self) -> None:
        check_sampler(self.options.sampler)
        self._stop = threading.Event()
        self._reports: dict[Tuner, StudyReport | None] = {}
        self._paths: dict[Tuner, Path] = {}
        self._edits: Counter[Path] = Counter()
        self._edited: dict[Path, float] = {}  # the spaces to plan again, and until when they are awaited
        self._slots: list[Slot] = []
        self._database: Database | None = None

    def execute(self, spaces: Sequence[Path], replays: Sequence[Path] = ()) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        options, start = self.options, time.monotonic()
        self._several = len(spaces) + len(replays) > 1
        self._device = "replay" if replays else choose_device(options)
        on_card = self._device == "card"
        seconds = options.time or (NIGHT_SECONDS if on_card and not options.trials else math.inf)
        self._schedule = Schedule(start, start + seconds, on_card)
        self._night_ends = start + (seconds if seconds < math.inf else 0)
        plans = [plan_sweep(read_replay(path), path) for path in replays]
        bindings = self._bind(spaces)
        with ExitStack() as self._cleanup, stopping_on_signals(self._stop):
            try:
                for plan in plans:
                    self._adopt(plan)
                for binding in bindings:
                    self._plan(binding)
                while self._schedule.shares or self._edited:
                    self._plan_edited()
                    if turn := self._schedule.next_turn():
                        self._take(turn)
            except Interrupted:
                self.interrupted = True
            except AutotuneError as error:
                if not self._reports:
                    raise
                self.errors.setdefault(
                    "" if self._several else next(iter(self._reports)).plan.facts.space, error
                )
            self.progress.end()
            with suppress(AutotuneError, Interrupted):  # the database is gone, which is the run's error
                for tuner, report in self._reports.items():
                    self.reports.append(report or self._report(tuner, "stopped"))

    def _bind(self, spaces: Sequence[Path]) -> list[BoundSpace]:
        options, device = self.options, self._device
        if options.cards and device != "card":
            raise UsageError(f"--cards needs --device card, not {device}.")
        for flag in ("soak", "compile_ahead"):
            if getattr(options, flag) and device not in ("card", "sim"):
                raise UsageError(f"--{flag.replace('_', '-')} needs a card or the simulator, not {device}.")
        self._project = Project.load(options.model_repo)
        bindings = []
        for path in spaces:
            with self._apart(path.stem):
                bindings.append(bind_space(path, device, options, self._project))
        refuse_shared_entries(bindings)
        if self.skipped and not bindings:
            raise UsageError(next(iter(self.skipped.values())))
        if options.device == "auto" and bindings:
            why = ", since this host has no card" if device == "estimate" else ""
            self.progress.say(f"Device: {device}{why}.")
        return bindings

    def _plan(self, binding: BoundSpace) -> None:
        options, runners, path = self.options, [], binding.task.space.path
        with self._apart(path.stem), self._following_edits(path):
            if self._device != "estimate":
                self._open_database()  # a bad --db is reported before the device takes its time to open
                self._slots = self._slots or take_slots(self._device, options.cards, self._cleanup)
                rules = supervision(
                    options, self._stop, self.progress, self._night_ends if options.time else None
                )
                runners = [DeviceRunner(binding.job, slot, rules) for slot in self._slots]
                self.progress.say(
                    f"Opening the {self._device} device. ttnn's output goes to {runners[0].log}."
                )
            plan = plan_space(binding, options, runners)
            self.admit(plan)
            in_table = self.in_table.get(plan.facts.entry, ())
            plan = with_past(plan, self._open_database(), in_table, options)
            if options.any_precision and plan.today:
                plan = replace(plan, drop_in=plan.today.task.drop_in(plan.pool, plan.baseline, [CHANGE]))
            self._paths[self._adopt(plan)] = path

    def _open_database(self) -> Database:
        if self._database is None:
            self._database = Database(self.options.db, self._stop, self.progress.say, self._night_ends)
            self._cleanup.callback(self._database.close)
            self._heartbeat = Heartbeat(self._database)
            self._cleanup.callback(self._heartbeat.close)
        return self._database

    def _adopt(self, plan: StudyPlan) -> Tuner:
        # An Optuna sampler keeps state, which belongs to one study.
        options = (
            replace(self.options, sampler=copy.deepcopy(self.options.sampler))
            if self._several
            else self.options
        )
        tuner = Tuner(plan, options, self._open_database(), self._heartbeat, self.progress, self._stop)
        tuner.done = self.options.finals
        tuner.store.set_state("waiting")
        self._reports[tuner] = None
        self._schedule.add(tuner)
        tried = len(tuner.trials)
        resumed = f", {tried:,} tried already" if tried else ""
        self.progress.say(f"Study {tuner.store.study.name}: {plan.listed:,} valid configs{resumed}.")
        if tuner.budget and tuner.budget <= tried < tuner.exhausted_at and not self.options.finals:
            self.progress.say(f"--trials is the study's total: pass more than {tried} to search on.")
        for note in plan.notes:
            self.progress.say(f"Warning: {note}")
        return tuner

    def _take(self, turn: Turn) -> None:
        """A study's use of the device. One that fails leaves the schedule."""
        tuner = turn.tuner
        with self._apart(tuner.plan.facts.space), self._following_edits(self._paths.get(tuner), tuner):
            try:
                tuner.store.set_state("running")
                (self._conclude if turn.finals else self._search)(tuner, turn.deadline)
            except BaseException:
                self._schedule.remove(tuner)
                raise

    def _search(self, tuner: Tuner, deadline: float) -> None:
        started = time.monotonic()
        total = min(tuner.budget or tuner.exhausted_at, tuner.exhausted_at)
        self.progress.begin(tuner.plan.facts, total, self._schedule.search_end)
        tuner.search(deadline)
        self._schedule.charge(tuner, time.monotonic() - started)
        tuner.store.set_state("waiting")

    def _conclude(self, tuner: Tuner, deadline: float) -> None:
        self.progress.end()
        tuner.conclude(deadline)
        self._schedule.remove(tuner)
        report = self._reports[tuner] = self._report(tuner, "finished")
        self.concluded(report.results)
        baseline = report.results.baseline
        if baseline and report.results.study.repairing and report.results.winners.best is None:
            raise AutotuneError(
                f"The baseline ({baseline.candidate}) fails its own gates: inaccurate, {baseline.reason}. "
                "No config that was tried repairs it."
            )

    def _report(self, tuner: Tuner, state: str) -> StudyReport:
        tuner.store.set_state(state)
        results, by_hand = tuner.store.results(), tuner.trials.by_hand
        shown = (results.baseline, results.winners.best, results.winners.drop_in, by_hand)
        ids = [trial.id for trial in shown if trial]
        return StudyReport(
            results,
            tuner.plan.listed,
            tuner.refused,
            tuner.plan.notes,
            by_hand.id if by_hand else None,
            tuner.finals.soaked,
            self._open_database().read(lambda connection: read_figures(connection, ids)),
        )

    @contextmanager
    def _following_edits(self, path: Path | None, tuner: Tuner | None = None) -> Iterator[None]:
        """Results of two versions of a kernel never meet in one study, so an edit plans the space again."""
        try:
            yield
        except (CodeChanged, UsageError) as error:
            if path is None or not (isinstance(error, CodeChanged) or (tuner and not self._loads(path))):
                raise
            self._edits[path] += 1
            if self._edits[path] > MAX_EDITS:
                raise
            self.progress.say(
                f"The code of {path.stem} was edited. The run goes on with the new code, once it loads."
            )
            self._edited[path] = max(
                time.monotonic() + SAVING_SECONDS, self._night_ends if self.options.time else 0
            )
            if tuner:
                tuner.store.set_state("stopped")
                del self._reports[tuner]

    def _plan_edited(self) -> None:
        """A file may be half saved, so one that does not load waits while the others go on."""
        for path, deadline in list(self._edited.items()):
            if self._loads(path) or time.monotonic() > deadline:
                del self._edited[path]
                with self._apart(path.stem):
                    self._plan(bind_space(path, self._device, self.options, self._project))
            elif not self._schedule.shares and self._stop.wait(1):
                raise Interrupted

    def _loads(self, path: Path) -> bool:
        try:
            bind_space(path, self._device, self.options, self._project)
        except UsageError:
            return False
        return True

    @contextmanager
    def _apart(self, space: str) -> Iterator[None]:
        """Among several spaces, one that fails does not stop the others."""
        try:
            yield
        except AutotuneError as error:
            no_card_left = isinstance(error, CardLost) and all(slot.retired for slot in self._slots)
            if not self._several or no_card_left or isinstance(error, LowDisk | DatabaseLost):
                raise
            if isinstance(error, NeedsDevice):
                self.skipped[space] = str(error)
                return self.progress.say(str(error))
            self.errors[space] = error
            self.progress.say(f"{space} failed, and the others go on: {error}")
