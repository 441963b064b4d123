"""`call_space`: a recorded call and an `Op`, put together as a space."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import hardware
from autotune.ops import compute, running
from autotune.ops.compute import Compute
from autotune.ops.registry import load_op, op_of
from autotune.recipe import COMPUTE_CHANGE, Data, Recipe, build
from autotune.space.call import Call, Untunable, too_large
from autotune.space.declare import Space
from autotune.space.identity import identity
from autotune.space.inputs import DTYPES
from autotune.space.op import Knobs, Op, Params
from autotune.space.params import Config, OneOf

BASELINE = "model"
PATCHED = "patched"


def call_space(call: Call, *, op: Op | str | None = None, **options: Any) -> Space:
    """The space whose baseline is `call`, unchanged, and whose configs are patches of its keywords.

    op: by default the one that ships for the call's function. A string is `module:name`, or
        `file.py:name` from the space's folder.
    options: the keywords of `Space`. The knobs are those for its `arch` and `grid`.

    >>> from autotune import TensorSpec
    >>> tensors = {"input_tensor": TensorSpec((64, 128))}
    >>> softmax = Call("softmax", tensors, {"dim": -1}, chosen={"compute_kernel_config": None})
    >>> list(call_space(softmax).variants)
    ['model', 'patched']
    """
    space = Space(**{"in_place": call.in_place, **options})
    tuner = load_op(op, space.path.parent) if isinstance(op, str) else op or op_of(call)
    _require_repeatable(call)
    space.fields.update(function=OneOf(call.function), call=OneOf(identity(call.key)))
    space.built_on = tuner.revision, tuner.patch, tuner.launch, tuner.inputs, tuner.reference
    space.hooks["recorded_call"] = lambda: call

    def reference(inputs: Config, p: Config, device: Any = None) -> Any:
        return running.reference(call, tuner, inputs, device)

    space.inputs(lambda: running.draw(call, tuner))
    space.reference(reference)
    if change := tuner.identity_inputs:
        space.identity_inputs(lambda inputs, p: change(call, vars(inputs)))
    space.hooks["calls_key"] = lambda: [record_of(item) for item in calls_of(call, tuner)]
    space.baseline(BASELINE, source="model")
    _declare(space, call, tuner, BASELINE, {})

    own = tuner.knobs(call, hardware(space.arch, space.grid))
    several = bool(own) and all(isinstance(knobs, Mapping) for knobs in own.values())
    for name, knobs in (own if several else {PATCHED: own}).items():
        if merged := {**compute.knobs(call, every_flag=not knobs), **knobs}:
            _declare(space, call, tuner, name, merged)
    if len(space.variants) == 1:
        raise Untunable("it has nothing to choose")
    space.screened.update(space.variants)
    return space


def calls_of(call: Call, op: Op) -> list[Call]:
    """All the calls that the space of this one stands for."""
    return [call, *(op.aliases(call) if op.aliases else ())]


def record_of(call: Call, **more: object) -> Data:
    """What a table's entry holds of a call, for `autotune.lookup`."""
    return json.loads(json.dumps({"key": call.key, "positional": call.positional, **more}))


def _declare(space: Space, call: Call, op: Op, name: str, knobs: Knobs) -> None:
    reserved = inspect.signature(space.variant).parameters.keys() - {"name", "params"}
    if taken := sorted(knobs.keys() & reserved):
        raise UsageError(f"A knob cannot be named {taken[0]}, which is a keyword of `Space.variant`.")

    def params(c: Config) -> Params:
        return {"variant": name, **{knob: value for knob, value in vars(c).items() if knob in knobs}}

    def patch(c: Config) -> dict[str, Recipe]:
        return {**compute.patch(call, params(c)), **op.patch(call, params(c))} if knobs else {}

    def allowed(c: Config) -> bool:
        differs = any(_differs(call, keyword, value) for keyword, value in patch(c).items())
        return differs and not (op.unsafe and op.unsafe(call, params(c)))

    def changes(c: Config) -> list[str]:
        declared = list(op.changes(call, params(c))) if op.changes else []
        return [*declared, *_implied_changes(call, patch(c))]

    def numerics(c: Config) -> Hashable:
        assert op.numerics
        config = patch(c).get(call.compute_keyword or "") or call.compute
        return op.numerics(call, params(c)), Compute.of(config).precision

    def setup(device: Any, inputs: Config, config: Config) -> Callable[[], Any]:
        launch = op.launch or running.launch
        return launch(call, running.arguments_of(call, device, inputs), build(patch(config)))

    rules: Data = {"where": allowed, "changes": changes} if knobs else {}
    if op.numerics:
        rules["numerics"] = numerics
    if estimate := op.estimate:
        rules["estimate"] = lambda c: estimate(call, params(c))
    space.variant(name, **knobs, **rules, recipe=lambda c: {"keywords": patch(c)})(setup)


def _differs(call: Call, keyword: str, value: Recipe) -> bool:
    if keyword == call.compute_keyword:
        return value != compute.patch(call, {}).get(keyword)
    # Some patches pin the result's layout, which is no change.
    keeps_layout = keyword == "memory_config" and call.outputs and value == call.outputs[0].memory
    return not keeps_layout and value != call.keywords.get(keyword)


def _implied_changes(call: Call, patch: Mapping[str, Recipe]) -> Sequence[str]:
    """A patch is drop-in if it leaves the precision alone. The gates see to the outputs' specs."""
    config = patch.get(call.compute_keyword or "")
    return [COMPUTE_CHANGE] if config and Compute.of(config) != Compute.of(call.compute) else []


def _require_repeatable(call: Call) -> None:
    if not call.tensors:
        raise Untunable("it takes no tensor")
    for name, tensor in call.tensors.items():
        if tensor.dtype not in DTYPES:
            raise Untunable(f"{name} is {tensor.dtype}")
        if tensor.layout not in ("tile", "row_major"):
            raise Untunable(f"{name} has the layout {tensor.layout}")
        if not tensor.size:
            raise Untunable(f"{name} is empty")
        if tensor.is_integer and tensor.values is None:
            raise Untunable(f"the values of {name} were not recorded")
        if tensor.values is not None and len(tensor.values) != tensor.size:
            raise UsageError(f"{name} has {tensor.size:,} elements and {len(tensor.values):,} values.")
    if fault := too_large(*(tensor.shape for tensor in (*call.tensors.values(), *call.outputs))):
        raise Untunable(fault)
    for name, tensor in call.tensors.items():
        if "unreadable" in json.dumps(tensor.memory):
            raise Untunable(f"the memory of {name} could not be read")
