"""Softmax, also with a scale and a mask, and in place."""

from __future__ import annotations

from dataclasses import replace

from autotune.hardware import Hardware
from autotune.lazy import torch
from autotune.ops.compute import subblock_sides
from autotune.ops.profile_rows import as_call, keeping, sharded_as_result
from autotune.ops.running import without_outliers
from autotune.recipe import call
from autotune.space.call import Call, Recipe, Untunable
from autotune.space.op import Knobs, Op, Params, Tensors

PLAIN = ("softmax", "softmax_in_place")
MASKED = (
    "scale_mask_softmax",
    "scale_mask_softmax_in_place",
    "scale_causal_mask_hw_dims_softmax_in_place",
    "transformer.attention_softmax",
    "transformer.attention_softmax_",
)


def subblock_knobs(recorded: Call, hw: Hardware) -> Knobs:
    """The input's shards decide a sharded program config, all but its sub-block. Norms are the same."""
    own = recorded.members("program_config")
    if "subblock_w" not in own:
        return {}

    def widths(fp32_dest_acc_en: bool) -> list[int]:
        fitting = subblock_sides(own["block_w"], fp32_dest_acc_en)
        return [own["subblock_w"], *fitting] if own["subblock_w"] in fitting else fitting

    return {"subblock_w": widths if recorded.compute_keyword else widths(False)}


def subblock_patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    if "subblock_w" not in params:
        return {}
    members = {**recorded.members("program_config"), "subblock_w": params["subblock_w"]}
    return {"program_config": call(recorded.keywords["program_config"]["ttnn"], **members)}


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
