"""The model that `discovered/` was recorded from."""

import torch
import ttnn

torch.manual_seed(0)
device = ttnn.open_device(device_id=0)


def tensor(*shape):
    return ttnn.from_torch(torch.randn(shape).bfloat16(), layout=ttnn.TILE_LAYOUT, device=device)


x = ttnn.layer_norm(tensor(64, 128), weight=tensor(1, 128), bias=tensor(1, 128))
ttnn.to_torch(ttnn.softmax(ttnn.linear(x, tensor(128, 256), bias=tensor(1, 256)), dim=-1))
ttnn.to_torch(ttnn.transformer.scaled_dot_product_attention(*(tensor(1, 2, 64, 64) for _ in "qkv")))
ttnn.close_device(device)
