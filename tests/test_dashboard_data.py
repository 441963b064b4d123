"""The totals and rankings that the dashboard computes for its page."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from morning import edited, morning
from support import TESTS

from autotune.web.server import read, write_file
from autotune.web.study import importance

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    return morning(tmp_path_factory)


def test_totals_count_a_kernel_once_and_keep_sources_apart(filled, tmp_path):
    db = edited(filled, tmp_path, "UPDATE autotune_studies SET entry = 'faulty' WHERE id = 4")
    (newest,) = filled.run.sql("SELECT * FROM best WHERE ttnn_version = '0.2'")
    totals = {
        source: total["saving_us"] for source, total in read(str(db), "/data/overview")["totals"].items()
    }
    measured = 10 * (newest["baseline_us"] - newest["latency_us"])
    assert totals == pytest.approx({"measured": measured, "estimated": 4 * (30 - 10), "replayed": 200 - 50})


def test_a_study_of_code_that_was_edited_since_claims_nothing(filled, tmp_path):
    later = """UPDATE autotune_studies SET code = json_set(code, '$.today', 'edited') WHERE id = 2;
        DELETE FROM autotune_proofs WHERE study_id = 2; DELETE FROM autotune_finals WHERE study_id = 2"""
    db = str(edited(filled, tmp_path, later))
    assert "measured" not in read(db, "/data/overview")["totals"]
    assert read(db, "/data/study/1")["outlook"]["outdated"] == "its code was edited"


def test_each_grid_has_its_own_total(filled, tmp_path):
    db = edited(filled, tmp_path, "UPDATE autotune_studies SET grid = '8x8' WHERE id = 1")
    sections = [item for item in read(str(db), "/data/overview")["sections"] if item["source"] == "measured"]
    totals = {item["grid"]: item["total"]["saving_us"] for item in sections}
    assert totals == pytest.approx({"8x8": 10 * (100 - 41), "12x10": 10 * (100 - 1.3 * 41)}, rel=0.03)


def test_a_database_of_the_first_release_is_shown_whole(run):
    with closing(sqlite3.connect(run.folder / "results.db")) as connection:
        connection.executescript((TESTS / "released/results.sql").read_text())
        (count,) = connection.execute("SELECT count(*) FROM best").fetchone()
    db = str(run.folder / "results.db")
    write_file(db, run.folder / "a.html")
    overview = read(db, "/data/overview")
    assert len(overview["studies"]) == len(read(db, "/data/pulse")) == count
    assert overview["totals"]["measured"]["saving_us"] > 0


def test_a_resumed_study_is_the_one_that_counts(filled, tmp_path):
    resumed = "UPDATE autotune_studies SET updated_at = '2999-01-01 00:00:00' WHERE ttnn_version = '0.1'"
    (older,) = filled.run.sql("SELECT * FROM best WHERE ttnn_version = '0.1'")
    total = read(str(edited(filled, tmp_path, resumed)), "/data/overview")["totals"]["measured"]
    assert total["saving_us"] == pytest.approx(10 * (older["baseline_us"] - older["latency_us"]))


@given(st.lists(st.floats(1, 1e6), min_size=3, max_size=3, unique_by=round), st.integers(2, 5))
def test_importance_finds_the_parameter_that_sets_the_time(times, others):
    trials = [
        SimpleNamespace(variant="v", config={"a": a, "b": b, "serial": a * others + b}, score_us=time)
        for a, time in enumerate(times)
        for b in range(others)
    ]
    assert dict(importance(trials)) == pytest.approx({"a": 1, "b": 0, "serial": 0, "variant": 0})
