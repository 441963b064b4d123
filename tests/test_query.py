"""`query` and `load_results`, on what real studies wrote to SQLite and to PostgreSQL."""

import csv
import io
import json
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from morning import FORMULA, MARKUP, edited, morning
from support import ROOT, wait_for

from autotune import UsageError, load_results
from autotune.query import main
from autotune.report.rows import as_csv, as_json, as_table


@pytest.fixture
def filled(tmp_path_factory):
    return morning(tmp_path_factory)


@pytest.fixture
def pg_filled(tmp_path_factory, postgres):
    return morning(tmp_path_factory, postgres)


@pytest.fixture(params=["filled", pytest.param("pg_filled", marks=pytest.mark.postgres)])
def db(request):
    return request.getfixturevalue(request.param).db


def query(db, *args, status=0):
    result = CliRunner().invoke(main, ["--db", str(db), *args], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def rows(db, question):
    return json.loads(query(db, question, "--format", "json"))


def test_named_queries(db):
    old, new = (row for row in rows(db, "best") if row["space"] == "faulty")
    assert old["config"] == {"fault": "none", "us": 41} and old["drop_in"] is True
    assert old["speedup_low"] < old["speedup"] == pytest.approx(100 / 41, rel=0.03)
    assert old["speedup"] < old["speedup_high"]

    rejected = {row["status"]: row for row in rows(db, "rejections") if row["study"] == old["study"]}
    assert rejected.keys() == {"inaccurate", "not_identical", "invalid"}
    assert rejected["invalid"]["trials"] == 2 and "<b>cb</b>" in rejected["invalid"]["reason"]

    (slower,) = rows(db, "regressions")
    assert (slower["before_study"], slower["study"], slower["what"]) == (old["study"], new["study"], "best")
    assert (slower["before_ttnn"], slower["after_ttnn"]) == ("0.1", "0.2")
    assert slower["noise_pct"] < slower["slower_pct"] == pytest.approx(30, abs=4)
    history = [(r["ttnn_version"], r["regression"]) for r in rows(db, "history") if r["space"] == "faulty"]
    assert history == [("0.1", None), ("0.2", "best")]


OLD, NEW = "study_id = 1", "study_id = 2"
AS_FAST = f"UPDATE autotune_finals SET latency_us = 41 WHERE {NEW} AND verdict = 'winner'"
OTHER_WINNER = f"""
    UPDATE autotune_proofs SET drop_in_id = NULL, winner_id = (
        SELECT trial_id FROM autotune_finals WHERE {NEW} AND verdict = 'behind') WHERE {NEW};
    UPDATE autotune_finals SET latency_us = 41, baseline_us = 100 WHERE {NEW} AND verdict = 'behind'
"""
SLOW_BASELINE = f"{AS_FAST}; UPDATE autotune_finals SET latency_us = 150 WHERE {NEW} AND verdict = 'baseline'"
NOW_HANGS = f"UPDATE autotune_trials SET status = 'hang' WHERE {NEW} AND config LIKE '%41%'"
UNTRIED = f"UPDATE autotune_trials SET key = key || '2', variant = 'new' WHERE {NEW} AND number > 0"
OTHER_BASELINE = f"""
    UPDATE autotune_trials SET key = 'exported', variant = 'exported' WHERE {NEW} AND number = 0;
    UPDATE autotune_studies SET baseline_key = 'exported' WHERE id = 2
"""
SLOW_BOARD = f"""
    UPDATE autotune_finals SET latency_us = 130 WHERE {NEW} AND verdict = 'baseline';
    UPDATE autotune_finals SET baseline_us = 130 WHERE {NEW}
"""


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (AS_FAST, []),
        *(
            (f"UPDATE autotune_studies SET {name} = '{value}' WHERE id = 2", [])
            for name, value in {
                **{"space": "other", "problem": '{"m": 1}', "arch": "wormhole_b0", "grid": "8x8"},
                **{"latency_source": "estimated"},
            }.items()
        ),
        (f"UPDATE autotune_trials SET spread_us = 8 WHERE {OLD}", []),
        (f"UPDATE autotune_drift SET latency_us = 100 + 40 * (id % 2) WHERE {OLD}", []),
        (SLOW_BASELINE, ["baseline"]),
        (f"{SLOW_BASELINE}; {OTHER_BASELINE}", []),
        ("UPDATE autotune_studies SET gate = 'accurate' WHERE id = 2", ["best"]),
        (SLOW_BOARD, ["baseline", "best"]),
        (f"{SLOW_BOARD}; UPDATE autotune_studies SET board = 'another' WHERE id = 2", []),
        ("UPDATE autotune_studies SET board = 'another' WHERE id = 2", ["best"]),
        (f"{SLOW_BOARD}; UPDATE autotune_studies SET board = NULL", ["baseline", "best"]),
        (OTHER_WINNER, ["earlier winner"]),
        (
            f"{AS_FAST}; {OTHER_WINNER}; {NOW_HANGS}",
            ["earlier winner"],
        ),
        (UNTRIED, []),
    ],
)
def test_a_regression_is_like_with_like_and_beyond_noise(filled, tmp_path, change, found):
    assert [row["what"] for row in rows(edited(filled, tmp_path, change), "regressions")] == found


