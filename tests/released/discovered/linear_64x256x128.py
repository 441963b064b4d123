"""The model's linear 64x256x128."""

from autotune.ops import linear_space

# Called at examples/vit_block.py:48
space = linear_space(
    m=64, k=256, n=128, in_dtype="bfloat16", weight_dtype="bfloat8_b", out_dtype="bfloat16",
    in_memory="dram", out_memory="dram", bias=True, fidelity="HiFi2", fp32_acc=True,
    packer_acc=True, approx=False,
    calls=2, arch="blackhole", grid="12x10",
)  # fmt: skip

space.baseline(
    "mcast2d", source="model",
    math_fidelity="HiFi2", fp32_dest_acc_en=True, packer_l1_acc=True, fuse_activation=False,
    grid_x=1, grid_y=1, per_core_M=2, per_core_N=4, in0_block_w=4, out_subblock_h=1,
    out_subblock_w=1, out_block_h=2, out_block_w=4, fuse_batch=True, shard_in=False,
    transpose_mcast=False,
)  # fmt: skip

# From `autotune discover`, which never overwrites this file once it is edited: 981a43de ead40505
