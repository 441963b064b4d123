"""Installing the tuner and the simulator, and `doctor`."""

import functools
import hashlib
import http.server
import os
import platform
import subprocess
import sys
import tarfile
import threading
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder
from mishaps import describe_card, install_tt_smi
from support import ROOT, STAND_IN, Commands

from autotune.__main__ import COMMANDS


def test_a_wheel_runs_fc2_from_any_folder(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    assert {path.name.split("-")[0] for path in (tmp_path / "site").iterdir()} == {
        "autotune",
        "ttnn_autotune",
    }
    run, env = Commands(tmp_path / "elsewhere"), {"PYTHONPATH": str(tmp_path / "site")}
    assert run.study("fc2", "--trials", 3, env=env)["trials"] == 3
    assert (run.folder / "tuned_preview.py").exists()


def test_every_command_is_also_a_subcommand(run):
    done = subprocess.run(
        [sys.executable, "-m", "autotune", "--help"], env=run.env, capture_output=True, text=True
    )
    assert [line.split()[0] for line in done.stdout.partition("Commands:\n")[2].splitlines()] == list(
        COMMANDS
    )


def test_doctor_names_what_is_found_and_the_remedy_for_the_rest(run):
    lines = run("doctor", "--model-repo", STAND_IN).stdout.splitlines()
    assert any(line.startswith("missing") and "tt-kmd" in line for line in lines)
    assert any(line.startswith("ok") and "hamer/tt_kernels.py" in line for line in lines)
    run.write("results.db", "not a database, " * 20)
    assert "Broken: database" in run("doctor", status=1).stderr


def test_doctor_names_the_boards_a_held_card_and_a_tt_smi_that_is_too_old(card):
    install_tt_smi(card, version="3.0.32")
    describe_card(card, 0, tt_card_type="p300c", tt_aiclk=1350)
    card.write(card.host / "proc/driver/tenstorrent/1/pids", f"{os.getpid()}\n")
    rows = [" ".join(line.split()) for line in card("doctor").stdout.splitlines()]
    assert "ok cards 0 (p300c, 1350 MHz), 1" in rows
    assert any(row.startswith(f"busy card 1 held by process {os.getpid()}") for row in rows)
    assert any(row.startswith("old tt-smi") and "3.0.32; --reset needs 4.2" in row for row in rows)


@pytest.fixture
def releases(run):
    """A ttnn that names two releases, and a local server that has them."""
    build = platform.machine()
    library = run.write(
        "mirror/ttsim/releases/download/v1.2/"
        + ("libttsim_bh.so" if build == "x86_64" else f"libttsim_bh_{build}.so"),
        "library",
    )
    pins = "sfpi_repo='https://github.com/tenstorrent/sfpi'\nsfpi_version='7.0'\n"
    for family in ("debian", "fedora"):
        archive = run.write(f"mirror/sfpi/releases/download/7.0/sfpi_7.0_{build}_{family}.txz", "")
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(library, "sfpi/compiler/bin/g++")
        pins += f"sfpi_{build}_{family}_txz_hash='{hashlib.sha256(archive.read_bytes()).hexdigest()}'\n"
    run.write("ttnn/__init__.py", "")
    run.write("ttnn/tt_metal/sfpi-version", pins)
    key, digest = library.stem.removeprefix("lib"), hashlib.sha256(b"library").hexdigest()
    pins = (
        f"ttsim_repo='https://github.com/tenstorrent/ttsim'\nttsim_version='1.2'\n{key}_so_hash='{digest}'\n"
    )
    run.write("ttnn/tt_metal/tt-llk/tests/ttsim-version", pins)
    (run.host / "opt").unlink(missing_ok=True)
    run.env.pop("TT_METAL_SIMULATOR", None)
    run.env.update(AUTOTUNE_CACHE=str(run.folder / "cache"), no_proxy="127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=run.folder / "mirror")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", library
        server.shutdown()


def test_the_simulator_is_installed_only_with_its_published_hash(run, releases):
    mirror, library = releases
    assert "404" in run("simulator", "--mirror", f"{mirror}/nothing", status=1).stderr
    library.write_text("another library")
    assert "not the published" in run("simulator", "--mirror", mirror, status=1).stderr
    assert os.listdir(run.folder / "cache/ttsim") == []
    library.write_text("library")
    run("simulator", "--mirror", mirror)
    assert (run.folder / "cache/ttsim/libttsim_bh.so").read_text() == "library"
    assert (run.folder / "ttnn/runtime/sfpi/compiler/bin/g++").is_file()
    assert "Usable devices: sim, estimate" in run("doctor").stdout


def test_a_command_that_fails_on_a_host_with_no_card_is_pointed_to_the_simulator(run):
    run.env.pop("TT_METAL_SIMULATOR", None)
    assert "--device sim" in run("discover", "--", "false", status=1).stderr
    run.env["TT_METAL_SIMULATOR"] = "libttsim.so"
    assert "--device sim" not in run("discover", "--", "false", status=1).stderr
