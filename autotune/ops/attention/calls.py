"""Scaled dot-product attention: prefill, chunked prefill, decode and paged decode, with grouped heads.

Joint and latent attention take the same program config. The values of the latter are the start of its keys.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

from autotune.hardware import TILE
from autotune.lazy import torch
from autotune.ops import running
from autotune.ops.positions import KEYS, PAGES, POSITION_ARGUMENTS, check_positions, moved_to
from autotune.ops.profile_rows import as_call, taking
from autotune.ops.running import Arguments, Timed, without_outliers
from autotune.space.call import Call, Untunable
from autotune.space.inputs import Input, Output
from autotune.space.op import Tensors
from autotune.space.params import Value

PREFILL = "transformer.scaled_dot_product_attention"
DECODE = f"{PREFILL}_decode"
PAGED = "transformer.paged_scaled_dot_product_attention_decode"
CHUNKED = "transformer.chunked_scaled_dot_product_attention"
JOINT = "transformer.joint_scaled_dot_product_attention"
OTHERS = (
    JOINT,
    "transformer.flash_mla_prefill",
    "transformer.chunked_flash_mla_prefill",
    "transformer.flash_multi_latent_attention_decode",
    "transformer.paged_flash_multi_latent_attention_decode",
)
Q, K, V = "input_tensor_q", KEYS, "input_tensor_v"
CLASS = "SDPAProgramConfig"
CORES_A_HEAD = 16  # the most that decode uses, unless its config says otherwise
HIDDEN = -1e4  # what a mask adds to a key that it hides
FIRST_POSITION = 20  # that is checked; each next one is twice as far
# With these, no reference is known.
_RARE = (
    "attention_sink",
    "attn_mask_block_map",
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
    if decodes(recorded):
        batch, heads, q_len = heads, q_len, 1
    sizes = {
        "batch": batch,
        "heads": heads,
        "q_len": q_len,
        "k_len": most_keys(recorded),
        "head_dim": head_dim,
    }
    return {"op": op, **sizes}


def inputs(recorded: Call) -> Tensors:
    """Scores of unit variance. Only V has outliers: in Q and K they make right configs look wrong."""
    q, k = recorded.tensors[Q], recorded.tensors[K]
    drawn = {
        Q: without_outliers(torch.randn(q.shape) * q.shape[-1] ** -0.5 / _scale(recorded), q),
        K: without_outliers(torch.randn(k.shape), k),
    }
    if mask := recorded.tensors.get("attn_mask"):
        values = torch.randn(mask.shape) * 0.5
        if decodes(recorded):  # It scales its mask with the scores, so the mask can only hide keys.
            values = torch.where(values > 0.5, HIDDEN, 0.0)
        drawn["attn_mask"] = without_outliers(hiding_the_tail(values), mask, activation=None)
    if recorded.keywords.get("cur_pos"):
        drawn["cur_pos"] = Input(torch.tensor(recorded.keywords["cur_pos"]), "int32", upload=False)
    return drawn


def hiding_the_tail(mask: torch.Tensor) -> torch.Tensor:
    """The mask, changed to hide the last eighth of the keys as padding would."""
    keys = mask.shape[-1]
    mask[..., keys - keys // 8 :] = HIDDEN
    return mask


def at_the_end(recorded: Call, tensors: Tensors) -> Tensors:
    """The model goes on to later positions than the recorded one, where more chunks are summed."""
    return moved_to(_positions(recorded)[-1], recorded, tensors)


def launch(recorded: Call, arguments: Arguments, patched: Arguments) -> Timed:
    timed = running.launch(recorded, arguments, patched)
    if patched and arguments.keys() & POSITION_ARGUMENTS:
        check = functools.partial(
            check_positions, recorded, arguments, patched, _positions(recorded), reference
        )
        timed.check = check  # type: ignore[attr-defined]
    return timed


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor | Sequence[torch.Tensor] | Output | None:
    given = recorded.keywords
    if any(name in tensors or given.get(name) for name in _RARE):
        return None
    if recorded.function == JOINT:
        joined = {
            name: torch.cat([tensors[name], tensors[f"joint_tensor_{name[-1]}"]], 2) for name in (Q, K, V)
        }
        return attended(recorded.patched({"is_causal": False}), joined).tensor_split([tensors[Q].shape[2]], 2)
    values = tensors.get(V, tensors[K])[..., : given.get("head_dim_v")]
    result = attended(recorded, {**tensors, V: values})
    starts = _starts(recorded, tensors, len(result))
    active = [user for user, start in enumerate(starts) if start >= 0]
    if decodes(recorded) and len(active) < len(starts):  # ttnn writes nothing for a user at position -1.
        return Output(result, part=lambda out: out[:, active])
    return as_returned(recorded, result)


def as_returned(recorded: Call, result: torch.Tensor) -> torch.Tensor:
    """A call may ask for each query's heads side by side."""
    return (
        result.transpose(1, 2).flatten(2)[:, None] if recorded.keywords.get("output_concat_heads") else result
    )


