"""The dashboard's page in Chromium, served or as a file."""

# ruff: noqa: RUF001

import base64
import csv
import gzip
import itertools
import json
import re
import sqlite3
from contextlib import closing

import pytest
from browsing import ON_POSTGRES, column, fits, plotted, run_shown, serving, shown
from browsing import filled as filled
from browsing import page as page
from browsing import server as server
from browsing import tab as tab
from morning import FORMULA, MARKUP, edited, morning
from playwright.sync_api import expect
from support import Commands, paste, wait_for

from autotune import UsageError
from autotune.web.pages import details, study_page
from autotune.web.server import write_file

pytestmark = pytest.mark.slow

# The limit of `coarse` is far above that of `fine`, which "off" breaks with a smaller error than coarse's.
TWO_OUTPUTS = """
import os, time, torch, ttnn
import my_kernels
from autotune import Input, Space
from autotune.recipe import call

space = Space()
space.baseline("today")

@space.inputs
def inputs():
    return {"x": Input(torch.randn(32, 64), memory="l1")}

@space.reference
def reference(inputs, p):
    return {"fine": inputs.x * 3, "coarse": inputs.x * 3}

def kernel(inputs, us, gain=1):
    return lambda: {
        "fine": ttnn.launch(lambda: inputs.x.data * 3 * gain, inputs.x, us, pure=True),
        "coarse": ttnn.launch(lambda: inputs.x.data * 3.1, inputs.x, us, pure=True),
    }

@space.variant(recipe=lambda: {"matmul": call("Program")}, where=lambda: False)
def today(device, inputs, config):
    return kernel(inputs, 5000)

TIMES = {"a": 2000, "A": 3000, "1,2": 1000, "1": 4000, "2": 4500, "off": 1000}

@space.variant(shape=list(TIMES), recipe=lambda shape: {"matmul": call("Program", shape=shape)})
def tuned(device, inputs, config):
    while os.path.exists("hold"):
        time.sleep(0.1)
    my_kernels.work(config.shape)
    return kernel(inputs, TIMES[config.shape], 1.02 if config.shape == "off" else 1)
"""


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    text = download.value.path().read_bytes().decode()
    assert text.startswith("\ufeff")  # without which Excel takes it for the system's code page
    return list(csv.DictReader(text[1:].splitlines(keepends=True)))


def click_through(page, url):
    page.goto(url)
    assert "faulty: the best got" in shown(page, "All studies")
    assert re.search(r"1\.\d{3}×\s+1\.\d{3} to 1\.\d{3}", page.inner_text("[data-source=measured]"))
    assert "↻" in page.inner_text("[data-source=replayed] .total")
    page.click(".studies a[href='#/study/1']")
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
    rows = [(row["variant"], row["latency_us"], row["latency_source"]) for row in downloaded(page)]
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
        ("/model", "no record of the model"),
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


@pytest.mark.slow
def test_a_trial_of_a_searched_field_is_run_again_in_its_own_study(run):
    narrowed = ("--variant", "mcast2d", "--set", "grid_x=12", "--set", "grid_y=6", "--set", "in0_block_w=10")
    run("study", "qkv", "--trials", 2, *narrowed, "--set", "weight_dtype=bfloat8_b,bfloat16")
    paste(run, details(str(run.folder / "results.db"), 1, 1)[1]["rerun"])
    assert [row["trial"] for row in run.sql("SELECT trial FROM attempts ORDER BY attempt")] == [0, 1, 0, 1]


@pytest.mark.browser
def test_a_replay_is_searched_on_filtered_by_what_it_prints_and_downloaded(page, run):
    lines = ["variant,per_core_N,subblock_w,out_subblock_w,kb,status,latency_us,is_baseline,reason,shape"]
    for n, sub, kb in itertools.product((4, 40), (2, 4), (8, 16, 32)):
        lines += [f"a,{n},{sub},,{kb},ok,{kb + n}.123,,,", f"b,{n},,{sub},{kb},ok,{kb + n}.123,,,"]
    texts = ("1,2", "1-2", "Mar1", "50%", "行 µ")
    for text, us in zip(texts, (1279.4, 279, 1, 59.999, 1300), strict=True):
        lines.append(f'c,,,,,ok,{us},{us == 1300},,"{text}"')
    run.write("sweep.csv", "\n".join([*lines, "c,,,,,invalid,,,took the baseline's best buffer,plain"]))
    run("study", "--replay", "sweep.csv", "--sampler", "exhaustive", "--trials", 3)
    paste(run, study_page(str(run.folder / "results.db"), 1)["search_on"])
    run("dashboard", "--html", "a.html")
    page.goto(f"{(run.folder / 'a.html').as_uri()}#/study/1/trials")
    for text, expected in {
        "per_core_n=4": 12,
        "subblock_w=4": 6,
        "Status=✓ ok": 29,
        "ok": 29,
        "kb=8, 16": 16,
        "kb == 32": 8,
        "KB>=16 and variant!=a, per_core_N<5": 4,
        "Latency=↻12.12 µs": 4,
        "latency<=12.12": 5,
        "latency<60 µs variant=c": 1,
        "latency=1,279": ["↻1,279 µs"],
        "1,279 µs": ["↻1,279 µs"],
        "latency>1,279": ["↻1,300 µs"],
        "baseline": ["↻1,300 µs"],
        "★ best": ["↻1.00 µs"],
        "shape=1,2": ["↻1,279 µs"],
        '"baseline"': ["–"],
        "per_core_m=4": "Did you mean per_core_N?",
        "kb=9": "Its values are 8, 16, 32.",
        "kb<few": "needs one number",
        "kb=": "needs a value",
        "variant>1": "not a number",
        "kb=>8": "Cannot read",
        "kb=8 or kb=16": "Every word must hold",
    }.items():
        page.fill("#filter", text)
        count = len(expected) if isinstance(expected, list) else expected
        shown(page, expected if isinstance(expected, str) else f"{count} of 30 trials")
        assert len(column(page, 3)) == (0 if isinstance(expected, str) else count), text
        assert not isinstance(expected, list) or column(page, 3) == expected, text

    page.fill("#filter", "c ok")
    shown(page, "5 of 30 trials")
    rows = downloaded(page)
    assert {row["shape"] for row in rows} == {"'1,2", "'1-2", "'Mar1", "'50%", "行 µ"}
    ended = run.sql("SELECT finished_at FROM results WHERE variant = 'c' AND status = 'ok'")
    assert {row["finished_at_utc"] for row in rows} == {row["finished_at"][:19] for row in ended}


