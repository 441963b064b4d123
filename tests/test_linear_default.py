"""Our forecast of the config that ttnn takes when it is given none."""

import pytest
from spaces_simulated import script


@pytest.mark.mock
def test_the_depth_along_k_is_ttnns_own(tmp_path):
    seen = script(tmp_path, "default_mocked.py", "mock", "12x10")
    missed = [matmul for matmul in seen if matmul["ours"] != matmul["ttnn"]]
    assert len({matmul["ttnn"] for matmul in seen}) > 5
    assert len(missed) <= 0.03 * len(seen), missed
