"""Any matmul: give its shape with `--set m=192 --set k=1280 --set n=5120`."""

from autotune.ops.linear import linear_space

space = linear_space()


@space.entry
def entry(m: int, k: int, n: int, batch: int, weight_batch: int) -> str:
    batches = max(batch, weight_batch)
    return f"linear_{f'{batches}x' if batches > 1 else ''}{m}x{k}x{n}"
