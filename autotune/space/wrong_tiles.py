"""Says where in an output the wrong elements are: in which tiles, and on which cores."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from autotune.hardware import TILE, ceil_div
from autotune.lazy import torch, ttnn
from autotune.lookup import describe
from autotune.space.memory import Memory
from autotune.words import plural

LISTED = 6
Pair = tuple[int, int]


@dataclass(frozen=True)
class CoreMap:
    """How a tiled tensor is spread over cores. `cores[row][column]` holds that shard."""

    height: int  # of a shard, in tiles
    width: int
    cores: Sequence[Sequence[Pair]]

    def core_of(self, tile: Pair) -> Pair:
        return self.cores[tile[0] // self.height][tile[1] // self.width]


def core_map_of(tensor: Any) -> CoreMap | None:
    """A device tensor's shards, if it is tiled and they are in L1."""
    place = Memory.of(describe(tensor.memory_config()))
    if not place.shard or place.buffer != "l1" or tensor.layout != ttnn.TILE_LAYOUT:
        return None
    if any(side % TILE for side in place.shard):
        return None
    grid, by_rows = tensor.memory_config().shard_spec.grid, not place.column_major
    cores = [(core.x, core.y) for core in ttnn.corerange_to_cores(grid, None, by_rows)]
    if place.kind == "block":
        across = len({x if by_rows else y for x, y in cores})
    else:
        across = len(cores) if place.kind == "width" else 1
    rows = [cores[start : start + across] for start in range(0, len(cores), across)]
    return CoreMap(*place.shard_tiles(), rows)


def locate(wrong: ArrayLike, shards: CoreMap | None = None) -> str:
    """The tiles in which `wrong` is true. Rows of tiles count on through the leading dimensions.

    >>> wrong = torch.zeros(64, 128, dtype=torch.bool)
    >>> wrong[40, 70] = True
    >>> locate(wrong, CoreMap(1, 2, [[(0, 0), (1, 0)], [(0, 1), (1, 1)]]))
    'tile (row, column) (1, 2), on core (x, y) (1, 1)'
    """
    mask = torch.as_tensor(wrong)
    if not mask.any():
        return ""
    hit = _by_tile(mask)
    if hit.all():
        return "every tile"
    tiles = [(row, column) for row, column in hit.nonzero().tolist()]
    if len(tiles) <= LISTED:
        text = f"{plural(len(tiles), 'tile')} (row, column) {_listed(tiles)}"
    else:
        rows, columns = (_spans(side) for side in zip(*tiles, strict=True))
        text = f"{len(tiles):,} of {hit.numel():,} tiles, in rows {rows} and columns {columns}"
    if shards is None:
        return text
    cores = sorted({shards.core_of(tile) for tile in tiles})
    return f"{text}, on {plural(len(cores), 'core')} (x, y) {_listed(cores)}"


def _by_tile(wrong: torch.Tensor) -> torch.Tensor:
    height, width = (1, 1, *wrong.shape)[-2:]
    padded = torch.nn.functional.pad(wrong.reshape(-1, height, width), (0, -width % TILE, 0, -height % TILE))
    return padded.reshape(-1, TILE, ceil_div(width, TILE), TILE).any(3).any(1)


def _spans(numbers: Iterable[int]) -> str:
    """
    >>> _spans([7, 0, 1, 2, 1])
    '0-2, 7'
    """
    present = set(numbers)
    starts = sorted(number for number in present if number - 1 not in present)
    ends = sorted(number for number in present if number + 1 not in present)
    return _listed([a if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True)])


def _listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
    return ", ".join(map(str, items[:LISTED])) + more
