"""The memory strings of a family's fields: resolved for a tensor, and read from ttnn's memory configs."""

from __future__ import annotations

from dataclasses import replace

from autotune.hardware import TILE, TILE_BYTES, Hardware
from autotune.space.call import Recipe, shards_of, word
from autotune.space.memory import Memory, memory, spell_sharded
from autotune.space.params import divisors

L1 = Memory("l1")
SHARDINGS = ("block", "width", "height")


def resolve(text: str, rows: int, columns: int, hw: Hardware) -> Memory:
    """A layout in the one spelling that compares equal. A bare kind splits evenly over most cores."""
    kind = text.strip().lower()
    if kind == "block":
        text = f"block:{largest_divisor(columns, hw.grid_x)}x{largest_divisor(rows, hw.grid_y)}"
    elif kind in SHARDINGS:
        text = f"{kind}:{largest_divisor(columns if kind == 'width' else rows, hw.cores)}"
    layout = memory(text)
    if not layout.sharded:
        return layout
    height, width = layout.shard_tiles(rows, columns)
    if layout.rectangle is None:
        layout = replace(layout, rectangle=first_cores(layout.cores, hw.grid_x))
    return replace(layout, shard=(height * TILE, width * TILE))


def largest_divisor(number: int, limit: int) -> int:
    return max(divisor for divisor in divisors(number) if divisor <= limit)


def first_cores(count: int, grid_x: int) -> tuple[int, int] | None:
    """The rectangle that a grid's first cores form, row by row, if they form one."""
    if count <= grid_x:
        return count, 1
    return None if count % grid_x else (grid_x, count // grid_x)


def layout_fault(field: str, layout: Memory, rows: int, columns: int, hw: Hardware) -> str | None:
    """Why a tensor of `rows` x `columns` tiles cannot lie so. `field` is the setting, as `name=value`."""
    if not layout.fits(hw):
        return f"{field} needs more cores than the {hw.grid} grid has."
    if layout.sharded:
        height, width = layout.shard_tiles(rows, columns)
        least_height, least_width = replace(layout, shard=None).shard_tiles(rows, columns)
        if height < least_height or width < least_width:
            return f"the shards of {field} do not cover the tensor."
    return None


def l1_bytes(layout: Memory, rows: int, columns: int, dtype: str, hw: Hardware) -> int:
    """What a tensor of `rows` x `columns` tiles takes from each core."""
    return layout.l1_tiles(rows, columns, hw) * TILE_BYTES[dtype]


def spell(layout: Memory) -> str:
    """The memory string of a resolved layout."""
    if not layout.shard:
        return layout.kind
    cores = "x".join(map(str, layout.rectangle or [layout.cores]))
    return f"{layout.kind}:{cores}:{layout.shard[0]}x{layout.shard[1]}{':col' if layout.column_major else ''}"


def memory_string(config: Recipe, hw: Hardware) -> str:
    """A bare kind if the config does not give the shards. What no field expresses, `memory` refuses."""
    if "args" not in config:
        return word(config).partition("_")[0].lower()
    if len(config["args"]) != 3:
        return "n-dimensional shards"
    layout, buffer = (word(item).lower() for item in config["args"][:2])
    kind = layout.removesuffix("_sharded")
    kind = kind if buffer == "l1" else f"{buffer}-{kind}"
    if shards := shards_of(config):
        return spell_sharded(kind, set(shards.cores), shards.shape, shards.column_major, hw.grid_x)
    return kind
