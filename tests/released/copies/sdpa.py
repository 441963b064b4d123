"""Any attention: give its shape with `--set heads=16 --set q_len=1024 --set head_dim=64`."""

from typing import Any

from autotune.ops.attention import attention_of, attention_space

space = attention_space()


@space.entry
def entry(p: Any) -> str:
    op = attention_of(p)
    name = f"sdpa_{op.batch}x{op.heads}x{op.q_len}x{op.k_len}x{op.head_dim}"
    marks = {
        f"kv{op.kv_heads}": op.kv_heads != op.heads,
        "causal": op.causal,
        f"window{op.window}": op.window,
        f"mask{op.mask}": op.mask != "none",
    }
    return "_".join([name, *(mark for mark, applies in marks.items() if applies)])
