"""The MANO head's cross-attention: 8 heads of 64, one query in a tile of 32 rows, and 192 keys."""

from autotune.ops.attention import attention_space

space = attention_space(
    heads=8, q_len=32, used_rows=1, k_len=192, head_dim=64,
    q_memory="l1", k_memory="l1", v_memory="l1", out_memory="l1",
    fidelity="HiFi4", fp32_acc=True, approx=False, calls=6,
)  # fmt: skip

space.baseline("prefill", q_chunk_size=32, k_chunk_size=192, exp_approx_mode=False)
