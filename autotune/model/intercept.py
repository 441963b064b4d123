"""Stands between a model and ttnn, and carries what it sees from the processes of the model to ours."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import json
import os
import re
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import autotune
from autotune.lookup import describe, is_tensor
from autotune.serving import function_at, named, native_names, patch_function, shared_state
from autotune.space.call import Call, TensorSpec

TRACES = ("begin_trace_capture", "end_trace_capture", "execute_trace")
TtnnFunction = Callable[..., Any]
# Takes the function's name, the function, and its positional and keyword arguments.
Handler = Callable[[str, TtnnFunction, tuple[Any, ...], dict[str, Any]], Any]


class Observer:
    """Looks at the calls of one imported ttnn."""

    def __init__(self, ttnn: Any) -> None:
        self.ttnn = ttnn
        self._inside = tuple(os.path.dirname(path) + os.sep for path in (ttnn.__file__, autotune.__file__))
        self._parameters = functools.cache(lambda name: _parameters(function_at(ttnn, name)))
        self._thread = threading.local()

    def operations(self) -> list[str]:
        return list(native_names(self.ttnn.decorators.REGISTERED_OPERATIONS))

    def intercept(self, handler: Handler, names: Iterable[str]) -> ExitStack:
        """Send the model's own calls to `handler` until the result is closed."""
        undo = self.silencing_tables(names := list(dict.fromkeys(names)))
        for name in names:
            patch_function(self.ttnn, name, functools.partial(handler, name), undo)
        return undo

    def silencing_tables(self, names: Iterable[str]) -> ExitStack:
        """Until the result is closed, the tables that the model imports leave its calls as they are."""
        undo, hooks = ExitStack(), shared_state(self.ttnn).hooks
        hooks.append(self)
        undo.callback(hooks.remove, self)
        for name in names:
            self._parameters(name)  # The patch that follows hides them.
            if hasattr(function := function_at(self.ttnn, name), "python_fully_qualified_name"):
                vars(function)["intercepted"] = True  # A table of format 2 looks for this.
                undo.callback(vars(function).pop, "intercepted", None)
        return undo

    def positional(self, function: str) -> list[str]:
        """The names of the arguments that the function takes by position."""
        leading = (names[: [*names, "*"].index("*")] for names in self._parameters(function))
        return max(leading, key=len, default=[])

    def takes(self, function: str, keyword: str) -> bool:
        return any(keyword in names for names in self._parameters(function))

    def named(self, function: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return named(self.positional(function), args, kwargs)

    def call(self, function: str, arguments: Mapping[str, Any]) -> Call:
        given = {name: value for name, value in arguments.items() if value is not None}
        tensors = {name: spec_of(value) for name, value in given.items() if is_tensor(value)}
        keywords = {
            name: None if name == "device" else describe(value)
            for name, value in given.items()
            if name not in (*tensors, "queue_id", "cq_id")
        }
        return Call(function, tensors, keywords, positional=tuple(self.positional(function)))

    def site(self) -> tuple[str, int]:
        """The model's line that is making the call."""
        frame = sys._getframe(1)
        while frame.f_back and (frame.f_code.co_filename.startswith(self._inside) or _is_in_a_table(frame)):
            frame = frame.f_back
        return frame.f_code.co_filename, frame.f_lineno

    def comes_through_a_table(self) -> bool:
        """Whether a table's `install` or `tuned` would serve the call, were no hook there."""
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith(self._inside):
            frame = frame.f_back
        return bool(shared_state(self.ttnn).installed) or _is_in_a_table(frame)

    @contextlib.contextmanager
    def outermost(self, activity: str) -> Iterator[bool]:
        """Whether this thread is not at the activity already."""
        inside = getattr(self._thread, activity, False)
        setattr(self._thread, activity, True)
        try:
            yield not inside
        finally:
            setattr(self._thread, activity, inside)

    def timed(self, call: TtnnFunction, device: Any, warm: bool) -> tuple[Any, int]:
        """Its result and its nanoseconds, which are 0 without a device to wait for.

        The host may have to build the program of a call that is not `warm`, so only the wait counts.
        """
        if device is None:
            return call(), 0
        self.ttnn.synchronize_device(device)
        begun = time.perf_counter()
        result = call()
        if not warm:
            begun = time.perf_counter()
        self.ttnn.synchronize_device(device)
        return result, round((time.perf_counter() - begun) * 1e9)


def spec_of(tensor: Any) -> TensorSpec:
    return TensorSpec(**describe(tensor))


def trace_id(args: Any, kwargs: Any) -> str:
    """That of a call which ends or replays a trace."""
    return str(args[1] if len(args) > 1 else kwargs.get("trace_id"))


def _is_in_a_table(frame: FrameType) -> bool:
    return "Lookup" in frame.f_globals and "tuned_kernel_configs" in frame.f_globals


def _parameters(target: Any) -> list[list[str]]:
    """Each overload's parameters, with `*` before those that are keywords only."""
    native = getattr(type(getattr(target, "function", None)).__call__, "__nb_signature__", None)
    if native:
        return [re.findall(r"(?<=, )(?:\w+(?=: )|\*)", text) for text, *_ in native]
    try:
        parameters = inspect.signature(target).parameters.values()
    except (TypeError, ValueError):
        return []
    leading = [item.name for item in parameters if item.kind is item.POSITIONAL_OR_KEYWORD]
    return [[*leading, "*", *(item.name for item in parameters if item.kind is item.KEYWORD_ONLY)]]


@dataclass
class Tally:
    """The calls that a hook counted under one key. `facts` is the JSON that it defined the key with."""

    facts: dict[str, Any]
    calls: int = 0
    most: int = 0  # of the figure that came with each call
    total: int = 0  # likewise


class Journal:
    """One file, to which any number of processes append whole lines. It exists once ttnn is imported."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "journal"
        self._keys: dict[str, str] = {}  # by the facts' text

    @classmethod
    def begin(cls, folder: str) -> Journal:
        journal = cls(Path(folder))
        journal._append("")
        return journal

    @property
    def begun(self) -> bool:
        return self.path.exists()

    @property
    def has_gaps(self) -> bool:
        """Whether anything could not be written, as on a full disk."""
        return self.path.with_suffix(".gaps").exists()

    def note_gap(self) -> None:
        with contextlib.suppress(OSError):  # An empty file takes no room. The model may outlive the folder.
            self.path.with_suffix(".gaps").touch()

    def define(self, facts: Mapping[str, object]) -> str:
        """The key to count such calls under; the same in every process."""
        text = json.dumps(facts)
        if text not in self._keys:
            key = hashlib.sha256(text.encode()).hexdigest()[:12]
            self._append(f"\n{key} {text}\n")
            self._keys[text] = key
        return self._keys[text]

    def count(self, key: str, figure: int = 0) -> None:
        self._append(f"{key} {figure}\n")

    def note(self, **facts: object) -> str:
        """Count one call with these facts, and return its key."""
        self.count(key := self.define(facts))
        return key

    def read(self) -> dict[str, Tally]:
        """In the order of their first calls. A line that a full disk cut short is skipped."""
        found: dict[str, Tally] = {}
        with contextlib.suppress(FileNotFoundError), self.path.open() as lines:
            for line in lines:
                key, _, rest = line.partition(" ")
                with contextlib.suppress(ValueError, KeyError):
                    if rest.startswith("{"):
                        found.setdefault(key, Tally(json.loads(rest)))
                    else:
                        found[key].most = max(found[key].most, int(rest))
                        found[key].total += int(rest)
                        found[key].calls += 1
        return {key: tally for key, tally in found.items() if tally.calls}

    def _append(self, text: str) -> None:
        try:  # No descriptor is kept, since the model may fork or close them all.
            with self.path.open("ab", buffering=0) as file:
                whole = file.write(text.encode()) == len(text)
        except OSError:
            whole = False
        if not whole:
            self.note_gap()


class Replays:
    """Makes a traced call count once for each replay, and not for its capture or warm-up."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._made: dict[Hashable, Counter[str]] = defaultdict(Counter)  # by key in the journal
        self._captured: list[tuple[Hashable, str]] | None = None
        self._next: dict[str, list[str]] = {}  # the keys that a trace's next replay counts

    def note(self, equal: Hashable, key: str) -> None:
        """A call that the journal counted under `key`. Calls with the same `equal` warm each other up."""
        self._made[equal][key] += 1
        if self._captured is not None:
            self._captured.append((equal, key))

    def follow(self, name: str, function: TtnnFunction, args: Any, kwargs: Any) -> Any:
        """Each replay adds the trace's calls. The first also takes back those that only prepared it."""
        result, trace = function(*args, **kwargs), trace_id(args, kwargs)
        if name == "execute_trace":
            for key in self._next.get(trace, ()):
                self._journal.count(key)
            self._next[trace] = self._next.get(trace, [])[:1]
            return result
        captured, self._captured = self._captured or [], [] if name == "begin_trace_capture" else None
        if name == "end_trace_capture":
            made = (self._made.pop(equal, Counter[str]()) for equal, _ in captured)
            back = {key: -calls for counts in made for key, calls in counts.items()}
            each = Counter(key for _, key in captured)
            self._next[trace] = [self._journal.define({"adds": adds}) for adds in (each, back)]
        return result


def times_run(tallies: Mapping[str, Tally]) -> Counter[str]:
    """How often the device ran the calls of each key, where `Replays` followed the traces."""
    ran = Counter({key: tally.calls for key, tally in tallies.items()})
    for tally in tallies.values():
        ran.update({key: calls * tally.calls for key, calls in tally.facts.get("adds", {}).items()})
    return ran


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """For a journal. A process that outlives the command may still write there."""
    with tempfile.TemporaryDirectory(prefix="autotune-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def site_name(file: str, line: int) -> str:
    return f"{file.removeprefix(os.getcwd() + os.sep)}:{line}"
