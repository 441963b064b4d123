"""The model's layer_norm 64x128."""

from autotune.ops import layernorm_space

# Called at examples/vit_block.py:40
# Called at examples/vit_block.py:46
space = layernorm_space(
    op="layer_norm", rows=64, width=128, eps=1e-06, weight=True, bias=True, in_dtype="bfloat16",
    in_memory="dram",
    calls=4, arch="blackhole", grid="12x10",
)  # fmt: skip

space.baseline(
    "default", source="model",
    math_fidelity="default", fp32_dest_acc_en=True,
)  # fmt: skip

# From `autotune discover`, which never overwrites this file once it is edited: 01842143 3369fac3
