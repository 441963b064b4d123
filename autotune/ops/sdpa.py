"""Scaled dot-product attention: prefill, chunked prefill, decode and paged decode, with grouped heads.

A prefill that the fields of `attention_space` express gets that space instead.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, Hardware, ceil_div, tiles
from autotune.lazy import torch
from autotune.ops.rows import as_call, taking
from autotune.recipe import call
from autotune.space.call import GRID, Call, Recipe, Untunable
from autotune.space.inputs import Input, Output
from autotune.space.op import Knobs, Op, Params, Tensors
from autotune.space.params import Value

PREFILL = "transformer.scaled_dot_product_attention"
DECODE = f"{PREFILL}_decode"
PAGED = "transformer.paged_scaled_dot_product_attention_decode"
CHUNKED = "transformer.chunked_scaled_dot_product_attention"
Q, K, V = (f"input_tensor_{name}" for name in "qkv")
PAGES, POSITION, START = "page_table_tensor", "cur_pos_tensor", "chunk_start_idx_tensor"
HIDDEN = -1e4  # what a mask adds to a key that it hides
CHUNKS = (32, 64, 128, 256, 512)
# What the reference leaves to the device.
_RARE = (
    "attention_sink",
    "cu_window_seqlens",
    "paged_cache_geometry",
    "cache_position_modulo",
    "share_cache",
)


def summary(recorded: Call) -> dict[str, Value]:
    op = {PREFILL: "sdpa", DECODE: "sdpa_decode"}.get(recorded.function, recorded.name)
    if not {Q, K} <= recorded.tensors.keys():
        return {"op": op}
    batch, heads, q_len, head_dim = (1, 1, 1, 1, *recorded.tensors[Q].shape)[-4:]
    if _decodes(recorded):
        batch, heads, q_len = heads, q_len, 1
    sizes = {"batch": batch, "heads": heads, "q_len": q_len, "k_len": _keys(recorded), "head_dim": head_dim}
    return {"op": op, **sizes}


def knobs(recorded: Call, hw: Hardware) -> Knobs:
    own = recorded.members("program_config")
    grids = [tuple(own[GRID]["args"])] if own else []
    if "sub_core_grids" not in own:
        grids += [(hw.grid_x, hw.grid_y), (min(hw.grid_x, 8), min(hw.grid_y, 8)), (min(hw.grid_x, 8), 4)]
    grid = {"grid": [f"{x}x{y}" for x, y in grids if y <= hw.grid_y]}
    if _decodes(recorded):
        # 0 lets the kernel size its chunks by the position.
        lengths = [own.get("k_chunk_size", 0), 0, *_chunks(_keys(recorded))]
        cores = [own.get("max_cores_per_head_batch", 16), 16, 8, 4, 32]
        return {**grid, "k_chunk_size": lengths, "max_cores_per_head_batch": cores}
    found = {}
    for name, length in (("q_chunk_size", recorded.tensors[Q].shape[2]), ("k_chunk_size", _keys(recorded))):
        today = own.get(name, TILE)
        # A chunk must divide every start, and ttnn cannot check one that comes in a tensor.
        found[name] = [
            today,
            *(size for size in _chunks(length) if START not in recorded.tensors or today % size == 0),
        ]
    return {**grid, **found}


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    members = {"q_chunk_size": 0, **recorded.members("program_config")}
    members[GRID] = call("CoreCoord", *map(int, params["grid"].split("x")))
    members |= {
        name: value for name, value in params.items() if name.endswith(("_chunk_size", "_head_batch"))
    }
    return {"program_config": call("SDPAProgramConfig", **members)}


def inputs(recorded: Call) -> Tensors:
    """Scores of unit variance. Only V has outliers: in Q and K they make right configs look wrong."""
    shape = recorded.tensors[Q].shape
    drawn: dict[str, Any] = {Q: torch.randn(shape) * shape[-1] ** -0.5 / _scale(recorded)}
    if mask := recorded.tensors.get("attn_mask"):
        drawn["attn_mask"] = torch.randn(mask.shape) * 0.5
        drawn["attn_mask"][..., mask.shape[-1] - mask.shape[-1] // 8 :] = HIDDEN
    if recorded.keywords.get("cur_pos"):
        drawn["cur_pos"] = Input(torch.tensor(recorded.keywords["cur_pos"]), "int32", upload=False)
    return drawn


def at_the_end(recorded: Call, tensors: Tensors) -> Tensors:
    """The model goes on to later positions than the recorded one, where more chunks are summed."""
    positions = tensors.keys() & {POSITION, "cur_pos"}
    changed = {name: torch.full_like(tensors[name], _keys(recorded) - 1) for name in positions}
    if changed and PAGES in tensors:
        changed[PAGES] = tensors[PAGES].clamp(0, recorded.tensors[K].shape[0] - 1)
    return changed


def reference(recorded: Call, tensors: Tensors) -> Any:
    given = recorded.keywords
    if any(name in tensors or given.get(name) for name in _RARE):
        return None
    q, mask = tensors[Q], tensors.get("attn_mask")
    if _decodes(recorded):  # Its rows are the heads.
        q, mask = q[0, :, :, None], None if mask is None else mask.transpose(1, 2)
    starts = _starts(recorded, tensors, len(q))
    result = torch.zeros(*q.shape[:-1], tensors[V].shape[-1], dtype=q.dtype)
    for user, start in enumerate(starts):
        k, v = (_cache(tensors, name, user) for name in (K, V))
        seen = visible(recorded, start, q.shape[2], k.shape[1])
        for head in range(q.shape[1]):
            shared = head * len(k) // q.shape[1]
            scores = q[user, head] @ k[shared].T * _scale(recorded)
            if mask is not None:
                scores += mask[user % mask.shape[0], head % mask.shape[1], :, : k.shape[1]]
            result[user, head] = scores.masked_fill(~seen, -math.inf).softmax(-1) @ v[shared]
    active = [user for user, start in enumerate(starts) if start >= 0]
    if _decodes(recorded) and len(active) < len(starts):  # ttnn writes nothing for a user at position -1.
        return Output(result, part=lambda out: out[:, active])
    return result


def visible(recorded: Call, start: int, queries: int, keys: int) -> torch.Tensor:
    """Which keys each query sees, where the first query is at the position `start`."""
    behind = start + torch.arange(queries)[:, None] - torch.arange(keys)
    window = recorded.keywords.get("sliding_window_size") or math.inf
    if recorded.keywords.get("is_causal", True):
        return (behind >= 0) & (behind < window)
    return behind.abs() <= window / 2


def from_profile(row: Call) -> Call:
    """A profile does not show a mask's padding, so it is taken to hide its keys as it should."""
    if "decode" in row.function.casefold():
        raise Untunable("the profile lacks its positions and its page table")
    tensors = {
        index: replace(item, padding=HIDDEN if index == "3" else 0.0) for index, item in row.tensors.items()
    }
    found = as_call(replace(row, tensors=tensors), PREFILL, (Q, K, V, "attn_mask"))
    return taking(found, "is_causal", "scale", "sliding_window_size", "program_config")


