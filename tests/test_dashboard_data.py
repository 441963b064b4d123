"""The totals and rankings that the dashboard computes for its page."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from morning import edited, morning

from autotune.web.pages import importance
from autotune.web.server import read

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    return morning(tmp_path_factory)


def totals(db):
    sections = read(str(db), "/data/overview")["sections"]
    return {(item["source"], item["grid"]): item["total"]["saving_us"] for item in sections if item["total"]}


def test_totals_keep_sources_and_grids_apart(filled, tmp_path):
    found = totals(edited(filled, tmp_path, "UPDATE autotune_studies SET grid = '8x8' WHERE id = 1"))
    assert [source for source, _ in found] == ["measured", "measured", "estimated", "replayed"]
    wanted = [10 * (100 - 1.3 * 41), 10 * (100 - 41), 4 * (30 - 10), 200 - 50]
    assert list(found.values()) == pytest.approx(wanted, rel=0.03)


def test_a_study_of_code_that_was_edited_since_claims_nothing(filled, tmp_path):
    later = """UPDATE autotune_studies SET code = json_set(code, '$.today', 'edited') WHERE id = 2;
        DELETE FROM autotune_proofs WHERE study_id = 2; DELETE FROM autotune_finals WHERE study_id = 2"""
    db = str(edited(filled, tmp_path, later))
    assert ("measured", "12x10") not in totals(db)
    assert read(db, "/data/study/1")["outlook"]["outdated"] == "its code was edited"


def test_a_resumed_study_is_the_one_that_counts(filled, tmp_path):
    resumed = "UPDATE autotune_studies SET updated_at = '2999-01-01 00:00:00' WHERE ttnn_version = '0.1'"
    (older,) = filled.run.sql("SELECT * FROM best WHERE ttnn_version = '0.1'")
    total = totals(edited(filled, tmp_path, resumed))["measured", "12x10"]
    assert total == pytest.approx(10 * (older["baseline_us"] - older["latency_us"]))


@given(st.lists(st.floats(1, 1e6), min_size=3, max_size=3, unique_by=round), st.integers(2, 5))
def test_importance_finds_the_parameter_that_sets_the_time(times, others):
    trials = [
        SimpleNamespace(variant="v", config={"a": a, "b": b, "serial": a * others + b}, score_us=time)
        for a, time in enumerate(times)
        for b in range(others)
    ]
    assert dict(importance(trials)) == pytest.approx({"a": 1, "b": 0, "serial": 0, "variant": 0})
