"""What the device does to values as it stores and multiplies them, in torch."""

from __future__ import annotations

from collections.abc import Callable

from autotune.lazy import torch

BLOCK = 16  # neighbours in a row that share an exponent
MANTISSA_BITS = {"bfloat8_b": 7, "bfloat4_b": 3}


def stored(tensor: torch.Tensor, dtype: str) -> torch.Tensor:
    """The values that come back after an upload as `dtype`, in float64."""
    if dtype == "bfloat16":
        return tensor.to(torch.bfloat16).double()
    if dtype not in MANTISSA_BITS:
        return tensor.float().double() if dtype == "float32" else tensor.double()
    bits, width = MANTISSA_BITS[dtype], tensor.shape[-1]
    blocks = torch.nn.functional.pad(tensor.double(), (0, -width % BLOCK)).unflatten(-1, (-1, BLOCK))
    step = torch.exp2(torch.frexp(blocks.abs().amax(-1, keepdim=True)).exponent.double() - bits)
    return ((blocks / step).round().clamp(1 - 2**bits, 2**bits - 1) * step).flatten(-2)[..., :width]


def leading_bits(tensor: torch.Tensor, count: int) -> torch.Tensor:
    """Each value cut to its first `count` significant bits, in float32."""
    return (tensor.float().contiguous().view(torch.int32) & -(1 << (24 - count))).view(torch.float32)


def multiplied(
    a: torch.Tensor, b: torch.Tensor, fidelity: str, product: Callable[..., torch.Tensor]
) -> torch.Tensor:
    """`product(a, b)` from the bits that the multiplier takes at this fidelity, as in a matmul `a @ b`."""
    a_bits, b_bits = {"LoFi": (7, 5), "HiFi2": (7, 10)}.get(fidelity, (11, 10))
    return product(leading_bits(a, a_bits), leading_bits(b, b_bits)).double()
