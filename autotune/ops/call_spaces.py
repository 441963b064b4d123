"""Finds the `Op` for a call, and puts the two together as a space."""

import functools
import importlib
import inspect
import json
import pkgutil
import runpy
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import autotune.ops
from autotune.errors import UNREADABLE, UsageError, unknown
from autotune.hardware import Hardware, hardware
from autotune.lazy import lazy_builtins
from autotune.ops import compute, running
from autotune.ops.compute import Compute
from autotune.recipe import Data, Recipe, build
from autotune.space.call import Call, Untunable, too_large
from autotune.space.declare import Space, Variant
from autotune.space.inputs import DTYPES, Input
from autotune.space.loader import blame
from autotune.space.model import import_named
from autotune.space.op import Knobs, Op, Params, View
from autotune.space.params import Config, Exhaustive, OneOf, OnRequest, Rule, Values, defaults_of
from autotune.space.rewrite import Rewrite, pattern_of
from autotune.space.rules import arguments, ask, asking_for
from autotune.space.task import Task

NO_CONFIG = "it takes no program, conv or compute config"
_RANDOM = ("bernoulli", "randn", "uniform")
_COLLECTIVE = ("all_gather_", "all_reduce", "reduce_scatter", "ring_", "distributed", "llama_rs_")
BASELINE = "model"
PATCHED = "patched"


@functools.cache
def shipped() -> list[Op]:
    """The `OP` of each module in this package, and of the module `op` in each of its folders."""
    found = pkgutil.iter_modules(autotune.ops.__path__, "autotune.ops.")
    modules = (importlib.import_module(f"{item.name}.op" if item.ispkg else item.name) for item in found)
    return [module.OP for module in modules if hasattr(module, "OP")]


def op_of(call: Call, own: Iterable[Op] = ()) -> Op:
    for op in (*own, *shipped()):
        if call.function in op.functions:
            return op
    if not call.compute_keyword:
        raise Untunable(NO_CONFIG)
    if call.name in _RANDOM:
        raise Untunable("its result is random")
    if any(part in call.name for part in _COLLECTIVE):
        raise Untunable("it runs across chips")
    return compute.OP


def own_ops(places: Iterable[str]) -> dict[str, Op]:
    """The ops that these files and modules declare, by `place:name`."""
    return {f"{place}:{name}": op for place in places for name, op in _ops_in(place).items()}


def load_op(reference: str, folder: Path) -> Op:
    place, _, name = reference.rpartition(":")
    place = str(folder / place) if place.endswith(".py") else place
    if name not in (found := _ops_in(place)):
        raise unknown(f"op in {place}:", name, found)
    return found[name]


def _ops_in(place: str) -> dict[str, Op]:
    if place.endswith(".py"):
        if not (path := Path(place).resolve()).is_file():
            raise UsageError(f"There is no file of ops {place}.")
        with blame(path):
            namespace = runpy.run_path(str(path), {"__builtins__": lazy_builtins()})
    else:
        namespace = vars(import_named(place))
    if ops := {name: item for name, item in namespace.items() if isinstance(item, Op)}:
        return ops
    raise UsageError(f"{place} declares no autotune.Op.")


def call_space(call: Call, *alike: Call, op: Op | str | None = None, **options: Any) -> Space:
    """The space whose baseline is `call`, unchanged, and whose configs are rewrites of it.

    alike: other spellings of the call, where the op's view has found them to be the same.
    op: by default the one that ships for the call's function. A string is `module:name`, or
        `file.py:name` from the space's folder.
    options: the keywords of `Space`.

    >>> from autotune import TensorSpec
    >>> tensors = {"input_tensor": TensorSpec((64, 128))}
    >>> softmax = Call("softmax", tensors, {"dim": -1}, chosen={"compute_kernel_config": None})
    >>> list(call_space(softmax).variants)
    ['model', 'patched']
    """
    space = Space(**{"in_place": call.in_place, **options})
    tuner = load_op(op, space.path.parent) if isinstance(op, str) else op or op_of(call)
    _require_repeatable(call, tuner)
    hw = hardware(space.arch, space.grid)
    if view := view_of(tuner, call, hw):
        real = {view.inputs.get(name, name): file for name, file in space.real_inputs.items()}
        space = view.space(**{**options, "real_inputs": real})
        stands_for(space, call, *alike)
        return space

    variants_on = functools.cache(lambda chip: _variants(call, tuner, chip))
    space.fields.update(function=OneOf(call.function))
    space.built_on = tuner.revision, tuner.patch, tuner.launch, tuner.inputs, tuner.reference
    space.inputs(lambda: running.draw(call, tuner))
    space.reference(lambda inputs, p, device=None: running.reference(call, tuner, inputs, device))
    if change := tuner.identity_inputs:
        space.identity_inputs(lambda inputs, p: change(call, vars(inputs)))
    space.hooks["recorded_call"] = lambda: call
    space.hooks["patterns"] = lambda p, baseline: [pattern_of(item) for item in calls_of(call, tuner)]
    space.baseline(BASELINE, source="model")
    _declare(space, call, tuner, BASELINE, {})
    for name, usual in variants_on(hw).items():
        knobs = {knob: _for_the_chip(variants_on, name, knob, values) for knob, values in usual.items()}
        _declare(space, call, tuner, name, knobs)
    if len(space.variants) == 1:
        raise Untunable("it has nothing to choose")
    space.screened.update(space.variants)
    return space


