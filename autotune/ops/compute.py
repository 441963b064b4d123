"""The compute config as knobs. Every op that takes one has them, and some have no others."""

from __future__ import annotations

from autotune.hardware import FIDELITIES, Hardware
from autotune.recipe import Data, call, const
from autotune.space.call import Call, Recipe, word
from autotune.space.op import Knobs, Op, Params
from autotune.space.params import OnRequest, Value

PRECISION = ("math_fidelity", "fp32_dest_acc_en", "math_approx_mode", "packer_l1_acc")
# What the class holds unless told otherwise.
_UNSET = {
    "fp32_dest_acc_en": False,
    "math_approx_mode": True,
    "packer_l1_acc": False,
    "dst_full_sync_en": False,
}


def settings(config: Data | None) -> Data:
    """A compute config's values by knob. The fidelity of one that is not known is `default`."""
    members = config["kwargs"] if config else {}
    flags = {name: bool(members.get(name, unset)) for name, unset in _UNSET.items()}
    return {"math_fidelity": word(members.get("math_fidelity", "default")), **flags}


def precision(config: Data | None) -> tuple[Value, ...]:
    values = settings(config)
    return tuple(values[name] for name in PRECISION)


def knobs(recorded: Call, every_flag: bool) -> Knobs:
    """The model's values come first. Beside an op's own knobs, the lesser flags wait for `--set`."""
    if not recorded.compute_keyword:
        return {}
    own = settings(recorded.compute)
    fidelity = own["math_fidelity"]
    lower = fidelities_from(fidelity if fidelity in FIDELITIES else FIDELITIES[-1])
    found: Data = {"math_fidelity": OnRequest((fidelity, *lower), (fidelity, *FIDELITIES))}
    for name in _UNSET:

        def both(math_fidelity: str, value: bool = own[name]) -> tuple[bool, ...]:
            return (value,) if math_fidelity == "default" else (value, not value)

        found[name] = both if every_flag or name == "fp32_dest_acc_en" else OnRequest(own[name], both)
    return found


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    """It names ttnn's choice too, since a program config alone can lower the fidelity."""
    values = {name: params.get(name, own) for name, own in settings(recorded.compute).items()}
    if not recorded.compute_keyword or values["math_fidelity"] == "default":
        return {}
    values["math_fidelity"] = const(f"MathFidelity.{values['math_fidelity']}")
    others = recorded.compute["kwargs"] if recorded.compute else {}
    return {recorded.compute_keyword: call("WormholeComputeKernelConfig", **{**others, **values})}


def fidelities_from(own: str, every: bool = False) -> tuple[str, ...]:
    """The model's and the lower ones. A higher one is never faster, so only `every` adds those."""
    index = FIDELITIES.index(own)
    return FIDELITIES[index::-1] + (FIDELITIES[index + 1 :] if every else ())


def no_knobs(recorded: Call, hw: Hardware) -> Knobs:
    return {}


def no_patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    return {}


# For any function that takes a compute config and has no op of its own.
OP = Op((), no_knobs, no_patch)
