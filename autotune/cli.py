"""The commands, but for `study` and `doctor`. Each imports its work as it runs, so that `--help` is quick."""

import io
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click
from click import option

from autotune import api
from autotune.defaults import DEFAULT_DB, DEFAULT_PAIRS, DEFAULT_TOLERANCE, MODEL_GATES, TTNN_DEVICES
from autotune.errors import AutotuneError, UsageError
from autotune.files import strict_json
from autotune.hardware import hardware
from autotune.report.rows import FORMATS
from autotune.words import show

HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True}
FILE, FOLDER = click.Path(path_type=Path), click.Path(exists=True, file_okay=False)
flag, choice = partial(option, is_flag=True), partial(click.Choice, case_sensitive=False)

KNOB_HELP = "A constant to tune, or env:NAME for a variable. A range is 1..4 or 8..32:8."
BUDGET_HELP = "exact gives up earlier budgets. accurate is --min-pcc 0.999. With command, its test decides."
GATE_HELP = "Equal bits, close values, or the command's test. By default exact, but for what a budget bought."
DEVICE_HELP = "The simulator checks the gates only. auto takes it only for a table with nothing measured."
TOLERANCE_HELP = "The share by which an entry may exceed the time that it was exported with."
INFERENCES_HELP = "How many the run holds, warm-up included. Space files count the calls of one."
OPS_HELP = "Also tune the `autotune.Op`s declared there. By default, `ops` of [tool.autotune]."


class Command(click.Command):
    """Reports our errors, and the system's, as one line with the right exit status."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.update(HELP_SETTINGS)
        self.params.append(click.Option(["--chdir"], type=FOLDER, help="Run as if started in this folder."))

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # as Python does for stderr
        try:
            if folder := ctx.params.pop("chdir"):
                ctx.meta["chdir"] = folder
                os.chdir(folder)
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AutotuneError, OSError) as error:
            show(f"Error: {error}", err=True)
            ctx.exit(getattr(error, "exit_code", 1))


class WrappingCommand(Command):
    """A command that runs the user's own, which is all that follows `--`, and arrives as `command`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        try:
            rest = super().parse_args(ctx, args[:end])
        except click.UsageError as error:
            if end == len(args) and "extra argument" in error.message:
                ctx.fail(f"{error.message}. A command to run goes after --.")
            raise
        ctx.params["command"] = args[end + 1 :]
        return rest


def show_result(as_json: bool, data: object, lines: Iterable[str], err: bool = False) -> None:
    """The data as JSON, or else the lines, which go to standard error if `err`."""
    if as_json:
        show(strict_json(data, indent=2))
    elif text := "\n".join(lines):
        show(text, err)


