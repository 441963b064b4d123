"""Cuts from a Python file the top-level statements that some of its names depend on."""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from autotune.space import syntax
from autotune.space.declare import Space
from autotune.space.fingerprint.assets import KERNEL_SUFFIXES
from autotune.space.syntax import Definition, Import, globals_read, mentions, names_bound, nodes_of, parse

EVERYTHING = "*"  # as a name, it asks for all that goes into the declarations of the space
ANY_NAME = {"*", "__getattr__"}  # what binds one of these may give the file any name
REFLECTIVE = {"globals", "eval", "exec"}  # what uses one of these may read any name
METHODS = [name for name, item in vars(Space).items() if callable(item) and not name.startswith("_")]
# The keywords of a space that decide what is tried or accepted, but not what runs.
SEARCH_KEYWORDS = ("gate", "min_pcc", "error_factor", "calls", "inferred", "first")
UNCOUNTED = ("probe", "baseline")  # the declarations that are no part of any variant
# Methods of a path, and functions of one, that make or change the file.
WRITING_METHODS = {"write_text", "write_bytes", "touch", "unlink"}
WRITING_FUNCTIONS = re.compile(r"save\w*|dump|tofile|to_csv|to_json|remove|FileHandler|connect")
Def = ast.FunctionDef | ast.AsyncFunctionDef


