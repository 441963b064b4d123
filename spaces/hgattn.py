"""The MANO head's layer norm, 1024x512 query GEMV and attention: fused, separate, or with ttnn's ops."""

from collections.abc import Callable
from typing import Any

import ttnn
from _hamer_query import columns, core_range, placed, query_space

from autotune import Baseline, import_named
from autotune.recipe import build

KERNELS = "hamer.tt_kernels"

space = query_space(width=1024, heads=8, head_dim=64, k_len=192, eps=1e-5, calls=6)

# On 12x10 the first `separate` is the model's: the GEMV on (0, 0)-(7, 3), the attention on (8, 8)-(11, 9).
space.baseline(
    lambda modules: Baseline("separate") if KERNELS in modules else Baseline("library", {}, "inferred")
)


def cores(c: Any) -> dict[str, Any]:
    return {"gemv_cores": core_range(c, "gemv"), "attention_cores": core_range(c, "attention")}


def gemv(device: Any, inputs: Any, c: Any) -> Callable[..., Any]:
    tk, on = import_named(KERNELS), build(cores(c))["gemv_cores"]
    w = tk.CmmWeight(inputs.host.w, device, columns(c), 1, c.width // 32, ttnn.bfloat16)
    return lambda **attn: tk.hgemv(
        inputs.x, w, inputs.bias, ln_eps=c.eps, out_dtype=ttnn.bfloat16, out_heads=c.heads, cores=on, **attn
    )


@space.variant(
    needs=KERNELS, recipe=cores, changes=lambda: ["call hgemv and hattn2 on these cores"], **placed(2)
)
def separate(device: Any, inputs: Any, c: Any) -> Callable[[], Any]:
    tk, query, on = import_named(KERNELS), gemv(device, inputs, c), build(cores(c))["attention_cores"]
    return lambda: (q := query(), tk.hattn2(q, inputs.k, inputs.v, c.head_dim**-0.5, cores=on))


@space.variant(
    needs=KERNELS,
    first=[{}],
    recipe=cores,
    changes=lambda: ["call hgemv with attn=, on these cores"],
    **placed(1),
)
def fused(device: Any, inputs: Any, c: Any) -> Callable[[], Any]:
    query, on = gemv(device, inputs, c), build(cores(c))["attention_cores"]
    return lambda: query(attn=(inputs.k, inputs.v, c.head_dim**-0.5, on))
