"""The first tables and views."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

VIEWS = {
    "results": """
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline,
               t.status, t.reason, t.latency_us,
               CASE WHEN t.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               s.checked_on, t.pcc, t.rel_l2, t.bit_identical, s.arch, s.grid, s.ttnn_version,
               t.max_error, t.spread_us, t.score_us, t.ranked, t.drop_in, s.device, s.gate, t.card,
               t.started_at, t.finished_at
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
               s.created_at, s.updated_at, s.finals_at
        FROM autotune_studies s
        LEFT JOIN autotune_trials t ON t.id = COALESCE(s.winner_id, (
            SELECT c.id FROM autotune_trials c WHERE c.study_id = s.id AND c.status = 'ok' AND c.ranked
            ORDER BY c.score_us IS NULL, c.score_us, c.number LIMIT 1))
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
}


def upgrade() -> None:
    op.create_table(
        "autotune_owners",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("seen_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "autotune_studies",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("lineage", sa.Text, nullable=False),
        sa.Column("space", sa.Text, nullable=False),
        sa.Column("entry", sa.Text, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("arch", sa.Text),
        sa.Column("grid", sa.Text),
        sa.Column("dispatch", sa.Text),
        sa.Column("ttnn_version", sa.Text),
        sa.Column("ttnn_build", sa.Text),
        sa.Column("problem", sa.JSON, nullable=False),
        sa.Column("inferred", sa.JSON, nullable=False),
        sa.Column("setup", sa.JSON, nullable=False),
        sa.Column("command", sa.JSON, nullable=False),
        sa.Column("baseline_source", sa.Text),
        sa.Column("latency_source", sa.Text, nullable=False),
        sa.Column("checked_on", sa.Text),
        sa.Column("calls", sa.Integer, nullable=False),
        sa.Column("roofline_us", sa.Double),
        sa.Column("bound", sa.Text),
        sa.Column("gate", sa.Text, nullable=False),
        sa.Column("min_pcc", sa.Double, nullable=False),
        sa.Column("error_factor", sa.Double, nullable=False),
        sa.Column("anchor", sa.JSON, nullable=False),
        sa.Column("optuna_id", sa.Integer, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("updated_at", sa.DateTime, nullable=False),
        sa.Column("finals_owner", sa.Text),
        sa.Column("finals_key", sa.Text),
        sa.Column("finals_at", sa.DateTime),
        sa.Column("winner_id", sa.Integer),
        sa.Column("drop_in_id", sa.Integer),
    )
    op.create_table(
        "autotune_drift",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study_id", sa.Integer, sa.ForeignKey("autotune_studies.id"), nullable=False),
        sa.Column("card", sa.Text),
        sa.Column("taken_at", sa.DateTime, nullable=False),
        sa.Column("latency_us", sa.Double, nullable=False),
        sa.Column("clock_mhz", sa.Integer),
    )
    op.create_table(
        "autotune_trials",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study_id", sa.Integer, sa.ForeignKey("autotune_studies.id"), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("variant", sa.Text, nullable=False),
        sa.Column("is_baseline", sa.Boolean, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("ranked", sa.Boolean, nullable=False),
        sa.Column("drop_in", sa.Boolean, nullable=False),
        sa.Column("latency_us", sa.Double),
        sa.Column("spread_us", sa.Double),
        sa.Column("score_us", sa.Double),
        sa.Column("pcc", sa.Double),
        sa.Column("rel_l2", sa.Double),
        sa.Column("max_error", sa.Double),
        sa.Column("bit_identical", sa.Boolean),
        sa.Column("complete", sa.Boolean, nullable=False),
        sa.Column("failure", sa.Text),
        sa.Column("card", sa.Text),
        sa.Column("owner", sa.Text),
        sa.Column("optuna_id", sa.Integer, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("reason", sa.Text),
        sa.Column("config", sa.JSON, nullable=False),
        sa.Column("changes", sa.JSON, nullable=False),
        sa.Column("recipe", sa.JSON, nullable=False),
        sa.Column("figures", sa.JSON, nullable=False),
        sa.Column("log", sa.Text),
    )
    op.create_index("autotune_trials_key", "autotune_trials", ["study_id", "key"], unique=True)
    op.create_index("autotune_trials_number", "autotune_trials", ["study_id", "number"], unique=True)
    op.create_index(
        "autotune_trials_rank", "autotune_trials", ["study_id", "status", "ranked", "score_us", "number"]
    )
    op.create_index("autotune_trials_revision", "autotune_trials", ["study_id", "revision"])
    op.create_table(
        "autotune_finals",
        sa.Column("trial_id", sa.Integer, sa.ForeignKey("autotune_trials.id"), primary_key=True),
        sa.Column("study_id", sa.Integer, sa.ForeignKey("autotune_studies.id"), nullable=False),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("samples", sa.Integer, nullable=False),
        sa.Column("latency_us", sa.Double),
        sa.Column("baseline_us", sa.Double),
        sa.Column("speedup", sa.Double),
        sa.Column("speedup_low", sa.Double),
        sa.Column("speedup_high", sa.Double),
        sa.Column("soaked_calls", sa.Integer, nullable=False),
        sa.Column("card", sa.Text),
    )
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
