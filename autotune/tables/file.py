"""An exported table on disk: a Python file that holds what runs, and JSON beside it with the evidence too."""

from __future__ import annotations

import ast
import difflib
import functools
import inspect
import itertools
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from autotune import constants, lookup, placed, rewriter, serving
from autotune.errors import UsageError
from autotune.files import exclusive_lock, identity, strict_json, write_atomically
from autotune.judge.entries import Entry, Provenance
from autotune.literals import INDENT, arguments
from autotune.recipe import Data
from autotune.serving import unabridged

FORMAT = 3
WRITER = "ttnn-autotune"
MARK = f"# Written by {WRITER}."
END = "# Whatever you add below this line is kept."
VALUES = ("FORMAT", "CHECKED", "ENTRIES")
# A table holds these in one namespace, in order. They take names `from` each other only, and import all else.
RUNTIME = (constants, lookup, rewriter, placed, serving)
FIRST_FORMAT_CODE = "db56b426e85a"  # `_digest` of the functions in a table of format 1, which names none
_PREAMBLE = (ast.Expr, ast.Import, ast.ImportFrom)
_CODE_LINE = re.compile(r"^# Checksum of the functions: (\w+)", re.MULTILINE)
WIDTHS, MOST_LINES = (120, 140, 160, 200), 40  # An entry takes the first width at which it needs no more.
ORIGIN = ("arch", "device", "latency_source", "baseline_source", "space", "call", "model_min_pcc")
PATTERN = ("function", "positional", "loose", "guessed", "arguments")
DROP_IN = ("variant", "config", "bit_identical", "rewrite", "recipe", "recipe_keywords")
NO_EVIDENCE: Data = {
    **dict.fromkeys(field.name for field in fields(Provenance)),
    **{"study": "", "problem": {}, "inferred": [], "anchor": {}, "repairing": False, "calls": 1},
    **{"gate": "exact", "min_pcc": 1.0, "error_factor": 1.0},
    "setup": {"space": "", "set": {}, "inputs": {}, "modules": [], "reserve_l1": 0},
}


def render(about: str, items: Sequence[Data], own_code: str) -> str:
    functions, checksum = _runtime()
    return (
        f"{MARK} Change it with `autotune export`, not by hand.\n"
        f"# Checksum of the functions: {checksum}\n"
        f'"""{about}"""\n\n{functions}\n\n'
        f"FORMAT = {FORMAT}\n\nENTRIES = {source_of(items)}\n\n{END}\n{own_code}"
    )


@functools.cache
def _runtime() -> tuple[str, str]:
    """The template and the modules, without their docstrings and with their imports first, and a checksum."""
    template = Path(__file__).with_name("template.py.txt").read_text(encoding="utf-8")
    imports, bodies = set(), []
    for text in (template, *map(inspect.getsource, RUNTIME)):
        head = list(itertools.takewhile(lambda node: isinstance(node, _PREAMBLE), ast.parse(text).body))
        imports |= {ast.unparse(node) for node in head if isinstance(node, ast.Import)}
        bodies.append("\n".join(text.splitlines()[head[-1].end_lineno :]).strip())
    functions = "\n\n\n".join(["\n".join(sorted(imports)), *bodies]) + "\n"
    return functions, _digest(ast.parse(functions).body)


def parse(text: str) -> tuple[Data, str, bool]:
    """Its `VALUES` by name, what the user added below them, and whether the functions above were edited."""
    functions, _ = _runtime()
    todays = f"\n{functions}\n\nFORMAT = " in text  # Then they need no parsing, which is most of the work.
    body = ast.parse(text.replace(functions, "\n" * functions.count("\n"), 1) if todays else text).body
    ours: dict[str, ast.Assign] = {}
    for node in body:
        if isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])) in VALUES:
            ours.setdefault(name, node)
        if "ENTRIES" in ours:
            break
    values = {name: AsData().read(node.value) for name, node in ours.items()}
    above = [node for node in body[1 : body.index(ours["ENTRIES"])] if node not in ours.values()]
    below = "".join(text.splitlines(keepends=True)[ours["ENTRIES"].end_lineno :])
    checksum = next(iter(_CODE_LINE.findall(text)), FIRST_FORMAT_CODE)
    edited = bool(above) if todays else _digest(above) != checksum
    return values, below.replace(f"\n{END}\n", "", 1), edited