def test_sql(db):
    sql = "WITH t AS (SELECT * FROM results WHERE space LIKE 'fau%') SELECT config, trial, trial FROM t "
    found = rows(db, sql + "WHERE status = 'ok' AND variant = 'tuned' ORDER BY latency_us LIMIT 1;")
    assert found[0]["config"] == {"fault": "none", "us": 41} and found[0]["trial"] == found[0]["trial_2"]
    assert query(db, "SELECT ':a' AS x, -1.5 AS y, NULL AS z", "--format", "csv") == "x,y,z\n:a,-1.5,\n"
    assert query(db, "SELECT trial FROM results WHERE trial < 0", "--format", "json") == "[]\n"
    assert rows(db, "SELECT count(*) AS n FROM results, json_each(config) WHERE key = 'fault'") == [{"n": 10}]


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("regresions", "Did you mean 'regressions'?"),
        ("finals", "SELECT * FROM finals"),
        ("SELECT * FROM result", "The views are results"),
        ("SELECT latency FROM results", "latency"),
        ("SELECT 1 +", "The query failed"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT '\udcff'", "not valid text"),
    ],
)
def test_mistakes_are_explained(db, question, words):
    assert words in query(db, question, status=2)


def test_sqlite_can_only_be_read(filled, tmp_path):
    db = edited(filled, tmp_path, "")
    before = db.read_bytes()
    for sql in (
        "DELETE FROM autotune_trials",
        "WITH x AS (SELECT 1) UPDATE autotune_trials SET status = 'ok'",
        "UPDATE sqlite_master SET sql = ''",
        "DROP VIEW results",
        "CREATE TEMP TABLE t AS SELECT 1",
        f"ATTACH '{tmp_path}/attached.db' AS other",
        f"VACUUM INTO '{tmp_path}/copy.db'",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA writable_schema = ON",
        "PRAGMA wal_checkpoint(TRUNCATE)",
        "BEGIN EXCLUSIVE",
        "SELECT LOAD_EXTENSION('nothing')",
    ):
        assert "only reads" in query(db, sql, status=2), sql
    assert db.read_bytes() == before
    assert [path for path in tmp_path.iterdir() if not path.name.startswith(db.name)] == []
    assert "latency_source" in query(db, "PRAGMA table_info(results)")


@pytest.mark.postgres
def test_postgres_can_only_be_read(pg_filled, postgres):
    db, file = pg_filled.db, postgres.folder / "copied"
    postgres.sql(
        db,
        "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql SECURITY DEFINER "
        "AS 'DELETE FROM autotune_drift RETURNING 1'",
    )
    state = "SELECT (SELECT count(*) FROM autotune_drift) AS n, (SELECT count(*) FROM pg_tables) AS tables"
    before = postgres.sql(db, state)
    for sql in (
        "DELETE FROM autotune_drift",
        "WITH gone AS (DELETE FROM autotune_drift RETURNING 1) SELECT * FROM gone",
        "SELECT 1; COMMIT; SET default_transaction_read_only = off; DELETE FROM autotune_drift",
        "SET TRANSACTION READ WRITE",
        "SELECT wipe()",
        "SELECT set_config('transaction_read_only', 'off', true), wipe()",
        "SELECT 1 AS n INTO made",
        "DO $$ BEGIN DELETE FROM autotune_drift; END $$",
        f"COPY (SELECT 1) TO '{file}'",
        "COPY (SELECT 1) TO STDOUT",
        f"SELECT lo_export(lo_from_bytea(0, 'x'), '{file}')",
    ):
        assert postgres.PASSWORD not in query(db, sql, status=2), sql
    assert postgres.sql(db, state) == before and not file.exists()
    refused = query(db.replace("tuner:", "stranger:"), "best", status=2)
    assert "stranger" in refused and postgres.PASSWORD not in refused


