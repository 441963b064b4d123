"""Gives a model's ttnn calls their entries, for a table's `install` and `tuned`, `apply` and `check` alike.

Each exported table holds a copy, so it imports only the standard library and the table's other modules.
"""

import contextlib
import functools
import importlib.metadata
import shlex
import sys
import threading
import types
import warnings

from autotune.lookup import Lookup, chip_of, describe, device_of, is_tensor, key_of, signature_of
from autotune.placed import Placements, in_dram, placement_of
from autotune.rewriter import UPLOADS, narrowed, narrowings, rewriter, writing_to

MOST_DECISIONS = 20_000  # that are remembered, since an argument may differ in every call


class Decision:
    """What becomes of equal calls.

    run: `run(function, args, kwargs)` makes one with its entry's rewrite.
    place: likewise with the keywords of the `rule` that its `placement`, another entry, has for it.
    """

    entry = run = refusal = placement = rule = place = None


class Server:
    """Serves the entries that count on this ttnn. `functions` are those that `install` stands around.

    positional: the names of the leading arguments, for each function whose calls are looked up.
    """

    def __init__(self, ttnn, entries, log_misses=False, table="The table"):
        self.ttnn, self.shared, self.release = ttnn, shared_state(ttnn), release_of(ttnn)
        counting = [entry for entry in entries if counts_on(entry["releases"], self.release)]
        self.lookup, self.weights = Lookup(counting), narrowings(counting)
        self.placements = Placements(ttnn, counting, table)
        self.positional = {**self.placements.positional, **self.lookup.positional}
        self._operations = ttnn.decorators.REGISTERED_OPERATIONS if self.placements.positional else []
        self.functions = [*self.positional, *native_names(self._operations)]
        self.stands_by_for = self.shared.hooks
        self._log_misses, self._decisions, self._refusals, self._narrow = log_misses, {}, {}, set()

    def install(self):
        """Serve every call, until the result is closed."""
        undo = contextlib.ExitStack()
        for operation in self._operations:
            _patch_operation(operation, self.placements.explaining, undo)
        for name in dict.fromkeys(self.functions):
            patch_function(self.ttnn, name, functools.partial(self.handle, name), undo)
        for name in (*UPLOADS, "dump_tensor") if self.weights else ():
            patch_function(self.ttnn, name, self.upload if name in UPLOADS else self._dump, undo)
        return undo

    def upload(self, function, args, kwargs):
        """A weight is narrowed as it reaches the device. The wide one is freed with its last reference."""
        tensor = function(*args, **kwargs)
        return tensor if self.shared.hooks else self.narrow(tensor, args, kwargs)[0]

    def narrow(self, tensor, args, kwargs):
        """What an upload has returned, as the model gets it, and the entry that has narrowed it, if any."""
        # What was on the device already may be a result.
        if is_tensor(tensor) and device_of({**dict(enumerate(args)), **kwargs, "device": None}) is None:
            seen = describe(tensor), chip_of({"tensor": tensor})
            for entry, uploaded, dtype in self.weights:
                if seen == (uploaded, (entry["provenance"]["arch"], entry["grid"])):
                    tensor = narrowed(self.ttnn, tensor, dtype, kwargs)
                    self._narrow.add((*tensor.shape, tensor.dtype.name))
                    return tensor, entry
        return tensor, None

    def _dump(self, function, args, kwargs):
        """The model's own cache would keep a weight narrow, even once the table is gone."""
        tensors = filter(is_tensor, (*args, *kwargs.values()))
        if any((*tensor.shape, tensor.dtype.name) in self._narrow for tensor in tensors):
            raise RuntimeError("The table has narrowed this weight. To save it, run once without install().")
        return function(*args, **kwargs)

    def tuned(self, function):
        name = getattr(function, "python_fully_qualified_name", "").removeprefix("ttnn.")

        def call(*args, **kwargs):
            return self.handle(name, function, args, kwargs)

        call.__name__, call.__doc__, call.__wrapped__ = name, function.__doc__, function
        return call if name else function

    def handle(self, name, function, args, kwargs):
        if self.stands_by_for:
            return function(*args, **kwargs)
        decision = self.decision(name, args, kwargs)
        if decision.rule or self.rewriting() or not self.placements.holds([args, *kwargs.values()]):
            return self.serve(name, decision, function, args, kwargs)

        def call(args, kwargs):
            self.shared.thread.rewriting = False
            return self.serve(name, self.decision(name, args, kwargs), function, args, kwargs)

        try:
            self.shared.thread.rewriting = True  # The copies are calls of ours.
            return self.placements.call_without_a_rule(name, call, args, kwargs)
        finally:
            self.shared.thread.rewriting = False

    def rewriting(self):
        """A rewrite's own calls run as they were proved."""
        return getattr(self.shared.thread, "rewriting", False)

    def decision(self, name, args, kwargs):
        if self.rewriting() or name not in self.positional:
            return Decision()
        arguments = named(self.positional[name], args, kwargs)
        try:
            seen = name, signature_of(arguments)
            if (decision := self._decisions.get(seen)) is None:
                if len(self._decisions) >= MOST_DECISIONS:
                    self._decisions.clear()
                decision = self.decide(name, key_of(name, arguments), chip_of(arguments))
                self._decisions[seen] = decision
        except Exception:  # Arguments that cannot be read match nothing. ttnn says what is wrong with them.
            return Decision()
        return decision

    def decide(self, name, key, chip, guessing=False):
        """A placed call gets the entry that it would get without the placement."""
        decision, keywords = Decision(), {}
        decision.placement, decision.rule = self.placements.find(key, chip)
        if decision.rule:
            key, keywords = in_dram(key), decision.rule["keywords"]
            decision.place = rewriter(self.ttnn, {"keywords": keywords}, self.positional[name])
        entry = decision.entry = self.lookup.find(key, chip, guessing)
        if entry is None:
            if self._log_misses and name in self.lookup.patterns:
                miss = self.lookup.miss(key, chip)
                print(f"No entry serves a call of ttnn.{name}: {miss}", file=sys.stderr)
            return decision
        decision.refusal = self._refusals.get(id(entry))
        try:
            if decision.refusal is None and (rewrite := entry["drop_in"]["rewrite"]).get("keywords"):
                rewrite = writing_to(keywords.get("memory_config"), rewrite)
                decision.run = rewriter(self.ttnn, rewrite, self.positional[name])
        except Exception as error:
            self.refuse(decision, error)
        return decision

    def serve(self, name, decision, function, args, kwargs):
        if decision.rule is None:
            return self._rewrite(decision, function, args, kwargs)
        result = decision.place(
            lambda *args, **kwargs: self._rewrite(decision, function, args, kwargs), args, kwargs
        )
        self.placements.note(result if decision.rule["placed"] else None)
        return result

    def _rewrite(self, decision, function, args, kwargs):
        if (run := decision.run) is None:
            return function(*args, **kwargs)
        try:
            self.shared.thread.rewriting = True
            return run(function, args, kwargs)
        except Exception as error:  # A config that fits alone may not fit beside the model's tensors.
            refusal = error.with_traceback(None)  # Its frames would keep tensors in L1.
        finally:
            self.shared.thread.rewriting = False
        result = function(*args, **kwargs)  # If this fails too, the entry is not at fault.
        self.refuse(decision, refusal)
        return result

    def refuse(self, decision, error):
        """Calls that have run with the entry keep it, since a trace can capture only what has run before."""
        decision.run, decision.refusal = None, error
        is_the_first = self._refusals.setdefault(id(decision.entry), error) is error
        if is_the_first and not self.shared.hooks:  # A hook reports it in its own way.
            name, reason = decision.entry["name"], str(error).partition("backtrace")[0]
            text = f"ttnn refused the config of {name}, so the model's own call runs: {reason}"
            warnings.warn(" ".join(text.split()), stacklevel=1)


