"""Skips whatever needs a part that this machine lacks, and gives every test a folder and a kernel cache."""

import contextlib
import fcntl
import functools
import gc
import itertools
import os
import shutil
import signal
import subprocess
import tempfile

import pytest
from hypothesis import settings
from preloading import Server, load_revisions_once, start_cold
from support import TESTS, Commands, postgres_programs, start_postgres

from autotune.device.environment import cache_home, find_sfpi, find_simulator, ttnn_home

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on ignoring it
os.environ.setdefault("OMP_NUM_THREADS", "1")
start_preloaded = Server().starter()
load_revisions_once()

# Files with a slow fixture, by the process that builds it once. Other tests go to whichever is free.
SHARING = {
    "test_apply": "apply",
    "test_dashboard": "morning",
    "test_dashboard_data": "morning",
    "test_dashboard_server": "morning",
    "test_query": "morning",
    "test_untidy_nights": "untidy",
}
# The simulator's tests by their grid, for a file or one test. Kernels are compiled anew for each grid.
GRIDS = {
    "test_attention_layernorm_ttnn": "8x6",
    "test_boards": "wormhole",
    "test_calls_ttnn": "4x2",
    "test_example": "8x6",
    "test_moves": "4x2",
    "test_narrowing": "4x2",
    "test_placement": "4x2",
    "test_probes": "8x6",
    "test_verdicts": "4x2",
    "test_a_matmul_that_sums_its_padding_or_frees_its_input_is_refused": "8x6",
}
DEFAULT_GRID = "12x10"
LONGEST_FIRST = ("4x2", "12x10", "8x6", "morning", "mock", "untidy", "wormhole", "apply")
TTSIM = cache_home() / "ttsim"
CACHES = cache_home() / "tests"


def pytest_configure(config):
    """Has ttnn compile through `compiler/ccache`. The processes of xdist inherit this."""
    if "AUTOTUNE_TESTS_HEADERS" not in os.environ:
        os.environ["AUTOTUNE_TESTS_HEADERS"] = headers = tempfile.mkdtemp(prefix="autotune-headers-")
        config.add_cleanup(lambda: shutil.rmtree(headers))
        os.environ["PATH"] = f"{TESTS / 'compiler'}{os.pathsep}{os.environ['PATH']}"
        os.environ["TT_METAL_CCACHE_KERNEL_SUPPORT"] = "1"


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


def group_of(item):
    if item.get_closest_marker("sim"):
        return GRIDS.get(item.originalname) or GRIDS.get(item.path.stem, DEFAULT_GRID)
    return "mock" if item.get_closest_marker("mock") else SHARING.get(item.path.stem)


def turn_of(item):
    """Long work starts first, so that the quick tests keep every core busy until the end."""
    if group := group_of(item):
        return LONGEST_FIRST.index(group)
    return len(LONGEST_FIRST) + (not any(map(item.get_closest_marker, ("slow", "postgres"))))


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    items.sort(key=turn_of)
    for item in items:
        if group := group_of(item):
            item.add_marker(pytest.mark.xdist_group(group))
    gc.freeze()  # or else each full collection would walk through all that the tests import


@functools.cache
def kernel_cache(name):
    """A folder that is this process's until it ends, and that keeps its kernels for the next run."""
    for number in itertools.count():
        folder = CACHES / f"{name}-{number}"
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not (folder / "ttsim").is_symlink():
                (folder / "ttsim").symlink_to(TTSIM)
            return folder


def pytest_runtest_setup(item):
    cache = group_of(item) if any(map(item.get_closest_marker, ("sim", "mock"))) else "other"
    os.environ["AUTOTUNE_CACHE"] = str(kernel_cache(cache))
    subprocess.Popen._execute_child = start_cold if item.get_closest_marker("cold") else start_preloaded
    for marker in item.iter_markers():
        if reason := missing(marker.name):
            if marker.name in os.environ.get("AUTOTUNE_TESTS_REQUIRE", "").split(","):
                pytest.fail(f"{marker.name} tests may not skip here, but {reason}")
            pytest.skip(reason)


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
