"""What revision 0002 and table format 2 held of calls and configs, in today's records."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from autotune.errors import UNREADABLE
from autotune.hardware import hardware
from autotune.ops.call_spaces import op_of, read_view
from autotune.recipe import Data
from autotune.space.call import Call
from autotune.space.op import View
from autotune.space.params import Value
from autotune.space.rewrite import Pattern, Rewrite, pattern_of

# The fields by which a built-in op's problem is known.
BUILT_IN = ({"function", "call"}, {"activation_fused"}, {"used_dim"}, {"keep_sum"}, {"residual_memory"})
OTHER_PRECISION = "pass this compute config"


def key_of(problem: Mapping[str, Value], code: Data | None, records: Sequence[Data]) -> Data:
    """A built-in op's fingerprints cannot be taken again, and `dispatch` was a field as well as an option."""
    is_built_in = any(fields <= problem.keys() for fields in BUILT_IN)
    obsolete = {("dispatch", "worker"), ("dispatch", "eth")}
    return {
        "problem": dict(item for item in problem.items() if item not in obsolete),
        "code": None if is_built_in else code,
        "call": Call.from_key(records[0]["key"]).digest if records else None,
    }


def patterns_of(records: Sequence[Data]) -> list[Pattern]:
    calls = (replace(Call.from_key(item["key"]), positional=item["positional"]) for item in records)
    return [pattern_of(call) for call in calls]


def rewrite_of(recipe: Data, changes: Sequence[str], records: Sequence[Data]) -> Rewrite:
    """Of a config that is not the baseline."""
    keywords = recipe.get("keywords", {})
    if records and "from_recipe" in records[0]:
        parts = {name: recipe.get(part) for name, part in records[0]["from_recipe"].items()}
        keywords = {**parts, **records[0]["fixed"]}
    notes = [change for change in changes if change != OTHER_PRECISION]
    return Rewrite(keywords=keywords, other_precision=OTHER_PRECISION in changes, notes=notes)


def as_viewed(recipe: Data, records: Sequence[Data], arch: str, grid: str) -> View | None:
    """A config of general knobs, as the baseline of a view, if its call has one now and so other knobs."""
    if not (records and "keywords" in recipe):
        return None
    call, hw = Call.from_key(records[0]["key"]), hardware(arch, grid)
    with suppress(*UNREADABLE):
        read_view(op_of(call), call, hw)
        return read_view(op_of(call), call.patched(recipe["keywords"]), hw)
    return None