def unabridged(
    name, grid, releases, provenance, fp32_acc=None, patterns=(), drop_in=None, kernel=None, baseline=()
):
    """An entry as a table lists it, with all that the listing leaves out or says only once.

    patterns: those after the first hold only what differs from it.
    drop_in: its `recipe_keywords` are the parts of its recipe that are keywords of its rewrite.
    baseline: which of the winners it is, if any.
    """
    first = {"positional": [], "loose": False, "guessed": [], **patterns[0]} if patterns else {}
    patterns = [
        {**first, **item, "arguments": {**first["arguments"], **item["arguments"]}} for item in patterns
    ]
    if drop_in:
        keywords = drop_in["rewrite"].get("keywords", {})
        parts = {part: keywords[keyword] for part, keyword in drop_in.get("recipe_keywords", {}).items()}
        recipe = {**drop_in.get("recipe", {}), **parts} or {"keywords": keywords}
        drop_in = {"changes": [], **drop_in, "recipe": recipe}
    winners = {"drop_in": drop_in, "kernel": kernel}
    unknown = {"variant": "", "config": {}, "recipe": {}}
    baseline = winners[baseline] if isinstance(baseline, str) else dict(unknown, **dict(baseline))
    found = {"name": name, "grid": grid, "fp32_acc": fp32_acc, "releases": releases, "patterns": patterns}
    provenance = {"arch": None, "baseline_source": None, **provenance}
    return {**found, **winners, "baseline": baseline, "provenance": provenance}


