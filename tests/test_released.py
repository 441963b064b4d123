"""What users stored with either release opens whole, resumes where it can, and keeps its failures.

The releases made the folders of `released/`, which are never edited. In `second_kinds` the card was a
`KnownCard`, on which `us=20` and `in0_block_w=4` hung.
"""

import ast
import json
import runpy
import shutil
import sqlite3
import sys
import time
import types
from contextlib import closing

import numpy as np
import pytest
from known_card import KnownCard
from support import FAKE_CARD, TESTS, Commands, assert_optuna_agrees, copy_to_postgres

import autotune
from autotune import api
from autotune.lookup import build_with
from autotune.space.pool import Candidate
from autotune.store.database import Database
from autotune.tables.file import Table
from autotune.web.server import read, write_file

FIRST, SECOND, KINDS = TESTS / "released", TESTS / "released/second", TESTS / "released/second_kinds"
VIEWS = ("results", "best", "finals", "attempts", "probes", "drift")
FIRST_BUILD = "77532fd2"


@pytest.fixture
def left_by(tmp_path, monkeypatch):
    """Works in a copy of the folder that a release left, and gives the commands for it."""

    def left_by(release):
        shutil.copytree(release, tmp_path, dirs_exist_ok=True)
        np.save(tmp_path / "x.npy", np.linspace(-1, 1, 64, dtype="float32").reshape(2, 32))
        with closing(sqlite3.connect(tmp_path / "results.db")) as connection:
            connection.executescript((release / "results.sql").read_text().replace("$FOLDER", str(tmp_path)))
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "path", sys.path[:])
        return Commands(tmp_path, fake_cards=1)

    return left_by


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database_of(request, left_by):
    """Gives the address of a release's database, and a function that queries it without the tuner."""

    def database_of(release):
        old = left_by(release)
        if request.param == "sqlite":
            return f"sqlite:///{old.folder}/results.db", old.sql
        server = request.getfixturevalue("postgres")
        url = copy_to_postgres(old.folder / "results.db", server, "0001" if release == FIRST else "0002")
        return url, lambda query: server.sql(url, query)

    return database_of


def trials_of(study, db):
    rows = api.query("SELECT study, variant, config, status, reason FROM results ORDER BY trial", db=db)
    return [row for row in rows if row["study"] == study["study"]]


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=["first", "second"])
def test_a_database_is_whole_in_the_views_the_dashboard_optuna_and_export(database_of, release, tmp_path):
    url, sql = database_of(release)
    views = ("results", "best", "finals", "drift") if release == FIRST else VIEWS
    before = {view: sql(f"SELECT * FROM {view}") for view in views}
    Database(url).close()
    for row in before.get("attempts", ()):
        if row["test"] == "model":
            row["calls"] = 0  # It held the flag that is now `needs_retry`.
    for view, rows in before.items():
        kept = [{name: row[name] for name in rows[0]} for row in sql(f"SELECT * FROM {view}")]
        assert sorted(kept, key=repr) == sorted(rows, key=repr), view
    assert len(sql("SELECT * FROM attempts")) >= len(before["results"]) > 0
    assert_optuna_agrees(url)

    overview = read(url, "/data/overview")
    assert len(overview["studies"]) == len(api.query("history", db=url)) == len(before["best"])
    assert overview["sections"][0]["total"]["saving_us"] > 0
    write_file(url, tmp_path / "page.html")

    exported = api.export(out="again.py", db=url, allow_unmeasured=True)
    spaces = {row["space"] for row in before["best"]} - {"sweep"}
    assert {change.after.provenance.space for change in exported.changes} == spaces
    (table,) = read(url, "/data/overview")["tables"]
    assert {row["space"] for row in table["entries"]} == spaces


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=["first", "second"])
def test_an_export_leaves_the_database_as_it_is_and_keeps_the_tables_entries(left_by, release):
    old = left_by(release)
    before = (old.folder / "results.db").read_bytes()
    api.export("own", out="tuned_configs.py", allow_unmeasured=True)
    assert (old.folder / "results.db").read_bytes() == before
    stored, merged = (
        {item["name"]: item for item in json.loads((folder / "tuned_configs.json").read_text())["entries"]}
        for folder in (release, old.folder)
    )
    assert merged.keys() == stored.keys()
    for name, entry in stored.items():
        version = entry["provenance"]["ttnn_version"]
        assert merged[name]["releases"] == ([version] if version else [])
        assert merged[name]["baseline"] == entry["baseline"]
        for part in filter(entry.get, ("drop_in", "kernel", "provenance")):
            same = {key: value for key, value in entry[part].items() if key != "code"}
            assert merged[name][part].items() >= same.items(), (name, part)


def test_studies_of_the_users_own_space_resume(database_of, monkeypatch):
    """It has real inputs, and names its dispatch."""
    url, sql = database_of(KINDS)
    stored = {row["device"]: row["study"] for row in sql("SELECT * FROM best WHERE space = 'real'")}
    card = KnownCard(monkeypatch)
    for device in ("estimate", "card"):
        study = autotune.tune("real.py", device=device, db=url, trials=5)
        assert (study["study"], study["trials"]) == (stored[device], 5)
    assert [row["config"]["us"] for row in trials_of(study, url) if row["status"] == "hang"] == [20]
    assert Candidate("tuned", {"us": 20}) not in card.ran


