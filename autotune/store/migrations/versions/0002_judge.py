"""Attempts, proofs, probes and whole models, and the judge's stored winner in every study."""

import sqlalchemy as sa
from alembic import op

from autotune.store.migrations.defining import add_columns, create_table, create_view, optional, required

revision = "0002"
down_revision = "0001"

FIRST_CHECKS = '["layout", "accuracy", "identity", "trace", "soak"]'
FASTEST = """
    SELECT c.id FROM autotune_trials c
    WHERE c.study_id = autotune_studies.id AND c.status = 'ok' AND c.ranked AND {condition}
    ORDER BY c.score_us IS NULL, c.score_us, c.number LIMIT 1
"""


def upgrade() -> None:
    add_columns(
        "studies",
        optional("board", sa.Text),
        optional("code call last_run", sa.JSON),
        optional("owner", sa.Text),
        optional("finals_trial_id", sa.Integer),
        required("repairing", sa.Boolean, server_default=sa.false()),
        required("state", sa.Text, server_default="finished"),
    )
    add_columns(
        "trials",
        optional("subject ruled_out", sa.Text),
        required("unlisted", sa.JSON, server_default="[]"),
        required("checks", sa.JSON, server_default=FIRST_CHECKS),
    )
    # Older versions of SQLite cannot drop a column, so one that is no longer needed is used again.
    op.execute("ALTER TABLE autotune_studies RENAME COLUMN finals_key TO baseline_key")
    op.create_index("autotune_trials_subject", "autotune_trials", ["subject"])
    create_table(
        "attempts",
        required("trial_id", sa.Integer, sa.ForeignKey("autotune_trials.id")),
        required("test", sa.Text),
        required("retry", sa.Boolean),
        optional("failure reason", sa.Text),
        required("complete", sa.Boolean),
        required("calls", sa.Integer),
        optional("latency_us", sa.Double),
        optional("card", sa.Text),
        optional("finished_at", sa.DateTime),
        required("figures", sa.JSON),
        optional("log", sa.Text),
    )
    op.create_index("autotune_attempts_trial", "autotune_attempts", ["trial_id"])
    create_table(
        "proofs",
        required("study_id", sa.Integer, sa.ForeignKey("autotune_studies.id")),
        optional("code", sa.JSON),
        required("gate", sa.Text),
        required("min_pcc error_factor", sa.Double),
        required("inputs checks entrants", sa.JSON),
        required("soak_calls", sa.Integer),
        optional("soak_seconds", sa.Double),
        required("soaked_calls winner_id", sa.Integer),
        optional("drop_in_id", sa.Integer),
        required("proved_at", sa.DateTime),
    )
    create_table(
        "probes",
        required("trial_id", sa.Integer, sa.ForeignKey("autotune_trials.id"), primary_key=True),
        required("probe", sa.Text, primary_key=True),
        optional("latency_us", sa.Double),
        optional("reason", sa.Text),
    )
    create_table(
        "discoveries",
        required("source", sa.Text),
        required("ops", sa.JSON),
        required("found_at", sa.DateTime),
    )
    create_table("checks", required("report", sa.JSON), required("checked_at", sa.DateTime))
    _convert_rows()
    create_view("best", "s.board")
    create_view("attempts")
    create_view("probes")


def _convert_rows() -> None:
    """A trial's last result is all that is known of its attempts, and a soak's length was not kept."""
    op.execute("""
        INSERT INTO autotune_attempts
            (trial_id, test, retry, failure, reason, complete, calls, latency_us, card, finished_at,
             figures, log)
        SELECT id, CASE WHEN reason LIKE 'in the soak%' THEN 'soak' ELSE 'trial' END, FALSE, failure, reason,
               complete, CASE WHEN reason LIKE 'in the soak%' THEN 40000 ELSE 0 END, latency_us, card,
               finished_at, figures, log
        FROM autotune_trials WHERE status != 'running' ORDER BY id
    """)
    op.execute(
        "UPDATE autotune_studies SET baseline_key ="
        " (SELECT key FROM autotune_trials t WHERE t.study_id = autotune_studies.id AND is_baseline LIMIT 1)"
    )
    op.execute(f"""
        INSERT INTO autotune_proofs (study_id, gate, min_pcc, error_factor, inputs, checks, entrants,
                                     soak_calls, soaked_calls, winner_id, drop_in_id, proved_at)
        SELECT s.id, s.gate, s.min_pcc, s.error_factor, '[]', '{FIRST_CHECKS}', '[]',
               f.soaked_calls, f.soaked_calls, s.winner_id, s.drop_in_id, s.finals_at
        FROM autotune_studies s JOIN autotune_finals f ON f.trial_id = s.winner_id ORDER BY s.id
    """)
    op.execute(f"""
        UPDATE autotune_studies
        SET winner_id = ({FASTEST.format(condition="TRUE")}),
            drop_in_id = ({FASTEST.format(condition="c.drop_in")}),
            state = CASE WHEN latency_source = 'measured' THEN 'stopped' ELSE 'finished' END
        WHERE winner_id IS NULL
    """)
