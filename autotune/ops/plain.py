"""Ops whose only knobs are their compute config: their references, and their rows in a profile."""

from __future__ import annotations

from dataclasses import replace

from autotune.hardware import TILE
from autotune.lazy import torch
from autotune.ops import compute
from autotune.ops.profile_rows import as_call, keeping
from autotune.ops.running import rounds_coarsely
from autotune.space.call import Call
from autotune.space.op import Reference, Tensors

LLAMA = "experimental.rotary_embedding_llama"
# By op code: the function, its tensors, and the attributes that are keywords.
_ROWS = {
    "CloneOperation": ("clone", ("input",), ("dtype", "memory_config")),
    "FastReduceNCDeviceOperation": ("experimental.fast_reduce_nc", ("input",), ("dims", "memory_config")),
    "RotaryEmbeddingLlamaDeviceOperation": (
        LLAMA,
        ("input_tensor", "cos_cache", "sin_cache", "trans_mat"),
        ("is_decode_mode", "memory_config"),
    ),
}
_BY_CODE = {code.casefold(): row for code, row in _ROWS.items()}


def from_profile(row: Call) -> Call:
    function, tensors, keywords = _BY_CODE[row.function.casefold()]
    found = as_call(row, function, tensors)
    dims = {"dims": [row.keywords["dim"]]} if "dim" in row.keywords else {}
    return keeping(replace(found, keywords={**found.keywords, **dims}, positional=tensors), *keywords)


def inputs(recorded: Call) -> Tensors:
    """Llama's rotation takes a matrix that turns each pair of channels, once for each core that reads it."""
    if not (spec := recorded.tensors.get("trans_mat")):
        return {}
    turn = torch.kron(torch.eye(TILE // 2), torch.tensor([[0.0, 1], [-1, 0]]))
    return {"trans_mat": turn.repeat(spec.size // turn.numel(), 1)}


def rotated(recorded: Call, tensors: Tensors) -> torch.Tensor:
    x, token = tensors["input_tensor"], recorded.keywords.get("token_index")
    if recorded.function == LLAMA:
        turned = (x.unflatten(-1, (-1, TILE)) @ tensors["trans_mat"].reshape(-1, TILE)[:TILE]).flatten(-2)
    else:
        first, second = x.chunk(2, -1)
        turned = torch.cat([-second, first], -1)
    one_token = token is not None or recorded.keywords.get("is_decode_mode")
    start, length = token or 0, 1 if one_token else x.shape[-2]
    cos, sin = (
        tensors[name][..., : x.shape[-3], start : start + length, :] for name in ("cos_cache", "sin_cache")
    )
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
    "batch_norm": batch_normed,
    "clone": lambda recorded, tensors: tensors["input"],
    "experimental.fast_reduce_nc": lambda recorded, tensors: tensors["input"].sum(
        recorded.keywords["dims"], True
    ),
    "experimental.rotary_embedding": rotated,
    "experimental.rotary_embedding_hf": rotated,
    LLAMA: rotated,
}


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor | None:
    return None if rounds_coarsely(recorded) else REFERENCES[recorded.function](recorded, tensors)


OP = replace(
    compute.OP,
    functions=tuple(REFERENCES),
    reference=reference,
    inputs=inputs,
    op_codes=tuple(_ROWS),
    from_profile=from_profile,
)
