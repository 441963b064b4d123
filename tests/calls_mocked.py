"""On ttnn's mock device, inside captures that compile nothing.

calls_mocked.py MODEL.py     runs a model so
calls_mocked.py FOLDER       prints, for each space of a recorded call, what ttnn makes of its configs
"""

import json
import os
import random
import runpy
import sys
from pathlib import Path

import ttnn

from autotune import Config
from autotune.hardware import hardware
from autotune.lookup import describe
from autotune.space.inputs import as_list
from autotune.space.loader import load_space
from autotune.space.memory import memory_config
from autotune.space.task import Task

graph, open_device = ttnn._ttnn.graph, ttnn.open_device


def open_capturing(**options):
    device = open_device(**options)
    graph.begin_graph_capture(graph.RunMode.NO_DISPATCH)
    return device


def allocated(item, device):
    layout = ttnn.ROW_MAJOR_LAYOUT if item.row_major else ttnn.TILE_LAYOUT
    place = memory_config(item.memory, device, item.tensor.shape)
    shape, dtype = ttnn.Shape(item.tensor.shape), getattr(ttnn, item.dtype)
    return ttnn.allocate_tensor_on_device(shape, dtype, layout, device, place)


def result_of(task, candidate, device, inputs):
    """The spec of the result, or None if ttnn refuses the config."""
    call = task.variant(candidate.variant).setup(device, inputs, task.config(candidate))
    graph.begin_graph_capture(graph.RunMode.NO_DISPATCH)
    try:
        return describe(as_list(call())[0])
    except RuntimeError:
        return None
    finally:
        graph.end_graph_capture()
        device.clear_program_cache()


def survey(space, device):
    task = Task(space, hardware(space.arch, space.grid))
    pool, _ = task.valid_configs(space.variants)
    drawn = task.ask("inputs")
    tensors = {name: allocated(item, device) for name, item in drawn.items() if item.upload}
    inputs = Config(**tensors, host=Config(**{name: item.tensor for name, item in drawn.items()}))
    baseline = task.complete(task.ask("baseline"))
    own = pool.find(baseline)
    rows = [row for row in range(len(pool)) if row != own]
    sample = [pool[row] for row in random.Random(0).sample(rows, min(len(rows), 16))]
    return [result_of(task, candidate, device, inputs) for candidate in (baseline, *sample)]


place = Path(sys.argv.pop(1))
if place.is_file():
    ttnn.open_device, ttnn.close_device = open_capturing, lambda device: os._exit(0)
    runpy.run_path(str(place), run_name="__main__")
else:
    opened = open_device(device_id=0, l1_small_size=16384)
    spaces = map(load_space, sorted(place.glob("*.py")))
    print("\nRESULTS", json.dumps({space.name: survey(space, opened) for space in spaces}))
