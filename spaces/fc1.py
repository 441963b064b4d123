"""The backbone's first MLP layer, 192x1280x5120. Its GELU is timed with fc2."""

from autotune.ops.linear import guess, linear_space

space = linear_space(
    m=192, k=1280, n=5120, bias=True, in_memory="l1", out_memory="l1",
    calls=32, inferred=("in_memory",), model_table="hamer.vit:tuned_matmul_configs",
)  # fmt: skip

# The key in the model's table and in the exported one, whatever this file is called.
space.entry(lambda: "fc1")

# Without the model's table: like qkv, which has the same input.
space.baseline(lambda p: guess("mcast1d_in0", p, in0_block_w=10))
