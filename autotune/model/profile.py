"""Reads the `ops_perf_results.csv` of tt-metal's profiler, a row at a time."""

from __future__ import annotations

import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from autotune.csv_file import CsvFile, open_csv
from autotune.errors import UNREADABLE, UsageError
from autotune.hardware import CHIPS, MAX_GRID_SIDE, Hardware, hardware, tiles
from autotune.model.findings import Finding, Findings, Usage, reason_of
from autotune.ops.call_spaces import shipped
from autotune.ops.cost import device_us
from autotune.ops.profile_rows import memory_config, parse
from autotune.space.call import COMPUTE, Call, TensorSpec
from autotune.space.op import Op

CODE, DURATION = "OP CODE", "DEVICE KERNEL DURATION [ns]"
TENSORS = (*(f"INPUT_{index}" for index in range(6)), "OUTPUT_0")
PARTS = 7  # of a tensor: four sizes, the layout, the dtype and the memory
CLUE_ROWS = 5000
MAX_NS = 1e15
FIRMWARE, GAP = "DEVICE FW DURATION [ns]", "OP TO OP LATENCY [ns]"
LONG_NS = 1e8
SUSPECT, SUSPECTS_NAMED = 2, 5
# Of one chip's rows that list the same call: the least and the most ns, the op code and the first line.
Spread = tuple[float, float, str, int]
_GRIDS = re.compile(r"(?:grid_size=|user_core_coord': ')(?:\(x=)?(\d{1,2})(?:-|[;,] ?y=)(\d{1,2})")
_FUNCTION = re.compile(r"(?:Unary|Binary)OpType::\w{1,40}")  # that an elementwise op applies
_NO_OP = re.compile(r"(grand |sub)?totals?\b|sum$|average$|\W|$", re.IGNORECASE)  # added in a spreadsheet
_STRAIGHT = str.maketrans("\u2018\u2019", "''")  # a word processor curls apostrophes
_TEXT = re.compile(r"[^\d\s.,eE+'-]")
_SIZE = re.compile(r"\s*(\d{1,10})(?:\.0*)?\s*(?:\[\s*(\d{1,10})\s*\])?\s*")


def read_profile(path: Path, arch: str | None, grid: str | None, own: Mapping[str, Op] = {}) -> Findings:
    """`arch` and `grid` override what the file shows. Rows above a damaged one are kept."""
    found = Findings(own)
    by_code = {code.casefold(): op for op in (*shipped(), *own.values()) for code in op.op_codes}
    groups: dict[tuple[str, ...], Usage] = defaultdict(Usage)
    untimed: dict[str, list[int]] = {}
    spreads: dict[int, Spread] = {}
    with open_csv(path, [CODE, DURATION], streamed=True) as table:
        columns, chip, signpost = _Columns(table), _Chip(table), ""
        for cells in _whole_rows(table, columns, found.notes):
            code, kind, device = map(str.strip, columns.heading(cells))
            if kind.casefold() == "signpost":
                signpost = f"after {code[:80]}"
                continue
            if (not kind and _NO_OP.match(code)) or columns.is_total(kind, cells):
                columns.leave_out("Skipped rows that hold totals or no op")
                continue
            chip.notice(cells)
            attributes, *tensors = described = columns.call(cells)
            if code.casefold() not in by_code:  # No more of them is read, and they may differ in every row.
                attributes = " ".join(_FUNCTION.findall(attributes))
            key = (code or "(no name)", *columns.work(cells), attributes, *tensors)
            ns = columns.duration(cells)
            if ns is None and kind.casefold() in ("", "tt_dnn_device"):
                untimed.setdefault(code, []).append(table.line)
            groups[key].add(device, signpost, ns)
            if ns and described[1]:
                same = hash((code, device, described))
                least, most, _, line = spreads.get(same, (ns, ns, code, table.line))
                spreads[same] = min(least, ns), max(most, ns), code, line
    if not groups:
        raise UsageError(" ".join([f"{path} has a profile's header and no ops.", *found.notes]))
    found.notes += [f"{words}: {len(at)}, from line {at[0]}." for words, at in columns.left_out.items()]
    if untimed:
        rows = ", ".join(f"{code[:80]} ({len(at):,}, from line {at[0]})" for code, at in untimed.items())
        remark = "Rows with a blank or left-out duration count as the mean of their equal calls"
        found.notes.append(f"{remark}: {rows}.")
    found.notes += _suspects(spreads.values())

    arch = arch or chip.arch(found.notes)
    hw = hardware(arch, grid or chip.grid(arch, found.notes))
    for (code, cores, fidelity, attributes, *tensors), usage in groups.items():
        row = _row(code, attributes, tensors)
        finding = _finding(found, row, by_code.get(code.casefold()), hw)
        finding.usage.merge(usage)
        named = replace(row, function=" ".join([code, *_FUNCTION.findall(attributes)]))
        used = int(match[1]) if (match := _SIZE.fullmatch(cores)) else 0
        if each_us := device_us(named, hw, used, fidelity.strip()):
            finding.general[each_us] += usage.calls.total()
    return found


