"""The dashboard's page in Chromium, served or as a file."""

# ruff: noqa: RUF001

import base64
import csv
import gzip
import itertools
import re
import shlex
import sqlite3
from contextlib import closing

import pytest
from browsing import ON_POSTGRES, column, fits, plotted, run_shown, serving, shown
from browsing import filled as filled
from browsing import page as page
from browsing import server as server
from browsing import tab as tab
from morning import FORMULA, GRIDS, MARKUP, edited, morning
from playwright.sync_api import expect

from autotune import UsageError
from autotune.web.server import write_file
from autotune.web.study import details

pytestmark = pytest.mark.slow


def click_through(page, url):
    page.goto(url)
    assert "faulty: the best got" in shown(page, "Earlier studies")
    assert re.search(r"1\.\d{3}×\s+1\.\d{3} to 1\.\d{3}", page.inner_text("[data-source=measured]"))
    assert "↻" in page.inner_text("[data-source=replayed] .total")
    page.click("section:has-text('Earlier studies') a.name")
    text = shown(page, "Whether to believe it")
    assert "★ winner" in text and "checked in the soak" in text and "'<b>cb</b>'" in text
    assert plotted(page, "progress")["best so far"][-1] == pytest.approx(41, rel=0.05)
    assert "gate: " in page.text_content("[data-chart=error]") and plotted(page, "drift")
    page.locator("text=1 − PCC").scroll_into_view_if_needed()
    position = page.evaluate("scrollY")
    page.click("text=1 − PCC")
    shown(page, "gate: PCC 0.999")
    assert page.evaluate("scrollY") == position > 0
    page.click("text=By the clock")
    page.click(".rejection a:has-text('invalid')")
    shown(page, "2 of 9 trials")
    page.click(".trials td:nth-child(2)")
    shown(page, "Run it again")
    assert "NameError: name '<b>cb</b>'" in page.inner_text("pre.log")
    assert "ttnn.Program(us=" in page.inner_text("pre >> nth=0")
    page.click(".tabs >> text=History")
    shown(page, "slower from ttnn 0.1 to 0.2")
    assert "▲ regression" in page.inner_text("tbody tr >> nth=0")
    assert "regression" not in page.inner_text("tbody tr >> nth=1")


@pytest.mark.browser
def test_every_view(page, server):
    click_through(page, server.url)


@pytest.mark.browser
def test_an_uncalibrated_estimate_never_wins_or_shares_an_axis(page, server):
    page.goto(f"{server.url}#/study/4")
    shown(page, "Left out: 2 trials")
    assert page.locator(".tile .value").all_inner_texts() == ["≈30.00 µs", "≈10.00 µs", "≈3.00×", "≈80.00 µs"]
    assert "guessed" not in {*plotted(page, "progress"), *plotted(page, "parameter")}
    assert page.inner_text(".importance button >> nth=0").split() == ["grid_x", "100%"]
    assert page.locator(".heat td").all_inner_texts() == ["≈30.0", "≈15.0", "★≈10.0"] * 2
    page.click("button:has-text('guessed †')")
    shown(page, "(uncalibrated †)")
    assert plotted(page, "parameter").keys() == {"guessed"}
    page.click("[data-chart=parameter] .scatterlayer .point >> nth=0", force=True)
    shown(page, "compares only within its variant")
    page.goto(f"{server.url}#/study/4/trials?status=ok&sort=latency_us")
    shown(page, "8 of 14 trials")
    assert ["†" in cell for cell in column(page, 3)] == [False] * 6 + [True] * 2


@pytest.mark.browser
def test_trials_sort_filter_and_download(page, server):
    page.goto(f"{server.url}#/study/3/trials")
    shown(page, "113 of 113 trials")
    page.click("#Next")
    shown(page, "Page 2 of 2")
    assert len(column(page, 1)) == 13
    page.locator("#filter").press_sequentially("gate < 2 ok")
    shown(page, "4 of 113 trials")
    page.click("button.sort:has-text('Latency')")
    page.click("button.sort:has-text('Latency ↑')")
    shown(page, "Latency ↓")
    assert column(page, 3) == ["↻200.0 µs", "↻199.0 µs", "↻51.00 µs", "↻50.00 µs"]
    with page.expect_download() as download:
        page.click("#download")
    with open(download.value.path(), newline="") as file:
        rows = [(row["variant"], row["latency_us"], row["latency_source"]) for row in csv.DictReader(file)]
    assert rows[1:3] == [(f"'{FORMULA}", "199", "replayed"), (MARKUP, "51", "replayed")] and len(rows) == 4
    page.fill("#filter", "no such thing")
    shown(page, "No trial matches")


