"""Scaled dot-product attention: prefill, chunked prefill, decode and paged decode, with grouped heads.

Joint and latent attention take the same program config. The values of the latter are the start of its keys.

Over a cache, the position decides how many chunks are summed, and by how many cores. So a config that is
right at a model's first token may be wrong at its thousandth, and the table's entry serves both.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autotune.hardware import TILE
from autotune.lazy import torch, ttnn
from autotune.lookup import device_of, is_tensor
from autotune.ops import running
from autotune.ops.profile_rows import as_call, taking
from autotune.ops.running import Arguments, Timed, placed
from autotune.space.call import Call, Untunable
from autotune.space.comparing import differing
from autotune.space.gates import Rejected
from autotune.space.inputs import Input, Output, as_list
from autotune.space.op import Tensors
from autotune.space.params import Value

PREFILL = "transformer.scaled_dot_product_attention"
DECODE = f"{PREFILL}_decode"
PAGED = "transformer.paged_scaled_dot_product_attention_decode"
CHUNKED = "transformer.chunked_scaled_dot_product_attention"
JOINT = "transformer.joint_scaled_dot_product_attention"
_LATENT_DECODES = ("flash_multi_latent_attention_decode", "paged_flash_multi_latent_attention_decode")
_LATENT_PREFILLS = ("flash_mla_prefill", "chunked_flash_mla_prefill")
LATENT = tuple(f"transformer.{name}" for name in (*_LATENT_PREFILLS, *_LATENT_DECODES))
Q, K, V = "input_tensor_q", "input_tensor_k", "input_tensor_v"
PAGES, START = "page_table_tensor", "chunk_start_idx_tensor"
POSITION_ARGUMENTS = ("cur_pos_tensor", "cur_pos", START)
CLASS = "SDPAProgramConfig"
CORES_A_HEAD = 16  # the most that decode uses, unless its config says otherwise
HIDDEN = -1e4  # what a mask adds to a key that it hides
FIRST_POSITION = 20  # that is checked; each next one is twice as far
# With these, no reference is known.
_RARE_MASKS = ("attention_sink", "attn_mask_block_map", "cu_window_seqlens")
_RARE_CACHES = ("paged_cache_geometry", "cache_position_modulo", "share_cache")


def summary(recorded: Call) -> dict[str, Value]:
    op = {PREFILL: "sdpa", DECODE: "sdpa_decode"}.get(recorded.function, recorded.name)
    if not {Q, K} <= recorded.tensors.keys():
        return {"op": op}
    batch, heads, q_len, head_dim = (1, 1, 1, 1, *recorded.tensors[Q].shape)[-4:]
    if decodes(recorded):
        batch, heads, q_len = heads, q_len, 1
    sizes = {"batch": batch, "heads": heads, "q_len": q_len, "k_len": most_keys(recorded)}
    return {"op": op, **sizes, "head_dim": head_dim}


def inputs(recorded: Call) -> Tensors:
    """Scores of unit variance. Only V has outliers: in Q and K they make right configs look wrong."""
    specs = recorded.tensors
    q = torch.randn(specs[Q].shape) * specs[Q].shape[-1] ** -0.5 / _scale(recorded)
    noise = {Q: q, K: torch.randn(specs[K].shape)}
    drawn = {name: placed(noise[name], specs[name], activation=True, scaled=False) for name in noise}
    if mask := specs.get("attn_mask"):
        values = torch.randn(mask.shape) * 0.5
        if decodes(recorded):  # It scales its mask with the scores, so the mask can only hide keys.
            values = torch.where(values > 0.5, HIDDEN, 0.0)
        drawn["attn_mask"] = placed(hiding_the_tail(values), mask, scaled=False)
    if recorded.keywords.get("cur_pos"):
        drawn["cur_pos"] = Input(torch.tensor(recorded.keywords["cur_pos"]), "int32", upload=False)
    return drawn


def hiding_the_tail(mask: torch.Tensor) -> torch.Tensor:
    """The mask, changed to hide the last eighth of the keys as padding would."""
    keys = mask.shape[-1]
    mask[..., keys - keys // 8 :] = HIDDEN
    return mask


def reference(recorded: Call, tensors: Tensors) -> Any:
    given = recorded.keywords
    if any(name in tensors or given.get(name) for name in (*_RARE_MASKS, *_RARE_CACHES)):
        return None
    if recorded.function == JOINT:
        joined = {own: torch.cat([tensors[own], tensors[f"joint_tensor_{own[-1]}"]], 2) for own in (Q, K, V)}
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
    side_by_side = recorded.keywords.get("output_concat_heads")
    return result.transpose(1, 2).flatten(2)[:, None] if side_by_side else result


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
    mask = {"3": replace(row.tensors["3"], padding=HIDDEN)} if "3" in row.tensors else {}
    found = as_call(replace(row, tensors={**row.tensors, **mask}), PREFILL, (Q, K, V, "attn_mask"))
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


def _cache(tensors: Tensors, name: str, user: int) -> torch.Tensor:
    """One user's keys or values, as heads x length x channels."""
    cache = tensors[name]
    if PAGES not in tensors:
        return cache[user % len(cache)]
    pages = tensors[PAGES].reshape(-1, tensors[PAGES].shape[-1])[user].long().clamp(0, len(cache) - 1)
    return cache[pages].transpose(0, 1).flatten(1, 2)


