"""Refuses a `--set` or a `--variant` that no config meets, and names the constraint that is to blame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from autotune.errors import UsageError
from autotune.space.declare import Variant
from autotune.space.listing import list_variant, refusal
from autotune.space.params import Config, Settings
from autotune.space.pool import Pool, values_in
from autotune.space.values import same_value

MOST_USUAL = 40  # values that a message lists


@dataclass(frozen=True)
class Narrowing:
    """The `variants` that are to run, and the values that were `chosen` for their parameters."""

    space_name: str
    variants: Sequence[Variant]
    problem: Config
    chosen: Settings

    def require_met_by(self, pool: Pool) -> None:
        """Each chosen value must be in some config of the pool, and the pool must have a config."""
        names = ", ".join(variant.name for variant in self.variants)
        for name, wanted in self.chosen.items():
            if not self._having(name):
                raise UsageError(f"{name} is no parameter of the variants that run: {names}.")
            present = values_in(pool, name)
            for value in wanted:
                if not any(same_value(value, other) for other in present):
                    raise UsageError(self._why_missing(name, value, pool))
        if not len(pool):
            hw, settings = self.problem.hw, f" with {self._words()}" if self.chosen else ""
            raise UsageError(
                f"{self.space_name} is empty: no config of {names} meets its constraints on "
                f"{hw.arch} {hw.grid}{settings}. {self._refusals(self.variants, self.chosen)}"
            )

    def _why_missing(self, name: str, value: object, pool: Pool) -> str:
        variants, start = self._having(name), f"No valid config of {self.space_name} has {name}={value}"
        if alone := self._refusals(variants, {name: [value]}):
            plain = Pool.join([list_variant(variant, self.problem, {})[0] for variant in variants])
            usual = ", ".join(map(str, values_in(plain, name)[:MOST_USUAL])) or "none"
            return f"{start}. {alone} Usual values: {usual}."
        together = self._refusals(variants, {**self.chosen, name: [value]})
        empty = "" if len(pool) else " The search is empty."
        return f"{start} together with {self._words(without=name)}. {together}{empty}"

    def _having(self, parameter: str) -> list[Variant]:
        return [variant for variant in self.variants if parameter in variant.params]

    def _refusals(self, variants: Sequence[Variant], chosen: Settings) -> str:
        """A sentence for each constraint that empties some of the variants, or "" if one has a config."""
        refused: dict[str, list[str]] = {}
        for variant in variants:
            reason = refusal(variant, self.problem, chosen)
            if not reason:
                return ""
            refused.setdefault(reason, []).append(variant.name)
        return " ".join(f"In {', '.join(names)}, {reason}." for reason, names in refused.items())

    def _words(self, without: str = "") -> str:
        return " ".join(
            f"{name}={','.join(map(str, values))}" for name, values in self.chosen.items() if name != without
        )
