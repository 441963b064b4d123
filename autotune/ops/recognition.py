"""Finds the family whose fields express a model's call, and ties a family's space to its calls."""

from __future__ import annotations

import functools
import importlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from autotune.errors import UsageError
from autotune.hardware import Hardware, hardware
from autotune.lookup import misfits, plain
from autotune.ops.call_spaces import record_of
from autotune.ops.family import Described, Family, Reading, patched
from autotune.ops.fields import FieldValues, values_of
from autotune.ops.reading import readable
from autotune.recipe import Data
from autotune.space.call import Call, Untunable, worst_padding
from autotune.space.declare import Baseline, Space
from autotune.space.inputs import Input
from autotune.space.memory import memory
from autotune.space.params import Config, OneOf, Value
from autotune.space.rules import ask
from autotune.space.task import Task

# These ask for a result, and the fields are read from the result that ttnn gives.
_REQUESTS = ("memory_config", "dtype")


@dataclass(frozen=True)
class Recognised:
    """A model's call as a family's space. `fields` leaves out the rare ones that have their default."""

    family: Family
    hw: Hardware
    fields: Mapping[str, Value]
    baseline: Baseline
    recipe: Data  # the baseline's
    described: Described
    reading: Reading

    @property
    def identity(self) -> str:
        return json.dumps([self.fields, self.baseline.variant, self.baseline.params], sort_keys=True)

    def task(self, name: str) -> Task:
        """The space as its file builds it. Raises `UsageError` if that file would not load."""
        space = self.family.builder(**self.fields)
        space.path = Path(name)
        return Task(space, self.hw)

    def record(self, call: Call) -> Data:
        """What a table's entry holds of the call."""
        return record_of(call, from_recipe=self.described.from_recipe, fixed=self.described.fixed)


@functools.cache
def families() -> list[Family]:
    names = ("attention", "layernorm", "linear")
    return [importlib.import_module(f"autotune.ops.{name}.recognise").FAMILY for name in names]


def family_of(function: str) -> Family | None:
    return next((family for family in families() if function in family.functions), None)


def recognise(family: Family, call: Call, hw: Hardware) -> Recognised:
    """Raises `UsageError` unless the fields that are read from the call describe that very call again."""
    call = readable(call)
    reading = family.read(call, hw)
    _require_valid(family, reading.fields)
    baseline = family.baseline_from(reading.config, reading.fields, hw)
    problem = Config(**values_of(family.fields, reading.fields), hw=hw)
    recipe = family.recipe(baseline.variant, problem.replace(problem=problem, **baseline.params))
    described = family.describe(vars(problem), recipe)
    _require_same(patched(call, dict.fromkeys(reading.left_out)), described, recipe)
    usual = values_of(family.fields, {})
    fields = {
        name: reading.fields[name]
        for name in family.fields
        if name in reading.fields and (name in family.shown or reading.fields[name] != usual[name])
    }
    return Recognised(family, hw, fields, baseline, recipe, described, reading)


def described_records(problem: FieldValues, hw: Hardware, baseline_recipe: Data) -> list[Data] | None:
    """What a table's entry holds in place of a recorded call, where a family's space was written by hand."""
    for family in families():
        if problem.keys() == family.fields.keys() and family.table in baseline_recipe:
            described = family.describe({**problem, "hw": hw}, baseline_recipe)
            record = record_of(
                described.call,
                accepted=described.accepted(baseline_recipe),
                from_recipe=described.from_recipe,
                fixed=described.fixed,
            )
            functions = (described.call.function, *described.synonyms)
            return [{**record, "key": {"function": function}} for function in functions]
    return None


def stands_for(space: Space, *calls: Call) -> None:
    """Tie a family's space to the model's calls, so that they are its key and it has their padding.

    A call counts only while the space's fields and baseline still describe it.
    """
    family = family_of(calls[0].function) if calls else None
    if family is None:
        raise UsageError("stands_for takes one or more calls of a matmul, an attention or a norm.")

    def calls_key(p: Config) -> list[Data] | None:
        fields = family.comparable({name: getattr(p, name) for name in space.fields}, p.hw)
        baseline, records = ask(space.hooks["baseline"], p), []
        for call in calls:
            try:
                found = recognise(family, call, p.hw)
            except UsageError:  # It does not suit another chip.
                continue
            if family.comparable(found.fields, p.hw) == fields and found.baseline == baseline:
                records.append(found.record(call))
        return records or None

    space.hooks["calls_key"] = calls_key
    space.hooks["recorded_call"] = lambda p: calls[0] if calls_key(p) else None
    paddings: dict[str, float] = {}
    for call in calls:
        if any(tensor.padding for tensor in call.tensors.values()):
            inputs = recognise(family, call, hardware(space.arch, space.grid)).described.inputs
            for name, argument in inputs.items():
                paddings[name] = worst_padding(paddings.get(name, 0.0), call.tensors[argument].padding)
    if paddings:
        space.inputs(_padded(space.hooks["inputs"], paddings))


def _padded(
    draw: Callable[..., dict[str, Input]], paddings: Mapping[str, float]
) -> Callable[[Config], dict[str, Input]]:
    def padded_inputs(p: Config) -> dict[str, Input]:
        return {name: replace(item, padding=paddings.get(name, 0.0)) for name, item in ask(draw, p).items()}

    return padded_inputs


def _require_valid(family: Family, fields: Mapping[str, Value]) -> None:
    for name, value in fields.items():
        declared = family.fields[name]
        try:
            if isinstance(declared, OneOf):
                declared.choices.index(value)
            elif name.endswith("_memory") and value != declared:
                memory(value)
        except (UsageError, ValueError):
            raise Untunable(f"no space has {name}={value}") from None


def _require_same(call: Call, described: Described, recipe: Data) -> None:
    accepted, arguments = described.accepted(recipe), plain(call.key["arguments"])
    for name, value in arguments.items():
        own = accepted.get(name, [None])[0]
        if isinstance(value, dict) and isinstance(own, dict):  # A profile leaves out some members.
            arguments[name] = {**own, **value}
    for name in misfits(accepted, arguments):
        if name in arguments and name not in _REQUESTS:
            raise Untunable(f"no field expresses its {name}" if name in accepted else f"it passes {name}")
    (own,) = described.call.outputs
    if any((result.dtype, result.layout) != (own.dtype, own.layout) for result in call.outputs[:1]):
        raise Untunable("no field expresses its result")
    if call.function not in (described.call.function, *described.synonyms):
        raise Untunable(f"a space would call ttnn.{described.call.function}, which may pick another config")
