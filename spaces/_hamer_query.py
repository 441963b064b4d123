"""One query's way into cross-attention: a layer norm, a GEMV and the attention, as one problem.

Besides ttnn's ops, it has rules for custom kernels that put the GEMV and the attention on two ranges
of cores. Nothing calibrates their estimate.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from autotune import (
    TILE,
    Config,
    Exhaustive,
    Input,
    OnRequest,
    Output,
    Space,
    divisors,
    new_space,
    stored,
    tiles,
)
from autotune.lazy import torch, ttnn
from autotune.ops import attention, layernorm, linear
from autotune.recipe import call

FIELDS = {"width": 1024, "heads": 8, "head_dim": 64, "k_len": 192, "eps": 1e-5}
COMPUTE = {"fidelity": "HiFi4", "fp32_acc": True, "packer_acc": False, "approx": False}
CYCLES_TO_MOVE_A_TILE = 100
HOP_US = 0.007  # nine cycles of the NoC


def query_space(**options: Any) -> Space:
    """The problem with the variant `library`. `options` are `FIELDS` and the keywords of `Space`."""
    space = new_space("a query space", FIELDS, options)
    space.inputs(_inputs)
    space.reference(_reference)
    space.check(lambda p: "width must be whole tiles." if p.width % TILE else attention.check(_fields(p)))
    space.roofline(lambda p: (p.width * p.heads * p.head_dim * 2 / p.hw.dram_bytes_per_us, "DRAM"))
    space.variant(
        "library",
        in0_block_w=lambda width: divisors(tiles(width))[::-1],
        per_core_N=lambda p: [n for n in divisors(columns(p)) if columns(p) // n <= p.hw.cores],
        k_chunk_size=lambda k_len: attention.chunk_sizes(k_len)[::-1],
        recipe=lambda c: {**linear.recipe(_gemv(c)), **attention.recipe(_attention(c))},
        estimate=_library_us,
        emulate=_emulate,
        numerics=lambda k_chunk_size: k_chunk_size,
    )(_library)
    return space


def columns(p: Config) -> int:
    """The query's tiles."""
    return tiles(p.heads * p.head_dim)


def core_range(c: Config, name: str) -> dict[str, Any]:
    """The `gemv` or `attention` cores, as a `ttnn.CoreRangeSet` in plain data."""
    x, y, width, height = (getattr(c, f"{name}_{side}") for side in "xywh")
    return call(
        "CoreRangeSet",
        [call("CoreRange", call("CoreCoord", x, y), call("CoreCoord", x + width - 1, y + height - 1))],
    )


def placed(programs: int) -> dict[str, Any]:
    """Keywords of `Space.variant` for kernels on two ranges that never overlap, run as one or two programs.

    A range has its corner at `_x`, `_y` and is `_w` by `_h` cores. Attention has a core a head. The GEMV's
    range has two cores for each tile of the query, or on request any number from one. The first config
    puts the two ranges in opposite corners.
    """
    return {
        "gemv_w": OnRequest(
            lambda hw: [w for w in (8, 4) if w <= hw.grid_x], lambda hw: range(hw.grid_x, 0, -1)
        ),
        "gemv_h": OnRequest(
            lambda p, gemv_w: math.ceil(2 * columns(p) / gemv_w),
            lambda p, gemv_w: range(math.ceil(columns(p) / gemv_w), p.hw.grid_y + 1),
        ),
        "gemv_x": lambda hw, gemv_w: Exhaustive(range(hw.grid_x - gemv_w + 1)),
        "gemv_y": lambda hw, gemv_h: Exhaustive(range(hw.grid_y - gemv_h + 1)),
        "attention_w": lambda heads: Exhaustive(sorted(divisors(heads), key=lambda w: abs(w - 4))),
        "attention_h": lambda heads, attention_w: heads // attention_w,
        "attention_x": lambda hw, attention_w: Exhaustive(range(hw.grid_x - attention_w, -1, -1)),
        "attention_y": lambda hw, attention_h: Exhaustive(range(hw.grid_y - attention_h, -1, -1)),
        "where": _apart,
        "estimate": lambda c: _placed_us(c, programs),
        "calibrated": False,
        "emulate": lambda inputs, c: _emulate(inputs, _plainly(c)),
        "numerics": lambda: "placed",
    }


def _apart(
    gemv_x: int,
    gemv_y: int,
    gemv_w: int,
    gemv_h: int,
    attention_x: int,
    attention_y: int,
    attention_w: int,
    attention_h: int,
) -> bool:
    beside = gemv_x + gemv_w <= attention_x or attention_x + attention_w <= gemv_x
    return beside or gemv_y + gemv_h <= attention_y or attention_y + attention_h <= gemv_y


