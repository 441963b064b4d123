"""Reads the calls that `recording` left in the journal."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from autotune.errors import UNREADABLE
from autotune.hardware import TILE, TILE_BYTES, Hardware, ceil_div, hardware, tiles
from autotune.model.findings import Finding, Findings, label, reason_of
from autotune.model.journal import Journal, site_name
from autotune.model.recording import sample_file
from autotune.ops.recognition import recognise
from autotune.ops.registry import NO_CONFIG, op_of
from autotune.ops.structs import parse
from autotune.recipe import Data
from autotune.space.call import Call, TensorSpec, word
from autotune.space.op import Op
from autotune.space.params import Value


def read_journal(journal: Journal, samples: bool, l1: bool, own: Mapping[str, Op]) -> Findings:
    found = Findings(own)
    for tally in journal.read().values():
        facts = tally.facts
        finding = _finding(found, facts)
        finding.usage.add("", site_name(*facts["site"]), None, tally.calls)
        if not finding.hw:
            continue
        call = Call.from_data(facts["call"])
        finding.opened = facts["opened"]
        if l1:
            others = tally.most - _l1_of(call.tensors.values(), finding.hw)
            finding.l1_bytes = max(finding.l1_bytes or 0, others)
        inputs = _inputs_of(finding, call) if samples else {}
        names = {argument: name for name, argument in inputs.items()}
        for argument in call.tensors:
            if (file := sample_file(journal.folder, facts.get("samples", ""), argument)).exists():
                finding.samples.setdefault(names.get(argument, argument), file)
    if lacking := [item for item in found.items.values() if samples and item.tunable and not item.samples]:
        found.notes.append(
            f"No sample could be read for {', '.join(label(item.summary) for item in lacking)}."
        )
    return found


def _finding(found: Findings, facts: Data) -> Finding:
    function = facts["function"]
    summary: Mapping[str, Value] = {"op": function.rpartition(".")[2]}
    if "call" not in facts:
        return found.untunable(summary, function, facts.get("reason", NO_CONFIG))
    try:
        call = Call.from_data(facts["call"])
        summary = op_of(call, found.own.values()).summarise(call)
        return found.of(call, summary, hardware(*facts["chip"]), lost=facts.get("lost", ()))
    except UNREADABLE as error:
        return found.untunable(summary, function, reason_of(error))


def _inputs_of(finding: Finding, call: Call) -> Mapping[str, str]:
    """The call's argument for each input of a family's space. Other spaces use the arguments' names."""
    known = finding.recognised
    return recognise(known.family, call, known.hw).described.inputs if known else {}


def _l1_of(tensors: Iterable[TensorSpec], hw: Hardware) -> int:
    """What a call's own operands take from each core. Its space holds those already."""
    total = 0
    for tensor in tensors:
        *batch, height, width = (1, 1, *tensor.shape)
        tile_bytes = TILE_BYTES.get(tensor.dtype, 0)
        memory = parse(tensor.memory) if isinstance(tensor.memory, str) else tensor.memory
        if tensor.shards and tensor.shards.buffer == "l1":
            total += math.prod(tensor.shards.shape) * tile_bytes // TILE**2
        elif word(memory) == "L1_MEMORY_CONFIG" and tensor.layout == "tile":
            total += ceil_div(math.prod(batch) * tiles(height) * tiles(width), hw.cores) * tile_bytes
    return total
