"""What a table's Python file lists of each entry: what runs. The evidence is in the JSON alone."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

from autotune.judge.entries import Entry, Provenance
from autotune.recipe import INDENT, Data, is_name, literal
from autotune.serving import unabridged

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


def listed(entries: Sequence[Entry]) -> list[Data]:
    """Times differ from night to night, so one is listed only where it decides between entries for a call."""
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
        keywords = [(f"{name}=", value) for name, value in item.items()]
        for width in WIDTHS:
            if len(body := _filled(keywords, [], 2 * INDENT, width)) + 2 <= MOST_LINES:
                break
        lines += [" " * INDENT + "entry(", *body[:-1], f"{body[-1]},", " " * INDENT + "),"]
    return "\n".join([*lines, "]  # fmt: skip"])


def _parts(value: object) -> tuple[str, list[tuple[str, object]], str]:
    """Its opening, its items each with what precedes it, and its closing. Recipes read as in a space."""
    if isinstance(value, list):
        return "[", [("", item) for item in value], "]"
    if not isinstance(value, dict):
        return literal(value), [], ""
    if list(value) == ["ttnn"]:
        return "const(", [("", value["ttnn"])], ")"
    if value.keys() == {"ttnn", "args", "kwargs"} and all(map(is_name, value["kwargs"])):
        args = [("", item) for item in (value["ttnn"], *value["args"])]
        return "call(", [*args, *((f"{name}=", item) for name, item in value["kwargs"].items())], ")"
    if value and all(map(is_name, value)):
        return "dict(", [(f"{name}=", item) for name, item in value.items()], ")"
    return "{", [(f"{name!a}: ", item) for name, item in value.items()], "}"


def _flat(value: object) -> str:
    opening, items, closing = _parts(value)
    return opening + ", ".join(label + _flat(item) for label, item in items) + closing


def _filled(items: Sequence[tuple[str, object]], lines: list[str], indent: int, width: int) -> list[str]:
    """The lines, with the items added. One that takes several has them to itself, or shares its opening's."""
    may_join = bool(lines)
    for number, (label, value) in enumerate(items):
        text, (opening, inner, closing) = label + _flat(value), _parts(value)
        if number:
            lines[-1] += ", "
        is_sole = len(items) == 1 and bool(inner)
        joins = may_join and (is_sole or len(lines[-1] + text) <= width)
        if not joins:
            lines[:] = [*map(str.rstrip, lines), " " * indent]
        if may_join := len(lines[-1] + text) <= width or not inner:
            lines[-1] += text
        else:
            lines[-1] += label + opening
            _filled(inner, lines, indent if joins else indent + INDENT, width)
            lines[-1] += closing
    return lines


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
