"""What the families share in reading a model's call and its program config."""

from __future__ import annotations

import inspect
from dataclasses import replace

import numpy as np

from autotune.errors import UsageError
from autotune.hardware import Hardware
from autotune.lookup import describe, plain
from autotune.ops.activations import activation_name
from autotune.ops.structs import parse
from autotune.recipe import Data, Recipe
from autotune.recipe import call as ttnn_call
from autotune.space.call import GRID, Call, Untunable
from autotune.space.memory import Memory


def plain_config(program_config: object) -> Data | None:
    """A ttnn program config as the plain data that a family's `baseline_from` takes."""
    if program_config is None:
        return None
    attributes = {name: item for name, item in inspect.getmembers(program_config) if not name.startswith("_")}
    if grid := attributes.get(GRID):
        attributes[GRID] = grid.x, grid.y
    members = {
        name: describe(item) for name, item in attributes.items() if not (item is None or callable(item))
    }
    return config_data(_parsed(ttnn_call(type(program_config).__name__, **members)))


def config_data(program_config: Recipe) -> Data | None:
    """The same for a recorded one: the name of its `class`, and its members."""
    if program_config is None:
        return None
    config = plain(program_config)
    if not isinstance(config, dict) or "class" not in config:
        raise Untunable("its program config could not be read")
    if GRID in config:
        config[GRID] = tuple(config[GRID])
    if "fused_activation" in config:
        config["fused_activation"] = activation_name(program_config["kwargs"]["fused_activation"])
    return config


def require_members(config: Data, *names: str) -> None:
    if missing := [name for name in names if config.get(name) is None]:
        raise UsageError(f"The {config.get('class', 'program config')} lacks {', '.join(missing)}.")


def readable(call: Call) -> Call:
    """A ttnn that is written in Python may hold its constants and memory configs as text."""
    return replace(
        call,
        tensors={name: replace(item, memory=_parsed(item.memory)) for name, item in call.tensors.items()},
        keywords={name: _parsed(item) for name, item in call.keywords.items()},
        outputs=tuple(replace(item, memory=_parsed(item.memory)) for item in call.outputs),
    )


def result_memory(call: Call, default: Recipe, hw: Hardware) -> str:
    """Where the result lies. Of a call that has not run yet, where it is asked for."""
    asked = call.keywords.get("memory_config", default)
    return str(Memory.of(call.outputs[0].memory if call.outputs else asked, hw.grid_x))


def float32(value: float) -> float:
    """The shortest number that is the same to ttnn.

    >>> float32(9.99999974e-06)
    1e-05
    """
    return float(str(np.float32(value)))


def _parsed(recipe: Recipe) -> Recipe:
    if isinstance(recipe, dict) and "kwargs" in recipe:
        return {**recipe, "kwargs": {name: _parsed(item) for name, item in recipe["kwargs"].items()}}
    return parse(recipe) if isinstance(recipe, str) else recipe
