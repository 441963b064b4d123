"""Nights on a model of a card, in which a config's set-up returns what is wrong with it.

Each study is a real process with the real loop, judge, store and export, and takes a fraction of a second.
"""

import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import pytest
from preloading import warm_up

import autotune
from autotune import api
from autotune.device.job import Device
from autotune.device.runner import DeviceRunner
from autotune.space.gates import Figures, Outcome
from autotune.space.loader import load_space
from autotune.space.params import Config
from autotune.tables.file import Table

SPEEDS = (30, 40, 50, 60)
FAULTS = ("inaccurate", "other_bits", "late_in_a_soak", "on_real_inputs", "on_ttnn_2", "on_a_bad_day")
SPACE = """
import types
from autotune import Space
from autotune.recipe import call

KERNEL = types.SimpleNamespace(faults={faults})
space = Space()
space.baseline("tuned", us=100)
space.inputs(lambda: None)
space.reference(lambda inputs, p: None)

def recipe(us):
    return dict(matmul=call("Program", us=us))

@space.variant(us={speeds}, where=lambda us: us != {ruled_out}, recipe=recipe)
def tuned(device, inputs, config):
    return KERNEL.faults.get(config.us)
"""


class ModelCard(DeviceRunner):
    """Writes each failure that it shows to `seen`, which is all that the oracle knows."""

    name = board = "card"
    log = "nowhere"

    def __init__(self, job, slot, version, bad_day, killed_at):
        self.slot = slot
        self.job, self._version, self._bad_day, self._calls_left = job, version, bad_day, killed_at
        self._setup = load_space(job.space).variants["tuned"].setup

    @property
    def device(self):
        return Device("blackhole", "12x10", "worker", self._version, "0")

    def open(self):
        return self.device

    def evaluate(self, candidate, limits, best_us=None, calls=64):
        self._calls_left -= 1
        if self._calls_left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        us = candidate.params["us"]
        fault = self._setup(None, None, Config(us=us))
        shows = {
            "late_in_a_soak": calls > 100,
            "on_real_inputs": bool(self.job.real_inputs),
            "on_ttnn_2": self._version == "2",
            "on_a_bad_day": self._bad_day,
        }
        fault = fault if shows.get(fault, True) else None
        with open("seen", "a") as seen:
            print(json.dumps([us, fault]), file=seen)
        if fault in ("late_in_a_soak", "on_a_bad_day"):
            return Outcome("hang", fault)
        error = 0.001 if fault in (None, "other_bits") else 0.5
        figures = [Figures("normal", "out", 8, int(fault is not None), 1 - error**2, error, error)]
        return Outcome(
            figures=figures, complete=error < 0.5, latency_us=us if error < 0.5 else None, calls=calls
        )

    anchor = evaluate

    def soak(self, candidate, limits, calls, seconds):
        return self.evaluate(candidate, limits, calls=calls)

    def sample(self, candidate):
        return Outcome(latency_us=candidate.params["us"])

    def ready(self):
        pass

    rest = clock_mhz = ready


def night(card, options):
    from autotune.tuning import resources

    sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    resources.DeviceRunner = lambda job, slot, rules: ModelCard(job, slot, **card)
    DeviceRunner.open = ModelCard.open
    try:
        autotune.tune("k.py", device="card", sampler="exhaustive", **options)
    except autotune.AutotuneError as error:
        Path("refused").write_text(str(error))
    except Exception:
        sys.stderr = sys.__stderr__
        raise


def in_a_process(card, options):
    """Run a night, and say whether it got to its end."""
    process = multiprocessing.get_context("fork").Process(target=night, args=(card, options))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    assert not Path("refused").exists(), Path("refused").read_text()
    return process.exitcode == 0


@pytest.fixture
def nights(tmp_path, monkeypatch):
    """One night after another on the model card. Each returns the time that the table then holds."""
    warm_up()
    (tmp_path / "tmp").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(tmp_path))
    monkeypatch.setenv("AUTOTUNE_CACHE", str(tmp_path))

    def run(faults=None, ruled_out=0, baseline=100, study=True, export="t.py", **options):
        text = SPACE.format(faults=faults or {}, speeds=SPEEDS, ruled_out=ruled_out)
        Path("k.py").write_text(text.replace("us=100", f"us={baseline}"))
        if study:
            in_a_process({"version": "1", "bad_day": False, "killed_at": 0}, {"export": export, **options})
        else:
            api.export(out="t.py")
        (entry,) = Table.read(Path("t.py")).entries
        return entry.drop_in and entry.drop_in.config["us"]

    return run
