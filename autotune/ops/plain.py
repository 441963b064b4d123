"""Ops whose only knobs are their compute config: fills and updates of a key-value cache, and a few others."""

from __future__ import annotations

import math
from dataclasses import replace

from autotune.hardware import TILE
from autotune.lazy import torch
from autotune.ops import compute
from autotune.ops.profile_rows import as_call, keeping
from autotune.space.call import Call
from autotune.space.op import Reference, Tensors

LLAMA = "experimental.rotary_embedding_llama"
FILL = "experimental.paged_fill_cache"
PAGED = ("experimental.paged_update_cache", "experimental.paged_fused_update_cache")
PLAIN = ("update_cache", "kv_cache.update_cache_for_token_")
# Each cache's name, and that of what is written to it.
WRITTEN = {"cache": "input", **{f"cache_tensor{n}": f"input_tensor{n}" for n in ("", "1", "2")}}
# With these, no reference is known.
_RARE = ("block_size", "num_kv_heads", "cache_position_modulo", "valid_seq_len_tensor", "mesh_coords")
_ROTATED = ("input_tensor", "cos_cache", "sin_cache", "trans_mat")
# By op code: the function, its tensors, and the attribute that is a keyword beside `memory_config`.
_ROWS = {
    "CloneOperation": ("clone", ("input",), "dtype"),
    "FastReduceNCDeviceOperation": ("experimental.fast_reduce_nc", ("input",), "dims"),
    "RotaryEmbeddingLlamaDeviceOperation": (LLAMA, _ROTATED, "is_decode_mode"),
}
_BY_CODE = {code.casefold(): row for code, row in _ROWS.items()}


def from_profile(row: Call) -> Call:
    function, tensors, keyword = _BY_CODE[row.function.casefold()]
    dims = {"dims": [row.keywords["dim"]]} if "dim" in row.keywords else {}
    found = as_call(row, function, tensors).patched(dims)
    return keeping(replace(found, positional=tensors), keyword, "memory_config")


def inputs(recorded: Call) -> Tensors:
    """Llama's rotation takes a matrix that turns each pair of channels, once for each core that reads it.

    A long cache holds small values, or they would hide a wrong row.
    """
    if spec := recorded.tensors.get("trans_mat"):
        turn = torch.kron(torch.eye(TILE // 2), torch.tensor([[0.0, 1], [-1, 0]]))
        return {"trans_mat": turn.repeat(spec.size // turn.numel(), 1)}
    return {
        name: torch.randn(cache.shape) * min(1, recorded.tensor(WRITTEN[name]).size / cache.size) ** 0.5
        for name, cache in recorded.tensors.items()
        if name in WRITTEN
    }


def cached(recorded: Call, tensors: Tensors) -> list[torch.Tensor] | None:
    given = {**recorded.keywords, **tensors}
    if given.keys() & _RARE:
        return None
    pairs = [(tensors[name], tensors[new]) for name, new in WRITTEN.items() if name in tensors]
    return [_written(recorded.function, given, cache, new) for cache, new in pairs]


def _written(function: str, given: Tensors, cache: torch.Tensor, new: torch.Tensor) -> torch.Tensor:
    """The cache after the call. It has NaN wherever any value is right."""
    users, positions, rows = _rows(function, given, cache, new)
    wanted = positions >= 0  # ttnn leaves out a user at the position -1, and likewise a page.
    if "page_table" in given:
        users = given["page_table"].long()[users, positions // cache.shape[2]]
        positions, wanted = positions % cache.shape[2], wanted & (users >= 0)
    places, result = (users[wanted], positions[wanted]), cache.transpose(1, 2).clone()
    result[places] = rows[wanted]
    writers = torch.zeros(result.shape[:2]).index_put_(places, torch.tensor(1.0), accumulate=True)
    result[writers > 1] = math.nan
    return result.transpose(1, 2)


def _rows(function: str, given: Tensors, cache: torch.Tensor, new: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """For each row that is written: its user, its position, and its heads x channels."""
    if function == FILL:  # It writes whole tiles, with their padding.
        new = torch.nn.functional.pad(new, (0, 0, 0, -new.shape[2] % TILE), value=math.nan)
        users = torch.as_tensor(given.get("batch_idx_tensor", given.get("batch_idx", 0))).long().flatten()
        users, positions = torch.cartesian_prod(users[: len(new)], torch.arange(new.shape[2])).T
        return users, positions, new.transpose(1, 2).flatten(0, 1)
    if function in PLAIN:
        users, position = torch.arange(len(cache)), given.get("update_idx", given.get("update_index"))
        rows = new[0].transpose(0, 1)[users + given.get("batch_offset", 0)]
        return users, torch.full_like(users, position), rows
    users = torch.arange(new.shape[1])
    positions = torch.as_tensor(given.get("update_idxs_tensor", given.get("update_idxs"))).long().flatten()
    return users * (not given.get("share_cache")), positions[users], new[0, :, : cache.shape[1]]


def rotated(recorded: Call, tensors: Tensors) -> torch.Tensor:
    x, token = tensors["input_tensor"], recorded.keywords.get("token_index")
    if recorded.function == LLAMA:
        turned = (x.unflatten(-1, (-1, TILE)) @ tensors["trans_mat"].reshape(-1, TILE)[:TILE]).flatten(-2)
    else:
        first, second = x.chunk(2, -1)
        turned = torch.cat([-second, first], -1)
    one_token = token is not None or recorded.keywords.get("is_decode_mode")
    start, length = token or 0, 1 if one_token else x.shape[-2]
    caches = tensors["cos_cache"], tensors["sin_cache"]
    cos, sin = (cache[..., : x.shape[-3], start : start + length, :] for cache in caches)
    return x * cos + turned * sin


def batch_normed(recorded: Call, tensors: Tensors) -> torch.Tensor:
    x = tensors["input"]
    if recorded.keywords.get("training"):
        variance, mean = torch.var_mean(x, (0, 2, 3), correction=0, keepdim=True)
    else:
        variance, mean = tensors["running_var"], tensors["running_mean"]
    normed = (x - mean) * (variance + recorded.keywords.get("eps", 1e-5)).rsqrt()
    return normed * tensors.get("weight", 1) + tensors.get("bias", 0)


REFERENCES: dict[str, Reference] = {
    **dict.fromkeys((FILL, *PAGED, *PLAIN), cached),
    "batch_norm": batch_normed,
    "clone": lambda call, tensors: tensors["input"],
    "experimental.fast_reduce_nc": lambda call, tensors: tensors["input"].sum(call.keywords["dims"], True),
    "experimental.rotary_embedding": rotated,
    "experimental.rotary_embedding_hf": rotated,
    LLAMA: rotated,
}


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor | None:
    """A result in bfloat4_b is beyond the limits of any reference, however right the call is."""
    too_coarse = any(spec.dtype == "bfloat4_b" for spec in recorded.outputs)
    return None if too_coarse else REFERENCES[recorded.function](recorded, tensors)


OP = replace(
    compute.OP,
    functions=tuple(REFERENCES),
    reference=reference,
    inputs=inputs,
    activations=tuple(WRITTEN.values()),
    op_codes=tuple(_ROWS),
    from_profile=from_profile,
)
