"""Calls that look alike whether they are right or wrong. The last one stops the simulator."""

import torch
import ttnn

device = ttnn.open_device(device_id=0, l1_small_size=16384)
HEIGHT, BLOCK = ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.TensorMemoryLayout.BLOCK_SHARDED


def up(values, layout=ttnn.TILE_LAYOUT, memory=None):
    return ttnn.from_torch(values, ttnn.bfloat16, layout=layout, device=device, memory_config=memory)


def layer(inputs, outputs, shards):
    return {
        "in_channels": inputs, "out_channels": outputs, "batch_size": 1, "input_height": 8, "input_width": 8,
        "kernel_size": (3, 3), "stride": (1, 1), "padding": (1, 1), "dilation": (1, 1), "groups": 1,
        "device": device, "conv_config": ttnn.Conv2dConfig(weights_dtype=ttnn.bfloat16, shard_layout=shards),
    }  # fmt: skip


# Right: a first layer, whose prepared weights are padded by more than a tile.
stem, image = layer(3, 32, HEIGHT), up(torch.randn(1, 8, 8, 3), ttnn.ROW_MAJOR_LAYOUT)
weights = ttnn.prepare_conv_weights(
    weight_tensor=ttnn.from_torch(torch.randn(32, 3, 3, 3)), weights_format="OIHW", has_bias=False,
    input_memory_config=image.memory_config(), input_layout=image.layout, input_dtype=image.dtype, **stem,
)  # fmt: skip
ttnn.conv2d(input_tensor=image, weight_tensor=weights, **stem)

# Right twice, and then wrong, with the weights that another config prepared.
x, weights = up(torch.randn(1, 8, 8, 64), ttnn.ROW_MAJOR_LAYOUT), ttnn.from_torch(torch.randn(64, 64, 3, 3))
for shards in (HEIGHT, HEIGHT, BLOCK):
    _, (weights, _) = ttnn.conv2d(
        input_tensor=x, weight_tensor=weights, return_weights_and_bias=True, **layer(64, 64, shards)
    )

# Wrong only on the model's own scores, which overflow.
scores, mask = up(torch.randn(1, 1, 32, 64) + 100), up(torch.zeros(1, 1, 1, 64))
ttnn.scale_mask_softmax_in_place(scores, 1.0, mask, numeric_stable=False)

# Wrong: its sub-block does not fit in the registers.
cores = ttnn.CoreRangeSet({ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(1, 0))})
shard = ttnn.MemoryConfig(
    HEIGHT, ttnn.BufferType.L1, ttnn.ShardSpec(cores, (32, 384), ttnn.ShardOrientation.ROW_MAJOR)
)
config = ttnn.SoftmaxShardedMultiCoreProgramConfig(
    compute_with_storage_grid_size=(2, 1), subblock_w=12, block_h=1, block_w=12
)
ttnn.to_torch(ttnn.softmax_in_place(up(torch.randn(1, 1, 64, 384), memory=shard), program_config=config))
ttnn.close_device(device)
