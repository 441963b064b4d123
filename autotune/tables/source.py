"""The text of an exported table. It is parsed and never run."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autotune import lookup
from autotune.python_text import literal
from autotune.recipe import Data
from autotune.space.identity import identity

WRITER = "ttnn-autotune"
MARK = f"# Written by {WRITER}."
END = "# Whatever you add below this line is kept."
VALUES = ("FORMAT", "CHECKED", "ENTRIES")
WIDTH = 96
FIRST_FORMAT_CODE = "db56b426e85a"  # `_digest` of the functions in a table of format 1, which names none
_CODE_LINE = re.compile(r"^# Checksum of the functions: (\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Parsed:
    """What a table's text holds. Its JSON has only the values."""

    values: Data  # by the names in `VALUES`
    own_code: str = ""  # what the user added below them
    code_edited: bool = False  # the functions above them are not the ones that were written


def render(about: str, values: Mapping[str, object], own_code: str) -> str:
    lookup_code = inspect.getsource(lookup).partition('"""\n\n')[2]  # what follows its docstring
    functions = Path(__file__).with_name("template.py.txt").read_text(encoding="utf-8") + f"\n{lookup_code}"
    assignments = "\n".join(f"{name} = {literal(value, WIDTH)}\n" for name, value in values.items())
    return (
        f"{MARK} Change it with `autotune export`, not by hand.\n"
        f"# Checksum of the functions: {_digest(ast.parse(functions).body)}\n"
        f'"""{about}"""\n\n{functions}\n\n{assignments}\n{END}\n{own_code}'
    )


def parse(text: str) -> Parsed:
    body = ast.parse(text).body
    ours: dict[str, ast.Assign] = {}
    for node in body:
        if isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])) in VALUES:
            ours.setdefault(name, node)
        if "ENTRIES" in ours:
            break
    values = {name: ast.literal_eval(_NotFinite().visit(node.value)) for name, node in ours.items()}
    above = [node for node in body[1 : body.index(ours["ENTRIES"])] if node not in ours.values()]
    below = "".join(text.splitlines(keepends=True)[ours["ENTRIES"].end_lineno :])
    checksum_line = _CODE_LINE.search(text)
    checksum = checksum_line[1] if checksum_line else FIRST_FORMAT_CODE
    return Parsed(values, below.replace(f"\n{END}\n", "", 1), code_edited=_digest(above) != checksum)


def _digest(statements: Sequence[ast.stmt]) -> str:
    """The same after a formatter has been over the code, and in every version of Python."""
    words = []
    for node in ast.walk(ast.Module(list(statements), [])):
        named = [getattr(node, member, None) for member in ("id", "attr", "name", "arg")]
        value = repr(node.value).replace("\\n", "").replace(" ", "") if isinstance(node, ast.Constant) else ""
        words.append([type(node).__name__, *named, value])
    return identity(words)


class _NotFinite(ast.NodeTransformer):
    """Reads `float('inf')`, and the bare `inf` that the first release wrote for it."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if ast.unparse(node.func) != "float":
            return node
        return ast.Constant(float(ast.literal_eval(node.args[0])))

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(float(node.id))
