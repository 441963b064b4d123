"""What `check` and `optimize` print."""

from __future__ import annotations

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from autotune.model.graph.advice import Advice
from autotune.model.knobs.study import TunedKnobs
from autotune.model.optimizing.optimizer import ChangedEntry, Optimized, Stage
from autotune.model.optimizing.studies import SHARE, Refused
from autotune.model.substitution import cells
from autotune.report.exported import install_lines
from autotune.store.whole_model import Check, ModelOp
from autotune.words import WIDTH, columns, command_lines, count_of, cut, wrapped

MOST_CHANGED, MOST_REASONS = 10, 5
NAME_WIDTH = 42
FAULTS = {
    "differs": "changes the outputs",
    "l1_clash": "does not fit in L1 beside the model's tensors",
    "refused": "cannot run",
    "hang": "hangs the model",
    "crash": "crashes the model",
    "slower": "makes the model slower",
}


def check_lines(check: Check) -> Iterator[str]:
    for culprit in check.culprits:
        who = " with ".join(culprit.entries)
        if len(culprit.entries) > 1:
            who += ", only together,"
        first, *output = culprit.reason.splitlines()
        yield from wrapped(f"Guilty: {who} {FAULTS[culprit.fault]}: {first}")
        yield from output
    if check.pruned:
        yield from wrapped(f"Pruned from {check.table}: {', '.join(check.pruned)}.")
    if check.passed:
        yield from passed_lines(check)
    elif check.verdict in FAULTS:
        yield f"Failed, after {check.runs} runs of the model. --prune takes the guilty entries out."
        if check.time:
            yield from _times(check)
    else:
        first, *output = f"Failed. {check.reason}".splitlines()
        yield from (*wrapped(first), *output)
    yield from _bypassed(check)
    yield from _calls("Tunable calls that no entry served:", check.missed)
    for note in check.notes:
        yield from wrapped(f"Warning: {note}")


def passed_lines(check: Check) -> Iterator[str]:
    outputs = f"{count_of(check.outputs, 'output')} ({check.elements:,} elements)"
    found = f"equal bits in {outputs}"
    if check.gate == "command":
        found = f"the command's own test, with other bits in {check.differing:,} elements of {outputs}"
    elif check.differing:
        found = (
            f"PCC {check.pcc:.6f} (at least {check.min_pcc:g}) and relative error {check.rel_l2:.3g} in the "
            f"worst of {outputs}"
        )
    calls = count_of(check.changed_calls, "call")
    yield from wrapped(f"Passed: {found}, with {calls} changed. It took {check.runs} runs of the model.")
    yield from _times(check)
    if check.unused:
        yield textwrap.shorten(f"Not used, and so not checked: {', '.join(check.unused)}", WIDTH)


def _bypassed(check: Check) -> Iterator[str]:
    return _calls(
        "These calls run untuned, unless the model calls the table's install() first:", check.bypassed
    )


