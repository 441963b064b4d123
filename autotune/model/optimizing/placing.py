"""The stage of `optimize` that keeps results in L1. Plans are tried in the model, from the fullest down.

A table tells calls apart only by their patterns. So the unit is a group of equal calls, whose results all
move or all stay.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import numpy as np

from autotune.errors import UNREADABLE, AutotuneError
from autotune.files import identity
from autotune.hardware import TILE, ceil_div, tiles
from autotune.judge.entries import Entry
from autotune.model.checking.model import Model, OutOfTime, without
from autotune.model.checking.outputs import ModelGate
from autotune.model.checking.runs import Fault, ModelRun
from autotune.model.graph.records import L1, RESULTS, Buffer, Graph, Kind, Step
from autotune.ops.cost import tile_bytes
from autotune.ops.linear.op import chosen_config, leaves_its_config_to_ttnn
from autotune.placed import rule_key
from autotune.recipe import Data, Recipe
from autotune.serving import unabridged
from autotune.space.call import COMPUTE, DRAM, TensorSpec
from autotune.store.whole_model import RESOLUTION_US
from autotune.tables.file import NO_EVIDENCE

PLANNED_SHARE = 0.6  # of each moment's free L1. The rest is for gaps between tensors, and for temporaries.
FULLEST = 0.9  # of all L1, which a run with a plan may be seen to use
MOST_MOVES = 400  # since a table compares each new call with their patterns
NAME = "placement"
PLANS = 5  # the fullest, its halves, and if none of those gains, two quarters
USUAL_PLANS = 3
TRIALS = 6  # runs in which a plan may lose the moves that do harm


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
        self.groups: dict[str, list[Step]] = defaultdict(list)
        for step in untuned.steps:
            self.groups[step.kind.group].append(step)
        self._holding = {group: _holding(steps) for group, steps in self.groups.items()}
        self._captures_before_l1 = _captures_before_l1(untuned)
        self.allowed = {group: move for group in self.groups if (move := self._move(group))}
        moves = [move for move in self.allowed.values() if move.gain_us > 0]
        self._moves = sorted(moves, key=lambda move: -move.gain_us / max(self._room_for(move).sum(), 1))

    def plan(self, barred: Collection[Move] = ()) -> list[Move]:
        """Those that gain most for their room come first, so a part of a plan is a more cautious one."""
        used = [[step.l1_bytes for step in graph.steps] for graph in (self.untuned, self.tuned)]
        room = PLANNED_SHARE * (self.untuned.capacity - np.max(used, axis=0)).clip(min=0)
        plan: list[Move] = []
        for move in self._moves:
            left = room - self._room_for(move)
            if move not in barred and len(plan) < MOST_MOVES and left.min() >= 0:
                plan, room = [*plan, move], left
        return plan

    def _room_for(self, move: Move) -> np.ndarray:
        """The bytes of a core's L1 that it takes during each step."""
        taken = np.zeros(len(self.untuned.steps))
        for buffer in move.buffers:
            taken[buffer.life] += _size(buffer)
        return taken

    def rules(self, plan: Sequence[Move]) -> list[Data]:
        """For the calls that make a placed result, and for those that read one and must not change for it."""
        moved, placed = {move.group for move in plan}, _buffers(plan)
        readers = {step.kind.group for buffer in placed for step in buffer.readers}
        found = []
        for group, steps in self.groups.items():
            if group in moved or group in readers:
                keywords = (self._holding[group] or {}) | ({"memory_config": L1} if group in moved else {})
                is_placed = all(step.results and placed.issuperset(step.results) for step in steps)
                own, tuned = steps[0].kind, self.tuned.steps[steps[0].number].kind
                rule = {"positional": list(own.call.positional), "keywords": keywords, "placed": is_placed}
                # The calls differ where a config has narrowed their weights.
                kinds = {own.group: own, tuned.group: tuned}
                found += [{"call": kind.untuned, **rule} for kind in kinds.values()]
        return found

    def culprits(self, plan: Sequence[Move], trial: Graph) -> set[Move] | None:
        """The moves that made a run with the plan compute otherwise, or filled L1. None if it was sound."""
        move_of = {buffer: move for move in plan for buffer in move.buffers}
        found: set[Move] = set()
        sound = trial.whole and trial.makes_the_calls_of(self.untuned)
        for own, tuned, seen in zip(self.untuned.steps, self.tuned.steps, trial.steps, strict=False):
            if seen.kind.call.function != own.kind.call.function:
                break
            operands = [own.inputs.get(name) for name in tuned.kind.operands]
            planned = _places(tuned.kind.operands.values(), operands, move_of)
            if _places(seen.kind.operands.values()) != planned:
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
        steps = self.groups[group]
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
    lasting = [(buffer.spec.place(), n) for buffer, n in first_seen.items() if buffer.lasting and n]
    return max((n for place, n in lasting if "dram" not in (place.kind, place.buffer)), default=0)


