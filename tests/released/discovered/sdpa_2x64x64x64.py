"""The model's sdpa 2x64x64x64."""

from autotune.ops import attention_space

# Called at examples/vit_block.py:43
space = attention_space(
    heads=2, q_len=64, k_len=64, head_dim=64, causal=False, q_dtype="bfloat16", q_memory="dram",
    out_memory="dram",
    calls=2, arch="blackhole", grid="12x10",
)  # fmt: skip

space.baseline(
    "default", source="model",
    math_fidelity="default", fp32_dest_acc_en=False,
)  # fmt: skip

# From `autotune discover`, which never overwrites this file once it is edited: bc8aa390 d83717da
