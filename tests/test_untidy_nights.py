"""After untidy nights the page, `query` and `export` give one answer."""

import json
import shlex

import pytest
from browsing import page as page
from browsing import serving, shown
from browsing import tab as tab
from morning import edited
from support import Commands
from untidy import untidy

from autotune.api.queries import query
from autotune.web.pages import overview

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    return untidy(tmp_path_factory)


@pytest.fixture(scope="module")
def server(nights):
    with serving(nights.run, "results.db") as started:
        yield started


@pytest.fixture
def copy(nights, tmp_path):
    """The commands, in a folder with a copy of the database."""
    edited(nights, tmp_path, "").rename(tmp_path / "results.db")
    return Commands(tmp_path, fake_cards=1)


def study_of(db, space, version="0.1"):
    studies = overview(str(db))["studies"]
    return next(study for study in studies if (study["space"], study["ttnn_version"]) == (space, version))


def test_only_the_same_config_is_compared(nights):
    found = {
        (row["space"], row["what"], row["before_ttnn"], row["after_ttnn"]): row["slower_pct"]
        for row in query("regressions", db=nights.db)
    }
    assert found == {
        ("cut", "best", "0.1", "0.3"): pytest.approx(30),
        ("regated", "best", "0.1", "0.2"): pytest.approx(30),
        ("traded", "earlier winner", "0.2", "0.3"): pytest.approx(125),
        ("narrow", "best", "0.1", "0.3"): pytest.approx(30),
        ("moved", "best", "0.2", "0.3"): pytest.approx(30),
        ("broken", "baseline", "0.1", "0.3"): None,
    }
    changes = {
        (row["space"], row["ttnn_version"]): row["change_pct"] for row in query("history", db=nights.db)
    }
    assert changes["cut", "0.3"] == pytest.approx(30) and changes["moved", "0.2"] == pytest.approx(
        0, abs=1e-3
    )
    assert [changes[space, "0.2"] for space in ("cut", "narrow", "loose")] == [None] * 3


def test_a_study_waits_runs_stops_or_is_killed(nights):
    def states(found):
        return {study["space"]: study["state"] for study in found["studies"] if study["state"] != "finished"}

    assert states(nights.meanwhile) == {"cut": "running", "queued": "waiting"}
    assert states(overview(nights.db)) == {"cut": "killed", "queued": "killed", "broken": "stopped"}


@pytest.mark.browser
def test_the_page_and_query_best_show_what_export_writes(page, server, nights, copy):
    page.goto(server.url)
    text = shown(page, "Not in a table")
    _, _, _, *words = shlex.split(page.inner_text("#waiting [data-command=export] pre"))
    printed = copy("export", *words[: words.index("--chdir")]).stdout
    written = {}
    for entry in json.loads((copy.folder / "tuned_configs.json").read_text())["entries"]:
        best = entry["kernel"] or entry["drop_in"]
        written[entry["name"]] = entry["provenance"]["study"], best["config"], round(best["latency_us"], 2)
    assert {name: time for name, (_, _, time) in written.items()} == {
        **{"cut": 52, "regated": 52, "short": 40, "narrow": 52, "traded": 80},
        **{"loose": 80, "broken": 40, "moved": 104, "scaled": 30},
    }
    best = [row for row in query("best", db=nights.db) if row["exported"]]
    assert {
        row["space"]: (row["study"], row["config"], round(row["latency_us"], 2)) for row in best
    } == written

    for name, (study, _, time) in written.items():
        row = page.locator(f".kernels tr:has(a.name:text-is('{name}'))")
        assert float(row.locator("[data-label=Best] .figure").inner_text().split()[0]) == time
        (number,) = copy.sql("SELECT id FROM autotune_studies WHERE name = ?", study)
        assert row.locator("a.name").get_attribute("href") == f"#/study/{number['id']}"
    saved = sum(10 * (row["baseline_us"] - row["latency_us"]) for row in best)
    assert page.inner_text(".total .value").startswith(f"{saved:,.0f} µs")
    assert "scaled scale=20" in page.inner_text(".studies")

    warnings = [line.partition("Warning: ")[2] for line in printed.splitlines() if "Warning: " in line]
    assert any("fails on ttnn 0.3" in line for line in warnings)
    assert any("--error-factor 10" in line for line in warnings)
    on_page = page.text_content("#waiting .evidence")
    assert [line for line in warnings if line.partition(" --db ")[0] not in on_page] == []

    alarms = page.locator(".alarms li").all_inner_texts()
    assert "the op is gone" in alarms[0] and "no config passed" not in text
    assert [line.split()[1] for line in alarms] == [
        "broken:",
        "regated:",
        "cut:",
        "narrow:",
        "traded:",
        "moved:",
    ]


def test_the_overview_needs_no_space_file(nights, tmp_path):
    moved = f"UPDATE autotune_studies SET setup = replace(setup, '{nights.run.folder}', '{tmp_path}')"
    found = overview(str(edited(nights, tmp_path, moved)))
    assert found["sections"][0]["total"] == overview(nights.db)["sections"][0]["total"]
    assert any("is gone" in line for line in found["sections"][0]["kernels"][-1]["notes"])


@pytest.mark.browser
def test_a_winner_is_shown_whole_beside_its_baseline(page, server, nights):
    page.goto(f"{server.url}#/study/{study_of(nights.db, 'scaled')['id']}")
    text = shown(page, "No table has an entry")
    recipe = "own_linear = {'kb': 16, 'defines': ['FLUSH']}"
    assert page.locator(".recipes mark").all_inner_texts() == [
        recipe,
        "matmul_program_config = ttnn.Program(us=100)",
    ]
    assert page.locator(".config .changed").all_inner_texts() == ["variant=own was today", "kb=16 new"]
    assert "product_alone" in text and "7.00 µs" in text and "Misrounded" in text
    assert recipe in nights.first_night
    page.click(".rejection .reason a")
    shown(page, "The model would have to: call own_linear with these arguments.")
