"""Rules for a custom kernel, such as `add_layernorm`, that adds, norms and writes anywhere in one program.

It reads block shards and works on their cores. Nothing calibrates its estimate.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autotune import TILE, Config, Rejected
from autotune.lazy import ttnn
from autotune.ops import layernorm
from autotune.ops.layernorm import Norm, as_held, emulate, norm_of
from autotune.ops.linear import spell


@dataclass(frozen=True)
class Checked:
    """A call with a check of its own, which the tuner runs once in a trial and does not time."""

    call: Callable[[], list[Any]]
    check: Callable[[], None]

    def __call__(self) -> list[Any]:
        return self.call()


def supported(op: Norm) -> bool:
    plain = op.op == "layer_norm" and op.weight and op.bias and not (op.fuses_residual or op.inplace)
    tiled = op.in_dtype == op.residual_dtype == "bfloat16" and not (op.rows % TILE or op.width % TILE)
    return plain and tiled and op.source.kind == "block" and op.target.kind in ("l1", "width")


def estimate(op: Norm) -> float:
    """The library's ops, without the gaps between them."""
    return layernorm.estimate(as_held(op)) - (1 + op.residual) * op.hw.op_gap_us


def arguments(op: Norm) -> dict[str, Any]:
    """What the model passes besides its tensors."""
    written = spell(op.target) if op.target.sharded else None
    return {"residual": op.residual, "eps": op.eps, "out_memory_config": written}


def program(kernel: Any, pack: Any, op: Norm, device: Any, inputs: Config) -> Callable[[], list[Any]]:
    """`kernel(x, y or None, pack(weight, bias, device), eps)`, which gives the sum and the result.

    Where it writes shards, its check holds them to the bits that it writes interleaved.
    """
    weight, bias = (vector.flatten()[: op.width].float() for vector in (inputs.host.weight, inputs.host.bias))
    constants = pack(weight, bias, device)
    y = inputs.y if op.residual else None

    def call(**keywords: Any) -> list[Any]:
        return list(kernel(inputs.x, y, constants, op.eps, **keywords))[0 if op.residual else 1 :]

    if not op.target.sharded:
        return call
    sharded = functools.partial(call, out_memory_config=op.target.build(device, op.shape))
    return Checked(sharded, lambda: _require_same_bits(sharded, call))


def _require_same_bits(sharded: Callable[[], list[Any]], interleaved: Callable[[], list[Any]]) -> None:
    got, wanted = ([ttnn.to_torch(output) for output in call()] for call in (sharded, interleaved))
    for name, a, b in zip(("sum", "out")[-len(got) :], got, wanted, strict=True):
        if differing := int((~a.isclose(b, rtol=0, atol=0, equal_nan=True)).sum()):
            raise Rejected(
                "not_identical",
                f"{differing:,} elements of {name} differ between its sharded and its interleaved result",
            )


# Keywords of `Space.variant`.
DECLARATION: dict[str, Any] = {
    "where": lambda p: supported(norm_of(p)),
    "estimate": lambda p: estimate(norm_of(p)),
    "calibrated": False,
    "emulate": lambda inputs, c: emulate(as_held(norm_of(c)), inputs),
}
