"""A whole run: gives the time to the studies that can still save the most, and keeps their failures apart."""

import copy
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median, median_low
from typing import NamedTuple

from autotune.device.disk import LowDisk
from autotune.device.process import stopping_on_signals
from autotune.device.recovery import CardLost
from autotune.errors import AutotuneError, CodeChanged, Interrupted, UsageError
from autotune.judge.results import StudyReport, StudyResults
from autotune.judge.today import PastWinner
from autotune.ops.cost import device_us
from autotune.replay_file import read_replay
from autotune.search import check_sampler
from autotune.store.database import DatabaseLost
from autotune.tuning.bound_space import BoundSpace, NeedsDevice, bind_space, refuse_shared_entries
from autotune.tuning.earlier import with_past_winners
from autotune.tuning.options import Options, Project
from autotune.tuning.planning import StudyPlan, plan_space, plan_sweep
from autotune.tuning.resources import Resources, check_device_options, choose_device
from autotune.tuning.tuner import Tuner
from autotune.words import count_of

FINALS_SHARE = 0.25  # of the time, at most
FINALS_SECONDS = 600.0  # for each study, at most
TURNS_PER_STUDY = 8
UNKNOWN_HEADROOM = 0.5  # of the best time, where there is no roofline
LEAST_HEADROOM = 0.02
START_SHARE = 0.1  # of the time. A start that took longer is taken to have waited for its card.
SAVING_SECONDS = 30.0  # for which a space that no longer loads is awaited, if the run has no --time
MAX_EDITS = 5  # of one space during a run
NIGHT_SECONDS = 8 * 3600.0


def costliest_first(spaces: Mapping[Path, BoundSpace]) -> list[Path]:
    """By their calls and their baselines' estimates. One that has no estimate counts as a typical one."""
    each_us = {}
    for path, bound in spaces.items():
        task = bound.task
        with suppress(UsageError):  # Its own study will say what is wrong with it.
            if estimate := task.estimate(bound.baseline):
                each_us[path] = estimate
            elif task.recorded_call and (general := device_us(task.recorded_call, task.hw)):
                each_us[path] = general + task.hw.op_gap_us
    typical = median(each_us.values() or [1.0])
    return sorted(spaces, key=lambda path: -spaces[path].task.space.calls * each_us.get(path, typical))


@dataclass
class Share:
    """What a study has had of the night."""

    trials_before: int
    cost_us: float | None  # of all its calls in the model, if that is known
    seconds: float = 0.0


class Turn(NamedTuple):
    """A study's use of the device, for its finals or for a stretch of its search."""

    tuner: Tuner
    deadline: float
    finals: bool


@dataclass
class Schedule:
    """Shares the time from `start` to `end`. A study holds its finals as soon as its search is over.

    Starting a study and holding its finals take time of their own, so a space waits until it promises
    more than the studies under way, and for good if the time would not last for all three.
    """

    start: float
    end: float
    measured: bool  # only then are there finals to keep time for
    waiting: dict[Path, float | None] = field(default_factory=dict)  # with `cost_us`, the costliest first
    starts: list[float] = field(default_factory=list)  # the seconds that each took
    finals: list[float] = field(default_factory=list)  # likewise
    shares: dict[Tuner, Share] = field(default_factory=dict)

    @property
    def search_end(self) -> float:
        return self.end - self._kept_for_finals(len(self.shares))

    def next_start(self) -> Path | None:
        """The space whose study is to start now, if any."""
        finals_due = any(tuner.done for tuner in self.shares)
        if not self.waiting or finals_due or (self.starts and not self._has_room()):
            return None
        path, cost_us = next(iter(self.waiting.items()))
        if cost_us is not None and self.shares:
            seconds = self._start_seconds + self._least_turn + self._finals_seconds
            if UNKNOWN_HEADROOM * cost_us < seconds * max(map(self._saving_per_second, self.shares)):
                return None
        del self.waiting[path]
        return path

    def next_turn(self) -> Turn | None:
        if not self.shares:
            return None
        now = time.monotonic()
        studies = len(self.shares) + (len(self.waiting) if self._has_room() else 0)
        for tuner, share in self.shares.items():
            if tuner.done or (share.seconds and now >= self.search_end):
                return Turn(tuner, now + (self.end - now) / studies, finals=True)
        length = (self.search_end - self.start) / (TURNS_PER_STUDY * studies) if studies > 1 else math.inf
        most_promising = max(self.shares, key=self._saving_per_second)
        return Turn(most_promising, min(self.search_end, now + max(length, self._least_turn)), finals=False)

    @property
    def _start_seconds(self) -> float:
        return min(median_low(self.starts or [0.0]), START_SHARE * (self.end - self.start))

    @property
    def _finals_seconds(self) -> float:
        """They open the device in a fresh process, as the first start did."""
        if not (self.measured and self.starts):
            return 0.0
        opening = min(self.starts[0], START_SHARE * (self.end - self.start))
        return min(max(opening, median_low(self.finals or [0.0])), FINALS_SECONDS)

    @property
    def _least_turn(self) -> float:
        """Each turn loads its space again, so a shorter one would get no further than the baseline."""
        return 2 * self._start_seconds if self.measured else 0.0

    def _kept_for_finals(self, studies: int) -> float:
        if not self.measured:
            return 0.0
        ample = min(FINALS_SHARE * (self.end - self.start), FINALS_SECONDS * studies)
        return max(ample, self._finals_seconds * studies)

    def _has_room(self) -> bool:
        """Whether one more study would leave each its first turn and its finals."""
        first_turns = 1 + sum(not share.seconds for share in self.shares.values())
        needed = self._start_seconds + first_turns * self._least_turn
        return time.monotonic() + needed + self._kept_for_finals(len(self.shares) + 1) <= self.end

    def _saving_per_second(self, tuner: Tuner) -> float:
        """Each trial wins less of what is at stake than the last, and far less once they gain nothing."""
        share, baseline = self.shares[tuner], tuner.trials.baseline
        if not share.seconds:  # Each study has a first turn, so that there is something to weigh.
            return math.inf
        facts, trials, leader = tuner.plan.facts, tuner.trials.by_id.values(), tuner.trials.fastest
        if leader is None or leader.score_us is None:
            return 0.0 if len(trials) > 1 else math.inf
        best, calls = leader.score_us, float(facts.calls)
        if share.cost_us and baseline and baseline.score_us:  # A space's `calls` count a trace only once.
            calls = share.cost_us / baseline.score_us
        floor = best * (1 - UNKNOWN_HEADROOM) if facts.roofline_us is None else facts.roofline_us
        at_stake = calls * max(best - floor, LEAST_HEADROOM * best)
        per_trial = at_stake / (len(trials) * sum(trial.number >= leader.number for trial in trials))
        return per_trial * max(1, len(trials) - share.trials_before) / share.seconds


