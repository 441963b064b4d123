"""The attention and layer-norm spaces on real ttnn. They share its processes, which are slow to start."""

import json
import subprocess
import sys

import pytest
from spaces_simulated import GRID, judged, script, task_of
from support import STAND_IN, Commands

from autotune.device.environment import environment

NORM = {"rows": 64, "width": 128, "in_memory": "block:2x2"}
CASES = {
    "causal, grouped, padded": (
        "vit_sdpa",
        {"heads": 4, "kv_heads": 2, "q_len": 96, "head_dim": 32, "used_dim": 20, "causal": True},
        [("default", {})],
    ),
    "masked": (
        "sdpa",
        {"batch": 2, "heads": 2, "q_len": 40, "k_len": 80, "head_dim": 32, "mask": "1xh", "scale": 0.3},
        [("prefill", {"k_chunk_size": 64})],
    ),
    "hgattn": (
        "hgattn",
        {"width": 64, "heads": 2, "head_dim": 32, "k_len": 64},
        [None, ("fused", {}), ("library", {})],
    ),
    "addln": ("addln", NORM, [None, ("default", {}), ("add_layernorm", {}), ("interleaved", {})]),
    "norm alone, width-sharded": (
        "addln",
        {**NORM, "residual": False, "out_memory": "width:4"},
        [None, ("add_layernorm", {})],
    ),
    "addln_qkv": (
        "addln_qkv",
        {"m": 64, "k": 128, "n": 128, "residual_memory": "block:2x2"},
        [None, ("add_layernorm", {"in0_block_w": 1, "shard_in": True})],
    ),
    "rms, fused residual, resharded": (
        "addln",
        {
            "op": "rms_norm",
            "rows": 40,
            "width": 100,
            "in_memory": "l1",
            "keep_sum": False,
            "bias": False,
            "weight_layout": "tile",
        },
        [("sharded", {"column_major": True, "grid_x": 2, "grid_y": 2})],
    ),
}

STREAM = "[1, 1, 192, 1280] BFLOAT16 BLOCK_SHARDED"
KEYS = "[1, 8, 192, 64] BFLOAT16 L1"
PACK = ["addln_constants", ["[1280] torch.float32", "[1280] torch.float32", "MeshDevice"], {}]
WIDTH = {"out_memory_config": ["WIDTH_SHARDED", [[0, 0, 7, 0]], [192, 160]]}
WEIGHT = ["CmmWeight", ["[1024, 512] torch.bfloat16", "MeshDevice", 16, 1, 32, "BFLOAT16"], {}]
OPERANDS = ["[1, 1, 32, 1024] FLOAT32 L1", "CmmWeight", "[1, 1, 32, 512] FLOAT32 L1"]
GEMV = {"ln_eps": 1e-5, "out_dtype": "BFLOAT16", "out_heads": 8, "cores": [[0, 0, 7, 3]]}
CORNER = [[8, 8, 11, 9]]
# How the model's own scripts call its kernels on 12x10: name, positional arguments, keywords.
MODEL_CALLS = {
    "addln": [PACK, ["add_layernorm", [STREAM, STREAM, "list", 1e-6], {}]],
    "no residual": [PACK, ["add_layernorm", [STREAM, None, "list", 1e-6], {}]],
    "width": [PACK, ["add_layernorm", [STREAM, STREAM, "list", 1e-6], WIDTH]],
    "chain": [PACK, ["add_layernorm", [STREAM, STREAM, "list", 1e-6], {}]],
    "chain, width": [PACK, ["add_layernorm", [STREAM, STREAM, "list", 1e-6], WIDTH]],
    "separate": [
        WEIGHT,
        ["hgemv", OPERANDS, GEMV],
        ["hattn2", ["[1, 8, 32, 64] BFLOAT16 L1", KEYS, KEYS, 0.125], {"cores": CORNER}],
    ],
    "fused": [WEIGHT, ["hgemv", OPERANDS, {**GEMV, "attn": [KEYS, KEYS, 0.125, CORNER]}]],
}

LOAD = f"""
import json, sys
sys.modules["autotune"] = None
import tuned
tables = {{kind: getattr(tuned, f"tuned_{{kind}}_configs")("{GRID}") for kind in sys.argv[1:]}}
for name, entry in tables["kernel"].items():
    tables["kernel"][name] = tuned.build(entry["recipe"])["compute"]
types = {{kind: {{name: type(table[name]).__name__ for name in table}} for kind, table in tables.items()}}
with open("types.json", "w") as file:
    json.dump(types, file)
"""


