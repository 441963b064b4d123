"""addln and then qkv in one trace, since a faster op can slow its neighbour."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import _hamer_addln as fused
import _hamer_chain as chain

from autotune import Baseline, import_named
from autotune.ops import linear

KERNELS = "hamer.tt_kernels"

space = chain.chain_space(m=192, k=1280, n=4608, eps=1e-6, out_memory="l1", calls=32)

# The baselines of addln and qkv, one after the other.
space.baseline(lambda p: replace(linear.guess(chain.MATMUL, p, 10, source="declared"), variant="library"))


@space.model_baseline("hamer.vit:tuned_matmul_configs")
def from_table(table: Any, device: Any, p: Any) -> Baseline | None:
    config = table(device.compute_with_storage_grid_size(), fp32_acc=p.fp32_acc).get("qkv")
    if config is None or any(getattr(p, size) != space.fields[size] for size in "mkn"):
        return None
    found = linear.baseline_from(linear.plain_config(config), vars(p), p.hw)
    return replace(found, variant="library") if found.variant == chain.MATMUL else None


def arguments(c: Any) -> dict[str, Any]:
    return {"add_layernorm": fused.arguments(chain.handing_over(c)), **chain.matmul_recipe(c)}


@space.variant(
    needs=KERNELS,
    # The model's matmul, and one that reads the 8 width shards which add_layernorm is known to write.
    first=[{"in0_block_w": 10, "shard_in": False}, {"in0_block_w": 5, "shard_in": True}],
    **chain.fused_declaration(arguments, "call add_layernorm with these arguments"),
)
def add_layernorm(device: Any, inputs: Any, c: Any) -> Callable[[], Any]:
    tk = import_named(KERNELS)
    first = fused.program(tk.add_layernorm, tk.addln_constants, chain.handing_over(c), device, inputs)
    return chain.then_matmul(first, device, inputs, c)


@space.probe
def qkv_alone(device: Any, inputs: Any, c: Any) -> Callable[[], Any]:
    """The matmul, on an input that is already where it reads it."""
    return chain.matmul_alone(device, inputs, c)


@space.probe
def add_layernorm_alone(device: Any, inputs: Any, c: Any) -> Callable[[], Any] | None:
    """The model's kernel, writing where the matmul reads."""
    op = chain.handing_over(c)
    if KERNELS not in c.modules or not fused.supported(op):
        return None
    tk = import_named(KERNELS)
    return fused.program(tk.add_layernorm, tk.addln_constants, op, device, inputs)


@space.probe
def add_layernorm_beside_qkv(device: Any, inputs: Any, c: Any) -> Callable[[], Any] | None:
    """The model's kernel, and then a matmul that does not read its result."""
    first = add_layernorm_alone(device, inputs, c)
    return None if first is None else chain.beside_matmul(first, device, inputs, c)


@space.probe
def library_norm_beside_qkv(device: Any, inputs: Any, c: Any) -> Callable[[], Any]:
    """ttnn's add and norm, left on their shards, and then a matmul that does not read their result."""
    return chain.beside_matmul(chain.norm_alone(device, inputs, c), device, inputs, c)
