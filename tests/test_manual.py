"""The manual's commands and code run, its links lead somewhere, and the example notebook runs."""

import importlib
import json
import re
import shlex
import sys
import types

import nbclient
import nbformat
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from support import ROOT

from autotune.__main__ import COMMANDS
from autotune.tuning.options import Project

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Later pages use the studies that these leave.
FIRST_PAGES = [ROOT / "docs/getting-started.md", ROOT / "docs/shipped-spaces.md"]
PROGRAMS = ("autotune", "scripts/autotune")
FLAG = re.compile(r"--[a-z][\w-]*")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    for token in MarkdownIt().enable("table").parse(page.read_text()):
        yield token
        yield from token.children or ()


def blocks(page):
    return [(token.info, token.content) for token in tokens(page) if token.type == "fence"]


def commands(script):
    """The words after `autotune` in each line that runs it."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line.removeprefix("nohup ").partition(" > ")[0], comments=True)
        if len(words) > 1 and words[0] in PROGRAMS and words[1] != "NAME":
            yield words[1:]


def command(name):
    assert name in COMMANDS
    return importlib.import_module(f"autotune.{name}").main


def anchors(page):
    parts = list(tokens(page))
    headings = [parts[index + 1].content for index, part in enumerate(parts) if part.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [link for link in found if link and not link.startswith("https://")]


@pytest.fixture
def here(run, monkeypatch):
    """This process, in an empty folder on a host with no card."""
    monkeypatch.chdir(run.folder)
    for name in ("AUTOTUNE_HOST_ROOT", "PYTHONPATH"):
        monkeypatch.setenv(name, run.env[name])
    monkeypatch.delenv("AUTOTUNE_DB", raising=False)
    return run.folder


@each_page
def test_commands_parse_and_code_compiles(page):
    inline = [token.content for token in tokens(page) if token.type == "code_inline"]
    scripts = [text for info, text in blocks(page) if info.startswith("sh")]
    for script in [*scripts, *(text for text in inline if text.startswith("autotune "))]:
        for name, *words in commands(script):
            command(name).make_context(name, words)
    for info, text in blocks(page):
        if info.startswith("python"):
            compile(text, page.name, "exec")


@each_page
def test_each_flag_in_the_text_exists(page):
    known = {
        flag
        for name in COMMANDS
        for option in command(name).params
        for flag in (*option.opts, *option.secondary_opts)
    }
    inline = " ".join(token.content for token in tokens(page) if token.type == "code_inline")
    if page.name == "benchmarks.md":
        known.update(*(FLAG.findall(script.read_text()) for script in ROOT.glob("benchmarks/*.py")))
    assert set(FLAG.findall(inline)) - known - {"--help"} == set()


@each_page
def test_links_resolve(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert {ROOT / link for link in links(PAGES[0])} >= set(PAGES[1:])


def test_the_pages_that_the_code_names_exist():
    for source in [*ROOT.glob("autotune/**/*.py"), *ROOT.glob("benchmarks/*.py")]:
        for name in re.findall(r"docs/[\w-]+\.md", source.read_text()):
            assert (ROOT / name).exists(), source


def test_files_are_shown_as_they_are():
    shown = [(info, text) for page in PAGES for info, text in blocks(page) if "file=" in info]
    assert shown
    for info, text in shown:
        assert text == (ROOT / info.partition("file=")[2]).read_text(), info


def test_the_settings_are_read(here):
    (settings,) = [text for page in PAGES for info, text in blocks(page) if info == "toml"]
    (here / "pyproject.toml").write_text(settings)
    (here / "tuning").mkdir()
    assert Project.load(None).table == here / "hamer/tuned_configs.py"


@pytest.mark.slow
def test_what_needs_no_device_runs_in_one_folder(here, monkeypatch):
    for page in dict.fromkeys([*FIRST_PAGES, *PAGES[1:]]):
        session = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", session)
        for info, text in blocks(page):
            if info == "python":
                exec(text, vars(session))
            elif info == "csv":
                (here / "shown.csv").write_text(text)
                succeed("study", "--replay", "shown.csv")
            elif info == "sh":
                for words in commands(text):
                    succeed(*words)
    assert all((here / name).exists() for name in ("tuned_configs.py", "mlp_configs.py", "results.html"))


def succeed(name, *words):
    result = CliRunner().invoke(command(name), words, catch_exceptions=False)
    assert result.exit_code == 0, f"{name} {shlex.join(words)}\n{result.output}"


@pytest.mark.slow
def test_the_notebook_tunes_plots_and_exports(here, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(here / ".host"))
    notebook = nbformat.read(ROOT / "examples/tune_in_a_notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(here), timeout=600, startup_timeout=300)
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    plots = [data[kind] for data in shown for kind in data if "plotly" in kind]
    assert len(plots) == 2 and all(plot["data"] for plot in plots)
    (entry,) = json.loads((here / "tuned_configs.json").read_text())["entries"]
    assert entry["name"] == "up_projection" and entry["drop_in"]["speedup"] > 1


@pytest.mark.slow
def test_the_readme_has_a_study_that_needs_nothing(here):
    (script,) = [text for info, text in blocks(PAGES[0]) if info == "sh"]
    assert next(commands(script)) == ["study", "fc2"]
    succeed("study", "fc2")
    assert (here / "tuned_preview.py").exists()
