"""Gives a model's knobs their values: constants where their module assigns them, and environment variables.

Each exported table holds a copy, and a hook loads it before ttnn, so it imports only the standard library.
"""

import ast
import contextlib
import importlib.machinery
import json
import os
import sys
import warnings

ENVIRONMENT = "env"  # stands for the module in the name of a variable, as in `env:CMM_LA`
_ASSIGNED = "__autotune_assigned__"


def constants_of(entry):
    """What an entry sets, as `Constants` takes it."""
    return entry["drop_in"]["recipe"].get("constants", {}) if entry["drop_in"] else {}


class Constants:
    """Sets its knobs from now until it is closed. They were proved together, so it sets all or none.

    knobs: by `MODULE:NAME`, the `value` to set, and the `own` value and its `source` text that the model
        had when it was tuned. A knob that has none of them is only watched.
    log: a file that gets a line of JSON for each thing that happens.
    """

    def __init__(self, knobs, log=None):
        self._log, self._undo, self._modules, self._sought = log, contextlib.ExitStack(), {}, set()
        for knob, setting in knobs.items():
            module, _, name = knob.partition(":")
            self._modules.setdefault(module, {})[name] = setting
        self._variables = self._modules.pop(ENVIRONMENT, {})
        for name in self._variables:
            self._note(knob=f"{ENVIRONMENT}:{name}", found={"own": os.environ.get(name)})
        if objection := self._objection():
            self.withdraw(objection)
        elif knobs:
            sys.meta_path.insert(0, self)
            self._undo.callback(sys.meta_path.remove, self)
            self._set_variables()

    def close(self):
        """A module that has been imported keeps its values."""
        self._modules = {}
        self._undo.close()

    def withdraw(self, reason):
        self.close()
        self._note(withdrawn=reason)
        warnings.warn(f"The tuned knobs are not set: {reason}.", stacklevel=1)

    def find_spec(self, name, path=None, target=None):
        """Finds a module that has knobs as the other finders do, and has `_execute` run it."""
        if name not in self._modules or name in self._sought:
            return None
        spec = self._spec(name, path)
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader.exec_module = self._execute
        return spec

    def _spec(self, name, path):
        others = (finder for finder in sys.meta_path if not hasattr(finder, "withdraw"))
        specs = (finder.find_spec(name, path) for finder in others if hasattr(finder, "find_spec"))
        self._sought.add(name)  # Another finder may ask all the rest in its turn.
        try:
            return next(filter(None, specs), None)
        finally:
            self._sought.discard(name)

    def _execute(self, module):
        """Compiled afresh, so that no tuned value reaches `__pycache__`."""
        if objection := self._edited_constant():  # The model may have extended `sys.path` meanwhile.
            self.withdraw(objection)
        name, file, scope = module.__spec__.name, module.__spec__.origin, vars(module)
        marker, places = _Marker(self._modules.get(name, {})), {}

        def assigned(constant, value, line, source):
            own = value if type(value) in (bool, int, float, str, type(None)) else [type(value).__name__]
            places[constant] = {"own": own, "source": source, "file": file, "line": line}
            setting = self._modules.get(name, {}).get(constant)
            if not (setting and _is_same(value, setting["own"])):
                return value
            self._note(set=f"{name}:{constant}")
            return setting["value"]

        scope[_ASSIGNED] = assigned
        tree = ast.fix_missing_locations(marker.visit(_parsed(file)))
        exec(compile(tree, file, "exec", dont_inherit=True), scope)
        del scope[_ASSIGNED]
        self._note(module=name, assigns=[constant for constant in marker.sources if constant in scope])
        for constant, place in places.items():
            self._note(knob=f"{name}:{constant}", found=place)
        if constant := self._without_its_value(name, scope):
            self.withdraw(_changed(name, constant) + ", though any that were assigned by then stay set")

    def _set_variables(self):
        for name, setting in self._variables.items():
            if setting and setting["value"] is not None:
                if name in os.environ:
                    self._undo.callback(os.environ.__setitem__, name, os.environ[name])
                else:
                    self._undo.callback(os.environ.pop, name, None)
                os.environ[name] = setting["value"]
                self._note(set=f"{ENVIRONMENT}:{name}")

    def _objection(self):
        for name, setting in self._variables.items():
            if setting and os.environ.get(name) not in (None, setting["own"], setting["value"]):
                return _changed(ENVIRONMENT, name)
        for name in self._modules.keys() & sys.modules.keys():
            if constant := self._without_its_value(name, vars(sys.modules[name])):
                return f"{name} was imported before install(), too late for {constant}. Call install() first"
        return self._edited_constant()

    def _without_its_value(self, module, scope):
        for name, setting in self._modules.get(module, {}).items():
            if setting and not _is_same(scope.get(name), setting["value"]):
                return name
        return None

    def _edited_constant(self):
        """Found in the source text, before any other knob has its value."""
        for module, settings in self._modules.items():
            marker = _Marker(())
            try:
                marker.visit(_parsed(self._source_file(module)))
            except (AttributeError, TypeError, OSError, SyntaxError, ValueError):  # Its import will tell.
                continue
            for name, setting in settings.items():
                sources = marker.sources.get(name, set())
                if setting and sources.isdisjoint([setting["source"], repr(setting["value"])]):
                    return _changed(module, name)
        return None

    def _source_file(self, module):
        """Found without importing its package."""
        top, *rest = module.split(".")
        spec = self._spec(top, None)
        for part in rest:
            spec = importlib.machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations))
        return spec.origin

    def _note(self, **facts):
        if self._log:
            with contextlib.suppress(OSError), open(self._log, "a") as log:
                log.write(json.dumps(facts) + "\n")


class _Marker(ast.NodeTransformer):
    """After each of a module's own assignments to one of `names`, adds one that may replace the value.

    `sources` gets the text of what is assigned to any name.
    """

    def __init__(self, names):
        self._names, self.sources = names, {}

    def visit(self, node):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.expr)):
            return node
        if not isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)) or node.value is None:
            return self.generic_visit(node)
        statements, source = [node], ast.unparse(node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            for name in ast.walk(target):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                    self.sources.setdefault(name.id, set()).add(source)
                    if name.id in self._names:
                        call = f"{_ASSIGNED}({name.id!r}, {name.id}, {node.lineno}, {source!r})"
                        statements += ast.parse("\n" * (node.lineno - 1) + f"{name.id} = {call}").body
        return statements


def _parsed(file):
    with open(file, "rb") as source:
        return ast.parse(source.read(), file)


def _is_same(one, other):
    return type(one) is type(other) and one == other


def _changed(module, name):
    return f"{module}:{name} has changed since it was tuned, and yours wins"
