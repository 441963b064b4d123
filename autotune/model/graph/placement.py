"""Chooses the results to keep in L1.

A table tells calls apart only by their patterns. So the unit is a group of equal calls, whose results all
move or all stay.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from autotune.errors import UNREADABLE
from autotune.hardware import TILE, ceil_div, tiles
from autotune.model.graph.records import L1, RESULTS, Buffer, Graph, Kind, Step
from autotune.ops.cost import tile_bytes
from autotune.ops.linear.default import chosen_config, leaves_its_config_to_ttnn
from autotune.recipe import Data, Recipe
from autotune.space.call import COMPUTE, DRAM, TensorSpec

PLANNED_SHARE = 0.6  # of each moment's free L1. The rest is for gaps between tensors, and for temporaries.
FULLEST = 0.9  # of all L1, which a run with a plan may be seen to use
MOST_MOVES = 400  # since a table compares each new call with their patterns


@dataclass(frozen=True, eq=False)
class Move:
    """Keeping the results of one group in L1."""

    group: str
    buffers: Sequence[Buffer]
    gain_us: float


class Planner:
    """`tuned` is the same run as `untuned`, with the configs that the placement is to go with."""

    def __init__(self, untuned: Graph, tuned: Graph) -> None:
        self.untuned, self.tuned = untuned, tuned
        self._groups: dict[str, list[Step]] = defaultdict(list)
        for step in untuned.steps:
            self._groups[step.kind.group].append(step)
        self._holding = {group: _holding(steps) for group, steps in self._groups.items()}
        self._captures_before_l1 = _captures_before_l1(untuned)
        self.allowed = {group: move for group in self._groups if (move := self._move(group))}
        moves = [move for move in self.allowed.values() if move.gain_us > 0]
        self._moves = sorted(moves, key=lambda move: -move.gain_us / sum(map(_size_by_time, move.buffers)))

    def plan(self, barred: Collection[Move] = ()) -> list[Move]:
        """Those that gain most for their room come first, so a part of a plan is a more cautious one."""
        used = np.max(
            [[step.l1_bytes for step in graph.steps] for graph in (self.untuned, self.tuned)], axis=0
        )
        room = PLANNED_SHARE * (self.untuned.capacity - used)
        plan: list[Move] = []
        for move in self._moves:
            if move not in barred and len(plan) < MOST_MOVES and _take(room, move.buffers):
                plan.append(move)
        return plan

    def rules(self, plan: Sequence[Move]) -> list[Data]:
        """For the calls that make a placed result, and for those that read one and must not change for it."""
        moved, placed = {move.group for move in plan}, _buffers(plan)
        readers = {step.kind.group for buffer in placed for step in buffer.readers}
        found = []
        for group, steps in self._groups.items():
            if group in moved or group in readers:
                keywords = {
                    **(self._holding[group] or {}),
                    **({"memory_config": L1} if group in moved else {}),
                }
                rule = {
                    "positional": list(steps[0].kind.call.positional),
                    "keywords": keywords,
                    "placed": all(step.results and placed.issuperset(step.results) for step in steps),
                }
                # The calls differ where a config has narrowed their weights.
                kinds = {kind.group: kind for kind in (steps[0].kind, self.tuned.steps[steps[0].number].kind)}
                found += [{"call": kind.untuned, **rule} for kind in kinds.values()]
        return found

    def times_us(self, plan: Sequence[Move]) -> tuple[float, float]:
        """The estimates of the run, without and with it."""
        placed = _buffers(plan)
        steps = [step for step in self.untuned.steps if not step.kind.transfer]
        return sum(_time_us(step, ()) for step in steps), sum(_time_us(step, placed) for step in steps)

    def culprits(self, plan: Sequence[Move], trial: Graph) -> set[Move] | None:
        """The moves that made a run with the plan compute otherwise, or filled L1. None if it was sound."""
        move_of = {buffer: move for move in plan for buffer in move.buffers}
        found: set[Move] = set()
        sound = trial.whole and trial.makes_the_calls_of(self.untuned)
        for own, tuned, seen in zip(self.untuned.steps, self.tuned.steps, trial.steps, strict=False):
            if seen.kind.call.function != own.kind.call.function:
                break
            operands = [own.inputs.get(name) for name in tuned.kind.operands]
            if _places(seen.kind.operands.values()) != _places(
                tuned.kind.operands.values(), operands, move_of
            ):
                sound = False  # An earlier step is to blame.
                continue
            spread = _places(seen.kind.call.outputs) != _places(tuned.kind.call.outputs, own.results, move_of)
            crowded = seen.l1_bytes > max(FULLEST * trial.capacity, tuned.l1_bytes)
            near = {move_of[buffer] for buffer in (*own.inputs.values(), *own.results) if buffer in move_of}
            if spread or crowded or not _runs_alike(seen.kind, tuned.kind, closely=bool(near)):
                sound = False
                found |= near or _largest_alive(own, move_of, found)
        return None if sound else found

    def _move(self, group: str) -> Move | None:
        steps = self._groups[group]
        buffers = [buffer for step in steps for buffer in step.results]
        readers = [step for buffer in buffers for step in buffer.readers]
        if not buffers or any(self._holding[step.kind.group] is None for step in (steps[0], *readers)):
            return None
        if not all(map(_writes_to_dram, steps)) or any(item.lasting or item.exposed for item in buffers):
            return None
        if any(step.traced and step.captures < self._captures_before_l1 for step in steps):
            return None
        placed, changed = set(buffers), dict.fromkeys([*steps, *readers])
        return Move(group, buffers, sum(_time_us(step, ()) - _time_us(step, placed) for step in changed))


def _holding(steps: Sequence[Step]) -> dict[str, Recipe] | None:
    """The keywords that keep a group as it is when tensors move around it. None if nothing near it may."""
    kind = steps[0].kind
    for other in {step.kind for step in steps}:
        own_l1 = any(operand.memory == L1 for operand in other.operands.values())
        if own_l1 or other.programs is None or other.estimate_us() is None:
            return None
    keywords = {"memory_config": DRAM} if all(map(_writes_to_dram, steps)) else {}
    if not leaves_its_config_to_ttnn(kind.call) or not kind.hw:
        return keywords
    with suppress(*UNREADABLE):
        (buffers,) = (item.buffers for item in kind.programs or () if item.name.startswith("Matmul"))
        compute = kind.call.keywords.get(COMPUTE) or kind.compute  # A program config would lower ttnn's own.
        if compute and (config := chosen_config(kind.call, kind.hw, buffers)):
            return {**keywords, "program_config": config, COMPUTE: compute}
    return None


def _captures_before_l1(graph: Graph) -> int:
    """How many traces were captured before the last lasting tensor came into L1.

    Their replays could overwrite it, if they too had results there.
    """
    first_seen: dict[Buffer, int] = {}
    for step in graph.steps:
        for buffer in (*step.inputs.values(), *step.results):
            first_seen.setdefault(buffer, step.captures)
    lasting = (
        (buffer.spec.place(), count) for buffer, count in first_seen.items() if buffer.lasting and count
    )
    return max((count for place, count in lasting if "dram" not in (place.kind, place.buffer)), default=0)


def _writes_to_dram(step: Step) -> bool:
    """Whether it makes all its results, in DRAM, and can be told to make them elsewhere."""
    made = step.kind.programs and step.results and step.made == step.results
    return bool(made) and step.kind.takes_memory and all(item.spec.memory == DRAM for item in step.results)


def _time_us(step: Step, placed: Collection[Buffer]) -> float:
    in_l1 = [name for name, buffer in step.inputs.items() if buffer in placed]
    in_l1 += [RESULTS] * any(buffer in placed for buffer in step.results)
    return step.runs * (step.kind.estimate_us(in_l1) or 0)


def _take(room: np.ndarray, buffers: Sequence[Buffer]) -> bool:
    """Take their room, unless some moment lacks it."""
    for count, buffer in enumerate(buffers):
        if room[buffer.life].min() < _size(buffer):
            for taken in buffers[:count]:
                room[taken.life] += _size(taken)
            return False
        room[buffer.life] -= _size(buffer)
    return True


def _size(buffer: Buffer) -> int:
    """On each core. Its pages are dealt to all of them: its tiles, or else its rows."""
    assert buffer.maker and buffer.maker.kind.hw
    spec, cores = buffer.spec, buffer.maker.kind.hw.cores
    *batch, height, width = (1, 1, *spec.shape)
    if spec.layout == "row_major":
        return ceil_div(math.prod(batch) * height, cores) * tiles(width) * tile_bytes(spec.dtype) // TILE
    return ceil_div(math.prod(batch) * tiles(height) * tiles(width), cores) * tile_bytes(spec.dtype)


def _size_by_time(buffer: Buffer) -> int:
    return max(_size(buffer) * (buffer.life.stop - buffer.life.start), 1)


def _buffers(plan: Sequence[Move]) -> set[Buffer]:
    return {buffer for move in plan for buffer in move.buffers}


def _places(
    specs: Iterable[TensorSpec], buffers: Sequence[Buffer | None] = (), placed: Collection[Buffer] = ()
) -> list[Recipe]:
    """Where these tensors live, if those of their buffers that are `placed` are in L1."""
    return [
        L1 if buffer in placed else spec and spec.memory
        for spec, buffer in itertools.zip_longest(specs, buffers)
    ]


def _runs_alike(one: Kind, other: Kind, closely: bool) -> bool:
    """Whether they ran the same programs, with the same circular buffers as far as ttnn listed them.

    Attributes count only `closely`, since those of a model's own kernel hold addresses, which move.
    """
    if one.programs is None or other.programs is None or len(one.programs) != len(other.programs):
        return one.programs == other.programs
    return all(
        ours.name == theirs.name
        and (ours.attributes == theirs.attributes or not closely)
        and (ours.buffers == theirs.buffers or not (ours.buffers and theirs.buffers))
        for ours, theirs in zip(one.programs, other.programs, strict=True)
    )


def _largest_alive(step: Step, move_of: Mapping[Buffer, Move], blamed: Collection[Move]) -> set[Move]:
    """Nothing, if a move that is blamed already takes room during the step."""
    alive = [buffer for buffer in move_of if buffer.life.start <= step.number < buffer.life.stop]
    if not alive or any(move_of[buffer] in blamed for buffer in alive):
        return set()
    return {move_of[max(alive, key=_size)]}
