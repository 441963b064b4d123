"""What a supervisor and its worker send each other.

The supervisor sends a `Request`, or None when the worker is to leave. The worker sends `Entered` at each
stage of its work, and then the answer, or the `AutotuneError` that it met.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, Generic, Literal, ParamSpec, TypeVar

Answer = TypeVar("Answer")
Owner = TypeVar("Owner")
Parameters = ParamSpec("Parameters")

# Each stage has its own deadline. A first call is in "compile", and work on the host alone is in "check".
Stage = Literal["set-up", "compile", "run", "time", "check"]
EnterStage = Callable[[Stage], None]


class Request(Generic[Answer]):
    """A call of a method of the worker's `Session` or `LoadedSpace`, as `Request(Session.load, job)`."""

    def __init__(
        self,
        method: Callable[Concatenate[Owner, Parameters], Answer],
        *arguments: Parameters.args,
        **keywords: Parameters.kwargs,
    ) -> None:
        self.name, self.arguments, self.keywords = method.__name__, arguments, keywords


@dataclass(frozen=True)
class Entered:
    """The worker has begun a stage. It begins "time" only once the supervisor has answered this."""

    stage: Stage
