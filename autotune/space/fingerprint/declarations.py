"""Recognises the declarations of a `Space` in source, and drops those that decide only what is searched."""

from __future__ import annotations

import ast

METHODS = (
    "variant",
    "probe",
    "inputs",
    "reference",
    "identity_inputs",
    "baseline",
    "model_baseline",
    "check",
    "roofline",
    "miniature",
    "entry",
)
# The keywords of a space that decide what is tried or accepted, but not what runs.
SEARCH_KEYWORDS = ("gate", "min_pcc", "error_factor", "calls", "inferred", "first")


def declaration(node: ast.AST, spaces: set[str]) -> str | None:
    """The method that an expression names or calls, of one of the variables `spaces`."""
    while isinstance(node, ast.Call):
        node = node.func
    match node:
        case ast.Attribute(value=ast.Name(id=name), attr=method) if name in spaces and method in METHODS:
            return method
    return None


class WithoutSearch(ast.NodeTransformer):
    """Drops parameter ranges, rules, gates, probes and the choice of a baseline."""

    def __init__(self, spaces: set[str]) -> None:
        self._spaces = spaces

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if declaration(node.func, self._spaces) == "variant" and isinstance(node.func, ast.Attribute):
            node.keywords = [item for item in node.keywords if item.arg in ("recipe", "view", None)]
        elif ast.unparse(node.func).lower().endswith("space"):
            node.keywords = [item for item in node.keywords if item.arg not in SEARCH_KEYWORDS]
        return self.generic_visit(node)

    def visit_Module(self, node: ast.Module) -> ast.AST:
        for statement in list(node.body):
            if isinstance(statement, ast.FunctionDef):
                # Other code may call a probe, so it stays as a plain function.
                statement.decorator_list = [
                    item for item in statement.decorator_list if declaration(item, self._spaces) != "probe"
                ]
            elif isinstance(statement, ast.Expr) and declaration(statement.value, self._spaces) in (
                "probe",
                "baseline",
            ):
                node.body.remove(statement)
        return self.generic_visit(node)
