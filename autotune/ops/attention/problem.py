"""The problem `softmax(q @ k.T * scale + mask) @ v`: its fields, inputs and torch reference."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autotune.hardware import TILE, TILE_BYTES, Hardware, tiles
from autotune.lazy import torch
from autotune.ops.family import COMPUTE_FIELDS, Compute, Fields, compute_of, values_of
from autotune.ops.sdpa import HIDDEN
from autotune.space.call import too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import memory
from autotune.space.params import Config, OneOf, Value

DTYPES = ("bfloat16", "bfloat8_b", "bfloat4_b")
DEFAULT_COMPUTE = Compute("HiFi2", fp32_acc=False, packer_acc=False, approx=True)

FIELDS: Fields = {
    "batch": 1,
    "heads": 8,
    "kv_heads": 0,  # 0: as many as `heads`
    "q_len": 256,
    "k_len": 0,  # 0: as long as `q_len`
    "head_dim": 64,
    "used_rows": 0,  # of the queries, where the rest are padding
    "used_dim": 0,  # of a head's channels, where the rest are zeros
    "scale": 0.0,  # 0: one over the root of the used channels
    "causal": False,
    "window": 0,  # ttnn's `sliding_window_size`
    "mask": OneOf("none", "1x1", "bx1", "1xh", "bxh"),  # its first two dimensions: 1, batch or heads
    **{f"{name}_dtype": OneOf(*DTYPES) for name in ("q", "k", "v", "mask")},
    **{f"{name}_memory": OneOf("dram", "l1") for name in "qkv"},
    "out_memory": "dram",
    **COMPUTE_FIELDS,
}


@dataclass(frozen=True, eq=False)
class Attention:
    """The fields, with each 0 resolved."""

    hw: Hardware
    batch: int
    heads: int
    kv_heads: int
    q_len: int
    k_len: int
    head_dim: int
    used_rows: int
    used_dim: int
    scale: float
    causal: bool
    window: int
    mask: str
    q_dtype: str
    k_dtype: str
    v_dtype: str
    mask_dtype: str
    q_memory: str
    k_memory: str
    v_memory: str
    out_memory: str
    fidelity: str
    fp32_acc: bool
    packer_acc: bool
    approx: bool

    @property
    def compute(self) -> Compute:
        return compute_of(self, DEFAULT_COMPUTE)

    @property
    def dt(self) -> int:
        return tiles(self.head_dim)

    @property
    def q_shape(self) -> tuple[int, ...]:
        """Also the result's."""
        return self.batch, self.heads, self.q_len, self.head_dim

    @property
    def kv_shape(self) -> tuple[int, ...]:
        return self.batch, self.kv_heads, self.k_len, self.head_dim

    @property
    def mask_shape(self) -> tuple[int, ...]:
        return (
            self.batch if "b" in self.mask else 1,
            self.heads if "h" in self.mask else 1,
            self.q_len,
            self.k_len,
        )

    @functools.cached_property
    def tensors(self) -> list[tuple[str, int, str]]:
        """Where q, k, v and the result live, with their tile rows and dtypes."""
        queries, keys = (
            self.batch * self.heads * tiles(self.q_len),
            self.batch * self.kv_heads * tiles(self.k_len),
        )
        return [
            (self.q_memory, queries, self.q_dtype),
            (self.k_memory, keys, self.k_dtype),
            (self.v_memory, keys, self.v_dtype),
            (self.out_memory, queries, self.q_dtype),
        ]

    @functools.cached_property
    def held_bytes(self) -> int:
        """What those take from each core's L1."""
        return sum(
            memory(place).l1_tiles(rows, self.dt, self.hw) * TILE_BYTES[dtype]
            for place, rows, dtype in self.tensors
        )


_attention = functools.lru_cache(maxsize=256)(Attention)


def attention_of(fields: Config | Mapping[str, Any]) -> Attention:
    """The problem that these fields and `hw` describe. Fields that are missing take their defaults."""
    values = values_of(FIELDS, fields)
    for name, whole in (
        ("kv_heads", "heads"),
        ("k_len", "q_len"),
        ("used_rows", "q_len"),
        ("used_dim", "head_dim"),
    ):
        values[name] = values[name] or values[whole]
    values["scale"] = values["scale"] or max(values["used_dim"], 1) ** -0.5
    return _attention(fields.hw if isinstance(fields, Config) else fields["hw"], **values)


