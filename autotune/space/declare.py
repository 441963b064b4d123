"""`Space` and `Variant`: what a space file declares."""

import builtins
import inspect
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autotune.defaults import DEFAULT_MIN_PCC
from autotune.errors import UsageError, unknown
from autotune.space.params import Config, Function, OneOf, OnRequest, Rule, Value, Values

SetupFunction = Callable[[Any, Any, Config], Callable[[], Any]]  # ttnn's device and tensors, to the call
Transform = Callable[[Any, Config], Any]  # from tensors to tensors

GATES = ("exact", "accurate")
DISPATCHES = ("worker", "eth", "worker-row", "worker-col", "eth-row", "eth-col")  # the cores, and their axis
DATA_HOOKS = ("inputs", "reference", "identity_inputs")
BASELINE_SOURCES = ("model", "declared", "inferred")
RESERVED = ("variant", "c", "config", "p", "problem", "hw", "tuned", "modules", "recorded_call", "replace")


@dataclass(frozen=True)
class Baseline:
    """What the model runs today, and how that is known."""

    variant: str
    params: Mapping[str, Value] = field(default_factory=dict)
    source: str = "declared"


@dataclass(frozen=True)
class Variant:
    """One way to compute a space. `Space.variant` describes the fields."""

    name: str
    setup: SetupFunction
    params: Mapping[str, Values | OnRequest]
    where: tuple[Rule, ...]
    needs: str | None
    first: Sequence[Mapping[str, Value]]
    estimate: Rule | None
    calibrated: bool
    emulate: Transform | None
    numerics: Rule | None
    recipe: Rule | None
    changes: Rule | None
    view: Transform | None
    keywords: Rule | None = None


