"""What the user should know about an entry before the model takes it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from autotune.judge.entries import Entry
from autotune.judge.kernels import Kernel
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS, Rules
from autotune.judge.succession import Offer
from autotune.judge.today import ReviewedStudy
from autotune.space.gates import CHECKS
from autotune.tuning.commands import study_command


def cautions(offer: Offer, db: str) -> Iterator[str]:
    name, facts = offer.entry.name, offer.entry.provenance
    if facts.repairing:
        yield f"the model's own call of {name} is inaccurate. This entry repairs it, and changes its bits."
    if failed := offer.kernel.failed_baseline(offer.entry):
        yield f"the baseline of {name} was {failed.status} in another study: {failed.reason}."
    if facts.baseline_source == "inferred":
        yield f"the baseline of {name} was inferred, so its bits may not be the model's."
    if facts.inferred:
        yield f"{name} was tuned for inferred values of {', '.join(facts.inferred)}."
    if offer.source.doubt:
        yield f"{name} could not be held against today's code: {offer.source.doubt}."
    # Where only the baseline is left, the study whose winner fell is the one that has another to prove.
    fallen = [item for item in offer.kernel.current if item.results.fallen_winners]
    source = fallen[-1] if fallen and not offer.entry.has_winner else offer.source
    if weaknesses := list(_weaknesses(source)):
        yield f"the proof of {name} is weak: {'; '.join(weaknesses)}. Mend it with: {_mend(source, db)}"
    yield from later_news(offer, db)


def replacement_cautions(old: Entry, new: Entry, kernel: Kernel, folder: Path) -> Iterator[str]:
    """What the table loses with `old`, or lacks where that is kept."""
    name, then, now = new.name, old.provenance, new.provenance
    if not old.same_problem(new):
        before, after = ({"arch": facts.arch, **facts.problem} for facts in (then, now))
        others = " ".join(f"{field}={value}" for field, value in before.items() if after.get(field) != value)
        yield f"this replaces an entry {name} that was tuned for {others}."
    elif not now.call and then.setup["space"] != now.setup["space"] and then.own_space(folder):
        yield f"this replaces an entry {name} of another file, {then.setup['space']}."
    if new.drop_in and old.drop_in and not new.drop_in.is_same(old.drop_in):
        if lacking := sorted(then.setup["inputs"].keys() - now.setup["inputs"].keys()):
            yield f"the old entry {name} was gated on the real {', '.join(lacking)}, and this one was not."
        if new.is_baseline(new.drop_in) and old.same_problem(new) and kernel.was_edited(old, old.drop_in):
            yield f"the code of {name} was edited, so its old entry is gone until a study proves it again."
    if then.model_min_pcc is not None and now.model_min_pcc is None:
        yield (
            f"this gives up the accuracy budget of {name} (--min-pcc {then.model_min_pcc:g}), and the model "
            "has not run with this entry."
        )
    if old.has_winner and (lost := [release for release in old.releases if not new.counts_on(release)]):
        yield f"the entry {name} no longer counts on ttnn {', '.join(lost)}, which has not proved this one."
    if new is old and not set(now.checks) >= set(CHECKS):
        yield f"the entry {name} is older than some gates. A study that tries it proves it again."


def later_news(offer: Offer, db: str) -> Iterator[str]:
    """What the kernel's last study on such a device found, if the entry is not from that one."""
    source = offer.source.study
    latest = [item for item in offer.kernel.current if item.study.device == source.device][-1]
    study, baseline = latest.study, latest.results.baseline
    if study.id == source.id:
        return
    if baseline and baseline.failed:
        yield (
            f"the baseline of {study.entry} fails on ttnn {study.ttnn_version} ({baseline.status}: "
            f"{baseline.reason}). The entry is from ttnn {source.ttnn_version}, and may fail too."
        )
    elif latest.results.awaits_finals:
        yield f"the later study {study.name} has had no finals. Run: {study_command(study, db, '--finals')}"
    elif study.build != source.build:
        yield (
            f"{study.entry} was proved on another ttnn, and {study.name} did not try it. "
            f"Run: {study_command(study, db)}"
        )


def _weaknesses(source: ReviewedStudy) -> Iterator[str]:
    """Where a study's proof is less than a run of today's space would ask for."""
    results, study, proof = source.results, source.study, source.results.proof
    winners = results.winners.trials
    if looser := _looser_options(source):
        yield f"it passed under {' '.join(looser)}, which is looser than its space asks"
    real_inputs = source.today.task.space.real_inputs if source.today else {}
    if lacking := sorted(real_inputs.keys() - study.setup["inputs"].keys()):
        yield f"it was not gated on the real {', '.join(lacking)}"
    newer = [check for check in CHECKS if any(check not in trial.checks for trial in winners)]
    if study.ran_on_ttnn and newer:
        yield f"it is older than the gates {', '.join(newer)}"
    if proof is None:
        return
    for trial in results.fallen_winners:
        yield f"its winner, trial {trial.number}, is now {trial.status} ({trial.reason})"
    if not proof.soaked_for(SOAK_CALLS, SOAK_SECONDS):
        yield f"it was soaked for {proof.soaked_calls:,} calls, not {SOAK_CALLS:,}"


def _looser_options(source: ReviewedStudy) -> list[str]:
    study = source.study
    if source.today:
        asked = Rules.of(source.today.task.space)
    elif study.last_run:
        asked = Rules(*study.last_run["space_rules"])
    else:
        return []
    return (source.results.proof or study).rules.looser_than(asked)


def _mend(source: ReviewedStudy, db: str) -> str:
    """The command that proves the study under its space's rules. Edited code needs a search first."""
    study, fallen = source.study, source.results.fallen_winners
    only_finals = ["--finals"] if all(source.has_todays_code(trial.variant) for trial in fallen) else []
    flags = [option.split()[0] for option in _looser_options(source)]
    return study_command(study, db, *only_finals, without=flags)
