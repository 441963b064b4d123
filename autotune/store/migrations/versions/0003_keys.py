"""Each study's key in columns of its own, its calls as patterns, and each trial's changes as a rewrite.

A study whose fingerprints cannot be taken again loses them, which closes it: it takes no more trials, and
its failures count against any code of the same kernel.
"""

import importlib
import os
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from alembic import op

from autotune.files import file_digest, identity
from autotune.judge.records import subject_of
from autotune.judge.results import winners
from autotune.space.inputs import split_key
from autotune.space.pool import Candidate
from autotune.space.rewrite import Rewrite
from autotune.store.migrations import converting

revision = "0003"
down_revision = "0002"

Row = Mapping[Any, Any]
NEW_COLUMNS = [
    sa.Column("call", sa.Text),
    sa.Column("checked_against", sa.Text),
    sa.Column("tuned", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("reserve_l1", sa.Integer, nullable=False, server_default="0"),
    sa.Column("inputs", sa.JSON, nullable=False, server_default="{}"),
]
# The rules that the accuracy budget's search left in the studies and the proofs of revision 0002.
BUDGET_RULES = "gate = 'accurate' AND min_pcc <= 0.99 AND error_factor = 50"
ATTEMPTS_VIEW = """
    SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, a.id AS attempt, a.test,
           a.retry, a.failure, a.reason, a.calls, a.latency_us,
           CASE WHEN a.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
           a.card, a.finished_at, a.needs_retry
    FROM autotune_attempts a
    JOIN autotune_trials t ON t.id = a.trial_id JOIN autotune_studies s ON s.id = t.study_id
"""


def _table(name: str, plain: str, structured: str) -> sa.TableClause:
    as_json = (sa.column(column, sa.JSON(none_as_null=True)) for column in structured.split())
    return sa.table(name, *map(sa.column, plain.split()), *as_json)


STUDIES = _table(
    "autotune_studies", "id device arch grid call reserve_l1", "problem setup code patterns inputs tuned"
)
TRIALS = _table("autotune_trials", "id study_id variant is_baseline subject", "config recipe rewrite")


def upgrade() -> None:
    connection = op.get_bind()
    stored = connection.execute(sa.text("SELECT id, lineage FROM autotune_studies"))
    lineages = {row.id: row.lineage for row in stored}
    _change_columns()
    for study in connection.execute(STUDIES.select()).mappings().all():
        records = study["patterns"] or []
        key = {**_key(study, lineages[study["id"]], records), "patterns": converting.patterns_of(records)}
        connection.execute(STUDIES.update().where(STUDIES.c.id == study["id"]).values(key))
        _convert_trials(connection, {**study, **key}, records)
    if lineages:  # Optuna 4 takes a trial with no constraints for one that breaks them.
        op.execute(
            "INSERT INTO trial_system_attributes (trial_id, key, value_json)"
            " SELECT optuna_id, 'constraints', '[0.0]' FROM autotune_trials WHERE optuna_id NOT IN"
            " (SELECT trial_id FROM trial_system_attributes WHERE key = 'constraints')"
        )
    _convert_attempts()
    _take_back_budgets(connection)
    _convert_checks(connection)
    # The first release kept no state, but left a trial running if it was killed.
    op.execute(
        "UPDATE autotune_studies SET state = 'running' WHERE owner IS NULL"
        " AND id IN (SELECT study_id FROM autotune_trials WHERE status = 'running')"
    )


def _change_columns() -> None:
    # Older versions of SQLite cannot drop a column, so one that is no longer needed is used again.
    op.execute("ALTER TABLE autotune_studies RENAME COLUMN lineage TO emulation")
    op.execute("UPDATE autotune_studies SET emulation = ''")
    op.execute("ALTER TABLE autotune_studies RENAME COLUMN call TO patterns")
    op.execute("ALTER TABLE autotune_trials RENAME COLUMN changes TO rewrite")
    for column in NEW_COLUMNS:
        op.add_column("autotune_studies", column)
    for view, module in (("results", "0001_first"), ("best", "0002_judge")):
        query = importlib.import_module(f"autotune.store.migrations.versions.{module}").VIEWS[view]
        op.execute(f"DROP VIEW {view}")
        op.execute(f"CREATE VIEW {view} AS {query.replace('FROM', ', s.checked_against FROM', 1)}")


def _convert_attempts() -> None:
    """In the model, `calls` said whether a failure needs a retry, or whether a pass was one."""
    for name in ("needs_retry", "died"):
        op.add_column(
            "autotune_attempts", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
        )
    op.execute(
        "UPDATE autotune_attempts SET needs_retry = (calls > 0 AND NOT retry), retry = (calls > 0 AND retry),"
        " calls = 0 WHERE test = 'model'"
    )
    op.execute("UPDATE autotune_attempts SET died = TRUE WHERE reason = 'its command died'")
    op.execute("DROP VIEW attempts")
    op.execute(f"CREATE VIEW attempts AS {ATTEMPTS_VIEW}")


def _convert_checks(connection: sa.Connection) -> None:
    reports = op.create_table(
        "autotune_reports",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("command", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("digest", sa.Text),
        sa.Column("entries", sa.JSON),
        sa.Column("result", sa.JSON, nullable=False),
        sa.Column("written_at", sa.DateTime, nullable=False),
    )
    query = sa.text("SELECT report, checked_at FROM autotune_checks ORDER BY id")
    for check, at in connection.execute(query.columns(report=sa.JSON, checked_at=sa.DateTime)).all():
        row = {"command": "check", "path": check["table"], "result": {"check": check}, "written_at": at}
        connection.execute(reports.insert(), row)
    op.drop_table("autotune_checks")


def _take_back_budgets(connection: sa.Connection) -> None:
    """Only the model could say what fits its budget, so such a study is again one that keeps the bits."""
    table = _table("autotune_studies", "id gate min_pcc error_factor", "command last_run")
    for study in connection.execute(table.select().where(sa.text(BUDGET_RULES))).all():
        if not study.last_run or "--drop-in" not in study.last_run["options"]:
            continue
        _, min_pcc, error_factor = study.last_run["space_rules"]
        space, *words = study.command
        options = {**dict.fromkeys(("--min-pcc", "--error-factor")), "--gate": "exact"}
        pairs = [
            (flag, options.get(flag, value)) for flag, value in zip(words[::2], words[1::2], strict=True)
        ]
        command = [space, *(word for pair in pairs if pair[1] is not None for word in pair)]
        strict = {"gate": "exact", "min_pcc": min_pcc, "error_factor": error_factor, "command": command}
        connection.execute(table.update().where(table.c.id == study.id).values(strict))
        op.execute(f"DELETE FROM autotune_proofs WHERE study_id = {study.id} AND {BUDGET_RULES}")
        op.execute(
            "UPDATE autotune_trials SET status = 'not_identical', reason = 'its bits are not the baseline''s'"
            f" WHERE study_id = {study.id} AND status = 'ok' AND NOT is_baseline"
            " AND NOT COALESCE(bit_identical, FALSE)"
        )
        _store_winners(connection, study.id)


def _store_winners(connection: sa.Connection, study_id: int) -> None:
    def rows(columns: str, table: str) -> list[Any]:
        query = f"SELECT {columns} FROM autotune_{table} WHERE study_id = {study_id} ORDER BY id DESC"
        return list(connection.execute(sa.text(query)))

    proof = next(iter(rows("*", "proofs")), None)
    found = winners(rows("*, (status = 'ok' AND ranked) AS may_win", "trials"), proof)
    best, drop_in = (trial.id if trial else None for trial in (found.best, found.drop_in))
    proved_at = proof.proved_at if proof and proof.winner_id == best else None
    table = _table("autotune_studies", "id winner_id drop_in_id finals_at", "")
    values = {"winner_id": best, "drop_in_id": drop_in, "finals_at": proved_at}
    connection.execute(table.update().where(table.c.id == study_id).values(values))


def _key(study: Row, lineage: str, records: list[Any]) -> dict[str, object]:
    setup = study["setup"]
    if study["device"] == "replay":
        return {"inputs": {"sweep": lineage}, "code": {}}
    return {
        **converting.key_of(study["problem"], study["code"], records),
        "tuned": sorted(name for name, values in setup["set"].items() if len(values) > 1),
        "reserve_l1": setup["reserve_l1"],
        "inputs": {name: _digest(file) or lineage for name, file in setup["inputs"].items()},
    }


def _digest(reference: str) -> str | None:
    path, key = split_key(reference)
    return identity(file_digest(path), key) if os.access(path, os.R_OK) else None


def _convert_trials(connection: sa.Connection, study: Row, records: list[Any]) -> None:
    rows, chip = [], (study["arch"], study["grid"])
    for trial in connection.execute(TRIALS.select().where(TRIALS.c.study_id == study["id"])).mappings().all():
        recipe, subject = trial["recipe"], None
        rewrite = (
            Rewrite() if trial["is_baseline"] else converting.rewrite_of(recipe, trial["rewrite"], records)
        )
        if study["device"] in ("card", "sim"):
            view = converting.as_viewed(recipe, records, *chip)
            config = (
                (view.baseline.variant, view.baseline.params) if view else (trial["variant"], trial["config"])
            )
            subject = subject_of(study["call"] or study["problem"], *chip, Candidate(*config))
        rows.append({"row": trial["id"], "subject": subject, "rewrite": rewrite.as_data()})
    if rows:
        connection.execute(TRIALS.update().where(TRIALS.c.id == sa.bindparam("row")), rows)