@pytest.mark.browser
def test_a_killed_night_is_finished_and_its_kernel_mended_by_the_pages_commands(page, card, tmp_path_factory):
    def visit(path, words):
        page.goto(f"{server.url}#{path}")
        return shown(page, words)

    def trial(study_id, **config):
        rows = card.sql("SELECT * FROM autotune_trials WHERE study_id = ?", study_id, db="my night.db")
        (number,) = [row["number"] for row in rows if row["config"] == config]
        return f"/study/{study_id}/trial/{number}"

    def rerun():
        paste(card, page.inner_text("[data-command=rerun] pre") + " --soak 8")

    def attempts():
        return card.sql("SELECT * FROM attempts WHERE test = 'trial' ORDER BY attempt", db="my night.db")

    card.write("spaces/two.py", TWO_OUTPUTS)
    card.write("my_kernels.py", "def work(shape):\n    assert shape != '1,2', 'a bug in the kernel'\n")
    hold, table = card.write("hold", ""), card.folder / "table.json"
    words = ("spaces/two.py", "--db", "my night.db", "--export", "table.py", "--soak", 8, "--cards", 1)
    night = card.start("study", *words, "--trials", 5, "--sampler", "exhaustive")
    wait_for(lambda: card.sql("SELECT 1 FROM results WHERE trial = 1", db="my night.db"))
    night.kill()
    card.finish(night, status=None)
    hold.unlink()

    with serving(Commands(tmp_path_factory.mktemp("elsewhere")), card.folder / "my night.db") as server:
        visit("/study/1", "This study was killed")
        finals, search = (page.inner_text(f"[data-command={name}] pre") for name in ("finals", "search"))
        run_shown(card, page, "resume")
        (entry,) = json.loads(table.read_text())["entries"]
        assert entry["drop_in"]["config"] == {"shape": "a"}
        table.unlink(), table.with_suffix(".py").unlink()
        paste(card, f"{finals} --soak 8")
        assert table.exists() and len({row["trial"] for row in attempts()}) == 5

        page.focus(".tabs a >> nth=1")
        paste(card, f"{search} --soak 8")
        assert "Trials (7)" in shown(page, "every config of the space has been tried")
        assert page.inner_text(":focus") == "Trials (7)"
        for error in ("max_error", "rel_l2"):
            page.click(f"[id='error:{error}']")
            shown(page, "÷ its output's limit")
            chart = "node => [node.data.map(t => [t.name, t.x]), node.layout.shapes.map(s => s.x0)]"
            traces, (gate,) = page.eval_on_selector("[data-chart=error]", chart)
            assert max(x for name, xs in traces if name == "passed" for x in xs) <= gate
            assert min(x for name, xs in traces if name == "rejected" for x in xs) > gate
        visit("/study/1/trials", "7 of 7 trials")
        printed = column(page, 6)
        page.fill("#filter", f"Rel. L2={printed[0]}")
        shown(page, f"{printed.count(printed[0])} of 7 trials")
        assert set(column(page, 6)) == {printed[0]} != set(printed) and "e-" in printed[0]
        for path, configs in ((trial(1), [{}]), (trial(1, shape="A"), [{}, {"shape": "A"}])):
            visit(path, f"Trial {path[-1]}")
            count, on_page = len(attempts()), page.locator(".attempt").count()
            page.focus("[data-command=rerun] button")
            rerun()
            assert [row["config"] for row in attempts()[count:]] == configs
            expect(page.locator(f".attempt >> nth={on_page}")).to_be_visible()
            expect(page.locator("[data-command=rerun] button")).to_be_focused()

        visit(trial(1, shape="1,2"), "a bug in the kernel")
        card.write("my_kernels.py", "def work(shape):\n    pass\n")
        rerun()
        shown(page, "Ran again as")
        page.click("dd >> text=of a newer study")
        shown(page, "of an earlier study, with other code")
        assert page.url.endswith(trial(2, shape="1,2"))
        assert page.locator(".attempt .status").all_inner_texts()[-2:] == ["✓ ok", "✕ invalid"]
        assert "a bug in the kernel" in page.inner_text(".attempt:last-child pre.log")
        visit("/study/2", "Whether to believe it")
        assert "Wrote" in run_shown(card, page, "export").stdout
        assert {row["card"][-1] for row in attempts()} == {"1"}
        page.goto("about:blank")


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
    shown(page, "There is no entry “fualty”. Did you mean faulty?")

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
            connection.executescript(
                "DELETE FROM autotune_attempts; DELETE FROM autotune_trials; DELETE FROM autotune_studies"
            )
        away.rename(db)
        shown(page, "No studies yet")
        paste(run, page.inner_text("[data-command=first] pre") + " --trials 1")
        shown(page, "Overview")
        expect(page.locator("main a:has-text('fc2') >> nth=0")).to_be_visible()
        page.goto("about:blank")
    page.faults[:] = [fault for fault in page.faults if "503" not in fault]