def shared_state(ttnn):
    """What the copies of this code in one process know of each other.

    hooks: those of `discover`, `apply` and `check`. They must see the model's own calls, so tables stand by.
    installed: the servers of the tables whose `install` is in force.
    used: whether the model has called any table's `install` or `tuned`.
    thread: its `rewriting` is true while a rewrite runs.
    """
    state = types.SimpleNamespace(hooks=[], installed=[], used=False, thread=threading.local())
    return vars(ttnn).setdefault("_autotune", state)


def named(positional, args, kwargs):
    """All the arguments by name. Those that have none are numbered."""
    if len(args) > len(positional):
        positional = [*positional, *(f"argument {number + 1}" for number in range(len(args)))]
    return dict(zip(positional, args, strict=False), **kwargs) if args else kwargs


def native_names(operations):
    """Those that are written in Python do their work through the native ones."""
    native = (item for item in operations if item.is_cpp_operation)
    return [item.python_fully_qualified_name.removeprefix("ttnn.") for item in native]


def function_at(ttnn, name):
    """None if this ttnn lacks it."""
    return functools.reduce(lambda module, part: getattr(module, part, None), name.split("."), ttnn)


def patch_function(ttnn, name, handler, undo):
    """Send the calls of ttnn's function to `handler(function, args, kwargs)`, until `undo` is closed."""
    target = function_at(ttnn, name)
    if hasattr(target, "python_fully_qualified_name"):
        _patch_operation(target, handler, undo)
    elif target is not None:
        path, _, last = name.rpartition(".")
        owner = function_at(ttnn, path) if path else ttnn
        setattr(owner, last, functools.wraps(target)(lambda *args, **kwargs: handler(target, args, kwargs)))
        undo.callback(setattr, owner, last, target)


def _patch_operation(operation, handler, undo):
    """It changes in place, which reaches the references to it that exist already."""
    kind = type(operation)

    def inner(*args, **kwargs):
        return kind.__call__(operation, *args, **kwargs)

    def restore():
        del patched.__call__  # That is all it takes where a later patch stands on this one.
        if type(operation) is patched:
            operation.__class__ = kind

    members = {"__call__": lambda _, /, *args, **kwargs: handler(inner, args, kwargs)}
    patched = operation.__class__ = type(kind.__name__, (kind,), {**members, "__module__": kind.__module__})
    undo.callback(restore)


def release_of(ttnn):
    try:
        return str(getattr(ttnn, "__version__", None) or importlib.metadata.version("ttnn"))
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def counts_on(releases, release):
    """An entry counts on the releases of ttnn that have proved it. An estimate names none."""
    return not releases or release in releases


def unproved(entries, release, table):
    """The warning about the entries that do not count on this release of ttnn, or None if all do."""
    lapsed = [entry for entry in entries if not counts_on(entry["releases"], release)]
    names = sorted({entry["name"] for entry in lapsed})
    if not names:
        return None
    return (
        f"These entries were proved on another ttnn than {release}, and are not used: {', '.join(names)}. "
        f"Renew them with: autotune verify {shlex.quote(str(table))} --renew"
        + (" (a placement, with autotune optimize)" if any(map(placement_of, lapsed)) else "")
    )
