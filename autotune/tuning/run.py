"""A whole run: plans each study, shares the time among them, holds the finals and reports."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import optuna

from autotune.device import cards
from autotune.device.disk import LowDisk
from autotune.device.runner import CardLost, DeviceRunner, Supervision
from autotune.errors import AutotuneError, Interrupted, UsageError, unknown
from autotune.replay_file import read_replay
from autotune.report.summary import summarise, total_saving
from autotune.search import SAMPLERS
from autotune.store.database import Database, DatabaseLost
from autotune.store.presence import Presence
from autotune.store.reading import StudyResults
from autotune.tuning.binding import Binding, bind, choose_device
from autotune.tuning.loop import Tuning
from autotune.tuning.night import Standing
from autotune.tuning.options import Options, Project
from autotune.tuning.plan import Plan
from autotune.tuning.planning import plan_space
from autotune.tuning.progress import Progress
from autotune.tuning.replay import plan_sweep

NIGHT_SECONDS = 8 * 3600.0
FINALS_SHARE = 0.25  # of the time, at most
FINALS_SECONDS = 600.0  # for each study, at most
TURNS_PER_STUDY = 8
ENDS_THE_RUN = (LowDisk, DatabaseLost, CardLost)


@dataclass
class Run:
    """`errors` has what ended a study or the run, by space; the summaries still hold what was done."""

    options: Options
    progress: Progress
    results: list[StudyResults] = field(default_factory=list)
    summaries: list[dict[str, Any]] = field(default_factory=list)
    errors: dict[str, AutotuneError] = field(default_factory=dict)
    interrupted: bool = False

    def __post_init__(self) -> None:
        if self.options.sampler not in SAMPLERS:
            raise unknown("sampler", self.options.sampler, SAMPLERS)
        self._stop = threading.Event()
        self._tunings: list[Tuning] = []
        self._start = time.monotonic()
        self._slots: list[cards.Slot] = []

    def report(self) -> dict[str, Any]:
        return {
            "studies": self.summaries,
            "saving_us": total_saving(self.summaries),
            "errors": {space: str(error) for space, error in self.errors.items()},
            "interrupted": self.interrupted,
        }

    def execute(self, spaces: Sequence[Path], replays: Sequence[Path] = ()) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._several = len(spaces) + len(replays) > 1
        self._device = "replay" if replays else choose_device(self.options)
        plans = [plan_sweep(read_replay(path), path) for path in replays]
        bindings = self._bind(spaces)
        with ExitStack() as self._cleanup, stopping_on_signals(self._stop):
            self._database: Database | None = None
            try:
                for plan in plans:
                    self._adopt(plan)
                for binding in bindings:
                    with self._apart(binding.task.space.name):
                        self._plan(binding)
                self._tune()
            except Interrupted:
                self.interrupted = True
            except AutotuneError as error:
                if not self._tunings:
                    raise
                self.errors.setdefault("" if self._several else self._tunings[0].plan.facts["space"], error)
            self.progress.end()
            self._summarise()

    def _bind(self, spaces: Sequence[Path]) -> list[Binding]:
        options, device = self.options, self._device
        if options.cards and device != "card":
            raise UsageError(f"--cards needs --device card, not {device}.")
        for flag in ("soak", "compile_ahead"):
            if getattr(options, flag) and device not in ("card", "sim"):
                raise UsageError(f"--{flag.replace('_', '-')} needs a card or the simulator, not {device}.")
        project = Project.load(options.model_repo)
        bindings = []
        for path in spaces:
            with self._apart(path.stem):
                bindings.append(bind(path, device, options, project))
        if options.device == "auto" and bindings:
            self.progress.say(
                f"Device: {device}" + (", since this host has no card." if device == "estimate" else ".")
            )
        return bindings

    def _plan(self, binding: Binding) -> None:
        options, runners = self.options, []
        if self._device != "estimate":
            self._open_database()  # a bad --db is reported before the device takes its time to open
            self._slots = self._slots or take_slots(self._device, options.cards, self._cleanup)
            rules = supervision(options, self._stop, self.progress)
            runners = [DeviceRunner(binding.job, slot, rules) for slot in self._slots]
            self.progress.say(f"Opening the {self._device} device. ttnn's output goes to {runners[0].log}.")
        with ExitStack() as opened:
            for runner in runners:
                opened.callback(runner.rest)
            self._adopt(plan_space(binding, options, runners))
            if not self._several:
                self._cleanup.push(opened.pop_all())

    def _open_database(self) -> Database:
        if self._database is None:
            self._database = Database(self.options.db, self._stop, self.progress.say)
            self._cleanup.callback(self._database.close)
            self._presence = Presence(self._database)
            self._cleanup.callback(self._presence.close)
        return self._database

    def _adopt(self, plan: Plan) -> None:
        tuning = Tuning(plan, self.options, self._open_database(), self._presence, self.progress, self._stop)
        self._cleanup.callback(tuning.rest)
        self._tunings.append(tuning)
        tried = len(tuning.ledger.trials)
        resumed = f", {tried:,} tried already" if tried else ""
        self.progress.say(f"Study {tuning.store.name}: {plan.listed:,} valid configs{resumed}.")
        if tuning.budget and tuning.budget <= tried < tuning.exhausted_at:
            self.progress.say(f"--trials is the study's total: pass more than {tried} to search on.")
        for note in plan.notes:
            self.progress.say(f"Warning: {note}")

    def _tune(self) -> None:
        options, live = self.options, list(self._tunings)
        on_card = self._device == "card"
        seconds = options.time or (NIGHT_SECONDS if on_card and not options.trials else math.inf)
        end = self._start + seconds
        for_finals = min(FINALS_SHARE * seconds, FINALS_SECONDS * len(live)) if on_card else 0.0
        search_end = end - for_finals
        turn = (
            (search_end - time.monotonic()) / (TURNS_PER_STUDY * len(live) or 1)
            if self._several
            else math.inf
        )
        spent = dict.fromkeys(live, 0.0)
        before = {tuning: len(tuning.ledger.trials) for tuning in live}
        while waiting := [t for t in live if not t.done and (not spent[t] or time.monotonic() < search_end)]:
            # Each study has a first turn, so that there is something to weigh.
            tuning = next((t for t in waiting if not spent[t]), None) or max(
                waiting,
                key=lambda t: standing(t, spent[t] / max(1, len(t.ledger.trials) - before[t])).promise,
            )
            started = time.monotonic()
            with self._turn(tuning, live):
                total = min(tuning.budget or tuning.exhausted_at, tuning.exhausted_at)
                self.progress.begin(tuning.plan, total, search_end)
                tuning.search(min(search_end, started + turn))
            spent[tuning] += time.monotonic() - started
        self.progress.end()
        for index, tuning in enumerate(finishing := list(live)):
            with self._turn(tuning, live):
                tuning.conclude(time.monotonic() + (end - time.monotonic()) / (len(finishing) - index))

    @contextmanager
    def _turn(self, tuning: Tuning, live: list[Tuning]) -> Iterator[None]:
        """A study's use of the device. One that fails leaves `live`."""
        space = tuning.plan.facts["space"]
        try:
            with self._apart(space):
                yield
        finally:
            if self._several:
                tuning.rest()
        if space in self.errors:
            live.remove(tuning)

    @contextmanager
    def _apart(self, space: str) -> Iterator[None]:
        """Among several spaces, one that fails does not stop the others."""
        try:
            yield
        except AutotuneError as error:
            if not self._several or isinstance(error, ENDS_THE_RUN):
                raise
            self.errors[space] = error
            self.progress.say(f"{space} failed, and the others go on: {error}")

    def _summarise(self) -> None:
        for tuning in self._tunings:
            assert self._database is not None
            try:
                results = self._database.read(lambda c, t=tuning: StudyResults.read(c, t.store.id))  # type: ignore[misc]
            except (AutotuneError, Interrupted):
                return  # the database is gone, which is on record as the run's error
            self.results.append(results)
            by_hand = tuning.ledger.by_hand.id if tuning.ledger.by_hand else None
            self.summaries.append(
                summarise(results, tuning.plan.listed, tuning.plan.notes, by_hand, tuning.soaked)
            )


def standing(tuning: Tuning, cost: float = 1.0) -> Standing:
    facts = tuning.plan.facts
    trials = sorted(tuning.ledger.trials.values(), key=lambda trial: trial.number)
    times = [trial.score_us if trial.status == "ok" and trial.ranked else None for trial in trials]
    return Standing(facts["calls"], facts.get("roofline_us"), times, cost)


def take_slots(device: str, wanted: Sequence[int], cleanup: ExitStack) -> list[cards.Slot]:
    try:
        slots = cards.take_cards(wanted) if device == "card" else [cards.take_folder(device)]
    except OSError as error:
        raise AutotuneError(f"Cannot lock the {device} device: {error}") from None
    for slot in slots:
        cleanup.callback(slot.release)
    return slots


def supervision(options: Options, stop: threading.Event, progress: Progress) -> Supervision:
    limits = (
        options.compile_timeout,
        options.run_timeout,
        options.reset,
        options.cache_limit,
        options.min_free_disk,
    )
    return Supervision(stop, progress.say, *limits)


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal set `stop`, so that the run ends in good order."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
