"""Attempts, proofs, probes and whole models, and the judge's stored winner in every study."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

FIRST_CHECKS = json.dumps(["layout", "accuracy", "identity", "trace", "soak"])
NEW_COLUMNS: dict[str, dict[str, type[sa.types.TypeEngine]]] = {
    "autotune_studies": {
        "board": sa.Text,
        "code": sa.JSON,
        "call": sa.JSON,
        "last_run": sa.JSON,
        "owner": sa.Text,
        "finals_trial_id": sa.Integer,
    },
    "autotune_trials": {"subject": sa.Text, "ruled_out": sa.Text},
}
FASTEST = """
    SELECT c.id FROM autotune_trials c
    WHERE c.study_id = autotune_studies.id AND c.status = 'ok' AND c.ranked AND {condition}
    ORDER BY c.score_us IS NULL, c.score_us, c.number LIMIT 1
"""
VIEWS = {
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
               s.created_at, s.updated_at, s.finals_at, s.board
        FROM autotune_studies s
        LEFT JOIN autotune_trials t ON t.id = s.winner_id
        LEFT JOIN autotune_trials b ON b.study_id = s.id AND b.number = 0 AND b.is_baseline
        LEFT JOIN autotune_finals f ON f.trial_id = s.winner_id
    """,
    "attempts": """
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, a.id AS attempt, a.test,
               a.retry, a.failure, a.reason, a.calls, a.latency_us,
               CASE WHEN a.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               a.card, a.finished_at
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


def upgrade() -> None:
    _add_columns()
    _create_tables()
    _create_model_tables()
    _record_attempts()
    _record_proofs()
    op.execute("DROP VIEW best")
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def _add_columns() -> None:
    for table, columns in NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    for table, name, kind, default in (
        ("autotune_studies", "repairing", sa.Boolean, sa.false()),
        ("autotune_studies", "state", sa.Text, "finished"),
        ("autotune_trials", "unlisted", sa.JSON, "[]"),
        ("autotune_trials", "checks", sa.JSON, FIRST_CHECKS),
    ):
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))
    # Older versions of SQLite cannot drop a column, so one that is no longer needed is used again.
    op.execute("ALTER TABLE autotune_studies RENAME COLUMN finals_key TO baseline_key")
    op.create_index("autotune_trials_subject", "autotune_trials", ["subject"])


def _create_tables() -> None:
    op.create_table(
        "autotune_attempts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("trial_id", sa.Integer, sa.ForeignKey("autotune_trials.id"), nullable=False),
        sa.Column("test", sa.Text, nullable=False),
        sa.Column("retry", sa.Boolean, nullable=False),
        sa.Column("failure", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("complete", sa.Boolean, nullable=False),
        sa.Column("calls", sa.Integer, nullable=False),
        sa.Column("latency_us", sa.Double),
        sa.Column("card", sa.Text),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("figures", sa.JSON, nullable=False),
        sa.Column("log", sa.Text),
    )
    op.create_index("autotune_attempts_trial", "autotune_attempts", ["trial_id"])
    op.create_table(
        "autotune_proofs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study_id", sa.Integer, sa.ForeignKey("autotune_studies.id"), nullable=False),
        sa.Column("code", sa.JSON),
        sa.Column("gate", sa.Text, nullable=False),
        sa.Column("min_pcc", sa.Double, nullable=False),
        sa.Column("error_factor", sa.Double, nullable=False),
        sa.Column("inputs", sa.JSON, nullable=False),
        sa.Column("checks", sa.JSON, nullable=False),
        sa.Column("entrants", sa.JSON, nullable=False),
        sa.Column("soak_calls", sa.Integer, nullable=False),
        sa.Column("soak_seconds", sa.Double),
        sa.Column("soaked_calls", sa.Integer, nullable=False),
        sa.Column("winner_id", sa.Integer, nullable=False),
        sa.Column("drop_in_id", sa.Integer),
        sa.Column("proved_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "autotune_probes",
        sa.Column("trial_id", sa.Integer, sa.ForeignKey("autotune_trials.id"), primary_key=True),
        sa.Column("probe", sa.Text, primary_key=True),
        sa.Column("latency_us", sa.Double),
        sa.Column("reason", sa.Text),
    )


def _create_model_tables() -> None:
    op.create_table(
        "autotune_discoveries",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("ops", sa.JSON, nullable=False),
        sa.Column("found_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "autotune_checks",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("report", sa.JSON, nullable=False),
        sa.Column("checked_at", sa.DateTime, nullable=False),
    )


def _record_attempts() -> None:
    """A trial's last result is all that is known of its attempts, and a soak's length was not kept."""
    op.execute(
        """
        INSERT INTO autotune_attempts
            (trial_id, test, retry, failure, reason, complete, calls, latency_us, card, finished_at,
             figures, log)
        SELECT id, CASE WHEN reason LIKE 'in the soak%' THEN 'soak' ELSE 'trial' END, FALSE, failure, reason,
               complete, CASE WHEN reason LIKE 'in the soak%' THEN 40000 ELSE 0 END, latency_us, card,
               finished_at, figures, log
        FROM autotune_trials WHERE status != 'running' ORDER BY id
        """
    )
    op.execute(
        """
        UPDATE autotune_studies SET baseline_key = (
            SELECT key FROM autotune_trials t WHERE t.study_id = autotune_studies.id
            AND t.is_baseline LIMIT 1)
        """
    )


def _record_proofs() -> None:
    op.execute(
        f"""
        INSERT INTO autotune_proofs (study_id, gate, min_pcc, error_factor, inputs, checks, entrants,
                                     soak_calls, soaked_calls, winner_id, drop_in_id, proved_at)
        SELECT s.id, s.gate, s.min_pcc, s.error_factor, '[]', '{FIRST_CHECKS}', '[]',
               f.soaked_calls, f.soaked_calls, s.winner_id, s.drop_in_id, s.finals_at
        FROM autotune_studies s JOIN autotune_finals f ON f.trial_id = s.winner_id ORDER BY s.id
        """
    )
    op.execute(
        f"""
        UPDATE autotune_studies
        SET winner_id = ({FASTEST.format(condition="TRUE")}),
            drop_in_id = ({FASTEST.format(condition="c.drop_in")}),
            state = CASE WHEN latency_source = 'measured' THEN 'stopped' ELSE 'finished' END
        WHERE winner_id IS NULL
        """
    )
