"""`query`: ask the results database a question."""

from __future__ import annotations

import click

from autotune.cli import Command, db_option
from autotune.report.rows import FORMATS


@click.command("query", cls=Command)
@click.argument("question", default="best", metavar="[SQL | NAME]")
@db_option
@click.option("--format", "form", type=click.Choice(list(FORMATS)), default="table")
def main(question: str, db: str, form: str) -> None:
    """Run a named query or one read-only SQL statement.

    \b
    best         Each study's winner and speed-up (the default).
    rejections   Why configs were rejected, with an example of each status.
    regressions  What got slower since the last study like it.
    history      Each call across ttnn versions, grids and dates.

    \b
    SQL can read the views results, best, finals, attempts, probes and drift:
      query "SELECT variant, min(latency_us) FROM results WHERE status = 'ok' GROUP BY 1"
    """
    from autotune.api.queries import answer

    names, rows = answer(question, db)
    click.echo(FORMATS[form](names, rows), nl=False)
    if form == "table" and not rows:
        click.echo(f"No {question if question in ('rejections', 'regressions') else 'rows'}.", err=True)


if __name__ == "__main__":
    main()
