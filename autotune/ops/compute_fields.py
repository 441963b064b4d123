"""The compute config as a family's fields and parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from autotune.hardware import FIDELITIES
from autotune.lazy import torch
from autotune.ops.compute import fidelities_from, settings
from autotune.ops.fields import fields_of, one_of
from autotune.recipe import Data, compute_config
from autotune.space.params import Config, OnRequest, Rule, Value
from autotune.space.rounding import stored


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

    def fidelities(self, every: bool = False) -> list[str]:
        unset = [] if self.passed else ["default"]
        return [*unset, *fidelities_from(self.fidelity, every)]

    def accumulations(self, math_fidelity: str) -> list[bool]:
        if math_fidelity == "default":
            return [self.fp32_acc]
        repeats_default = not self.passed and math_fidelity == self.fidelity
        return [not self.fp32_acc] if repeats_default else [self.fp32_acc, not self.fp32_acc]

    @property
    def sum_dtype(self) -> str:
        return "float32" if self.fp32_acc else "bfloat16"

    def held(self, values: torch.Tensor) -> torch.Tensor:
        """The values as the chip's registers hold them."""
        return stored(values, self.sum_dtype)

    @property
    def parameters(self) -> dict[str, Value]:
        """The parameters that leave it as it is."""
        fidelity = self.fidelity if self.passed else "default"
        return {"math_fidelity": fidelity, "fp32_dest_acc_en": self.fp32_acc}

    @property
    def fields(self) -> dict[str, Value]:
        return {name: getattr(self, name) for name in COMPUTE_FIELDS}

    @property
    def recipe(self) -> Data | None:
        if not self.passed:
            return None
        return compute_config(
            self.fidelity, fp32_acc=self.fp32_acc, packer_acc=self.packer_acc, approx=self.approx
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class OptionalCompute:
    """With `fidelity="default"` the model passes no compute config, and the three flags say nothing."""

    fidelity: str = one_of("default", *FIDELITIES)
    fp32_acc: bool = False
    packer_acc: bool = False
    approx: bool = True

    def compute_or(self, default: Compute) -> Compute:
        """The model's compute config, given the op's own."""
        if self.fidelity == "default":
            return default._replace(passed=False)
        return Compute(self.fidelity, self.fp32_acc, self.packer_acc, self.approx)


COMPUTE_FIELDS = fields_of(OptionalCompute)


def compute_fields(config: Data | None) -> dict[str, Value]:
    """The fields for a call's compute config, or nothing if it has none."""
    if config is None:
        return {}
    own = settings(config)
    flags = own["fp32_dest_acc_en"], own["packer_l1_acc"], own["math_approx_mode"]
    return Compute(own["math_fidelity"], *flags).fields


def compute_parameters(own: Callable[[Config], Compute]) -> dict[str, Rule | OnRequest]:
    """`math_fidelity` and `fp32_dest_acc_en`, the model's first. `own` gives a problem's `Compute`."""
    return {
        "math_fidelity": OnRequest(lambda p: own(p).fidelities(), lambda p: own(p).fidelities(every=True)),
        "fp32_dest_acc_en": lambda p, math_fidelity: own(p).accumulations(math_fidelity),
    }
