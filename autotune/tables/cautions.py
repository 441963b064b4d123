"""What the user should know about an entry before the model takes it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from autotune.judge.entries import Entry
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS, Rules
from autotune.space.gates import CHECKS
from autotune.store.commands import study_command
from autotune.tables.standing import Kernel, Reviewed
from autotune.tables.succession import Offer, edited


def cautions(offer: Offer, kernel: Kernel, db: str) -> Iterator[str]:
    name, facts = offer.entry.name, offer.entry.provenance
    if facts.repairing:
        yield f"the model's own call of {name} is inaccurate. This entry repairs it, and changes its bits."
    if (failed := kernel.failure(offer.entry.baseline.candidate)) and not failed.is_baseline:
        yield f"the baseline of {name} was {failed.status} in another study: {failed.reason}."
    if facts.baseline_source == "inferred":
        yield f"the baseline of {name} was inferred, so its bits may not be the model's."
    if facts.inferred:
        yield f"{name} was tuned for inferred values of {', '.join(facts.inferred)}."
    if offer.source.doubt:
        yield f"{name} could not be held against today's code: {offer.source.doubt}."
    yield from _weak_proof(offer.source, db)
    yield from later_news(kernel, offer.source, db)


def replacement_cautions(old: Entry, new: Entry, kernel: Kernel, folder: Path) -> Iterator[str]:
    """What the table loses with `old`, or lacks where that is kept."""
    name, then, now = new.name, old.provenance, new.provenance
    if not old.same_problem(new):
        before, after = ({"arch": facts.arch, **facts.problem} for facts in (then, now))
        others = " ".join(f"{field}={value}" for field, value in before.items() if after.get(field) != value)
        yield f"this replaces an entry {name} that was tuned for {others}."
    elif then.setup["space"] != now.setup["space"] and (folder / then.setup["space"]).is_file():
        yield f"this replaces an entry {name} of another file, {then.setup['space']}."
    if new.drop_in and old.drop_in and not new.drop_in.is_same(old.drop_in):
        if lacking := sorted(then.setup["inputs"].keys() - now.setup["inputs"].keys()):
            yield f"the old entry {name} was gated on the real {', '.join(lacking)}, and this one was not."
        if new.is_baseline(new.drop_in) and old.same_problem(new) and edited(old, old.drop_in, kernel):
            yield f"the code of {name} was edited, so its old entry is gone until a study proves it again."
    if new is old and not set(now.checks) >= set(CHECKS):
        yield f"the entry {name} is older than some gates. A study that tries it proves it again."


def later_news(kernel: Kernel, source: Reviewed, db: str) -> Iterator[str]:
    """What the kernel's last study on such a device found, if the entry is not from that one."""
    latest = [item for item in kernel.current if item.study.device == source.study.device][-1]
    study, baseline = latest.study, latest.results.baseline
    if study.id == source.study.id:
        return
    if baseline and baseline.failed:
        yield (
            f"the baseline of {study.entry} fails on ttnn {study.ttnn_version} ({baseline.status}: "
            f"{baseline.reason}). The entry is from ttnn {source.study.ttnn_version}, and may fail too."
        )
    elif latest.results.awaits_finals:
        yield f"the later study {study.name} has had no finals. Run: {study_command(study, db, '--finals')}"
    elif study.build != source.study.build:
        yield (
            f"{study.entry} was proved on another ttnn, and {study.name} did not try it. "
            f"Run: {study_command(study, db)}"
        )


def _weak_proof(source: Reviewed, db: str) -> Iterator[str]:
    results, study, proof = source.results, source.study, source.results.proof
    space = source.today.task.space if source.today else None
    chosen = [trial for trial in (results.winners.best, results.winners.drop_in) if trial]
    weaknesses = []
    rules = proof.rules if proof else study.rules
    remembered = study.last_run["space_rules"] if study.last_run else None
    asked = (space.gate, space.min_pcc, space.error_factor) if space else remembered
    looser = rules.looser_than(Rules(*asked)) if asked else []
    if looser:
        weaknesses.append(f"it passed under {' '.join(looser)}, which is looser than its space asks")
    if space and (lacking := sorted(space.real_inputs.keys() - study.setup["inputs"].keys())):
        weaknesses.append(f"it was not gated on the real {', '.join(lacking)}")
    newer = [check for check in CHECKS if any(check not in trial.checks for trial in chosen)]
    if study.ran_on_ttnn and newer:
        weaknesses.append(f"it is older than the gates {', '.join(newer)}")
    if proof and proof.code is None:
        weaknesses.append("it is older than the full fingerprint of its code")
    fallen = [trial for trial in results.trials if results.is_proven(trial) and not trial.may_win]
    weaknesses += [
        f"its winner, trial {trial.number}, is now {trial.status} ({trial.reason})" for trial in fallen
    ]
    if proof and not all(results.is_proven(trial) or trial.is_baseline for trial in chosen):
        weaknesses.append("this runner-up has not been soaked")
    elif proof and proof.soaked_calls < SOAK_CALLS and (proof.soak_seconds or 0) < SOAK_SECONDS:
        weaknesses.append(f"it was soaked for {proof.soaked_calls:,} calls, not {SOAK_CALLS:,}")
    if weaknesses:
        options = [option.split()[0] for option in looser]
        edited = any(not source.is_todays_code(trial.variant, study) for trial in fallen)
        command = study_command(study, db, *([] if edited else ["--finals"]), without=options)
        yield f"the proof of {study.entry} is weak: {'; '.join(weaknesses)}. Mend it with: {command}"
