"""What users hold from the first release keeps working. `released/` was made by it, and is never edited."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from support import ROOT, TESTS, Commands

from autotune.device.job import Device
from autotune.judge.today import Today
from autotune.space.loader import find_spaces
from autotune.tuning.binding import bind
from autotune.tuning.options import Options, Project
from autotune.tuning.planning import facts_of

RELEASED = TESTS / "released"
NAMES = json.loads((RELEASED / "names.json").read_text())


@pytest.fixture
def old(tmp_path):
    """The commands in a folder that the first release left, on the fake card of that release."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    with closing(sqlite3.connect(tmp_path / "results.db")) as connection:
        connection.executescript((RELEASED / "results.sql").read_text().replace("$FOLDER", str(tmp_path)))
    commands = Commands(tmp_path, fake_cards=1)
    commands.env["PYTHONPATH"] = f"{ROOT}:{tmp_path / 'card'}"
    return commands


@pytest.mark.parametrize("setting", NAMES)
def test_studies_keep_their_released_names(setting, tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    kind = setting.split()[0]
    options = Options(model_repo="model" if "model" in setting else None)
    device = Device("blackhole", "12x10", *(("worker", "0.76.0", "00000000") if kind == "card" else ()))
    names = {}
    for reference in NAMES[setting]:
        binding = bind(find_spaces([reference])[0], kind, options, Project.load(options.model_repo))
        baseline = binding.task.complete(binding.task.declared_baseline(binding.runnable))
        names[reference] = facts_of(Today(binding.task, baseline), binding.job, device, options).name
    assert names == NAMES[setting]


def test_every_kind_of_released_study_resumes(old):
    before = old.results()
    old("study", "fc2", "addln", "head_sdpa", "discovered", "--device", "estimate", "--trials", 4)
    old("study", "--replay", "sweep.csv")
    assert old.study("own.py", "--soak", 16)["best"]["config"] == {"us": 30}
    after = {(row["study"], row["trial"]): row for row in old.results()}
    assert {study for study, _ in after} == {row["study"] for row in before}
    assert len(after) == len(before) + 9
    for row in before:
        kept = ("variant", "config", "status", "latency_us", "pcc", "started_at")
        assert [after[row["study"], row["trial"]][name] for name in kept] == [row[name] for name in kept]
