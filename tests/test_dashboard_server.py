"""The dashboard's server: whom it answers, and how it reads beside a running study."""

import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import urlsplit

import psutil
import pytest
from browsing import ON_POSTGRES, get, serving, shown
from browsing import filled as filled
from browsing import page as page
from browsing import server as server
from browsing import tab as tab
from morning import GRIDS
from playwright.sync_api import expect
from support import wait_for

pytestmark = pytest.mark.slow


@contextmanager
def optuna_dashboard(db):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    storage = db.replace("postgresql:", "postgresql+psycopg:") if "://" in db else f"sqlite:///{db}"
    start = "from optuna_dashboard._cli import main; main()"
    words = [sys.executable, "-c", start, storage, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:

        def read():
            assert process.poll() is None
            with suppress(ConnectionError):
                return json.loads(get(f"http://127.0.0.1:{port}", "/api/studies/1")[1])["trials"]

        try:
            yield read
        finally:
            process.terminate()


def slow_reader(db):
    """A connection that stays inside one read transaction."""
    if "://" in db:
        import psycopg

        reader = psycopg.connect(db)
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    else:
        reader = sqlite3.connect(db)
        reader.execute("BEGIN")
    return closing(reader)


@pytest.mark.browser
@pytest.mark.parametrize("kind", ["sqlite", ON_POSTGRES])
def test_a_study_is_followed_and_finishes_unharmed_by_its_readers(page, request, run, kind):
    db = (
        request.getfixturevalue(kind).new_database() if kind == "postgres" else str(run.folder / "results.db")
    )
    hold, count = run.write("hold", ""), "SELECT count(*) FROM results"
    study = run.start("study", run.write("grids.py", GRIDS), "--trials", 14, "--db", db, "--json")
    with ExitStack() as stack:
        stack.callback(study.kill)
        next(line for line in study.stderr if "trial 0" in line)
        server = stack.enter_context(serving(run, db))
        read_optuna = stack.enter_context(optuna_dashboard(db))
        reader = stack.enter_context(slow_reader(db))
        (before,) = reader.execute(count).fetchone()
        wait_for(read_optuna)
        page.goto(f"{server.url}#/study/1/trials")
        shown(page, "▶ running")
        meanwhile = json.loads(get(server.url, "/data/study/1")[1])
        assert meanwhile["rows"][-1]["status"] == "running" and "running" not in meanwhile["rejections"]
        page.locator("#filter").press_sequentially("til")
        hold.unlink()
        wait_for(lambda: read_optuna() and get(server.url, "/data/study/1") and study.poll() is not None)
        assert "Waiting" not in run.finish(study).stderr
        shown(page, "12 of 14 trials")
        expect(page.locator(".badge.live")).to_have_count(0)
        page.keyboard.type("ed")
        assert page.input_value("#filter") == "tiled"
        assert reader.execute(count).fetchone()[0] == before < 14

        ours = json.loads(get(server.url, "/data/study/1")[1])["rows"]
        # optuna-dashboard answers from a cache for some seconds.
        wait_for(lambda: sum(trial["state"] != "Running" for trial in read_optuna()) == len(ours))
        for row, theirs in zip(ours, read_optuna(), strict=True):
            values = {item["name"]: item["param_external_value"] for item in theirs["params"]}
            assert values == {"variant": row["variant"], **{k: str(v) for k, v in row["config"].items()}}
            assert theirs["state"] == {"ok": "Complete", "inaccurate": "Pruned"}[row["status"]]
        page.goto("about:blank")


def test_the_server_is_ours_alone(server, filled):
    sockets = psutil.Process(server.pid).net_connections()
    assert {item.laddr.ip for item in sockets if item.status == "LISTEN"} == {"127.0.0.1"}
    for path in ("/", "/data/overview"):
        for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80"):
            assert get(server.url, path, host)[0] == 403
        assert get(server.url, path, "localhost:9000")[0] == 200
    for path in ("/data/study/99", "/data/study/1/trial/99", f"/data/study/{10**30}", "/../results.db"):
        assert get(server.url, path)[0] == 404
    assert get(server.url, "/data/overview", method="POST")[0] == 501
    assert "Cannot listen" in filled.run("dashboard", "--port", urlsplit(server.url).port, status=2).stderr
    assert "is the database" in filled.run("dashboard", "--html", "results.db", status=2).stderr
