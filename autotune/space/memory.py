"""Where a tensor lives, as a short string that fits a problem field.

`dram` and `l1` are interleaved. `KIND:CORES[:SHARD][:col]` is sharded in L1: KIND is `block`, `width`
or `height`; CORES is a rectangle from the origin (`10x6`) or a count that fills the grid row by row
(`8`); SHARD is a shard's height x width in elements, by default an even split in whole tiles; `col`
is column-major orientation.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import TILE, Hardware, ceil_div, tiles
from autotune.lazy import ttnn
from autotune.recipe import Data, build, call, const

_SHARDED = re.compile(r"(block|width|height):([1-9]\d*)(?:x([1-9]\d*))?(?::([1-9]\d*)x([1-9]\d*))?(:col)?")


@dataclass(frozen=True)
class Memory:
    kind: str
    rectangle: tuple[int, int] | None = None
    cores: int = 0
    shard: tuple[int, int] | None = None
    column_major: bool = False

    @property
    def sharded(self) -> bool:
        return self.cores > 0

    def shard_tiles(self, rows: int, columns: int) -> tuple[int, int]:
        """A shard's height and width, for a tensor of `rows` x `columns`, all in tiles."""
        if self.shard:
            return tiles(self.shard[0]), tiles(self.shard[1])
        if self.kind == "block" and self.rectangle:
            across, down = self.rectangle[::-1] if self.column_major else self.rectangle
        else:
            across, down = (self.cores, 1) if self.kind == "width" else (1, self.cores)
        return ceil_div(rows, down), ceil_div(columns, across)

    def l1_tiles(self, rows: int, columns: int, hw: Hardware) -> int:
        """The tiles that such a tensor takes from each core's L1."""
        if self.sharded:
            return math.prod(self.shard_tiles(rows, columns))
        return ceil_div(rows * columns, hw.cores) if self.kind == "l1" else 0

    def fits(self, hw: Hardware) -> bool:
        """Whether the chip has the cores."""
        x, y = self.rectangle or (1, 1)
        return x <= hw.grid_x and y <= hw.grid_y and self.cores <= hw.cores

    def recipe(self, grid_x: int) -> Data:
        """Of the `ttnn.MemoryConfig`, on a grid so wide. A sharded layout must give its `shard`."""
        if not self.sharded:
            return interleaved(self.kind)
        assert self.shard
        width, height = self.rectangle or (grid_x, self.cores // grid_x)
        rest = self.cores - width * height
        spans = [(0, 0, width - 1, height - 1)] if height else []
        if rest:
            spans.append((0, height, rest - 1, height))
        return sharded(self.kind, "l1", shard_spec(core_range_set(spans), self.shard, self.column_major))

    def build(self, device: Any, shape: Sequence[int]) -> Any:
        """The `ttnn.MemoryConfig` for a tiled tensor of this shape."""
        if not self.sharded:
            return build(interleaved(self.kind))
        *batch, rows, columns = (1, *shape)
        height, width = self.shard_tiles(math.prod(batch) * tiles(rows), tiles(columns))
        whole = replace(self, shard=(height * TILE, width * TILE))
        grid_x = self.rectangle[0] if self.rectangle else device.compute_with_storage_grid_size().x
        return build(whole.recipe(grid_x))


def interleaved(buffer: str) -> Data:
    """The recipe of an interleaved memory config, as `lookup.describe` spells it."""
    if buffer.upper() in ("DRAM", "L1"):
        return const(f"{buffer.upper()}_MEMORY_CONFIG")
    return call(
        "MemoryConfig", const("TensorMemoryLayout.INTERLEAVED"), const(f"BufferType.{buffer.upper()}"), None
    )


def sharded(kind: str, buffer: str = "l1", spec: Data | None = None) -> Data:
    """The recipe of a sharded memory config. Without `spec`, it leaves the shards to the op."""
    layout = const(f"TensorMemoryLayout.{kind.upper()}_SHARDED")
    return call("MemoryConfig", layout, const(f"BufferType.{buffer.upper()}"), spec)


def shard_spec(cores: Data, shape: tuple[int, int], column_major: bool) -> Data:
    orientation = const(f"ShardOrientation.{'COL' if column_major else 'ROW'}_MAJOR")
    return call("ShardSpec", cores, list(shape), orientation)


def core_range_set(spans: Iterable[Sequence[int]]) -> Data:
    """Of rectangles, each given as its left, top, right and bottom."""
    ranges = [call("CoreRange", call("CoreCoord", *span[:2]), call("CoreCoord", *span[2:])) for span in spans]
    return call("CoreRangeSet", ranges)


@functools.lru_cache(maxsize=1024)
def memory(text: str) -> Memory:
    """Parse a memory string."""
    cleaned = text.strip().lower()
    if cleaned in ("dram", "l1"):
        return Memory(cleaned)
    match = _SHARDED.fullmatch(cleaned)
    if not match or (match[1] == "block" and not match[3]):
        raise UsageError(
            f"{text!r} is no memory layout. Examples: dram, l1, block:10x6, width:8, height:4x2."
        )
    kind, x, y, height, width, column_major = match.groups()
    rectangle = (int(x), int(y)) if y else None
    shard = (int(height), int(width)) if height else None
    return Memory(kind, rectangle, int(x) * int(y or 1), shard, bool(column_major))


def memory_config(place: str | Data, device: Any, shape: Sequence[int]) -> Any:
    """The `ttnn.MemoryConfig` for a memory string, or for a recipe of one."""
    return memory(place).build(device, shape) if isinstance(place, str) else build(place)


def describe(config: Any, grid_x: int) -> str:
    """The string for a `ttnn.MemoryConfig`; equal strings mean equal layouts.

    A layout that `memory` cannot express gets a string that it refuses.
    """
    buffer = config.buffer_type.name.lower()
    if not config.is_sharded():
        return str(buffer)
    spec = config.shard_spec
    if spec is None:
        return str(config)
    cores = {
        (x, y)
        for span in spec.grid.ranges()
        for x in range(span.start.x, span.end.x + 1)
        for y in range(span.start.y, span.end.y + 1)
    }
    kind = config.memory_layout.name.lower().removesuffix("_sharded")
    kind = kind if buffer == "l1" else f"{buffer}-{kind}"
    return spell_sharded(kind, cores, spec.shape, spec.orientation == ttnn.ShardOrientation.COL_MAJOR, grid_x)


def spell_sharded(
    kind: str, cores: set[tuple[int, int]], shard: Sequence[int], column_major: bool, grid_x: int
) -> str:
    width, height = (max(core[axis] for core in cores) + 1 for axis in (0, 1))
    if len(cores) == width * height:
        placed = f"{width}x{height}"
    elif cores == {(index % grid_x, index // grid_x) for index in range(len(cores))}:
        placed = str(len(cores))
    else:
        placed = f"({' '.join(f'{x}-{y}' for x, y in sorted(cores))})"
    return f"{kind}:{placed}:{shard[0]}x{shard[1]}{':col' if column_major else ''}"
