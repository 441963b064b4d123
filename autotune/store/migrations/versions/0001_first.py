"""The first tables and views."""

import sqlalchemy as sa
from alembic import op

from autotune.store.migrations.defining import create_table, create_view, optional, required

revision = "0001"
down_revision = None

WINNER_OR_FASTEST = """COALESCE(s.winner_id, (
    SELECT c.id FROM autotune_trials c WHERE c.study_id = s.id AND c.status = 'ok' AND c.ranked
    ORDER BY c.score_us IS NULL, c.score_us, c.number LIMIT 1))"""


def upgrade() -> None:
    create_table("owners", required("owner", sa.Text, primary_key=True), required("seen_at", sa.DateTime))
    create_table(
        "studies",
        required("name", sa.Text, unique=True),
        required("lineage space entry device", sa.Text),
        optional("arch grid dispatch ttnn_version ttnn_build", sa.Text),
        required("problem inferred setup command", sa.JSON),
        optional("baseline_source", sa.Text),
        required("latency_source", sa.Text),
        optional("checked_on", sa.Text),
        required("calls", sa.Integer),
        optional("roofline_us", sa.Double),
        optional("bound", sa.Text),
        required("gate", sa.Text),
        required("min_pcc error_factor", sa.Double),
        required("anchor", sa.JSON),
        required("optuna_id revision", sa.Integer),
        required("created_at updated_at", sa.DateTime),
        optional("finals_owner finals_key", sa.Text),
        optional("finals_at", sa.DateTime),
        optional("winner_id drop_in_id", sa.Integer),
    )
    create_table(
        "drift",
        required("study_id", sa.Integer, sa.ForeignKey("autotune_studies.id")),
        optional("card", sa.Text),
        required("taken_at", sa.DateTime),
        required("latency_us", sa.Double),
        optional("clock_mhz", sa.Integer),
    )
    create_table(
        "trials",
        required("study_id", sa.Integer, sa.ForeignKey("autotune_studies.id")),
        required("number", sa.Integer),
        required("key variant", sa.Text),
        required("is_baseline", sa.Boolean),
        required("status", sa.Text),
        required("ranked drop_in", sa.Boolean),
        optional("latency_us spread_us score_us pcc rel_l2 max_error", sa.Double),
        optional("bit_identical", sa.Boolean),
        required("complete", sa.Boolean),
        optional("failure card owner", sa.Text),
        required("optuna_id revision", sa.Integer),
        required("started_at", sa.DateTime),
        optional("finished_at", sa.DateTime),
        optional("reason", sa.Text),
        required("config changes recipe figures", sa.JSON),
        optional("log", sa.Text),
    )
    op.create_index("autotune_trials_key", "autotune_trials", ["study_id", "key"], unique=True)
    op.create_index("autotune_trials_number", "autotune_trials", ["study_id", "number"], unique=True)
    op.create_index(
        "autotune_trials_rank", "autotune_trials", ["study_id", "status", "ranked", "score_us", "number"]
    )
    op.create_index("autotune_trials_revision", "autotune_trials", ["study_id", "revision"])
    create_table(
        "finals",
        required("trial_id", sa.Integer, sa.ForeignKey("autotune_trials.id"), primary_key=True),
        required("study_id", sa.Integer, sa.ForeignKey("autotune_studies.id")),
        required("verdict", sa.Text),
        required("samples", sa.Integer),
        optional("latency_us baseline_us speedup speedup_low speedup_high", sa.Double),
        required("soaked_calls", sa.Integer),
        optional("card", sa.Text),
    )
    for name in ("results", "best", "finals", "drift"):
        create_view(name, winner=WINNER_OR_FASTEST)
