"""Attention over a cache, at other positions than the recorded one.

The position decides how many chunks are summed, and by how many cores. So a config that is right at a
model's first token may be wrong at its thousandth, and the table's entry serves both.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace

from autotune.lazy import torch, ttnn
from autotune.lookup import device_of, is_tensor
from autotune.ops import running
from autotune.ops.running import Arguments
from autotune.space.call import Call
from autotune.space.comparing import differing
from autotune.space.gates import Rejected
from autotune.space.inputs import as_list
from autotune.space.op import Reference, Tensors

KEYS, PAGES, START = "input_tensor_k", "page_table_tensor", "chunk_start_idx_tensor"
POSITION_ARGUMENTS = ("cur_pos_tensor", "cur_pos", START)


def at_typical_position(recorded: Call, runs: Sequence[tuple[Arguments, int]]) -> Call:
    """The call at the position nearest to the mean of its runs, since its time grows with the position.

    `runs` has the position arguments that the model passed, as numbers, and how often it passed them.
    """
    furthest = [max(position for item in at.values() for position in as_list(item)) for at, _ in runs]
    counts = [count for _, count in runs]
    mean = sum(map(operator.mul, furthest, counts)) / sum(counts)
    typical, _ = runs[furthest.index(min(sorted(furthest), key=lambda position: abs(position - mean)))]
    tensors, keywords = dict(recorded.tensors), dict(recorded.keywords)
    for name, values in typical.items():
        if name in tensors:
            tensors[name] = replace(tensors[name], values=values)
        else:
            keywords[name] = values
    if (pages := tensors.get(PAGES)) and pages.values and KEYS in tensors:
        last = tensors[KEYS].shape[0] - 1  # A page that was not in use yet may have any number.
        tensors[PAGES] = replace(pages, values=[min(max(page, 0), last) for page in pages.values])
    return replace(recorded, tensors=tensors, keywords=keywords)


def moved_to(position: int, recorded: Call, tensors: Tensors) -> Tensors:
    """The tensors that change when every user is at this position."""
    changed = {name: torch.full_like(tensors[name], position) for name in tensors.keys() & POSITION_ARGUMENTS}
    if changed and PAGES in tensors:  # A page that is not in use yet may have any number.
        changed[PAGES] = tensors[PAGES].clamp(0, recorded.tensors[KEYS].shape[0] - 1)
    return changed


def check_positions(
    recorded: Call, arguments: Arguments, patch: Arguments, positions: Sequence[int], reference: Reference
) -> None:
    """Reject a patch that goes wrong, or that changes bits only between the positions that the gates see.

    The gates see the recorded position and the last of `positions`.
    """

    def result(given: Arguments, keywords: Arguments) -> torch.Tensor:
        with running.own_programs(device_of(arguments)):
            return ttnn.to_torch(running.launch(recorded, given, keywords)()[0]).float()

    def results(given: Arguments) -> list[torch.Tensor]:
        return [result(given, patch), result(given, {})]

    other_bits = []
    for position in positions:
        moved = _arguments_at(position, recorded, arguments)
        ours, theirs = results(moved)
        if not differing(ours, theirs):
            continue
        other_bits.append(position)
        if not running.agrees(theirs, ours):
            wanted = reference(recorded, _on_host(moved, [*recorded.tensors, *POSITION_ARGUMENTS]))
            if wanted is None or not running.agrees(wanted, ours):
                raise Rejected("inaccurate", f"it gives wrong values at position {position:,}")
    if other_bits and other_bits[-1] != positions[-1] and not differing(*results(arguments)):
        raise Rejected(
            "unstable", f"it keeps the model's bits at some positions, but not at {other_bits[0]:,}"
        )


def _arguments_at(position: int, recorded: Call, arguments: Arguments) -> Arguments:
    moved = dict(arguments)
    held = _on_host(arguments, [PAGES, *POSITION_ARGUMENTS])
    for name, values in moved_to(position, recorded, held).items():
        spec = recorded.tensors.get(name)
        moved[name] = running.upload(values, spec, device_of(arguments)) if spec else values.tolist()
    return moved


def _on_host(arguments: Arguments, names: Sequence[str]) -> Tensors:
    found = {}
    for name in names:
        if is_tensor(item := arguments.get(name)):
            values = ttnn.to_torch(item)
            found[name] = values.double() if values.is_floating_point() else values.int()
        elif item:
            found[name] = torch.tensor(item)
    return found
