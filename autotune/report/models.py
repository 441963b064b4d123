"""What `check` and `optimize` print."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from autotune.judge.records import grouped
from autotune.model.knobs.study import TunedKnobs
from autotune.model.optimizing.optimizer import ChangedEntry, Optimized, Stage
from autotune.model.optimizing.studies import SHARE
from autotune.model.substitution import cells
from autotune.report.exported import importing
from autotune.store.whole_model import Check
from autotune.words import WIDTH, columns, command_lines, count_of, cut, fitted, wrapped

MOST_CHANGED, MOST_REASONS = 10, 5
NAME_WIDTH = 42
BYPASSED = "These calls run untuned, unless the model calls the table's install() first:"
FAULTS = {
    "differs": "changes the outputs",
    "l1_clash": "does not fit in L1 beside the model's tensors",
    "refused": "cannot run",
    "hang": "hangs the model",
    "crash": "crashes the model",
    "slower": "makes the model slower",
}
_item = partial(textwrap.wrap, width=WIDTH, initial_indent="  ", subsequent_indent="    ")


def check_lines(check: Check) -> Iterator[str]:
    for culprit in check.culprits:
        who = " with ".join(culprit.entries) + ", only together," * (len(culprit.entries) > 1)
        first, *output = f"Guilty: {who} {FAULTS[culprit.fault]}: {culprit.reason}".splitlines()
        yield from (*wrapped(first), *output)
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
    yield from _calls(BYPASSED, check.bypassed)
    yield from _calls("Tunable calls that no entry served:", check.missed)
    yield from fitted(f"Warning: {note}" for note in check.notes)


def passed_lines(check: Check) -> Iterator[str]:
    outputs = f"{count_of(check.outputs, 'output')} ({check.elements:,} elements)"
    found = f"equal bits in {outputs}"
    if check.gate == "command":
        found = f"the command's own test, with other bits in {check.differing:,} elements of {outputs}"
    elif check.differing:
        pcc = f"PCC {check.pcc:.6f} (at least {check.min_pcc:g})"
        found = f"{pcc} and relative error {check.rel_l2:.3g} in the worst of {outputs}"
    calls = count_of(check.changed_calls, "call")
    yield from wrapped(f"Passed: {found}, with {calls} changed. It took {check.runs} runs of the model.")
    yield from _times(check)
    if check.unused:
        yield textwrap.shorten(f"Not used, and so not checked: {', '.join(check.unused)}", WIDTH)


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
    yield f"Wrote {done.table}." + " It changes no call of the model." * (not changed)
    if changed:
        heading = ["Changed", "calls", "config", "speed-up", f"saves, us {check.predicted_source or ''}"]
        yield ""
        yield from columns([[*heading, "bits"], *map(_row, changed[:MOST_CHANGED])], indent="")
    if len(changed) > MOST_CHANGED:
        yield f"and {len(changed) - MOST_CHANGED} more"
    yield from _stages(done.stages)
    yield ""
    for section in (_knobs, _refused, _left, _advice):
        if lines := list(section(done)):
            yield from (*lines, "")
    if names := ", ".join(dict.fromkeys(check.pruned)):
        yield from wrapped(f"Failed in the model, and pruned: a config of {names}.")
    yield from passed_lines(check)
    if check.min_pcc is not None:
        yield from wrapped(
            f"As a margin for other inputs, at most {SHARE:.0%} of the allowed error is spent. That rests on "
            f"{count_of(check.outputs, 'output')}; a command that runs more inputs gives more certainty."
        )
    yield from (textwrap.shorten(f"Warning: {note}", WIDTH) for note in check.notes[:MOST_REASONS])
    yield from _calls(BYPASSED, check.bypassed)
    if changed and not done.installed:
        module, imports = importing(done.table)
        yield ""
        yield "In the model, before its own imports:"
        yield from (f"    {line}" for line in (*imports, f"{module}.install()"))
        yield "Or leave it as it is:"
        apply = ["autotune", "apply", str(done.table), *["--device", "sim"] * (check.device == "sim")]
        yield from command_lines([*apply, "--", *shlex.split(check.command)])


def optimized_data(done: Optimized) -> dict[str, object]:
    changed = [
        {"name": item.entry.name, "calls": item.calls, "saving_us": item.saving_us, **choice.as_data()}
        for item in done.changed
        if (choice := item.entry.drop_in)
    ]
    return {
        "table": str(done.table),
        "check": done.check.as_data(),
        "changed": changed,
        "left": [asdict(op) for op in done.left],
        "errors": done.errors,
        "refused": [asdict(item) for item in done.refused],
        "stages": [asdict(stage) for stage in done.stages],
        "l1": done.l1,
        "advice": [asdict(item) for item in done.advice],
        "knobs": _knob_rows(done.knobs, done.changed) if done.knobs else [],
    }


def _stages(stages: Sequence[Stage]) -> Iterator[str]:
    gains = [f"{item.stage} {_us(item.saving_us, item.measured)}" for item in stages if item.saving_us]
    if len(gains) > 1:
        yield from wrapped(f"Saved by stage: {', '.join(gains)}.")
    for item in stages:
        if item.stage == "placement":
            yield cut(f"Placement: {item.text.splitlines()[0]}.")


def _us(time: float, measured: bool) -> str:
    return f"{time:,.1f} us {'measured' if measured else 'estimated'}"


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


def _knobs(done: Optimized) -> Iterator[str]:
    if not done.knobs:
        return
    results, rows = done.knobs.results, _knob_rows(done.knobs, done.changed)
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
    for name in done.knobs.idle:
        yield from wrapped(f"Warning: {name} changes nothing. The model's calls and outputs stay the same.")


def _section(heading: str, items: Sequence[list[str]]) -> Iterator[str]:
    """The lines of the first few items, if there are any."""
    if items:
        yield heading
        yield from (line for item in items[:MOST_REASONS] for line in item)
    if len(items) > MOST_REASONS:
        yield "  --json has the rest."


def _refused(done: Optimized) -> Iterator[str]:
    items = []
    for item in done.refused:
        reason = _item(item.reason.splitlines()[0], initial_indent="    ", max_lines=2)
        items.append([cut(f"  {item.name}, {item.speedup:.2f}x: {item.config}"), *reason])
    yield from _section("Faster, but refused:", items)
    if items and done.check.gate == "accurate":
        yield "  Where PCC says little, as of indices or boxes, --gate command asks your own test."


def _advice(done: Optimized) -> Iterator[str]:
    lines = [f"{_us(item.at_stake_us, item.measured)}: {item.site}: {item.text}" for item in done.advice]
    items = [_item(line, break_on_hyphens=False) for line in lines]
    return _section("What only an edit can gain, with the time at stake in a run:", items)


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


def _left(done: Optimized) -> Iterator[str]:
    items, tunable_first = [], sorted(done.left, key=lambda op: op.space is None)
    for reason, ops in grouped(tunable_first, lambda op: op.reason).items():
        names = dict.fromkeys(op.space or op.label for op in ops)
        listed = textwrap.shorten(", ".join(names), WIDTH // 2, placeholder=f" ... ({len(names)} in all)")
        items.append(_item(f"{listed}: {reason}", max_lines=2))
    return _section("Left as they are:", items)
