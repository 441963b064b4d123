"""The requests that a worker answers about the space that it has loaded."""

import gc
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from autotune.device.failures import as_outcome, gist
from autotune.device.worker.execution import Execution, Fixture
from autotune.device.worker.tensors import DeviceInputs
from autotune.errors import UsageError
from autotune.lazy import ttnn
from autotune.space.comparing import Checker, digest
from autotune.space.gates import ERROR_FLOOR, ERRORS, Cause, Figures, Limits, Outcome, Rejected
from autotune.space.inputs import PADDING_SETS, dirty_padding, input_sets
from autotune.space.loader import blame
from autotune.space.pool import Candidate

Work = Callable[[Execution], Outcome | None]  # without an outcome, it passes unless it raises
SLACK = 1.5  # a baseline copes with padding that makes its errors at most this many times larger

# The set-ups of `normal` and `outlier` stay alive for the traces, and in this order never share L1 with a
# third. Padding comes after `normal`, so that it is not blamed for a config that is wrong without it.
LAST_SETS = ("normal", *PADDING_SETS, "outlier")
UNTRACED_SHARE = 0.1  # of a soak's time, and of its calls beyond `UNTRACED_CALLS`
UNTRACED_CALLS = 1000


def scout(baseline: Execution, limits: Limits) -> None:
    """Tell the fixture which activations the baseline follows, and add the padding that it ignores."""
    fixture = baseline.fixture
    for name in PADDING_SETS:
        fixture.inputs.remove(name)
    results = baseline.run("normal")
    fixture.activations = _most(fixture.inputs.activations, baseline.follows)
    try:
        clean = fixture.checker.figures("normal", results)
    except Rejected:
        return  # a baseline that gives NaN says nothing about padding
    fixture.checker.baseline = dict.fromkeys(PADDING_SETS, results)
    for name in PADDING_SETS:
        _add_padded_set(baseline, name, clean, limits)


def _add_padded_set(baseline: Execution, name: str, clean: Sequence[Figures], limits: Limits) -> None:
    """Add the set with dirty padding in as many inputs as the baseline copes with, if there are any."""
    fixture = baseline.fixture
    dirt = dirty_padding(name, fixture.inputs.sets["normal"], fixture.inputs.activations)

    def upload(keys: Sequence[str]) -> None:
        fixture.inputs.add_padded(name, {key: dirt[key] for key in keys})
        fixture.checker.references[name] = fixture.references(name)

    def copes(keys: Sequence[str]) -> bool:
        try:
            upload(keys)
        except TypeError:  # this ttnn cannot set a tensor's padding
            return False
        try:
            dirty = fixture.checker.figures(name, baseline.run(name))
        except Rejected:
            return False
        newly_failing = limits.breach(dirty) and not limits.breach(clean)
        return not newly_failing and all(map(_as_right, dirty, clean))

    if keys := _most(list(dirt), copes):
        upload(keys)
    else:
        fixture.inputs.remove(name)


def _as_right(dirty: Figures, clean: Figures) -> bool:
    if clean.pcc is None:
        return not dirty.differing
    return all(getattr(dirty, error) <= SLACK * max(getattr(clean, error), ERROR_FLOOR) for error in ERRORS)


def _most(keys: Sequence[str], holds: Callable[[Sequence[str]], bool]) -> list[str]:
    """All the keys if `holds` is true of them, or else those that can be added in turn while it is."""
    if not keys or holds(keys):
        return list(keys)
    kept: list[str] = []
    for key in keys:
        if len(kept) + 1 < len(keys) and holds([*kept, key]):
            kept.append(key)
    return kept


