"""What users hold from the first release keeps working. `released/` was made by it, and is never edited."""

import ast
import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from support import ROOT, TESTS, Commands, copy_to_postgres

from autotune.device.job import Device
from autotune.judge.today import Today
from autotune.space.finding import find_spaces
from autotune.tuning.bound_space import bind_space
from autotune.tuning.options import Options
from autotune.tuning.project import Project
from autotune.tuning.study_facts import facts_of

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
        binding = bind_space(find_spaces([reference])[0], kind, options, Project.load(options.model_repo))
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


def test_a_released_database_is_read_as_it_is_and_its_table_merges(old):
    before = (old.folder / "results.db").read_bytes()
    best = json.loads(old("query", "best", "--format", "json").stdout)
    assert {row["space"]: row["trial"] for row in best} == {
        row["space"]: row["trial"] for row in old.sql("SELECT * FROM best")
    }
    said = old("export", "own", "addln", "--out", "tuned_configs.py", "--allow-unmeasured").stdout
    assert "3.33x (measured); unchanged" in said
    assert "it is older than the full fingerprint of its code" in said
    assert (old.folder / "results.db").read_bytes() == before
    released, merged = (entries(folder) for folder in (RELEASED, old.folder))
    assert merged.pop("own")["drop_in"].items() >= released.pop("own")["drop_in"].items()
    assert merged.pop("addln")
    versions = {name: entry["provenance"]["ttnn_version"] for name, entry in released.items()}
    assert {name: entry.pop("releases") for name, entry in merged.items()} == {
        name: [version] if version else [] for name, version in versions.items()
    }
    assert merged == released


@pytest.mark.slow
def test_a_released_table_verifies_and_its_winner_is_proved_again(old):
    table = old.folder / "tuned_configs.py"
    head, _, rest = table.read_text().partition("ENTRIES = ")
    table.write_text(
        f"{head}ENTRIES = {[entry for entry in ast.literal_eval(rest) if entry['name'] == 'own']}"
    )
    assert old("verify", table).stdout.startswith("ok        own on 12x10, drop-in: 30.00 us measured")
    done = old("study", "own.py", "--trials", 4, "--time", "4s", "--export", table)
    assert "Finals" in done.stderr
    assert "older than" not in done.stdout
    assert [row["test"] for row in old.sql("SELECT * FROM attempts WHERE space = 'own' AND trial = 2")] == [
        *("trial", "soak")
    ]


@pytest.mark.postgres
def test_a_released_database_on_postgresql_is_migrated_whole(old, postgres):
    url = copy_to_postgres(old.folder / "results.db", postgres, "0001")
    columns = "SELECT study, trial, status, latency_us FROM {} ORDER BY study, trial"
    before = [postgres.sql(url, columns.format(view)) for view in ("results", "best")]
    old("export", "own", "--out", "table.py", "--db", url)
    assert [postgres.sql(url, columns.format(view)) for view in ("results", "best")] == before
    assert len(postgres.sql(url, "SELECT * FROM attempts")) == len(before[0]) == len(old.results())
    summary = old.study("own.py", "--soak", 16, "--db", url)
    assert (summary["trials"], summary["best"]["config"]) == (5, {"us": 30})


def entries(folder):
    return {item["name"]: item for item in json.loads((folder / "tuned_configs.json").read_text())["entries"]}