def _digest(statements: Sequence[ast.stmt]) -> str:
    """The same after a formatter has been over the code, and in every version of Python."""
    words = []
    for node in ast.walk(ast.Module(list(statements), [])):
        named = [getattr(node, member, None) for member in ("id", "attr", "name", "arg")]
        value = repr(node.value).replace("\\n", "").replace(" ", "") if isinstance(node, ast.Constant) else ""
        words.append([type(node).__name__, *named, value])
    return identity(words)


@dataclass(frozen=True)
class Table:
    """`checked` is what `check` last found of exactly these entries. `own_code` is what the user added."""

    path: Path
    entries: Sequence[Entry] = ()
    checked: Data | None = None
    own_code: str = ""
    code_edited: bool = False

    @classmethod
    def read(cls, path: Path, missing_ok: bool = False) -> Table:
        """The Python file says which entries there are. Either file is enough, if the other is missing."""
        path = path.with_suffix(".py") if path.suffix == ".json" else path
        twin = path.with_suffix(".json")
        text, json_text = _text(path), _text(twin)
        if not text:
            if not (missing_ok or _is_ours(json_text)):
                raise UsageError(f"There is no table {path}.")
            return cls(path, *_recorded(twin, json_text))
        if MARK not in "".join(text.splitlines()[:20]):
            raise UsageError(f"{path} was not written by {WRITER}, and is left alone.")
        with _reading(path):
            values, own_code, code_edited = parse(text)
            if values["FORMAT"] != FORMAT:
                entries, checked = _entries(path, values), values.get("CHECKED")
            else:
                recorded, checked = _recorded(twin, json_text)
                entries = _entries(path, values, lambda item: with_evidence(item, recorded))
                checked = checked if entries == recorded else None
        return cls(path, entries, checked, own_code, code_edited)

    @classmethod
    def read_to_change(cls, path: Path) -> Table:
        """The table, or an empty one. Raises unless writing it would lose nothing."""
        if path.suffix != ".py":
            raise UsageError(f"A table is a Python file, so {path} must end in .py.")
        if "." in path.stem or path.stem == "ttnn":
            raise UsageError(f"A model could not import {path.name}. Use a name like tuned_configs.py.")
        twin = path.with_suffix(".json")
        if (text := _text(twin)) and not _is_ours(text):
            raise UsageError(f"{twin} was not written by {WRITER}, and is left alone. Use another name.")
        table = cls.read(path, missing_ok=True)
        if table.code_edited:
            raise UsageError(
                f"The code above the entries of {path} was edited, and an export would erase that. Move "
                f"your code to the end of the file and undo the rest, or delete the file: {twin.name} "
                "keeps its entries."
            )
        return table

    def holding(self, entries: Iterable[Entry]) -> Table:
        """The table with these entries. A check of other entries says nothing of them."""
        ordered = sorted(self._named_apart(entries), key=lambda entry: entry.key)
        same = [entry.setting for entry in ordered] == [entry.setting for entry in self.entries]
        return replace(self, entries=ordered, checked=self.checked if same else None)

    def _named_apart(self, entries: Iterable[Entry]) -> list[Entry]:
        """Of two calls that would share a name, the one that has it keeps it, and the other gets a number."""
        held = {(old.name, old.tuned_for) for old in self.entries}
        named: list[Entry] = []
        for entry in sorted(entries, key=lambda entry: (entry.name, entry.tuned_for) not in held):
            name, numbers = entry.name, itertools.count(2)
            while any(old.answers(name, entry.grid, entry.fp32_acc) for old in named):
                name = f"{entry.name}_{next(numbers)}"
            named.append(entry if name == entry.name else replace(entry, name=name))
        return named

    def files(self) -> dict[Path, str]:
        entries = json.loads(json.dumps([entry.as_data() for entry in self.entries]))
        sources = ", ".join(sorted({entry.provenance.latency_source for entry in self.entries}))
        about = "Tuned ttnn configs."
        if sources.replace(", ", "").isalpha():  # They were read from a file, and go into a docstring.
            about += f" Their times are {sources}; each entry's provenance says which."
        facts = {"written_by": WRITER, "format": FORMAT, "checked": self.checked, "entries": entries}
        return {
            self.path.with_suffix(".json"): strict_json(facts, indent=2) + "\n",
            self.path: render(about, listed(self.entries), self.own_code),
        }

    def write(self) -> None:
        """Replace both files. Call this only inside `changing`, which holds the lock."""
        write_atomically(self.files())

    def difference(self) -> str:
        """How the files on disk differ from this table."""
        lines: list[str] = []
        for path, text in reversed(self.files().items()):
            names = str(path), f"{path} (from the database)"
            lines += difflib.unified_diff(_text(path).splitlines(True), text.splitlines(True), *names)
        return "".join(lines)


