"""A run's summary: as the data that `--json` prints and `tune` returns, and in words, with the next step."""

from __future__ import annotations

import math
import os
import statistics
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from autotune.defaults import DEFAULT_DB, DEFAULT_TABLE
from autotune.judge.records import Trial, grouped, picked
from autotune.judge.results import StudyReport, StudyResults, fastest
from autotune.recipe import Data, as_code
from autotune.space.loader import named_spaces
from autotune.store.location import shown_db
from autotune.tuning.commands import option_words
from autotune.tuning.options import Project
from autotune.words import columns, command_lines, count_of, cut, fitted, wrapped

if TYPE_CHECKING:
    from autotune.model.discovering import Discovered
    from autotune.tuning.run import Run

DRIFT_WARNING = 0.05
OF_A_STUDY = """space entry device arch grid ttnn_version problem gate latency_source checked_on
    checked_against baseline_source repairing state calls roofline_us bound"""
OF_A_TRIAL = """variant config status reason is_baseline ranked drop_in changes recipe pcc rel_l2
    bit_identical spread_us"""
CAVEATS = {
    "estimate": "No card was used: times are estimates, and the gates ran on an emulation.",
    "sim": "The gates ran on the simulator. Times are estimates: the simulator's clock means nothing.",
    "replay": "Times are replayed from a file. Nothing ran and no gate was checked.",
    "card": "Times are measured from traces on a card.",
}
NO_REFERENCE = "Only agreement with the baseline was checked. No reference is known, so its bits are kept."
KERNEL_WIDTH, NEEDS_WIDTH = 26, 26
MAX_WARNINGS = 6
HEIGHT = 36  # of one study's text, which leaves a screen of 40 lines room for what follows


def counted(rows: Sequence[Data], saving: str = "saving_us") -> dict[int, float]:
    """The savings that may be added, by row. A chain counts in place of its parts where it saves more.

    >>> times = ("norm", (), 2), ("qkv", (), 5), ("both", ("norm", "qkv"), 6)
    >>> counted([{"entry": entry, "covers": covers, "saving_us": us} for entry, covers, us in times])
    {0: 2, 1: 5}
    """
    timed = [{row["entry"], *row["covers"]} for row in rows]
    chosen: dict[int, float] = {}
    for at, row in sorted(enumerate(rows), key=lambda item: len(item[1]["covers"])):
        rivals = {other: us for other, us in chosen.items() if timed[at] & timed[other]}
        if row[saving] is not None and (not rivals or row[saving] > sum(rivals.values())):
            chosen = {other: us for other, us in chosen.items() if other not in rivals} | {at: row[saving]}
    return chosen


def summarise_run(run: Run) -> Data:
    """The savings are microseconds an inference, by latency source."""
    results = [report.results for report in run.reports]
    return {
        "studies": [summarise(report) for report in run.reports],
        "saving_us": _savings(results, drop_in=False),
        "drop_in_saving_us": _savings(results, drop_in=True),
        "errors": {space: str(error) for space, error in run.errors.items()},
        **picked(run, "skipped interrupted"),
    }


def summarise(report: StudyReport) -> Data:
    results = report.results
    study, trials = results.study, {trial.id: trial for trial in results.trials}
    rejected = grouped((trial for trial in results.trials if trial.rejected), lambda trial: trial.status)
    return {
        "study": study.name,
        **picked(study, OF_A_STUDY),
        "trials": len(trials),
        "valid_configs": report.valid_configs,
        "refused_configs": report.refused,
        "finals_run": study.finals_at is not None,
        "baseline": _trial(report, results.baseline),
        "best": _trial(report, results.winners.best),
        "best_drop_in": _trial(report, results.winners.drop_in),
        "by_hand": _trial(report, trials[report.by_hand_id]) if report.by_hand_id else None,
        "best_not_identical": _inexact(report),
        "variants": {
            name: {"tried": len(own), "best": _trial(report, fastest(t for t in own if t.status == "ok"))}
            for name, own in grouped(results.trials, lambda trial: trial.variant).items()
        },
        "rejections": {
            status: {"count": len(alike), "example": alike[0].reason}
            for status, alike in sorted(rejected.items(), key=lambda item: -len(item[1]))
        },
        "probes": [
            {**picked(item, "probe latency_us reason"), "trial": trials[item.trial_id].number}
            for item in results.probes
        ],
        "warnings": [*report.notes, *_drift(results)],
    }


