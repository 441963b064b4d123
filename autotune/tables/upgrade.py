"""Brings the entries of a table of format 1 or 2 to today's."""

from contextlib import suppress

from autotune.errors import UNREADABLE
from autotune.hardware import hardware
from autotune.ops import attention_space, layernorm_space, linear_space
from autotune.recipe import Data
from autotune.space.pool import Candidate
from autotune.space.rewrite import Rewrite
from autotune.space.task import Task
from autotune.store.migrations.converting import as_viewed, key_of, patterns_of, rewrite_of


def upgraded(old: Data) -> Data:
    facts, baseline = old["provenance"], old["baseline"]
    records = [record for record in old.get("call") or () if "accepted" not in record]
    entry = {
        **{name: value for name, value in old.items() if name != "call"},
        "patterns": patterns_of(records),
        "provenance": {**facts, **key_of(facts["problem"], facts.get("code"), records)},
        "releases": [facts["ttnn_version"]] if facts["ttnn_version"] else [],
    }
    for kind in ("drop_in", "kernel"):
        if choice := old[kind]:
            recipe, changes = choice["recipe"], choice.get("changes", ())
            is_baseline = recipe == baseline["recipe"] and not changes
            rewrite = Rewrite() if is_baseline else rewrite_of(recipe, changes, records)
            entry[kind] = {**choice, "rewrite": rewrite.as_data()}
    for kind in ("baseline", "drop_in", "kernel"):
        if entry[kind] and (view := as_viewed(entry[kind]["recipe"], records, facts["arch"], old["grid"])):
            task = Task(view.space(), hardware(facts["arch"], old["grid"]))
            config = task.complete(view.baseline)
            today = {"variant": config.variant, "config": config.params, "recipe": task.recipe(config)}
            entry[kind] = entry[kind] | today
    if old["drop_in"] and not records:
        with suppress(*UNREADABLE):  # Then it is looked up by its name alone.
            entry |= _from_fields(entry)
    return entry


def _from_fields(entry: Data) -> Data:
    """The patterns and the rewrite of an entry whose call was never recorded, if an op has its fields."""
    facts, choice = entry["provenance"], entry["drop_in"]
    baseline, config = (Candidate(item["variant"], item["config"]) for item in (entry["baseline"], choice))
    for builder in (linear_space, attention_space, layernorm_space):
        if builder().fields.keys() == facts["problem"].keys():
            task = Task(builder(**facts["problem"]), hardware(facts["arch"], entry["grid"]))
            if task.recipe(config) == choice["recipe"]:
                patterns = task.patterns(baseline, guessed=facts["baseline_source"] == "inferred")
                rewrite = task.rewrite(config, baseline).as_data()
                return {"patterns": patterns, "drop_in": {**choice, "rewrite": rewrite}}
    return {}