@pytest.mark.browser
def test_markup_stays_text_and_nothing_overflows_a_dark_phone(page, server):
    page.set_viewport_size({"width": 320, "height": 740})
    page.emulate_media(color_scheme="dark")
    for path, words in (
        ("/", MARKUP),
        ("/study/3?parameter=flavour", "Latency by flavour"),
        ("/study/3/trials", MARKUP),
        ("/study/3/trial/0", "A replayed config has no ttnn code"),
        ("/study/1", "Drift"),
        ("/study/1/trial/1", "Gate figures"),
        ("/model", "Where the time goes"),
        ("/history", "History of faulty"),
    ):
        page.goto(f"{server.url}#{path}")
        shown(page, words)
        assert page.locator("main img, main svg a").count() == 0
        assert fits(page), path
        if "flavour" in path:
            assert MARKUP in page.locator("[data-chart=parameter] .xtick").all_text_contents()
            assert MARKUP in page.locator("[data-chart=progress] .legendtext").all_text_contents()
    background = "getComputedStyle(document.body).backgroundColor"
    dark = page.evaluate(background)
    page.click("#theme")
    assert page.evaluate(background) != dark
    page.click("#theme")


@pytest.mark.browser
def test_the_command_on_a_trials_page_runs_it_again(page, server, filled, run):
    (trial,) = filled.run.sql("SELECT * FROM results WHERE space = 'grids' AND status = 'inaccurate' LIMIT 1")
    page.goto(f"{server.url}#/study/4/trial/{trial['trial']}")
    assert "✕ 5.00e-1" in shown(page, "Gate figures, on emulation")
    edited(filled, run.folder, "").rename(run.folder / "results.db")
    run_shown(run, page, "rerun")
    (again,) = run.sql("SELECT * FROM results WHERE study = ? AND trial = ?", trial["study"], trial["trial"])
    assert again["started_at"] > trial["finished_at"]


@pytest.mark.slow
def test_a_trial_of_a_searched_field_is_run_again_in_its_own_study(run):
    narrowed = ("--variant", "mcast2d", "--set", "grid_x=12", "--set", "grid_y=6", "--set", "in0_block_w=10")
    run(
        "study",
        "qkv",
        "--device",
        "estimate",
        "--trials",
        2,
        *narrowed,
        "--set",
        "weight_dtype=bfloat8_b,bfloat16",
    )
    _, _, _, *words = shlex.split(details(str(run.folder / "results.db"), 1, 1)[1]["rerun"])
    run("study", *words)
    assert [row["trial"] for row in run.sql("SELECT trial FROM attempts ORDER BY attempt")] == [0, 1, 0, 1]


@pytest.mark.browser
def test_searching_on_runs_trials_until_none_is_left(page, run):
    run("study", run.write("grids.py", GRIDS), "--device", "estimate", "--trials", 3, "--db", "my night.db")
    with serving(run, "my night.db") as server:
        page.goto(f"{server.url}#/study/1")
        shown(page, "Trials (3)")
        run_shown(run, page, "search")
        assert "Trials (14)" in shown(page, "every config of the space has been tried")
        page.goto("about:blank")


@pytest.mark.browser
def test_the_filter_is_right_or_says_why_not(page, run):
    lines = ["variant,per_core_N,subblock_w,out_subblock_w,kb,status,latency_us"]
    for n, sub, kb in itertools.product((4, 40), (2, 4), (8, 16, 32)):
        lines += [f"a,{n},{sub},,{kb},ok,{kb + n}.123", f"b,{n},,{sub},{kb},ok,{kb + n}.123"]
    run.write("sweep.csv", "\n".join(lines))
    run("study", "--replay", "sweep.csv", "--sampler", "exhaustive")
    run("dashboard", "--html", "a.html")
    page.goto(f"{(run.folder / 'a.html').as_uri()}#/study/1/trials")
    for text, words in {
        "per_core_n=4": "12 of 24",
        "subblock_w=4": "6 of 24",
        "Status=ok": "24 of 24",
        "kb=8, 16": "16 of 24",
        "kb == 32": "8 of 24",
        "KB>=16 and variant!=a, per_core_N<5": "4 of 24",
        "Latency=12.12": "4 of 24",
        "per_core_m=4": "Did you mean per_core_N?",
        "kb=9": "Its values are 8, 16, 32.",
        "kb<few": "needs one number",
        "kb=": "needs a value",
        "variant>1": "not a number",
        "kb=>8": "Cannot read",
        "kb=8 or kb=16": "Every word must hold",
    }.items():
        page.fill("#filter", text)
        shown(page, f"{words} trials" if words.endswith("of 24") else words)
        assert words.endswith("of 24") == (page.locator(".trials").count() == 1), text


