"""Matmuls against real ttnn, on the mock and the simulator."""

import json
import os
import subprocess
import sys

import pytest
from support import ROOT, STAND_IN, TESTS, Commands, ttnn_environment

from autotune.ops.linear.plan import PARAMETERS


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    """Runs a helper script on the simulator or the mock, and returns what it wrote."""
    folder = tmp_path_factory.mktemp("simulator")

    def run(name, *arguments, device="sim"):
        env = ttnn_environment(device, "12x10")
        env["PYTHONPATH"] = os.pathsep.join(map(str, (ROOT, STAND_IN)))
        command = [sys.executable, TESTS / name, *arguments, "seen.json"]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=1800)
        assert done.returncode == 0, done.stderr.partition("backtrace:")[0][-3000:]
        return json.loads((folder / "seen.json").read_text())

    return run


@pytest.fixture(scope="module")
def seen(script):
    return script("linear_simulated.py")


@pytest.mark.mock
def test_constraints_agree_with_ttnn(script):
    result = script("linear_mocked.py", device="mock")
    sound = result["accepted"] - result["unsound"]
    assert result["shapes"] >= 20 and result["ours"] >= 2000 and result["drawn"] >= 2000 and sound > 400
    assert result["refused"] == []
    assert result["unsound_offered"] == 0
    assert len(result["missed"]) <= 0.05 * sound, result["missed"]


@pytest.mark.sim
@pytest.mark.parametrize("variant", PARAMETERS)
def test_every_variant_is_accurate_and_gives_the_layout(seen, variant):
    result = seen["variants"][variant]
    assert result["status"] in ("ok", "not_identical") and result["pcc"] > 0.9999, result
    assert result["right_layout"]


@pytest.mark.sim
@pytest.mark.parametrize("variant", ["mcast1d_in0", "mcast1d_in1", "minimal", "other split"])
def test_equal_numerics_keys_give_equal_bits(seen, variant):
    assert seen["variants"][variant]["same_key"]
    assert seen["variants"][variant]["status"] == "ok"


@pytest.mark.sim
def test_gaussian_inputs_hide_a_changed_in0_block_w_and_cancelling_ones_do_not(seen):
    traps = seen["traps"]
    assert traps["in0_block_w"]["differing"] == {"normal": 0}
    assert not traps["in0_block_w"]["same_key"]
    assert len(traps["seeds"]) == 10 and min(traps["seeds"]) > 32 * 32 / 2


@pytest.mark.sim
def test_gain_errors_are_inaccurate_whatever_their_pcc(seen):
    traps = seen["traps"]
    assert traps["baseline"]["status"] == "ok"
    assert traps["LoFi"]["pcc"] > 0.9998
    assert traps["LoFi"]["status"] == traps["bfloat16 sums"]["status"] == "inaccurate"
    assert "relative L2" in traps["LoFi"]["reason"]


@pytest.mark.sim
def test_a_tuned_weight_dtype_is_judged_against_the_original_weights(seen):
    traps = seen["traps"]
    assert traps["bfloat8_b"]["status"] == "ok"
    assert traps["bfloat8_b"]["rel_l2"] > 1.5 * traps["baseline"]["rel_l2"]
    assert traps["bfloat4_b"]["status"] == "inaccurate" and traps["bfloat4_b"]["pcc"] < 0.999


@pytest.mark.sim
def test_a_split_that_changes_the_layout_pays_for_a_reshard_and_is_not_drop_in(seen):
    assert not seen["variants"]["other split, as the model calls it"]["right_layout"]
    ours = seen["variants"]["other split"]
    assert ours["right_layout"] and "move the result" in ours["changes"][0]


@pytest.mark.sim
def test_a_program_config_needs_its_compute_config(seen):
    assert seen["traps"]["no compute config"]["status"] == "inaccurate"


@pytest.mark.sim
def test_configs_that_we_refuse_go_wrong_in_ttnn(seen):
    assert seen["unsound"]["narrow"]["status"] == "inaccurate"
    assert seen["unsound"]["overwritten"] > 0


@pytest.fixture(scope="module")
def fc2(tmp_path_factory):
    """A small fc2 study with the stand-in model: its baseline, one library config and one of cmm."""
    run = Commands(tmp_path_factory.mktemp("fc2"))
    settings = (
        "m=64 k=512 n=256 out_memory=block:2x2 pairs=1 lookahead=2 kb=8 in0_block_w=8 grid_x=2 grid_y=2"
    )
    settings += " per_core_M=1 per_core_N=4 transpose_mcast=0 shard_in=0 out_block_w=4 out_subblock_w=2"
    settings += " math_fidelity=HiFi2 fp32_dest_acc_en=1 packer_l1_acc=1"
    options = [word for setting in settings.split() for word in ("--set", setting)]
    where = ("--device", "sim", "--grid", "12x10", "--model-repo", STAND_IN)
    run("study", "fc2", *where, "--variant", "mcast2d", "--variant", "cmm", *options)
    return run


@pytest.mark.sim
def test_the_models_table_is_the_baseline_and_cmm_gives_its_bits(fc2):
    baseline, *others = fc2.results()
    config = baseline["config"]
    assert baseline["is_baseline"] and (config["in0_block_w"], config["grid_x"], config["grid_y"]) == (
        8,
        10,
        6,
    )
    assert sorted(row["variant"] for row in others) == ["cmm", "mcast2d"]
    assert all(row["status"] == "ok" and row["bit_identical"] for row in others)


@pytest.mark.sim
def test_the_exported_entry_gives_the_baselines_bits_and_layout(fc2, script):
    fc2("export", "fc2", "--out", "tuned.py", "--allow-unmeasured")
    result = script("linear_exported.py", fc2.folder / "tuned.py")
    assert result["same_bits"] and result["same_layout"] and result["nonzero"] > 1000
    # `tuned` finds the entry although no call was recorded, and leaves a call without the bias alone.
    assert result["looked_up"] and result["passed"] == [2, 4]