def _trial(report: StudyReport, trial: Trial | None) -> Data | None:
    if trial is None:
        return None
    finalist = report.results.finals.get(trial.id)
    return {
        "trial": trial.number,
        **picked(trial, OF_A_TRIAL),
        **asdict(report.results.timing(trial)),
        "soaked_calls": report.soaked.get(trial.id) or (finalist.soaked_calls if finalist else 0),
        "code": as_code(trial.recipe),
        "outputs": [asdict(figures) for figures in report.figures.get(trial.id, ())],
    }


def _inexact(report: StudyReport) -> Data | None:
    """The fastest config that is accurate but has other bits."""
    results, best = report.results, report.results.winners.best
    inexact = fastest(t for t in results.trials if t.status == "not_identical" and t.ranked and t.score_us)
    if inexact is None or inexact.score_us is None or results.study.checked_against == "baseline":
        return None
    to_beat = best.score_us if best else None
    if best and results.baseline and results.baseline.score_us and (speedup := results.timing(best).speedup):
        to_beat = results.baseline.score_us / speedup  # as the finals found it, not as the search did
    return dict(_trial(report, inexact) or {}, times_faster_than_best=to_beat and to_beat / inexact.score_us)


def _savings(studies: Sequence[StudyResults], drop_in: bool) -> dict[str, float]:
    """Estimates and measurements are never added."""
    by_source: dict[str, list[Data]] = {}
    for results in studies:
        study, winner = results.study, results.winners.drop_in if drop_in else results.winners.best
        timing = results.timing(winner) if winner else None
        if timing and timing.speedup and (saved := timing.saving_us(study.calls)) is not None:
            row = {"entry": study.entry, "covers": study.setup.get("covers", ()), "saving_us": saved}
            by_source.setdefault(study.latency_source, []).append(row)
    return {source: sum(counted(rows).values()) for source, rows in by_source.items()}


def _drift(results: StudyResults) -> Iterator[str]:
    for card, rows in grouped(results.drift, lambda row: row.card).items():
        times = [row.latency_us for row in rows]
        medians = [statistics.median(times[index : index + 3]) for index in range(len(times) - 2)]
        if medians and max(medians) / min(medians) > 1 + DRIFT_WARNING:
            yield f"The baseline drifted between {min(medians):.2f} and {max(medians):.2f} us on {card}."


def run_lines(run: Data, details: bool, exported: bool) -> Iterator[str]:
    """A single study leaves out its winners' code if that takes it beyond one screen."""
    studies = run["studies"]
    for summary in studies if details or len(studies) == 1 else ():
        full, brief = list(_study(summary, in_full=True)), list(_study(summary, in_full=False))
        yield from full if details or len(full) <= max(HEIGHT, len(brief)) else brief
    if len(studies) > 1:
        yield from _table(run, exported)
        yield from () if details else _warnings(studies)
    for source, saving in run["saving_us"].items():
        drop_in = run["drop_in_saving_us"].get(source, 0)
        more = f"; {saving:,.1f} us with changes to the model" if round(saving - drop_in, 1) else ""
        if saving:
            yield from wrapped(f"Saving per inference: {drop_in:,.1f} us ({source}) from drop-ins{more}")
    if run["interrupted"]:
        yield "Interrupted. Finished trials are kept, and the same command resumes."
        yield "With --finals it searches no more, and only proves what was found."