@pytest.mark.browser
def test_the_reader_keeps_their_place_and_is_told_what_is_wrong(page, server):
    page.goto(f"{server.url}#/study/3/trials")
    shown(page, "113 of 113 trials")
    page.locator(".trials tbody tr >> nth=70").scroll_into_view_if_needed()
    where = "[scrollY, document.querySelector('.scroll').scrollTop]"
    place = page.evaluate(where)
    page.click(".trials tbody tr >> nth=70")
    shown(page, "Gate figures")
    assert page.evaluate("scrollY") == 0
    page.go_back()
    shown(page, "113 of 113 trials")
    assert page.evaluate(where) == place and place[1] > 0

    page.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))")
    expect(page.locator("#paused")).to_be_visible()
    page.evaluate("getSelection().removeAllRanges()")
    expect(page.locator("#paused")).to_be_hidden()
    page.goto(f"{server.url}#/history?kernel=fualty")
    shown(page, "There is no kernel “fualty”. Did you mean faulty?")

    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"{server.url}#/study/1/trials?q=PCC>=0.9999 status=not_identical")
    shown(page, "2 of 9 trials")
    reason = page.locator(".trials .phone >> nth=0").bounding_box()
    assert reason["x"] + reason["width"] <= 320
    page.goto(f"{server.url}#/study/4")
    shown(page, "Core grid")
    page.add_style_tag(content=".heat td { min-width: 200px }")
    page.eval_on_selector(".scroll:has(.heat)", "node => node.scrollTo(999, 0)")
    assert page.locator(".heat th[scope=row] >> nth=0").bounding_box()["x"] > 0
    page.goto("about:blank")


def test_html_replaces_only_its_own_kind_of_file(filled, tmp_path):
    page = tmp_path / "page.html"
    page.touch()
    for _ in range(2):
        write_file(filled.db, page)
    theirs = {"table.py": b"TABLE = {}", "index.html": b"<!doctype html><title>ttnn-autotune</title>"}
    for name, content in {**theirs, "other.db": edited(filled, tmp_path, "").read_bytes()}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UsageError, match="not a file that --html wrote"):
            write_file(filled.db, tmp_path / name)
        assert (tmp_path / name).read_bytes() == content


@pytest.mark.browser
@pytest.mark.parametrize("kind", ["sqlite", ON_POSTGRES])
def test_the_file_has_the_same_views(page, request, tmp_path_factory, run, filled, kind):
    postgres = request.getfixturevalue("postgres") if kind == "postgres" else None
    run(
        "dashboard",
        "--db",
        (morning(tmp_path_factory, postgres) if postgres else filled).db,
        "--html",
        "a.html",
    )
    file = run.folder / "a.html"
    click_through(page, file.as_uri())
    page.set_viewport_size({"width": 320, "height": 640})
    expect(page.locator("#snapshot")).to_be_visible()
    page.goto(f"{file.as_uri()}#/study/1/trial/99")
    shown(page, "no such study or trial")
    if postgres:
        blobs = re.findall(r'application/gzip"[^>]*>([^<]*)', text := file.read_text())
        text += "".join(gzip.decompress(base64.b64decode(blob)).decode() for blob in blobs)
        assert "--db postgresql://tuner@" in text and postgres.PASSWORD not in text


@pytest.mark.browser
def test_empty_states_and_a_database_that_goes_away(page, filled, run):
    db = edited(
        filled,
        run.folder,
        """DELETE FROM autotune_finals; DELETE FROM autotune_drift; DELETE FROM autotune_proofs;
        DELETE FROM autotune_trials WHERE study_id = 4;
        UPDATE autotune_studies SET winner_id = NULL, drop_in_id = NULL, finals_at = NULL;
        UPDATE autotune_trials SET status = 'hang', latency_us = NULL, score_us = NULL WHERE study_id = 1""",
    )
    with serving(run, db) as server:
        page.goto(server.url)
        assert "unconfirmed" in shown(page, "No saving is claimed before the finals")
        assert "×" not in page.inner_text("[data-source=measured]")
        for path, words in (
            ("/study/2", "The finals have not run"),
            ("/study/1", "Nothing can be compared with a baseline that fails"),
            ("/study/4", "No trial has started yet"),
            ("/study/4/trials", "No trial has started yet"),
            ("/history?kernel=grids", "One study so far"),
            ("/nowhere", "no such page"),
            ("/", "Overview"),
        ):
            page.goto(f"{server.url}#{path}")
            shown(page, words)
        assert page.faults == []
        away = db.rename(run.folder / "away.db")
        expect(page.locator("#trouble")).to_contain_text("There is no database at")
        with closing(sqlite3.connect(away)) as connection:
            connection.executescript("DELETE FROM autotune_trials; DELETE FROM autotune_studies")
        away.rename(db)
        shown(page, "No studies yet")
        page.goto("about:blank")
    page.faults[:] = [fault for fault in page.faults if "503" not in fault]
