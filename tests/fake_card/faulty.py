"""A space for the fake card, in which each config misbehaves in one named way."""

import itertools
import os
import signal
import time

import torch
import ttnn

from autotune import Input, Space
from autotune.recipe import call, compute_config

ERRORS = {
    "never_fits": "TT_THROW\ninfo:\ncircular buffers grow to 2 MB which is beyond max L1 size",
    "clashes": "TT_THROW\ninfo:\nStatically allocated circular buffers in program 3 clash with L1 buffers",
    "no_compile": "Failed to generate binaries for reader\nreader.cpp:3:1: error: 'cb' was not declared",
    "refused": "TT_FATAL @ matmul.cpp:9: Kt % w == 0\ninfo:\nKt must be divisible\nbacktrace:\n --- frame",
    "timeout": "TT_THROW\ninfo:\nTIMEOUT: device timeout, potential hang detected",
    "full_disk": "Failed to generate binaries for reader\nfatal error: No space left on device",
}
WRONG = ("halved", "one_element", "one_nan", "one_bit", "one_in_50", "one_in_500", "writes_nothing", "stale")
LOST = ("hang_first", "hang_later", "hang_much_later", "deaf", "segfault", "wedges")
FAULTS = ("none", *ERRORS, *WRONG, *LOST, "wrong_dtype", "clobbers", "typo")

space = Space(calls=10, base_us=100.0, base_fault="none", pause=0.0)
space.baseline("today")
prefetched = {}


@space.inputs
def inputs():
    return {"x": Input(torch.randn(32, 64), memory="l1"), "w": torch.randn(32, 64)}


@space.reference
def reference(inputs, p):
    return inputs.x * inputs.w


def recipe(c):
    program = call("Program", us=getattr(c, "us", 0))
    return {
        "matmul": program,
        "compute": compute_config("HiFi2", fp32_acc=True, packer_acc=True, approx=True),
    }


@space.variant(recipe=recipe, where=lambda: False)
def today(device, inputs, config):
    return kernel(inputs, config.base_fault, config.base_us * float(os.environ.get("FAKE_BASE_FACTOR", "1")))


@space.variant(fault=FAULTS, us=range(1, 1000), recipe=recipe)
def tuned(device, inputs, config):
    fault = os.environ.get("FAKE_FAULT", config.fault)
    return kernel(inputs, fault, config.us * float(os.environ.get("FAKE_FACTOR", "1")), config.pause)


@space.variant(speed=(40, 41), changes=lambda: ["use the other kernel"])
def other(device, inputs, config):
    return kernel(inputs, "none", config.speed)


def kernel(inputs, fault, us, pause=0):
    counter = itertools.count(1)

    def compute():
        count = next(counter)
        lose_the_worker(fault, count)
        weights = inputs.w.data
        if fault == "stale":  # right on the first call, and for as long as the weights stay the same
            weights, prefetched["w"] = (prefetched["w"] if count > 1 else weights), weights
        out = inputs.x.data * weights
        if fault == "clobbers":
            inputs.w.data.zero_()
        if fault == "one_element":
            out[3, 5] += out.abs().max() / 20
        if fault == "one_nan":
            out[3, 5] = float("nan")
        if (
            fault == "one_bit"
            or (fault, count % 25) == ("one_in_50", 0)
            or (fault, count) == ("one_in_500", 250)
        ):
            out.view(torch.int16).view(-1)[out.abs().argmin()] ^= 1
        return out / 2 if fault == "halved" else out * (fault != "writes_nothing")

    def run():
        if ttnn.state.screening:  # once a trial
            time.sleep(pause)
        if fault in ERRORS:
            raise RuntimeError(ERRORS[fault])
        if fault == "typo":
            raise NameError("name '<b>cb</b>' is not defined")
        dtype = ttnn.float32 if fault == "wrong_dtype" else ttnn.bfloat16
        return ttnn.launch(compute, inputs.x, us, dtype=dtype, pure=fault in ("none", "one_bit"))

    return run


def lose_the_worker(fault, count):
    if fault == "deaf":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    if fault == "wedges":
        (ttnn.HOST / f"broken-{ttnn.CARD}").touch()
    if fault in ("segfault", "wedges"):
        print("last words", flush=True)
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault in ("hang_first", "deaf") or (fault, count) in (("hang_later", 10), ("hang_much_later", 2500)):
        (ttnn.HOST / "hanging").write_text(str(os.getpid()))
        time.sleep(3600)
