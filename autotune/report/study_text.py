"""One study's summary in words."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from autotune.report.summary import Summary, TrialSummary
from autotune.space.gates import Figures
from autotune.space.loader import headline, named_spaces
from autotune.tuning.options import Options, Project
from autotune.words import columns

CAVEATS = {
    "estimate": "No card was used: times are estimates, and the gates ran on an emulation.",
    "sim": "The gates ran on the simulator. Times are estimates: the simulator's clock means nothing.",
    "replay": "Times are replayed from a file. Nothing ran and no gate was checked.",
    "card": "Times are measured from traces on a card.",
}


def study_lines(summary: Summary) -> Iterator[str]:
    yield from _heading(summary)
    for section in _sections(summary):
        yield ""
        yield from section


def bits_are_guessed(summary: Summary, trial: TrialSummary) -> bool:
    return summary["checked_on"] == "emulation" and not trial["is_baseline"]


def _heading(summary: Summary) -> Iterator[str]:
    chip = " ".join(filter(None, (summary["arch"], summary["grid"])))
    gate = "" if summary["device"] == "replay" else f", gate {summary['gate']}"
    device = summary["device"] + (f" ({chip})" if chip else "")
    yield f"{summary['space']} on {device}{gate}: study {summary['study']}"
    if summary["repairing"] and summary["baseline"]:
        yield f"  The model's own call is inaccurate: {summary['baseline']['reason']}."
        yield "  The search went on against the reference. Its winner is a repair that changes the bits."
    yield f"  {CAVEATS[summary['device']]}"
    yield f"  {summary['trials']:,} trials; {summary['valid_configs']:,} valid configs."
    if summary["refused_configs"]:
        yield f"  ttnn refused {summary['refused_configs']:,} more, which cost no trial."
    yield from (f"  Warning: {warning}" for warning in summary["warnings"])


def _sections(summary: Summary) -> Iterator[Iterable[str]]:
    source = summary["latency_source"]
    if baseline := summary["baseline"]:
        title = f"Baseline ({summary['baseline_source']}): {_time(baseline, source)}"
        yield title, f"  {_config(baseline)}", *_outputs(baseline)
    if mine := summary["by_hand"]:
        yield _by_hand(mine, baseline, source)
    rows = [
        (name, f"{item['tried']} tried", *_variant(item["best"], source))
        for name, item in summary["variants"].items()
    ]
    yield "Best of each variant", *columns(rows)
    if summary["rejections"]:
        rows = [
            (status, str(item["count"]), "e.g.", textwrap.shorten(item["example"] or "-", 150))
            for status, item in summary["rejections"].items()
        ]
        yield "Rejected", *columns(rows)
    if summary["probes"]:
        yield "Probes, which explain and do not compete", *_probes(summary)
    if summary["gate"] == "exact" and not summary["repairing"]:
        yield _cost_of_the_bits(summary)
    best, drop_in = summary["best"], summary["best_drop_in"]
    if best is None:
        yield ["No config passed."]
        return
    yield _winner("Winner", best, summary)
    if drop_in and drop_in["trial"] != best["trial"]:
        yield _winner("Best drop-in", drop_in, summary)


def _winner(title: str, trial: TrialSummary, summary: Summary) -> Iterator[str]:
    source = summary["latency_source"]
    if source == "measured" and not summary["finals_run"]:
        title = f"{title} so far, unconfirmed until the finals"
    yield f"{title}: {_time(trial, source)}, {_speedup(trial, source)}"
    yield f"  trial {trial['trial']}: {_config(trial)}"
    if trial["pcc"] is not None:
        bits = "bit-identical to the baseline" if trial["bit_identical"] else "not bit-identical"
        if trial["bit_identical"] and bits_are_guessed(summary, trial):
            bits = "guessed to be bit-identical"
        errors = f"PCC {trial['pcc']:.6f}, relative L2 {trial['rel_l2']:.2g}"
        yield f"  {errors}, {bits} (on {summary['checked_on']}){_soaked(trial)}"
    if not trial["is_baseline"]:
        yield from _outputs(trial)
    if summary["roofline_us"] and trial["latency_us"]:
        ratio = trial["latency_us"] / summary["roofline_us"]
        yield f"  {ratio:.2f}x the roofline of {summary['roofline_us']:.2f} us, bound by {summary['bound']}"
    if trial["changes"]:
        yield f"  Not drop-in. The model must: {'; '.join(trial['changes'])}."
    if trial["code"]:
        yield from ("", textwrap.indent(trial["code"], "    "))


def _by_hand(trial: TrialSummary, baseline: TrialSummary | None, source: str) -> Iterator[str]:
    verdict = trial["status"] + (f" ({trial['reason']})" if trial["reason"] else "")
    beside = ""
    if baseline and baseline["latency_us"] and trial["latency_us"] and trial["ranked"]:
        beside = f", against the baseline's {trial['baseline_us'] or baseline['latency_us']:.2f} us"
    yield f"Your config: {verdict}, {_time(trial, source)}{beside}{_soaked(trial)}"
    yield f"  {_config(trial)}"
    yield from _outputs(trial)


def _outputs(trial: TrialSummary) -> list[str]:
    return [f"  {line}" for line in describe_outputs([Figures(**item) for item in trial["outputs"]])]


def _probes(summary: Summary) -> list[str]:
    rows = []
    for probe in summary["probes"]:
        whose = "the baseline" if probe["trial"] == 0 else f"trial {probe['trial']}"
        time = f"{probe['latency_us']:.2f} us measured" if probe["latency_us"] else "ran; no time"
        rows.append((probe["probe"], whose, probe["reason"] or time))
    return columns(rows)


def _variant(best: TrialSummary | None, source: str) -> tuple[str, str]:
    if best is None:
        return "-", "none passed"
    if not best["ranked"]:
        return "ranked only among its own", _params(best)
    return _time(best, source), _params(best)


def _cost_of_the_bits(summary: Summary) -> Iterator[str]:
    """What the exact gate keeps from the model."""
    trial, source = summary["best_not_identical"], summary["latency_source"]
    if trial is None:
        yield "Giving up bit-identity: no accurate config with other bits has been timed."
    elif (trial["times_faster_than_best"] or 0) < 1.005:
        yield "Giving up bit-identity would buy nothing among the configs tried."
    else:
        once = ", timed once" if source == "measured" else ""
        yield (
            f"Giving up bit-identity (--gate accurate) would give {_time(trial, source)}{once}, "
            f"{trial['times_faster_than_best']:.2f}x the winner's speed:"
        )
        yield f"  {_config(trial)}"
    passed = summary["trials"] - sum(item["count"] for item in summary["rejections"].values())
    if "not_identical" in summary["rejections"] and passed == 1:
        yield "No config that was tried keeps the baseline's bits. --gate accurate allows the others."


def _soaked(trial: TrialSummary) -> str:
    return f", {trial['soaked_calls']:,} calls soaked" if trial["soaked_calls"] else ""


def _speedup(trial: TrialSummary, source: str) -> str:
    if trial["is_baseline"]:
        return "the baseline, which nothing beat"
    if trial["speedup"] is None:
        return "no speed-up claimed"
    if trial["speedup_low"] is None:
        return f"{source} speed-up {trial['speedup']:.2f}x"
    return "speed-up {speedup:.3f}x (99% interval {speedup_low:.3f} to {speedup_high:.3f})".format(**trial)


def _time(trial: TrialSummary, source: str) -> str:
    if trial["latency_us"] is None or not trial["ranked"]:
        return "no time"
    return f"{trial['latency_us']:.2f} us {source}"


def _config(trial: TrialSummary) -> str:
    return f"{trial['variant']} {_params(trial)}".rstrip()


def _params(trial: TrialSummary) -> str:
    return " ".join(f"{name}={value}" for name, value in trial["config"].items())


def describe_outputs(figures: Sequence[Figures]) -> list[str]:
    """Two lines for each output, with its figures on the normal inputs."""
    lines = []
    for item in figures:
        if item.inputs != "normal" or item.pcc is None:
            continue
        name = f"{item.output} (gate {item.gate})" if item.gate else item.output
        errors = f"PCC {item.pcc:.7f}, relative L2 {item.rel_l2:.3g}"
        bits = "the baseline's bits"
        if item.differing:
            bits = f"{item.differing:,} of {item.elements:,} elements differ from the baseline"
        if item.max_abs is not None:
            errors += f", absolute error max {item.max_abs:.4g}, mean {item.mean_abs:.4g}"
            bits += f" by up to {item.max_change:.4g}" if item.differing else ""
            bits += f"; {item.misrounded:,} differ from torch's rounding"
        lines += [f"{name}: {errors}", f"  {bits}"]
    return lines


if TYPE_CHECKING:
    from autotune.space.params import Value

SHOWN_VALUES = 16


class NamedSpace(TypedDict):
    space: str
    about: str


class ListedVariant(TypedDict):
    configs: int
    sampled: bool
    needs: str | None
    parameters: Mapping[str, Sequence[Value]]
    on_request: Sequence[str]  # the parameters for which `--set` offers more values


class ListedSpace(NamedSpace):
    arch: str
    grid: str
    gate: str
    fields: Mapping[str, Value]
    inferred: Sequence[str]
    baseline: str
    baseline_source: str
    configs: int
    variants: Mapping[str, ListedVariant]


def list_spaces(
    paths: Sequence[Path], options: Options, project: Project
) -> tuple[Sequence[NamedSpace], str]:
    """As data and as text: these spaces in full, or without any the names of all."""
    if paths:
        listed = [_listed(path, options, project) for path in paths]
        return listed, "\n\n".join("\n".join(_lines(space)) for space in listed)
    known = sorted(named_spaces(project.spaces).items())
    named = [NamedSpace(space=name, about=headline(path)) for name, path in known]
    return named, "\n".join(columns([(item["space"], item["about"]) for item in named], indent=""))


def _listed(path: Path, options: Options, project: Project) -> ListedSpace:
    # Listing the names alone is quick because it needs none of these.
    from autotune.space.params import OnRequest
    from autotune.space.pool import values_in
    from autotune.tuning.bound_space import bind_space

    bound = bind_space(path, "estimate", options, project, listing=True)
    task = bound.task
    pool, sampled = task.valid_configs(bound.wanted)
    baseline = task.declared_baseline(bound.runnable)
    variants = {}
    for name in bound.wanted:
        own, variant = pool.subset(pool.where(variant=name)), task.variant(name)
        variants[name] = ListedVariant(
            configs=len(own),
            sampled=name in sampled,
            needs=variant.needs,
            parameters={key: values for key in variant.params if (values := values_in(own, key))},
            on_request=[key for key, values in variant.params.items() if isinstance(values, OnRequest)],
        )
    return ListedSpace(
        space=task.space.name,
        about=headline(path),
        arch=task.hw.arch,
        grid=task.hw.grid,
        gate=options.gate or task.space.gate,
        fields=task.fields,
        inferred=task.inferred,
        baseline=str(task.complete(baseline)),
        baseline_source=baseline.source,
        configs=len(pool),
        variants=variants,
    )


def _lines(space: ListedSpace) -> Iterator[str]:
    fields = [
        f"{name}={value} (inferred)" if name in space["inferred"] else f"{name}={value}"
        for name, value in space["fields"].items()
    ]
    yield f"{space['space']}: {space['about']}"
    yield f"  {space['configs']:,} valid configs on {space['arch']} {space['grid']}; gate {space['gate']}"
    yield f"  fields: {' '.join(fields) or 'none'}"
    yield f"  baseline ({space['baseline_source']}): {space['baseline']}"
    for name, variant in space["variants"].items():
        sample = " (a sample)" if variant["sampled"] else ""
        needs = f", needs {variant['needs']}" if variant["needs"] else ""
        rows = [(key, _values(variant, key)) for key in variant["parameters"]]
        yield ""
        yield f"  {name}: {variant['configs']:,} configs{sample}{needs}"
        yield from columns(rows, indent="    ")


def _values(variant: ListedVariant, parameter: str) -> str:
    shown = [str(value) for value in variant["parameters"][parameter]]
    if len(shown) > SHOWN_VALUES:
        shown[SHOWN_VALUES - 2 : -1] = ["..."]
    more = "  (--set offers more)" if parameter in variant["on_request"] else ""
    return ", ".join(shown) + more
