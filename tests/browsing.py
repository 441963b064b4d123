"""Serving a database, and reading the page in Chromium."""

import http.client
import re
import shutil
from contextlib import closing, contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from morning import morning
from playwright.sync_api import expect, sync_playwright
from support import paste

expect.set_options(timeout=60_000)

ON_POSTGRES = pytest.param("postgres", marks=pytest.mark.postgres)


@contextmanager
def serving(run, db):
    process = run.start("dashboard", "--db", db, "--port", 0)
    try:
        yield SimpleNamespace(url=re.search(r"http\S+", process.stdout.readline())[0], pid=process.pid)
    finally:
        process.terminate()
        assert run.finish(process, status=None).stderr == ""


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(timezone_id="Asia/Tokyo")
        page.set_default_timeout(60_000)
        page.faults = []
        page.on("console", lambda line: line.type in ("error", "warning") and page.faults.append(line.text))
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("dialog", lambda dialog: (page.faults.append("a dialog opened"), dialog.dismiss()))
        ours = re.compile(r"(http://127\.0\.0\.1|file|blob|data):")
        page.on("request", lambda request: ours.match(request.url) or page.faults.append(request.url))
        yield page
        browser.close()


@pytest.fixture
def page(tab):
    """One tab for all, as Plotly is slow to load. A console error or an outside request fails the test."""
    tab.faults.clear()
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.emulate_media(color_scheme="light")
    yield tab
    assert tab.faults == []


def shown(page, words):
    """The view's text, once it has these words and its charts."""
    expect(page.locator("main[aria-busy=false]")).to_contain_text(words)
    assert page.locator("#trouble").is_hidden()
    text = page.inner_text("main")
    assert not re.search(r"undefined|NaN|Infinity|\bnull\b|\[object", text)
    return text


def plotted(page, chart):
    """Each trace's y values."""
    traces = page.eval_on_selector(f"[data-chart='{chart}']", "node => node.data.map(t => [t.name, t.y])")
    return dict(traces)


def column(page, index):
    return page.locator(f".trials td:nth-child({index})").all_inner_texts()


def get(url, path, host=None, method="GET"):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=90)) as connection:
        connection.request(method, path, headers={"Host": host} if host else {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def run_shown(run, page, name, **options):
    return paste(run, page.inner_text(f"[data-command={name}] pre"), **options)


def fits(page):
    """Whether the page cannot be scrolled sideways."""
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    return morning(tmp_path_factory)


@pytest.fixture(scope="module")
def server(filled):
    with serving(filled.run, "results.db") as started:
        yield started
