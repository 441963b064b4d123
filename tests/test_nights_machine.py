"""Any sequence of nights of one space leaves a sound table."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from model_card import FAULTS, SPACE, SPEEDS, in_a_process
from model_card import nights as nights

import autotune
from autotune import api
from autotune.tables.file import Table, changing
from autotune.web.server import read

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Nights(RuleBasedStateMachine):
    faults = st.dictionaries(st.sampled_from(SPEEDS), st.sampled_from(FAULTS), max_size=3)

    @initialize(faults=faults)
    def begin(self, faults):
        self.folder = tempfile.TemporaryDirectory()
        os.chdir(self.folder.name)
        np.save("x.npy", np.ones(1))
        self.ruled_out, self.gate, self.version = 0, "exact", "1"
        self.failures = {}  # by the kernel's code, the fault that each config has shown
        self.held = None  # the table's time, and the code that it was proved with
        self.edit(faults)

    def teardown(self):
        os.chdir("/")

    @rule(faults=faults)
    def edit(self, faults):
        self.code = repr(dict(sorted(faults.items())))
        self.rule_out(self.ruled_out)

    @rule(us=st.sampled_from((0, *SPEEDS)))
    def rule_out(self, us):
        self.ruled_out = us
        Path("k.py").write_text(SPACE.format(faults=self.code, speeds=SPEEDS, ruled_out=us))

    @rule()
    def upgrade_ttnn(self):
        self.version = "2"

    @rule(
        gate=st.sampled_from(["exact", "exact", "accurate"]),
        narrowed=st.none() | st.sampled_from(SPEEDS),
        trials=st.sampled_from([9, 9, 1, 2]),
        soak=st.sampled_from([None, 16]),
        killed_at=st.sampled_from([0, 0, 0, 2, 4, 6]),
        real=st.booleans(),
        bad_day=st.booleans(),
        retry=st.booleans(),
        export=st.booleans(),
    )
    def study(self, gate, narrowed, trials, soak, killed_at, real, bad_day, retry, export):
        if narrowed == self.ruled_out:
            return
        options = {"gate": gate, "trials": trials, "soak": soak, "retry": retry}
        options |= {"set": {"us": narrowed} if narrowed else {}, "inputs": {"x": "x.npy"} if real else {}}
        card = {"version": self.version, "bad_day": bad_day, "killed_at": killed_at}
        Path("seen").write_text("")
        finished = in_a_process(card, {**options, "export": "t.py" if export else None})
        self.gate = gate
        known = self.failures.setdefault(self.code, {})
        for us, fault in map(json.loads, Path("seen").read_text().splitlines()):
            if fault:
                known[us] = fault
            elif known.get(us) == "on_a_bad_day" and (retry or self.version == "2"):
                del known[us]
        if export and finished:
            self.check_the_table()

    @rule()
    def export(self):
        try:
            api.export(out="t.py")
        except autotune.AutotuneError as error:
            assert any(words in str(error) for words in ("no database", "finals", "nothing")), error
        self.check_the_table()

    def fails(self, us, bits_count):
        fault = self.failures.get(self.code, {}).get(us)
        return us == self.ruled_out or (fault is not None and (fault != "other_bits" or bits_count))

    def check_the_table(self):
        entries = Table.read(Path("t.py"), missing_ok=True).entries
        if not entries:
            return
        (entry,) = entries
        us = entry.drop_in.config["us"] if entry.drop_in else 100
        assert not self.fails(us, bits_count=entry.provenance.gate == "exact")
        code = entry.provenance.code, entry.provenance.ttnn_version
        if self.held and self.held[1] == code and not self.fails(self.held[0], bits_count=True):
            blamed = api.query(
                "SELECT config FROM results WHERE reason LIKE '%command died%' AND status = 'crash'"
            )
            assert us <= self.held[0] or {"config": {"us": self.held[0]}} in blamed
        self.held = us, code


@pytest.mark.slow
@pytest.mark.usefixtures("nights")
def test_no_table_holds_a_config_known_to_fail_or_loses_a_proven_one():
    examples = int(os.environ.get("AUTOTUNE_TESTS_NIGHTS", "12"))
    limits = {"max_examples": examples, "stateful_step_count": 20, "phases": [Phase.generate]}
    run_state_machine_as_test(Nights, settings=settings(**limits, suppress_health_check=list(HealthCheck)))


def test_limits_that_the_baseline_once_missed_do_not_leave_it_to_be_repaired(nights):
    assert nights() == 30
    with pytest.raises(AssertionError, match="fails its own gates"):
        nights(min_pcc=0.99999999, export=None)
    Path("refused").unlink()
    assert nights() == 30


@pytest.mark.parametrize("cards", [[], [0, 1]])
def test_finals_alone_prove_the_entry_again_after_an_edit(nights, cards):
    Path("dev/tenstorrent").mkdir(parents=True)
    for card in cards:
        Path(f"dev/tenstorrent/{card}").touch()
    assert nights() == 30
    assert nights(faults={60: "inaccurate"}, finals=True, cards=cards) == 30


def test_a_config_that_was_ruled_out_for_a_night_has_not_lost_its_place(nights):
    assert nights() == 30
    nights(ruled_out=30, export=None)
    assert nights(study=False) == 30


def test_an_entry_that_failed_does_not_live_on_as_the_models_baseline(nights):
    late = {30: "late_in_a_soak"}
    assert nights(late, soak=16) == 30
    nights(late, export=None)
    assert nights(late, baseline=30, soak=16) is None


def test_a_failure_on_a_later_ttnn_reaches_the_table_the_query_and_the_dashboard(nights):
    faults = {30: "on_ttnn_2"}
    assert nights(faults) == 30
    assert not in_a_process({"version": "2", "bad_day": False, "killed_at": 3}, {})
    assert nights(faults, study=False) == 100
    assert [row["config"] for row in api.query("best") if row["exported"]] == [{"us": 100}]
    assert read("results.db", "/data/study/1")["outlook"]["condemned"].startswith("inaccurate")


def test_an_entry_from_looser_rules_is_not_kept_for_being_untried(nights):
    bits = {30: "other_bits"}
    assert nights(bits, gate="accurate", min_pcc=0.9) == 30
    assert nights(bits, gate="accurate", db="other.db", set={"us": 60}) == 60


@pytest.mark.slow
def test_an_entry_within_the_models_budget_yields_only_to_a_fault_or_to_a_gain_that_keeps_the_bits(nights):
    def choose_within_a_budget():
        with changing(Path("t.py")) as table:
            table.holding([entry.within_budget(0.99) for entry in table.entries]).write()

    bits = {30: "other_bits", 60: "other_bits"}
    assert nights(bits, gate="accurate", set={"us": 60}) == 60
    choose_within_a_budget()
    assert nights(bits, gate="accurate", set={"us": 30}) == 60
    assert nights(bits, gate="accurate", ruled_out=60, study=False) == 30
    assert nights(bits, gate="exact", set={"us": 50}) == 50
    choose_within_a_budget()
    assert nights(bits, gate="exact") == 40
