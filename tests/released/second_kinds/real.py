"""A space for the fake card. The baseline takes 100 us and a config its `us`; 20 is wrong."""

import torch
import ttnn

from autotune import Input, Space
from autotune.recipe import call, compute_config

space = Space(calls=10, dispatch="worker", real_inputs={"x": "x.npy"})
space.baseline("tuned", us=100)


@space.inputs
def inputs():
    return {"x": Input(torch.randn(2, 32), memory="l1"), "w": torch.randn(2, 32)}


@space.reference
def reference(inputs, p):
    return inputs.x * inputs.w


def recipe(us):
    compute = compute_config("HiFi2", fp32_acc=True, packer_acc=True, approx=True)
    return {"matmul": call("Program", us=us), "compute": compute}


def emulate(inputs, config):
    return (inputs.x * inputs.w).bfloat16().float()


@space.variant(us=(20, 30, 60, 70, 100), recipe=recipe, estimate=lambda us: us, emulate=emulate)
def tuned(device, inputs, config):
    scale = 0.5 if config.us == 20 else 1
    return lambda: ttnn.launch(lambda: inputs.x.data * inputs.w.data * scale, inputs.x, config.us)
