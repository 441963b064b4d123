"""`Memory`: where a tensor lives, read from ttnn's memory config or from a short string that fits a field.

`dram` and `l1` are interleaved. `KIND:CORES[:SHARD][:col]` is sharded in L1: KIND is `block`, `width`
or `height`; CORES is a rectangle from the origin (`10x6`) or a count that fills the grid row by row
(`8`); SHARD is a shard's height x width in elements, by default an even split in whole tiles; `col`
is column-major orientation.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import TILE, TILE_BYTES, Hardware, ceil_div, tiles
from autotune.recipe import Data, Recipe, build, call, const, source, word
from autotune.space.params import largest_divisor

Core = tuple[int, int]
SHARDINGS = ("block", "width", "height")
_SHARDED = re.compile(r"(block|width|height):([1-9]\d*)(?:x([1-9]\d*))?(?::([1-9]\d*)x([1-9]\d*))?(:col)?")


@dataclass(frozen=True)
class Memory:
    """`kind` is a sharding or an interleaved buffer. A sharding with no `cores` leaves its shards to an op.

    Its string is one that `memory` refuses if that cannot express it.
    """

    kind: str
    rectangle: Core | None = None
    cores: int = 0
    shard: tuple[int, int] | None = None  # in elements
    column_major: bool = False
    buffer: str = "l1"  # that holds the shards
    scattered: tuple[Core, ...] = ()  # the cores, unless they are a rectangle or the first of the grid

    @classmethod
    def of(cls, config: Recipe, grid_x: int = 0) -> Memory:
        """What the recipe of a `ttnn.MemoryConfig` says, on a grid so wide."""
        if "ttnn" in config and "args" not in config:
            return cls(word(config).removesuffix("_MEMORY_CONFIG").lower())
        if len(config.get("args", ())) != 3:  # as with n-dimensional shards
            return cls(" ".join(source(config).split()))
        layout, buffer, spec = config["args"]
        kind, buffer = word(layout).removesuffix("_SHARDED").lower(), word(buffer).lower()
        if not spec:
            return cls(buffer) if kind == "interleaved" else cls(kind, buffer=buffer)
        cores, (height, width), orientation = spec["args"]
        turned = word(orientation) == "COL_MAJOR"
        shards = cls(kind, shard=(height, width), column_major=turned, buffer=buffer)
        return shards.on(set(cores_of(cores)), grid_x)

    def on(self, cores: Collection[Core], grid_x: int) -> Memory:
        """The same shards on these cores."""
        width, height = (max(core[axis] for core in cores) + 1 for axis in (0, 1))
        if len(cores) == width * height:
            return replace(self, rectangle=(width, height), cores=len(cores))
        are_first = width == grid_x and all(y * width + x < len(cores) for x, y in cores)
        return replace(self, cores=len(cores), scattered=() if are_first else tuple(sorted(cores)))

    def __str__(self) -> str:
        kind = self.kind if self.buffer == "l1" else f"{self.buffer}-{self.kind}"
        if not self.shard:
            return kind
        cores = "x".join(map(str, self.rectangle or [self.cores]))
        if self.scattered:
            cores = f"({' '.join(f'{x}-{y}' for x, y in self.scattered)})"
        return f"{kind}:{cores}:{self.shard[0]}x{self.shard[1]}{':col' if self.column_major else ''}"

    @property
    def sharded(self) -> bool:
        return self.cores > 0

    def shard_tiles(self, rows: int = 0, columns: int = 0) -> tuple[int, int]:
        """A shard's height and width, for a tensor of `rows` x `columns`, all in tiles."""
        if self.shard:
            return tiles(self.shard[0]), tiles(self.shard[1])
        if self.kind == "block" and self.rectangle:
            across, down = self.rectangle[::-1] if self.column_major else self.rectangle
        else:
            across, down = (self.cores, 1) if self.kind == "width" else (1, self.cores)
        return ceil_div(rows, down), ceil_div(columns, across)

    def l1_bytes(self, rows: int, columns: int, dtype: str, hw: Hardware) -> int:
        """What such a tensor takes from each core's L1."""
        if self.sharded and self.buffer == "l1":
            return math.prod(self.shard_tiles(rows, columns)) * TILE_BYTES[dtype]
        return ceil_div(rows * columns, hw.cores) * TILE_BYTES[dtype] if self.kind == "l1" else 0

    def fits(self, hw: Hardware) -> bool:
        """Whether the chip has the cores."""
        return hw.has_grid(*self.rectangle or (1, 1)) and self.cores <= hw.cores

    def fault(self, field: str, rows: int, columns: int, hw: Hardware) -> str | None:
        """Why a tensor of `rows` x `columns` tiles cannot lie so. `field` is the setting, as `name=value`."""
        if not self.fits(hw):
            return f"{field} needs more cores than the {hw.grid} grid has."
        if self.sharded:
            height, width = self.shard_tiles(rows, columns)
            least_height, least_width = replace(self, shard=None).shard_tiles(rows, columns)
            if height < least_height or width < least_width:
                return f"the shards of {field} do not cover the tensor."
        return None

    def recipe(self, grid_x: int) -> Data:
        """Of the `ttnn.MemoryConfig`, on a grid so wide. A sharded layout must give its `shard`."""
        if not self.sharded:
            return interleaved(self.kind)
        assert self.shard and not self.scattered
        width, height = self.rectangle or (grid_x, self.cores // grid_x)
        spans = [(0, 0, width - 1, height - 1)] if height else []
        if rest := self.cores - width * height:
            spans.append((0, height, rest - 1, height))
        spec = shard_spec(core_range_set(spans), self.shard, self.column_major)
        return sharded(self.kind, self.buffer, spec)

    def build(self, device: Any, shape: Sequence[int]) -> Any:
        """The `ttnn.MemoryConfig` for a tiled tensor of this shape."""
        if not self.sharded:
            return build(interleaved(self.kind))
        *batch, rows, columns = (1, *shape)
        height, width = self.shard_tiles(math.prod(batch) * tiles(rows), tiles(columns))
        whole = replace(self, shard=(height * TILE, width * TILE))
        grid_x = self.rectangle[0] if self.rectangle else device.compute_with_storage_grid_size().x
        return build(whole.recipe(grid_x))


L1 = Memory("l1")


@functools.lru_cache(maxsize=1024)
def memory(text: str) -> Memory:
    """Parse a memory string."""
    cleaned = text.strip().lower()
    if cleaned in ("dram", "l1"):
        return Memory(cleaned)
    match = _SHARDED.fullmatch(cleaned)
    if not match or (match[1] == "block" and not match[3]):
        raise UsageError(f"{text!r} is no memory layout. Try dram, l1, block:10x6, width:8 or height:4x2.")
    kind, x, y, height, width, column_major = match.groups()
    rectangle = (int(x), int(y)) if y else None
    shard = (int(height), int(width)) if height else None
    return Memory(kind, rectangle, int(x) * int(y or 1), shard, bool(column_major))


def resolve(text: str, rows: int, columns: int, hw: Hardware) -> Memory:
    """A string's layout in the one form that compares equal. A bare kind splits evenly over most cores."""
    kind = text.strip().lower()
    if kind == "block":
        text = f"block:{largest_divisor(columns, hw.grid_x)}x{largest_divisor(rows, hw.grid_y)}"
    elif kind in SHARDINGS:
        text = f"{kind}:{largest_divisor(columns if kind == 'width' else rows, hw.cores)}"
    layout = memory(text)
    if not layout.sharded:
        return layout
    height, width = layout.shard_tiles(rows, columns)
    rectangle = layout.rectangle or first_cores(layout.cores, hw.grid_x)
    return replace(layout, rectangle=rectangle, shard=(height * TILE, width * TILE))


def first_cores(count: int, grid_x: int) -> Core | None:
    """The rectangle that a grid's first cores form, row by row, if they form one."""
    if count <= grid_x:
        return count, 1
    return None if count % grid_x else (grid_x, count // grid_x)


def memory_config(place: str | Data, device: Any, shape: Sequence[int]) -> Any:
    """The `ttnn.MemoryConfig` for a memory string, or for a recipe of one."""
    return memory(place).build(device, shape) if isinstance(place, str) else build(place)


def interleaved(buffer: str) -> Data:
    """The recipe of an interleaved memory config, as `lookup.describe` spells it."""
    if (name := buffer.upper()) in ("DRAM", "L1"):
        return const(f"{name}_MEMORY_CONFIG")
    return call("MemoryConfig", const("TensorMemoryLayout.INTERLEAVED"), const(f"BufferType.{name}"), None)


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


def cores_of(core_range_set: Recipe) -> Iterator[Core]:
    for span in core_range_set["args"][0]:
        (left, top), (right, bottom) = (corner["args"] for corner in span["args"])
        yield from ((x, y) for x in range(left, right + 1) for y in range(top, bottom + 1))
