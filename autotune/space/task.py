"""A space bound to one problem on one chip, with the user's `--set` and `--variant` applied."""

import functools
import json
import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotune.errors import UsageError, unknown
from autotune.hardware import Hardware
from autotune.recipe import Data
from autotune.space.call import Call
from autotune.space.declare import Baseline, Space, Variant
from autotune.space.loader import blame
from autotune.space.params import Config, Rule, Settings, Value, defaults_of, field_value, same_value, setting
from autotune.space.pool import Candidate, Mask, Pool, values_in
from autotune.space.rewrite import Pattern, Rewrite
from autotune.space.rules import ask, describe_rule, evaluate, list_variant, offered, rows_passing, steps_of

MOST_USUAL = 40  # values that a message lists


@dataclass
class Task:
    """`settings` maps fields and parameters to values; `modules` are the model's that were found."""

    space: Space
    hw: Hardware
    settings: Settings = field(default_factory=dict)
    modules: Sequence[str] = ()

    def __post_init__(self) -> None:
        space = self.space
        params = dict.fromkeys(name for variant in space.variants.values() for name in variant.params)
        self.fields = defaults_of(space.fields)
        self.chosen: dict[str, Sequence[object]] = {}
        for name, values in self.settings.items():
            if name in space.fields and len(values) == 1:
                self.fields[name] = field_value(name, values[0], space.fields[name])
            elif name in params:
                self.chosen[name] = values
            elif name in space.fields:
                raise UsageError(f"{name} is a field of the problem and takes one value.")
            else:
                raise unknown(f"field or parameter of {space.name}:", name, [*space.fields, *params])
        self.tuned = tuple(sorted(self.chosen.keys() & self.fields.keys()))
        self.problem = self.problem_with({})
        self.recorded_call: Call | None = self.ask("recorded_call")
        self.problem.recorded_call = self.recorded_call
        if fault := self.ask("check"):
            raise UsageError(f"{space.name}: {fault}")

    def problem_with(self, changed: Mapping[str, Value]) -> Config:
        fields = {**self.fields, **changed}
        problem = Config(**fields, hw=self.hw, tuned=self.tuned, modules=tuple(self.modules))
        problem.problem, problem.recorded_call = problem, None
        return problem

    def ask(self, hook: str) -> Any:
        """The result of one of the space's rules, or None if it has no such rule."""
        with blame(self.space.path):
            return ask(self.space.hooks[hook], self.problem) if hook in self.space.hooks else None

    def config(self, candidate: Candidate) -> Config:
        return self.problem.replace(**candidate.params)

    def variant(self, name: str) -> Variant:
        if name not in self.space.variants:
            raise unknown(f"variant of {self.space.name}:", name, self.space.variants)
        return self.space.variants[name]

    @property
    def call_digest(self) -> str | None:
        return self.recorded_call.digest if self.recorded_call else None

    @property
    def inferred(self) -> list[str]:
        """The fields that are guesses and that the user has not set."""
        return [name for name in self.space.inferred if name not in self.settings]

    def valid_configs(self, names: Collection[str]) -> tuple[Pool, dict[str, float]]:
        """These variants' valid configs, and for each that had to be sampled, the share that was kept."""
        listed = {name: list_variant(self.variant(name), self.problem, self.chosen) for name in names}
        pool = Pool.join([listing.table for listing in listed.values()])
        for parameter, wanted in self.chosen.items():
            having = [name for name in names if parameter in self.variant(name).params]
            if not having:
                raise UsageError(f"{parameter} is no parameter of the variants that run: {', '.join(names)}.")
            present = values_in(pool, parameter)
            for value in wanted:
                if not any(same_value(value, other) for other in present):
                    raise UsageError(self._why_missing(parameter, value, having, pool))
        if not len(pool):
            settings = f" with {self._chosen_words()}" if self.chosen else ""
            raise UsageError(
                f"{self.space.name} is empty: no config of {', '.join(names)} meets its constraints on "
                f"{self.hw.arch} {self.hw.grid}{settings}. {self._refusals(names, self.chosen)}"
            )
        return pool, {name: listing.share for name, listing in listed.items() if listing.share < 1}

    def _why_missing(self, parameter: str, value: object, variants: Sequence[str], pool: Pool) -> str:
        start = f"No valid config of {self.space.name} has {parameter}={value}"
        if alone := self._refusals(variants, {parameter: [value]}):
            plain = Pool.join([list_variant(self.variant(name), self.problem, {}).table for name in variants])
            usual = ", ".join(map(str, values_in(plain, parameter)[:MOST_USUAL])) or "none"
            return f"{start}. {alone} Usual values: {usual}."
        together = self._refusals(variants, {**self.chosen, parameter: [value]})
        empty = "" if len(pool) else " The search is empty."
        return f"{start} together with {self._chosen_words(without=parameter)}. {together}{empty}"

    def _refusals(self, variants: Iterable[str], chosen: Settings) -> str:
        """A sentence for each constraint that empties some of the variants, or "" if one has a config."""
        refused: dict[str, list[str]] = {}
        for name in variants:
            if not (reason := list_variant(self.variant(name), self.problem, chosen).refusal):
                return ""
            refused.setdefault(reason, []).append(name)
        return " ".join(f"In {', '.join(names)}, {reason}." for reason, names in refused.items())

    def _chosen_words(self, without: str = "") -> str:
        return " ".join(setting(name, values) for name, values in self.chosen.items() if name != without)

    def complete(self, baseline: Baseline) -> Candidate:
        """The baseline as a config. One that is given whole need not satisfy our constraints."""
        variant = self.variant(baseline.variant)
        given = {name: self.fields[name] for name in self.tuned if name in variant.params}
        given.update(baseline.params)
        for name in given.keys() - variant.params.keys():
            raise unknown(f"parameter of the baseline {variant.name}:", name, variant.params)
        if all(name in given or name in self.fields for name in variant.params):
            return Candidate(variant.name, {name: given[name] for name in variant.params if name in given})
        table = list_variant(variant, self.problem, {name: [value] for name, value in given.items()}).table
        if not len(table):
            wanted = Candidate(variant.name, given)
            raise UsageError(f"{self.space.name} has no valid baseline {wanted} here.")
        return table[0]

    def declared_baseline(self, runnable: Sequence[str]) -> Baseline:
        """What the space declares, or else the first config of its first variant that can run."""
        return self.ask("baseline") or Baseline(runnable[0], source="inferred")

    def estimate(self, candidate: Candidate) -> float | None:
        rule = self.variant(candidate.variant).estimate
        if rule is None:
            return None
        with blame(self.space.path):
            latency = float(ask(rule, self.config(candidate)))
        if not 0 < latency < math.inf:
            raise UsageError(f"The estimate of {candidate} is {latency}; it must be a positive time.")
        return latency

    def recipe(self, candidate: Candidate) -> Data:
        return self._stored_form(self.variant(candidate.variant).recipe, candidate)

    def patterns(self, baseline: Candidate, guessed: bool) -> list[Pattern]:
        """The model's calls that this is the space of, if an op knows them. The baseline may be `guessed`."""
        keywords = self.variant(baseline.variant).keywords
        if not (keywords and "patterns" in self.space.hooks and self._replaceable(baseline)):
            return []
        with blame(self.space.path):
            found = self.space.hooks["patterns"](self.problem, self._stored_form(keywords, baseline))
        guesses = {"guessed": ["program_config", "config"]} if guessed else {}
        return json.loads(json.dumps([pattern | guesses for pattern in found]))

    def _stored_form(self, rule: Rule | None, candidate: Candidate) -> Data:
        with blame(self.space.path):
            return json.loads(json.dumps(ask(rule, self.config(candidate)))) if rule else {}

    def broken_constraint(self, candidate: Candidate) -> str | None:
        """Why today's space refuses the config, or None. `--set` and sampling have no say in it."""
        if not (variant := self.space.variants.get(candidate.variant)):
            return f"{self.space.name} has no variant {candidate.variant}"
        if strange := [name for name in candidate.params if name not in variant.params]:
            return f"{variant.name} has no parameter {strange[0]}"
        config = self.problem.replace()
        for step in steps_of(variant):
            if not isinstance(step, str):
                try:
                    if not ask(step, config):
                        return f"{describe_rule(step)} refuses it"
                except Exception as error:
                    return f"{describe_rule(step)} raised {type(error).__name__}: {error}"
            elif step in candidate.params:
                setattr(config, step, candidate.params[step])
            elif step not in vars(self.problem) and offered(variant, step, config):
                return f"it lacks the parameter {step}"
        return None

    def unlisted(self, candidate: Candidate) -> list[str]:
        """The parameters whose values today's lists do not offer, even on request."""
        variant, params, config = self.variant(candidate.variant), candidate.params, self.problem.replace()
        found = [name for name in params if name not in variant.params]
        for name in [name for name in variant.params if name in params]:
            if params[name] not in offered(variant, name, config):
                found.append(name)
            setattr(config, name, params[name])
        return found

    def rewrite(self, candidate: Candidate, baseline: Candidate) -> Rewrite:
        """What the model must change to run this instead of the baseline."""
        if candidate == baseline:
            return Rewrite()
        variant, found = self.variant(candidate.variant), self._declared(candidate)
        if found.drop_in and not self._declares_all(variant):
            replaced = {} if variant.view else self._replaceable(baseline)
            found = Rewrite.between(replaced, self.recipe(candidate), variant.name)
        return replace(found, keywords=self._stored_form(variant.keywords, candidate))

    def drop_in(self, pool: Pool, baseline: Candidate | None = None, any_precision: bool = False) -> Mask:
        """The rows that are drop-ins, or would be at `any_precision`. The default baseline is the space's."""
        baseline = baseline or self.complete(self.declared_baseline(list(self.space.variants)))
        replaced = self._replaceable(baseline)

        def declares_none(declared: Rewrite | str | Iterable[str] | None) -> bool:
            rewrite = Rewrite.declared(declared)
            served = rewrite.automatic if self._declares_all(variant) else rewrite.sets_only_keywords
            return served and (any_precision or rewrite.drop_in)

        def implies_none(recipe: Data) -> bool:
            return declares_none(Rewrite.between(replaced, recipe, variant.name))

        mask = np.zeros(len(pool), bool)
        for variant in self.space.variants.values():
            if variant.view or not (variant.recipe and replaced):
                continue
            rows = pool.where(variant=variant.name)
            if variant.changes:
                changes = _or_else(variant.changes, "its rule raised")
                rows[rows.copy()] = rows_passing(changes, pool.subset(rows), self.problem, declares_none)
            if not self._declares_all(variant):
                recipe = _or_else(variant.recipe, {})
                rows[rows.copy()] = rows_passing(recipe, pool.subset(rows), self.problem, implies_none)
            mask |= rows
        if (row := pool.find(baseline)) is not None:
            mask[row] = True
        return mask

    def numerics(self, pool: Pool) -> NDArray[np.intp]:
        """A number for each row, equal where equal bits are expected, and -1 where nothing is declared."""
        groups = np.full(len(pool), -1)
        number: dict[Hashable, int] = {}
        for variant in self.space.variants.values():
            if variant.numerics:
                rows = pool.where(variant=variant.name)
                results, group = evaluate(variant.numerics, pool.subset(rows), self.problem)
                numbers = [number.setdefault(key, len(number)) for key in results]
                groups[rows] = np.array(numbers, np.intp)[group]
        return groups

    def _declared(self, candidate: Candidate) -> Rewrite:
        variant = self.variant(candidate.variant)
        with blame(self.space.path):
            found = Rewrite.declared(variant.changes and ask(variant.changes, self.config(candidate)))
        return found if self._declares_all(variant) else found.left_to_the_model()

    def _declares_all(self, variant: Variant) -> bool:
        """Whether an op rewrites a recorded call. Fields alone say too little of a call to move tensors."""
        return bool(self.recorded_call and variant.keywords and variant.changes)

    def _replaceable(self, baseline: Candidate) -> Data:
        """The baseline's recipe, or nothing if the baseline is more than a call with a config."""
        return self.recipe(baseline) if self.recorded_call or self._declared(baseline).drop_in else {}

    @cached_property
    def entry(self) -> str:
        """The key in the exported tables."""
        return str(self.ask("entry") or self.space.name)


def _or_else(rule: Rule, fallback: object) -> Rule:
    """A rule that raises for one config costs that config its trial, and no more."""

    @functools.wraps(rule)
    def guarded(*values: object) -> object:
        try:
            return rule(*values)
        except Exception:
            return fallback

    return guarded
