"""One small call of each kind that the example models lack. Name some to run only those."""

import sys

import torch
import ttnn

device = ttnn.open_device(device_id=0, l1_small_size=16384)
ROWS = ttnn.ROW_MAJOR_LAYOUT


def up(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory=None, **more):
    return ttnn.from_torch(values, dtype, layout=layout, device=device, memory_config=memory, **more)


def draw(*shape, **how):
    return up(torch.randn(shape), **how)


def shards(kind, first, last, shape):
    cores = ttnn.CoreRangeSet({ttnn.CoreRange(ttnn.CoreCoord(*first), ttnn.CoreCoord(*last))})
    spec = ttnn.ShardSpec(cores, shape, ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(getattr(ttnn.TensorMemoryLayout, f"{kind}_SHARDED"), ttnn.BufferType.L1, spec)


def grouped(x, cores, **more):
    weight, bias = (
        up(ttnn.create_group_norm_weight_bias_rm(torch.rand(64), 64, cores), layout=ROWS) for _ in "wb"
    )
    mask = ttnn.to_device(ttnn.create_group_norm_input_mask(64, 4, cores, ttnn.bfloat16), device)
    return ttnn.group_norm(x, num_groups=4, weight=weight, bias=bias, input_mask=mask, **more)


def group_norm():
    return grouped(draw(1, 1, 128, 64), 2, core_grid=ttnn.CoreGrid(x=2, y=2), inplace=False, num_out_blocks=1)


def sharded_group_norm():
    place = shards("HEIGHT", (0, 0), (0, 1), (32, 64))
    x = draw(1, 1, 64, 64, layout=ROWS, memory=place)
    return grouped(x, 1, core_grid=ttnn.CoreGrid(x=1, y=2), memory_config=place)


def decode():
    q, k, v = draw(1, 2, 4, 32), draw(2, 2, 128, 32), draw(2, 2, 128, 32)
    config = ttnn.SDPAProgramConfig(compute_with_storage_grid_size=(4, 1), q_chunk_size=0, k_chunk_size=64)
    for position in (70, 71):
        ttnn.transformer.scaled_dot_product_attention_decode(
            q, k, v, cur_pos=[position, 9], program_config=config
        )


def chunked_prefill():
    q, k, v = draw(1, 4, 64, 32), draw(2, 2, 64, 32), draw(2, 2, 64, 32)
    pages = up(torch.tensor([[1, 0]], dtype=torch.int32), ttnn.int32, ROWS)
    config = ttnn.SDPAProgramConfig(compute_with_storage_grid_size=(4, 1), q_chunk_size=32, k_chunk_size=32)
    return ttnn.transformer.chunked_scaled_dot_product_attention(q, k, v, pages, 64, program_config=config)


def softmax_in_place():
    x = draw(1, 1, 64, 64, memory=shards("HEIGHT", (0, 0), (1, 0), (32, 64)))
    config = ttnn.SoftmaxShardedMultiCoreProgramConfig(
        compute_with_storage_grid_size=(2, 1), subblock_w=1, block_h=1, block_w=2
    )
    return ttnn.softmax_in_place(x, program_config=config)


def masked_softmax():
    return ttnn.scale_mask_softmax(draw(1, 1, 32, 64), 0.5, draw(1, 1, 32, 64))


def latent_prefill():
    config = ttnn.SDPAProgramConfig(compute_with_storage_grid_size=(2, 1), q_chunk_size=32, k_chunk_size=32)
    return ttnn.transformer.flash_mla_prefill(
        draw(1, 2, 64, 64), draw(1, 1, 64, 64), 32, program_config=config
    )


def conv3d():
    return ttnn.experimental.conv3d(
        input_tensor=draw(1, 3, 4, 4, 32, layout=ROWS),
        weight_tensor=draw(27 * 32, 32),
        config=ttnn.Conv3dConfig(C_in_block=32, C_out_block=32),
        dtype=ttnn.bfloat16,
        output_channels=32,
        kernel_size=(3, 3, 3),
    )


def summed():
    return ttnn.sum(draw(1, 1, 32, 128).reshape(1, 1, 64, 64), -1, True)


def synchronised_norm():
    config = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, dst_full_sync_en=True)
    return ttnn.layer_norm(draw(32, 64), weight=draw(1, 64), compute_kernel_config=config)


def off_the_origin():
    """ttnn 0.76 accepts this call and computes it wrongly, which its study reports."""
    config = ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
        compute_with_storage_grid_size=(4, 1), in0_block_w=1, out_subblock_h=1, out_subblock_w=1,
        per_core_M=1, per_core_N=1, fuse_batch=True, mcast_in0=True,
    )  # fmt: skip
    x = draw(32, 128, memory=shards("WIDTH", (1, 0), (2, 0), (32, 64)))
    return ttnn.matmul(x, draw(128, 128), program_config=config)


def minimal():
    sigmoid = ttnn.UnaryWithParam(ttnn.UnaryOpType.SIGMOID)
    return ttnn.experimental.minimal_matmul(draw(64, 64), draw(64, 64), fused_activation=sigmoid)


def fused_sigmoid():
    x, w = draw(64, 32), draw(64, 64)
    return ttnn.linear(x, w, transpose_a=True, activation="sigmoid", core_grid=ttnn.CoreGrid(x=2, y=1))


def prepared_convolution():
    sizes = {
        "in_channels": 32, "out_channels": 32, "batch_size": 1, "input_height": 8, "input_width": 8,
        "kernel_size": (3, 3), "stride": (1, 1), "padding": (1, 0, 1, 1), "dilation": (1, 1), "groups": 2,
        "device": device, "conv_config": ttnn.Conv2dConfig(weights_dtype=ttnn.bfloat16),
    }  # fmt: skip
    weight = ttnn.prepare_conv_weights(
        weight_tensor=ttnn.from_torch(torch.randn(32, 16, 3, 3)), weights_format="OIHW", has_bias=False,
        input_memory_config=ttnn.DRAM_MEMORY_CONFIG, input_layout=ROWS, input_dtype=ttnn.bfloat16, **sizes,
    )  # fmt: skip
    return ttnn.conv2d(input_tensor=draw(1, 8, 8, 32, layout=ROWS), weight_tensor=weight, **sizes)


def conv1d():
    return ttnn.conv1d(
        input_tensor=draw(1, 32, 32, layout=ROWS), weight_tensor=ttnn.from_torch(torch.randn(32, 32, 3)),
        device=device, in_channels=32, out_channels=32, batch_size=1, input_length=32, kernel_size=3,
        padding=1,
    )  # fmt: skip


def transposed_convolution():
    return ttnn.conv_transpose2d(
        input_tensor=draw(1, 4, 8, 32, layout=ROWS), weight_tensor=ttnn.from_torch(torch.randn(32, 64, 2, 2)),
        device=device, in_channels=32, out_channels=64, batch_size=1, input_height=4, input_width=8,
        kernel_size=(2, 2), stride=(2, 2),
    )  # fmt: skip


CALLS = (
    group_norm, sharded_group_norm, decode, chunked_prefill, softmax_in_place, masked_softmax, summed,
    synchronised_norm, off_the_origin, fused_sigmoid, prepared_convolution, conv1d, minimal,
    transposed_convolution, latent_prefill, conv3d,
)  # fmt: skip
for call in CALLS:
    if call.__name__ in sys.argv[1:] or not sys.argv[1:]:
        call()
ttnn.close_device(device)
