"""Weights that a table narrows as they are uploaded, and the tensors that it must leave alone."""

import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support import TESTS, ttnn_environment
from test_moves import COMPUTE, HW, chosen, entry

from autotune import Call, TensorSpec
from autotune.lookup import Lookup
from autotune.model.checking.model import model_of
from autotune.model.optimizing.weights import narrowing_others, narrowings_of
from autotune.ops import call_space
from autotune.space.declare import Baseline
from autotune.space.pool import Candidate
from autotune.space.rewrite import pattern_of
from autotune.tables.file import Table

OPERANDS = {"input_tensor_a": TensorSpec((32, 256)), "input_tensor_b": TensorSpec((256, 256))}
LINEAR = Call("linear", OPERANDS, COMPUTE, (), tuple(OPERANDS))
WANTED = Baseline("mcast1d_in0", {"math_fidelity": "HiFi2"})


MODEL = """\
import sys
import torch, ttnn

torch.manual_seed(0)
device = ttnn.open_device(0, 0)
flags = dict(math_approx_mode=False, fp32_dest_acc_en=False, packer_l1_acc=False)
compute = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.LoFi, **flags)
if "install" in sys.argv:
    import table
    table.install()

def upload(rows, columns, device=device):
    return ttnn.from_torch(torch.randn(rows, columns), layout=ttnn.TILE_LAYOUT, device=device)

def linear(x, w):
    return ttnn.linear(x, w, compute_kernel_config=compute)

prompt, token = upload(64, 128), upload(32, 128)
shared, cache = ttnn.to_device(upload(128, 256, None), device), upload(128, 96)
if "edited" in sys.argv:
    ttnn.add(upload(128, 256), upload(128, 256))
ttnn.copy_host_to_device_tensor(upload(128, 96, None), cache)
results = [linear(prompt, shared), linear(token, shared), linear(token, cache)]
for result in results:
    ttnn.to_torch(result)
print("HELD", shared.dtype.name, cache.dtype.name, *{result.dtype.name for result in results})
"""
# The columns of its weight tell each case.
CASES = """\
import numpy as np, ttnn

device = ttnn.open_device(0, 0)

def upload(columns, rows=256, dtype=ttnn.bfloat16, device=device):
    return ttnn.from_torch(np.ones((rows, columns)), dtype, ttnn.TILE_LAYOUT, device)

x, tall = upload(256, 32), upload(256, 4096)
w = {columns: upload(columns) for columns in (512, 32, 64, 96, 128, 160, 192, 224, 288, 320)}
w[352] = upload(352, dtype=ttnn.bfloat8_b)
w[384] = ttnn.to_device(upload(384, device=None), device)
residual, narrow = upload(64), upload(192, dtype=ttnn.bfloat8_b)
ttnn.matmul(x, upload(416))  # an input that is dropped
for _ in range(2):
    ttnn.add(residual, residual)  # an activation that looks like a weight
    ttnn.add(w[96], w[96])  # a reader that is no matmul
    ttnn.copy_host_to_device_tensor(upload(128, device=None), w[128])  # a cache
    ttnn.matmul(tall, w[160])  # a reader that has no study
    ttnn.matmul(x, narrow)  # a call that the narrowed one would look like
    w[224] = upload(224)  # an input that is replaced
    ttnn.matmul(upload(256, 32, ttnn.bfloat8_b), w[288])  # ttnn would lower its fidelity
    w[320].buffer_address()  # for a kernel of the model's own
    results = [ttnn.matmul(x, weight) for weight in w.values()]
    ttnn.to_torch(results[0])
"""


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


def test_a_model_that_installs_its_table_or_dies_early_keeps_its_narrow_weights(card, monkeypatch):
    for name in ("PYTHONPATH", "AUTOTUNE_HOST_ROOT"):
        monkeypatch.setenv(name, card.env[name])
    Table(card.folder / "table.py").holding([bought := narrowing_entry()]).write()
    uploads = f"import table\ntable.install()\n{CASES.partition('x, tall')[0]}w = upload(256)\n"
    for rest, whole in (("ttnn.to_torch(ttnn.linear(upload(256, 32), w))", True), ("exit(1)", False)):
        with model_of(
            [sys.executable, str(card.write("model.py", uploads + rest))], None, None, None
        ) as model:
            graph = model.graph([])
        assert graph.steps and graph.whole == whole and not narrowing_others(graph, [bought])