def attended(recorded: Call, tensors: Tensors) -> torch.Tensor:
    """As users x heads x queries x channels."""
    q, mask = tensors[Q], tensors.get("attn_mask")
    if decodes(recorded):  # Its rows are the heads.
        q, mask = q[0, :, :, None], None if mask is None else mask.transpose(1, 2)
    result = torch.zeros(*q.shape[:-1], tensors[V].shape[-1], dtype=q.dtype)
    for user, start in enumerate(_starts(recorded, tensors, len(q))):
        k, v = (_cache(tensors, name, user) for name in (K, V))
        seen = visible(recorded, start, q.shape[2], k.shape[1])
        for head in range(q.shape[1]):
            shared = head * len(k) // q.shape[1]
            scores = q[user, head] @ k[shared].T * _scale(recorded)
            if mask is not None:
                scores += mask[user % mask.shape[0], head % mask.shape[1], :, : k.shape[1]]
            result[user, head] = scores.masked_fill(~seen, -math.inf).softmax(-1) @ v[shared]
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


def decodes(recorded: Call) -> bool:
    return recorded.function.endswith("_decode")


def _scale(recorded: Call) -> float:
    return float(recorded.keywords.get("scale") or recorded.tensors[Q].shape[-1] ** -0.5)


def most_keys(recorded: Call) -> int:
    """The most keys that a user can have."""
    pages = recorded.tensors[PAGES].shape[-1] if PAGES in recorded.tensors else 1
    return pages * (1, 1, *recorded.tensors[K].shape)[-2]


def _starts(recorded: Call, tensors: Tensors, users: int) -> list[int]:
    """The position of each user's first query."""
    for name in POSITION_ARGUMENTS:
        if name in tensors:
            return (tensors[name].flatten().tolist() * users)[:users]
    start = most_keys(recorded) - 1 if decodes(recorded) else recorded.keywords.get("chunk_start_idx", 0)
    return [start] * users


def _positions(recorded: Call) -> list[int]:
    """A few of those that the model may come to, and the last of all."""
    last, step = most_keys(recorded) - 1, 1
    if not decodes(recorded):
        own = recorded.members("program_config")
        last = most_keys(recorded) - recorded.tensors[Q].shape[2]
        step = math.lcm(own.get("q_chunk_size", TILE), own.get("k_chunk_size", TILE))
    doubled = (FIRST_POSITION << times for times in range(last.bit_length() + 1))
    return sorted({min(position, last) // step * step for position in doubled})


def _cache(tensors: Tensors, name: str, user: int) -> torch.Tensor:
    """One user's keys or values, as heads x length x channels."""
    cache = tensors[name]
    if PAGES not in tensors:
        return cache[user % len(cache)]
    pages = tensors[PAGES].reshape(-1, tensors[PAGES].shape[-1])[user].long().clamp(0, len(cache) - 1)
    return cache[pages].transpose(0, 1).flatten(1, 2)
