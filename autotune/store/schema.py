"""Our tables as the code sees them. `migrations/` creates them, and the views that users query.

`judge/records.py` says what the columns mean. Attempts and proofs are only ever added to.
"""

from __future__ import annotations

from datetime import datetime, timezone

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    false,
)

VERSION_TABLE = "autotune_version"
VERSION = "0002"

metadata = MetaData()

studies = Table(
    "autotune_studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("lineage", Text, nullable=False),
    Column("space", Text, nullable=False),
    Column("entry", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("arch", Text),
    Column("grid", Text),
    Column("dispatch", Text),
    Column("ttnn_version", Text),
    Column("ttnn_build", Text),
    Column("problem", JSON, nullable=False),
    Column("inferred", JSON, nullable=False),
    Column("setup", JSON, nullable=False),
    Column("command", JSON, nullable=False),
    Column("baseline_source", Text),
    Column("latency_source", Text, nullable=False),
    Column("checked_on", Text),
    Column("calls", Integer, nullable=False),
    Column("roofline_us", Double),
    Column("bound", Text),
    Column("gate", Text, nullable=False),
    Column("min_pcc", Double, nullable=False),
    Column("error_factor", Double, nullable=False),
    Column("anchor", JSON, nullable=False),
    Column("optuna_id", Integer, nullable=False),
    Column("revision", Integer, nullable=False),  # counts writes, so that workers fetch only news
    Column("created_at", DateTime, nullable=False),
    Column("updated_at", DateTime, nullable=False),
    Column("finals_owner", Text),
    Column("finals_trial_id", Integer),
    Column("finals_at", DateTime),
    Column("winner_id", Integer),
    Column("drop_in_id", Integer),
    Column("board", Text),
    Column("code", JSON(none_as_null=True)),
    Column("call", JSON(none_as_null=True)),
    Column("baseline_key", Text),
    Column("last_run", JSON(none_as_null=True)),
    Column("repairing", Boolean, nullable=False, server_default=false()),
    Column("state", Text, nullable=False, server_default="finished"),
    Column("owner", Text),
)

trials = Table(
    "autotune_trials",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_id", ForeignKey(studies.c.id), nullable=False),
    Column("number", Integer, nullable=False),
    Column("key", Text, nullable=False),
    Column("variant", Text, nullable=False),
    Column("is_baseline", Boolean, nullable=False),
    Column("status", Text, nullable=False),
    Column("ranked", Boolean, nullable=False),
    Column("drop_in", Boolean, nullable=False),
    Column("latency_us", Double),
    Column("spread_us", Double),
    Column("score_us", Double),
    Column("pcc", Double),
    Column("rel_l2", Double),
    Column("max_error", Double),
    Column("bit_identical", Boolean),
    Column("complete", Boolean, nullable=False),
    Column("failure", Text),
    Column("card", Text),
    Column("owner", Text),
    Column("optuna_id", Integer, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("started_at", DateTime, nullable=False),
    Column("finished_at", DateTime),
    Column("reason", Text),
    Column("config", JSON, nullable=False),
    Column("changes", JSON, nullable=False),
    Column("recipe", JSON, nullable=False),
    Column("figures", JSON, nullable=False),
    Column("log", Text),
    Column("subject", Text),
    Column("ruled_out", Text),
    Column("unlisted", JSON, nullable=False),
    Column("checks", JSON, nullable=False),
    Index("autotune_trials_subject", "subject"),
    Index("autotune_trials_key", "study_id", "key", unique=True),
    Index("autotune_trials_number", "study_id", "number", unique=True),
    Index("autotune_trials_rank", "study_id", "status", "ranked", "score_us", "number"),
    Index("autotune_trials_revision", "study_id", "revision"),
)

attempts = Table(
    "autotune_attempts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("trial_id", ForeignKey(trials.c.id), nullable=False),
    Column("test", Text, nullable=False),
    Column("retry", Boolean, nullable=False),
    Column("failure", Text),
    Column("reason", Text),
    Column("complete", Boolean, nullable=False),
    Column("calls", Integer, nullable=False),
    Column("latency_us", Double),
    Column("card", Text),
    Column("finished_at", DateTime),
    Column("figures", JSON, nullable=False),
    Column("log", Text),
    Index("autotune_attempts_trial", "trial_id"),
)

proofs = Table(
    "autotune_proofs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_id", ForeignKey(studies.c.id), nullable=False),
    Column("code", JSON(none_as_null=True)),
    Column("gate", Text, nullable=False),
    Column("min_pcc", Double, nullable=False),
    Column("error_factor", Double, nullable=False),
    Column("inputs", JSON, nullable=False),
    Column("checks", JSON, nullable=False),
    Column("entrants", JSON, nullable=False),
    Column("soak_calls", Integer, nullable=False),
    Column("soak_seconds", Double),
    Column("soaked_calls", Integer, nullable=False),
    Column("winner_id", Integer, nullable=False),
    Column("drop_in_id", Integer),
    Column("proved_at", DateTime, nullable=False),
)

probes = Table(
    "autotune_probes",
    metadata,
    Column("trial_id", ForeignKey(trials.c.id), primary_key=True),
    Column("probe", Text, primary_key=True),
    Column("latency_us", Double),
    Column("reason", Text),
)

finals = Table(
    "autotune_finals",
    metadata,
    Column("trial_id", ForeignKey(trials.c.id), primary_key=True),
    Column("study_id", ForeignKey(studies.c.id), nullable=False),
    Column("verdict", Text, nullable=False),
    Column("samples", Integer, nullable=False),
    Column("latency_us", Double),
    Column("baseline_us", Double),
    Column("speedup", Double),
    Column("speedup_low", Double),
    Column("speedup_high", Double),
    Column("soaked_calls", Integer, nullable=False),
    Column("card", Text),
)

drift = Table(
    "autotune_drift",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_id", ForeignKey(studies.c.id), nullable=False),
    Column("card", Text),
    Column("taken_at", DateTime, nullable=False),
    Column("latency_us", Double, nullable=False),
    Column("clock_mhz", Integer),
)

owners = Table(
    "autotune_owners",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("seen_at", DateTime, nullable=False),  # by the database's clock
)

discoveries = Table(
    "autotune_discoveries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("source", Text, nullable=False),
    Column("ops", JSON, nullable=False),
    Column("found_at", DateTime, nullable=False),
)

checks = Table(
    "autotune_checks",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("report", JSON, nullable=False),
    Column("checked_at", DateTime, nullable=False),
)


def now() -> datetime:
    return datetime.now(timezone.utc).replace(tzinfo=None)


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and both databases refuse half a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()