def test_only_uploads_that_are_surely_weights_are_narrowed(card, monkeypatch):
    for name in ("PYTHONPATH", "AUTOTUNE_HOST_ROOT"):
        monkeypatch.setenv(name, card.env[name])
    with model_of([sys.executable, str(card.write("model.py", CASES))], None, None, None) as model:
        graph = model.graph([])
    matmuls = {step.kind.call for step in graph.steps if step.kind.call.function == "matmul"}
    studies = [
        SimpleNamespace(
            space="{0.shape[1]} {0.dtype}".format(call.tensors["input_tensor_b"]),
            patterns=[pattern_of(call)],
            problem={"weight_dtype": ""},
        )
        for call in matmuls
        if call.tensors["input_tensor_a"].shape[0] == 32
    ]
    found = {(*spaces, dtype) for dtype, spaces in narrowings_of(graph, studies)}
    assert found == {
        *((f"{columns} bfloat16", "bfloat8_b") for columns in (32, 384, 512)),
        *((f"{columns} bfloat16", "bfloat4_b") for columns in (192, 384, 512)),
        *((f"{columns} bfloat8_b", "bfloat4_b") for columns in (192, 352)),
    }
    assert not narrowings_of(replace(graph, uses={"tuned"}), studies)


@pytest.mark.slow
def test_a_budget_narrows_a_weight_for_all_its_readers_and_leaves_a_cache(card):
    card.env["FAKE_MATMUL_US"] = "20"
    command, table = [sys.executable, card.write("model.py", MODEL)], card.folder / "table.py"

    def optimize(*options, words=()):
        short = ("--out", table.name, "--trials", 1, "--soak", 16, "--pairs", 2)
        return card("optimize", *short, *options, "--", *command, *words).stdout

    def held():
        return subprocess.check_output([*command, "install"], env=card.env, text=True).split()[-3:]

    done = json.loads(optimize("--min-pcc", 0.999, "--json"))
    assert [item["changes"] for item in done["changed"]] == [["hold the weights as bfloat8_b"]] * 2
    assert done["check"]["time"]["saving_us"] == pytest.approx(40)
    assert all("weight_dtype=bfloat4_b" in item["config"] for item in done["refused"]) and done["refused"]
    assert held() == ["BFLOAT8_B", "BFLOAT16", "BFLOAT16"]
    assert "PCC 0.9999" in card("check", table.name, "--pairs", 0, "--", *command, "install").stdout
    card("verify", table.name)
    optimize()
    assert held() == ["BFLOAT8_B", "BFLOAT16", "BFLOAT16"], "a plain night keeps what the budget bought"

    card("export", "--out", "plain.py", status=None)
    assert not any(entry.drop_in.rewrite.narrowed for entry in Table.read(card.folder / "plain.py").entries)
    assert "other tensors now look like their weights" in optimize(words=["edited"])
    assert held() == ["BFLOAT16"] * 3


@pytest.mark.sim
def test_every_way_to_upload_narrows_the_weight_and_no_cache_file(run):
    Table(run.folder / "tuned_configs.py").holding([narrowing_entry()]).write()
    env = {**ttnn_environment("sim", "4x2"), "PYTHONPATH": str(run.folder)}
    words = [sys.executable, TESTS / "narrowing_simulated.py"]
    shown = subprocess.run(words, cwd=run.folder, env=env, capture_output=True, text=True)
    assert shown.returncode == 0 and "refused" not in shown.stderr, shown.stderr[-3000:]
    (seen,) = [json.loads(line[5:]) for line in shown.stdout.splitlines() if line.startswith("SEEN ")]
    assert set(seen["weights"]) == {"BFLOAT8_B"} and set(seen["left"]) == {"BFLOAT16"}
    assert seen["saved"] == [True, False, False], "a cache of the model's own never gets a narrow weight"
    assert seen["share"] < 0.6, "no wide copy is kept"
    early, *narrowed = seen["errors"]
    assert early < 0.004 and len(set(narrowed)) == 1 and early < narrowed[0] < 0.015
