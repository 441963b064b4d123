"""Recorded calls with real ttnn: from `discover` through `study` and `export` to `apply` and `tuned`."""

import json
import subprocess
import sys

import pytest
from support import ROOT, TESTS

from autotune.device.environment import environment
from autotune.ops.registry import NO_CONFIG

EXAMPLES = ROOT / "examples"


@pytest.mark.mock
def test_every_op_with_a_config_is_tunable_and_ttnn_takes_its_patches(run):
    env = {**environment("mock", run.folder / "mock"), "PYTHONPATH": str(ROOT)}
    mocked = (sys.executable, TESTS / "calls_mocked.py")
    rows = []
    for model in (TESTS / "other_calls.py", EXAMPLES / "decoder_layer.py", EXAMPLES / "resnet_bottleneck.py"):
        rows += json.loads(run("discover", "--json", "--out", "found", "--", *mocked, model, env=env).stdout)
    assert {row["reason"] for row in rows} == {None, NO_CONFIG}
    assert {"add", "experimental.nlp_concat_heads"} < {row["function"] for row in rows if row["reason"]}
    (decode,) = (row for row in rows if row["op"] == "sdpa_decode")
    assert decode["calls"] == 2 and "found/scaled_dot_product_attention_decode_" in decode["space"]

    done = subprocess.run([*mocked, "found"], cwd=run.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    results = json.loads(done.stdout.partition("RESULTS ")[2].partition("\n")[0])
    assert len(results) == 23
    for name, (baseline, *patched) in results.items():
        assert baseline and baseline in patched, name
        assert all(result in (baseline, None) for result in patched), name
