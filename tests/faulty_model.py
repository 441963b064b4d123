"""A model on the fake card, whose one op misbehaves on request.

    model = FaultyModel(card, fault="if call.script and call.cores == 4: call.offset = 9")
    model.optimize("--pairs", 2)
    assert model.served() == (1, "HiFi4")

`ttnn.stretch(x, by=...)` takes 160 us on one core, and less on more cores or at a lower fidelity. So the
right winner is the most cores that are sound. `fault` is code that runs at every call of it, with `call`:

    by, cores, fidelity, cur_pos   as the op was called
    script                         the model's file, or None in the tuner's workers
    run                            how many runs of any model have begun, this one included
    us, offset                     may be set: the call's time, and what it wrongly adds
    nth(label)                     how many processes have asked with this label, this one included

It also sees `os`, `sys`, `time`, `torch` and the fake's own names, such as `HOST` and `__version__`.
"""

import json
import os
import subprocess
import sys
import textwrap

from support import FAKE_CARD, ROOT

TTNN = """\
import os, sys, time
from pathlib import Path
from types import SimpleNamespace

__file__ = {fake!r}
__path__ = [os.path.dirname(__file__)]
exec(compile(Path(__file__).read_text(), __file__, "exec"))
state.script, state.run = None, 0


def nth(label):
    with (HOST / f"asked-{{label}}").open("a+") as askers:
        print(os.getpid(), file=askers)
        askers.seek(0)
        return len(set(askers))


def misbehave(call):
{fault}


class Stretch:
    python_fully_qualified_name = "ttnn.stretch"

    def __call__(self, x, *, by, cores=1, cur_pos=None, compute_kernel_config):
        fidelity = compute_kernel_config.math_fidelity.name
        call = state.last_call = SimpleNamespace(by=by, cores=cores, fidelity=fidelity, cur_pos=cur_pos)
        call.script, call.run, call.nth = state.script, state.run, nth
        call.us, call.offset = 40 * COST[fidelity] / cores, 0
        misbehave(call)
        ripple = 1 + ERROR[fidelity] * torch.arange(x.data.numel()).sin().reshape(x.shape)
        return launch(lambda: x.data.float() * by * ripple + call.offset, x, us=call.us, pure=True)


stretch = Stretch()
"""
OPS = """\
from autotune import Op

def knobs(call, hw):
    return {{"cores": {cores}}}

def patch(call, params):
    return {{"cores": params["cores"]}}

stretch = Op(("stretch",), knobs, patch, lambda call, inputs: inputs["x"] * call.keywords["by"])
"""
PRELUDE = """\
import os, sys, time
import torch, ttnn

torch.manual_seed(0)
device = ttnn.open_device(0, 0)
flags = dict(math_approx_mode=False, fp32_dest_acc_en=False, packer_l1_acc=False, dst_full_sync_en=False)
compute = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, **flags)
x = ttnn.Tensor(torch.randn(32, 32))

def stretch(x, by=1.5, **more):
    return ttnn.stretch(x, by=by, compute_kernel_config=compute, **more)
"""
COUNTED = 'import ttnn\nttnn.state.script, ttnn.state.run = {name!r}, ttnn.nth("run")\n'
ONE_CALL = "ttnn.to_torch(stretch(x))\n"


class FaultyModel:
    """`card` is the fixture. `script` follows `PRELUDE`, and the table is `table.py`."""

    def __init__(self, card, script=ONE_CALL, fault="", cores=(1, 4)):
        self.card, self.table = card, card.folder / "table.py"
        card.env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(card.host / "site-packages")])
        card.write("ops.py", OPS.format(cores=list(cores)))
        card.write("pyproject.toml", '[tool.autotune]\nops = "ops.py"\n')
        self.set_fault(fault)
        self.command = self.write("model.py", script)

    def set_fault(self, fault):
        fake = FAKE_CARD / "ttnn/__init__.py"
        text = TTNN.format(fake=str(fake), fault=textwrap.indent(fault or "pass", "    "))
        self.card.write(".host/site-packages/ttnn/__init__.py", text)

    def write(self, name, script):
        """Writes a model, and gives the words that run it."""
        self.card.write(name, COUNTED.format(name=name) + PRELUDE + script)
        return [sys.executable, name]

    def optimize_words(self, *options, command=None):
        """For `card.start`. It is short and untimed, unless the options say otherwise."""
        short = ("--out", self.table.name, "--trials", 4, "--soak", 16, "--pairs", 0)
        return ["optimize", *short, *options, "--", *(command or self.command)]

    def optimize(self, *options, command=None, **how):
        return self.card(*self.optimize_words(*options, command=command), **how)

    def check(self, *options, command=None, **how):
        words = (self.table.name, "--pairs", 0, *options, "--", *(command or self.command))
        return self.card("check", *words, **how)

    @property
    def runs(self):
        askers = self.card.host / "asked-run"
        return len(set(askers.read_text().split())) if askers.exists() else 0

    def served(self, by=1.5, env=None, **more):
        """The cores and the fidelity with which a call runs, through the table's `tuned`."""
        probe = (
            f"{PRELUDE}import json, table\n"
            f"table.tuned(ttnn.stretch)(x, by={by!r}, compute_kernel_config=compute, **{more!r})\n"
            "print(json.dumps([ttnn.state.last_call.cores, ttnn.state.last_call.fidelity]))\n"
        )
        env = {**self.card.env, **(env or {})}
        output = subprocess.check_output([sys.executable, "-c", probe], cwd=self.card.folder, env=env)
        return tuple(json.loads(output))