class Space:
    """One unit of a model: its inputs, a torch reference, a baseline and the variants to search.

    Keywords other than those named are problem fields, which `--set` overrides. `arch`, `grid`,
    `dispatch` and `reserve_l1` (in bytes) are the defaults of the options of those names. `in_place` is
    a tuple of the inputs that a call may overwrite, and `opened_with` a dict of keywords for opening the
    device, such as `l1_small_size`.

    >>> space = Space(rows=64, calls=32)
    >>> @space.variant(depth=(1, 2, 4), where=lambda depth, rows: depth <= rows // 32)
    ... def mine(device, inputs, config): ...
    >>> list(space.variants)
    ['mine']
    """

    # Stored notebook spaces are pickles, so a new member here or in `Variant` needs its default on the class.
    built_on: tuple[object, ...] = ()  # what an op's fingerprints hold in place of the tuner's own code

    def __init__(
        self,
        *,
        gate: str = "exact",
        calls: int = 1,
        inferred: Iterable[str] = (),
        min_pcc: float = DEFAULT_MIN_PCC,
        error_factor: float = 2.0,
        real_inputs: Mapping[str, str | Path] | None = None,
        arch: str | None = None,
        grid: str | None = None,
        reserve_l1: int = 0,
        in_place: Iterable[str] = (),
        opened_with: Mapping[str, Value] | None = None,
        dispatch: str | None = None,
        **fields: Value | OneOf,
    ) -> None:
        if gate not in GATES:
            raise unknown("gate", gate, GATES)
        if not isinstance(calls, int) or calls < 1:
            raise UsageError(f"calls must be a whole number of 1 or more, not {calls!r}.")
        if isinstance(in_place, str) or not isinstance(in_place, Iterable):
            raise UsageError(f'in_place is a tuple of the names of inputs, as ("cache",), not {in_place!r}.')
        if not isinstance(opened_with, Mapping | None):
            raise UsageError(f"opened_with is a dict of keywords to open the device, not {opened_with!r}.")
        if dispatch not in (None, *DISPATCHES):
            raise unknown("dispatch", dispatch, DISPATCHES)
        _refuse_reserved(fields)
        self.gate, self.calls, self.inferred = gate, calls, tuple(inferred)
        self.min_pcc, self.error_factor = min_pcc, error_factor
        self.real_inputs = dict(real_inputs or {})
        self.arch, self.grid, self.reserve_l1 = arch, grid, reserve_l1
        self.fields, self.in_place = fields, tuple(in_place)
        self.opened_with, self.dispatch = dict(opened_with or {}), dispatch
        self.probes: dict[str, SetupFunction] = {}
        self.screened: set[str] = set()  # the variants whose configs ttnn is asked about before a trial
        self.variants: dict[str, Variant] = {}
        self.hooks: dict[str, Rule] = {}
        self.covers: Sequence[str] = ()  # the entries whose calls a chain times together
        self.model_table: str | None = None
        self.path, self.from_cells = _declaring_file()
        self.code: object = None  # what `load_space` found for its fingerprints

    @property
    def name(self) -> str:
        """A space is named after its file."""
        return self.path.stem

    def variant(
        self,
        name: str | None = None,
        /,
        *,
        where: Rule | Iterable[Rule] = (),
        needs: str | None = None,
        first: Sequence[Mapping[str, Value]] = (),
        estimate: Rule | None = None,
        calibrated: bool = True,
        emulate: Transform | None = None,
        numerics: Rule | None = None,
        recipe: Rule | None = None,
        changes: Rule | None = None,
        view: Transform | None = None,
        keywords: Rule | None = None,
        **params: Values | OnRequest,
    ) -> Callable[[Function], Function]:
        """Declare `setup(device, inputs, config)`, which returns the call to gate and time.

        A *rule* is a function whose argument names are fields or parameters, `hw` for the chip, `p`
        for the whole problem or `c` for the whole config. It runs once per distinct set of arguments.

        params: each parameter's values, or a rule over earlier parameters that gives them. A rule
            that gives None leaves the parameter out.
        where: rules that a valid config satisfies.
        needs: a module of the model; without it the variant is skipped on a card or the simulator.
        first: partial configs to try before the search begins.
        estimate: a rule for the latency in microseconds.
        calibrated: False if the estimate only ranks this variant's configs against each other.
        emulate: `(inputs, config)` to the outputs in torch, for the `estimate` device.
        numerics: a rule whose result is equal for configs that are expected to give equal bits.
        recipe: a rule for the ttnn configs to export, as `autotune.recipe` describes.
        changes: a rule for what the model must change beyond its program config; empty if drop-in.
        view: `(outputs, config)` to the outputs in the space's shapes, for a variant with its own layout.
        keywords: a rule for those that the config sets in the model's call, in an op's space.
        """
        if callable(name):
            return self.variant()(name)
        _refuse_reserved(params)
        rules = (where,) if callable(where) else tuple(where)
        # A generator would be empty the second time that it is listed.
        params.update({key: tuple(item) for key, item in params.items() if isinstance(item, Generator)})
        options = (needs, first, estimate, calibrated, emulate, numerics, recipe, changes, view, keywords)

        def register(setup: Function) -> Function:
            key = name or setup.__name__
            self._require_new("variant", key, self.variants)
            self.variants[key] = Variant(key, setup, params, rules, *options)
            return setup

        return register

    def probe(self, setup: Function) -> Function:
        """Declare a side timing, written like a variant's set-up. It explains a result and never competes.

        It is timed with the baseline's config and with the winner's.
        """
        self._require_new("probe", setup.__name__, self.probes)
        self.probes[setup.__name__] = setup
        return setup

    def inputs(self, function: Function) -> Function:
        """Declare the rule that makes `{name: tensor or Input}`. It is called with torch seeded."""
        return self._hook("inputs", function)

    def reference(self, function: Function) -> Function:
        """Declare `(inputs, p)` to a tensor or `Output`, or a dict of them. Inputs are float64."""
        return self._hook("reference", function)

    def identity_inputs(self, function: Function) -> Function:
        """Declare `(inputs, p)` to `{name: tensor}`: changes that make a set for bit-identity alone."""
        return self._hook("identity_inputs", function)

    def baseline(self, variant: str | Rule, /, source: str = "declared", **params: Value) -> Rule:
        """Name the baseline's variant and parameters, or decorate a rule that returns a `Baseline`.

        Parameters that are left out take their first valid value.
        """
        if callable(variant):
            return self._hook("baseline", variant)
        if source not in BASELINE_SOURCES:
            raise unknown("baseline source", source, BASELINE_SOURCES)
        return self._hook("baseline", lambda: Baseline(variant, params, source))

    def model_baseline(self, table: str) -> Callable[[Function], Function]:
        """Declare `(table, device, p)` to the model's own `Baseline`, or None if it has no entry.

        `table` is "module:name". It is used on a card or the simulator, when the module is found.
        """
        self.model_table = table
        return lambda function: self._hook("model_baseline", function)

    def check(self, function: Function) -> Function:
        """Declare a rule that returns what is wrong with the problem's fields, or None."""
        return self._hook("check", function)

    def roofline(self, function: Function) -> Function:
        """Declare a rule for `(the least possible microseconds, what bounds them)`."""
        return self._hook("roofline", function)

    def miniature(self, function: Function) -> Function:
        """Declare a rule for `{field: value}`: a smaller problem that rounds alike, for emulation."""
        return self._hook("miniature", function)

    def entry(self, function: Function) -> Function:
        """Declare a rule for the key in the exported tables. The default is the space's name."""
        return self._hook("entry", function)

    def _require_new(self, kind: str, name: str, declared: Iterable[str]) -> None:
        in_notebook = self.from_cells and hasattr(builtins, "get_ipython")  # whose cells may be run again
        if name in declared and not in_notebook:
            raise UsageError(f"The {kind} {name!r} is declared twice.")

    def _hook(self, name: str, function: Function) -> Function:
        self.hooks[name] = function
        return function


def _refuse_reserved(names: Iterable[str]) -> None:
    for name in names:
        if name in RESERVED:
            raise UsageError(f"{name!r} is reserved and cannot name a field or a parameter.")


def _declaring_file() -> tuple[Path, bool]:
    """The file whose top level is making this space, and whether that is rather a notebook's cell."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    if frame is None:
        return Path("<unknown>").resolve(), True
    path, scope = Path(frame.f_code.co_filename).resolve(), frame.f_globals
    # A notebook's debugger writes each cell to a file.
    in_notebook = "get_ipython" in scope and Path(scope.get("__file__", "")).resolve() != path
    return path, in_notebook or not path.is_file()
