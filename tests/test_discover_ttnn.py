"""What `discover` reads from real ttnn's calls, on the mock."""

import json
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
