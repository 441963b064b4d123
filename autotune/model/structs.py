"""Reads ttnn's objects from their text. `repr` and the profiler print them alike."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from autotune.hardware import MAX_GRID_SIDE
from autotune.space.memory import spell_sharded

MAX_DEPTH = 6
_WORDS = {"std::nullopt": None, "nullopt": None, "none": None, "true": True, "false": False}
_PAIR = re.compile(r"(\d{1,4})-(\d{1,4})|\(x=(\d{1,4})[;,] ?y=(\d{1,4})\)")
_NUMBER = re.compile(r"-?\d{1,20}(\.\d*)?(e[+-]?\d{1,2})?", re.ASCII)
_STRUCT = re.compile(r"(?:ttnn\.)?(\w+)(?:<[\w ,;]*>)?\((.*)\)", re.DOTALL)
_SHARD = re.compile(r"\bshard_spec=ShardSpec[({]grid=(.*?)shape=[{\[](\d{1,9})[;,] ?(\d{1,9})[}\]]")


def parse(text: str, grid_x: int, depth: int = 0) -> Any:
    """Structs become dicts with a `class`, enums their names and memory configs their strings.

    >>> parse("Config(grid=(x=11;y=10);mode=Mode::FAST;extra=std::nullopt;sizes={1; 2})", 11)
    {'class': 'Config', 'grid': (11, 10), 'mode': 'FAST', 'sizes': [1, 2]}
    """
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if number := _NUMBER.fullmatch(text):
        return float(text) if any(number.groups()) else int(text)
    if pair := _PAIR.fullmatch(text):
        return tuple(int(side) for side in pair.groups() if side)
    if word := re.fullmatch(r"\w+(?:::|\.)(\w+)|'(\w*)'", text):
        return word[1] or word[2]
    if text.startswith("MemoryConfig("):
        return memory_string(text, grid_x)
    if depth < MAX_DEPTH and (struct := _STRUCT.fullmatch(text)):
        members = (item.partition("=") for item in _items(struct[2]))
        values = {name.strip(): parse(value, grid_x, depth + 1) for name, _, value in members}
        return {"class": struct[1], **{name: value for name, value in values.items() if value is not None}}
    if re.fullmatch(r"[{\[][\d\s.;,e+-]*[}\]]", text):
        return [parse(item, grid_x, MAX_DEPTH) for item in _items(text[1:-1])]
    return text


def memory_string(text: str, grid_x: int) -> str:
    """Of a memory config, or of a profile's `DEV_0_L1_BLOCK_SHARDED`."""
    layout = re.search(r"(?:([A-Z]+)_SHARDED|INTERLEAVED)", text)
    buffer = re.search(r"DRAM|L1_SMALL|L1", text)
    if not layout or not buffer:
        return "unknown"
    if not layout[1]:
        return buffer[0].lower()
    kind = ("" if buffer[0] == "L1" else f"{buffer[0].lower()}-") + layout[1].lower()
    shard = _SHARD.search(text)
    if not shard or not (placed := cores(shard[1])):
        return kind
    column_major = "COL_MAJOR" in text[shard.end() :].partition("nd_shard_spec")[0]
    return spell_sharded(kind, placed, (int(shard[2]), int(shard[3])), column_major, grid_x)


def cores(text: str) -> set[tuple[int, int]]:
    """The cores of a core range set.

    >>> sorted(cores("{[0-0 - 1-0]; [(x=0;y=1) - (x=0;y=1)]}"))
    [(0, 0), (0, 1), (1, 0)]
    """
    numbers = [min(int(item), MAX_GRID_SIDE) for item in re.findall(r"\d{1,9}", text)]
    spans = zip(*[iter(numbers)] * 4, strict=False)
    return {(x, y) for x0, y0, x1, y1 in spans for x in range(x0, x1 + 1) for y in range(y0, y1 + 1)}


def _items(text: str) -> Iterator[str]:
    """Split at the commas and semicolons that are in no bracket."""
    depth = start = 0
    for mark in re.finditer(r"[(){}\[\];,]", text):
        depth += (mark[0] in "({[") - (mark[0] in ")}]")
        if mark[0] in ";," and not depth:
            yield text[start : mark.start()]
            start = mark.end()
    if text[start:].strip():
        yield text[start:]
