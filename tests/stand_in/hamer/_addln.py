"""The fused residual add and layer norm."""

import torch
import ttnn


def addln_constants(gamma, beta, device):
    assert gamma.shape == beta.shape == (gamma.numel(),) and gamma.dtype == beta.dtype == torch.float32
    return [
        ttnn.from_torch(
            vector.reshape(1, 1, -1, 32), dtype=ttnn.bfloat16, layout=ttnn.ROW_MAJOR_LAYOUT, device=device
        )
        for vector in (gamma, beta)
    ]


def add_layernorm(x, y, constants, eps, *, out_memory_config=None):
    """The sum, or None without `y`, and its norm in L1 or in the width shards that were asked for."""
    assert x.memory_config().memory_layout == ttnn.TensorMemoryLayout.BLOCK_SHARDED
    assert (
        out_memory_config is None or out_memory_config.memory_layout == ttnn.TensorMemoryLayout.WIDTH_SHARDED
    )
    total = None if y is None else ttnn.add(x, y, memory_config=x.memory_config())
    normed = ttnn.layer_norm(x if y is None else total, weight=constants[0], bias=constants[1], epsilon=eps)
    return total, ttnn.to_memory_config(normed, out_memory_config or ttnn.L1_MEMORY_CONFIG)