class LoadedSpace(Fixture):
    """One space on an open device. Dropping it frees all that it put there."""

    def prepare(self) -> None:
        """Upload the inputs and compute the references."""
        self.stage("check")
        task, job = self.task, self.job
        with blame(task.space.path):
            sets = input_sets(task.space, task.problem, job.real_inputs)
            try:
                self.inputs = DeviceInputs(self.device, sets, task.hw, job.reserve_l1)
            except RuntimeError as error:
                raise UsageError(f"Cannot upload the inputs of {task.space.name}: {gist(error)}") from error
            checked = sets if job.device != "mock" else ()
            self.checker = Checker({name: self.references(name) for name in checked})
            self.baseline, self.layouts, self.activations = None, (), ()
        gc.freeze()  # keeps the collection after each trial quick

    def anchor(self, baseline: Candidate, limits: Limits, whole: bool) -> Outcome:
        """Run the baseline, accurate or not, and keep its outputs. Without `whole`, skip its traces."""

        def run(execution: Execution) -> Outcome:
            scout(Execution(self, baseline), limits)
            gc.collect()
            for name in self._set_names():
                execution.run(name)
            self.checker.baseline, self.layouts = execution.results, execution.layouts
            figures = [item for name in execution.results for item in execution.figures(name)]
            outcome = Outcome(figures=figures, digest=digest(execution.results))
            last = self._trace(execution, outcome, None) if whole else outcome
            if not limits.breach(figures):
                return last
            # A wrong result may come from memory that is not the call's, so its bits need not repeat.
            return replace(outcome if last.failure == "unstable" else last, digest="")

        self.baseline = baseline
        while True:  # again whenever the baseline turns out to overwrite another input
            writable = set(self.inputs.writable)
            outcome = self._attempt(baseline, run, anchoring=True)
            if self.inputs.writable == writable:
                return outcome

    def forgo_baseline(self) -> None:
        """In place of `anchor`, where the baseline stops the simulator."""
        self.checker.forgo_baseline()

    def screen(self, candidate: Candidate) -> Outcome:
        return self._attempt(candidate, Execution.screen, checked=())

    def evaluate(self, candidate: Candidate, limits: Limits, best_us: float | None) -> Outcome:
        """A trial: put a config through the gates, and time it if it passes."""

        def run(execution: Execution) -> Outcome:
            execution.screen()
            outcome = self._gate(execution, limits)
            return outcome if limits.breach(outcome.figures) else self._trace(execution, outcome, best_us)

        return self._attempt(candidate, run)

    def sample(self, candidate: Candidate) -> Outcome:
        """One more independent timing, from set-up to release."""

        def run(execution: Execution) -> Outcome:
            execution.run("normal")
            execution.run("normal")  # the first may have compiled, and so says nothing of a call's length
            return execution.time(None)

        return self._attempt(candidate, run, checked=["normal"])

    def probe(self, name: str, candidate: Candidate) -> Outcome:
        """Time a probe with this config. The outcome is not `complete` if the probe skips the config."""

        def run(execution: Execution) -> Outcome:
            self.stage("set-up")
            self.inputs.load("normal")
            config = execution.config.replace(variant=candidate.variant)
            call = self.task.space.probes[name](self.device, self.inputs.given("normal"), config)
            if call is None:
                return Outcome()
            self.run_own_check(call)
            for stage in ("compile", "run"):
                self.stage(stage)
                start = time.perf_counter()
                call()
                ttnn.synchronize_device(self.device)
            seconds = time.perf_counter() - start
            self.stage("time")
            return self.time_call(call, seconds, None)

        outcome = self._attempt(candidate, run, checked=())
        if outcome.failure != "hang":
            self.inputs.restore(damaged=True)  # a probe is not gated, and may do as it likes with them
        return outcome

    def soak(self, candidate: Candidate, limits: Limits, calls: int, seconds: float) -> Outcome:
        """Put a config through the gates, and then check so many calls, or as many as `seconds` allow."""

        def run(execution: Execution) -> Outcome:
            outcome = self._gate(execution, limits)
            if limits.breach(outcome.figures):
                return outcome
            execution.check_trace(calls, seconds * (1 - UNTRACED_SHARE))
            untraced = max(min(calls, UNTRACED_CALLS), int(calls * UNTRACED_SHARE))
            execution.check_untraced(untraced, seconds * UNTRACED_SHARE)
            execution.check_own()
            execution.check_activations()
            return replace(outcome, complete=True)

        return self._attempt(candidate, run)

    def compile(self, candidate: Candidate) -> Outcome:
        return self._attempt(candidate, Execution.compile, checked=())

    def _set_names(self) -> list[str]:
        sets = self.inputs.sets
        return [name for name in sets if name not in LAST_SETS] + [name for name in LAST_SETS if name in sets]

    def _gate(self, execution: Execution, limits: Limits) -> Outcome:
        """One call on each input set, up to the first that breaks a limit."""
        figures: list[Figures] = []
        for name in self._set_names():
            execution.run(name)
            figures += execution.figures(name)
            if limits.breach(figures):
                break
        return Outcome(figures=figures, digest=digest(execution.results))

    def _trace(self, execution: Execution, outcome: Outcome, best_us: float | None) -> Outcome:
        """The checks that take more calls, and the timing."""
        try:
            execution.check_trace(self.repeats.checked_calls * self.repeats.checked_replays)
            execution.check_own()
            if not execution.is_baseline:
                execution.check_activations()
            ending = execution.time(best_us)
        except Exception as error:
            ending = as_outcome(error)
        return replace(ending, figures=outcome.figures, digest=outcome.digest)

    def _attempt(
        self, candidate: Candidate, run: Work, checked: Iterable[str] | None = None, anchoring: bool = False
    ) -> Outcome:
        """Errors become values, and the device is left as it was found.

        Afterwards the input sets in `checked`, by default all, must be intact. What the baseline
        overwrites while `anchoring`, the model does not need, so it becomes writable.
        """
        inputs, execution = self.inputs, Execution(self, candidate)
        try:
            outcome = run(execution) or Outcome()
        except Exception as error:
            outcome = as_outcome(error)
        outcome = replace(outcome, calls=execution.checked_calls)
        del execution
        if outcome.failure == "hang":
            return outcome
        self.stage("run")
        gc.collect()
        ttnn.synchronize_device(self.device)
        self.device.clear_program_cache()
        self.stage("check")
        damage = self.damage(inputs.sets if checked is None else checked)
        freed = inputs.freed()
        if damage and anchoring and not freed:
            inputs.writable.update(inputs.overwritten(inputs.sets))
        inputs.restore(damaged=bool(damage))
        # Damage explains wrong results, and the errors that come from using a freed tensor.
        if damage and (freed or outcome.failure in (None, "unstable", "inaccurate")):
            cause = Cause.FREED_INPUT if freed else None
            return replace(outcome, failure="unstable", reason=damage, cause=cause)
        return outcome
