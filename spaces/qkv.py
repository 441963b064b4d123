"""The backbone's query, key and value projection, 192x1280x4608."""

from autotune.ops.linear import guess, linear_space

space = linear_space(
    m=192, k=1280, n=4608, bias=True, in_memory="l1", out_memory="l1",
    calls=32, model_table="hamer.vit:tuned_matmul_configs",
)  # fmt: skip

# The key in the model's table and in the exported one, whatever this file is called.
space.entry(lambda: "qkv")

# On 12x10 this is the model's: the full grid, 6x2 tiles a core and 2x2 sub-blocks.
space.baseline(lambda p: guess("mcast1d_in0", p, in0_block_w=10, source="declared"))
