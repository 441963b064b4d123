"""An op of one's own: on how many cores should `ttnn.relu` run?

autotune discover --ops examples/own_op.py --out found -- python my_model.py
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from autotune import Call, Op, tiles
from autotune.recipe import call


def tile_count(recorded: Call) -> int:
    return tiles(recorded.tensors["input_tensor"].size // 32)


def knobs(recorded: Call, hw: Any) -> dict[str, Any]:
    return {"cores": [count for count in range(1, hw.grid_x + 1) if tile_count(recorded) % count == 0]}


def patch(recorded: Call, params: Mapping[str, Any]) -> dict[str, Any]:
    row = call("CoreRange", call("CoreCoord", 0, 0), call("CoreCoord", params["cores"] - 1, 0))
    return {"sub_core_grids": call("CoreRangeSet", [row])}


def estimate(recorded: Call, params: Mapping[str, Any]) -> float:
    """A guess, which only orders the search: each core costs a little to start, and each tile to do."""
    cores = params.get("cores", tile_count(recorded))  # ttnn gives each tile a core of its own
    return 0.5 * cores + 0.1 * tile_count(recorded) / cores


relu = Op(("relu",), knobs, patch, lambda recorded, inputs: inputs["input_tensor"].relu(), estimate=estimate)