def _table(run: Data, exported: bool) -> Iterator[str]:
    rows = [_row(summary, summary["space"] in run["errors"], exported) for summary in run["studies"]]
    unstudied = [space for space in run["errors"] if space and space not in (row[0] for row in rows)]
    rows += [[space, *"----", "see the error"] for space in unstudied]
    rows += [[space, *"----", "skipped"] for space in run["skipped"]]
    heading = ["entry", "drop-in", "best", "the best needs", "bits", "next"]
    yield CAVEATS[run["studies"][0]["device"]]
    yield from columns([[cut(name, KERNEL_WIDTH), *rest] for name, *rest in (heading, *rows)], indent="")
    yield "The same command with --details says more of each, and so does the dashboard."


def _row(summary: Data, failed: bool, exported: bool) -> list[str]:
    best = summary["best"]
    if best is None:
        return [summary["space"], *"----", "see the error" if failed else "nothing passed"]
    steps = {
        "see the error": failed,
        "repair the model": summary["repairing"],
        "run on a card": summary["device"] != "card",
        "run --finals": not summary["finals_run"],
        "nothing to do": best["is_baseline"],
        "edit the model": best["changes"],
        "exported" if exported else "export": True,
    }
    kept = "kept?" if summary["checked_on"] == "emulation" and not best["is_baseline"] else "kept"
    return [
        summary["space"],
        *map(_speedup_cell, (summary["best_drop_in"], best)),
        cut("; ".join(best["changes"]) or "nothing", NEEDS_WIDTH),
        {None: "-", False: "change", True: kept}[best["bit_identical"]],
        next(step for step, is_due in steps.items() if is_due),
    ]


def _speedup_cell(trial: Data | None) -> str:
    if trial is None or trial["is_baseline"]:
        return "none" if trial else "-"
    return f"{trial['speedup']:.2f}x" if trial["speedup"] else "no time"


def _warnings(studies: Sequence[Data]) -> Iterator[str]:
    spaces_of: dict[str, list[str]] = {}
    for summary in sorted(studies, key=lambda summary: not summary["repairing"]):
        for warning in _cautions(summary):
            spaces_of.setdefault(warning, []).append(summary["space"])
    for warning, spaces in list(spaces_of.items())[:MAX_WARNINGS]:
        yield cut(f"Warning, {', '.join(spaces)}: {warning}")
    if len(spaces_of) > MAX_WARNINGS:
        yield f"{len(spaces_of) - MAX_WARNINGS} more warnings are in the details."


def _cautions(summary: Data) -> Iterator[str]:
    if summary["repairing"] and summary["baseline"]:
        yield f"The model's own call is inaccurate: {summary['baseline']['reason']}."
    if summary["checked_against"] == "baseline":
        yield NO_REFERENCE
    yield from summary["warnings"]


def _study(summary: Data, in_full: bool) -> Iterator[str]:
    """A config is spelled once: the baseline's in full, and any other by how it differs from that."""
    baseline, best, drop_in = summary["baseline"], summary["best"], summary["best_drop_in"]
    yield from fitted(_heading(summary))
    if baseline:
        yield f"Baseline ({summary['baseline_source']}): {_time(baseline, summary)}"
        yield from _figures(baseline, summary)
    if mine := summary["by_hand"]:
        reason = f" ({mine['reason']})" if mine["reason"] else ""
        yield from wrapped(f"Your config: {mine['status']}{reason}, {_time(mine, summary)}")
        yield from _figures(mine, summary)
    yield from _tables(summary)
    if summary["gate"] == "exact" and not summary["repairing"] and summary["checked_against"] != "baseline":
        yield from fitted(_cost_of_the_bits(summary))
    yield ""
    yield from _winner("Winner", best, summary, in_full) if best else ["No config passed."]
    if drop_in and drop_in["trial"] != best["trial"]:
        yield from _winner("Best drop-in", drop_in, summary, in_full)
    yield "" if in_full else "--details and the dashboard add the winners' errors and code."


