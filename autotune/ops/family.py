"""What op families share: fields with defaults, and a compute config that may be left out."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from autotune.errors import UsageError, unknown
from autotune.hardware import FIDELITIES
from autotune.lazy import torch
from autotune.recipe import Data, compute_config
from autotune.space.declare import Space
from autotune.space.params import Config, OneOf, OnRequest, Value

Fields = Mapping[str, Value | OneOf]

SPACE_OPTIONS = tuple(
    name for name, item in inspect.signature(Space).parameters.items() if item.kind is item.KEYWORD_ONLY
)
# With `fidelity="default"` the model passes no compute config, and the three flags say nothing.
COMPUTE_FIELDS: Fields = {
    "fidelity": OneOf("default", *FIDELITIES),
    "fp32_acc": False,
    "packer_acc": False,
    "approx": True,
}


def new_space(kind: str, fields: Fields, options: Mapping[str, Any]) -> Space:
    """A space with these fields. `options` gives some of them other defaults, and the keywords of `Space`."""
    for name in options.keys() - {*fields, *SPACE_OPTIONS}:
        raise unknown(f"field of {kind}:", name, [*fields, *SPACE_OPTIONS])
    keywords: dict[str, Any] = {name: _field(name, item, options.get(name)) for name, item in fields.items()}
    space = Space(**keywords, **{name: options[name] for name in SPACE_OPTIONS if name in options})
    space.fields = keywords  # a family's fields are closed, so `dispatch` does not become one
    return space


def values_of(fields: Fields, given: Config | Mapping[str, Any]) -> dict[str, Any]:
    """Each field's value, or its default where `given` has none."""
    values = vars(given) if isinstance(given, Config) else given
    return {
        name: values.get(name, item.choices[0] if isinstance(item, OneOf) else item)
        for name, item in fields.items()
    }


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
        kind = {bool: "True or False", int: "a whole number", float: "a number", str: "a string"}
        raise UsageError(f"{name} must be {kind[type(declared)]}, not {value!r}.")
    if isinstance(declared, int) and isinstance(value, int) and declared > 0 >= value:
        raise UsageError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return value


class Compute(NamedTuple):
    """A compute config. One that is not `passed` describes what ttnn uses by itself."""

    fidelity: str
    fp32_acc: bool
    packer_acc: bool
    approx: bool
    passed: bool = True

    def chosen(self, math_fidelity: str, fp32_dest_acc_en: bool) -> Compute:
        """This config under a trial's parameters."""
        if math_fidelity == "default":
            return self
        return Compute(math_fidelity, fp32_dest_acc_en, self.packer_acc, self.approx)

    @property
    def parameters(self) -> dict[str, Value]:
        """The parameters that leave it as it is."""
        return {
            "math_fidelity": self.fidelity if self.passed else "default",
            "fp32_dest_acc_en": self.fp32_acc,
        }

    @property
    def recipe(self) -> Data | None:
        if not self.passed:
            return None
        return compute_config(
            self.fidelity, fp32_acc=self.fp32_acc, packer_acc=self.packer_acc, approx=self.approx
        )


def compute_of(fields: Any, default: Compute) -> Compute:
    """The model's compute config, given the op's own."""
    if fields.fidelity == "default":
        return default._replace(passed=False)
    return Compute(fields.fidelity, fields.fp32_acc, fields.packer_acc, fields.approx)


def compute_parameters(own: Any) -> dict[str, Any]:
    """`math_fidelity` and `fp32_dest_acc_en`, the model's first. `own` gives a problem's `Compute`."""

    def fidelities(p: Config, every: bool = False) -> list[str]:
        """A higher fidelity than the model's is never faster."""
        compute = own(p)
        index = FIDELITIES.index(compute.fidelity)
        unset = [] if compute.passed else ["default"]
        return [*unset, *FIDELITIES[index::-1], *(FIDELITIES[index + 1 :] if every else ())]

    def accumulations(p: Config, math_fidelity: str) -> list[bool]:
        compute = own(p)
        if math_fidelity == "default":
            return [compute.fp32_acc]
        repeats_default = not compute.passed and math_fidelity == compute.fidelity
        return [not compute.fp32_acc] if repeats_default else [compute.fp32_acc, not compute.fp32_acc]

    return {
        "math_fidelity": OnRequest(fidelities, lambda p: fidelities(p, every=True)),
        "fp32_dest_acc_en": accumulations,
    }


def multiplied(a: torch.Tensor, b: torch.Tensor, fidelity: str, product: Callable[..., Any]) -> torch.Tensor:
    """`product(a, b)` from the bits that the multiplier takes at this fidelity, as in a matmul `a @ b`."""
    kept = {"LoFi": (7, 5), "HiFi2": (7, 10)}.get(fidelity, (11, 10))
    words = (values.float().contiguous().view(torch.int32) for values in (a, b))
    cut = ((word & -(1 << (24 - bits))).view(torch.float32) for word, bits in zip(words, kept, strict=True))
    return product(*cut).double()