def _decodes(recorded: Call) -> bool:
    return recorded.function in (DECODE, PAGED)


def _scale(recorded: Call) -> float:
    return float(recorded.keywords.get("scale") or recorded.tensors[Q].shape[-1] ** -0.5)


def _keys(recorded: Call) -> int:
    """The most keys that a user can have."""
    pages = recorded.tensors[PAGES].shape[-1] if PAGES in recorded.tensors else 1
    return pages * (1, 1, *recorded.tensors[K].shape)[-2]


def _chunks(length: int) -> list[int]:
    return [size for size in CHUNKS if size == TILE or ceil_div(size, TILE) < 2 * tiles(length)]


def _starts(recorded: Call, tensors: Tensors, users: int) -> list[int]:
    """The position of each user's first query."""
    for name in (POSITION, "cur_pos", START):
        if name in tensors:
            return (tensors[name].flatten().tolist() * users)[:users]
    return [
        _keys(recorded) - 1 if _decodes(recorded) else recorded.keywords.get("chunk_start_idx", 0)
    ] * users


def _cache(tensors: Tensors, name: str, user: int) -> torch.Tensor:
    """One user's keys or values, as heads x length x channels."""
    cache = tensors[name]
    if PAGES not in tensors:
        return cache[user % len(cache)]
    pages = tensors[PAGES].reshape(-1, tensors[PAGES].shape[-1])[user].long().clamp(0, len(cache) - 1)
    return cache[pages].transpose(0, 1).flatten(1, 2)


OP = Op(
    (PREFILL, DECODE, PAGED, CHUNKED),
    knobs,
    patch,
    reference,
    numerics=lambda recorded, params: params["k_chunk_size"],
    inputs=inputs,
    identity_inputs=at_the_end,
    activations=(V, Q, K),
    summary=summary,
    op_codes=(
        "SDPAOperation",
        "ScaledDotProductAttention",
        "SdpaDecodeDeviceOperation",
        "ScaledDotProductAttentionDecode",
    ),
    from_profile=from_profile,
)