def check(p: Config) -> str | None:
    """What is wrong with the fields, if anything."""
    op = attention_of(p)
    if min(*op.q_shape, *op.kv_shape, op.used_rows, op.used_dim) < 1 or op.window < 0:
        return "sizes must be above 0."
    if fault := too_large(op.q_shape, op.kv_shape, (op.q_len, op.k_len)):
        return fault
    if op.head_dim % TILE:
        return (
            f"ttnn takes whole tiles: pad the heads, with head_dim={op.dt * TILE} and used_dim={op.head_dim}."
        )
    if op.used_rows > op.q_len or op.used_dim > op.head_dim:
        return "used_rows and used_dim cannot exceed q_len and head_dim."
    if op.heads % op.kv_heads:
        return f"heads={op.heads} must be a multiple of kv_heads={op.kv_heads}."
    if (op.causal or op.window) and (op.mask != "none" or op.q_len != op.k_len):
        return "causal or windowed attention takes no mask, and needs q_len equal to k_len."
    if not memory(op.out_memory).fits(op.hw):
        return f"out_memory={op.out_memory} needs more cores than the {op.hw.grid} grid has."
    if op.held_bytes >= op.hw.l1_bytes:
        return f"the tensors take {op.held_bytes:,} bytes of each core's L1, which has {op.hw.l1_bytes:,}."
    return None


def inputs(p: Config) -> dict[str, Input]:
    """Only V has outliers: in Q and K they make softmax one-hot, and right configs look wrong."""
    op = attention_of(p)
    q, k, v = (torch.randn(shape) for shape in (op.q_shape, op.kv_shape, op.kv_shape))
    # Scores of unit variance, whatever the scale.
    q *= op.used_dim**-0.5 / op.scale
    q[:, :, op.used_rows :] = 0
    for tensor in (q, k, v):
        tensor[..., op.used_dim :] = 0
    made = {
        "q": Input(q, op.q_dtype, op.q_memory),
        "k": Input(k, op.k_dtype, op.k_memory),
        "v": Input(v, op.v_dtype, op.v_memory, outliers=True),
    }
    if op.mask != "none":
        mask = torch.randn(op.mask_shape) * 0.5
        mask[..., op.k_len - op.k_len // 8 :] = HIDDEN
        made["mask"] = Input(mask, op.mask_dtype)
    return made


def visible(op: Attention, rows: int) -> torch.Tensor | None:
    """Which keys each of the last `rows` queries sees, or None if all."""
    if not (op.causal or op.window):
        return None
    behind = torch.arange(op.k_len - rows, op.k_len)[:, None] - torch.arange(op.k_len)
    if op.causal:
        return (behind >= 0) & (behind < (op.window or op.k_len))
    return behind.abs() <= op.window // 2


def attend(
    op: Attention, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: Any = None
) -> torch.Tensor:
    """A head at a time, since all the scores at once may not fit in memory."""
    seen, group = visible(op, op.q_len), op.heads // op.kv_heads
    result = torch.empty_like(q)
    for b in range(op.batch):
        for h in range(op.heads):
            scores = q[b, h] @ k[b, h // group].T * op.scale
            if mask is not None:
                scores += mask[b % mask.shape[0], h % mask.shape[1]]
            if seen is not None:
                scores.masked_fill_(~seen, -math.inf)
            result[b, h] = scores.softmax(-1) @ v[b, h // group]
    return result


def reference(inputs: Config, p: Config) -> Output:
    op = attention_of(p)
    result = attend(op, inputs.q, inputs.k, inputs.v, vars(inputs).get("mask"))
    return Output(result, op.q_dtype, op.out_memory, lambda out: out[:, :, : op.used_rows, : op.used_dim])


def miniature(p: Config) -> dict[str, Value]:
    """Each query rounds on its own, so the last few of a few heads tell as much as all of them."""
    op = attention_of(p)
    rows = min(op.used_rows, TILE)
    heads = min(op.heads, max(1, 16 // rows))
    return {
        "batch": 1,
        "heads": heads,
        "kv_heads": heads,
        "q_len": rows,
        "used_rows": rows,
        "k_len": op.k_len,
    }
