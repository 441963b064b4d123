"""`discover` and `apply` with real ttnn."""

import json
import re
import subprocess
import sys

import pytest
from support import ROOT, TESTS, ttnn_environment


@pytest.mark.mock
def test_baselines_and_rewritten_calls_make_the_programs_that_they_stand_for(tmp_path):
    env = {**ttnn_environment("mock", "8x4"), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, TESTS / "discover_mocked.py"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    reports = [json.loads(line[5:]) for line in done.stdout.splitlines() if line.startswith("CALL ")]
    assert len(reports) > 40 and not [report for report in reports if "error" in report]
    for report in reports:
        for ours, theirs in (*report["baselines"], report["foreseen"], *report["rewrites"]):
            assert ours == theirs, report["call"]
    assert sum(len(report["rewrites"]) for report in reports) > 2 * len(reports)

    # A space that is written by hand is found for its own call, and for no other.
    found = [json.loads(line[6:]) for line in done.stdout.splitlines() if line.startswith("FOUND ")]
    assert len(found) == len(reports) and all(names in ([], [own]) for own, names in found)
    (missed,) = [own for own, names in found if not names]
    assert "block:2x2:32x128" in missed  # that call asks for other shards than it gets


@pytest.mark.sim
def test_the_vit_block_keeps_its_bits_through_discover_study_export_and_apply(run):
    env = {**ttnn_environment("sim", "4x2"), "PYTHONPATH": str(ROOT)}
    model = ("--", sys.executable, ROOT / "examples" / "vit_block.py")

    def digest(text):
        return re.search(r"output: std 1\.\d+, sha256 (\w+)", text)[1]

    alone = subprocess.run(model[1:], cwd=run.folder, env=env, capture_output=True, text=True, check=True)
    found = run("discover", "--out", "found", "--samples", "--l1", "--json", *model, env=env)
    rows = {row["label"]: row for row in json.loads(found.stdout)}
    assert sorted(row["calls"] for row in rows.values() if row["tunable"]) == [2, 2, 2, 2, 2, 4]

    fc2 = rows["linear 64x256x128"]["space"]
    run("study", fc2, "--device", "sim", "--trials", 2, "--gate", "exact", env=env)
    run("export", "--out", "table.py", "--allow-unmeasured")
    tuned = run("apply", "table.py", "--json", *model, env=env)
    assert json.loads(tuned.stdout)["changed_calls"] == 2
    assert digest(alone.stdout) == digest(found.stderr) == digest(tuned.stderr)
