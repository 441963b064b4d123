"""Small spaces for the fake card whose set-ups make things happen to the host, and a stand-in tt-smi."""

import json
import os
import textwrap

SPACE = '''
import os, pathlib, shutil, signal, time
import torch, ttnn
from autotune import Input, Space
from autotune.recipe import call, compute_config

space = Space(calls=10, {declared})
space.baseline("scaled", us=100)
{top}

def first_time(name):
    mark = ttnn.HOST / f"did-{{name}}"
    return not mark.exists() and not mark.touch()

def strike(mishap, seconds=""):
    """Do something to the card, and end the worker, so that the next one meets it."""
    (ttnn.HOST / f"{{mishap}}-{{ttnn.CARD}}").write_text(str(seconds))
    os._exit(1)

@space.inputs
def inputs():
    return {{"x": Input(torch.randn(32, 32), memory="l1"), "w": {weights}}}

@space.reference
def reference(inputs, p):
    return inputs.x * inputs.w

def recipe(config):
    compute = compute_config("HiFi2", fp32_acc=True, packer_acc=True, approx=True)
    return {{"matmul": call("Program", us=config.us), "compute": compute}}

@space.variant(us={speeds}, recipe=recipe)
def scaled(device, inputs, config):
    us = config.us
{setup}
    def compute():
{kernel}
        return inputs.x.data * inputs.w.data
    return lambda: ttnn.launch(compute, inputs.x, us, pure={pure})
'''
NIGHT = ("--sampler", "exhaustive", "--soak", 16)


def write_space(host, name, speeds=(30,), *, declared="", top="", weights="torch.randn(32, 32)", **code):
    """A space whose baseline takes 100 us, and each config its `us`. `code` has `setup` and `kernel`."""
    text = SPACE.format(
        speeds=(*speeds, 100),
        declared=declared,
        top=textwrap.dedent(top),
        weights=weights,
        pure="kernel" not in code,
        setup=textwrap.indent(textwrap.dedent(code.get("setup", "")), " " * 4),
        kernel=textwrap.indent(textwrap.dedent(code.get("kernel", "")), " " * 8),
    )
    return host.write(f"{name}.py", text)


def install_tt_smi(host, on_reset="", version="4.2.0"):
    """`on_reset` is shell, run in the host's root with the card's number in `$card`."""
    script = f"""\
        #!/bin/sh
        [ "$1" = -r ] || {{ echo {version}; exit; }}
        cd {host.host}
        card=${{2##*/}}
        echo $card >> resets
        {on_reset}
        """
    program = host.write("bin/tt-smi", textwrap.dedent(script))
    program.chmod(0o755)
    host.env["PATH"] = f"{program.parent}{os.pathsep}{os.environ['PATH']}"


def describe_card(host, card, **attributes):
    for name, text in attributes.items():
        host.write(host.host / f"sys/class/tenstorrent/tenstorrent!{card}/{name}", f"{text}\n")


def resets(host):
    """The cards that were reset, in order."""
    return _lines(host.host / "resets")


def openings(host):
    return _lines(host.host / "openings")


def _lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
