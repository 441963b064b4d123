"""What the revisions define tables and views with. Released revisions rely on it, so only add to it."""

from itertools import chain
from typing import Any

import sqlalchemy as sa
from alembic import op

Columns = list[sa.Column]
VIEWS = {
    "results": """
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline,
               t.status, t.reason, t.latency_us,
               CASE WHEN t.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               s.checked_on, t.pcc, t.rel_l2, t.bit_identical, s.arch, s.grid, s.ttnn_version,
               t.max_error, t.spread_us, t.score_us, t.ranked, t.drop_in, s.device, s.gate, t.card,
               t.started_at, t.finished_at{added}
        FROM autotune_trials t JOIN autotune_studies s ON s.id = t.study_id
    """,
    # A measured speed-up exists only once the finals have run: the search's own minimum flatters.
    "best": """
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline,
               t.status, COALESCE(f.latency_us, t.latency_us) AS latency_us,
               COALESCE(f.baseline_us, b.latency_us) AS baseline_us,
               CASE WHEN s.latency_source = 'measured' THEN f.speedup
                    ELSE b.latency_us / t.latency_us END AS speedup,
               f.speedup_low, f.speedup_high, s.latency_source, s.checked_on, t.pcc, t.rel_l2,
               t.bit_identical, t.drop_in, s.arch, s.grid, s.ttnn_version, s.ttnn_build, s.dispatch,
               s.device, s.gate, s.entry, s.problem, s.calls, s.baseline_source, s.roofline_us, s.bound,
               s.created_at, s.updated_at, s.finals_at{added}
        FROM autotune_studies s
        LEFT JOIN autotune_trials t ON t.id = {winner}
        LEFT JOIN autotune_trials b ON b.study_id = s.id AND b.number = 0 AND b.is_baseline
        LEFT JOIN autotune_finals f ON f.trial_id = s.winner_id
    """,
    "finals": """
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline, f.verdict,
               f.samples, f.latency_us, f.baseline_us, f.speedup, f.speedup_low, f.speedup_high,
               f.soaked_calls, f.card
        FROM autotune_finals f
        JOIN autotune_trials t ON t.id = f.trial_id JOIN autotune_studies s ON s.id = f.study_id
    """,
    "drift": """
        SELECT s.name AS study, s.space, d.card, d.taken_at, d.latency_us, d.clock_mhz
        FROM autotune_drift d JOIN autotune_studies s ON s.id = d.study_id
    """,
    "attempts": """
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, a.id AS attempt, a.test,
               a.retry, a.failure, a.reason, a.calls, a.latency_us,
               CASE WHEN a.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               a.card, a.finished_at{added}
        FROM autotune_attempts a
        JOIN autotune_trials t ON t.id = a.trial_id JOIN autotune_studies s ON s.id = t.study_id
    """,
    "probes": """
        SELECT s.name AS study, s.space, p.probe, t.number AS trial, t.variant, t.config, t.is_baseline,
               p.latency_us, CASE WHEN p.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               p.reason
        FROM autotune_probes p
        JOIN autotune_trials t ON t.id = p.trial_id JOIN autotune_studies s ON s.id = t.study_id
    """,
}


def create_view(name: str, *added: str, winner: str = "s.winner_id") -> None:
    """In place of any earlier one. `added` are the columns that it has gained since its first revision."""
    query = VIEWS[name].format(added="".join(f", {column}" for column in added), winner=winner)
    op.execute(f"DROP VIEW IF EXISTS {name}")
    op.execute(f"CREATE VIEW {name} AS {query}")


def required(names: str, kind: type[sa.types.TypeEngine], *more: sa.ForeignKey, **options: Any) -> Columns:
    return [sa.Column(name, kind, *more, nullable=False, **options) for name in names.split()]


def optional(names: str, kind: type[sa.types.TypeEngine]) -> Columns:
    return [sa.Column(name, kind) for name in names.split()]


def create_table(name: str, *columns: Columns) -> sa.Table:
    """Where no column is the primary key, an `id` comes first."""
    keyed = any(column.primary_key for column in chain(*columns))
    serial = [] if keyed else required("id", sa.Integer, primary_key=True)
    return op.create_table(f"autotune_{name}", *chain(serial, *columns))


def add_columns(table: str, *columns: Columns) -> None:
    for column in chain(*columns):
        op.add_column(f"autotune_{table}", column)
