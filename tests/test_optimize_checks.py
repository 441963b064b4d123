"""The checks that end `optimize`: its deadline, its soak and what its budget buys."""

import math
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from flawed_tables import MODEL, PLAIN, TRACED, entry
from flawed_tables import processes as processes
from flawed_tables import setting as setting

from autotune.errors import AutotuneError
from autotune.model.checking.model import OutOfTime, model_of
from autotune.model.checking.outputs import ModelGate
from autotune.model.optimizing.optimizer import Optimizer
from autotune.model.optimizing.studies import spend
from autotune.store.database import Database
from autotune.tables.verifying import Verifier
from autotune.tuning.options import Options
from autotune.tuning.resources import take_slots


def soaked(layer, **config):
    found = entry(layer, **config)
    return replace(found, provenance=replace(found.provenance, finals=True))


def test_optimize_keeps_only_what_had_passed_when_its_time_ran_out(run, setting):
    setting("import time; time.sleep(0.2)\n" + PLAIN, layers=0)
    with model_of(MODEL, None, None, None) as model:
        optimizer = Optimizer(model, run.folder / "table.py", Options(time=0.001), ModelGate(), False)
        for unproven in (soaked(1, gain=2), entry(2)):
            model.deadline, runs = math.inf, max(model.runs, 2)
            with pytest.raises(OutOfTime):
                optimizer.run_checks([unproven, soaked(3)])
            assert model.runs == runs + 1
        assert optimizer.run_checks([soaked(3)]).matched("changed") == [soaked(3)]
        assert model.result([soaked(3)]).time is None


def test_a_run_that_outlasts_the_time_is_cut_short_and_blames_nothing(processes):
    processes(layers=0)
    with model_of(MODEL, None, None, None) as model:
        model.take_reference(ModelGate())
        model.deadline = time.monotonic() + 0.5
        with pytest.raises(OutOfTime):
            model.result([entry(1, mishap="sleep")])
        assert model.runs == 3 and model.unconfirmed is None


def optimizer_of(model, min_pcc, **studies):
    """One that is about to check its entries, and whose studies do only what is given."""
    optimizer = Optimizer(model, Path("table.py"), Options(), ModelGate(min_pcc), False)
    optimizer._database = Database("results.db")
    optimizer._studies = SimpleNamespace(gave=lambda entry: True, timed_spaces=[], studied={}, **studies)
    return optimizer


def test_an_entry_that_was_found_slower_is_not_rescued_by_an_untimed_run(setting):
    slow = soaked(1, us=300)

    def runners_up(pruned, end):
        assert pruned == [slow] and not model.result([slow, soaked(2)]).fault(ModelGate())
        raise OutOfTime

    setting(TRACED, layers=0)
    with model_of(MODEL, None, None, None, pairs=2) as model:
        optimizer = optimizer_of(model, None, runners_up=runners_up)
        with pytest.raises(OutOfTime):
            optimizer.run_checks([slow])


def test_an_error_in_spending_the_budget_leaves_the_entries_that_had_passed(setting):
    def search_lower(proven, min_pcc, end, narrowings):
        raise AutotuneError("Card 0 is in use by another study.")

    setting(layers=0)
    with model_of(MODEL, None, None, None, pairs=0) as model:
        optimizer = optimizer_of(model, 0.999, search_lower=search_lower)
        assert optimizer.run_checks([soaked(1)]).matched("changed") == [soaked(1)]


def test_a_soak_takes_the_first_of_several_cards_and_leaves_the_rest(run, setting):
    run.write(".host/dev/tenstorrent/1", "")
    with ExitStack() as cleanup:
        Verifier(run.folder, Options(device="card", cards=[1, 0]), threading.Event(), cleanup)
        assert [slot.card for slot in take_slots("card", [0], cleanup)] == [0]


def test_a_budget_buys_the_set_that_saves_most(run, setting):
    def offer(layer, noise, saving):
        found = entry(layer, noise=noise)
        return replace(found, drop_in=replace(found.drop_in, latency_us=100 - saving))

    # Together the last two fit and save more than the first, which is the best bargain and fits only alone.
    setting()
    offers = [offer(1, 0.029, 50), offer(2, 0.0245, 30), offer(3, 0.0245, 30)]
    with model_of(MODEL, None, None, None) as model:
        model.take_reference(ModelGate(0.999))
        bought = spend(model, [], [[item] for item in offers])
        assert [item.name for item in bought] == ["layer2", "layer3"]
        model.deadline = time.monotonic()
        twin = replace(offers[0], provenance=replace(offers[0].provenance, gate="accurate"))
        assert model.result([twin]).saving_us(twin) == 50, "an equal config needs no run of its own"
        with pytest.raises(OutOfTime):
            model.result([entry(4)])
