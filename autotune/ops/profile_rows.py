"""Turns a row of a profile, and ttnn's objects as it prints them, into the call that made it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from autotune.hardware import MAX_GRID_SIDE, TILE
from autotune.recipe import Data, Recipe, call, const
from autotune.space.call import DRAM, Call, Untunable
from autotune.space.memory import SHARDINGS, Memory, core_range_set, interleaved, shard_spec, sharded

_COMMON = {"output_dtype": "dtype", "output_mem_config": "memory_config"}
MAX_DEPTH = 6
_WORDS = {"std::nullopt": None, "nullopt": None, "none": None, "true": True, "false": False, "": None}
_PAIR = re.compile(r"(\d{1,4})-(\d{1,4})|\(x=(\d{1,4})[;,] ?y=(\d{1,4})\)")
_NUMBER = re.compile(r"-?\d{1,20}(\.\d*)?(e[+-]?\d{1,2})?", re.ASCII)
_STRUCT = re.compile(r"(?:ttnn\.)?(\w+)(?:<[\w ,;]*>)?\((.*)\)", re.DOTALL)
_SHARD = re.compile(r"\bshard_spec=ShardSpec[({]grid=(.*?)shape=[{\[](\d{1,9})[;,] ?(\d{1,9})[}\]]")
_CLASS = re.compile(r"\w+Config|Core(Coord|Grid|Range|RangeSet)|ShardSpec|Tile|UnaryWithParam")
# Members that are printed as 0 or 1, and that ttnn takes only as booleans.
_FLAG = re.compile(r".*_(en|mode|acc|mcast|in0|in1|out)|fuse_batch|inplace|legacy_\w+|use_welford")


def as_call(row: Call, function: str, tensors: Sequence[str], renamed: Mapping[str, str] = {}) -> Call:
    """The row with its tensors and attributes under the names of the function's arguments."""
    names = {**_COMMON, **renamed}
    keywords = {names.get(name, name): value for name, value in row.keywords.items()}
    if keywords.get("output_tile") == call("Tile", [TILE, TILE], False):
        del keywords["output_tile"]
    roles = {str(index): name for index, name in enumerate(tensors)}
    operands = {roles.get(index, f"input {index}"): tensor for index, tensor in row.tensors.items()}
    outputs = row.outputs
    asked = keywords.get("memory_config", DRAM)
    if Memory.of(asked).sharded:  # Only the attributes say how the result is sharded.
        outputs = (replace(outputs[0], memory=asked), *outputs[1:])
    return Call(function, operands, keywords, outputs)


def keeping(recorded: Call, *keywords: str) -> Call:
    """The call with only these of its keywords, and its compute config."""
    return recorded.patched(dict.fromkeys(recorded.keywords.keys() - {*keywords, recorded.compute_keyword}))


def taking(recorded: Call, *keywords: str) -> Call:
    """The call of a function with these keywords. Any other attribute that is set spoils it."""
    known = keeping(recorded, *keywords, "memory_config")
    others = {name: item for name, item in recorded.keywords.items() if item and name not in known.keywords}
    return known.patched({f"attribute {name}": item for name, item in others.items()})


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
        if not _can_be_built(value):
            raise Untunable(f"its {name} could not be read")


def _can_be_built(value: Recipe) -> bool:
    """Whether it holds no text that `parse` left, and only classes that ttnn offers to Python."""
    if isinstance(value, list):
        return all(map(_can_be_built, value))
    if not isinstance(value, dict) or "args" not in value:
        return not isinstance(value, str)
    if value["ttnn"] == "UnaryWithParam" and not isinstance(value["args"][0], dict):
        return False
    parts = [*value["args"], *value["kwargs"].values()]
    return bool(_CLASS.fullmatch(value["ttnn"])) and _can_be_built(parts)