def calls_of(call: Call, op: Op) -> list[Call]:
    """All the calls that the space of this one stands for."""
    return [call, *(op.aliases(call) if op.aliases else ())]


def read_view(op: Op, call: Call, hw: Hardware) -> View:
    """Raises `Untunable` if the op's fields cannot hold the call, and another error if it makes no sense."""
    if op.view is None:
        raise Untunable("its op has no named fields")
    view = op.view(call, hw)
    beyond_precision = Compute().as_in(call).others  # No field holds these, such as the throttle level.
    if beyond_precision or not view.whole:
        view = replace(view, whole=False, recorded=call)
    Task(view.space(), hw)  # checks the fields
    return view


def view_of(op: Op, call: Call, hw: Hardware) -> View | None:
    """ttnn has run a recorded call, whatever a view makes of it. Without one it gets the general knobs."""
    with suppress(*UNREADABLE):
        return read_view(op, call, hw)
    return None


def stands_for(space: Space, *calls: Call) -> None:
    """Have a space of named fields run the model's own call, for as long as its fields are a view of that."""
    op = op_of(calls[0]) if calls else None
    if op is None or op.view is None:
        raise UsageError("stands_for takes one or more calls of a matmul, an attention or a norm.")
    view = view_of(op, calls[0], hardware(space.arch, space.grid))
    if view is None:
        return
    hooks, names, viewed = dict(space.hooks), view.inputs, defaults_of(view.space().fields)

    def recorded_call(p: Config) -> Call | None:
        changed = [name for name, value in viewed.items() if vars(p).get(name) != value]
        if not changed and ask(space.hooks["baseline"], p) == view.baseline:
            return functools.reduce(Call.with_padding_of, calls)
        if not view.whole:
            raise UsageError(
                f"{space.name}: {', '.join(changed) or 'the baseline'} cannot be changed, because the "
                "recorded call does more than its fields say. Edit the call in the space's file instead."
            )
        return None

    def by_argument(inputs: Config) -> Data:
        return {argument: getattr(inputs, name) for argument, name in names.items()}

    def inputs(p: Config) -> dict[str, Input]:
        drawn = ask(hooks["inputs"], p)
        for argument, spec in p.recorded_call.tensors.items() if p.recorded_call else ():
            drawn[names[argument]] = running.held_as(drawn[names[argument]], spec)
        return drawn

    def reference(inputs: Config, p: Config, device: Any = None) -> Any:
        if p.recorded_call is None:
            return hooks["reference"](inputs, p)
        return running.reference(p.recorded_call, op, Config(**by_argument(inputs)), device)

    def patterns(p: Config, baseline: Mapping[str, Recipe]) -> object:
        return list(map(pattern_of, calls)) if p.recorded_call else hooks["patterns"](p, baseline)

    def setup(device: Any, inputs: Config, c: Config) -> Callable[[], Any]:
        """The baseline is the call itself, with no keyword set."""
        if not (c.recorded_call and vars(c).items() >= {**view.fields, **view.baseline.params}.items()):
            return usual_setup(device, inputs, c)
        given = Config(**by_argument(inputs), host=Config())
        return running.launch(c.recorded_call, running.arguments_of(c.recorded_call, device, given), {})

    usual_setup = space.variants[view.baseline.variant].setup
    space.variants[view.baseline.variant] = replace(space.variants[view.baseline.variant], setup=setup)
    space.hooks.update(recorded_call=recorded_call, inputs=inputs, reference=reference, patterns=patterns)
    if not view.whole:
        space.variants.update({name: _setting_only_keywords(item) for name, item in space.variants.items()})


def _setting_only_keywords(variant: Variant) -> Variant:
    """No tensor is moved, and no other function called, where the fields do not say all that a call does."""
    changes = variant.changes
    assert changes

    def sets_only_keywords(*values: object) -> bool:
        return replace(Rewrite.declared(changes(*values)), narrowed={}).sets_only_keywords

    return replace(variant, where=(*variant.where, asking_for(arguments(changes), sets_only_keywords)))


