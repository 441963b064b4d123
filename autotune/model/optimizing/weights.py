"""Finds the weights that a table may narrow. It knows one only by its shape, dtype and place."""

import bisect
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from autotune.hardware import CYCLES_PER_TILE_PRODUCT, TILE_BYTES, tiles
from autotune.judge.entries import Entry
from autotune.judge.records import Study
from autotune.model.checking.hook import READS
from autotune.model.graph.records import Buffer, Graph, Kind, Step
from autotune.ops.linear.problem import NAMES, sizes_of
from autotune.rewriter import UPLOADS
from autotune.space.call import COMPUTE, TensorSpec

Narrowing = tuple[str, Sequence[str]]  # a dtype for weights that look alike, and the spaces that read them


def narrowings_of(graph: Graph, studies: Iterable[Study]) -> list[Narrowing]:
    if not graph.whole or graph.uses - {None} == {"tuned"}:  # Only `install` sees uploads.
        return []
    matmuls = [study for study in studies if "weight_dtype" in study.problem]
    kinds = {step.kind for step in graph.steps if step.kind.call.function in NAMES}
    study_of = {kind: study for kind in kinds for study in matmuls if kind.fits(study.patterns or ())}
    held = {(_weight(kind).shape[-2:], _weight(kind).dtype) for kind in kinds}
    found: list[Narrowing] = []
    for buffers in _uploads(graph, weights=True):
        spec, readers = buffers[0].spec, {step.kind for buffer in buffers for step in buffer.readers}
        if not (readers and readers <= study_of.keys() and all(map(_keeps_its_fidelity, readers))):
            continue
        spaces = sorted({study_of[kind].space for kind in readers})
        if any(study.space in spaces and _weight(kind).key != spec.key for kind, study in study_of.items()):
            continue
        waits = any(map(_waits_for_its_weight, readers))
        for dtype in ("bfloat8_b", "bfloat4_b") if waits else ("bfloat8_b",):
            # A call whose weight is narrow in the model itself would look like one of these.
            if TILE_BYTES[dtype] < TILE_BYTES[spec.dtype] and (spec.shape[-2:], dtype) not in held:
                found.append((dtype, spaces))
    return found


def narrowing_others(graph: Graph, entries: Iterable[Entry]) -> list[Entry]:
    """The entries that would narrow more than weights, as after an edit to the model."""
    others = [buffers[0].spec.key for buffers in _uploads(graph, weights=False) if graph.whole]
    narrowed = [(entry, entry.drop_in.rewrite.uploaded) for entry in entries if entry.drop_in]
    return [entry for entry, specs in narrowed if any(spec in others for spec in specs.values())]


def _uploads(graph: Graph, weights: bool) -> list[list[Buffer]]:
    """The sets of look-alikes, among uploads and matmuls' weights, that are all `weights` or that are not."""
    alike: dict[str, list[Buffer]] = defaultdict(list)
    for buffer in {buffer: None for step in graph.steps for buffer in (*step.inputs.values(), *step.results)}:
        if not buffer.maker or _is_upload(buffer) or any(_takes(step, buffer) for step in buffer.readers):
            alike[json.dumps(buffer.spec.key)].append(buffer)
    reads = [step.number for step in graph.steps if step.kind.call.function in READS]
    return [buffers for buffers in alike.values() if _are_weights(buffers, reads) == weights]


def _are_weights(buffers: Sequence[Buffer], reads: Sequence[int]) -> bool:
    """Weights all arrive between the same two `reads`, and outlast the later. Inputs come and go."""
    for buffer in buffers:  # Whatever writes to a tensor is among its readers.
        if buffer.exposed or not _is_upload(buffer) or not all(_takes(it, buffer) for it in buffer.readers):
            return False
    arrivals = {bisect.bisect(reads, buffer.maker.number) for buffer in buffers if buffer.maker}
    freed = min(math.inf if buffer.freed is None else buffer.freed for buffer in buffers)
    return len(arrivals) == 1 and bisect.bisect_left(reads, freed) > min(arrivals)


def _is_upload(buffer: Buffer) -> bool:
    return buffer.maker is not None and buffer.maker.kind.call.function in UPLOADS


def _takes(step: Step, buffer: Buffer) -> bool:
    """Whether it is a matmul that has the buffer as its weight, and as nothing else."""
    names = [name for name, item in step.inputs.items() if item is buffer]
    return step.kind.call.function in NAMES and names == [NAMES[step.kind.call.function]["w"]]


def _weight(kind: Kind) -> TensorSpec:
    return kind.call.tensors[NAMES[kind.call.function]["w"]]


def _waits_for_its_weight(kind: Kind) -> bool:
    """Whether the weight is most of what it moves, and takes longer than the arithmetic even as bfloat8_b."""
    hw, weight = kind.hw, _weight(kind)
    if not hw or 2 * weight.size <= sum(item.size for item in (*kind.operands.values(), *kind.call.outputs)):
        return False
    sizes = sizes_of(kind.call)
    products = tiles(sizes["m"]) * max(1, sizes["batch"] // sizes["weight_batch"])  # a tile of the weight
    arithmetic_us = products * CYCLES_PER_TILE_PRODUCT["LoFi"] / hw.cores / hw.clock_mhz
    return TILE_BYTES["bfloat8_b"] / hw.dram_bytes_per_us > arithmetic_us


def _keeps_its_fidelity(kind: Kind) -> bool:
    """Else ttnn lowers it for a narrow weight, in a call of another size, which no entry serves."""
    call = kind.call
    return COMPUTE in call.keywords or call.tensors[NAMES[call.function]["x"]].dtype == "bfloat16"
