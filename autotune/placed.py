"""Serves a table's placements. Each table holds a copy, so it imports only the table's other modules.

A rule is for one exact call, since the next op may round differently or mind its operand's place. For the
same reason a call that has no rule never gets a placed tensor, but a copy of it in DRAM.
"""

import json
import re

from autotune.lookup import plain
from autotune.rewriter import queue_of

MOST_PLACED = 50_000  # tensors that are remembered. None of them outlives an inference.
_L1_IS_FULL = re.compile(r"clash with L1 buffers|Out of Memory.* L1 ")
_WRITES_ITS_OPERAND = re.compile(r".*(_|in_?place)|copy|assign|deallocate")


class Placements:
    """`positional` names the leading arguments of each function that has a rule."""

    def __init__(self, ttnn, entries, table):
        self._ttnn, self._rules, self._placed, self.positional = ttnn, {}, {}, {}
        remedy = "Call install(placement=False), or run `autotune optimize` on a command that takes it."
        self._hint = f"{table} keeps some results in L1, and tuning did not see this path. {remedy}"
        for entry in entries:
            for rule in placement_of(entry):
                chip = entry["provenance"]["arch"], entry["grid"]
                self._rules.setdefault(rule_key(rule["call"], chip), (entry, rule))
                self.positional[rule["call"]["function"]] = rule["positional"]

    def find(self, key, chip):
        """The entry and the rule for a call's key, or two Nones."""
        return self._rules.get(rule_key(plain(in_dram(key)), chip), (None, None))

    def note(self, result):
        """These tensors are in L1 because of a rule."""
        if isinstance(result, (list, tuple)):
            for item in result:
                self.note(item)
        elif hasattr(result, "tensor_id"):
            self._placed[result.tensor_id] = None
            if len(self._placed) > MOST_PLACED:
                self._placed = dict.fromkeys(list(self._placed)[MOST_PLACED // 2 :])

    def holds(self, value):
        if isinstance(value, (list, tuple)):
            return bool(self._placed) and any(map(self.holds, value))
        return getattr(value, "tensor_id", None) in self._placed

    def call_without_a_rule(self, name, call, args, kwargs):
        """`call(args, kwargs)` with copies of the placed tensors, unless it writes to them."""
        if name == "generic_op":  # The model has given their addresses to its kernel already.
            raise RuntimeError(f"A kernel of the model's own would get a tensor in L1. {self._hint}")
        written = [value for keyword, value in kwargs.items() if "output_tensor" in keyword]
        if _WRITES_ITS_OPERAND.fullmatch(name) or kwargs.get("inplace") or self.holds(written):
            result = call(args, kwargs)
            self.note(result if self.holds([args[:1], written]) else None)
            return result

        def copied(value):
            if not self.holds(value):
                return value
            if isinstance(value, (list, tuple)):
                return type(value)(map(copied, value))
            return self._ttnn.to_memory_config(value, self._ttnn.DRAM_MEMORY_CONFIG, **queue_of(kwargs))

        return call(copied(args), {keyword: copied(value) for keyword, value in kwargs.items()})

    def explaining(self, function, args, kwargs):
        """An op that finds L1 full says that the table may be why."""
        try:
            return function(*args, **kwargs)
        except RuntimeError as error:
            if _L1_IS_FULL.search(text := str(error)) and self._hint not in text:
                error.args = (f"{text}\n{self._hint}",)
            raise


def placement_of(entry):
    """An entry's rules: a `call`, the `keywords` to set in it, and whether its results are `placed`."""
    return entry["drop_in"]["recipe"].get("placement", []) if entry["drop_in"] else []


def rule_key(call, chip):
    return json.dumps([call, chip], sort_keys=True)


def in_dram(described):
    """A key, or any part of one, with its tensors in DRAM where they are interleaved in L1."""
    if isinstance(described, list):
        return [in_dram(item) for item in described]
    if not isinstance(described, dict):
        return described
    if "shape" in described and described.get("memory") == {"ttnn": "L1_MEMORY_CONFIG"}:
        return {**described, "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}
    return {name: in_dram(item) for name, item in described.items()}
