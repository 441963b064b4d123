"""Fills and updates of a key-value cache, paged or not. Their only knobs are their compute config."""

from __future__ import annotations

import math
from dataclasses import replace

from autotune.hardware import TILE
from autotune.lazy import torch
from autotune.ops import compute
from autotune.ops.running import rounds_coarsely
from autotune.space.call import Call
from autotune.space.op import Tensors

FILL = "experimental.paged_fill_cache"
PAGED = ("experimental.paged_update_cache", "experimental.paged_fused_update_cache")
PLAIN = ("update_cache", "kv_cache.update_cache_for_token_")
# Each cache's name, and that of what is written to it.
WRITTEN = {"cache": "input", **{f"cache_tensor{n}": f"input_tensor{n}" for n in ("", "1", "2")}}
# With these, no reference is known.
_RARE = ("block_size", "num_kv_heads", "cache_position_modulo", "valid_seq_len_tensor", "mesh_coords")


def inputs(recorded: Call) -> Tensors:
    """A long cache holds small values, or they would hide a wrong row."""
    return {
        name: torch.randn(cache.shape) * min(1, recorded.tensor(WRITTEN[name]).size / cache.size) ** 0.5
        for name, cache in recorded.tensors.items()
        if name in WRITTEN
    }


def reference(recorded: Call, tensors: Tensors) -> list[torch.Tensor] | None:
    given = {**recorded.keywords, **tensors}
    if given.keys() & _RARE or rounds_coarsely(recorded):
        return None
    return [
        _written(recorded, given, tensors[name], tensors[new])
        for name, new in WRITTEN.items()
        if name in tensors
    ]


def _written(recorded: Call, given: Tensors, cache: torch.Tensor, new: torch.Tensor) -> torch.Tensor:
    """The cache after the call. It has NaN wherever any value is right."""
    users, positions, rows = _writes(recorded, given, cache, new)
    wanted = positions >= 0  # ttnn leaves out a user at the position -1, and likewise a page.
    if "page_table" in given:
        users = given["page_table"].long()[users, positions // cache.shape[2]]
        positions, wanted = positions % cache.shape[2], wanted & (users >= 0)
    places, result = (users[wanted], positions[wanted]), cache.transpose(1, 2).clone()
    result[places] = rows[wanted]
    writers = torch.zeros(result.shape[:2]).index_put_(places, torch.tensor(1.0), accumulate=True)
    result[writers > 1] = math.nan
    return result.transpose(1, 2)


def _writes(
    recorded: Call, given: Tensors, cache: torch.Tensor, new: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """For each row that is written: its user, its position, and its heads x channels."""
    if recorded.function == FILL:  # It writes whole tiles, with their padding.
        new = torch.nn.functional.pad(new, (0, 0, 0, -new.shape[2] % TILE), value=math.nan)
        users = torch.as_tensor(given.get("batch_idx_tensor", given.get("batch_idx", 0))).long().flatten()
        users, positions = torch.cartesian_prod(users[: len(new)], torch.arange(new.shape[2])).T
        return users, positions, new.transpose(1, 2).flatten(0, 1)
    if recorded.function in PLAIN:
        users, position = torch.arange(len(cache)), given.get("update_idx", given.get("update_index"))
        return (
            users,
            torch.full_like(users, position),
            new[0].transpose(0, 1)[users + given.get("batch_offset", 0)],
        )
    users = torch.arange(new.shape[1])
    positions = torch.as_tensor(given.get("update_idxs_tensor", given.get("update_idxs"))).long().flatten()
    return users * (not given.get("share_cache")), positions[users], new[0, :, : cache.shape[1]]


OP = replace(
    compute.OP,
    functions=(FILL, *PAGED, *PLAIN),
    reference=reference,
    inputs=inputs,
    activations=tuple(WRITTEN.values()),
)