@contextmanager
def changing(path: Path) -> Iterator[Table]:
    """The table as it is, which nobody else changes until the block ends."""
    require_writable(path)
    with exclusive_lock(path.resolve().parent):
        yield Table.read_to_change(path)


def require_writable(path: Path) -> None:
    folder = path.resolve().parent
    if not folder.is_dir():
        raise UsageError(f"Cannot export to {path}: there is no folder {path.parent}.")
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (SyntaxError, ValueError, LookupError, TypeError) as error:
        raise UsageError(f"{path} is damaged ({error!r}). Restore it, or delete it and export.") from None


def _recorded(path: Path, json_text: str) -> tuple[Sequence[Entry], Data | None]:
    """The JSON's entries, and their last check."""
    if not _is_ours(json_text):
        return (), None
    with _reading(path):
        values = {name.upper(): value for name, value in json.loads(json_text).items()}
        return _entries(path, values), values.get("CHECKED")


def _entries(path: Path, values: Data, complete: Callable[[Data], Data] = dict) -> list[Entry]:
    if values["FORMAT"] > FORMAT:
        raise UsageError(f"{path} has format {values['FORMAT']}, from a newer {WRITER}.")
    if values["FORMAT"] < FORMAT:
        from autotune.tables.upgrade import upgraded  # It imports the ops.

        complete = upgraded
    entries = []
    for data in values["ENTRIES"]:
        try:
            entries.append(Entry.from_data(complete(data)))
        except (KeyError, TypeError, AttributeError):
            name = repr(data["name"]) if isinstance(data, dict) and "name" in data else ascii(data)[:60]
            raise UsageError(
                f"The entry {name} of {path} is damaged or was added by hand. The file is left alone. Take "
                "the entry out, and pass configs of your own to the table's functions as `base=`."
            ) from None
    return entries


def _is_ours(json_text: str) -> bool:
    return f'"written_by":"{WRITER}"' in json_text.replace(" ", "")


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def listed(entries: Sequence[Entry]) -> list[Data]:
    """What runs of each. Times differ from night to night, so one is listed only to decide between rivals."""
    items = []
    for entry in entries:
        call = entry.provenance.call
        others = (other for other in entries if not call or other.provenance.call in (None, call))
        has_a_rival = any(other is not entry and other.shares_calls(entry) for other in others)
        items.append(_abridged(entry, timed=has_a_rival))
    return items


