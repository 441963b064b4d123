"""What the lists of minimal_matmul offer."""

import pytest

from autotune.hardware import hardware
from autotune.ops import linear_space
from autotune.space.task import Task


@pytest.mark.parametrize("sides", [(5, 7, 9), (10, 9, 7), (13, 3, 6), (3, 16, 16)])
def test_every_side_up_to_16_is_offered_also_beyond_a_cores_share(sides):
    task = Task(linear_space(m=2368, k=1280, n=1280, fidelity="LoFi", op="minimal_matmul"), hardware())
    pool, sampled = task.valid_configs(["minimal"])
    wanted = {f"{side}_block_size": size for side, size in zip("MKN", sides, strict=True)}
    assert pool.where(**wanted).any() and not sampled
