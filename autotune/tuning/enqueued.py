"""Trials that a user gave to Optuna's `enqueue_trial`, on the study in our database."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from autotune.errors import UsageError, unknown
from autotune.search.distributions import distributions
from autotune.space.params import Value
from autotune.space.pool import Candidate
from autotune.space.task import Task
from autotune.store.mirror import Enqueued
from autotune.tuning.context import StudyContext
from autotune.tuning.picker import Picker
from autotune.tuning.plan import StudyPlan


def next_enqueued(context: StudyContext, picker: Picker) -> tuple[Candidate, Enqueued] | None:
    """The oldest that is a valid, untried config. Those before it fail in Optuna, with the reason."""
    store, plan = context.store, context.plan
    for enqueued in store.waiting():
        try:
            candidate = _config(plan, picker, enqueued.params)
            if (number := store.number_of(candidate)) is not None:
                raise UsageError(f"{candidate} is trial {number} already.")
        except UsageError as error:
            store.refuse(enqueued, str(error))
            context.progress.say(f"Enqueued trial {enqueued.number} fails: {error}")
            continue
        if plan.pool.find(candidate) is None:
            store.ranges = distributions(plan.pool.including([candidate]))
        return candidate, enqueued
    return None


def _config(plan: StudyPlan, picker: Picker, given: Mapping[str, object]) -> Candidate:
    """The search chooses the parameters that are left out. Raises `UsageError` if no valid config fits."""
    pool = plan.pool
    params: dict[str, Value] = {}
    for key, value in given.items():
        name = key.partition(" (")[0]  # Optuna shows a parameter whose choices grew as `name (2)`
        if name not in pool.names:
            raise unknown("parameter", name, pool.names)
        if not isinstance(value, Value):
            raise UsageError(f"{name} must be a number, a string or a boolean, not {value!r}.")
        params[name] = value
    if (matching := pool.where(**params)).any():
        return pool[picker.among(matching)]
    variants = [str(name) for name in pool.values[0]]
    if "variant" in params:
        if (variant := params.pop("variant")) not in variants:
            raise unknown("variant of this run:", variant, variants)
        variants = [str(variant)]
    if plan.today is None:
        raise UsageError("The sweep has no such config.")
    return _outside_the_pool(plan.today.task, variants, params)


def _outside_the_pool(task: Task, variants: list[str], params: Mapping[str, Value]) -> Candidate:
    """As with `--set`, any value is tried that the constraints allow."""
    owners = [name for name in variants if params.keys() <= task.variant(name).params.keys()]
    if not owners:
        raise UsageError(f"None of {', '.join(variants)} has all of the parameters {', '.join(params)}.")
    settings = {
        name: values
        for name, values in task.settings.items()
        if name in task.fields or any(name in task.variant(owner).params for owner in owners)
    }
    for name, value in params.items():
        if name not in task.fields:
            settings[name] = [value]
    pool, _ = replace(task, settings=settings).valid_configs(owners)
    # A field that is tuned keeps the values that the run gave it, since it is part of the problem.
    matching = pool.where(**{name: value for name, value in params.items() if name in task.fields})
    if not matching.any():
        raise UsageError(
            f"No valid config has these values of {', '.join(params.keys() & task.fields.keys())}."
        )
    return pool[int(matching.argmax())]
