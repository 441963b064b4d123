"""What `check` found, on one screen."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from autotune.report.screen import WIDTH, wrapped
from autotune.store.whole_model import Check
from autotune.words import count_of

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
        yield f"Failed. {check.reason}"
    for note in check.notes:
        yield from wrapped(f"Warning: {note}")


def passed_lines(check: Check) -> Iterator[str]:
    outputs = f"{count_of(check.outputs, 'output')} ({check.elements:,} elements)"
    found = f"equal bits in {outputs}"
    if check.differing:
        found = (
            f"PCC {check.pcc:.6f} (at least {check.min_pcc:g}) and relative error {check.rel_l2:.3g} in the "
            f"worst of {outputs}"
        )
    calls = count_of(check.changed_calls, "call")
    yield from wrapped(f"Passed: {found}, with {calls} changed. It took {check.runs} runs of the model.")
    yield from _times(check)
    if check.unused:
        yield textwrap.shorten(f"Not used, and so not checked: {', '.join(check.unused)}", WIDTH)


def _times(check: Check) -> Iterator[str]:
    if time := check.time:
        yield from wrapped(
            f"Measured device time: {time.before_us:,.1f} us without, {time.after_us:,.1f} us with. "
            f"It saves {time.saving_us:,.1f} us (95% interval {time.saving_low_us:,.1f} to "
            f"{time.saving_high_us:,.1f}, from {time.pairs} interleaved pairs)."
        )
    elif check.device == "sim":
        yield "The simulator has no time, so the model was not timed."
    else:
        yield "Not timed."
    if check.predicted_us is not None:
        yield f"The kernels' {check.predicted_source} times predict {check.predicted_us:,.1f} us saved a run."
