"""The stage of `optimize` that keeps results in L1. Plans are tried in the model, from the fullest down."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from autotune.errors import AutotuneError
from autotune.files import identity
from autotune.judge.entries import Entry
from autotune.model.checking.model import Model, OutOfTime, without
from autotune.model.checking.outputs import ModelGate
from autotune.model.checking.runs import Fault, ModelRun
from autotune.model.graph.placement import Move, Planner
from autotune.model.graph.records import L1, Graph
from autotune.placed import rule_key
from autotune.recipe import Data
from autotune.serving import unabridged
from autotune.store.whole_model import RESOLUTION_US
from autotune.tables.listing import NO_EVIDENCE

NAME = "placement"
PLANS = 5  # the fullest, its halves, and if none of those gains, two quarters
USUAL_PLANS = 3
TRIALS = 6  # runs in which a plan may lose the moves that do harm


@dataclass
class Placing:
    """`untuned` is the model's graph. `outcome` says why the table has no placement, if it has none."""

    model: Model
    gate: ModelGate
    untuned: Graph
    outcome: str = "none gains. A result that is read back or kept never moves, nor do those of equal calls"
    _barred: set[Move] = field(default_factory=set)
    _graphs: dict[str, Graph] = field(default_factory=dict)  # of the sound plans, by their entry's call

    def __post_init__(self) -> None:
        self._planner, self._best = Planner(self.untuned, self.untuned), list[Entry]()
        self._groups = {step.kind.group for step in self.untuned.steps}

    @property
    def runs(self) -> int:
        """About how many runs of the model it will take."""
        if self._obstacle() or not self._planner.plan():
            return 0
        return TRIALS + (USUAL_PLANS + 1) * (2 * self.model.pairs + 3 if self.model.device == "card" else 1)

    def forbids(self, entry: Entry) -> bool:
        """Whether it is a placement that moves what this model does not allow, as after an edit."""
        moved = {
            group for group, rule in self._rules_here(entry) if rule["keywords"].get("memory_config") == L1
        }
        return self.untuned.whole and not moved <= self._planner.allowed.keys()

    def _rules_here(self, entry: Entry) -> list[tuple[str, Data]]:
        """Those of a placement that serve a call of this model, each with its group."""
        chip = entry.provenance.arch, entry.grid
        rules = ((rule_key(rule["call"], chip), rule) for rule in entry.placement)
        return [(group, rule) for group, rule in rules if group in self._groups]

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
                if not (fault := (result := self.model.result([*entries, *placements])).fault(self.gate)):
                    return result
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
        gate = self.gate if self.model.result(knobs).difference.differing else ModelGate()
        alone = self.model.result([*knobs, placement]).fault(gate)
        return alone or self.model.result([*entries, placement]).fault(self.gate)

    def l1_use(self, entries: Sequence[Entry]) -> Data | None:
        """The bytes of a core's L1 at each call, with these entries."""
        plans = (self._graphs.get(str(entry.provenance.call)) for entry in entries)
        graph = next(filter(None, plans), self._planner.tuned)
        calls = [
            {
                "function": step.kind.call.function,
                "site": step.site,
                "buffers": step.kind.buffers,
                "resident": before.l1_bytes - before.kind.buffers,
                "placed": max(step.l1_bytes - step.kind.buffers - before.l1_bytes + before.kind.buffers, 0),
            }
            for before, step in zip(self._planner.tuned.steps, graph.steps, strict=True)
            if step.runs and step.kind.programs
        ]
        return {"capacity": graph.capacity, "calls": calls} if calls and graph.whole else None

    def _obstacle(self) -> str | None:
        if not self.untuned.whole:
            return (
                "the model failed while its graph was recorded"
                if self.untuned.steps
                else "the time was too short"
            )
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
        steps, rules = self.untuned.steps, self._planner.rules(plan)
        hw = next(step.kind.hw for step in steps if step.kind.hw)
        results = sum(not buffer.lasting for step in steps if not step.kind.transfer for buffer in step.made)
        before, after = self._planner.times_us(plan)
        choice = {
            "variant": NAME,
            "config": {"placed": sum(len(move.buffers) for move in plan), "results": results},
            "recipe": {NAME: rules},
            "rewrite": {},
            "bit_identical": True,
            "latency_source": "estimated",
            "baseline_us": before,
            "latency_us": after,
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
        times = (
            (time.before_us, time.after_us) if time and time.saving_low_us > RESOLUTION_US else (None, None)
        )
        return replace(
            entry,
            drop_in=replace(
                entry.drop_in, baseline_us=times[0], latency_us=times[1], latency_source="measured"
            ),
            provenance=replace(entry.provenance, latency_source="measured", finals=True),
        )
