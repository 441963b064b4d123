"""A space for the estimate device whose times and errors are known: the best exact config is a=7 b=2."""

import torch

from autotune import OnRequest, Space
from autotune.recipe import call, compute_config

space = Space(rows=8, scale=1.0, fp32_acc=True, calls=4)
space.baseline("tiled", a=1, b=1, mode="same")


@space.inputs
def inputs(rows):
    return {"x": torch.randn(rows, 32)}


@space.reference
def reference(inputs, p):
    return inputs.x * 3


def emulate(inputs, config):
    out = (inputs.x * 3).bfloat16().float()
    return out * {"same": 1, "close": 1 + 2**-20, "rough": 1.01, "far": 1.5}[config.mode]


def recipe(a, b, fp32_acc):
    compute = compute_config("HiFi2", fp32_acc=fp32_acc, packer_acc=True, approx=True)
    return {"matmul": call("Program", a=a, b=b), "compute": compute}


@space.variant(
    a=range(1, 9),
    b=OnRequest(lambda a: range(1, min(a, 3) + 1), range(1, 9)),
    mode=("same", "close", "rough", "far"),
    where=lambda a, b: a + b != 5,
    estimate=lambda a, b, mode, scale: (
        (10 + scale * (abs(a - 7) + abs(b - 2))) * (1 if mode == "same" else 0.5)
    ),
    emulate=emulate,
    numerics=lambda mode: mode,
    recipe=recipe,
)
def tiled(device, inputs, config):
    raise NotImplementedError
