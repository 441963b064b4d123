"""Our tables as the code sees them. `migrations/` creates them, and the views that users query."""

from __future__ import annotations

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
)

VERSION_TABLE = "autotune_version"
VERSION = "0001"

metadata = MetaData()

studies = Table(
    "autotune_studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("lineage", Text, nullable=False),  # equal for studies that share error limits
    Column("space", Text, nullable=False),
    Column("entry", Text, nullable=False),  # the key in exported tables
    Column("device", Text, nullable=False),
    Column("arch", Text),
    Column("grid", Text),
    Column("dispatch", Text),
    Column("ttnn_version", Text),
    Column("ttnn_build", Text),
    Column("problem", JSON, nullable=False),
    Column("inferred", JSON, nullable=False),  # fields that are guesses
    Column("setup", JSON, nullable=False),  # what `verify` needs to bind the space again
    Column("command", JSON, nullable=False),  # the arguments of `study` that reopen it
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
    Column("finals_key", Text),
    Column("finals_at", DateTime),
    Column("winner_id", Integer),
    Column("drop_in_id", Integer),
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
    Column("ranked", Boolean, nullable=False),  # false if its time compares only within its variant
    Column("drop_in", Boolean, nullable=False),
    Column("latency_us", Double),
    Column("spread_us", Double),
    Column("score_us", Double),  # the latency, scaled by its own card's baseline at the time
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
    Index("autotune_trials_key", "study_id", "key", unique=True),
    Index("autotune_trials_number", "study_id", "number", unique=True),
    Index("autotune_trials_rank", "study_id", "status", "ranked", "score_us", "number"),
    Index("autotune_trials_revision", "study_id", "revision"),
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
