"""The shell commands that resume a stored study, or run one of its trials again, from any folder."""

import os
import shlex
from collections.abc import Sequence

from autotune.judge.records import LastRun, StudyFacts, Trial
from autotune.space.params import setting
from autotune.store.location import Location
from autotune.tuning.options import Options
from autotune.words import PROGRAM

SEARCH = "trials time soak seed sampler drop_in until_settled finals retry"
HOST = "cards reset compile_ahead compile_timeout run_timeout cache_limit min_free_disk"


def option_words(**options: object) -> list[str]:
    """
    >>> option_words(min_pcc=0.9, reset=True, grid=None, card=[0, 1])
    ['--min-pcc', '0.9', '--reset', '--card', '0', '--card', '1']
    """
    words = []
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return words


def as_run(planned: LastRun | None, options: Options) -> LastRun:
    """Adds how a study is run now. A sampler that is an object has no words."""
    usual = vars(Options())
    changed = {name: value for name, value in vars(options).items() if value != usual[name]}
    changed["sampler"] = changed.get("sampler") if isinstance(options.sampler, str) else None
    changed["cards"] = ",".join(map(str, options.cards)) or None
    search, host, export = (
        option_words(**{name: changed.get(name) for name in names.split()})
        for names in (SEARCH, HOST, "export allow_unmeasured replace")
    )
    last = LastRun(**planned or {}, folder=os.getcwd(), host=host, export=export, optimize=options.optimize)
    return {**last, "options": [*last.get("options", ()), *search]}


def shell_command(name: str, words: Sequence[str], db: str, folder: str | None = None) -> str:
    """It uses this database wherever it is pasted. Paths among the `words` are from `folder`, if given."""
    location = Location.parse(db)
    words = _with_options(words, option_words(chdir=folder, db=location.file or location))
    return f"{PROGRAM}{name} {shlex.join(words)}"


def study_command(study: StudyFacts, db: str, *more: str, without: Sequence[str] = ()) -> str:
    """Reopens a study, with `more` options, and `without` some options or `--set` names."""
    words, folder = list(study.command), folder_of(study, db)
    if "knobs" in study.setup:  # It holds its finals unasked.
        options = [word for word in more if word != "--finals"]
        return shell_command("optimize", _with_options(words, options), db, folder)
    for at in reversed(range(len(words) - 1)):
        if (words[at + 1].partition("=")[0] if words[at] == "--set" else words[at]) in without:
            del words[at : at + 2]
    return shell_command("study", [*words, *more, *(study.last_run or {}).get("host", ())], db, folder)


def resume_command(study: StudyFacts, db: str, *instead: str) -> str:
    """Does what the study's last run did, or else searches as `instead` says and exports as that run did."""
    last = study.last_run or {}
    if last.get("optimize") and not instead:
        return shell_command("optimize", last["optimize"], db, folder_of(study, db))
    return study_command(study, db, *(instead or last.get("options", ())), *last.get("export", ()))


def rerun_command(study: StudyFacts, trial: Trial, db: str) -> str | None:
    """Runs one trial again, which takes a space."""
    if not study.has_space:
        return None
    if trial.is_baseline:
        return study_command(study, db, "--finals", "--retry")
    searched = [name for name, values in study.setup["set"].items() if len(values) > 1]
    settings = [
        setting(name, [value] * (1 + (name in study.problem)))  # A single value would change the problem.
        for name, value in trial.config.items()
        if name in searched or (name, value) not in study.problem.items()
    ]
    words = option_words(variant=trial.variant, retry=True, set=settings)
    return study_command(study, db, *words, without=searched)


def _with_options(words: Sequence[str], options: Sequence[str]) -> list[str]:
    """What follows `--` is the model's own command."""
    end = [*words, "--"].index("--")
    return [*words[:end], *options, *words[end:]]


def folder_of(study: StudyFacts, db: str) -> str | None:
    """Where it ran. If that is gone or unknown, it is taken to be where the database's file is."""
    folder, file = (study.last_run or {}).get("folder"), Location.parse(db).file
    return str(file.parent) if file and not os.path.isdir(folder or "") else folder
