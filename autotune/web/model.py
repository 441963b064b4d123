"""The whole model: where its time goes, what became of each op, and how each table did in it."""

from __future__ import annotations

from collections.abc import Sequence

from autotune.store.snapshot import Record, snapshot
from autotune.store.whole_model import Check, ModelOp, latest_discovery, read_checks
from autotune.web.overview import overview, saved


def model(db: str) -> Record:
    """Without a discovery, the model is the kernels that have been studied."""
    with snapshot(db) as connection:
        discovery, checks = latest_discovery(connection), read_checks(connection)
    kernels: dict[str, Record] = {}
    for section in overview(db)["sections"]:
        for row in section["kernels"]:
            if row["device"] != "replay":
                kernels.setdefault(row["space"], row)
    ops = discovery.ops if discovery else [_op_of(row) for row in kernels.values() if not row["covers"]]
    return {
        "source": discovery.source if discovery else None,
        "found_at": discovery.found_at if discovery else None,
        "ops": [_row(op, kernels.get(op.space or ""), checks) for op in ops],
        "checks": [{**check.as_data(), "checked_at": check.checked_at} for check in checks],
    }


def _op_of(kernel: Record) -> ModelOp:
    return ModelOp(label=kernel["entry"], function=None, calls=kernel["calls"], space=kernel["space"])


def _row(op: ModelOp, kernel: Record | None, checks: Sequence[Check]) -> Record:
    """An op's time is its study's baseline, unless only the profile's was measured."""
    row = {**vars(op), "fate": _fate(op, kernel, checks), "study": None, "saving_us": None}
    if kernel is None:
        return row
    row.update(study=kernel["id"], saving_source=kernel["latency_source"])
    if row["fate"] == "tuned":
        row["saving_us"] = saved(op.calls, kernel)
    if kernel["baseline_us"] and op.time_source != "measured":
        row.update(time_us=op.calls * kernel["baseline_us"], time_source=kernel["latency_source"])
    return row


def _fate(op: ModelOp, kernel: Record | None, checks: Sequence[Check]) -> str:
    if not op.tunable:
        return "untunable"
    if kernel is None:
        return "not tuned yet"
    entry = kernel["entry"]
    check = next((item for item in checks if entry in (*item.used, *item.pruned, *item.guilty)), None)
    tuned = kernel["exported"] and not kernel["is_baseline"]
    if check and entry in check.pruned and not tuned:
        return "pruned"
    if check and entry in check.guilty and check.checked_at >= (kernel["finals_at"] or kernel["created_at"]):
        return "pruned" if entry in check.pruned else "fails in the model"
    if tuned:
        return "tuned"
    if kernel["counts"].get("pruned"):
        return "pruned"
    return "baseline stays" if kernel["exported"] else "no result yet"
