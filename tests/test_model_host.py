"""The model's runs on a shared host: their card, their deadlines, a full disk, and the tuner's own end."""

import os
import signal
import subprocess
import threading
from contextlib import ExitStack, suppress

import psutil
import pytest
from faulty_model import ONE_CALL, FaultyModel
from mishaps import install_tt_smi, openings, resets
from support import wait_for

from autotune.device import disk
from autotune.device.environment import MESH
from autotune.device.job import Opening, Supervision
from autotune.device.recovery import CardLost, DeviceStarter
from autotune.errors import AutotuneError
from autotune.model.checking.command import Durations, ModelCommand
from autotune.model.intercept import Journal
from autotune.model.launch import launch
from autotune.tuning.options import Options
from autotune.tuning.resources import take_slots

CALL = 'echo call >> "$0/journal"'  # what a hook does when the model calls ttnn
DESCRIPTOR = 'device_topology {{ dims: [ 1, {} ] }} top_level_instance {{ mesh_descriptor: "M0" }}'


@pytest.fixture
def cleanup(card, monkeypatch):
    """This process is on the fake host."""
    for name, value in card.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("TT_VISIBLE_DEVICES", raising=False)
    monkeypatch.chdir(card.folder)
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def shell(card, cleanup):
    """Makes a model of a shell script, in which $0 is the run's folder, and gives a function that runs it."""

    def shell(script, **options):
        folder = card.folder / "run"
        command = ModelCommand(["sh", "-c", script, str(folder)], None, Options(**options), cleanup)

        def run(**limits):
            folder.mkdir(exist_ok=True)
            (folder / "journal").unlink(missing_ok=True)
            return command.run(folder, "no.hook", Durations(**limits))

        return run

    return shell