class Excerpts:
    """A space file or a helper. `space_names` stand for a `Space` in it."""

    def __init__(self, source: bytes, space_names: Iterable[str]) -> None:
        self.tree = parse(source)
        self._spaces = {"space", *space_names}
        bare = _without_search(parse(source), self._spaces)
        self._statements = [part for statement in bare.body for part in _split_imports(statement)]
        self._reads = {node: globals_read(node) for node in self._statements}
        self._binds = {node: set(names_bound(node)) for node in self._statements}
        imports = [node for node in self._statements if isinstance(node, Import)]
        self._imported = {name for node in imports for name in self._binds[node]}
        self._alters = {node: self._altered_by(node) for node in self._statements}
        self._gives = {node: self._binds[node] | self._alters[node] | REFLECTIVE for node in self._statements}
        used = syntax.names_read(self.tree)
        # An import whose name the file never mentions is there for its effects.
        self.idle_imports = [node for node in imports if not used & self._binds[node]]

    def needed_for(self, names: Collection[str]) -> list[ast.stmt]:
        """The statements that bind or alter these names, and so on for the names that those read.

        A statement that alters something imported is always needed, since any code may see that.
        """
        chosen = {node for node in self._statements if self._alters[node] & self._imported}
        if EVERYTHING in names:
            chosen.update(filter(self._may_declare, self._statements))
        while True:
            wanted = ANY_NAME.union(names, *(self._reads[node] for node in chosen)) - self._spaces
            needed = {node for node, given in self._gives.items() if wanted & given}
            if needed <= chosen:
                return sorted((node for node in self._statements if node in chosen), key=_order)
            chosen |= needed

    def _may_declare(self, node: ast.stmt) -> bool:
        plain = isinstance(node, Definition | Import | ast.Assign | ast.AnnAssign)
        return not plain or bool(self._spaces & (self._reads[node] | self._binds[node]))

    def _binders(self, name: str) -> list[ast.stmt]:
        return [node for node in self._statements if name in self._binds[node]]

    def _altered_by(self, statement: ast.stmt) -> set[str]:
        """The names whose objects a statement may change as the file loads, erring towards too many.

        After `b = a`, to change `b` is to change `a` as well.
        """
        altered = self._altered_in([statement], set()) - self._spaces
        waiting = list(altered)
        while waiting:
            for binder in self._binders(waiting.pop()):
                if not isinstance(binder, Definition):
                    aliased = self._reads[binder] - self._imported - self._spaces - altered
                    altered |= aliased
                    waiting += aliased
        return altered

    def _altered_in(self, statements: Iterable[ast.stmt], entered: set[str]) -> set[str]:
        """`entered` holds the names whose functions have been looked into already."""
        found: set[str] = set()
        for node in self._executed(statements):
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                found |= _base_name(node)
            elif isinstance(node, ast.Global):
                found.update(node.names)
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                found |= self._given_to(node.value)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                found |= _base_name(node.func) - self._imported
            elif isinstance(node, Definition):
                found.update(*map(self._registry_of, node.decorator_list))
            elif isinstance(node, ast.Name) and node.id not in entered:
                entered.add(node.id)
                for function in self._functions_named(node.id):
                    found |= self._altered_in(function.body, entered) - _local_names(function)
        return found

    def _executed(self, nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
        """The nodes that run with these, apart from functions' bodies and from declarations of the space."""
        for node in nodes:
            if isinstance(node, ast.Lambda) or self._declares(node):
                continue
            yield node
            inner = node.decorator_list if isinstance(node, Def) else ast.iter_child_nodes(node)
            yield from self._executed(inner)

    def _declares(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            given = {item.id for item in node.value.args if isinstance(item, ast.Name)}
            return bool(_declaration(node.value, self._spaces) or given & self._spaces)
        return isinstance(node, Def) and any(_declaration(item, self._spaces) for item in node.decorator_list)

    def _given_to(self, call: ast.Call) -> set[str]:
        """A call whose result is dropped is there to change its object or its arguments."""
        if _base_name(call.func) == {"print"}:
            return set()
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        given = {name for item in arguments for name in _base_name(item)}
        return _base_name(call.func) | (given - self._imported)

    def _registry_of(self, decorator: ast.expr) -> set[str]:
        """What a decorator may note its function in. Those of libraries only wrap it."""
        names = _base_name(decorator)
        wraps = names & self._imported and "regist" not in ast.unparse(decorator).lower()
        return set() if wraps else names

    def _functions_named(self, name: str) -> Iterator[ast.FunctionDef]:
        """The function of that name, or the methods of the class."""
        for binder in self._binders(name):
            members = binder.body if isinstance(binder, ast.ClassDef) else [binder]
            yield from (member for member in members if isinstance(member, ast.FunctionDef))


def _declaration(node: ast.AST, spaces: set[str]) -> str | None:
    """The method that an expression names or calls, of one of the variables `spaces`."""
    while isinstance(node, ast.Call):
        node = node.func
    match node:
        case ast.Attribute(value=ast.Name(id=name), attr=method) if name in spaces and method in METHODS:
            return method
    return None


def _without_search(tree: ast.Module, spaces: set[str]) -> ast.Module:
    """Drops parameter ranges, rules, gates, probes and the choice of a baseline."""
    for statement in list(tree.body):
        if isinstance(statement, ast.FunctionDef):  # Other code may call a probe, so it stays as a function.
            decorators = statement.decorator_list
            statement.decorator_list = [item for item in decorators if _declaration(item, spaces) != "probe"]
        elif isinstance(statement, ast.Expr) and _declaration(statement.value, spaces) in UNCOUNTED:
            tree.body.remove(statement)
    for call in nodes_of(ast.Call, tree):
        if _declaration(call.func, spaces) == "variant" and isinstance(call.func, ast.Attribute):
            call.keywords = [item for item in call.keywords if item.arg in ("recipe", "view", None)]
        elif ast.unparse(call.func).lower().endswith("space"):
            call.keywords = [item for item in call.keywords if item.arg not in SEARCH_KEYWORDS]
    return tree


def _local_names(function: ast.FunctionDef) -> set[str]:
    declared_global = {name for node in nodes_of(ast.Global, function) for name in node.names}
    arguments = {node.arg for node in nodes_of(ast.arg, function)}
    return arguments.union(*map(names_bound, function.body)) - declared_global


def _base_name(node: ast.AST) -> set[str]:
    """The `a` of `a.b[0].c()`, if there is one."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Starred):
        node = node.func if isinstance(node, ast.Call) else node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _split_imports(node: ast.stmt) -> list[ast.stmt]:
    """An import of several names becomes an import of each."""
    if isinstance(node, ast.ImportFrom):
        return [ast.copy_location(ast.ImportFrom(node.module, [one], node.level), node) for one in node.names]
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([one]), node) for one in node.names]
    return [node]


def _order(node: ast.stmt) -> tuple[int, str]:
    """Imports and definitions may move about. Other statements keep their order."""
    return (0, next(names_bound(node))) if isinstance(node, Import | Definition) else (1, "")


def written_files(tree: ast.Module) -> set[str]:
    """The strings that name what the code writes, such as logs and caches. Those are no input to it."""
    if not any(map(_write_targets, nodes_of(ast.Call, tree))):
        return set()
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    writers = {function.name for function in functions if _writes_to_argument(function)}

    def targets(call: ast.Call) -> list[ast.expr]:
        return call.args[:1] if _name(call) in writers else _write_targets(call)

    # A kernel's source that is read too is a template, and what is written has only its name.
    templates = {name for name in _paths(tree, _read_targets) if name.endswith(KERNEL_SUFFIXES)}
    return _paths(tree, targets) - templates


def _paths(tree: ast.Module, targets: Callable[[ast.Call], list[ast.expr]]) -> set[str]:
    """The strings in the targets of the file's calls, also by way of variables."""
    found: set[str] = set()
    shared = _assignments(node for node in tree.body if not isinstance(node, ast.FunctionDef | ast.ClassDef))
    for statement in tree.body:
        waiting = [target for call in nodes_of(ast.Call, statement) for target in targets(call)]
        values = {**shared, **_assignments([statement])} if waiting else {}
        while waiting:
            named = mentions(waiting.pop())
            found |= named.strings
            waiting += [values.pop(word) for word in named.words if word in values]
    return found


def _writes_to_argument(function: ast.FunctionDef) -> bool:
    targets = [target for call in nodes_of(ast.Call, function) for target in _write_targets(call)]
    return any(argument.arg in mentions(*targets).words for argument in function.args.args[:1])


def _assignments(statements: Iterable[ast.stmt]) -> dict[str, ast.expr]:
    values: dict[str, ast.expr] = {}
    for node in nodes_of(ast.AST, *statements):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            values |= {target.id: node.value for target in targets if isinstance(target, ast.Name)}
    return values


def _write_targets(call: ast.Call) -> list[ast.expr]:
    name = _name(call)
    if name in WRITING_METHODS:
        return _receiver(call)
    if name == "open" and _opens_to_write(call):
        return [*_receiver(call), *call.args[:1]]
    if WRITING_FUNCTIONS.fullmatch(name):
        # torch and safetensors take the data first, and numpy the path.
        return call.args[:1] if ast.unparse(call.func).startswith(("np.", "numpy.")) else call.args[-1:]
    return []


def _read_targets(call: ast.Call) -> list[ast.expr]:
    reads = _name(call) in ("read_text", "read_bytes", "open") and not _opens_to_write(call)
    return [*_receiver(call), *call.args[:1]] if reads else []


def _opens_to_write(call: ast.Call) -> bool:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    modes = [str(item.value) for item in arguments if isinstance(item, ast.Constant)]
    return any(re.fullmatch(r"([wax]|rb?\+)[bt+]*", mode) for mode in modes)


def _name(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def _receiver(call: ast.Call) -> list[ast.expr]:
    return [call.func.value] if isinstance(call.func, ast.Attribute) else []