def parse(text: str, depth: int = 0) -> Recipe:
    """What cannot be read stays text.

    >>> from autotune.recipe import source
    >>> source(parse("Config(grid=(x=11;y=10);kind=Kind::FAST;extra=std::nullopt;sizes={1; 2})"))
    'ttnn.Config(grid=ttnn.CoreCoord(11, 10), kind=ttnn.Kind.FAST, sizes=[1, 2])'
    """
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if number := _NUMBER.fullmatch(text):
        return float(text) if any(number.groups()) else int(text)
    if pair := _PAIR.fullmatch(text):
        return call("CoreCoord", *(int(side) for side in pair.groups() if side))
    if constant := re.fullmatch(r"(\w+)(?:::|\.)(\w+)", text):
        return const(f"{constant[1]}.{constant[2]}")
    if text.startswith("MemoryConfig("):
        return memory_config(text)
    if text.startswith("{[") or text == "{}":
        return core_range_set(_spans(text))
    if depth < MAX_DEPTH and (struct := _STRUCT.fullmatch(text)):
        pairs = (item.partition("=") for item in _items(struct[2]))
        return _struct(struct[1], {name.strip(): parse(value, depth + 1) for name, _, value in pairs})
    if re.fullmatch(r"[{\[][\d\s.;,e+-]*[}\]]", text):
        return [parse(item, MAX_DEPTH) for item in _items(text[1:-1])]
    return text


def memory_config(text: str) -> Recipe:
    """Also of a profile's `DEV_0_L1_BLOCK_SHARDED`, which does not say what the shards are."""
    layout, buffer = re.search(r"[A-Z]+_SHARDED|INTERLEAVED", text), re.search(r"DRAM|L1_SMALL|L1", text)
    if not layout or not buffer:
        return {"unreadable": "MemoryConfig"}
    if layout[0] == "INTERLEAVED":
        return interleaved(buffer[0])
    spec, shard = None, _SHARD.search(text)
    if shard and (spans := _spans(shard[1])):
        column_major = "COL_MAJOR" in text[shard.end() :].partition("nd_shard_spec")[0]
        spec = shard_spec(core_range_set(spans), (int(shard[2]), int(shard[3])), column_major)
    return sharded(layout[0].removesuffix("_SHARDED"), buffer[0], spec)


def _spans(text: str) -> list[list[int]]:
    """Of any text that gives the corners of each range of cores in turn, as `{[0-0 - 1-0]; [0-1 - 0-1]}`."""
    numbers = [min(int(item), MAX_GRID_SIDE) for item in re.findall(r"\d{1,9}", text)]
    return [numbers[start : start + 4] for start in range(0, len(numbers) - 3, 4)]


def _struct(name: str, members: Data) -> Data:
    given = {key: value for key, value in members.items() if value is not None}
    given |= {key: bool(value) for key, value in given.items() if _FLAG.fullmatch(key) and value in (0, 1)}
    if name.endswith("UnaryWithParam"):  # Later releases wrap it, or call it `BasicUnaryWithParam`.
        numbers = given.get("params") or given.get("param")
        parameters = numbers if isinstance(numbers, list) else ()
        return given.get("base") or call("UnaryWithParam", given.get("op_type"), *parameters)
    if name == "Tile":
        return call(name, given.get("tile_shape"), False)
    if name.endswith("ComputeKernelConfig") and isinstance(given.get("math_fidelity"), str):
        given["math_fidelity"] = const(f"MathFidelity.{given['math_fidelity']}")
        name = "WormholeComputeKernelConfig"
    return call(name, **given)


def _items(text: str) -> Iterator[str]:
    """Split at the commas and semicolons that are in no bracket."""
    depth = start = 0
    for mark in re.finditer(r"[(){}\[\];,]", text):
        if mark[0] not in ";,":
            depth += 1 if mark[0] in "({[" else -1
        elif not depth:
            yield text[start : mark.start()]
            start = mark.end()
    if text[start:].strip():
        yield text[start:]
