"""Runs a model, and gives each call's very inputs to the baseline of the space that stands for it.

    baselines_simulated.py FOLDER MODEL.py [ARGUMENT...]

For each call it prints `BITS`, the space's name, and whether the baseline gave the model's result.
"""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

import torch
import ttnn

from autotune.device.worker.tensors import DeviceInputs
from autotune.hardware import hardware
from autotune.lookup import POSITIONS, describe, device_of, is_tensor, key_of, meaning, misfits
from autotune.model.intercept import Observer
from autotune.model.recording import place_of
from autotune.space.call import tensors_in
from autotune.space.inputs import input_sets
from autotune.space.loader import load_space
from autotune.space.task import Task

folder, *sys.argv = sys.argv[1:]
tasks = [
    Task(space, hardware(space.arch, space.grid)) for space in map(load_space, Path(folder).glob("*.py"))
]


def baseline_of(task):
    return task.complete(task.declared_baseline(list(task.space.variants)))


patterns = [(pattern, task) for task in tasks for pattern in task.patterns(baseline_of(task), guessed=False)]
observer, replaying = Observer(ttnn), []
WEIGHTS = ("weight_tensor", "bias_tensor")
unprepared = {}  # what a convolution's prepared weights were made from, by their place


def place(tensor):
    return place_of(tensor), tuple(tensor.shape)


def values_of(name, tensor):
    return unprepared.get(name in WEIGHTS and place(tensor), ttnn.to_torch(tensor))


def follow_preparing(name, function, args, kwargs):
    result = function(*args, **kwargs)
    (given,) = kwargs.keys() & WEIGHTS
    unprepared[place(result)] = ttnn.to_torch(kwargs[given])
    return result


def holding(values, task):
    """The space's inputs, with these values. A view has names of its own for them, in the same order."""
    inputs, values = input_sets(task.space, task.problem, {})["normal"], dict(values)
    for name, item in inputs.items():
        alike = [other for other in values if values[other].numel() == item.tensor.numel()]
        tensor = values.pop(name if name in values else alike[0])
        inputs[name] = replace(item, tensor=tensor.reshape(item.tensor.shape))
    return inputs


def contents(tensor):
    """All but its shape, which a view may pad to four sides."""
    return {**describe(tensor), "shape": None}, ttnn.to_torch(tensor).float().numpy().tobytes()


def compare(name, function, args, kwargs):
    arguments = observer.named(name, args, kwargs)
    given = meaning(key_of(name, arguments))
    fitting = (task for item, task in patterns if item["function"] == name and not misfits(item, given))
    task = next(fitting, None)
    if replaying or not task:
        return function(*args, **kwargs)
    replaying.append(task)
    device = device_of(arguments)
    values = {key: values_of(key, item) for key, item in arguments.items() if is_tensor(item)}
    values |= {key: torch.tensor(arguments[key]) for key in arguments.keys() & POSITIONS}
    result = function(*args, **kwargs)
    theirs = contents(tensors_in(result)[0])
    if kwargs.get("return_weights_and_bias"):
        for key, tensor in zip(WEIGHTS, tensors_in(result)[1:], strict=False):
            unprepared[place(tensor)] = values[key]
    inputs = DeviceInputs(device, {"normal": holding(values, task)}, task.hw, 0)
    baseline = baseline_of(task)
    call = task.variant(baseline.variant).setup(device, inputs.given("normal"), task.config(baseline))
    print("\nBITS", task.space.name, contents(tensors_in(call())[0]) == theirs, flush=True)
    replaying.clear()
    return result


observer.intercept(compare, [pattern["function"] for pattern, _ in patterns])
observer.intercept(follow_preparing, ["prepare_conv_weights", "prepare_conv_bias"])
runpy.run_path(sys.argv[0], run_name="__main__")
