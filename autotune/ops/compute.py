"""`Compute`: a compute config, the knobs that it gives to every op, and the sub-blocks that it allows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from autotune.hardware import FIDELITIES, Hardware
from autotune.lazy import torch
from autotune.lookup import is_unset, plain
from autotune.recipe import Data, Recipe, call, compute_config, word
from autotune.space.call import Call
from autotune.space.op import Knobs, Op, Params
from autotune.space.params import Config, Exhaustive, OnRequest, Value, closed, divisors
from autotune.space.rounding import stored

# ttnn's members, which are also the knobs, in the order of the fields of `Compute`.
PRECISION = ("math_fidelity", "fp32_dest_acc_en", "math_approx_mode", "packer_l1_acc")
FULL_SYNC = "dst_full_sync_en"


@dataclass(frozen=True)
class Compute:
    """One that is not `passed` is ttnn's own choice. If that is not known, its fidelity is `default`."""

    fidelity: str = "default"
    fp32_acc: bool = False
    approx: bool = True
    packer_acc: bool = False
    passed: bool = True
    others: Data = field(default_factory=dict, compare=False)  # ttnn's members that leave the bits alone

    @classmethod
    def of(cls, config: Data | None) -> Compute:
        """What the recipe of one says."""
        members = config["kwargs"] if config else {}
        others = {name: value for name, value in members.items() if name not in PRECISION}
        return cls(others=others).chosen({name: word(members[name]) for name in members.keys() & PRECISION})

    def chosen(self, params: Params) -> Compute:
        """This config under a trial's parameters."""
        if params.get("math_fidelity") == "default":
            return self
        own = zip(PRECISION, self.precision, strict=True)
        fidelity, fp32_acc, approx, packer_acc = (params.get(name, value) for name, value in own)
        return Compute(fidelity, bool(fp32_acc), bool(approx), bool(packer_acc), others=self.others)

    def or_default(self, default: Compute) -> Compute:
        """This config, or where the model passes none, the op's own."""
        return replace(default, passed=False) if self.fidelity == "default" else self

    def as_in(self, recorded: Call | None) -> Compute:
        """With whatever else a recorded call sets in its compute config."""
        others = Compute.of(recorded.compute if recorded else None).others.items()
        return replace(self, others={name: item for name, item in others if not is_unset(name, plain(item))})

    @property
    def precision(self) -> tuple[str, bool, bool, bool]:
        return self.fidelity, self.fp32_acc, self.approx, self.packer_acc

    @property
    def fields(self) -> Data:
        """As an op's named fields have it."""
        return {name: getattr(self, name) for name in ("fidelity", "fp32_acc", "packer_acc", "approx")}

    @property
    def parameters(self) -> dict[str, Value]:
        """The values of `compute_parameters` that leave it as it is."""
        fidelity = self.fidelity if self.passed else "default"
        return {"math_fidelity": fidelity, "fp32_dest_acc_en": self.fp32_acc}

    @property
    def recipe(self) -> Data | None:
        if not self.passed:
            return None
        config = compute_config(**self.fields)
        return {**config, "kwargs": {**config["kwargs"], **self.others}}

    def fidelities(self) -> list[str]:
        """The model's and the lower ones. A higher one is never faster, so only `--set` reaches those."""
        return [*(() if self.passed else ["default"]), *FIDELITIES[FIDELITIES.index(self.fidelity) :: -1]]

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


def compute_parameters(own: Callable[[Config], Compute]) -> dict[str, OnRequest]:
    """`math_fidelity` and `fp32_dest_acc_en`, the model's first. `own` gives a problem's `Compute`."""
    fidelities = OnRequest(lambda p: own(p).fidelities(), lambda p: [*own(p).fidelities(), *FIDELITIES])
    flags = closed({"fp32_dest_acc_en": lambda p, math_fidelity: own(p).accumulations(math_fidelity)})
    return {"math_fidelity": fidelities, **flags}


def knobs(recorded: Call, every_flag: bool) -> Knobs:
    """The model's values come first. Beside an op's own knobs, the lesser flags wait for `--set`."""
    if not recorded.compute_keyword:
        return {}
    own = Compute.of(recorded.compute)
    lower = own.or_default(Compute(FIDELITIES[-1])).fidelities()
    found: Data = {"math_fidelity": OnRequest(lower, (own.fidelity, *FIDELITIES))}
    flags = (*own.precision[1:], bool(own.others.get(FULL_SYNC)))
    for name, value in zip((*PRECISION[1:], FULL_SYNC), flags, strict=True):

        def both(math_fidelity: str, value: Value = value) -> Exhaustive[Value]:
            return Exhaustive([value] if math_fidelity == "default" else [value, not value])

        found[name] = both if every_flag or name == "fp32_dest_acc_en" else OnRequest(value, both)
    return found


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    """It names ttnn's choice too, since a program config alone can lower the fidelity."""
    chosen = Compute.of(recorded.compute).chosen(params)
    if not recorded.compute_keyword or chosen.fidelity == "default":
        return {}
    full_sync = params.get(FULL_SYNC, bool(chosen.others.get(FULL_SYNC)))
    return {recorded.compute_keyword: replace(chosen, others={**chosen.others, FULL_SYNC: full_sync}).recipe}


# For any function that takes a compute config and has no op of its own.
OP = Op((), knobs=lambda recorded, hw: {}, patch=lambda recorded, params: {})


def subblock_sides(block_side: int, fp32_dest_acc_en: bool, beside: int = 1) -> Exhaustive[int]:
    """The sides that a sub-block may have, longest first, where its other side is `beside`."""
    most = registers(fp32_dest_acc_en) // beside
    return Exhaustive(side for side in divisors(block_side)[::-1] if side <= most)


def registers(fp32_dest_acc_en: bool) -> int:
    """How many tiles a sub-block may have."""
    return 4 if fp32_dest_acc_en else 8


def subblock_knobs(recorded: Call, hw: Hardware) -> Knobs:
    """The input's shards decide a sharded softmax's or norm's program config, all but its sub-block."""
    own = recorded.members("program_config")
    if "subblock_w" not in own:
        return {}

    def widths(fp32_dest_acc_en: bool) -> Exhaustive[int]:
        fitting = subblock_sides(own["block_w"], fp32_dest_acc_en)
        return Exhaustive([own["subblock_w"], *fitting]) if own["subblock_w"] in fitting else fitting

    return {"subblock_w": widths if recorded.compute_keyword else widths(False)}


def members_patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    """The patch of an op whose knobs are members of the model's program config."""
    members = {name: params.get(name, own) for name, own in recorded.members("program_config").items()}
    if members.keys().isdisjoint(params):
        return {}
    return {"program_config": call(recorded.keywords["program_config"]["ttnn"], **members)}
