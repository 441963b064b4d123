"""The backbone's residual add and layer norm, 192x1280, with ttnn's ops or the model's add_layernorm.

`--set residual=false` is the norm alone, and `--set out_memory=width:8` a width-sharded result.
"""

from collections.abc import Callable
from typing import Any

import _hamer_addln as fused

from autotune import divisors, import_named, tiles
from autotune.ops.layernorm import layernorm_space, norm_of

KERNELS = "hamer.tt_kernels"

space = layernorm_space(
    rows=192, width=1280, eps=1e-6, residual=True, keep_sum=True,
    in_memory="block", out_memory="l1", weight_layout="row_major", calls=32,
)  # fmt: skip

# On the residual's own shards with the widest sub-block: 10x6 cores, 1x4 tiles each, and subblock_w 4.
space.baseline("sharded")


@space.entry
def entry(p: Any) -> str:
    return "addln" + "_no_residual" * (not p.residual) + "_sharded_out" * norm_of(p).target.sharded


@space.variant(
    needs=KERNELS,
    recipe=lambda p: {"add_layernorm": fused.arguments(norm_of(p))},
    changes=lambda: ["call add_layernorm with these arguments"],
    **fused.DECLARATION,
)
def add_layernorm(device: Any, inputs: Any, c: Any) -> Callable[[], Any]:
    tk = import_named(KERNELS)
    return fused.program(tk.add_layernorm, tk.addln_constants, norm_of(c), device, inputs)


@space.probe
def add_layernorm_sharded(device: Any, inputs: Any, c: Any) -> Callable[[], Any] | None:
    """The model's kernel writing up to 8 width shards. It fails unless they hold its interleaved bits."""
    cores = max(count for count in divisors(tiles(c.width)) if count <= 8)
    op = norm_of(c.problem.replace(out_memory=f"width:{cores}"))
    if KERNELS not in c.modules or not fused.supported(op):
        return None
    tk = import_named(KERNELS)
    return fused.program(tk.add_layernorm, tk.addln_constants, op, device, inputs)