def _fields(p: Config) -> Config:
    """The attention's."""
    places = {f"{name}_memory": "l1" for name in ("q", "k", "v", "out")}
    sizes = {"heads": p.heads, "head_dim": p.head_dim, "k_len": p.k_len, "q_len": TILE, "used_rows": 1}
    return Config(**sizes, **places, **COMPUTE, hw=p.hw)


def _attention(c: Config) -> attention.Plan:
    op = attention.attention_of(_fields(c))
    return attention.Plan("prefill", op, op.compute, c.hw.grid_x, c.hw.grid_y, TILE, c.k_chunk_size, False)


def _gemv(c: Config) -> linear.Plan:
    sizes = {"m": TILE, "k": c.width, "n": c.heads * c.head_dim, "bias": True, "hw": c.hw}
    held = {"in_dtype": "float32", "weight_dtype": "bfloat16", "in_memory": "l1", "out_memory": "l1"}
    whole = Config(
        **sizes,
        **held,
        **COMPUTE,
        grid_x=c.hw.grid_x,
        grid_y=c.hw.grid_y,
        in0_block_w=c.in0_block_w,
        per_core_M=1,
        out_block_h=1,
        out_subblock_h=1,
        per_core_N=c.per_core_N,
        out_block_w=c.per_core_N,
        out_subblock_w=math.gcd(c.per_core_N, 4),
        math_fidelity="HiFi4",
        fp32_dest_acc_en=True,
        packer_l1_acc=False,
        fuse_batch=True,
        shard_in=False,
        fuse_activation=False,
    )
    return linear.plan_of("mcast1d_in0", whole)


def _plainly(c: Config) -> Config:
    """The library's config with the same split as the custom kernels."""
    return c.replace(in0_block_w=tiles(c.width), per_core_N=1, k_chunk_size=tiles(c.k_len) * TILE)


def _library(device: Any, inputs: Config, c: Config) -> Callable[[], Any]:
    bias = ttnn.from_torch(
        inputs.host.bias[:, :, :1], dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device
    )
    steps = [
        lambda x: ttnn.layer_norm(x, epsilon=c.eps),
        *linear.steps(_gemv(c), device, inputs.w, bias),
        lambda q: ttnn.experimental.nlp_create_qkv_heads(
            q, num_heads=c.heads, num_kv_heads=0, transpose_k_heads=False, memory_config=ttnn.L1_MEMORY_CONFIG
        )[0],
    ]
    attend = attention.prefill(_attention(c), device)

    def run() -> list[Any]:
        q = linear.run(steps, inputs.x)
        return [q, attend(q, inputs.k, inputs.v)]

    return run


def _library_us(c: Config) -> float:
    norm = layernorm.as_held(
        layernorm.norm_of(Config(rows=TILE, width=c.width, weight=False, bias=False, in_memory="l1", hw=c.hw))
    )
    split = c.hw.op_gap_us + columns(c) * CYCLES_TO_MOVE_A_TILE / c.hw.clock_mhz
    return layernorm.estimate(norm) + linear.estimate(_gemv(c)) + split + attention.estimate(_attention(c))


def _placed_us(c: Config, programs: int) -> float:
    """The GEMV and the attention, a gap for each program, and the query's way between the ranges."""
    work = linear.estimate(_gemv(_plainly(c))) + attention.estimate(_attention(_plainly(c)))
    across = abs(c.gemv_x + c.gemv_w / 2 - c.attention_x - c.attention_w / 2)
    down = abs(c.gemv_y + c.gemv_h / 2 - c.attention_y - c.attention_h / 2)
    return float(work - (2 - programs) * c.hw.op_gap_us + HOP_US * (across + down))


def _inputs(p: Config) -> dict[str, Input]:
    n, keys = p.heads * p.head_dim, attention.inputs(_fields(p))
    bias = (0.1 * torch.randn(n)).bfloat16().repeat(1, 1, TILE, 1)
    return {
        "x": Input(torch.randn(1, 1, TILE, p.width), "float32", "l1", outliers=True),
        "w": Input(torch.randn(p.width, n) * p.width**-0.5),
        "bias": Input(bias, "float32", "l1"),
        "k": keys["k"],
        "v": keys["v"],
    }


def _query(inputs: Config, p: Config) -> torch.Tensor:
    q = torch.nn.functional.layer_norm(inputs.x, (p.width,), eps=p.eps) @ inputs.w + inputs.bias
    return q.reshape(1, TILE, p.heads, p.head_dim).transpose(1, 2)


def _reference(inputs: Config, p: Config) -> dict[str, Output]:
    q = _query(inputs, p)
    context = attention.reference(inputs.replace(q=stored(q, "bfloat16")), _fields(p))
    return {"q": Output(q, "bfloat16", part=context.part), "context": replace(context, memory=None)}


def _emulate(inputs: Config, c: Config) -> list[torch.Tensor]:
    q = stored(_query(inputs, c), "bfloat16")
    return [q, attention.emulate(_attention(c), q, inputs.k, inputs.v)]