def lives(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.slow
def test_optimize_stays_on_its_card_through_a_closed_terminal_and_a_wedge(card):
    fault = """
assert "TT_METAL_WATCHER" not in os.environ
if call.script and call.cores == 4:
    (HOST / "wedged-1").touch()
    raise SystemExit("TIMEOUT: device timeout")
"""
    script = (
        "ttnn.open_device(0, 0, ttnn.DispatchCoreConfig(axis=ttnn.DispatchCoreAxis.ROW))\n"
        "while os.path.exists('hold'): open('held', 'w'), time.sleep(0.1)\n"
    )
    model = FaultyModel(card, script + ONE_CALL, fault, cores=(1, 2, 4))
    install_tt_smi(card, "rm wedged-$card")
    card.write("repo/pyproject.toml", '[tool.autotune]\nops = "../ops.py"\n')
    card.write(
        "repo/open_device.py",
        "import ttnn\ndef open_device(**given):\n    return ttnn.open_device(0, l1_small_size=1, **given)\n",
    )
    (card.folder / "pyproject.toml").unlink()
    hold = card.write("hold", "")
    env = {"TT_METAL_WATCHER": "1", MESH: str(card.write("two_chips", DESCRIPTOR.format(2)))}
    words = model.optimize_words("--card", 1, "--reset", "--model-repo", "repo")
    night = card.start(*words, env=env, start_new_session=True)
    wait_for((card.folder / "held").exists)
    os.killpg(night.pid, signal.SIGHUP)
    hold.unlink()
    card.finish(night)
    assert {(item["card"], item["mesh"]) for item in openings(card)} == {("1", None)}
    assert any(item["l1_small_size"] and item["axis"] == "ROW" for item in openings(card))
    assert card.sql("SELECT DISTINCT dispatch FROM autotune_studies") == [{"dispatch": "worker-row"}]
    assert set(resets(card)) == {1}
    assert model.served() == (2, "HiFi4")


def test_a_killed_tuner_leaves_nothing_of_the_model(card):
    script = "trap '' INT; setsid sleep 300 & echo $$ $! > pids.new; mv pids.new pids; wait"
    tuner = card.start("discover", "--", "sh", "-c", script, stdout=subprocess.DEVNULL)
    wait_for((card.folder / "pids").exists)
    pids = [int(pid) for pid in (card.folder / "pids").read_text().split()]
    assert all(map(lives, pids))
    tuner.kill()
    wait_for(lambda: not any(map(lives, pids)), 60)
    tuner.communicate()


def test_a_run_has_deadlines_and_leaves_no_process(card, shell):
    busy = shell(f"sleep 300 & echo $! > pid; while :; do {CALL}; sleep 0.05; done")(total=1)
    assert busy.hung and "did not end within" in busy.failure
    assert not lives(int((card.folder / "pid").read_text()))
    silent = shell(f"{CALL}; exec sleep 300")(silence=0.5)
    assert silent.hung and "no ttnn call" in silent.failure


def test_the_model_gets_the_first_free_card_and_holds_it(shell, cleanup, monkeypatch):
    monkeypatch.setattr("autotune.device.slot.LOCK_WAIT_SECONDS", 0)
    take_slots("card", [0], cleanup)
    assert shell("echo $TT_VISIBLE_DEVICES")().log == "1\n"
    with pytest.raises(AutotuneError, match="Card 1 is in use"):
        take_slots("card", [1], cleanup)


def test_a_model_that_cannot_start_on_one_card_gets_them_all(shell, capsys):
    run = shell(f'echo >> runs; [ -z "$TT_VISIBLE_DEVICES" ] && {CALL} && wc -l < runs')
    assert [run().log for _ in range(2)] == ["3\n", "4\n"]
    assert "gets all 2" in capsys.readouterr().err


def test_waiting_for_another_jobs_lock_is_said_and_is_no_hang(shell, capsys):
    ending = shell(f"echo \"Waiting for lock 'CHIP_IN_USE_0_PCIe'\"; sleep 3; {CALL}")(silence=1.5, total=2)
    assert ending.failure is None
    assert capsys.readouterr().err.count("The model is waiting for its card") == 1


def test_a_full_disk_is_not_the_models_failure(card, shell, monkeypatch, capsys):
    fails = "echo 'OSError: No space left on device'; exit 1"
    ending = shell(f"{CALL}; [ -e once ] || {{ touch once; {fails}; }}; cat $0/journal")()
    assert (ending.failure, ending.log) == (None, "call\n")
    always = shell(f"{CALL}; {fails}")
    with pytest.raises(disk.LowDisk, match="filled up in 3 runs"):
        always()

    free = iter([0, 0, 0])
    monkeypatch.setattr(disk, "free_bytes", lambda folder: next(free, 1 << 30))
    with pytest.raises(disk.LowDisk, match="filled up in 3 runs"):
        always()
    assert "Waiting for room" in capsys.readouterr().err


def test_discover_and_apply_say_when_calls_could_not_be_written(tmp_path):
    journal = Journal(tmp_path)
    journal.path.symlink_to("/dev/full")
    journal.count("call")
    assert "Make room there" in launch(["true"], os.environ, "no.hook", journal, quiet=False)


@pytest.mark.slow
def test_a_hang_is_reported_before_the_card_that_it_wedged_is_given_up(card, shell):
    run = shell(f"{CALL}; touch {card.host}/wedged-0; exec sleep 300")
    assert run(silence=1).hung
    with pytest.raises(CardLost, match=r"card-0 is retired.*With --reset"):
        run()


def test_no_worker_opens_the_neighbour_of_a_card_that_has_vanished(card, cleanup, monkeypatch):
    monkeypatch.setattr("autotune.device.recovery.LEAST_PATIENCE_SECONDS", 0)
    card.write(card.host / "dev/tenstorrent/2", "")
    link = card.write(card.host / "sys/class/tenstorrent/tenstorrent!2/tt_aiclk", "").with_name("device")
    link.symlink_to("0000:c1:00.0")
    slots = take_slots("card", [0, 1, 2], cleanup)
    assert [slot.selector for slot in slots] == ["0", "1", "0000:c1:00.0"]
    (card.host / "dev/tenstorrent/0").unlink()
    link.unlink()
    link.symlink_to("0000:c2:00.0")  # another card has taken its number
    assert [slot.selector for slot in slots] == [None, "0", None]
    with pytest.raises(CardLost, match="tenstorrent/0 is gone"):
        DeviceStarter(Opening("card"), slots[0], Supervision(threading.Event(), print)).check_health()
    assert slots[0].last_pid is None


def test_a_worker_keeps_a_one_chip_descriptor_and_doctor_names_what_it_loses(card, cleanup, monkeypatch):
    given = {MESH: str(card.write("one_chip", DESCRIPTOR.format(1))), "TT_MM_THROTTLE_PERF": "3"}
    distorting = {"TT_METAL_DEVICE_PROFILER": "1", "TT_METAL_SLOW_DISPATCH_MODE": "1"}
    for name, value in (given | distorting).items():
        monkeypatch.setenv(name, value)
    (slot,) = take_slots("card", [], cleanup)
    env = DeviceStarter(Opening("card"), slot, Supervision(threading.Event(), print)).environment()
    assert {name: env[name] for name in given | distorting if name in env} == given
    rows = [line.split() for line in card("doctor", env=distorting).stdout.splitlines()]
    assert [row[1] for row in rows if row[:1] == ["ignored"]] == list(distorting)
