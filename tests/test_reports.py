"""The page, `optimize --json` and the table give one answer, whatever has happened to the table."""

import functools
import json
import sqlite3
from contextlib import closing

import pytest
from browsing import fits, plotted, run_shown, serving, shown
from browsing import page as page
from browsing import tab as tab
from faulty_model import FaultyModel
from morning import GRIDS

from autotune import api
from autotune.tables.file import Table
from autotune.web.server import read

pytestmark = pytest.mark.slow

THREE_CALLS = """
for _ in range(3):
    ttnn.to_torch(stretch(x))
if not os.path.exists("mended"):
    ttnn.to_torch(stretch(x, by=2.5))
"""
FAULT = """\
if call.by == 2.5 and not call.script: raise RuntimeError('only the <b>model</b> can')
if call.script and call.cores >= (2 if os.path.exists('worse') else 4): call.offset = 9
"""


def opened(page, url, words):
    page.goto("about:blank")
    page.goto(url)
    return shown(page, words)


def totals(page):
    """What the page says that the table saves on each grid."""
    parts = page.locator("[data-table='table.py'] .part:has(.total .value)").all()
    return {
        part.get_attribute("data-grid"): float(part.locator(".total .value").inner_text().split()[0])
        for part in parts
    }


def in_the_file(model):
    """The same, from the table itself."""
    entries = [entry for entry in Table.read(model.table).entries if entry.is_tuned]
    return {entry.grid: pytest.approx(entry.drop_in.saving_us(3)) for entry in entries}


def fates(page):
    return [text.split("\n") for text in page.locator(".ops td.fate").all_inner_texts()]


@pytest.mark.browser
def test_a_models_table_through_its_nights(page, card):
    model = FaultyModel(card, THREE_CALLS, FAULT, cores=(1, 2, 4))
    done = json.loads(model.optimize("--json", status=1).stdout)
    (changed,), (failed,) = done["changed"], done["left"]
    with serving(card, "results.db") as server:
        url = f"{server.url}#/model"
        # The runner-up has passed, and the other op's study has failed.
        text = opened(page, url, "part of the work failed")
        assert totals(page) == {"12x10": changed["saving_us"]} == in_the_file(model) == {"12x10": 240}
        assert fates(page) == [["tuned"], ["not tuned", failed["reason"]]]
        assert "only the <b>model</b> can" in failed["reason"] and "keeps the bits" in text

        # The fastest config that the model passes on another grid is bought under a budget.
        card.write("mended", "")
        other = {"FAKE_CHIP": "BLACKHOLE 8 8"}
        done = json.loads(model.optimize("--json", "--trials", 12, "--min-pcc", 0.9999, env=other).stdout)
        assert read(str(card.folder / "results.db"), "/data/model")["optimized"].items() >= done.items()
        for address in (server.url, url):
            opened(page, address, "--min-pcc 0.9999")
            assert totals(page) == {"12x10": 240, "8x8": done["check"]["predicted_us"]} == in_the_file(model)
            assert "changes the bits" in page.inner_text("[data-table] [data-grid='8x8']")
            assert "changes the bits" not in page.inner_text("[data-table] [data-grid='12x10']")
            assert page.locator("#waiting [data-grid='8x8']").count() == 0

        card("discover", "--db", "results.db", "--", *model.command)
        opened(page, url, "Earlier runs")
        assert fates(page) == [["tuned"]]

        card.write("worse", "")
        model.check(status=1)
        opened(page, url, "✕ differs")
        assert fates(page) == [["fails in the model"]]
        assert "✓ passed" in page.inner_text("[data-table] [data-grid='8x8']")

        model.check("--prune")
        card("study", f"table_spaces/{changed['name']}.py", "--finals", "--soak", 16)
        opened(page, url, "The last run, of check")
        assert totals(page) == in_the_file(model) == {"8x8": done["check"]["predicted_us"]}
        assert [fate for fate, *_ in fates(page)] == ["pruned"]

        with closing(sqlite3.connect(card.folder / "results.db")) as connection, connection:
            more = json.dumps(new_work())
            connection.execute("UPDATE autotune_reports SET result = json_patch(result, ?)", [more])
        model.table.write_text(model.table.read_text() + "# mine\n")
        page.set_viewport_size({"width": 320, "height": 640})
        text = opened(page, url, "The file has changed since")
        assert page.locator(".stages .figure").all_inner_texts() == ["12.00 µs", "≈30.00 µs"]
        assert page.inner_text(".advice .figure") == "≈7.00 µs" and "<i>fuse</i>" in text and fits(page)
        kept = plotted(page, "l1")["kept by the table"]
        assert len(kept) < 300 and max(kept) == 512 and "with 515 of 1,024 KB" in text
        page.goto("about:blank")