def _heading(summary: Data) -> Iterator[str]:
    chip = " ".join(filter(None, (summary["arch"], summary["grid"])))
    gate = "" if summary["device"] == "replay" else f", gate {summary['gate']}"
    yield f"{summary['space']} on {summary['device']}{chip and f' ({chip})'}{gate}: study {summary['study']}"
    yield from (f"  Warning: {warning}" for warning in _cautions(summary))
    yield f"  {CAVEATS[summary['device']]}"
    yield f"  {summary['trials']:,} trials; {summary['valid_configs']:,} valid configs."
    if summary["refused_configs"]:
        yield f"  ttnn refused {summary['refused_configs']:,} more, which cost no trial."
    if summary["repairing"]:
        ending = "Its winner is a repair that changes the bits" if summary["best"] else "It found no repair"
        yield f"  The search went on against the reference. {ending}."


def _tables(summary: Data) -> Iterator[str]:
    variants = [
        (name, f"{item['tried']} tried", _time(item["best"], summary) if item["best"] else "none passed")
        for name, item in summary["variants"].items()
    ]
    rejected = [
        (status, str(item["count"]), textwrap.shorten(f"e.g. {item['example'] or '-'}", 150))
        for status, item in summary["rejections"].items()
    ]
    probes = []
    for probe in summary["probes"]:
        what = f"trial {probe['trial']}" if probe["trial"] else "the baseline"
        time = f"{probe['latency_us']:.2f} us measured" if probe["latency_us"] else "ran; no time"
        probes.append((probe["probe"], what, probe["reason"] or time))
    titles = ("Best of each variant", "Rejected", "Probes, which explain and do not compete")
    for title, rows in zip(titles, (variants, rejected, probes), strict=True):
        yield from (title, *columns(rows)) if rows else ()


def _cost_of_the_bits(summary: Data) -> Iterator[str]:
    """What the exact gate keeps from the model."""
    trial, rejections = summary["best_not_identical"], summary["rejections"]
    if trial is None:
        yield "Giving up bit-identity: no accurate config with other bits has been timed."
    elif (gain := trial["times_faster_than_best"] or 0) < 1.005:
        yield "Giving up bit-identity would buy nothing among the configs tried."
    else:
        time = _time(trial, summary) + (", timed once" if summary["latency_source"] == "measured" else "")
        yield f"Giving up bit-identity (--gate accurate) would give {time}, {gain:.2f}x the winner's speed:"
        yield _config(trial, summary)
    rejected = sum(item["count"] for item in rejections.values())
    if "not_identical" in rejections and rejected == summary["trials"] - 1:
        yield "No config that was tried keeps the baseline's bits. --gate accurate allows the others."


def _winner(title: str, trial: Data, summary: Data, in_full: bool) -> Iterator[str]:
    if summary["latency_source"] == "measured" and not summary["finals_run"]:
        title = f"{title} so far, unconfirmed until the finals"
    yield from wrapped(f"{title}: {_time(trial, summary)}, {_speedup(trial, summary['latency_source'])}")
    if (roofline := summary["roofline_us"]) and (us := trial["latency_us"]):
        yield f"  {us / roofline:.2f}x the roofline of {roofline:.2f} us, bound by {summary['bound']}"
    if trial["is_baseline"]:  # It has been shown, and gives the model nothing to copy.
        return
    yield from _figures(trial if in_full else {**trial, "outputs": ()}, summary)
    if trial["changes"]:
        who = "By call, the table will" if trial["drop_in"] else "Not drop-in. The model must"
        yield from wrapped(f"  {who}: {'; '.join(trial['changes'])}.")
    yield from textwrap.indent(trial["code"], "    ").splitlines() if in_full else ()


def _speedup(trial: Data, source: str) -> str:
    if trial["is_baseline"]:
        return "the baseline, which nothing beat"
    if trial["speedup_low"] is None:
        return f"{source} speed-up {trial['speedup']:.2f}x" if trial["speedup"] else "no speed-up claimed"
    return "speed-up {speedup:.3f}x (99% interval {speedup_low:.3f} to {speedup_high:.3f})".format(**trial)


def _time(trial: Data, summary: Data) -> str:
    if not trial["ranked"]:
        return "ranked only among its own"
    return f"{trial['latency_us']:.2f} us {summary['latency_source']}" if trial["latency_us"] else "no time"


