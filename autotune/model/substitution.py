"""The hook of `apply`: puts a table's drop-in configs into the calls that they were tuned for."""

from __future__ import annotations

import contextlib
import json
import sys
import tempfile
import threading
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autotune.device.failures import gist
from autotune.judge.entries import functions_of
from autotune.lookup import call_with, chip_of, release_of, signature_of
from autotune.model.applied import Applied
from autotune.model.intercept import Observer, TtnnFunction
from autotune.model.journal import Journal
from autotune.model.matching import Match, Matcher
from autotune.ops.registry import shipped
from autotune.recipe import build

ENTRIES = "entries.json"


def start(ttnn: Any, folder: str, dry_run: bool) -> contextlib.ExitStack:
    journal = Journal(Path(folder))
    journal.begin()
    substitute = Substitute(Observer(ttnn), journal, dry_run)
    known = [name for op in shipped() for name in op.functions]
    return substitute.observer.intercept(substitute, [*known, *functions_of(substitute.matcher.entries)])


@contextlib.contextmanager
def prepared(table: str | Path, dry_run: bool) -> Iterator[tuple[Journal, Applied]]:
    """A journal with the table's entries beside it, and an outcome that is filled in at the end."""
    from autotune.tables.file import Table  # The model's processes have no use for the database's libraries.

    outcome = Applied(table, Table.read(Path(table)).entries, dry_run)
    with tempfile.TemporaryDirectory(prefix="autotune-", ignore_cleanup_errors=True) as folder:
        journal = Journal(Path(folder))
        (journal.folder / ENTRIES).write_text(json.dumps(outcome.entries))
        try:
            yield journal, outcome
        finally:
            outcome.read(journal)


@contextlib.contextmanager
def applied(table: str | Path, *, dry_run: bool = False, quiet: bool = False) -> Iterator[Applied]:
    """Within the block, the ttnn calls that match an exported table run its drop-in configs.

        with autotune.applied("tuned_configs.py") as outcome:
            result = model(x)
        assert outcome.changed_calls

    The outcome is filled in when the block ends, and printed to standard error unless `quiet`. With
    `dry_run` the calls are matched and not changed.
    """
    import ttnn

    with prepared(table, dry_run) as (journal, outcome), start(ttnn, str(journal.folder), dry_run):
        yield outcome
    if not quiet:
        print(outcome, file=sys.stderr)


@dataclass
class _Decision:
    verdict: Match
    keywords: dict[str, Any] = field(default_factory=dict)
    keys: dict[tuple[str, int], str] = field(default_factory=dict)  # in the journal, by call site


class Substitute:
    def __init__(self, observer: Observer, journal: Journal, dry_run: bool) -> None:
        self.observer, self._journal, self._dry_run = observer, journal, dry_run
        self._release = release_of(observer.ttnn)
        self.matcher = Matcher(json.loads((journal.folder / ENTRIES).read_text()), self._release)
        self._decisions: dict[Hashable, _Decision] = {}
        self.serving = threading.local()  # `entry` is the number of the one that changes the call in hand

    def __call__(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        arguments = self.observer.named(name, args, kwargs)
        try:
            seen = name, signature_of(arguments)
            if seen not in self._decisions:
                self._decisions[seen] = self._decide(name, arguments)
        except Exception:
            # Arguments that cannot be read match nothing, and ttnn says what is wrong with them.
            return function(*args, **kwargs)
        decision, refusal = self._decisions[seen], None
        self.serving.entry = decision.verdict.entry if decision.keywords else None
        if decision.keywords and not self._dry_run:
            try:
                result = call_with(function, self.observer.positional(name), args, kwargs, decision.keywords)
            except RuntimeError as error:  # A config that fits alone may not fit beside the model's tensors.
                refusal = gist(error)
            else:
                self._count(decision)
                return result
        result = function(*args, **kwargs)
        if refusal:
            decision = self._decisions[seen] = _Decision(decision.verdict.failed(refusal))
        self._count(decision)
        return result

    def _decide(self, name: str, arguments: dict[str, Any]) -> _Decision:
        verdict, patch = self.matcher.match(self.observer.call(name, arguments), chip_of(arguments))
        try:
            return _Decision(verdict, {keyword: build(recipe) for keyword, recipe in patch.items()})
        except Exception as error:
            return _Decision(verdict.failed(f"this ttnn cannot build the config: {gist(error)}"))

    def _count(self, decision: _Decision) -> None:
        site = self.observer.site()
        if site not in decision.keys:
            facts = {"verdict": decision.verdict, "site": site, "ttnn": self._release}
            decision.keys[site] = self._journal.define(facts)
        self._journal.count(decision.keys[site])
