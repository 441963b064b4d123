"""The backbone's attention output projection, 192x1536x1280: 16 heads of 80, each padded to 96."""

from autotune.ops.linear import guess, linear_space

space = linear_space(
    m=192, k=1536, n=1280, bias=True, in_memory="l1", out_memory="block",
    calls=32, inferred=("k", "in_memory", "out_memory"), model_table="hamer.vit:tuned_matmul_configs",
)  # fmt: skip

# The key in the model's table and in the exported one, whatever this file is called.
space.entry(lambda: "proj")

# Without the model's table: like fc2, which also feeds the block-sharded residual.
space.baseline(lambda p: guess("mcast2d", p, in0_block_w=16))
