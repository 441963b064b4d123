from autotune.ops import linear_space

space = linear_space(m=32, k=256, n=32, in_memory="dram", out_memory="dram", weight_dtype="bfloat16", bias=False)
