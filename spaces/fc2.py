"""GELU, then the backbone's second MLP layer, 192x5120x1280, with ttnn's matmuls or the model's cmm."""

from collections.abc import Callable
from typing import Any

import _hamer_cmm as prefetch
import ttnn

from autotune import divisors, import_named, memory, tiles
from autotune.ops.linear import guess, linear_space, run

KERNELS = "hamer.tt_kernels"

space = linear_space(
    m=192, k=5120, n=1280, bias=True, gelu_before=True, in_memory="l1", out_memory="block",
    calls=32, model_table="hamer.vit:tuned_matmul_configs",
    gelu=lambda config: (import_named(KERNELS) if KERNELS in config.modules else ttnn).gelu,
    # The six library configs that keep both the bits and the model's call.
    first={"mcast2d": [
        {"in0_block_w": 16, "out_block_w": block, "out_subblock_w": sub}
        for block in (4, 2, 1) for sub in divisors(block)[::-1]
    ]},
)  # fmt: skip

# The output is sharded 10x6, so a core has 1x4 tiles. in0_block_w is inferred from cmm's kb.
space.baseline(lambda p: guess("mcast2d", p, in0_block_w=16))
space.entry(lambda: "fc2")


def arguments(c: Any) -> dict[str, Any]:
    """What the model passes to its kernels."""
    return {
        "CmmWeight": {
            "grid_x": c.grid_x,
            "per_core_N": tiles(c.n) // c.grid_x,
            "kb": c.kb,
            "dtype": c.weight_dtype,
        },
        "CmmPrefetch": {"grid_x": c.grid_x, "grid_y": c.grid_y, "pairs": c.pairs} if c.pairs else None,
        "cmm_linear": {"kb": c.kb, "defines": ["CMM_FLUSH", f"CMM_LA={c.lookahead}", "CMM_DRAM0"]},
        "out_memory": prefetch.out_memory(c),
    }


@space.variant(
    needs=KERNELS,
    pairs=range(5),
    lookahead=(1, 2, 3),
    kb=lambda k: divisors(tiles(k)),
    first=[{"pairs": 3, "lookahead": 1, "kb": 16}],
    recipe=arguments,
    changes=lambda c: ["call cmm_linear with these arguments", *prefetch.other_changes(c)],
    **prefetch.DECLARATION,
)
def cmm(device: Any, inputs: Any, c: Any) -> Callable[[], Any]:
    tk, defines = import_named(KERNELS), tuple(arguments(c)["cmm_linear"]["defines"])
    out = memory(prefetch.out_memory(c)).build(device, (c.m, c.n))
    w = tk.CmmWeight(
        inputs.host.w, device, c.grid_x, tiles(c.n) // c.grid_x, c.kb, getattr(ttnn, c.weight_dtype)
    )
    ahead = tk.CmmPrefetch(device, c.grid_x, c.grid_y, w, c.pairs) if c.pairs else None
    steps = [
        lambda x: tk.gelu(x, memory_config=ttnn.L1_MEMORY_CONFIG, prefetch=ahead),
        lambda x: tk.cmm_linear(x, w, inputs.bias, out, kb=c.kb, defines=defines, prefetch=ahead),
        *prefetch.last_steps(c, device),
    ]
    return lambda: run(steps, inputs.x)


@space.probe
def gelu_alone(device: Any, inputs: Any, c: Any) -> Callable[[], Any] | None:
    """The GELU without the matmul that follows it."""
    if not c.gelu_before:
        return None
    gelu = (import_named(KERNELS) if KERNELS in c.modules else ttnn).gelu
    return lambda: gelu(inputs.x, memory_config=inputs.x.memory_config())


@space.probe
def gelu_with_prefetch(device: Any, inputs: Any, c: Any) -> Callable[[], Any] | None:
    """What the prefetch adds to the GELU. Beside one of ttnn's matmuls, it is the model's usual prefetch."""
    chosen = c if c.variant == "cmm" else prefetch.usual_config(c)
    if KERNELS not in c.modules or chosen is None or not chosen.pairs:
        return None
    tk, columns = import_named(KERNELS), tiles(c.n) // chosen.grid_x
    w = tk.CmmWeight(inputs.host.w, device, chosen.grid_x, columns, chosen.kb, getattr(ttnn, c.weight_dtype))
    ahead = tk.CmmPrefetch(device, chosen.grid_x, chosen.grid_y, w, chosen.pairs)
    return lambda: tk.gelu(inputs.x, memory_config=ttnn.L1_MEMORY_CONFIG, prefetch=ahead)