def _abridged(entry: Entry, timed: bool) -> Data:
    """`serving.unabridged` is the reverse."""
    data = json.loads(json.dumps(entry.as_data()))
    facts, drop_in, kernel = data["provenance"], data["drop_in"], data["kernel"]
    found = _only(data, "name", "grid", "fp32_acc", "releases")
    found["provenance"] = {**_only(facts, *ORIGIN), "setup": _only(facts["setup"], "space")}
    if entry.provenance.by_command:
        found["provenance"]["by_command"] = True
    if patterns := data["patterns"]:
        first = {name: patterns[0][name] for name in PATTERN if patterns[0][name] not in (False, [])}
        found["patterns"] = [first, *(_beyond(patterns[0], pattern) for pattern in patterns[1:])]
    if entry.drop_in:
        keywords, recipe = drop_in["rewrite"].get("keywords", {}), drop_in["recipe"]
        names = {part: name for part in recipe for name in keywords if recipe[part] == keywords[name]}
        rest = {part: item for part, item in recipe.items() if part not in names}
        if recipe == {"keywords": keywords}:
            names, rest = {}, {}
        parts = {**drop_in, "recipe": rest or None, "recipe_keywords": names or None}
        optional = ["latency_us"] * timed + ["changes"] * bool(drop_in.get("changes"))
        found["drop_in"] = _only(parts, *DROP_IN, *optional)
    if kernel:
        found["kernel"] = _only({"changes": [], **kernel}, "variant", "config", "recipe", "changes")
    if entry.drop_in and entry.is_baseline(entry.drop_in):
        found["baseline"] = "drop_in"
    elif entry.kernel and entry.is_baseline(entry.kernel):
        found["baseline"] = "kernel"
    elif entry.drop_in and not entry.drop_in.rewrite.sets_only_keywords:  # The look-ups by name give it.
        found["baseline"] = _only(data["baseline"], "recipe")
    return found


def _only(data: Data, *names: str) -> Data:
    return {name: data[name] for name in names if data.get(name) is not None}


def _beyond(first: Data, pattern: Data) -> Data:
    """What a pattern has otherwise than the first."""
    given = {**{name: [None] for name in first["arguments"]}, **pattern["arguments"]}
    arguments = {name: values for name, values in given.items() if values != first["arguments"].get(name)}
    others = {name: pattern[name] for name in PATTERN if pattern[name] != first[name]}
    return {**others, "arguments": arguments}


def with_evidence(item: Data, recorded: Iterable[Entry]) -> Data:
    """The whole of a listed entry. The listing is what runs, so the JSON counts only as far as it agrees."""
    entry, known = unabridged(**item), None
    for other in recorded:
        if other.key == (entry["name"], entry["grid"], str(entry["fp32_acc"])):
            abridged = _abridged(other, "latency_us" in item.get("drop_in", ()))
            if json.dumps(abridged, sort_keys=True) == json.dumps(item, sort_keys=True):
                return other.as_data()
            if other.provenance.call == entry["provenance"].get("call"):
                known = other.as_data()
    facts, origin = known["provenance"] if known else NO_EVIDENCE, entry["provenance"]
    entry["provenance"] = {
        **facts,
        **{name: origin.get(name) for name in ORIGIN},
        "by_command": origin.get("by_command", False),
        **{"setup": {**facts["setup"], **origin["setup"]}, "finals": False, "checks": [], "soaked_calls": 0},
    }
    if entry["kernel"]:
        entry["kernel"] = {**entry["kernel"], "rewrite": {"notes": entry["kernel"]["changes"]}}
    if known and not entry["baseline"]["variant"]:
        entry["baseline"] = known["baseline"]
    return entry


def source_of(items: Sequence[Data]) -> str:
    """Each entry begins and ends on a line of its own, so that a change to one touches no other."""
    lines = ["["]
    for item in items:
        for width in WIDTHS:
            if (body := arguments([], item, 2 * INDENT, width)).count("\n") + 3 <= MOST_LINES:
                break
        lines += ["    entry(", body, "    ),"]
    return "\n".join([*lines, "]  # fmt: skip"])


class AsData(ast.NodeTransformer):
    """Reads the calls of a listing, and the bare `inf` that the first release wrote."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        args = [self.read(item) for item in node.args]
        kwargs = {item.arg: self.read(item.value) for item in node.keywords}
        value: Any
        match ast.unparse(node.func), args:
            case "float", [text]:
                value = float(text)
            case "const", [name]:
                value = {"ttnn": name}
            case "call", [name, *rest]:
                value = {"ttnn": name, "args": rest, "kwargs": kwargs}
            case "entry" | "dict", []:
                value = kwargs
            case _:
                return node
        return ast.Constant(value)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(float(node.id))

    def read(self, node: ast.expr) -> Any:
        return ast.literal_eval(self.visit(node))