def _suspects(spreads: Iterable[Spread]) -> list[str]:
    """The profiler may repeat the shapes of a cached program's first call."""
    wide = [(least, most, code, line) for least, most, code, line in spreads if most > SUSPECT * least]
    named = [
        f"{code[:80]} ({least / 1e3:,.1f} to {most / 1e3:,.1f} us, from line {line})"
        for least, most, code, line in sorted(wide, key=lambda item: item[0] - item[1])[:SUSPECTS_NAMED]
    ]
    more = f" and {len(wide) - len(named):,} more" if len(wide) > len(named) else ""
    warning = "Rows with equal shapes differ over twofold in time, so their shapes may be wrong"
    return [f"{warning}: {', '.join(named)}{more}."] if wide else []


def _row(code: str, attributes: str, cells: Sequence[str]) -> Call:
    pairs = re.findall(r"'(\w{1,100})':\s*'([^']*)'", attributes.translate(_STRAIGHT))
    keywords = {name: value for name, text in pairs if (value := parse(text)) is not None}
    *inputs, result = (_tensor(cells[at : at + PARTS]) for at in range(0, len(cells), PARTS))
    tensors = {str(index): item for index, item in enumerate(inputs) if item}
    return Call(code, tensors, keywords, (result,) if result else ())


def _finding(found: Findings, row: Call, op: Op | None, hw: Hardware) -> Finding:
    code = row.function
    if not op or not op.from_profile:
        return found.untunable({"op": code}, None, "no op reads its rows; `discover -- COMMAND` sees more")
    if "0" not in row.tensors or not row.outputs:
        return found.untunable({"op": code}, None, "the profile lacks its tensors")
    try:
        call = op.from_profile(row)
        summary = op.summarise(call) | ({} if op.view else {"op": code})
    except UNREADABLE as error:
        return found.untunable({"op": code}, None, reason_of(error))
    if COMPUTE not in row.keywords:
        return found.untunable(summary, call.function, "the profile lacks its compute config")
    finding = found.of(call, summary, hw, profiled=True)
    finding.profiled = True
    finding.opened["opened_with"] = dict(op.opened_with)
    return finding


def _whole_rows(table: CsvFile, columns: _Columns, notes: list[str]) -> Iterator[list[str]]:
    """The rows up to any damage, each with a last empty cell that stands for a missing column."""
    short = None
    try:
        for cells in table:
            if short:  # It was not the last, so the file merely leaves out empty cells.
                yield short
                short = None
            cells.append("")
            if table.line == table.first_short and columns.heading(cells)[1].casefold() != "signpost":
                short = cells
            else:
                yield cells
    except UsageError as error:
        notes.append(f"The profile is truncated or damaged, and was read only up to there. {error}")
    if short:
        notes.append(f"{table.path} is truncated in line {table.first_short}. The rows above it were read.")


class _Columns:
    """Reads the cells of a row, and remembers what was left out."""

    def __init__(self, table: CsvFile) -> None:
        self._table = table
        self.left_out: dict[str, list[int]] = {}  # the lines, by the words for why
        self._duration, self._witnesses = _cells(table, DURATION), _cells(table, FIRMWARE, GAP)
        self._timed, self._sum = 0, 0.0
        self._typed = _index(table, "OP TYPE") >= 0
        self.heading = _cells(table, CODE, "OP TYPE", "DEVICE ID")
        self.work = _cells(table, "CORE COUNT", "MATH FIDELITY")
        described = [_index(table, "ATTRIBUTES")]
        for name in TENSORS:
            described += [_index(table, f"{name}_{axis}_PAD[LOGICAL]", f"{name}_{axis}") for axis in "WZYX"]
            described += [_index(table, f"{name}_{part}") for part in ("LAYOUT", "DATATYPE", "MEMORY")]
        self.call = operator.itemgetter(*described)

    def leave_out(self, words: str) -> None:
        self.left_out.setdefault(words, []).append(self._table.line)

    def duration(self, cells: Sequence[str]) -> float | None:
        if not (text := self._duration(cells).strip()):
            return None
        ns = self._table.as_number(text, any_mark=True)
        if ns is None or not 0 <= ns < MAX_NS:
            self.leave_out("Left out durations that are no times")
            return None
        self._timed, self._sum = self._timed + bool(ns), self._sum + ns
        if ns > 1e6 and self._is_impossible(ns, cells):
            self.leave_out("Left out impossible durations, as of a counter that wrapped")
            return None
        return ns

    def is_total(self, kind: str, cells: Sequence[str]) -> bool:
        """Whatever its label says, a total describes no op. It lacks an op type, or sums the rows above."""
        if kind.startswith(("tt_", "python")) or any(_TEXT.search(cell) for cell in self.call(cells)):
            return False
        if self._typed and not kind:
            return True
        return self._timed > 1 and math.isclose(_number(self._table, self._duration(cells)), self._sum)

    def _is_impossible(self, ns: float, cells: Sequence[str]) -> bool:
        """A bad start time makes a kernel outlast its firmware, or follow as long a negative gap."""
        firmware, gap = (_number(self._table, text) for text in self._witnesses(cells))
        return (ns > LONG_NS and 0 < firmware < ns / 100) or gap < -0.9 * ns


