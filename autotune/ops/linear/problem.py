"""The problem `activation(x @ w + bias)`: its fields, inputs and torch reference."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from autotune.hardware import TILE, TILE_BYTES, Hardware, parse_grid, tiles
from autotune.lazy import torch
from autotune.ops.activations import ACTIVATIONS
from autotune.ops.family import values_of
from autotune.space.call import too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import Memory, memory
from autotune.space.params import Config, OneOf, Value, divisors
from autotune.space.rounding import stored

DTYPES = tuple(TILE_BYTES)

FIELDS: dict[str, Value | OneOf] = {
    "m": 192,
    "k": 1280,
    "n": 1280,
    "batch": 1,
    "weight_batch": 1,
    "in_dtype": OneOf(*DTYPES),
    "weight_dtype": OneOf("bfloat8_b", "bfloat16", "float32", "bfloat4_b"),
    "out_dtype": OneOf(*DTYPES),
    "in_memory": "dram",
    "weight_memory": OneOf("dram", "l1", "dram_sharded"),
    "out_memory": "dram",
    "bias": False,
    "bias_dtype": OneOf(*DTYPES),
    "gelu_before": False,
    "activation": OneOf("none", *ACTIVATIONS),
    # How the model makes the call today. A config that departs from these is not drop-in.
    "op": OneOf("linear", "minimal_matmul"),
    "core_grid": "none",
    "activation_fused": True,
    "fidelity": OneOf("HiFi2", "LoFi", "HiFi3", "HiFi4"),
    "fp32_acc": True,
    "packer_acc": True,
    "approx": True,
}
DEFAULTS = values_of(FIELDS, {})


@dataclass(frozen=True, eq=False)
class Linear:
    """The fields, with sizes in tiles and layouts resolved."""

    hw: Hardware
    m: int
    k: int
    n: int
    batch: int
    weight_batch: int
    in_dtype: str
    weight_dtype: str
    out_dtype: str
    in_memory: str
    weight_memory: str
    out_memory: str
    bias: bool
    bias_dtype: str
    gelu_before: bool
    activation: str
    op: str
    core_grid: str
    activation_fused: bool
    fidelity: str
    fp32_acc: bool
    packer_acc: bool
    approx: bool

    @functools.cached_property
    def mt(self) -> int:
        return tiles(self.m)

    @functools.cached_property
    def kt(self) -> int:
        return tiles(self.k)

    @functools.cached_property
    def nt(self) -> int:
        return tiles(self.n)

    @functools.cached_property
    def out_batch(self) -> int:
        return max(self.batch, self.weight_batch)

    @functools.cached_property
    def source(self) -> Memory:
        """Where the model holds `x`."""
        return resolve(self.in_memory, self.batch * self.mt, self.kt, self.hw)

    @functools.cached_property
    def target(self) -> Memory:
        """Where the model's next op expects the result."""
        return resolve(self.out_memory, self.out_batch * self.mt, self.nt, self.hw)

    @property
    def in_shape(self) -> tuple[int, ...]:
        return 1, self.batch, self.m, self.k

    @property
    def out_shape(self) -> tuple[int, ...]:
        return 1, self.out_batch, self.m, self.n


_key = operator.itemgetter("hw", *FIELDS)
_linear = functools.lru_cache(maxsize=256)(Linear)


def linear_of(fields: Config | Mapping[str, Any]) -> Linear:
    """The problem that these fields and `hw` describe. Fields that are missing take their defaults."""
    values = vars(fields) if isinstance(fields, Config) else fields
    try:
        return _linear(*_key(values))
    except KeyError:
        return _linear(*_key({**DEFAULTS, **values}))


def resolve(text: str, rows: int, columns: int, hw: Hardware) -> Memory:
    """A layout in the one spelling that compares equal. A bare kind splits evenly over most cores."""
    kind = text.strip().lower()
    if kind == "block":
        text = f"block:{largest_divisor(columns, hw.grid_x)}x{largest_divisor(rows, hw.grid_y)}"
    elif kind in ("width", "height"):
        text = f"{kind}:{largest_divisor(columns if kind == 'width' else rows, hw.cores)}"
    layout = memory(text)
    if not layout.sharded:
        return layout
    height, width = layout.shard_tiles(rows, columns)
    if layout.rectangle is None:
        layout = replace(layout, rectangle=first_cores(layout.cores, hw.grid_x))
    return replace(layout, shard=(height * TILE, width * TILE))