@dataclass
class Run:
    """One `study` command. `execute` leaves its results in the last four fields, even after an error."""

    options: Options
    spaces: Sequence[Path]
    replays: Sequence[Path] = ()
    in_table: Mapping[str, Sequence[PastWinner]] = field(default_factory=dict)  # by `tuned_for`
    admit: Callable[[StudyPlan], None] = lambda plan: None  # may refuse a study as soon as it is planned
    concluded: Callable[[StudyResults], None] = lambda results: None  # is called as a study's finals end
    costs_us: Mapping[Path, float] = field(default_factory=dict)  # of each space's calls in the model
    punctual: bool = False  # once the time is up, no finals begin but the run's first
    reports: list[StudyReport] = field(default_factory=list)
    errors: dict[str, AutotuneError] = field(default_factory=dict)  # by space; "" ended the whole run
    skipped: dict[str, str] = field(default_factory=dict)  # why, by space
    interrupted: bool = False

    def __post_init__(self) -> None:
        options, start = self.options, time.monotonic()
        device = "replay" if self.replays else choose_device(options)
        check_sampler(options.sampler)
        check_device_options(options, device)
        seconds = options.time
        if seconds is None and device == "card" and not options.trials:
            seconds = NIGHT_SECONDS
        self.spaces = [path.resolve() for path in self.spaces]
        self.costs_us = {path.resolve(): cost for path, cost in self.costs_us.items()}
        self._project = Project.load(options.model_repo)
        self._resources = Resources(options, device, start + (seconds or 0), threading.Event())
        self._supervision, self._say = self._resources.supervision, self._resources.progress.say
        self._schedule = Schedule(start, start + (seconds or math.inf), measured=device == "card")
        self._edits: Counter[Path] = Counter()
        self._awaited: dict[Path, float] = {}  # until when: an edited file may be half saved
        self._several = len(self.spaces) + len(self.replays) > 1
        self._bound: dict[Path, BoundSpace] = {}
        self._tuners: dict[Tuner, StudyReport | None] = {}  # with the report, once its finals are over

    def execute(self) -> None:
        sweeps = [plan_sweep(read_replay(path), path) for path in self.replays]
        self._line_up()
        with self._resources.cleanup, stopping_on_signals(self._supervision.stop):
            try:
                for plan in sweeps:
                    self._start(plan, cost_us=None)
                self._take_turns()
                if left := [path.stem for path in self._schedule.waiting]:
                    self.skipped |= dict.fromkeys(left, "the time ran out before its study")
                    self._say(f"The time did not last for {count_of(len(left), 'space')}, from {left[0]} on.")
            except Interrupted:
                self.interrupted = True
            except AutotuneError as error:
                if not self._tuners:
                    raise
                space = "" if self._several else next(iter(self._tuners)).plan.facts.space
                self.errors.setdefault(space, error)
            self._resources.progress.end()
            with suppress(AutotuneError, Interrupted):  # The database is gone, which is the run's error.
                for tuner, report in self._tuners.items():
                    self.reports.append(report or tuner.report("stopped"))

    def _bind(self, path: Path) -> BoundSpace:
        return bind_space(path, self._resources.device, self.options, self._project)

    def _loads(self, path: Path) -> bool:
        with suppress(UsageError):
            return bool(self._bind(path))
        return False

    def _line_up(self) -> None:
        """A space whose cost is given is not even loaded before its study starts."""
        if self.costs_us:
            paths = sorted(self.spaces, key=lambda path: -self.costs_us[path])
        else:
            for path in self.spaces:
                with self._failing_alone(path.stem):
                    self._bound[path] = self._bind(path)
            refuse_shared_entries(list(self._bound.values()))
            paths = costliest_first(self._bound) if self._schedule.end < math.inf else list(self._bound)
        if self.skipped and not paths:
            raise UsageError(next(iter(self.skipped.values())))
        self._schedule.waiting = {path: self.costs_us.get(path) for path in paths}
        if self.options.device == "auto" and paths:
            why = ", since this host has no card" if self._resources.device == "estimate" else ""
            self._say(f"Device: {self._resources.device}{why}.")

    def _start_space(self, path: Path) -> None:
        started = time.monotonic()
        with self._failing_alone(path.stem):
            if (bound := self._bound.get(path)) is None:
                bound = self._bind(path)
                refuse_shared_entries([*self._bound.values(), bound])
                self._bound[path] = bound
            with self._following_edits(path):
                plan = plan_space(bound, self.options, self._resources.runners(bound.job))
                self.admit(plan)
                in_table = self.in_table.get(plan.facts.tuned_for, ())
                plan = with_past_winners(plan, self._resources.database, in_table, self.options)
                self._start(plan, self.costs_us.get(path))
                self._schedule.starts.append(time.monotonic() - started)

    def _start(self, plan: StudyPlan, cost_us: float | None) -> None:
        options = self.options
        if self._several:  # An Optuna sampler keeps state, which belongs to one study.
            options = replace(options, sampler=copy.deepcopy(options.sampler))
        tuner = Tuner(plan, options, self._resources)
        self._tuners[tuner] = None
        self._schedule.shares[tuner] = Share(len(tuner.trials), cost_us)
        tuner.introduce()

    def _take_turns(self) -> None:
        while True:
            for path, end in list(self._awaited.items()):
                if self._loads(path) or time.monotonic() > end:
                    del self._awaited[path], self._bound[path]
                    self._start_space(path)
            if self.punctual and self._schedule.finals and time.monotonic() > self._schedule.end:
                return
            if waiting := self._schedule.next_start():
                self._start_space(waiting)
            elif turn := self._schedule.next_turn():
                self._take(turn)
            elif not self._awaited:
                return
            else:
                self._supervision.pause(1)

    def _take(self, turn: Turn) -> None:
        """A study's use of the device. One that fails leaves the schedule."""
        tuner, plan, schedule, started = turn.tuner, turn.tuner.plan, self._schedule, time.monotonic()
        path = plan.today.task.space.path if plan.today else None
        with self._failing_alone(plan.facts.space), self._following_edits(path, tuner):
            if turn.finals:
                del schedule.shares[tuner]
                return self._conclude(tuner, turn.deadline)
            try:
                tuner.search(turn.deadline, schedule.search_end)
            except BaseException:
                del schedule.shares[tuner]
                raise
            schedule.shares[tuner].seconds += time.monotonic() - started

    def _conclude(self, tuner: Tuner, deadline: float) -> None:
        started = time.monotonic()
        tuner.conclude(deadline)
        self._schedule.finals.append(time.monotonic() - started)
        report = self._tuners[tuner] = tuner.report("finished")
        self.concluded(report.results)
        baseline = report.results.baseline
        if baseline and report.results.study.repairing and report.results.winners.best is None:
            raise AutotuneError(
                f"The baseline ({baseline.candidate}) fails its own gates: inaccurate, {baseline.reason}. "
                "No config that was tried repairs it."
            )

    @contextmanager
    def _following_edits(self, path: Path | None, tuner: Tuner | None = None) -> Iterator[None]:
        """An error that comes from an edit to the space ends its study, and the space waits for another."""
        try:
            yield
        except (CodeChanged, UsageError) as error:
            edited = path and (isinstance(error, CodeChanged) or (tuner and not self._loads(path)))
            if not (path and edited) or self._edits[path] >= MAX_EDITS:
                raise
            self._edits[path] += 1
            self._awaited[path] = max(time.monotonic() + SAVING_SECONDS, self._supervision.night_ends or 0)
            self._say(f"The code of {path.stem} was edited. The run goes on with the new code once it loads.")
            if tuner:
                tuner.store.set_state("stopped")
                del self._tuners[tuner]

    @contextmanager
    def _failing_alone(self, space: str) -> Iterator[None]:
        """Among several spaces, one that fails does not stop the others."""
        try:
            yield
        except AutotuneError as error:
            no_card = isinstance(error, CardLost) and all(slot.retired for slot in self._resources.slots)
            if not self._several or no_card or isinstance(error, LowDisk | DatabaseLost):
                raise
            if isinstance(error, NeedsDevice):
                self.skipped[space] = str(error)
                self._say(str(error))
            else:
                self.errors[space] = error
                self._say(f"{space} failed, and the others go on: {error}")
