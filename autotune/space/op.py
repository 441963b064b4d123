"""`Op`: what there is to know about tuning the calls of some ttnn functions."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import Hardware
from autotune.recipe import Recipe
from autotune.space.call import Call
from autotune.space.declare import Baseline, Space
from autotune.space.params import Value
from autotune.space.pool import Candidate

Knobs = Mapping[str, Any]
Params = Mapping[str, Any]
Tensors = Mapping[str, Any]  # torch's, by the names of the call's arguments
Reference = Callable[[Call, Tensors], Any]


@dataclass(frozen=True)
class View:
    """A call as the named fields of a space, from which its knobs, estimates and emulation follow.

    inputs: the space's name for each of the call's tensors.
    inferred: the fields that are guesses.
    whole: whether the fields say all that the call does.
    recorded: the call, where they do not.
    """

    builder: Callable[..., Space]
    fields: Mapping[str, Value]
    baseline: Baseline
    inputs: Mapping[str, str]
    inferred: tuple[str, ...] = ()
    whole: bool = True
    recorded: Call | None = None

    def space(self, **options: Any) -> Space:
        space = self.builder(**self.fields, **options)
        space.baseline(self.baseline.variant, source=self.baseline.source, **self.baseline.params)
        if self.recorded:
            space.hooks["recorded_call"] = lambda: self.recorded
        return space


@dataclass(frozen=True)
class Op:
    """A config of a call is a patch of its keywords. ttnn itself says which patches are valid.

    functions: ttnn's names, as `softmax` or `experimental.rotary_embedding_llama`.
    knobs: each knob's values, or a rule over earlier knobs that gives them, as in `Space.variant`. For
        several sets of knobs, a dict of such dicts by name; `params["variant"]` then says which.
        Fidelity and accumulation are added where the function takes a compute config.
    patch: the keywords to replace for these values of the knobs, as `autotune.recipe` describes.
    reference: the result in torch, from float64 inputs. Where there is none or it gives None: ttnn's
        golden function if the device bears it out. Failing that, a config must keep the baseline's bits.
    revision: raise it when results stop being comparable with earlier ones.
    unsafe: whether a config is known to hang or to corrupt memory. It is never tried.
    numerics: equal for configs that are expected to give equal bits. It only orders the search. It is
        asked about the baseline too, as `estimate` is.
    changes: what the model must change to run a config, beyond passing the patch.
    estimate: microseconds, to order the search and to rank on the simulator. The baseline's only
        parameter is `variant="model"`.
    inputs: torch tensors or `Input`s, for the arguments that Gaussian noise does not suit.
    identity_inputs: changes to drawn inputs, for a set on which only the bits are compared.
    activations: the tensors that change from call to call; by default the first. The first of them
        gets outliers.
    launch: `(call, arguments, patch)`, both as ttnn objects, to the function to time, where that is not
        simply the patched call.
    prepares: the tensors that `launch` has ttnn lay out, so that any recorded layout will do.
    aliases: the calls that a model makes in place of this one, once it has made it.
    summary: `op` and the sizes, which name the space; by default the first tensor's shape.
    op_codes, from_profile: the profiler's names for the op, and the call that makes such a row. A row
        comes as a call of its op code, with its attributes and with tensors named "0", "1" and so on.
    opened_with: keywords for opening the device that its calls need, where a profile does not say.
    view: reads a call into named fields, whose space then takes the place of `knobs` and `patch`. It
        raises `Untunable` for a call that they cannot hold.
    sweep_prior: an estimate for the rows of a replay file, given the file's problem.
    """

    functions: tuple[str, ...]
    knobs: Callable[[Call, Hardware], Knobs]
    patch: Callable[[Call, Params], Mapping[str, Recipe]]
    reference: Reference | None = None
    revision: int = 1
    unsafe: Callable[[Call, Params], bool] | None = None
    numerics: Callable[[Call, Params], Hashable] | None = None
    changes: Callable[[Call, Params], Sequence[str]] | None = None
    estimate: Callable[[Call, Params], float] | None = None
    inputs: Callable[[Call], Tensors] | None = None
    identity_inputs: Callable[[Call, Tensors], Tensors] | None = None
    activations: tuple[str, ...] = ()
    launch: Callable[[Call, dict[str, Any], dict[str, Any]], Callable[[], Any]] | None = None
    aliases: Callable[[Call], Sequence[Call]] | None = None
    summary: Callable[[Call], dict[str, Value]] | None = None
    op_codes: tuple[str, ...] = ()
    from_profile: Callable[[Call], Call] | None = None
    opened_with: Mapping[str, Value] = field(default_factory=dict)
    view: Callable[[Call, Hardware], View] | None = None
    prepares: tuple[str, ...] = ()
    sweep_prior: Callable[[Params], Callable[[Candidate], float | None]] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.functions, str) or not all(isinstance(name, str) for name in self.functions):
            raise UsageError(f'An Op\'s functions are a tuple of names, as ("add",), not {self.functions!r}.')
        object.__setattr__(self, "functions", tuple(name.removeprefix("ttnn.") for name in self.functions))

    def summarise(self, call: Call) -> dict[str, Value]:
        if self.summary:
            return self.summary(call)
        shapes = ["x".join(map(str, tensor.shape)) for tensor in call.tensors.values()]
        return {"op": call.name, **({"shape": shapes[0]} if shapes else {})}