def new_work():
    call = {"function": "add", "site": "model.py:3", "buffers": 1024, "resident": 2048}
    return {
        "stages": [
            {"stage": "knobs", "saving_us": 12, "measured": True, "text": "KB=16"},
            {"stage": "placement", "saving_us": 30, "measured": False, "text": "2 tensors"},
            {"stage": "budget", "saving_us": None, "measured": False, "text": "none was given"},
        ],
        "l1": {"capacity": 2**20, "calls": [{**call, "placed": 2**19 * (n == 2345)} for n in range(5000)]},
        "advice": [
            {"kind": "fuse_activation", "site": "model.py:3", "text": "<i>fuse</i>", "at_stake_us": 7}
        ],
    }


@pytest.mark.browser
def test_a_guess_gives_nothing_and_a_field_set_to_its_default_is_no_experiment(
    page, run, monkeypatch, capsys
):
    monkeypatch.chdir(run.folder)
    space = GRIDS.replace("calls=4", "calls=4, m=192")
    run.write("qkv.py", space)
    run.write("fc2.py", space.replace('"tiled", grid_x=1', '"tiled", source="inferred", grid_x=3'))
    tune = functools.partial(api.tune, device="estimate", sampler="exhaustive", variants="tiled", trials=12)
    assert tune("./fc2.py")["best"]["is_baseline"]
    tuned = tune("./qkv.py")
    before = read("results.db", "/data/overview")
    tune("./qkv.py", set={"m": 192})
    tune("./qkv.py", set={"m": 384})
    after = read("results.db", "/data/overview")
    (total,), (later,) = ([item["total"] for item in found["sections"]] for found in (before, after))
    assert total == later and total["saving_us"] == 80 and before["export"] == after["export"]

    with serving(run, "results.db") as server:
        opened(page, f"{server.url}#/study/1", "a guess which nothing beat")
        assert page.locator("#export pre, section:has(h2:has-text('Winner')) pre").count() == 0
        assert "qkv m=384" in opened(page, server.url, "Not in a table")
        assert "--set" not in run_shown(run, page, "export").stdout
        (entry,) = Table.read(run.folder / "tuned_configs.py").entries
        shown(page, "In tuned_configs.py")
        assert entry.provenance.study == tuned["study"] and page.locator("#waiting pre").count() == 0
        (held,) = read("results.db", "/data/overview")["tables"]
        assert held["sections"][0]["total"] == pytest.approx(total)
        opened(page, f"{server.url}#/study/2", "tuned_configs.py holds this winner")
        (run.folder / "tuned_configs.py").unlink()
        opened(page, f"{server.url}#/study/2", "No table has an entry")
        page.goto("about:blank")

    with closing(sqlite3.connect("results.db")) as connection:
        connection.execute(
            "CREATE TRIGGER no BEFORE INSERT ON autotune_reports BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
    assert api.export(tuned["study"], out="again.py", allow_unmeasured=True).changes
    assert "will not show what again.py holds: full" in capsys.readouterr().err
