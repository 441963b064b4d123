"""The gates: figures from tensors, and a status from figures."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from autotune.lazy import torch
from autotune.space.inputs import IDENTITY_SET, Output
from autotune.space.location import CoreMap, locate
from autotune.space.outcome import Figures, Outcome

# What a config is put through. A proof records these names, so that a later check shows as missing.
RELEASED_CHECKS = ("layout", "accuracy", "identity", "trace", "soak")
CHECKS: tuple[str, ...] = (*RELEASED_CHECKS, "padding", "intact", "activations", "untraced_soak")

# PCC cannot see a gain error, and a baseline has no other baseline to be held to.
BASELINE_MAX_REL_L2 = 0.1
# A baseline that happens to be exact still leaves room for float32's own rounding.
ERROR_FLOOR = 1e-7
FREES_INPUT = "it deallocates its input"
WORST = 0.25  # an error counts among the worst from this share of the largest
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
            if item.worst_at:
                where += f"; it is worst in {item.worst_at}"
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
        where = f", in {worst.differing_at}" if worst.differing_at else ""
        return "not_identical", (
            f"{worst.differing:,} of {worst.elements:,} elements of {worst.output} differ from the "
            f"baseline's bits on the {worst.inputs} inputs{where}"
        )
    return "ok", ""


class Checker:
    """Holds a space's references and its baseline's outputs, and compares results with both."""

    def __init__(self, references: Mapping[str, Mapping[str, Output]]) -> None:
        self.references = dict(references)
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

    def figures(
        self, inputs: str, parts: Sequence[torch.Tensor], shards: Mapping[str, CoreMap | None] | None = None
    ) -> list[Figures]:
        """`shards` says, by output, which cores hold which tiles."""
        found = []
        baseline = self.baseline.get(inputs, parts)
        for (name, output), part, before in zip(
            self.references[inputs].items(), parts, baseline, strict=True
        ):
            held = shards.get(name) if shards else None
            changed = changed_bits(part, before)
            figures = Figures(
                inputs,
                name,
                part.numel(),
                int(changed.sum()),
                gate=output.gate,
                max_change=_max_change(part[changed], before[changed]),
                differing_at=locate(changed, held),
            )
            if inputs != IDENTITY_SET:
                reference = output.part(output.tensor) if output.part else output.tensor
                figures = _with_errors(figures, part, reference, held)
            found.append(figures)
        return found


def changed_bits(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Which elements differ in their bits: 0.0 is not -0.0, and a NaN equals itself."""
    if a.dtype != b.dtype:
        return torch.ones_like(a, dtype=torch.bool)
    kind = torch.int32 if a.is_floating_point() else a.dtype
    return a.view(kind) != b.view(kind)


def differing(a: torch.Tensor, b: torch.Tensor) -> int:
    """How many elements differ in their bits."""
    return int(changed_bits(a, b).sum())


def digest(results: Mapping[str, Sequence[torch.Tensor]]) -> str:
    summary = hashlib.sha256()
    for parts in results.values():
        for part in parts:
            summary.update(part.numpy().tobytes())
    return summary.hexdigest()


def _max_change(a: torch.Tensor, b: torch.Tensor) -> float:
    """The largest finite difference."""
    return float((a.double() - b.double()).abs().nan_to_num(0, 0).max()) if a.numel() else 0.0


def _with_errors(
    figures: Figures, result: torch.Tensor, reference: torch.Tensor, shards: CoreMap | None
) -> Figures:
    """The figures with their errors, worked out in float64 wherever the reference is finite."""
    where = f"{figures.output} on the {figures.inputs} inputs"
    got, want = result.double(), reference.double()
    finite = want.isfinite()
    if not finite.any():
        raise Rejected("inaccurate", f"the reference has no finite value for {where}")
    bad = finite & ~got.isfinite()
    if bad.any():
        reason = f"{int(bad.sum()):,} elements are NaN or infinite in {where}, in {locate(bad, shards)}"
        raise Rejected("inaccurate", reason)
    error = torch.where(finite, got - want, 0).abs()
    if not finite.all():
        got, want = got[finite], want[finite]
    max_abs = float(error.max())
    max_error = max_abs / (float(want.abs().max()) or 1.0)
    precision = torch.bfloat16 if torch.equal(got, got.bfloat16().double()) else torch.float32
    return replace(
        figures,
        pcc=_pcc(got.flatten(), want.flatten(), max_error),
        rel_l2=float(error.norm()) / (float(want.norm()) or 1.0),
        max_error=max_error,
        max_abs=max_abs,
        mean_abs=float(error.sum()) / want.numel(),
        misrounded=int((got.to(precision) != want.to(precision)).sum()),
        worst_at=locate(error > WORST * max_abs, shards),
    )


def _pcc(got: torch.Tensor, want: torch.Tensor, max_error: float) -> float:
    if got.min() == got.max() or want.min() == want.max():
        # A constant has no correlation, so it must simply be the reference, to bfloat16's precision.
        return float(max_error <= 2**-8)
    got, want = got - got.mean(), want - want.mean()
    return min(1.0, float(got @ want / (got.norm() * want.norm())))
