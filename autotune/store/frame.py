"""The `results` view as a pandas DataFrame."""

from __future__ import annotations

from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from autotune.defaults import DEFAULT_DB
from autotune.errors import unknown
from autotune.store.snapshot import TYPES, records, snapshot

FLOATS = ("latency_us", "pcc", "rel_l2", "max_error", "spread_us", "score_us")


def load_results(
    db: str | Path = DEFAULT_DB, *, space: str | None = None, study: str | None = None
) -> pd.DataFrame:
    """A row per trial: the `results` view's columns, then a column per parameter.

    `db` is a SQLite file or a PostgreSQL URL; `space` and `study` narrow the rows. A parameter is
    missing (`pd.NA`) where a variant has none, and is called `param_NAME` if the view has a column
    `NAME`. Times compare only within a study, and only where `ranked` is true.
    """
    wanted = {name: value for name, value in (("space", space), ("study", study)) if value is not None}
    where = " AND ".join(f"{name} = :{name}" for name in wanted) or "1 = 1"
    with snapshot(db) as connection:
        for name, value in wanted.items():
            known = connection.scalars(sa.text(f"SELECT {name} FROM best")).all()
            if value not in known:
                raise unknown(name, value, known)
        names = list(connection.execute(sa.text("SELECT * FROM results LIMIT 0")).keys())
        rows = records(connection, f"SELECT * FROM results WHERE {where} ORDER BY study, trial", **wanted)

    kinds = {sa.Boolean: "bool", sa.DateTime: "datetime64[ns]"}
    dtypes = {name: kinds[TYPES[name]] for name in names if TYPES.get(name) in kinds}
    dtypes.update(dict.fromkeys(FLOATS, "float64"), bit_identical="boolean")
    frame = pd.DataFrame(rows, columns=names).astype(dtypes)
    parameters = {}
    for name in dict.fromkeys(name for row in rows for name in row["config"]):
        values = pd.Series([row["config"].get(name) for row in rows], dtype=object)
        parameters[f"param_{name}" if name in names else name] = values.convert_dtypes()
    return pd.concat([frame, pd.DataFrame(parameters, index=frame.index)], axis=1)
