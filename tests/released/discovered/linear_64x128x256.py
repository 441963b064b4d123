"""The model's linear 64x128x256."""

from autotune.ops import linear_space

# Called at examples/vit_block.py:47
space = linear_space(
    m=64, k=128, n=256, in_dtype="bfloat16", weight_dtype="bfloat8_b", out_dtype="bfloat16",
    in_memory="dram", out_memory="dram", bias=True, activation="gelu", core_grid="2x1",
    fidelity="LoFi", fp32_acc=False, packer_acc=True, approx=False,
    calls=2, arch="blackhole", grid="12x10",
)  # fmt: skip

space.baseline(
    "default", source="model",
    reshard=False, math_fidelity="LoFi", fp32_dest_acc_en=False, packer_l1_acc=True,
    fuse_activation=True,
)  # fmt: skip

# From `autotune discover`, which never overwrites this file once it is edited: a6beb0b1 5762caad