def at_typical_position(recorded: Call, runs: Sequence[tuple[Arguments, int]]) -> Call:
    """The call at the position nearest to the mean of its runs, since its time grows with the position.

    `runs` has the position arguments that the model passed, as numbers, and how often it passed them.
    """
    furthest = [max(position for item in at.values() for position in as_list(item)) for at, _ in runs]
    mean = np.average(furthest, weights=[count for _, count in runs])
    typical, _ = runs[furthest.index(min(sorted(furthest), key=lambda position: abs(position - mean)))]
    tensors, keywords = dict(recorded.tensors), dict(recorded.keywords)
    for name, values in typical.items():
        if name in tensors:
            tensors[name] = replace(tensors[name], values=values)
        else:
            keywords[name] = values
    if (pages := tensors.get(PAGES)) and pages.values and K in tensors:
        last = tensors[K].shape[0] - 1  # A page that was not in use yet may have any number.
        tensors[PAGES] = replace(pages, values=[min(max(page, 0), last) for page in pages.values])
    return replace(recorded, tensors=tensors, keywords=keywords)


def _positions(recorded: Call) -> list[int]:
    """A few of those that the model may come to, and the last of all."""
    last, step = most_keys(recorded) - 1, 1
    if not decodes(recorded):
        own = recorded.members("program_config")
        last = most_keys(recorded) - recorded.tensors[Q].shape[2]
        step = math.lcm(own.get("q_chunk_size", TILE), own.get("k_chunk_size", TILE))
    doubled = (FIRST_POSITION << times for times in range(last.bit_length() + 1))
    return sorted({min(position, last) // step * step for position in doubled})


def at_the_end(recorded: Call, tensors: Tensors) -> Tensors:
    """The model goes on to later positions than the recorded one, where more chunks are summed."""
    return _moved_to(_positions(recorded)[-1], recorded, tensors)


def launch(recorded: Call, arguments: Arguments, patched: Arguments) -> Timed:
    timed = running.launch(recorded, arguments, patched)
    if patched and arguments.keys() & POSITION_ARGUMENTS:
        timed.check = functools.partial(_check_positions, recorded, arguments, patched)  # type: ignore[attr-defined]
    return timed


def _moved_to(position: int, recorded: Call, tensors: Tensors) -> Tensors:
    """The tensors that change when every user is at this position."""
    changed = {name: torch.full_like(tensors[name], position) for name in tensors.keys() & POSITION_ARGUMENTS}
    if changed and PAGES in tensors:  # A page that is not in use yet may have any number.
        changed[PAGES] = tensors[PAGES].clamp(0, recorded.tensors[K].shape[0] - 1)
    return changed


def _check_positions(recorded: Call, arguments: Arguments, patch: Arguments) -> None:
    """Reject a patch that goes wrong, or that changes bits only between the positions that the gates see.

    The gates see the recorded position and the last.
    """

    def result(given: Arguments, keywords: Arguments) -> torch.Tensor:
        with running.own_programs(device_of(arguments)):
            return ttnn.to_torch(running.launch(recorded, given, keywords)()[0]).float()

    positions, other_bits = _positions(recorded), []
    for position in positions:
        moved = _arguments_at(position, recorded, arguments)
        ours, theirs = result(moved, patch), result(moved, {})
        if not differing(ours, theirs):
            continue
        other_bits.append(position)
        if not running.agrees(theirs, ours):
            wanted = reference(recorded, _on_host(moved, [*recorded.tensors, *POSITION_ARGUMENTS]))
            if wanted is None or not running.agrees(wanted, ours):
                raise Rejected("inaccurate", f"it gives wrong values at position {position:,}")
    same_at_the_end = other_bits and other_bits[-1] != positions[-1]
    if same_at_the_end and not differing(result(arguments, patch), result(arguments, {})):
        reason = f"it keeps the model's bits at some positions, but not at {other_bits[0]:,}"
        raise Rejected("unstable", reason)


def _arguments_at(position: int, recorded: Call, arguments: Arguments) -> Arguments:
    moved, held = dict(arguments), _on_host(arguments, [PAGES, *POSITION_ARGUMENTS])
    for name, values in _moved_to(position, recorded, held).items():
        spec = recorded.tensors.get(name)
        moved[name] = running.upload(values, spec, device_of(arguments)) if spec else values.tolist()
    return moved


def _on_host(arguments: Arguments, names: Sequence[str]) -> Tensors:
    found = {}
    for name in names:
        if is_tensor(item := arguments.get(name)):
            values = ttnn.to_torch(item)
            found[name] = values.double() if values.is_floating_point() else values.int()
        elif item:
            found[name] = torch.tensor(item)
    return found
