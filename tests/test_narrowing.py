"""Weights that a table narrows as they are uploaded, and the tensors that it must leave alone."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from support import TESTS, ttnn_environment
from test_moves import COMPUTE, HW, chosen, entry

from autotune import Call, TensorSpec
from autotune.lookup import Lookup
from autotune.ops import call_space
from autotune.space.declare import Baseline
from autotune.space.pool import Candidate
from autotune.tables.file import Table

OPERANDS = {"input_tensor_a": TensorSpec((32, 256)), "input_tensor_b": TensorSpec((256, 256))}
LINEAR = Call("linear", OPERANDS, COMPUTE, (), tuple(OPERANDS))
WANTED = Baseline("mcast1d_in0", {"math_fidelity": "HiFi2"})


def narrow(candidate):
    return Candidate(candidate.variant, {**candidate.params, "weight_dtype": "bfloat8_b"})


def narrowing_entry():
    task, wide, baseline = chosen(call_space(LINEAR, grid=HW.grid), WANTED)
    found, candidate = entry(LINEAR, WANTED), narrow(wide)
    changes = {"config": candidate.params, "recipe": task.recipe(candidate)}
    return replace(
        found, drop_in=replace(found.drop_in, **changes, rewrite=task.rewrite(candidate, baseline))
    )


def test_a_narrowed_config_is_searched_for_a_budget_and_is_never_a_drop_in():
    task, wide, baseline = chosen(call_space(LINEAR, grid=HW.grid), Baseline("mcast1d_in0"))
    pool = task.valid_configs(["mcast1d_in0"])[0].including([narrow(wide)])
    rows = [pool.find(wide), pool.find(narrow(wide))]
    assert task.drop_in(pool)[rows].tolist() == [True, False]
    assert task.drop_in(pool, any_precision=True)[rows].all() and len({*task.numerics(pool)[rows]}) == 2
    assert not task.rewrite(narrow(wide), baseline).drop_in


def test_a_narrowed_config_serves_only_a_call_whose_weight_is_narrow():
    lookup, chip = Lookup([json.loads(json.dumps(narrowing_entry().as_data()))]), (HW.arch, HW.grid)
    narrowed = replace(LINEAR, tensors={**OPERANDS, "input_tensor_b": TensorSpec((256, 256), "bfloat8_b")})
    assert lookup.find(narrowed.key, chip) and not lookup.find(LINEAR.key, chip)


@pytest.mark.sim
def test_every_way_to_upload_narrows_the_weight_and_no_cache_file(run):
    Table(run.folder / "tuned_configs.py").holding([narrowing_entry()]).write()
    env = {**ttnn_environment("sim", "4x2"), "PYTHONPATH": str(run.folder)}
    words = [sys.executable, TESTS / "narrowing_simulated.py"]
    shown = subprocess.run(words, cwd=run.folder, env=env, capture_output=True, text=True)
    assert shown.returncode == 0 and "refused" not in shown.stderr, shown.stderr[-3000:]
    (seen,) = [json.loads(line[5:]) for line in shown.stdout.splitlines() if line.startswith("SEEN ")]
    assert set(seen["weights"]) == {"BFLOAT8_B"} and set(seen["left"]) == {"BFLOAT16"}
    assert seen["share"] < 0.6, "no wide copy is kept"
    early, *narrowed = seen["errors"]
    assert early < 0.004 and len(set(narrowed)) == 1 and early < narrowed[0] < 0.015
