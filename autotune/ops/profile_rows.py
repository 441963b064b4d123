"""What the ops share in turning a row of a profile into the call that made it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from autotune.hardware import TILE
from autotune.recipe import call
from autotune.space.call import DRAM, Call, Untunable
from autotune.space.memory import SHARDINGS, Memory

_COMMON = {"output_dtype": "dtype", "output_mem_config": "memory_config"}


def as_call(row: Call, function: str, tensors: Sequence[str], renamed: Mapping[str, str] = {}) -> Call:
    """The row with its tensors and attributes under the names of the function's arguments."""
    names = {**_COMMON, **renamed}
    keywords = {names.get(name, name): value for name, value in row.keywords.items()}
    if keywords.get("output_tile") == call("Tile", [TILE, TILE], False):
        del keywords["output_tile"]
    roles = {str(index): name for index, name in enumerate(tensors)}
    operands = {roles.get(index, f"input {index}"): tensor for index, tensor in row.tensors.items()}
    outputs = row.outputs
    if Memory.of(
        keywords.get("memory_config", DRAM)
    ).sharded:  # Only the attributes say how the result is sharded.
        outputs = (replace(outputs[0], memory=keywords["memory_config"]), *outputs[1:])
    return Call(function, operands, keywords, outputs)


def keeping(recorded: Call, *keywords: str) -> Call:
    """The call with only these of its keywords, and its compute config."""
    names = (*keywords, recorded.compute_keyword)
    return replace(
        recorded, keywords={name: item for name, item in recorded.keywords.items() if name in names}
    )


def taking(recorded: Call, *keywords: str) -> Call:
    """The call of a function with these keywords. Any other attribute that is set spoils it."""
    names = (*keywords, "memory_config", recorded.compute_keyword)
    given = recorded.keywords.items()
    known = {
        name if name in names else f"attribute {name}": item for name, item in given if item or name in names
    }
    return replace(recorded, keywords=known)


def sharded_as_result(recorded: Call) -> Call:
    """For an op that writes the shards that it reads, which a row gives only for the result."""
    (name, x), written = next(iter(recorded.tensors.items())), recorded.outputs[0]
    if written.place().sharded and x.place() == Memory(written.place().kind, buffer=written.place().buffer):
        return replace(recorded, tensors={**recorded.tensors, name: replace(x, memory=written.memory)})
    return recorded


def require_whole(recorded: Call) -> None:
    """Raise unless a row says enough for its call to be made again."""
    for name, tensor in recorded.tensors.items():
        if name.startswith("input "):
            raise Untunable(f"the profile does not say what its {name} is")
        if tensor.place().kind in SHARDINGS and not tensor.place().sharded:
            raise Untunable(f"the input is sharded, and the profile lacks the shards of {name}")
    for name, value in recorded.keywords.items():
        if name.startswith("attribute "):
            raise Untunable(f"no keyword is known for its {name}")
        members = value.get("kwargs", {}).values() if isinstance(value, dict) else ()
        if any(isinstance(item, str) for item in (value, *members)):
            raise Untunable(f"its {name} could not be read")
