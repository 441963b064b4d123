"""Skips, with the reason, whatever needs a part that this machine lacks, and gives every test a folder."""

import os
import shutil
import signal
import subprocess

import pytest
from hypothesis import settings
from preloading import Server, start_cold
from support import Commands, postgres_programs, start_postgres

from autotune.device.paths import cache_home, find_sfpi, find_simulator, ttnn_home

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on ignoring it
os.environ.setdefault("OMP_NUM_THREADS", "1")
start_preloaded = Server().starter()

# Files with a slow fixture, by the process that builds it once. Other tests go to whichever is free.
SHARING = {
    "test_apply": "apply",
    "test_attention_layernorm_ttnn": "8x6",
    "test_dashboard": "morning",
    "test_dashboard_data": "morning",
    "test_dashboard_server": "morning",
    "test_query": "morning",
    "test_untidy_nights": "untidy",
}
# The simulator's tests, by their grid. Each process compiles the firmware and the kernels anew for each grid.
GRIDS = {
    "test_calls_ttnn": "12x10",
    "test_example": "8x6",
    "test_linear_ttnn": "12x10",
    "test_optimize": "12x10",
    "test_probes": "8x6",
    "test_simulator": "12x10",
    "test_three_rounds": "12x10",
}


def missing(marker):
    if marker in ("mock", "sim") and not ttnn_home():
        return "ttnn is not installed"
    if marker in ("mock", "sim") and not find_sfpi():
        return "the SFPI compiler is not installed"
    if marker == "sim" and not find_simulator():
        return "there is no simulator library; see `autotune doctor`"
    if marker == "postgres" and not postgres_programs():
        return "PostgreSQL's initdb was not found"
    if marker == "browser" and not shutil.which("chromium"):
        return "chromium is not on the PATH"
    return None


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    for item in items:
        groups = GRIDS | SHARING if item.get_closest_marker("sim") else SHARING
        if group := groups.get(item.path.stem):
            item.add_marker(pytest.mark.xdist_group(group))


def pytest_runtest_setup(item):
    subprocess.Popen._execute_child = start_cold if item.get_closest_marker("cold") else start_preloaded
    for marker in item.iter_markers():
        if reason := missing(marker.name):
            if marker.name in os.environ.get("AUTOTUNE_TESTS_REQUIRE", "").split(","):
                pytest.fail(f"{marker.name} tests may not skip here, but {reason}")
            pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(tmp_path_factory):
    """The tests of one process share their kernels, since a cold device takes half a minute to open."""
    cache = tmp_path_factory.mktemp("cache")
    (cache / "ttsim").symlink_to(cache_home() / "ttsim")
    os.environ["AUTOTUNE_CACHE"] = str(cache)


@pytest.fixture
def run(tmp_path):
    """The commands, run in an empty folder on a host with no card."""
    return Commands(tmp_path)


@pytest.fixture
def card(tmp_path):
    """The commands on a host whose two cards are `fake_card`."""
    return Commands(tmp_path, fake_cards=2)


@pytest.fixture(scope="session")
def postgres():
    with start_postgres() as server:
        yield server