def _variants(call: Call, op: Op, hw: Hardware) -> dict[str, Knobs]:
    own = op.knobs(call, hw)
    several = bool(own) and all(isinstance(knobs, Mapping) for knobs in own.values())
    found: dict[str, Knobs] = {}
    for name, knobs in (own if several else {PATCHED: own}).items():
        lasting = {knob: tuple(item) if isinstance(item, Generator) else item for knob, item in knobs.items()}
        if merged := {**compute.knobs(call, every_flag=not knobs), **lasting}:
            found[name] = merged
    return found


def _for_the_chip(
    variants_on: Callable[[Hardware], dict[str, Knobs]], variant: str, knob: str, usual: Values | OnRequest
) -> Rule | OnRequest:
    """A knob's values on whichever chip the run has. `usual` are those on the space's own."""

    def rule(part: Callable[[Any], Values]) -> Rule:
        declared = part(usual)
        names = list(dict.fromkeys(["hw", *(arguments(declared) if callable(declared) else ())]))

        def values(*given: Any) -> object:
            known = dict(zip(names, given, strict=True))
            knobs = variants_on(known["hw"]).get(variant)
            here = Exhaustive() if knobs is None else part(knobs.get(knob, usual))
            return here(*map(known.get, arguments(here))) if callable(here) else here

        return asking_for(names, values, knob)

    if isinstance(usual, OnRequest):
        return OnRequest(rule(lambda item: item.default), rule(lambda item: item.allowed))
    return rule(lambda item: item)


def _declare(space: Space, call: Call, op: Op, name: str, knobs: Knobs) -> None:
    reserved = inspect.signature(space.variant).parameters.keys() - {"name", "params"}
    if taken := sorted(knobs.keys() & reserved):
        raise UsageError(f"A knob cannot be named {taken[0]}, which is a keyword of `Space.variant`.")

    def params(c: Config) -> Params:
        return {"variant": name, **{knob: value for knob, value in vars(c).items() if knob in knobs}}

    def keywords(c: Config) -> dict[str, Recipe]:
        return {**compute.patch(call, params(c)), **op.patch(call, params(c))} if knobs else {}

    def rounding(c: Config) -> Compute:
        return Compute.of(keywords(c).get(call.compute_keyword or "") or call.compute)

    def allowed(c: Config) -> bool:
        differs = any(_differs(call, keyword, value) for keyword, value in keywords(c).items())
        return differs and not (op.unsafe and op.unsafe(call, params(c)))

    def changes(c: Config) -> Rewrite:
        declared = Rewrite.declared(op.changes and op.changes(call, params(c)))
        return replace(declared, other_precision=rounding(c) != Compute.of(call.compute))

    def setup(device: Any, inputs: Config, config: Config) -> Callable[[], Any]:
        launch = op.launch or running.launch
        return launch(call, running.arguments_of(call, device, inputs), build(keywords(config)))

    rules: Data = {"keywords": keywords, "recipe": lambda c: {"keywords": keywords(c)}}
    if knobs:
        rules |= {"where": allowed, "changes": changes}
    if numerics := op.numerics:
        rules["numerics"] = lambda c: (numerics(call, params(c)), rounding(c))
    if estimate := op.estimate:
        rules["estimate"] = lambda c: estimate(call, params(c))
    space.variant(name, **knobs, **rules)(setup)


def _differs(call: Call, keyword: str, value: Recipe) -> bool:
    if keyword == call.compute_keyword:
        return bool(value != compute.patch(call, {}).get(keyword))
    # Some patches pin the result's layout, which is no change.
    keeps_layout = keyword == "memory_config" and call.outputs and value == call.outputs[0].memory
    return not keeps_layout and value != call.keywords.get(keyword)


def _require_repeatable(call: Call, op: Op) -> None:
    if not call.tensors:
        raise Untunable("it takes no tensor")
    for name, tensor in call.tensors.items():
        if tensor.dtype not in DTYPES:
            raise Untunable(f"{name} is {tensor.dtype}")
        if tensor.layout not in ("tile", "row_major") and not (tensor.memory and name in op.prepares):
            raise Untunable(f"{name} has the layout {tensor.layout}")
        if not tensor.size:
            raise Untunable(f"{name} is empty")
        if tensor.is_integer and tensor.values is None:
            raise Untunable(f"the values of {name} were not recorded")
        if tensor.values is not None and len(tensor.values) != tensor.size:
            raise UsageError(f"{name} has {tensor.size:,} elements and {len(tensor.values):,} values.")
        if "unreadable" in json.dumps(tensor.memory):
            raise Untunable(f"the memory of {name} could not be read")
    if fault := too_large(*(tensor.shape for tensor in (*call.tensors.values(), *call.outputs))):
        raise Untunable(fault)
