"""The gates: figures from tensors, and a status from figures."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from autotune.lazy import torch
from autotune.space.inputs import IDENTITY_SET, Output
from autotune.space.outcome import Figures, Outcome

# What a config is put through. A proof records these names, so that a later check shows as missing.
RELEASED_CHECKS = ("layout", "accuracy", "identity", "trace", "soak")
CHECKS: tuple[str, ...] = RELEASED_CHECKS

# PCC cannot see a gain error, and a baseline has no other baseline to be held to.
BASELINE_MAX_REL_L2 = 0.1
# A baseline that happens to be exact still leaves room for float32's own rounding.
ERROR_FLOOR = 1e-7
ERRORS = {"rel_l2": "relative L2 error", "max_error": "maximum error"}

Anchor = dict[str, dict[str, float]]


class Rejected(Exception):
    """A config failed a gate that needs no limits."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Limits:
    """`anchor` is the first baseline's worst errors by output; it is empty while that is judged."""

    min_pcc: float
    error_factor: float
    anchor: Anchor = field(default_factory=dict)

    def limit(self, output: str, error: str) -> float:
        if output not in self.anchor:
            return BASELINE_MAX_REL_L2 if error == "rel_l2" else float("inf")
        return self.error_factor * max(self.anchor[output][error], ERROR_FLOOR)

    def breach(self, figures: Iterable[Figures]) -> str | None:
        """The first limit that these figures break."""
        for item in figures:
            if item.pcc is None:
                continue
            where = f"{item.output} on the {item.inputs} inputs"
            if not item.pcc >= self.min_pcc:
                return f"PCC {item.pcc:.6f} is below {self.min_pcc:g} for {where}"
            for error, words in ERRORS.items():
                value, limit = getattr(item, error), self.limit(item.output, error)
                if not value <= limit:
                    return f"{words} {value:.3g} is above {limit:.3g} for {where}"
        return None


def anchor_of(figures: Iterable[Figures]) -> Anchor:
    anchor: Anchor = {}
    for item in figures:
        if item.pcc is not None:
            worst = anchor.setdefault(item.output, dict.fromkeys(ERRORS, 0.0))
            worst.update({error: max(worst[error], getattr(item, error)) for error in ERRORS})
    return anchor


def assess(outcome: Outcome, limits: Limits, gate: str) -> tuple[str, str]:
    """A trial's status and the reason for it. `gate` applies to the outputs that have none of their own."""
    if outcome.failure:
        return outcome.failure, outcome.reason
    if breach := limits.breach(outcome.figures):
        return "inaccurate", breach
    if not outcome.complete:
        return "interrupted", "passes today's limits, but was cut short under earlier ones"
    exact = [item for item in outcome.figures if (item.gate or gate) == "exact"]
    worst = max(exact, key=lambda item: item.differing, default=None)
    if worst and worst.differing:
        return "not_identical", (
            f"{worst.differing:,} of {worst.elements:,} elements of {worst.output} differ from the "
            f"baseline's bits on the {worst.inputs} inputs"
        )
    return "ok", ""


class Checker:
    """Holds a space's references and its baseline's outputs, and compares results with both."""

    def __init__(self, references: Mapping[str, Mapping[str, Output]]) -> None:
        self.references = references
        self.baseline: Mapping[str, Sequence[torch.Tensor]] = {}

    def meaningful(self, inputs: str, results: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """The parts of the results that count, once their number and shapes are right."""
        expected = self.references[inputs]
        if len(results) != len(expected):
            raise Rejected("wrong_layout", f"gave {len(results)} outputs, not {len(expected)}")
        parts = []
        for (name, output), result in zip(expected.items(), results, strict=True):
            if result.shape != output.tensor.shape:
                shapes = f"{list(result.shape)}, not {list(output.tensor.shape)}"
                raise Rejected("wrong_layout", f"{name} has shape {shapes}")
            part = output.part(result) if output.part else result
            parts.append(part.to(torch.float32 if part.is_floating_point() else torch.int64).contiguous())
        return parts

    def figures(self, inputs: str, parts: Sequence[torch.Tensor]) -> list[Figures]:
        found = []
        baseline = self.baseline.get(inputs, parts)
        for (name, output), part, before in zip(
            self.references[inputs].items(), parts, baseline, strict=True
        ):
            pcc = rel_l2 = max_error = None
            if inputs != IDENTITY_SET:
                reference = output.part(output.tensor) if output.part else output.tensor
                pcc, rel_l2, max_error = _errors(part, reference, f"{name} on the {inputs} inputs")
            changed = differing(part, before)
            found.append(Figures(inputs, name, part.numel(), changed, pcc, rel_l2, max_error, output.gate))
        return found


def differing(a: torch.Tensor, b: torch.Tensor) -> int:
    """How many elements differ in their bits: 0.0 is not -0.0, and a NaN equals itself."""
    if a.dtype != b.dtype:
        return a.numel()
    kind = torch.int32 if a.is_floating_point() else a.dtype
    return int((a.view(kind) != b.view(kind)).sum())


def digest(results: Mapping[str, Sequence[torch.Tensor]]) -> str:
    summary = hashlib.sha256()
    for parts in results.values():
        for part in parts:
            summary.update(part.numpy().tobytes())
    return summary.hexdigest()


def _errors(result: torch.Tensor, reference: torch.Tensor, where: str) -> tuple[float, float, float]:
    """PCC, relative L2 error and maximum error, in float64, wherever the reference is finite."""
    got, want = result.double().flatten(), reference.double().flatten()
    finite = want.isfinite()
    if not finite.any():
        raise Rejected("inaccurate", f"the reference has no finite value for {where}")
    if not finite.all():
        got, want = got[finite], want[finite]
    if bad := int((~got.isfinite()).sum()):
        raise Rejected("inaccurate", f"{bad:,} elements are NaN or infinite in {where}")
    error = got - want
    rel_l2 = float(error.norm()) / (float(want.norm()) or 1.0)
    max_error = float(error.abs().max()) / (float(want.abs().max()) or 1.0)
    if got.min() == got.max() or want.min() == want.max():
        # A constant has no correlation, so it must simply be the reference, to bfloat16's precision.
        return float(max_error <= 2**-8), rel_l2, max_error
    got, want = got - got.mean(), want - want.mean()
    return min(1.0, float(got @ want / (got.norm() * want.norm()))), rel_l2, max_error
