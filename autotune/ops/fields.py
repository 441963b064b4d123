"""An op's named fields: how they are declared, the space that has them, and how a call is read into them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from autotune.errors import UsageError, unknown
from autotune.hardware import FIDELITIES, Hardware
from autotune.lookup import describe, is_unset, plain
from autotune.ops.activations import activation_name
from autotune.ops.compute import Compute
from autotune.recipe import Data, Recipe
from autotune.space.call import GRID, Call, Untunable
from autotune.space.declare import Space
from autotune.space.memory import Memory, memory
from autotune.space.params import Config, OneOf, Value, defaults_of

Fields = Mapping[str, Value | OneOf]
FieldValues = Mapping[str, Any]  # by name, each of its own field's type, and perhaps the chip as `hw`
P = TypeVar("P", bound="Problem")

SPACE_OPTIONS = inspect.getfullargspec(Space).kwonlyargs
_KINDS = {bool: "True or False", int: "a whole number", float: "a number", str: "a string"}


def one_of(*choices: str) -> str:
    """Declares a field of a problem's dataclass that has a closed set of values. The first is the default."""
    return dataclasses.field(default=choices[0], metadata={"declared": OneOf(*choices)})


@dataclasses.dataclass(eq=False)
class Problem:
    """An op's fields on one chip. Those are the members that have a value as their default."""

    hw: Hardware
    recorded: Call | None = None  # that the fields are a view of
    fidelity: str = one_of("default", *FIDELITIES)
    fp32_acc: bool = False
    packer_acc: bool = False
    approx: bool = True
    arguments: Mapping[str, str] = dataclasses.field(init=False)  # the call's for each of its inputs
    ttnn_compute: Compute = dataclasses.field(init=False, default=Compute())  # what `default` stands for

    def as_arguments(self, inputs: Mapping[str, Any]) -> Data:
        return {argument: inputs[name] for name, argument in self.arguments.items()}

    def l1_fault(self, held: int) -> str | None:
        fault = f"the tensors take {held:,} bytes of each core's L1, which has {self.hw.l1_bytes:,}."
        return fault if held >= self.hw.l1_bytes else None

    @functools.cached_property
    def compute(self) -> Compute:
        given = Compute(self.fidelity, self.fp32_acc, self.approx, self.packer_acc)
        return given.or_default(self.ttnn_compute).as_in(self.recorded)


def fields_of(kind: type[Problem]) -> dict[str, Value | OneOf]:
    """Those of the compute config come last."""
    members = sorted(dataclasses.fields(kind), key=lambda item: item.name in Problem.__annotations__)
    fields = (item for item in members if isinstance(item.default, Value))
    return {item.name: item.metadata.get("declared", item.default) for item in fields}


def problem_of(kind: type[P], fields: Config | FieldValues) -> P:
    """The problem that these fields and `hw` describe. Fields that are missing take their defaults."""
    values = vars(fields) if isinstance(fields, Config) else fields
    members = map(values.get, kind.__match_args__[2:])  # It names the arguments of `__init__`.
    return _problem(kind, values["hw"], values.get("recorded_call"), *members)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=256)
def _problem(kind: Any, *members: object) -> Any:
    given = zip(kind.__match_args__, members, strict=True)
    return kind(**{name: value for name, value in given if value is not None})


def op_space(kind: str, fields: Fields, options: FieldValues, revision: int) -> Space:
    """An op's space, before its variants. Raise `revision` when its results stop being comparable."""
    space = new_space(kind, fields, options)
    space.built_on = (revision,)
    space.baseline("default", source="inferred")
    return space


def declare_planned(space: Space, variant: str, plan_of: Callable[[str, Config], Any], options: Data) -> None:
    """Declare a variant whose set-up and rules are methods of a plan. Its `edits` lack its `keywords`."""
    space.screened.add(variant)
    space.variant(
        variant,
        **options,
        recipe=lambda c: plan_of(variant, c).recipe(),
        changes=lambda c: plan_of(variant, c).edits(),
        keywords=lambda c: plan_of(variant, c).keywords(),
        estimate=lambda c: plan_of(variant, c).estimate(),
        numerics=lambda c: plan_of(variant, c).numerics(),
        emulate=lambda inputs, c: plan_of(variant, c).emulate(inputs),
    )(lambda device, inputs, c: plan_of(variant, c).program(device, inputs))