def _config(trial: Data, summary: Data) -> str:
    baseline, name, config = summary["baseline"], trial["variant"], trial["config"]
    if baseline and not trial["is_baseline"] and name == baseline["variant"]:
        changed = {key: config.get(key) for key in config | baseline["config"]}.items()
        name, config = "the baseline with", {k: v for k, v in changed if v != baseline["config"].get(k)}
    return " ".join([f"  trial {trial['trial']}: {name}", *(f"{k}={v}" for k, v in config.items())])


def _figures(trial: Data, summary: Data) -> Iterator[str]:
    yield from fitted([_config(trial, summary), *describe_outputs(trial["outputs"])])
    if trial["bit_identical"] is not None and not trial["is_baseline"]:
        same = "Guessed to be bit-identical" if summary["checked_on"] == "emulation" else "Bit-identical"
        yield f"  {same if trial['bit_identical'] else 'Not bit-identical'}, on {summary['checked_on']}"
    if trial["soaked_calls"]:
        yield f"  {trial['soaked_calls']:,} calls soaked"


def describe_outputs(outputs: Sequence[Data]) -> Iterator[str]:
    """Two lines for each output, with its `Figures` on the normal inputs."""
    for item in outputs:
        if item["inputs"] != "normal" or item["pcc"] is None:
            continue
        gate = " (gate {gate})" if item["gate"] else ""
        errors = "  {output}" + gate + ": PCC {pcc:.7f}, relative L2 {rel_l2:.3g}"
        bits = "    the baseline's bits"
        if item["differing"]:
            bits = "    {differing:,} of {elements:,} elements differ from the baseline"
        if item["max_abs"] is not None:
            errors += ", absolute error max {max_abs:.4g}, mean {mean_abs:.4g}"
            bits += " by up to {max_change:.4g}" if item["max_change"] else ""
            bits += "; {misrounded:,} differ from torch's rounding"
        yield from (errors.format(**item), bits.format(**item))


def after_studies(run: Run, project: Project) -> list[str]:
    """Nothing after a run that was cut short, or in which no config passed."""
    results = [report.results for report in run.reports]
    finished = [item.study for item in results if item.study.space not in run.errors and item.winners.best]
    if run.interrupted or "" in run.errors or not finished:
        return []
    first, several, db = finished[0], len(finished) > 1, shown_db(run.options.db)
    if first.device == "card":
        names = [study.space for study in finished] if several else [first.name]
        command, words = "export", [*names, "--out", str(project.table or DEFAULT_TABLE)]
    elif first.device == "replay" or several:
        command, words = "dashboard", []
    else:
        command, words = "study", list(first.command)
        words[words.index("--device") + 1] = "card"
    return _next(command, *words, db=db if db != os.environ.get("AUTOTUNE_DB", DEFAULT_DB) else None)


def after_discovery(found: Discovered, out: Path | None, device: str | None) -> Iterator[str]:
    held = [item.l1_bytes for item in found.findings if item.l1_bytes is not None]
    if any(held):
        kilobytes = math.ceil(max(held) / 1024)
        yield f"Other tensors held up to {kilobytes} KB of each core's L1. Each space reserves its own share."
    elif held:
        yield "The model held no other tensors in L1 during these calls."
    chips = {item.hw for item in found.findings if item.hw}
    if chips and out:
        yield f"{count_of(len(found.spaces), 'space')} in {out}."
        hidden = len(out.parts) == 1 and out.name in named_spaces()  # A shipped name comes before a folder.
        budget = {"trials": "4"} if device else {"time": "8h"}  # The simulator is not worth a night.
        chip = picked(chips.pop(), "arch grid") if len(chips) == 1 else {}
        yield from _next("study", str(out.absolute() if hidden else out), **budget, **chip, device=device)
    elif chips:
        yield "Add --out DIR to write their space files."


def _next(command: str, *words: str, **options: object) -> list[str]:
    return command_lines(["python", "-m", f"autotune.{command}", *words, *option_words(**options)], "Next: ")
