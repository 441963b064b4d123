"""Softmax, also with a scale and a mask, and in place."""

from __future__ import annotations

from dataclasses import replace

from autotune.lazy import torch
from autotune.ops.compute import members_patch, subblock_knobs
from autotune.ops.profile_rows import as_call, keeping, sharded_as_result
from autotune.ops.running import placed
from autotune.space.call import Call, Untunable
from autotune.space.op import Op, Tensors

PLAIN = ("softmax", "softmax_in_place")
MASKED = ("scale_mask_softmax", "scale_mask_softmax_in_place", "scale_causal_mask_hw_dims_softmax_in_place")
OF_ATTENTION = ("transformer.attention_softmax", "transformer.attention_softmax_")


def inputs(recorded: Call) -> Tensors:
    """Outliers would overflow a softmax that does not subtract the maximum, and make any other one-hot."""
    return {
        name: placed(torch.randn(spec.shape) * 2, spec, activation="mask" not in name, scaled=False)
        for name, spec in recorded.tensors.items()
    }


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor | None:
    """Each of a mask's batches serves its share of the rows. Only a causal one has more than one row."""
    given, (scores,) = recorded.keywords, (item for name, item in tensors.items() if "mask" not in name)
    scores, width = scores * given.get("scale", given.get("head_size", 1) ** -0.5), scores.shape[-1]
    for name in tensors.keys() & {"mask", "attention_mask"}:
        mask = tensors[name]
        batches = len(mask) if mask.dim() > 2 else 1
        in_one_row = recorded.tensors[name].layout == "row_major"  # which is folded into lines of 32
        mask = mask.reshape(batches, 1, -1) if in_one_row else mask.reshape(batches, -1, mask.shape[-1])
        mask = mask[..., :width]
        if not (given.get("is_causal_mask") or given.get("causal_mask") or "causal" in recorded.name):
            mask = mask[:, :1]
        if mask.shape[-1] < width or scores.numel() % mask.numel():
            return None
        scores = (scores.reshape(batches, -1, *mask.shape[1:]) + mask[:, None]).reshape(scores.shape)
    return scores.softmax(given.get("dim", -1))


def from_profile(row: Call) -> Call:
    if len(row.tensors) > 1 or "scale" in row.keywords:
        raise Untunable("the profile does not say which of the masked softmaxes it is")
    if row.keywords.get("inplace"):
        found = sharded_as_result(as_call(row, PLAIN[1], ["input_tensor"]))
        return replace(keeping(found, "program_config", "numeric_stable"), in_place=("input_tensor",))
    return keeping(as_call(row, PLAIN[0], ["input_tensor"]), "dim", "memory_config", "numeric_stable")


OP = Op(
    (*PLAIN, *MASKED, *OF_ATTENTION),
    subblock_knobs,
    members_patch,
    reference,
    revision=2,
    inputs=inputs,
    op_codes=("Softmax", "SoftmaxDeviceOperation"),
    from_profile=from_profile,
)