def _writes_to_dram(step: Step) -> bool:
    """Whether it makes all its results, in DRAM, and can be told to make them elsewhere."""
    made = step.kind.programs and step.results and step.made == step.results
    return bool(made) and step.kind.takes_memory and all(item.spec.memory == DRAM for item in step.results)


def _time_us(step: Step, placed: Collection[Buffer]) -> float:
    in_l1 = [name for name, buffer in step.inputs.items() if buffer in placed]
    in_l1 += [RESULTS] * any(buffer in placed for buffer in step.results)
    return step.runs * (step.kind.estimate_us(in_l1) or 0)


def _size(buffer: Buffer) -> int:
    """On each core. Its pages are dealt to all of them: its tiles, or else its rows."""
    assert buffer.maker and buffer.maker.kind.hw
    spec, cores = buffer.spec, buffer.maker.kind.hw.cores
    *batch, height, width = (1, 1, *spec.shape)
    if spec.layout == "row_major":
        return ceil_div(math.prod(batch) * height, cores) * tiles(width) * tile_bytes(spec.dtype) // TILE
    return ceil_div(math.prod(batch) * tiles(height) * tiles(width), cores) * tile_bytes(spec.dtype)


def _buffers(plan: Sequence[Move]) -> set[Buffer]:
    return {buffer for move in plan for buffer in move.buffers}


def _places(
    specs: Iterable[TensorSpec], buffers: Sequence[Buffer | None] = (), placed: Collection[Buffer] = ()
) -> list[Recipe]:
    """Where these tensors live, if those of their buffers that are `placed` are in L1."""
    pairs = itertools.zip_longest(specs, buffers)
    return [L1 if buffer in placed else spec and spec.memory for spec, buffer in pairs]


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


