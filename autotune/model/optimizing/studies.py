"""The studies that `optimize` runs of a model's kernels."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from autotune.errors import Interrupted
from autotune.judge.entries import Entry
from autotune.judge.records import Study
from autotune.judge.results import StudyResults
from autotune.judge.today import PastWinner
from autotune.model.checking import attempts
from autotune.model.discovering import Discovered
from autotune.space.params import Value
from autotune.space.pool import Candidate
from autotune.store.database import Database
from autotune.store.reading import read_results
from autotune.tables.exporting import ExportRequest, export_table
from autotune.tuning.options import Options
from autotune.tuning.run import Run
from autotune.tuning.tuner import DEFAULT_TRIALS
from autotune.words import show

# Under a budget the model is the judge of accuracy, and a kernel's own gates only keep out what is broken.
LOOSE_MIN_PCC, LOOSE_ERROR_FACTOR = 0.99, 50.0
LOWER_FIDELITIES = ("LoFi", "HiFi2")


class KernelStudies:
    """`request` says how their winners become entries. Each `end` is a time of `time.monotonic`."""

    def __init__(
        self, found: Discovered, options: Options, request: ExportRequest, database: Database
    ) -> None:
        self._options, self._request, self._database = options, request, database
        self.studied: dict[str, Study] = {}  # by space, as are the next two
        self.why_left: dict[str, str] = {}
        self._paths: dict[str, Path] = {}
        self._costs_us: dict[Path, float] = {}
        self._untimed: set[str] = set()
        self.errors: list[str] = []
        for finding in sorted(found.findings, key=lambda item: -item.calls):
            if not finding.file:
                continue
            # Without a time no config can win, so such a space is only gated, and only if --trials asks.
            untimed = options.device == "sim" and finding.estimate_us is None
            if untimed:
                self._untimed.add(finding.file.stem)
                self.why_left[finding.file.stem] = (
                    "the simulator has no time for it, so only a card can tune it"
                )
            if options.trials or not untimed:
                self._paths[finding.file.stem] = finding.file
                self._costs_us[finding.file] = finding.cost_us

    def search_exact(self, in_table: Sequence[Entry], end: float) -> list[Entry]:
        """The winners that keep the bits."""
        first = {entry.tuned_for: _starting_points(entry, [{}]) for entry in in_table}
        found = self._run(list(self._paths), replace(self._options, gate="exact"), end, first)
        self.studied = {results.study.space: results.study for results in found}
        return self._winners(found)

    def runners_up(self, pruned: Sequence[Entry], end: float) -> list[Entry]:
        """What the studies offer in place of these entries. On a card it has to be soaked first."""
        spaces = [entry.provenance.space for entry in pruned if self.gave(entry)]
        if self._options.device == "card":
            found = self._run(spaces, replace(self._options, gate="exact", finals=True), end, {})
        else:
            ids = [self.studied[space].id for space in spaces]
            found = self._database.read(lambda connection: [read_results(connection, id_) for id_ in ids])
        failed = {entry.setting for entry in pruned}
        return [entry for entry in self._winners(found) if entry.setting not in failed]

    def search_lower(self, proven: Sequence[Entry], min_pcc: float, end: float) -> list[StudyResults]:
        """Each search goes on from its proven config at the lower fidelities."""
        trials = self._options.trials
        if not trials and not self._options.time:
            trials = DEFAULT_TRIALS.get(self._options.device)
        options = replace(
            self._options,
            gate="accurate",
            min_pcc=min(min_pcc, LOOSE_MIN_PCC),
            error_factor=LOOSE_ERROR_FACTOR,
            for_budget=True,
            trials=2 * trials if trials else None,
        )
        lower = [{"math_fidelity": fidelity} for fidelity in LOWER_FIDELITIES]
        first = {entry.tuned_for: _starting_points(entry, lower) for entry in proven}
        found = self._run(self.timed_spaces, options, end, first)
        return [attempts.forgiving(self._database, results) for results in found]

    @property
    def timed_spaces(self) -> list[str]:
        return [space for space in self.studied if space not in self._untimed]

    def gave(self, entry: Entry) -> bool:
        study = self.studied.get(entry.provenance.space)
        return study is not None and entry.same_problem(study)

    def _run(
        self, spaces: Sequence[str], options: Options, end: float, first: Mapping[str, Sequence[PastWinner]]
    ) -> list[StudyResults]:
        seconds = end - time.monotonic()
        if not spaces or seconds <= 0:
            return []
        show(f"Studying up to {len(spaces)} of its kernels, with the gate {options.gate}.", err=True)
        options = replace(options, time=seconds if seconds < math.inf else None)
        paths = [self._paths[space] for space in spaces]
        run = Run(options, paths, in_table=first, costs_us=self._costs_us, punctual=True)
        run.execute()
        if run.interrupted:
            raise Interrupted
        if "" in run.errors:  # The card, the disk or the database is gone.
            raise run.errors[""]
        for space, error in run.errors.items():
            self.why_left[space] = f"its study failed: {error}"
            self.errors.append(f"{space}: {error}")
        return [report.results for report in run.reports if report.results.study.space not in run.errors]

    def _winners(self, found: Sequence[StudyResults]) -> list[Entry]:
        entries = []
        for results in found:
            exported = export_table([results.study.name], self._request, own=results)
            if exported.refusals:
                self.why_left.setdefault(results.study.space, exported.refusals[0])
            if exported.changes:
                entries.append(exported.changes[0].after)
        return entries


def _starting_points(entry: Entry, changes: Sequence[Mapping[str, Value]]) -> list[PastWinner]:
    """Its drop-in with each of these changes. A study drops those that its space does not allow."""
    choice = entry.drop_in
    if choice is None:
        return []
    return [
        PastWinner(Candidate(choice.variant, {**choice.config, **change}), choice.unlisted)
        for change in changes
    ]
