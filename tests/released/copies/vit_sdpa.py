"""The backbone's self-attention: 16 heads over 192 tokens, each head's 80 channels padded to 96."""

from autotune.ops.attention import attention_space

space = attention_space(
    heads=16, q_len=192, head_dim=96, used_dim=80,
    q_memory="l1", k_memory="l1", v_memory="l1", out_memory="l1",
    fidelity="HiFi2", fp32_acc=True, packer_acc=True, calls=32,
    inferred=("head_dim", "q_memory", "k_memory", "v_memory", "out_memory", "fidelity", "fp32_acc"),
)  # fmt: skip

# Like the head's: the full grid, one tile of queries and all the keys at once.
space.baseline("prefill", source="inferred", q_chunk_size=32, k_chunk_size=192)
