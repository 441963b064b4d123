"""A run's summary in words: a row for each kernel, each study in detail, and the command to run next."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from autotune.defaults import DEFAULT_TABLE, db_words
from autotune.hardware import Hardware
from autotune.recipe import Data
from autotune.space.gates import Figures
from autotune.space.loader import named_spaces
from autotune.store.location import shown_db
from autotune.tuning.options import Project
from autotune.words import WIDTH, columns, command_lines, cut

if TYPE_CHECKING:
    from autotune.tuning.run import Run

CAVEATS = {
    "estimate": "No card was used: times are estimates, and the gates ran on an emulation.",
    "sim": "The gates ran on the simulator. Times are estimates: the simulator's clock means nothing.",
    "replay": "Times are replayed from a file. Nothing ran and no gate was checked.",
    "card": "Times are measured from traces on a card.",
}
NO_REFERENCE = "Only agreement with the baseline was checked. No reference is known, so its bits are kept."
KERNEL_WIDTH = 30
MAX_WARNINGS = 6


class _Row(NamedTuple):
    kernel: str
    drop_in: str = "-"
    best: str = "-"
    needs: str = "-"
    bits: str = "-"
    next: str = "-"


HEADING = _Row("kernel", "drop-in", "best", "the best needs", "bits", "next")


def run_lines(run: Data, details: bool, exported: bool = False) -> Iterator[str]:
    """One study is always shown in detail."""
    studies = run["studies"]
    if details or len(studies) == 1:
        for summary in studies:
            yield from (*study_lines(summary), "")
    if len(studies) > 1:
        yield from _table(run, exported)
        if not details:
            yield from _warnings(run)
    for source, saving in run["saving_us"].items():
        drop_in = run["drop_in_saving_us"].get(source, 0)
        more = f"; {saving:,.1f} us with changes to the model" if round(saving - drop_in, 1) else ""
        yield f"Saving per inference: {drop_in:,.1f} us ({source}) from drop-ins{more}"
    if run["interrupted"]:
        yield "Interrupted. Finished trials are kept, and the same command resumes."
        yield "With --finals it searches no more, and only proves what was found."


def _table(run: Data, exported: bool) -> Iterator[str]:
    rows = [_row(summary, summary["space"] in run["errors"], exported) for summary in run["studies"]]
    studied = {summary["space"] for summary in run["studies"]}
    rows += [_Row(space, next="see the error") for space in run["errors"] if space and space not in studied]
    rows += [_Row(space, next="use a device") for space in run["skipped"]]
    rows = [HEADING, *(row._replace(kernel=cut(row.kernel, KERNEL_WIDTH)) for row in rows)]
    # What the best needs gets the room that the other columns leave.
    room = WIDTH - max(map(len, columns([row._replace(needs="") for row in rows], indent="")))
    yield CAVEATS[run["studies"][0]["device"]]
    yield from columns([row._replace(needs=cut(row.needs, room)) for row in rows], indent="")
    yield "The same command with --details says more of each kernel, and so does the dashboard."


def _row(summary: Data, failed: bool, exported: bool) -> _Row:
    best = summary["best"]
    if best is None:
        return _Row(summary["space"], next="see the error" if failed else "nothing passed")
    return _Row(
        kernel=summary["space"],
        drop_in=_speedup_cell(summary["best_drop_in"]),
        best=_speedup_cell(best),
        needs="; ".join(best["changes"]) or "nothing",
        bits=_bits(summary, best),
        next="see the error" if failed else _next_steps(summary, best, exported),
    )


def _speedup_cell(trial: Data | None) -> str:
    if trial is None:
        return "-"
    if trial["is_baseline"]:
        return "none"
    return f"{trial['speedup']:.2f}x" if trial["speedup"] else "no time"


def _bits(summary: Data, best: Data) -> str:
    if best["bit_identical"] is None:
        return "-"
    if not best["bit_identical"]:
        return "change"
    return "kept?" if bits_are_guessed(summary, best) else "kept"


def _next_steps(summary: Data, best: Data, exported: bool) -> str:
    if summary["repairing"]:
        return "repair the model"
    if summary["device"] != "card":
        return "run on a card"
    if not summary["finals_run"]:
        return "run --finals"
    if best["is_baseline"]:
        return "nothing to do"
    if best["changes"]:
        return "edit the model"
    return "exported" if exported else "export"


def _warnings(run: Data) -> Iterator[str]:
    lines = [
        f"{summary['space']}: the model's own call is inaccurate ({summary['baseline']['reason']})"
        for summary in run["studies"]
        if summary["repairing"] and summary["baseline"]
    ]
    spaces_of: dict[str, list[str]] = {}
    for summary in run["studies"]:
        unchecked = [NO_REFERENCE] if summary["checked_against"] == "baseline" else []
        for warning in (*unchecked, *summary["warnings"]):
            spaces_of.setdefault(warning, []).append(summary["space"])
    lines += [f"{', '.join(spaces)}: {warning}" for warning, spaces in spaces_of.items()]
    yield from (cut(f"Warning, {line}") for line in lines[:MAX_WARNINGS])
    if len(lines) > MAX_WARNINGS:
        yield f"{len(lines) - MAX_WARNINGS} more warnings are in the details."


def study_lines(summary: Data) -> Iterator[str]:
    yield from _heading(summary)
    for section in _sections(summary):
        yield ""
        yield from section


def bits_are_guessed(summary: Data, trial: Data) -> bool:
    return summary["checked_on"] == "emulation" and not trial["is_baseline"]


def _heading(summary: Data) -> Iterator[str]:
    chip = " ".join(filter(None, (summary["arch"], summary["grid"])))
    gate = "" if summary["device"] == "replay" else f", gate {summary['gate']}"
    device = summary["device"] + (f" ({chip})" if chip else "")
    yield f"{summary['space']} on {device}{gate}: study {summary['study']}"
    if summary["repairing"] and summary["baseline"]:
        yield f"  The model's own call is inaccurate: {summary['baseline']['reason']}."
        ending = "Its winner is a repair that changes the bits" if summary["best"] else "It found no repair"
        yield f"  The search went on against the reference. {ending}."
    if summary["checked_against"] == "baseline":
        yield f"  {NO_REFERENCE}"
    yield f"  {CAVEATS[summary['device']]}"
    yield f"  {summary['trials']:,} trials; {summary['valid_configs']:,} valid configs."
    if summary["refused_configs"]:
        yield f"  ttnn refused {summary['refused_configs']:,} more, which cost no trial."
    yield from (f"  Warning: {warning}" for warning in summary["warnings"])


def _sections(summary: Data) -> Iterator[Iterable[str]]:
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
    if summary["gate"] == "exact" and not summary["repairing"] and summary["checked_against"] != "baseline":
        yield _cost_of_the_bits(summary)
    best, drop_in = summary["best"], summary["best_drop_in"]
    if best is None:
        yield ["No config passed."]
        return
    yield _winner("Winner", best, summary)
    if drop_in and drop_in["trial"] != best["trial"]:
        yield _winner("Best drop-in", drop_in, summary)


def _winner(title: str, trial: Data, summary: Data) -> Iterator[str]:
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
        who = "By call, the table will" if trial["drop_in"] else "Not drop-in. The model must"
        yield f"  {who}: {'; '.join(trial['changes'])}."
    if trial["code"]:
        yield from ("", textwrap.indent(trial["code"], "    "))


def _by_hand(trial: Data, baseline: Data | None, source: str) -> Iterator[str]:
    verdict = trial["status"] + (f" ({trial['reason']})" if trial["reason"] else "")
    beside = ""
    if baseline and baseline["latency_us"] and trial["latency_us"] and trial["ranked"]:
        beside = f", against the baseline's {trial['baseline_us'] or baseline['latency_us']:.2f} us"
    yield f"Your config: {verdict}, {_time(trial, source)}{beside}{_soaked(trial)}"
    yield f"  {_config(trial)}"
    yield from _outputs(trial)


def _outputs(trial: Data) -> list[str]:
    return [f"  {line}" for line in describe_outputs([Figures(**item) for item in trial["outputs"]])]


def _probes(summary: Data) -> list[str]:
    rows = []
    for probe in summary["probes"]:
        whose = "the baseline" if probe["trial"] == 0 else f"trial {probe['trial']}"
        time = f"{probe['latency_us']:.2f} us measured" if probe["latency_us"] else "ran; no time"
        rows.append((probe["probe"], whose, probe["reason"] or time))
    return columns(rows)


def _variant(best: Data | None, source: str) -> tuple[str, str]:
    if best is None:
        return "-", "none passed"
    if not best["ranked"]:
        return "ranked only among its own", _params(best)
    return _time(best, source), _params(best)


def _cost_of_the_bits(summary: Data) -> Iterator[str]:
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


def _soaked(trial: Data) -> str:
    return f", {trial['soaked_calls']:,} calls soaked" if trial["soaked_calls"] else ""


def _speedup(trial: Data, source: str) -> str:
    if trial["is_baseline"]:
        return "the baseline, which nothing beat"
    if trial["speedup"] is None:
        return "no speed-up claimed"
    if trial["speedup_low"] is None:
        return f"{source} speed-up {trial['speedup']:.2f}x"
    return "speed-up {speedup:.3f}x (99% interval {speedup_low:.3f} to {speedup_high:.3f})".format(**trial)


def _time(trial: Data, source: str) -> str:
    if trial["latency_us"] is None or not trial["ranked"]:
        return "no time"
    return f"{trial['latency_us']:.2f} us {source}"


def _config(trial: Data) -> str:
    return f"{trial['variant']} {_params(trial)}".rstrip()


def _params(trial: Data) -> str:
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
            bits += f" by up to {item.max_change:.4g}" if item.max_change else ""
            bits += f"; {item.misrounded:,} differ from torch's rounding"
        lines += [f"{name}: {errors}", f"  {bits}"]
    return lines


def after_studies(run: Run, project: Project) -> list[str]:
    """Nothing after a run that was cut short, or in which no config passed."""
    results = [report.results for report in run.reports]
    finished = [item.study for item in results if item.study.space not in run.errors and item.winners.best]
    if run.interrupted or "" in run.errors or not finished:
        return []
    first, several = finished[0], len(finished) > 1
    if first.device == "card":
        names = [study.space for study in finished] if several else [first.name]
        command, words = "export", [*names, "--out", str(project.table or DEFAULT_TABLE)]
    elif first.device == "replay" or several:
        command, words = "dashboard", []
    else:
        command, words = "study", list(first.command)
        words[words.index("--device") + 1] = "card"
    words += db_words(shown_db(run.options.db))
    return _next(command, words, WIDTH if several else math.inf)


def after_discovery(out: Path, chips: Collection[Hardware], device: str | None) -> list[str]:
    """`out` holds the spaces, which were seen on these chips.

    >>> after_discovery(Path("found"), [], "sim")
    ['Next: python -m autotune.study found --trials 4 --device sim']
    """
    mistakable = len(out.parts) == 1 and out.name in named_spaces()  # A shipped name comes before a folder.
    words = [str(out.absolute() if mistakable else out)]
    words += ["--trials", "4"] if device else ["--time", "8h"]  # The simulator is not worth a night.
    if len(chips) == 1:
        (chip,) = chips
        words += ["--arch", chip.arch, "--grid", chip.grid]
    if device:
        words += ["--device", device]
    return _next("study", words)


def _next(command: str, words: Sequence[str], width: float = math.inf) -> list[str]:
    return command_lines(["python", "-m", f"autotune.{command}", *words], "Next: ", width)
