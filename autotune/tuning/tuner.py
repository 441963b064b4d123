"""Tunes one study: puts its search, its finals and its report together."""

from __future__ import annotations

import math
from dataclasses import replace

from autotune.judge.results import StudyReport
from autotune.store.reading import read_figures
from autotune.tuning.baseline import BaselineRuns
from autotune.tuning.commands import as_run
from autotune.tuning.context import StudyContext
from autotune.tuning.finals import Finals
from autotune.tuning.loop import TrialLoop
from autotune.tuning.options import Options
from autotune.tuning.planning import StudyPlan
from autotune.tuning.resources import Resources
from autotune.tuning.trials import Trials

DEFAULT_TRIALS = {"estimate": 200, "replay": 200, "sim": 20}


class Tuner:
    """One study of a run. Use `loop` to search, then call `conclude` and `report`."""

    def __init__(self, plan: StudyPlan, options: Options, resources: Resources) -> None:
        plan.facts = replace(plan.facts, last_run=as_run(plan.facts.last_run, options))
        context = self._context = StudyContext(plan, options, resources)
        self.plan, self.store, self.trials = plan, context.store, Trials(context)
        baseline = BaselineRuns(context, self.trials)
        self._finals = Finals(context, self.trials, baseline)
        unlisted = self.trials.count_unlisted()
        self._exhausted_at = len(plan.pool) + unlisted  # the study's count of trials once all are tried
        budget = options.trials or self._default_budget(unlisted)
        self.loop = TrialLoop(context, self.trials, baseline, budget, done=options.finals)

    @property
    def expected_trials(self) -> int:
        """The study's count of trials at the end of its search, if the time lasts."""
        return min(self.loop.budget or self._exhausted_at, self._exhausted_at)

    def introduce(self) -> None:
        """Say which study this is, and what the user should know before it runs."""
        plan, options, say = self.plan, self._context.options, self._context.progress.say
        tried, budget = len(self.trials), self.loop.budget
        resumed = f", {tried:,} tried already" if tried else ""
        say(f"Study {self.store.study.name}: {plan.listed:,} valid configs{resumed}.")
        if budget and budget <= tried < self._exhausted_at and not options.finals:
            say(f"--trials is the study's total: pass more than {tried} to search on.")
        if options.drop_in and not plan.drop_in[: plan.listed].any():
            plan.notes.append(
                f"No config of {plan.facts.space} is a drop-in, so --drop-in leaves none to try."
            )
        for note in plan.notes:
            say(f"Warning: {note}")

    def conclude(self, deadline: float) -> None:
        """The finals, and any soak that was asked for. Past winners are tried for them, however late."""
        if untried := self.trials.count_untried_past_winners():
            self.loop.search_on_one(math.inf, untried)
        self._context.runners.on_one(lambda state: self._finals.hold(state, deadline))

    def report(self, state: str) -> StudyReport:
        """Leave the study in this state, and read what it has found."""
        self.store.set_state(state)
        results, by_hand = self.store.results(), self.trials.by_hand
        shown = [trial.id for trial in (results.baseline, *results.winners.trials, by_hand) if trial]
        return StudyReport(
            results,
            valid_configs=self.plan.listed,
            refused=self.loop.refused,
            notes=self.plan.notes,
            by_hand_id=by_hand.id if by_hand else None,
            soaked=self._finals.soaked,
            figures=self._context.database.read(lambda connection: read_figures(connection, shown)),
        )

    def _default_budget(self, unlisted: int) -> int | None:
        """Trials outside a narrowed pool do not use up the default."""
        options, device = self._context.options, self.plan.facts.device
        # The simulator measures no time, so a search there has nothing to settle on.
        ends_by_itself = options.time is not None or (options.until_settled and device != "sim")
        if ends_by_itself or device not in DEFAULT_TRIALS:
            return None
        return DEFAULT_TRIALS[device] + unlisted
