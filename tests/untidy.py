"""A database of untidy nights, made once by real commands on the fake card. Each space has its own history.

cut       in full on ttnn 0.1; killed after its baseline on 0.2; 30% slower on 0.3
queued    waiting for its turn when that command was killed
regated   30% slower on 0.2, and then resumed with --gate accurate; as slow on 0.3
traded    an inexact config wins under --gate accurate on 0.2; its exact winner takes 90 us, not 40, on 0.3
short     only --trials 2 on 0.2, at the same speeds
narrow    only its slowest config on 0.2; then its first winner alone is slower on 0.3
loose     its first winner passes only under the --error-factor 10 of 0.1
broken    its baseline raises on 0.3
moved     on a board that is twice as slow on 0.2; there its winner is 30% slower on 0.3
scaled    in full on 0.1, and with --set scale=20
"""

import functools
from types import SimpleNamespace

from support import Commands, wait_for

from autotune.web.pages import overview

SPACE = """
import os, time, torch, ttnn
from autotune import Input, Space
from autotune.recipe import call

NAME = "$NAME"
space = Space(calls=10, scale=1)
space.baseline("today")

@space.inputs
def inputs():
    return {"x": Input(torch.randn(32, 64), memory="l1"), "w": torch.randn(32, 64)}

@space.reference
def reference(inputs, p):
    return inputs.x * inputs.w

def kernel(inputs, us, gain=1.0, flips=False):
    calls = []
    def compute():
        calls.append(1)
        return inputs.x.data * inputs.w.data * (gain + (flips and len(calls) % 5 == 0))
    return lambda: ttnn.launch(compute, inputs.x, us, pure=not flips)

@space.variant(recipe=lambda: {"matmul": call("Program", us=100)}, where=lambda: False)
def today(device, inputs, config):
    if (NAME, ttnn.__version__) == ("broken", "0.3"):
        raise RuntimeError("the op is gone")
    return kernel(inputs, 100 * config.scale)

@space.variant(us=(40, 80), recipe=lambda us: {"matmul": call("Program", us=us)})
def tuned(device, inputs, config):
    while os.path.exists("hold"):
        time.sleep(0.1)
    slower = (NAME, ttnn.__version__) in (("cut", "0.3"), ("moved", "0.3"))
    slower |= NAME == "regated" and ttnn.__version__ != "0.1"
    if (NAME, ttnn.__version__, config.us) == ("traded", "0.3", 40):
        return kernel(inputs, 90)
    slower |= (NAME, ttnn.__version__, config.us) == ("narrow", "0.3", 40)
    gain = 1.01 if (NAME, config.us) == ("loose", 40) else 1.0
    return kernel(inputs, config.us * config.scale * (1.3 if slower else 1), gain)
"""

OWN_KERNEL = """
@space.variant(
    kb=(8, 16), recipe=lambda kb: {"own_linear": {"kb": kb, "defines": ["FLUSH"]}},
    changes=lambda: ["call own_linear with these arguments"],
)
def own(device, inputs, config):
    return kernel(inputs, 30 * config.scale, flips=config.kb == 8)

@space.probe
def product_alone(device, inputs, config):
    return kernel(inputs, 7)
"""
INEXACT = """
@space.variant(recipe=lambda: {"matmul": call("Program", us=20)})
def inexact(device, inputs, config):
    gain = torch.ones(32, 64)
    gain[0, 0] = 1.01
    return kernel(inputs, 20, gain)
"""
FIRST_NIGHT = ("traded", "cut", "regated", "short", "narrow", "loose", "broken", "moved", "scaled")


def on(version):
    return {"FAKE_TTNN_VERSION": version}


def untidy(tmp_path_factory):
    return _fill(tmp_path_factory.getbasetemp() / "untidy")


@functools.cache
def _fill(folder):
    run = Commands(folder, fake_cards=2)
    db = str(run.folder / "results.db")
    for name in (*FIRST_NIGHT, "queued"):
        text = SPACE.replace("$NAME", name) + {"scaled": OWN_KERNEL, "traded": INEXACT}.get(name, "")
        run.write(
            f"{name}.py", text.replace("scale=1)", 'scale=1, gate="accurate")') if name == "loose" else text
        )

    def words(names, *options):
        return ["study", *(f"{name}.py" for name in names), "--soak", 8, "--sampler", "exhaustive", *options]

    first_night = run(*words(FIRST_NIGHT, "--error-factor", 10, "--details"), env=on("0.1")).stdout
    run(*words(["scaled"], "--set", "scale=20", "--variant", "tuned"), env=on("0.1"))
    run(*words(["regated", "loose"]), env=on("0.2"))
    run(*words(["regated", "short"], "--gate", "accurate", "--trials", 2), env=on("0.2"))
    run(*words(["traded"], "--gate", "accurate"), env=on("0.2"))
    run(*words(["narrow"], "--set", "us=80"), env=on("0.2"))

    hold = run.write("hold", "")
    night = run.start(*words(["cut", "queued"], "--trials", 3), env=on("0.2"))
    try:
        wait_for(lambda: run.sql("SELECT 1 FROM results WHERE status = 'running' AND NOT is_baseline"))
        meanwhile = overview(db)
    finally:
        night.kill()
        hold.unlink()
        run.finish(night, status=None)

    run(*words(["cut", "narrow", "broken", "regated", "traded"]), env=on("0.3"), status=1)
    run.write(".host/slowdown-1", "2")
    for version in ("0.2", "0.3"):
        run(*words(["moved"], "--cards", 1), env=on(version))
    return SimpleNamespace(run=run, db=db, meanwhile=meanwhile, first_night=first_night)