def _calls(heading: str, rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    ordered = sorted(rows, key=lambda row: -row["calls"])
    if rows:
        yield heading
        yield from columns([cells(row) for row in ordered[:MOST_CHANGED]])
    if len(rows) > MOST_CHANGED:
        yield f"  and {len(rows) - MOST_CHANGED} more; --json has them all."


def _times(check: Check) -> Iterator[str]:
    if time := check.time:
        yield from wrapped(
            f"Measured device time: {time.before_us:,.1f} us without, {time.after_us:,.1f} us with. "
            f"It saves {time.saving_us:,.1f} us (95% interval {time.saving_low_us:,.1f} to "
            f"{time.saving_high_us:,.1f}, from {time.pairs} interleaved pairs)."
        )
    else:
        yield "The simulator has no time to measure." if check.device == "sim" else "Not timed."
    if check.predicted_us is not None:
        yield f"The entries' {check.predicted_source} times predict {check.predicted_us:,.1f} us saved a run."


def optimized_lines(done: Optimized) -> Iterator[str]:
    check, changed = done.check, sorted(done.changed, key=lambda item: -(item.saving_us or 0))
    if changed:
        yield f"Wrote {done.table}."
        yield ""
        yield from _changed(changed, check.predicted_source)
    else:
        yield f"Wrote {done.table}. It changes no call of the model."
    yield from _stages(done.stages)
    yield ""
    if done.knobs:
        yield from _knobs(done.knobs, done.changed)
        yield ""
    if done.refused:
        yield from _refused(done.refused, check)
        yield ""
    if done.left:
        yield from _left(done.left)
        yield ""
    if done.advice:
        yield from _advice(done.advice)
        yield ""
    if check.pruned:
        names = ", ".join(dict.fromkeys(check.pruned))
        yield from wrapped(f"Failed in the model, and pruned: a config of {names}.")
    yield from passed_lines(check)
    if check.min_pcc is not None:
        yield from wrapped(
            f"As a margin for other inputs, at most {SHARE:.0%} of the allowed error is spent. That rests on "
            f"{count_of(check.outputs, 'output')}; a command that runs more inputs gives more certainty."
        )
    for note in check.notes[:MOST_REASONS]:
        yield textwrap.shorten(f"Warning: {note}", WIDTH)
    yield from _bypassed(check)
    if changed and not done.installed:
        yield ""
        yield "In the model, before its own imports:"
        yield from (f"    {line}" for line in install_lines(done.table))
        yield "Or leave it as it is:"
        device = ["--device", "sim"] if check.device == "sim" else []
        yield from command_lines(
            ["autotune", "apply", str(done.table), *device, "--", *shlex.split(check.command)]
        )


def optimized_data(done: Optimized) -> dict[str, object]:
    changed = [
        {"name": item.entry.name, "calls": item.calls, "saving_us": item.saving_us, **choice.as_data()}
        for item in done.changed
        if (choice := item.entry.drop_in)
    ]
    left = [asdict(op) for op in done.left]
    parts: dict[str, object] = {
        "check": done.check.as_data(),
        "changed": changed,
        "left": left,
        "errors": done.errors,
    }
    parts["refused"] = [asdict(item) for item in done.refused]
    parts["stages"], parts["l1"] = [asdict(stage) for stage in done.stages], done.l1
    parts["advice"] = [asdict(item) for item in done.advice]
    parts["knobs"] = _knob_rows(done.knobs, done.changed) if done.knobs else []
    return {"table": str(done.table), **parts}


def _stages(stages: Sequence[Stage]) -> Iterator[str]:
    gains = [
        f"{item.stage} {item.saving_us:,.1f} us {'measured' if item.measured else 'estimated'}"
        for item in stages
        if item.saving_us
    ]
    if len(gains) > 1:
        yield from wrapped(f"Saved by stage: {', '.join(gains)}.")
    yield from (
        cut(f"Placement: {item.text.splitlines()[0]}.") for item in stages if item.stage == "placement"
    )


def _knob_rows(tuned: TunedKnobs, changed: Sequence[ChangedEntry]) -> list[dict[str, object]]:
    configs = (item.entry.drop_in.config for item in changed if item.entry.constants and item.entry.drop_in)
    values = next(configs, {})
    return [
        {
            "name": knob.name,
            "own": knob.own,
            "value": values.get(knob.name, knob.own),
            "place": knob.place,
            "changes_nothing": knob.name in tuned.idle,
        }
        for knob in tuned.knobs
    ]


def _knobs(tuned: TunedKnobs, changed: Sequence[ChangedEntry]) -> Iterator[str]:
    results, rows = tuned.results, _knob_rows(tuned, changed)
    counts = Counter(trial.status for trial in results.trials)
    yield f"Knobs, in {results.study.name}: {', '.join(f'{n} {status}' for status, n in counts.items())}."
    edits = [row for row in rows if row["value"] != row["own"]]
    timing = results.timing(results.winners.best) if results.winners.best else None
    if not results.study.measured:
        yield "  The simulator has no time, so they were only gated. A card can choose among them."
    elif not edits:
        yield "  No other values were both sound and faster beyond doubt."
    elif timing and timing.speedup_low:
        interval = f"{timing.speedup_low:.3f} to {timing.speedup_high:.3f}"
        yield f"  The winner makes the model {timing.speedup:.3f}x as fast (99% interval {interval})."
    if edits:
        yield "  The table sets them. To edit the model instead:"
    for row in edits:
        name, value, own = str(row["name"]).partition(":")[2], row["value"], row["own"]
        if row["place"]:
            yield f"    {row['place']}: {name} = {value!r}  # was {own!r}"
        else:
            yield f"    export {name}={shlex.quote(str(value))}"
    for name in tuned.idle:
        yield from wrapped(
            f"Warning: {name} changes nothing. The model's ttnn calls and outputs stay the same."
        )


def _refused(refused: Sequence[Refused], check: Check) -> Iterator[str]:
    yield "Faster, but refused:"
    for item in refused[:MOST_REASONS]:
        yield cut(f"  {item.name}, {item.speedup:.2f}x: {item.config}")
        reason = item.reason.splitlines()[0]
        yield from textwrap.wrap(reason, WIDTH, initial_indent="    ", subsequent_indent="    ", max_lines=2)
    if len(refused) > MOST_REASONS:
        yield "  --json has the rest."
    if check.gate == "accurate":
        yield "  Where PCC says little, as of indices or boxes, --gate command asks your own test."


def _advice(advice: Sequence[Advice]) -> Iterator[str]:
    yield "What only an edit can gain, with the time at stake in a run:"
    for item in advice[:MOST_REASONS]:
        stake = f"{item.at_stake_us:,.1f} us {'measured' if item.measured else 'estimated'}"
        line = f"{stake}: {item.site}: {item.text}"
        yield from textwrap.wrap(
            line, WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
        )
    if len(advice) > MOST_REASONS:
        yield "  --json has the rest."


def _changed(changed: Sequence[ChangedEntry], source: str | None) -> Iterator[str]:
    heading = ["Changed", "calls", "config", "speed-up", f"saves, us {source or ''}", "bits"]
    yield from columns([heading, *map(_row, changed[:MOST_CHANGED])], indent="")
    if len(changed) > MOST_CHANGED:
        yield f"and {len(changed) - MOST_CHANGED} more"


def _row(item: ChangedEntry) -> list[str]:
    choice = item.entry.drop_in
    assert choice is not None
    precision = f" {choice.config.get('math_fidelity', '')}" if choice.rewrite.other_precision else ""
    return [
        item.entry.name[:NAME_WIDTH],
        f"{item.calls:,}" if item.calls else "-",
        " ".join([choice.variant + precision, *choice.rewrite.narrowed.values()]),
        f"{item.entry.gain:.2f}x" if item.entry.gain else "-",
        "-" if item.saving_us is None else f"{item.saving_us:,.1f}",
        "kept" if choice.bit_identical else "changed",
    ]


def _left(ops: Sequence[ModelOp]) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for op in sorted(ops, key=lambda op: op.space is None):
        by_reason.setdefault(str(op.reason), []).append(op.space or op.label)
    yield "Left as they are:"
    for reason in list(by_reason)[:MOST_REASONS]:
        names = dict.fromkeys(by_reason[reason])
        listed = textwrap.shorten(", ".join(names), WIDTH // 2, placeholder=f" ... ({len(names)} in all)")
        yield from textwrap.wrap(
            f"{listed}: {reason}", WIDTH, initial_indent="  ", subsequent_indent="    ", max_lines=2
        )
    if len(by_reason) > MOST_REASONS:
        yield "  --json has the rest."