@dataclass
class Placing:
    """`untuned` is the model's graph. `outcome` says why the table has no placement, if it has none."""

    model: Model
    untuned: Graph
    outcome: str = "none gains. A result that is read back or kept never moves, nor do those of equal calls"
    _barred: set[Move] = field(default_factory=set)
    _graphs: dict[str, Graph] = field(default_factory=dict)  # of the sound plans, by their entry's call

    def __post_init__(self) -> None:
        self._planner, self._best = Planner(self.untuned, self.untuned), list[Entry]()

    @property
    def runs(self) -> int:
        """About how many runs of the model it will take."""
        if self._obstacle() or not self._planner.plan():
            return 0
        return TRIALS + (USUAL_PLANS + 1) * (2 * self.model.pairs + 3 if self.model.device == "card" else 1)

    def forbids(self, entry: Entry) -> bool:
        """Whether it is a placement that moves what this model does not allow, as after an edit."""
        rules = self._rules_here(entry)
        moved = {group for group, rule in rules if rule["keywords"].get("memory_config") == L1}
        return self.untuned.whole and not moved <= self._planner.allowed.keys()

    def _rules_here(self, entry: Entry) -> list[tuple[str, Data]]:
        """Those of a placement that serve a call of this model, each with its group."""
        chip = entry.provenance.arch, entry.grid
        rules = ((rule_key(rule["call"], chip), rule) for rule in entry.placement)
        return [(group, rule) for group, rule in rules if group in self._planner.groups]

    def place(self, proven: ModelRun, held: Sequence[Entry] = ()) -> ModelRun:
        """The model's run with the same configs, and with the best plan.

        If no plan is found, the placements that `proven` has, or else those `held` back from it, may stay.
        """
        entries = [entry for entry in proven.entries if not self._rules_here(entry)]
        old = [*without(proven.entries, *entries), *held]
        if self.model.device == "sim" and any(entry.provenance.measured for entry in old):
            self.outcome = "an estimate does not replace a measured one"
        elif obstacle := self._obstacle():
            self.outcome = obstacle
        elif self._planner.plan():
            with self._keeping_the_configs():
                self._try_plans(entries, proven)
        for placements in filter(None, (self._best, old)):
            with self._keeping_the_configs():
                with suppress(OutOfTime):  # It has been timed already, if not against the untuned model.
                    self.model.timed([*entries, *placements])
                if not (fault := self.model.fault([*entries, *placements])):
                    return self.model.result([*entries, *placements])
                self.outcome = f"the model failed with it: {fault.reason}"
        return proven

    @contextmanager
    def _keeping_the_configs(self) -> Iterator[None]:
        """They are proven, and must not be lost for what goes wrong here."""
        try:
            yield
        except (OutOfTime, AutotuneError) as error:
            self.outcome = str(error) or "the time ran out first"

    def _try_plans(self, entries: Sequence[Entry], proven: ModelRun) -> None:
        if any(entry.patterns for entry in proven.matched("changed")):
            tuned = self.model.graph(entries)
            if not (tuned.whole and tuned.makes_the_calls_of(self.untuned)):
                self.outcome = "the model's calls differ from run to run"
                return
            self._planner = Planner(self.untuned, tuned)
        plans = [self._planner.plan()]
        for number in range(PLANS):
            if not plans or not (plan := self._sound_part(plans.pop(0), entries, replan=not number)):
                continue
            if str((entry := self._entry(plan)).provenance.call) not in self._graphs:
                plans.insert(0, plan)  # A failure hides those after it, so the trials go on.
                continue
            if fault := self._fault(entry, entries):
                self.outcome = f"the model failed with it: {fault.reason}"
            elif (entry := self._timed(entry, entries)).gain > max([1, *(best.gain for best in self._best)]):
                self._best = [entry]
            else:
                self.outcome = "no plan measured faster"
            # Only a card can find that a part of a sound plan is faster than the whole.
            if (half := len(plan) // 2) and (not self._best or (entry.provenance.measured and not number)):
                plans += [plan[:half], plan[half:]]

    def _fault(self, placement: Entry, entries: Sequence[Entry]) -> Fault | None:
        """It must also keep the bits without the configs, which may leave the table before it does."""
        knobs = [entry for entry in entries if entry.constants]
        gate = self.model.gate if self.model.result(knobs).difference.differing else ModelGate()
        return self.model.result([*knobs, placement]).fault(gate) or self.model.fault([*entries, placement])

    def l1_use(self, entries: Sequence[Entry]) -> Data | None:
        """The bytes of a core's L1 at each call, with these entries."""
        plans = (self._graphs.get(str(entry.provenance.call)) for entry in entries)
        graph = next(filter(None, plans), self._planner.tuned)
        calls = []
        for before, step in zip(self._planner.tuned.steps, graph.steps, strict=True):
            if step.runs and step.kind.programs:
                resident, with_the_plan = (it.held + it.kind.allocated for it in (before, step))
                call = {"function": step.kind.call.function, "site": step.site, "buffers": step.kind.buffers}
                calls.append({**call, "resident": resident, "placed": max(with_the_plan - resident, 0)})
        return {"capacity": graph.capacity, "calls": calls} if calls and graph.whole else None

    def _obstacle(self) -> str | None:
        if not self.untuned.whole:
            begun = self.untuned.steps
            return "the model failed while its graph was recorded" if begun else "the time was too short"
        if len({step.kind.hw for step in self.untuned.steps} - {None}) > 1:
            return "the model runs on several kinds of chip"
        if "tuned" in self.untuned.uses and "install" not in self.untuned.uses:
            return "the model uses tuned(), and only install() can place results"
        if self.model.device != "sim" and not self.model.pairs:
            return "with --pairs 0 no plan can be timed"
        return None

    def _sound_part(self, plan: list[Move], entries: Sequence[Entry], replan: bool) -> list[Move]:
        """It is among the `_graphs` if every call runs the same programs with it, and L1 keeps a margin."""
        for _ in range(TRIALS):
            if not plan:
                break
            trial = self.model.graph([*entries, entry := self._entry(plan)])
            if (culprits := self._planner.culprits(plan, trial)) is None:
                self._graphs[str(entry.provenance.call)] = trial
                break
            self.outcome = "every plan changed what the model's calls compute, or filled L1"
            self._barred |= culprits or set(plan[len(plan) // 2 :])
            plan = [move for move in plan if move not in self._barred]
            if culprits and replan:  # Their room may serve others.
                plan = self._planner.plan(self._barred)
        return plan

    def _entry(self, plan: Sequence[Move]) -> Entry:
        """With estimated times."""
        hw = next(step.kind.hw for step in self.untuned.steps if step.kind.hw)
        steps = [step for step in self.untuned.steps if not step.kind.transfer]
        rules, placed = self._planner.rules(plan), _buffers(plan)
        results = sum(not buffer.lasting for step in steps for buffer in step.made)
        choice = {
            "variant": NAME,
            "config": {"placed": len(placed), "results": results},
            "recipe": {NAME: rules},
            "rewrite": {},
            "bit_identical": True,
            "latency_source": "estimated",
            "baseline_us": sum(_time_us(step, ()) for step in steps),
            "latency_us": sum(_time_us(step, placed) for step in steps),
        }
        provenance = {
            **NO_EVIDENCE,
            "space": NAME,
            "call": identity(rules),
            "arch": hw.arch,
            "device": self.model.device,
            "latency_source": "estimated",
            "ttnn_version": self.untuned.release,
        }
        return Entry.from_data(unabridged(NAME, hw.grid, [self.untuned.release], provenance, drop_in=choice))

    def _timed(self, entry: Entry, entries: Sequence[Entry]) -> Entry:
        """On a card, with the model's times without and with it. It has none unless it gains beyond doubt."""
        if self.model.device == "sim":
            return entry
        assert entry.drop_in
        time = self.model.time_of(entry, [*entries, entry])
        choice = replace(entry.drop_in, baseline_us=None, latency_us=None, latency_source="measured")
        if time and time.saving_low_us > RESOLUTION_US:
            choice = replace(choice, baseline_us=time.before_us, latency_us=time.after_us)
        provenance = replace(entry.provenance, latency_source="measured", finals=True)
        return replace(entry, drop_in=choice, provenance=provenance)
