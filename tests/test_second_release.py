"""What users stored with the second release opens whole.

`released/second` was made by that release, and is never edited. `block.py` was discovered and studied on the
simulator. `model.py` was optimized on the fake card, where it refused four cores. `own.py`, `sweep.csv` and
`fc2` each have a few trials.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support import FAKE_CARD, ROOT, TESTS, Commands, copy_to_postgres

from autotune.store.database import Database
from autotune.tables.file import Table
from autotune.web.server import read

RELEASED = TESTS / "released/second"
DISCOVERED = {
    "layer_norm_64x128": 936,
    "linear_64x128x256": 10_804,
    "sdpa_2x64x64x64": 132,
    "softmax_64x256": 64,
}
VIEWS = {"results": 25, "best": 8, "finals": 6, "attempts": 29, "drift": 6}  # with the number of rows


@pytest.fixture
def old(tmp_path):
    """The commands in a folder that the second release left."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    with closing(sqlite3.connect(tmp_path / "results.db")) as connection:
        connection.executescript((RELEASED / "results.sql").read_text().replace("$FOLDER", str(tmp_path)))
    commands = Commands(tmp_path, fake_cards=1)
    commands.env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(tmp_path / "card")])
    commands.env["FAKE_CARD"] = str(FAKE_CARD / "ttnn/__init__.py")
    return commands


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database(request, old):
    """Its address, and a function that queries it without the tuner."""
    if request.param == "sqlite":
        return str(old.folder / "results.db"), old.sql
    server = request.getfixturevalue("postgres")
    url = copy_to_postgres(old.folder / "results.db", server, "0002")
    return url, lambda query: server.sql(url, query)


@pytest.mark.slow
def test_every_row_survives_and_the_users_own_studies_resume(old, database):
    url, sql = database
    before = {view: sql(f"SELECT * FROM {view}") for view in VIEWS}
    assert {view: len(rows) for view, rows in before.items()} == VIEWS
    Database(url).close()
    (refusal,) = [row for row in before["attempts"] if row["test"] == "model"]
    refusal["calls"] = 0  # It held the flag that is now `needs_retry`.
    assert sql("SELECT attempt FROM attempts WHERE needs_retry") == [{"attempt": refusal["attempt"]}]
    for view, rows in before.items():
        after = [{column: row[column] for column in rows[0]} for row in sql(f"SELECT * FROM {view}")]
        assert sorted(after, key=repr) == sorted(rows, key=repr), view
    model = read(url, "/data/model")
    (run,), (op,) = model["runs"], model["ops"]
    assert (run["check"]["verdict"], run["check"]["pruned"]) == ("passed", ["scale_32x32"])
    assert (op["space"], op["fate"]) == ("scale_32x32", "served by the table")

    own = old.study("own.py", "--soak", 16, "--db", url)
    assert (own["trials"], own["best"]["config"]) == (5, {"us": 30})
    assert old.study("--replay", "sweep.csv", "--db", url)["trials"] == 4
    assert len(sql("SELECT DISTINCT study FROM results")) == VIEWS["best"]
    failed = sql("SELECT space, trial, status FROM results WHERE status <> 'ok' ORDER BY space")
    assert [tuple(row.values()) for row in failed] == [
        ("layer_norm_64x128", 2, "not_identical"),
        ("own", 1, "inaccurate"),
        ("scale_32x32", 2, "pruned"),
        ("sweep", 3, "l1_overflow"),
    ]


def test_what_a_budgets_search_crowned_is_not_exported(old):
    """As that release's `optimize --min-pcc` left a study: loose rules, and a winner with other bits."""
    loose = "gate = 'accurate', min_pcc = 0.99, error_factor = 50"
    command = [
        "s.py",
        "--device",
        "card",
        "--gate",
        "accurate",
        "--min-pcc",
        "0.99",
        "--error-factor",
        "50.0",
    ]
    with closing(sqlite3.connect(old.folder / "results.db")) as connection:
        connection.executescript(f"""
            UPDATE autotune_studies SET {loose}, command = '{json.dumps(command)}' WHERE id = 8;
            UPDATE autotune_proofs SET {loose} WHERE id = 3;
            UPDATE autotune_proofs SET winner_id = 23, drop_in_id = 23 WHERE id = 2;
            UPDATE autotune_trials SET bit_identical = 0 WHERE id = 25;
            UPDATE autotune_attempts SET figures = replace(figures, '"differing": 0', '"differing": 9')
                WHERE trial_id = 25;
        """)
    Database(old.folder / "results.db").close()
    (study,) = old.sql("SELECT gate, min_pcc, winner_id, command FROM autotune_studies WHERE id = 8")
    assert (study["gate"], study["min_pcc"], study["winner_id"]) == ("exact", 0.999, 23)
    assert json.loads(study["command"]) == ["s.py", "--device", "card", "--gate", "exact"]
    old("export", "scale_32x32", "--out", "plain.py")
    (entry,) = Table.read(old.folder / "plain.py").entries
    assert [(choice.trial, choice.bit_identical) for choice in entry.choices.values()] == [(1, True)]


def test_the_table_reads_whole_and_still_serves_its_model(old):
    stored = json.loads((RELEASED / "tuned_configs.json").read_text())["entries"]
    table = Table.read(old.folder / "tuned_configs.py")
    assert {entry.name: (entry.drop_in.config, entry.drop_in.latency_us) for entry in table.entries} == {
        entry["name"]: (entry["drop_in"]["config"], entry["drop_in"]["latency_us"]) for entry in stored
    }
    assert len(stored) == 6 and table.checked["passed"]

    checked = old("check", "tuned_configs.py", "--pairs", 0, "--json", "--", sys.executable, "model.py")
    assert json.loads(checked.stdout)["changed_calls"] == 1

    model = (old.folder / "model.py").read_text().replace("ttnn.scale", "tuned_configs.tuned(ttnn.scale)")
    script = f"import tuned_configs\n{model}ttnn.synchronize_device(None)\nprint(ttnn.state.seconds * 1e6)"
    took = subprocess.check_output([sys.executable, "-c", script], cwd=old.folder, env=old.env)
    assert float(took) == pytest.approx(80)


def test_the_discovered_spaces_list_the_configs_that_they_did(old):
    listed = json.loads(old("study", "discovered", "--list", "--json").stdout)
    assert {space["space"]: space["configs"] for space in listed} == DISCOVERED