@pytest.mark.parametrize(
    ("space", "narrowed"),
    [
        ("by_hand", {}),
        ("recorded", {}),
        ("turned", {"math_fidelity": "HiFi4"}),  # Its variants and knobs were others.
    ],
)
def test_a_closed_studys_failure_bars_its_config(database_of, monkeypatch, space, narrowed):
    url, sql = database_of(KINDS)
    (failed,) = sql(f"SELECT * FROM results WHERE space = '{space}' AND status = 'hang'")
    known = {name: value for name, value in failed["config"].items() if not narrowed or "block" in name}
    KnownCard(monkeypatch)
    options = {"variants": "mcast2d", "set": known | narrowed, "sampler": "exhaustive", "gate": "accurate"}
    study = autotune.tune(f"{space}.py", device="card", db=url, trials=99, **options)
    assert study["study"] != failed["study"]
    (barred,) = [row for row in trials_of(study, url) if row["status"] != "ok"]
    assert (barred["status"], barred["reason"]) == ("hang", f"it hung (in {failed['study']})")
    assert barred["config"].items() >= known.items()


@pytest.mark.parametrize("space", ["by_hand", "recorded"])
def test_a_closed_studys_winner_is_tried_first(left_by, monkeypatch, space):
    (winner,) = left_by(KINDS).sql("SELECT * FROM best WHERE space = ?", space)
    card = KnownCard(monkeypatch)
    autotune.tune(f"{space}.py", device="card", trials=2)
    assert card.ran[1:] == [Candidate(winner["variant"], winner["config"])]


def test_the_first_releases_study_is_closed_with_its_failure_and_its_winner(database_of, monkeypatch):
    url, sql = database_of(FIRST)
    (closed,) = sql("SELECT * FROM best WHERE space = 'own'")
    card = KnownCard(monkeypatch, FIRST_BUILD)
    study = autotune.tune("own.py", device="card", db=url, trials=5)
    assert study["study"] != closed["study"] and card.ran[1].params == closed["config"] == {"us": 30}
    assert [row["config"] for row in trials_of(study, url) if row["status"] != "ok"] == [{"us": 20}]


def test_the_config_that_the_model_refused_stays_barred(database_of, monkeypatch):
    url, _ = database_of(SECOND)
    KnownCard(monkeypatch)
    same = {"math_fidelity": "HiFi4", "fp32_dest_acc_en": False, "math_approx_mode": False}
    same |= {"packer_l1_acc": False, "dst_full_sync_en": False}
    study = autotune.tune("tuned_configs_spaces/scale_32x32.py", device="card", db=url, trials=9, set=same)
    statuses = {row["config"].get("cores"): row["status"] for row in trials_of(study, url)}
    assert (statuses[4], study["best"]["config"]["cores"]) == ("pruned", 2)


def test_the_first_releases_replay_resumes(left_by):
    old = left_by(FIRST)
    (stored,) = old.sql("SELECT study FROM best WHERE space = 'sweep'")
    assert old.study("--replay", "sweep.csv")["study"] == stored["study"]


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=["first", "second"])
def test_an_old_entry_serves_its_call_in_apply_and_in_a_table_written_again(left_by, monkeypatch, release):
    old = left_by(release)
    ttnn = types.ModuleType("ttnn")
    ttnn.__file__ = str(FAKE_CARD / "ttnn/__init__.py")
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(old.host))
    monkeypatch.setenv("FAKE_TTNN_VERSION", "0.76.0")
    monkeypatch.setattr(time, "perf_counter", time.perf_counter)  # which the fake replaces
    exec((FAKE_CARD / "ttnn/__init__.py").read_text(), vars(ttnn))
    monkeypatch.setitem(sys.modules, "ttnn", ttnn)
    table = Table.read(old.folder / "tuned_configs.py")
    k, n, weights = (256, 128, ttnn.bfloat8_b) if release == FIRST else (128, 256, ttnn.bfloat16)
    (entry,) = [entry for entry in table.entries if entry.name == f"linear_64x{k}x{n}"]
    x, w, more = ttnn.tiled(64, k), ttnn.tiled(k, n, dtype=weights), {"bias": ttnn.tiled(1, n)}
    if release == FIRST:
        own = build_with(ttnn, entry.baseline.recipe)
        more |= {"program_config": own["matmul"], "compute_kernel_config": own["compute"]}

    with autotune.applied(table.path, quiet=True) as outcome:
        ttnn.linear(x, w, **more)
    assert [row["entry"] for row in outcome.calls] == [entry.name], str(outcome)
    table.write()
    again = runpy.run_path(str(table.path))
    with pytest.warns(UserWarning, match="not used: own"):
        again["tuned"](ttnn.linear)(x, w, **more)
    applied, tuned = ttnn.state.matmuls
    assert str(applied) == str(tuned)
    assert entry.is_tuned and str(tuned["program_config"]) == str(
        again["build"](entry.drop_in.recipe["matmul"])
    )


@pytest.mark.slow
@pytest.mark.parametrize("release", [FIRST, SECOND], ids=["first", "second"])
def test_an_old_table_verifies(left_by, release):
    old = left_by(release)
    table = old.folder / "tuned_configs.py"
    head, _, rest = table.read_text().partition("\nENTRIES = ")
    on_the_card = [entry for entry in ast.literal_eval(rest) if entry["provenance"]["device"] == "card"]
    table.write_text(f"{head}\nENTRIES = {on_the_card}")
    lines = old("verify", table).stdout.splitlines()
    assert lines[0].startswith("ok        own on 12x10, drop-in: 30.00 us measured")
    assert sum(line.startswith("ok ") for line in lines) == len(on_the_card)