def new_space(kind: str, fields: Fields, options: FieldValues) -> Space:
    """A space with these fields. `options` gives some of them other defaults, and the keywords of `Space`."""
    for name in options.keys() - {*fields, *SPACE_OPTIONS}:
        raise unknown(f"field of {kind}:", name, [*fields, *SPACE_OPTIONS])
    keywords: Data = {name: _field(name, item, options.get(name)) for name, item in fields.items()}
    return Space(**keywords, **{name: options[name] for name in SPACE_OPTIONS if name in options})


def _field(name: str, declared: Value | OneOf, value: Value | None) -> Value | OneOf:
    if value is None:
        return declared
    if isinstance(declared, OneOf):
        if value not in declared.choices:
            raise unknown(f"value of {name}:", value, declared.choices)
        return OneOf(value, *(choice for choice in declared.choices if choice != value))
    if isinstance(declared, bool) and value in (0, 1):
        return bool(value)
    if isinstance(declared, float) and type(value) is int:
        return float(value)
    if type(value) is not type(declared):
        raise UsageError(f"{name} must be {_KINDS[type(declared)]}, not {value!r}.")
    if isinstance(declared, int) and isinstance(value, int) and declared > 0 >= value:
        raise UsageError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return value


def stated(fields: Fields, read: FieldValues, always: Collection[str]) -> Data:
    """The values that were read from a call, without those at their default, unless `always` stated."""
    usual = defaults_of(fields)
    for name, value in read.items():
        try:
            if isinstance(fields[name], OneOf):
                _field(name, fields[name], value)
            elif name.endswith("_memory") and value != usual[name]:
                memory(value)
        except UsageError:
            raise Untunable(f"no space has {name}={value}") from None
    in_order = {name: read[name] for name in fields if name in read}
    return {name: value for name, value in in_order.items() if name in always or value != usual[name]}


def tiled_inputs(call: Call, arguments: Mapping[str, str], or_row_major: Collection[str] = ()) -> Data:
    """The reverse of `arguments`, which must name all the call's tensors. Those must be in tiles."""
    names = {argument: name for name, argument in arguments.items()}
    for name, tensor in {**call.tensors, **dict(zip(["result"], call.outputs, strict=False))}.items():
        layouts = ("tile", "row_major") if name in or_row_major else ("tile",)
        if name not in (*names, "result") or tensor.layout not in layouts or not tensor.memory:
            raise Untunable(f"no field holds its {name}")
    return {argument: names[argument] for argument in call.tensors}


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


def plain_config(program_config: object) -> Data | None:
    """A ttnn program config as the plain data that an op's `baseline_from` takes."""
    return config_data(describe(program_config))


def config_data(program_config: Recipe) -> Data | None:
    """The same for a recorded one: the name of its `class`, and its members."""
    if program_config is None:
        return None
    config = plain(program_config)
    if not isinstance(config, dict) or "class" not in config:
        raise Untunable("its program config could not be read")
    if GRID in config:
        config[GRID] = tuple(config[GRID])
    if config.pop("fused_activation", None):
        config["fused_activation"] = activation_name(program_config["kwargs"]["fused_activation"])
    return config


def members_of(config: Data, kinds: Mapping[str, type], defaults: Data, *ignored: str) -> Data:
    """These members of a program config, each as its kind. Any other that is set would be lost."""
    given = {name: value for name, value in config.items() if value is not None}
    for name, value in given.items():
        if name not in ("class", GRID, *kinds, *ignored) and not is_unset(name, value):
            raise Untunable(f"No variant uses {name}.")
    given = defaults | given
    if missing := [name for name in kinds if given.get(name) is None]:
        raise UsageError(f"The {config['class']} lacks {', '.join(missing)}.")
    return {name: kind(given[name]) for name, kind in kinds.items()}
