"""`optimize`, on a fake card whose times are known, and on the simulator."""

import json
import os
import sys

import pytest
from support import ROOT, TESTS

from autotune.tables.file import Table

OPS = """\
from autotune import Op

def knobs(call, hw):
    return {"cores": [1, 2, 4]}

def patch(call, params):
    return {"cores": params["cores"]}

scale = Op(("scale",), knobs, patch, lambda call, inputs: inputs["x"] * call.keywords["factor"])
"""
MODEL = """\
import torch, ttnn

torch.manual_seed(0)
ttnn.open_device(0, 0)
flags = dict(math_approx_mode=False, fp32_dest_acc_en=False, packer_l1_acc=False, dst_full_sync_en=False)
compute = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, **flags)
ttnn.state.crowded = True
ttnn.to_torch(ttnn.scale(ttnn.Tensor(torch.randn(32, 32)), factor=1.1, compute_kernel_config=compute))
"""
COMMAND = ("--", sys.executable, "model.py")


@pytest.mark.slow
def test_on_a_card_the_runner_up_takes_a_culprits_place_and_a_budget_buys_more(card):
    card.env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(TESTS / "model_card")])
    card.write("ops.py", OPS)
    card.write("pyproject.toml", '[tool.autotune]\nops = "ops.py"\n')
    card.write("model.py", MODEL)
    options = ("--trials", 12, "--soak", 50, "--pairs", 0, "--min-pcc", 0.9999)
    done = json.loads(card("optimize", "--out", "table.py", "--json", *options, *COMMAND).stdout)
    (changed,), check = done["changed"], done["check"]
    assert (changed["config"]["cores"], changed["config"]["math_fidelity"]) == (2, "HiFi2")
    assert changed["bit_identical"] is False and changed["changes"] == ["pass this compute config"]
    assert (check["pruned"], check["predicted_us"]) == ([changed["name"]], pytest.approx(120))
    assert 0.99995 <= check["pcc"] < 1 and Table.read(card.folder / "table.py").checked == check
    assert {row["config"]["cores"] for row in card.results() if row["status"] == "pruned"} == {4}
    soaks = card.sql("SELECT * FROM attempts WHERE test = 'soak' AND failure IS NULL")
    assert changed["config"] in [row["config"] for row in soaks]
