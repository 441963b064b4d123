"""Each study's key in columns of its own, its calls as patterns, and each trial's changes as a rewrite.

A study whose fingerprints cannot be taken again loses them, which closes it: it takes no more trials, and
its failures count against any code of the same kernel.
"""

import os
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
from autotune.store.migrations.defining import add_columns, create_table, create_view, optional, required

revision = "0003"
down_revision = "0002"

# The rules that the accuracy budget's search left in the studies and the proofs of revision 0002.
BUDGET_RULES = "gate = 'accurate' AND min_pcc <= 0.99 AND error_factor = 50"


def _table(name: str, plain: str, structured: str) -> sa.TableClause:
    as_json = (sa.column(column, sa.JSON(none_as_null=True)) for column in structured.split())
    return sa.table(name, *map(sa.column, plain.split()), *as_json)


STUDIES = _table(
    "autotune_studies",
    "id device arch grid call reserve_l1 emulation gate min_pcc error_factor winner_id drop_in_id finals_at",
    "problem setup code patterns inputs tuned command last_run",
)
TRIALS = _table("autotune_trials", "id study_id variant is_baseline subject", "config recipe rewrite")


def upgrade() -> None:
    connection = op.get_bind()
    _change_columns()
    studies = connection.execute(STUDIES.select()).all()
    for study in studies:
        key = _key(study)
        _update(study.id, **key, emulation="", patterns=converting.patterns_of(study.patterns or []))
        _convert_trials(study, key.get("call") or key.get("problem"))
    if studies:  # Optuna 4 takes a trial with no constraints for one that breaks them.
        op.execute(
            "INSERT INTO trial_system_attributes (trial_id, key, value_json)"
            " SELECT optuna_id, 'constraints', '[0.0]' FROM autotune_trials WHERE optuna_id NOT IN"
            " (SELECT trial_id FROM trial_system_attributes WHERE key = 'constraints')"
        )
    # In the model, `calls` said whether a failure needs a retry, or whether a pass was one.
    op.execute(
        "UPDATE autotune_attempts SET needs_retry = (calls > 0 AND NOT retry), retry = (calls > 0 AND retry),"
        " calls = 0 WHERE test = 'model'"
    )
    op.execute("UPDATE autotune_attempts SET died = TRUE WHERE reason = 'its command died'")
    for study in connection.execute(STUDIES.select().where(sa.text(BUDGET_RULES))).all():
        if study.last_run and "--drop-in" in study.last_run["options"]:
            _take_back_budget(study)
    _convert_checks()
    # The first release kept no state, but left a trial running if it was killed.
    op.execute(
        "UPDATE autotune_studies SET state = 'running' WHERE owner IS NULL"
        " AND id IN (SELECT study_id FROM autotune_trials WHERE status = 'running')"
    )


def _change_columns() -> None:
    # Older versions of SQLite cannot drop a column, so one that is no longer needed is used again.
    op.execute("ALTER TABLE autotune_studies RENAME COLUMN lineage TO emulation")
    op.execute("ALTER TABLE autotune_studies RENAME COLUMN call TO patterns")
    op.execute("ALTER TABLE autotune_trials RENAME COLUMN changes TO rewrite")
    add_columns(
        "studies",
        optional("call checked_against", sa.Text),
        required("tuned", sa.JSON, server_default="[]"),
        required("reserve_l1", sa.Integer, server_default="0"),
        required("inputs", sa.JSON, server_default="{}"),
    )
    add_columns("attempts", required("needs_retry died", sa.Boolean, server_default=sa.false()))
    create_view("results", "s.checked_against")
    create_view("best", "s.board", "s.checked_against")
    create_view("attempts", "a.needs_retry")


def _update(study_id: int, **values: object) -> None:
    op.execute(STUDIES.update().where(STUDIES.c.id == study_id).values(values))


def _key(study: sa.Row) -> dict[str, object]:
    setup, lineage = study.setup, study.emulation  # The column has its new name, and still its old value.
    if study.device == "replay":
        return {"inputs": {"sweep": lineage}, "code": {}}
    return {
        **converting.key_of(study.problem, study.code, study.patterns or []),
        "tuned": sorted(name for name, values in setup["set"].items() if len(values) > 1),
        "reserve_l1": setup["reserve_l1"],
        "inputs": {name: _digest(file) or lineage for name, file in setup["inputs"].items()},
    }


def _digest(reference: str) -> str | None:
    path, key = split_key(reference)
    return identity(file_digest(path), key) if os.access(path, os.R_OK) else None


def _convert_trials(study: sa.Row, problem: object) -> None:
    connection, records, rows = op.get_bind(), study.patterns or [], []
    for trial in connection.execute(TRIALS.select().where(TRIALS.c.study_id == study.id)).all():
        recipe, subject = trial.recipe, None
        rewrite = Rewrite() if trial.is_baseline else converting.rewrite_of(recipe, trial.rewrite, records)
        if study.device in ("card", "sim"):
            view = converting.as_viewed(recipe, records, study.arch, study.grid)
            config = (view.baseline.variant, view.baseline.params) if view else (trial.variant, trial.config)
            subject = subject_of(problem, study.arch, study.grid, Candidate(*config))
        rows.append({"row": trial.id, "subject": subject, "rewrite": rewrite.as_data()})
    if rows:
        connection.execute(TRIALS.update().where(TRIALS.c.id == sa.bindparam("row")), rows)


def _take_back_budget(study: sa.Row) -> None:
    """Only the model could say what fits its budget, so such a study is again one that keeps the bits."""
    _, min_pcc, error_factor = study.last_run["space_rules"]
    command = study.command[:1]
    for flag, value in zip(study.command[1::2], study.command[2::2], strict=True):
        if flag not in ("--min-pcc", "--error-factor"):
            command += [flag, "exact" if flag == "--gate" else value]
    _update(study.id, gate="exact", min_pcc=min_pcc, error_factor=error_factor, command=command)
    op.execute(f"DELETE FROM autotune_proofs WHERE study_id = {study.id} AND {BUDGET_RULES}")
    op.execute(
        "UPDATE autotune_trials SET status = 'not_identical', reason = 'its bits are not the baseline''s'"
        f" WHERE study_id = {study.id} AND status = 'ok' AND NOT is_baseline AND bit_identical IS NOT TRUE"
    )

    def rows(columns: str, table: str) -> list[Any]:
        query = f"SELECT {columns} FROM autotune_{table} WHERE study_id = {study.id} ORDER BY id DESC"
        return list(op.get_bind().execute(sa.text(query)))

    proof = next(iter(rows("*", "proofs")), None)
    found = winners(rows("*, (status = 'ok' AND ranked) AS may_win", "trials"), proof)
    best, drop_in = (trial.id if trial else None for trial in (found.best, found.drop_in))
    proved_at = proof.proved_at if proof and proof.winner_id == best else None
    _update(study.id, winner_id=best, drop_in_id=drop_in, finals_at=proved_at)


def _convert_checks() -> None:
    reports = create_table(
        "reports",
        required("command path", sa.Text),
        optional("digest", sa.Text),
        optional("entries", sa.JSON),
        required("result", sa.JSON),
        required("written_at", sa.DateTime),
    )
    query = sa.text("SELECT report, checked_at FROM autotune_checks ORDER BY id")
    for check, at in op.get_bind().execute(query.columns(report=sa.JSON, checked_at=sa.DateTime)).all():
        row = {"command": "check", "path": check["table"], "result": {"check": check}, "written_at": at}
        op.execute(reports.insert().values(row))
    op.drop_table("autotune_checks")
