"""Softmax, also with a scale and a mask, and in place."""

from __future__ import annotations

from dataclasses import replace

from autotune.lazy import torch
from autotune.ops.compute import subblock_knobs, subblock_patch
from autotune.ops.profile_rows import as_call, keeping, sharded_as_result
from autotune.ops.running import without_outliers
from autotune.space.call import Call, Untunable
from autotune.space.op import Op, Tensors

PLAIN = ("softmax", "softmax_in_place")
MASKED = (
    "scale_mask_softmax",
    "scale_mask_softmax_in_place",
    "scale_causal_mask_hw_dims_softmax_in_place",
    "transformer.attention_softmax",
    "transformer.attention_softmax_",
)


def inputs(recorded: Call) -> Tensors:
    """Outliers would overflow a softmax that does not subtract the maximum, and make any other one-hot."""
    return {
        name: without_outliers(torch.randn(spec.shape) * 2, spec, activation="mask" not in name)
        for name, spec in recorded.tensors.items()
    }


def reference(recorded: Call, tensors: Tensors) -> torch.Tensor | None:
    """Masks come in several layouts, so with one the device gives the reference."""
    if len(tensors) > 1 or "head_size" in recorded.keywords:
        return None
    (scores,) = tensors.values()
    return (scores * recorded.keywords.get("scale", 1)).softmax(recorded.keywords.get("dim", -1))


def from_profile(row: Call) -> Call:
    if len(row.tensors) > 1 or "scale" in row.keywords:
        raise Untunable("the profile does not say which of the masked softmaxes it is")
    if row.keywords.get("inplace"):
        found = keeping(
            sharded_as_result(as_call(row, PLAIN[1], ["input_tensor"])), "program_config", "numeric_stable"
        )
        return replace(found, in_place=("input_tensor",))
    return keeping(as_call(row, PLAIN[0], ["input_tensor"]), "dim", "memory_config", "numeric_stable")


OP = Op(
    (*PLAIN, *MASKED),
    subblock_knobs,
    subblock_patch,
    reference,
    inputs=inputs,
    op_codes=("Softmax", "SoftmaxDeviceOperation"),
    from_profile=from_profile,
)
