"""Writes a space file for each tunable call, and leaves alone those that the user has edited."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from autotune.errors import UsageError
from autotune.files import write_atomically
from autotune.literals import INDENT, arguments
from autotune.model.findings import Finding, label
from autotune.model.recording import is_usable

WIDTH = 100
# The last line of a file: which call it is for, and a checksum of the lines above.
MARK = "# From `autotune discover`, which never overwrites this file once it is edited:"
_MARK = re.compile(rf"^{re.escape(MARK)} (\w+) (\w+)\s*?$\n?", re.MULTILINE)
# A tensor's padding, if it is finite. A convolution's is an integer or a list.
_PADDING = re.compile(r"(?<=\bpadding=)-?\d+(?:\.\d+(?:e[-+]\d+)?|e[-+]\d+)")
PADDING_GROWTH = 10


def write_spaces(findings: Iterable[Finding], folder: Path, inferences: int) -> list[str]:
    """Set each tunable finding's `file`, and return what the user should know."""
    paths = filter(Path.is_file, sorted(folder.glob("*.py")))
    texts = {path: path.read_text("utf-8-sig", "replace") for path in paths}
    marks = {path: mark for path, text in texts.items() if (mark := _MARK.search(text))}
    known = {mark[1]: path for path, mark in marks.items()}
    taken, files, kept = set(marks), {}, []
    notes: list[str] = []
    for finding in findings:
        if not finding.tunable:
            continue
        key = _digest(finding.identity)
        path = finding.file = known[key] if key in known else _free_path(folder, finding, taken)
        taken.add(path)
        text = texts.get(path, "")
        is_as_written = path in marks and marks[path][2] == _digest(_MARK.sub("", text))
        if path in texts and not is_as_written:
            kept.append(path.name)
            continue
        body = _source(finding, folder, inferences, _save_samples(finding, path, text, notes))
        body = _with_known_padding(body, text)
        files[path] = f"{body}{MARK} {key} {_digest(body)}\n"
    write_atomically(files)
    if names := ", ".join(kept):
        notes.append(f"Left alone, since they were edited: {names}. Delete one to have it written again.")
    return notes


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot make the folder {folder}: {error.strerror}.") from None


def _free_path(folder: Path, finding: Finding, taken: set[Path]) -> Path:
    """Without a view, its name begins with ttnn's."""
    named = {} if finding.view else {"op": str(finding.function).rpartition(".")[2]}
    stem = label({**finding.summary, **named}).replace(" ", "_")
    stems = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(path for name in stems if (path := folder / f"{name}.py") not in taken)


def _source(finding: Finding, folder: Path, inferences: int, real_inputs: Mapping[str, str]) -> str:
    view, hw = finding.view, finding.hw
    assert hw
    each = finding.measured_each_us
    timing = "" if each is None else f", measured at {each:,.1f} us a call"
    sites = list(finding.usage.sites)[:3]
    comments = [f"# Called {'' if site.startswith('after ') else 'at '}{_inert(site)}" for site in sites]
    if finding.profiled and finding.recorded:
        comments.append("# A profile does not show the whole call, so `apply` and `tuned` may not find it.")
    options = {"calls": max(1, round(finding.calls / inferences)), "arch": hw.arch, "grid": hw.grid}
    rare = {
        "reserve_l1": finding.l1_bytes,
        "inferred": view and list(view.inferred),
        "real_inputs": dict(real_inputs),
        **finding.opened,
        "op": finding.op and _from_folder(finding.op, folder),
    }
    options |= {name: value for name, value in rare.items() if value}
    if view and not finding.recorded:
        builder, imports = view.builder.__name__, []
        body = _statement(f"space = {builder}", **view.fields, **options)
        body += _statement("space.baseline", view.baseline.variant, source="model", **view.baseline.params)
    else:
        builder, imports = "call_space", ["from autotune import Call, TensorSpec"]
        body = _statement("space = call_space", *finding.recorded, **options)
    imports.append(f"from autotune.ops import {builder}")
    if helpers := [name for name in ("call", "const") if f"{name}(" in body]:
        imports.append(f"from autotune.recipe import {', '.join(helpers)}")
    heading = f'"""The model\'s {_inert(label(finding.summary))}{timing}."""'
    return "\n".join([heading, "", *imports, "", *comments, body])


def _statement(start: str, /, *args: object, **kwargs: object) -> str:
    return f"{start}(\n{arguments(args, kwargs, INDENT, WIDTH)}\n)  # fmt: skip\n\n"


def _from_folder(op: str, folder: Path) -> str:
    """A file of ops is named from the space's folder, so that the two can move together."""
    place, _, name = op.rpartition(":")
    if place.endswith(".py"):
        place = os.path.relpath(Path(place).resolve(), folder.resolve())
    return f"{place}:{name}"


def _save_samples(finding: Finding, space: Path, text: str, notes: list[str]) -> dict[str, str]:
    """The `real_inputs` of a space whose file had this text.

    The samples that it has are kept. They are part of its study, and a model's may differ in every run.
    """
    import numpy as np
    from safetensors import SafetensorError
    from safetensors.numpy import load_file, save_file

    path, kept, new = space.with_suffix(".safetensors"), {}, {}
    try:
        if ascii(path.name)[1:-1] in text and path.exists():
            kept = load_file(path)
    except (OSError, SafetensorError) as error:
        notes.append(f"The samples of {space.name} could not be read: {error}.")
    for name in sorted(finding.samples.keys() - kept.keys()):
        try:
            values = np.load(finding.samples[name], allow_pickle=False)
        except (OSError, ValueError, EOFError):  # The model died while it was written.
            continue
        if is_usable(values):
            new[name] = np.ascontiguousarray(values)
        else:
            notes.append(f"The sample of {name} for {space.name} is all zeros or not finite: not kept.")
    try:
        if new:
            save_file(kept | new, path)
    except (OSError, SafetensorError) as error:
        notes.append(f"{space.name} has no samples: {error}.")
        return {}
    return dict.fromkeys(sorted(kept | new), path.name)


def _with_known_padding(body: str, text: str) -> str:
    """Padding may hold noise too, so the file's earlier values stay until one is far too small."""
    known, seen = (_PADDING.findall(source) for source in (text, body))
    if len(known) != len(seen) or any(
        abs(float(new)) > PADDING_GROWTH * abs(float(old)) for old, new in zip(known, seen, strict=True)
    ):
        return body
    return _PADDING.sub(lambda _: known.pop(0), body)


def _inert(text: str) -> str:
    """Text from a profile or a script, as it can stand in a comment or a docstring."""
    return re.sub(r'[^ -~]|["\\]', "?", text)[-200:]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
