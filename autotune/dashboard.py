"""`dashboard`: the results as a web page."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import click

from autotune.cli import FILE, Command, db_option
from autotune.words import show


@click.command("dashboard", cls=Command)
@db_option
@click.option("--port", type=click.IntRange(0, 65535), help="On 127.0.0.1. By default 8050, or a free one.")
@click.option("--html", type=FILE, metavar="FILE", help="Write one self-contained file instead of serving.")
def main(db: str, port: int | None, html: Path | None) -> None:
    """Show the results in a browser, following any running study."""
    from autotune.web.server import listen, write_file

    if html is not None:
        if port is not None:
            raise click.UsageError("--html writes a file and serves nothing, so it takes no --port.")
        write_file(db, html)
        show(f"Wrote {html} ({html.stat().st_size / 1e6:.1f} MB).")
        return
    with listen(db, port) as server, suppress(KeyboardInterrupt):
        click.echo(f"The dashboard is at http://127.0.0.1:{server.server_address[1]}/ (Ctrl-C stops it).")
        server.serve_forever()


if __name__ == "__main__":
    main()