class _Chip:
    """Works out the arch and the grid, which older profiles do not state."""

    def __init__(self, table: CsvFile) -> None:
        self._clues = _cells(table, "DEVICE ARCH", "AVAILABLE WORKER CORE COUNT", "CORE COUNT", "ATTRIBUTES")
        self._clock = _cells(table, "DEVICE FW START CYCLE", "DEVICE FW END CYCLE", FIRMWARE)
        self._table, self._rows = table, 0
        self._arch, self._available, self._most = "", 0, 0
        self._grids: set[tuple[int, int]] = set()
        self._cycles = self._ns = 0.0

    def notice(self, cells: Sequence[str]) -> None:
        self._rows += 1
        arch, available, used, attributes = self._clues(cells)
        self._most = max(self._most, int(_number(self._table, used)))
        if self._rows <= CLUE_ROWS or "grid_size" in attributes:
            self._grids.update((int(x), int(y)) for x, y in _GRIDS.findall(attributes))
        if self._rows <= CLUE_ROWS:
            self._arch = self._arch or arch.strip()
            self._available = max(self._available, int(_number(self._table, available)))
            start, end, ns = (_number(self._table, text) for text in self._clock(cells))
            if min(start, ns) > 0 and 0.5 < (end - start) / ns < 2:
                self._cycles, self._ns = self._cycles + end - start, self._ns + ns

    def arch(self, notes: list[str]) -> str:
        if self._arch:
            try:
                return hardware(self._arch).arch
            except UsageError as error:
                raise UsageError(f"{self._table.path}: {error} --arch overrides the profile's.") from None
        name = hardware().arch
        guess = f"{name} is assumed"
        if self._ns:
            mhz = self._cycles / self._ns * 1e3
            name = min(CHIPS, key=lambda name: abs(CHIPS[name].clock_mhz - mhz))
            guess = f"its {mhz:.0f} MHz clock suggests {name}"
        notes.append(f"The profile names no arch; {guess}. --arch overrides it.")
        return name

    def grid(self, arch: str, notes: list[str]) -> str:
        usual, cores = hardware(arch), self._available or self._most
        least_x, least_y = (max((grid[axis] for grid in self._grids), default=1) for axis in (0, 1))
        shapes = [(cores // y, y) for y in range(least_y, MAX_GRID_SIDE + 1) if cores % y == 0]
        shapes = [(x, y) for x, y in shapes if least_x <= x <= MAX_GRID_SIDE]
        if not self._available:
            shapes = [shape for shape in shapes if shape in self._grids] or shapes

        def oddness(shape: tuple[int, int]) -> tuple[bool, int, int]:
            """Blackhole loses columns to harvesting and Wormhole loses rows, so one side is the usual one."""
            x, y = shape
            return x != usual.grid_x and y != usual.grid_y, abs(x - y), -x

        x, y = min(shapes, key=oddness, default=(max(least_x, usual.grid_x), max(least_y, usual.grid_y)))
        if not self._available or not shapes:
            notes.append(f"The profile names no core grid; its ops suggest {x}x{y}. --grid overrides it.")
        return f"{x}x{y}"


def _number(table: CsvFile, text: str) -> float:
    try:
        return table.as_number(text.strip(), any_mark=True) or 0
    except UsageError:
        return 0


def _cells(table: CsvFile, *names: str) -> Callable[[Sequence[str]], Any]:
    return operator.itemgetter(*(_index(table, name) for name in names))


def _index(table: CsvFile, *names: str) -> int:
    """Of the first of these columns that the table has, and else of the empty cell that ends each row."""
    return next((index for name in names if (index := table.column(name)) is not None), -1)


def _tensor(cells: Sequence[str]) -> TensorSpec | None:
    *sizes, layout, dtype, memory = cells
    matches = [match for size in sizes if (match := _SIZE.fullmatch(size))]
    if len(matches) < len(sizes):
        return None
    shape, padded = [int(match[2] or match[1]) for match in matches], [int(match[1]) for match in matches]
    dtype, layout = (name.rpartition(".")[2].strip().lower() for name in (dtype, layout))
    if layout == "tile" and list(map(tiles, shape)) != list(map(tiles, padded)):
        layout = "tile, padded by more than a tile"
    return TensorSpec(tuple(shape), dtype, layout, memory_config(memory.upper()))