@pytest.mark.parametrize("command", [["query", "best"], ["dashboard"], ["dashboard", "--html", "out.html"]])
def test_a_missing_database_is_reported_and_not_created(run, command):
    assert "no database at results.db" in run(*command, status=2).stderr
    assert [path.name for path in run.folder.iterdir()] == [".host"]


def test_ctrl_c_stops_an_endless_query(filled):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    process = filled.run.start("query", endless)
    watched = psutil.Process(process.pid)
    wait_for(lambda: any(file.path == filled.db for file in watched.open_files()))
    opened = watched.cpu_times().user
    wait_for(lambda: watched.cpu_times().user > opened + 0.3)
    process.send_signal(signal.SIGINT)
    assert "Aborted" in filled.run.finish(process, status=1, timeout=30).stderr


@pytest.mark.cold
def test_help_imports_nothing_heavy(run):
    code = "import sys, autotune.query, autotune.dashboard; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], env=run.env, text=True).split()
    assert not {"sqlalchemy", "pandas", "numpy", "jinja2", "plotly", "optuna"} & set(modules)


def test_a_formula_stays_text_in_csv(filled):
    table = list(
        csv.reader(io.StringIO(query(filled.db, 'SELECT variant AS "=a" FROM results', "--format", "csv")))
    )
    assert table[0] == ["'=a"] and [f"'{FORMULA}"] in table and [FORMULA] not in table


TEXT = st.text(st.sampled_from("=+-@\t\r\n\x1b\x9b\x07\0\"', a1é"), max_size=6)


@given(
    st.lists(
        st.tuples(TEXT, st.integers() | st.floats(allow_nan=False, allow_infinity=False), st.none() | TEXT)
    )
)
def test_any_rows_come_out_whole_and_inert(values):
    names = ["text", "number", "more"]
    table, sheet, data = (form(names, values) for form in (as_table, as_csv, as_json))
    assert not set(table + sheet + data) & set("\r\x1b\x9b\x07\0")
    assert table.count("\n") == len(values) + 2
    assert [tuple(row.values()) for row in json.loads(data)] == values
    for (text, number, _), cells in zip(values, list(csv.reader(io.StringIO(sheet)))[1:], strict=True):
        assert not cells[0].lstrip().startswith(tuple("=+-@")) and not cells[0].startswith("\t")
        assert len(cells[0]) - len(text) in (0, 1) and cells[1] == str(number)


def test_load_results_has_a_column_per_parameter(db):
    frame = load_results(db, space="faulty")
    assert len(frame) == 12 and frame.study.nunique() == 2
    assert frame.us.dtype == "Int64" and frame[frame.is_baseline].us.isna().all()
    passed = frame[(frame.status == "ok") & frame.ranked]
    assert passed.loc[passed.latency_us.idxmin(), ["us", "fault"]].tolist() == [41, "none"]
    assert (frame.finished_at - frame.started_at).dt.total_seconds().min() >= 0
    assert len(load_results(db, study=frame.study[0])) in (3, 9)
    with pytest.raises(UsageError, match="Did you mean 'faulty'"):
        load_results(db, space="fauly")


def test_load_results_keeps_awkward_parameters_apart(filled, tmp_path):
    sweep = load_results(filled.db, space="sweep")
    assert (
        sweep.param_gate.dtype == "Int64" and set(sweep.gate) == {"accurate"} and MARKUP in set(sweep.flavour)
    )
    nothing = load_results(edited(filled, tmp_path, "DELETE FROM autotune_trials"))
    assert nothing.empty and nothing.latency_us.dtype == "float64"


def test_every_column_is_documented(filled):
    text = (ROOT / "docs/database.md").read_text()
    with closing(sqlite3.connect(filled.db)) as connection:
        for view in ("results", "best", "finals", "drift"):
            section = text.partition(f"### `{view}`")[2].partition("\n#")[0]
            names = [column[0] for column in connection.execute(f"SELECT * FROM {view}").description]
            assert [name for name in names if f"`{name}`" not in section] == []


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="the sqlite3 shell is not installed")
def test_the_documented_recipes_run(filled, monkeypatch):
    text = (ROOT / "docs/database.md").read_text()
    monkeypatch.chdir(filled.run.folder)
    statements = re.findall(r"```sql\n(.*?)```", text, re.DOTALL)
    assert statements
    for sql in statements:
        assert subprocess.check_output(["sqlite3", "-readonly", "results.db", sql]), sql
    (code,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(code, {})


def test_the_grafana_recipe_runs(db):
    sql = re.search(r"### Grafana.*?```sql\n(.*?)```", (ROOT / "docs/database.md").read_text(), re.DOTALL)[1]
    assert [row["metric"] for row in rows(db, sql)] == ["faulty blackhole 12x10"] * 2
