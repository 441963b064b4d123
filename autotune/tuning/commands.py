"""The shell commands that resume a stored study, or run one of its trials again."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from autotune.defaults import DEFAULT_DB, db_words
from autotune.judge.records import StudyFacts, Trial
from autotune.space.params import setting


def shell_command(name: str, words: Sequence[str], db: str) -> str:
    return shlex.join(["python", "-m", f"autotune.{name}", *words, *db_words(db)])


def study_command(study: StudyFacts, db: str, *more: str, without: Sequence[str] = ()) -> str:
    """The shell command that resumes a study, with `more` options and `without` some that take a value."""
    words = list(study.command)
    if "knobs" in study.setup:  # The model's own command ends it, and it holds its finals unasked.
        options = [*(word for word in more if word != "--finals"), *db_words(db)]
        return shell_command("optimize", [*options, *words], DEFAULT_DB)
    for option in without:
        if option in words:
            del words[words.index(option) : words.index(option) + 2]
    return shell_command("study", [*words, *more], db)


def rerun_command(study: StudyFacts, trial: Trial, db: str) -> str:
    """The shell command that runs one trial again."""
    if not study.has_space:
        return study_command(study, db)
    if trial.is_baseline:
        return study_command(study, db, "--finals", "--retry")
    searched = {name: values for name, values in study.setup["set"].items() if len(values) > 1}
    words = list(study.command)
    for name, values in searched.items():
        place = words.index(setting(name, values))
        del words[place - 1 : place + 1]
    words += ["--variant", trial.variant, "--retry"]
    for name, value in trial.config.items():
        if name not in study.problem:
            words += ["--set", setting(name, [value])]
        elif name in searched or value != study.problem[name]:
            words += ["--set", setting(name, [value, value])]  # a single value would change the problem
    return study_command(replace(study, command=words), db)