def first_cores(count: int, grid_x: int) -> tuple[int, int] | None:
    """The rectangle that a grid's first cores form, row by row, if they form one."""
    if count <= grid_x:
        return count, 1
    return None if count % grid_x else (grid_x, count // grid_x)


def spell(layout: Memory) -> str:
    """The memory string of a resolved layout."""
    if not layout.shard:
        return layout.kind
    cores = "x".join(map(str, layout.rectangle or [layout.cores]))
    return f"{layout.kind}:{cores}:{layout.shard[0]}x{layout.shard[1]}{':col' if layout.column_major else ''}"


def weight_dtypes(p: Config) -> tuple[str, ...] | None:
    """The values of the parameter `weight_dtype`, which exists only if `--set` gave it several."""
    own = linear_of(p).weight_dtype
    return (own, *(dtype for dtype in DTYPES if dtype != own)) if "weight_dtype" in p.tuned else None


def largest_divisor(number: int, limit: int) -> int:
    return max(divisor for divisor in divisors(number) if divisor <= limit)


def l1_bytes(layout: Memory, rows: int, columns: int, dtype: str, hw: Hardware) -> int:
    """What a tensor of `rows` x `columns` tiles takes from each core."""
    return layout.l1_tiles(rows, columns, hw) * TILE_BYTES[dtype]


def check(p: Config) -> str | None:
    """What is wrong with the fields, if anything."""
    op = linear_of(p)
    if fault := too_large((op.batch, op.m, op.k), (op.weight_batch, op.k, op.n), (op.out_batch, op.m, op.n)):
        return fault
    if op.batch != op.weight_batch and 1 not in (op.batch, op.weight_batch):
        return f"batch={op.batch} and weight_batch={op.weight_batch} must be equal, or one of them 1."
    if op.weight_batch > 1 and (op.bias or op.op == "minimal_matmul"):
        return "batched weights take no bias, and minimal_matmul does not take them."
    if op.core_grid != "none":
        x, y = parse_grid(op.core_grid)
        if x > op.hw.grid_x or y > op.hw.grid_y:
            return f"core_grid={op.core_grid} does not fit the {op.hw.grid} grid."
    held = 0
    for name, layout, rows, columns, dtype in (
        ("in_memory", op.source, op.batch * op.mt, op.kt, op.in_dtype),
        ("out_memory", op.target, op.out_batch * op.mt, op.nt, op.out_dtype),
    ):
        if not layout.fits(op.hw):
            return f"{name}={getattr(op, name)} needs more cores than the {op.hw.grid} grid has."
        if layout.sharded:
            height, width = layout.shard_tiles(rows, columns)
            least = replace(layout, shard=None).shard_tiles(rows, columns)
            if height < least[0] or width < least[1]:
                return f"the shards of {name}={getattr(op, name)} do not cover the tensor."
        held += l1_bytes(layout, rows, columns, dtype, op.hw)
    if held >= op.hw.l1_bytes:
        return f"the input and output take {held:,} bytes of each core's L1, which has {op.hw.l1_bytes:,}."
    return None


def inputs(p: Config) -> dict[str, Input]:
    op = linear_of(p)
    batch = (1, op.weight_batch) if op.weight_batch > 1 else ()
    made = {
        "x": Input(torch.randn(op.in_shape) * 1.5, op.in_dtype, spell(op.source), outliers=True),
        "w": Input(
            torch.randn(*batch, op.k, op.n) * op.k**-0.5,
            op.weight_dtype,
            "l1" if op.weight_memory == "l1" else "dram",
            unquantised="weight_dtype" in p.tuned,
        ),
    }
    return {**made, "bias": Input(torch.randn(1, 1, 1, op.n) * 0.1, op.bias_dtype)} if op.bias else made


def activate(tensor: torch.Tensor, activation: str) -> torch.Tensor:
    if activation == "none":
        return tensor
    return getattr(torch.nn.functional, ACTIVATIONS[activation].function)(tensor)


def operand(x: torch.Tensor, op: Linear) -> torch.Tensor:
    """What the matmul multiplies: `x`, or its GELU as that is stored."""
    return stored(activate(x, "gelu"), op.in_dtype) if op.gelu_before else x


def reference(inputs: Config, p: Config) -> Output:
    op = linear_of(p)
    product = operand(inputs.x, op) @ inputs.w
    result = activate(product + inputs.bias if op.bias else product, op.activation)
    return Output(result, op.out_dtype, spell(op.target))


def cancelling(inputs: Config, p: Config) -> dict[str, torch.Tensor]:
    """`[x, x] @ [w; -w]` is zero but for rounding, so any change in the order of the sum shows."""
    half = inputs.x.shape[-1] // 2
    x, w = inputs.x.clone(), torch.zeros_like(inputs.w)
    x[..., half : 2 * half] = x[..., :half]
    w[..., :half, :] = inputs.w[..., :half, :]
    w[..., half : 2 * half, :] = -inputs.w[..., :half, :]
    return {"x": x, "w": w, **({"bias": torch.zeros_like(inputs.bias)} if p.bias else {})}


def miniature(m: int, n: int) -> dict[str, Value]:
    """Each output rounds on its own, so a corner of the result tells as much as all of it."""
    return {
        "m": min(m, 32),
        "n": min(n, 2048 // min(m, 32)),
        "batch": 1,
        "weight_batch": 1,
        "in_memory": "dram",
        "out_memory": "dram",
    }