db_option = option("--db", default=DEFAULT_DB, envvar="AUTOTUNE_DB", help="A file or a PostgreSQL URL.")
json_option = flag("--json", "as_json", help="Print the result as JSON.")
model_repo_option = option("--model-repo", metavar="DIR", help="Has the model's kernels and opener.")
reset_option = flag("--reset", help="Let tt-smi reset a card that a hang has wedged.")


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of the commands that run the model many times."""
    silence = "So long without a ttnn call is a hang. By default 5 times the model's longest, or 30s."
    cards = "By default the first free one. Repeat it for studies on several."
    for add_option in (
        json_option,
        db_option,
        option("--pairs", default=DEFAULT_PAIRS, help="Timed pairs of runs on a card; 0 for none."),
        option("--timeout", metavar="TIME", help=silence),
        reset_option,
        option("--card", "cards", type=int, multiple=True, metavar="N", help=cards),
        option("--device", type=click.Choice(TTNN_DEVICES), help="sim runs it on the simulator."),
    ):
        command = add_option(command)
    return command


@click.command(cls=WrappingCommand, options_metavar="--out TABLE [OPTIONS] -- COMMAND...")
@option("--out", type=FILE, metavar="TABLE", help="The table to write. Its other entries are kept.")
@option("--time", metavar="TIME", help="For all of it, the checks too. On a card 8h, unless --trials.")
@option("--trials", type=int, metavar="N", help="For the knobs and each call, and again for a budget.")
@option("--knob", "knobs", multiple=True, metavar="MODULE:NAME=V,V...", help=KNOB_HELP)
@option("--gate", type=click.Choice(MODEL_GATES), help=BUDGET_HELP)
@option("--min-pcc", type=float, metavar="X", help="Trade accuracy for time while each output stays above X.")
@option("--placement/--no-placement", default=True, help="Keep intermediate results in L1.")
@flag("--allow-unmeasured", help="Write entries whose times are estimates.")
@option("--arch", help="Of the simulator: blackhole or wormhole_b0.")
@option("--grid", metavar="12x10", help="The simulator's core grid.")
@option("--soak", type=int, metavar="CALLS", help="How many calls of each winner to check on a card.")
@option("--seed", default=0, help="Of the search.")
@model_repo_option
@model_options
def optimize(as_json: bool, **options: Any) -> None:
    """Tune a model's calls and where their results live, and keep what the model itself passes.

    As in `optimize --out tuned_configs.py -- python run_model.py`. The model keeps its bits unless
    --min-pcc or --gate command is given. The same command resumes a run that was cut short.
    """
    from autotune.report.models import optimized_data, optimized_lines

    done = api.optimize(**options)
    show_result(as_json, optimized_data(done), optimized_lines(done))
    if done.errors:
        raise AutotuneError("The table is written, but part of the work failed. " + " ".join(done.errors))


@click.command(cls=Command)
@click.argument("spaces", nargs=-1, metavar="[SPACE]...")
@option("--out", type=FILE, metavar="FILE", help="A .py table, or a .csv replay file of one study.")
@db_option
@flag("--allow-unmeasured", help="Also take entries whose times are estimates.")
@flag("--check", help="Write nothing; show the difference and exit 1 if FILE is stale.")
@flag("--replace", help="Replace an entry although its config was never tried again.")
def export(spaces: tuple[str, ...], out: Path | None, check: bool, **options: Any) -> None:
    """Write the winners as tables that the model imports.

    SPACE is a space or a study's name; the default is all. The file's other entries are kept.
    """
    from autotune.report.exported import export_lines
    from autotune.tables.exporting import ExportRequest, export_sweep, export_table, table_path

    request = ExportRequest(table_path(out), write=not check, **options)
    if request.out.name.lower().endswith((".csv", ".csv.gz")) and not check:
        return show(export_sweep(spaces, request))
    exported = export_table(spaces, request)
    if not check and exported.changes:
        show("\n".join(export_lines(exported)))
    if exported.refusals:
        raise AutotuneError("\n".join(exported.refusals))
    if exported.difference:
        show(exported.difference)
        raise AutotuneError(f"{request.out} is stale.")
    if check:
        show(f"{request.out} is up to date.")


@click.command(cls=Command)
@click.argument("table", type=FILE)
@option("--device", type=choice(["auto", "card", "sim"]), default="auto", help=DEVICE_HELP)
@option("--grid", metavar="12x10", help="Check only the entries for this grid.")
@option("--card", type=click.IntRange(0), metavar="N", help="Use /dev/tenstorrent/N.")
@option("--tolerance", type=click.FloatRange(0), default=DEFAULT_TOLERANCE, help=TOLERANCE_HELP)
@flag("--renew", help="Record today's ttnn in the entries that pass, after a soak.")
@model_repo_option
def verify(table: Path, **options: Any) -> None:
    """Gate and time every entry of TABLE again. Exits 1 if one is wrong, slower or cannot be checked."""
    done = api.verify(table, found=lambda row: show(f"{row.verdict:<9} {row.what}: {row.detail}"), **options)
    if failed := sum(row.verdict != "ok" for row in done):
        raise AutotuneError(f"{failed} of the checks of {table} failed.")


@click.command(cls=WrappingCommand)
@click.argument("table", type=FILE, metavar="TABLE -- COMMAND...")
@option("--gate", type=click.Choice(MODEL_GATES), help=GATE_HELP)
@option("--min-pcc", type=float, metavar="X", help="For each output. It implies --gate accurate: 0.999.")
@flag("--prune", help="Take the guilty entries out, and pass if the rest do.")
@flag("--prune-unused", help="If it passes, take out the entries of calls that it no longer makes.")
@flag("--retry", help="Let configs that an earlier check condemned back in if they pass.")
@model_options
def check(as_json: bool, **options: Any) -> None:
    """Run the unmodified model without and with a table, and compare all that it reads back.

    As in `check tuned_configs.py -- python run_model.py`. It exits 1 on a difference, a hang, an L1 clash,
    a slower model, a call that bypasses its entry, or when no entry was used.
    """
    from autotune.report.models import check_lines

    found = api.check(**options)
    show_result(as_json, found.as_data(), check_lines(found))
    if not found.passed:
        raise SystemExit(1)


@click.command(cls=Command)
@click.argument("question", default="best", metavar="[SQL | NAME]")
@db_option
@option("--format", "form", type=click.Choice(list(FORMATS)), default="table")
def query(question: str, db: str, form: str) -> None:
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


@click.command(cls=Command)
@db_option
@option("--port", type=click.IntRange(0, 65535), help="On 127.0.0.1. By default 8050, or a free one.")
@option("--html", type=FILE, metavar="FILE", help="Write one self-contained file instead of serving.")
def dashboard(db: str, port: int | None, html: Path | None) -> None:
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


@click.command(cls=WrappingCommand)
@click.argument("profile", type=FILE, required=False, metavar="PROFILE.csv | -- COMMAND...")
@option("--out", type=FILE, metavar="DIR", help="Write a space file for each tunable call.")
@flag("--json", "as_json", help="Print a JSON list; the command's output goes to stderr.")
@option("--inferences", type=click.IntRange(1), default=1, metavar="N", help=INFERENCES_HELP)
@flag("--samples", help="Keep each call's activations beside its space file.")
@flag("--l1", help="Note how much L1 the model holds during each call.")
@option("--ops", multiple=True, metavar="FILE.py|MODULE", help=OPS_HELP)
@option("--device", type=click.Choice(["sim"]), help="Run the command on the simulator.")
@option("--arch", help="Of a profile or the simulator: blackhole or wormhole_b0.")
@option("--grid", metavar="12x10", help="The core grid of a profile or the simulator.")
@option("--db", help="Also keep the ops in this database, for the dashboard.")
def discover(profile: Path | None, command: list[str], out: Path | None, as_json: bool, **given: Any) -> None:
    """Rank a model's ops by time and by distance from the roofline, and write their spaces.

    PROFILE.csv is the ops_perf_results.csv of tt-metal's profiler. COMMAND runs the unmodified model,
    as in `discover --out spaces -- python run_model.py`.
    """
    if bool(profile) == bool(command) or (profile and profile.suffix == ".py"):
        raise UsageError("Give a profile, or a command after --, as in `discover -- python run_model.py`.")

    from autotune.model.discovering import discover_model
    from autotune.model.findings import ranked, render
    from autotune.report.summary import after_discovery

    found = discover_model(profile, command, out, quiet=as_json, **given)
    rows = ranked(found.findings)
    show_result(as_json, [row.as_json() for row in rows], render(rows) if rows else ())
    for note in found.notes:
        show(f"Warning: {note}", err=True)
    for line in after_discovery(found, out, given["device"]):
        show(line, err=as_json)
    found.require_success()


@click.command(cls=WrappingCommand)
@click.argument("table", type=FILE, metavar="TABLE -- COMMAND...")
@flag("--dry-run", help="Match the calls and change none: the run to compare times with.")
@option("--device", type=click.Choice(["sim"]), help="Run it on the simulator, with the table's grid.")
@flag("--json", "as_json", help="Print JSON; the command's output goes to stderr.")
def apply(table: Path, command: list[str], dry_run: bool, device: str | None, as_json: bool) -> None:
    """Run the unmodified model with the tuned drop-in configs in the calls that match.

    TABLE is a file from `export`, as in `apply tuned_configs.py -- python run_model.py`. The report
    goes to standard error.
    """
    if not command:
        raise UsageError("Give the model's command after --, as in `apply TABLE -- python run_model.py`.")

    from autotune.model.launch import UNSEEN, environment_for, launch, simulated_chip
    from autotune.model.substitution import prepared

    with prepared(table, dry_run) as (journal, outcome):
        with environment_for(simulated_chip(device, *outcome.chip)) as env:
            failure = launch(command, env, "autotune.model.substitution", journal, as_json, dry_run=dry_run)
        if not failure and not journal.begun:
            failure = UNSEEN
    show_result(as_json, outcome.as_data(), [str(outcome)], err=True)
    if problems := [*filter(None, [failure]), *outcome.problems]:
        raise AutotuneError(" ".join(problems))


@click.command(cls=Command)
@option("--arch", help="blackhole (the default) or wormhole_b0.")
@option("--mirror", metavar="URL", help="Stands in for https://github.com/tenstorrent.")
def simulator(arch: str | None, mirror: str | None) -> None:
    """Download Tenstorrent's SFPI compiler and ttsim, in the versions that the installed ttnn names.

    Each is checked against its published hash. What is already there is kept.
    """
    from autotune.device import releases
    from autotune.device.environment import SIMULATOR_NAMES, cache_home, find_sfpi, find_simulator, ttnn_home

    chip, home = hardware(arch).arch, ttnn_home()
    if home is None:
        raise AutotuneError("ttnn, which names the versions, is not installed. See `autotune doctor`.")
    if not (sfpi := find_sfpi()):
        sfpi = home / "runtime" / "sfpi"
        releases.install_sfpi(home, sfpi, mirror)
    click.echo(f"SFPI: {sfpi}")
    if not (library := find_simulator(chip)):
        library = cache_home() / "ttsim" / SIMULATOR_NAMES[chip][0]
        releases.install_simulator(home, chip, library, mirror)
    click.echo(f"Simulator: {library}")