@pytest.fixture(scope="module")
def mocked(tmp_path_factory):
    return script(tmp_path_factory.mktemp("mock"), "spaces_mocked.py", "mock", "12x10")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return judged(tmp_path_factory.mktemp("simulator"), CASES)


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    run = Commands(tmp_path_factory.mktemp("studies"))

    def study(space, *options, **fields):
        settings = [word for name, value in fields.items() for word in ("--set", f"{name}={value}")]
        run.study(space, "--device", "sim", "--grid", GRID, *options, *settings)

    study("head_sdpa", "--variant", "decode", "--trials", 3)
    # HiFi3 is accurate and estimated to be faster, so this gives a winner that is not drop-in.
    only = {"sharding": "block", "column_major": False, "grid_x": 2, "grid_y": 2, "subblock_w": 2}
    flags = {"legacy_reduction": False, "legacy_rsqrt": False, "fp32_dest_acc_en": True}
    study("addln", "--variant", "sharded", math_fidelity="HiFi3", **NORM, **only, **flags)
    study("fc2", "--trials", 1, "--model-repo", STAND_IN, m=32, k=64, n=64)
    return run


@pytest.mark.mock
def test_ttnn_accepts_every_config_that_is_offered(mocked):
    assert len(mocked["configs"]) > 500
    assert [item for item in mocked["configs"] if item["error"]] == []


@pytest.mark.mock
def test_the_count_of_attentions_buffers_is_a_close_lower_bound(mocked):
    gaps = [item["buffers"] - item["counted"] for item in mocked["configs"] if "counted" in item]
    assert min(gaps) >= 0 and max(gaps) < 64 << 10


@pytest.mark.mock
def test_a_drop_in_config_is_recovered_from_its_ttnn_object(mocked):
    assert sum(item["recovered"] is True for item in mocked["configs"]) > 100
    assert [item for item in mocked["configs"] if item["recovered"] is False] == []


@pytest.mark.mock
@pytest.mark.parametrize("case", MODEL_CALLS)
def test_the_models_kernels_are_called_as_its_scripts_call_them(mocked, case):
    assert mocked["calls"][case] == MODEL_CALLS[case]


@pytest.mark.sim
@pytest.mark.parametrize("case", CASES)
def test_each_config_is_accurate_and_gives_the_layout(seen, case):
    assert len(seen[case]) == len(CASES[case][2])
    for result in seen[case]:
        assert result["status"] in ("ok", "not_identical") and result["right_layout"], result
        assert result["rel_l2"] < 0.04 and 1 / 3 < result["forecast_rel_l2"] / result["rel_l2"] < 3, result


@pytest.mark.sim
@pytest.mark.parametrize("space", ["hgattn", "addln", "addln_qkv"])
def test_the_cases_cover_every_variant(seen, space):
    assert {result["config"].split()[0] for result in seen[space]} == task_of(space).space.variants.keys()


@pytest.mark.sim
def test_each_output_has_a_gate(seen):
    outputs = [
        seen[case][0]["outputs"] for case in ("addln", "norm alone, width-sharded", "addln_qkv", "hgattn")
    ]
    assert outputs == [["sum", "out"], ["out"], ["sum", "out"], ["q", "context"]]


@pytest.mark.sim
def test_fusing_keeps_the_bits_of_the_separate_programs(seen):
    assert [result["status"] for result in seen["hgattn"][:2]] == ["ok", "ok"]


@pytest.mark.sim
def test_decode_passes_64_and_fails_32_in_its_first_trials(studied):
    rows = [row for row in studied.results() if row["variant"] == "decode"]
    assert {row["config"]["k_chunk_size"]: row["status"] for row in rows} == {64: "ok", 32: "inaccurate"}


@pytest.mark.sim
def test_one_file_holds_all_five_tables_and_its_entries_pass(studied):
    studied("export", "--out", "tuned.py", "--allow-unmeasured")
    command = [sys.executable, "-c", LOAD, "matmul", "attention", "layernorm", "compute", "kernel"]
    env = environment("mock", studied.folder / "mock")
    subprocess.run(command, cwd=studied.folder, env=env, capture_output=True, check=True)
    compute = "WormholeComputeKernelConfig"
    assert json.loads((studied.folder / "types.json").read_text()) == {
        "matmul": {},  # fc2's baseline is a guess at this shape, and nothing beat it
        "attention": {"head_sdpa": "SDPAProgramConfig"},
        "layernorm": {"addln": "LayerNormShardedMultiCoreProgramConfig"},
        "compute": {"head_sdpa": compute, "addln": "NoneType"},
        "kernel": {"addln": compute},
    }
    lines = studied("verify", "tuned.py", "--device", "sim", "--model-repo", STAND_IN).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 4
