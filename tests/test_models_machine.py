"""Any sequence of commands on two models leaves a sound table.

The card is a model. Each command and each run of a model is a fork, on the fake ttnn and the real hooks.
"""

import contextlib
import importlib
import json
import multiprocessing
import os
import runpy
import sys
import tempfile
import warnings
from pathlib import Path

import pytest
from faulty_model import ONE_CALL, PRELUDE, FaultyModel
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from model_card import ModelCard
from model_card import nights as nights
from support import Commands

import autotune
from autotune import api
from autotune.device.runner import DeviceRunner
from autotune.model.checking.command import Durations, Ending, ModelCommand
from autotune.space.gates import Figures, Outcome
from autotune.space.loader import load_space
from autotune.tables.file import Table

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("nights"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
CORES = (8, 4, 2)
CALLS = {"a.py": (1.5,), "b.py": (1.5, 2.0)}  # what each model stretches by
OWN = (1, "HiFi4")
COST = {"LoFi": 1, "HiFi2": 2, "HiFi3": 3, "HiFi4": 4}
ERROR = {"LoFi": 0.028, "HiFi2": 0.007, "HiFi3": 0.007, "HiFi4": 0.002}
MODEL_FAULTS = ("a.py", "b.py", "on_ttnn_2", "in_a_soak_on_ttnn_2", "in_a_soak")  # a model fails on its name
IN_THE_MODEL = """\
if call.script and {faults}.get(call.cores) == call.script:
    call.offset = 9
    with open("refusals", "a") as file:
        print(json.dumps([call.by, call.cores, call.fidelity]), file=file)
"""


def time_of(config):
    cores, fidelity = config
    return 40 * COST[fidelity] / cores


def is_wrong(fault, version, soaked=True):
    soaks = {"in_a_soak": soaked, "in_a_soak_on_ttnn_2": soaked and version == "2"}
    return {"on_ttnn_2": version == "2", **soaks}.get(fault, False)


def forked(work):
    """What `work` returns in a process of its own."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=lambda: theirs.send(work()))
    process.start()
    process.join()
    assert process.exitcode == 0
    return ours.recv()


def fake_ttnn(version):
    os.environ["FAKE_TTNN_VERSION"] = version
    sys.path.insert(0, ".host/site-packages")
    sys.modules.pop("ttnn", None)
    return importlib.import_module("ttnn")


def logged(name):
    lines = Path(name).read_text().splitlines() if Path(name).exists() else []
    return {tuple(json.loads(line)) for line in lines}


class StretchCard(ModelCard):
    """Runs the spaces of `ttnn.stretch`, and writes each soak that passes to `soaks`."""

    def __init__(self, job, slot, version, faults):
        self.job, self.slot, self._version, self._faults = job, slot, version, faults
        self._by = load_space(job.space).hooks["recorded_call"]().keywords["by"]

    def evaluate(self, candidate, limits, best_us=None, calls=64):
        config = self._config(candidate)
        if is_wrong(self._faults.get(config[0]), self._version, soaked=calls > 100):
            return Outcome("hang", "it is faulty", calls=calls)
        if calls > 100:
            with open("soaks", "a") as soaks:
                print(json.dumps([self._by, *config, self._version]), file=soaks)
        error = ERROR[config[1]]
        figures = [Figures("normal", "out", 8, int(config[1] != "HiFi4"), 1 - error**2 / 2, error, error)]
        if limits.breach(figures):
            return Outcome(figures=figures)
        return Outcome(figures=figures, complete=True, latency_us=time_of(config), calls=calls)

    anchor = evaluate

    def sample(self, candidate):
        return Outcome(latency_us=time_of(self._config(candidate)))

    def refuses(self, candidate):
        return False

    def _config(self, candidate):
        return candidate.params.get("cores", 1), candidate.params.get("math_fidelity", "HiFi4")


class Models(RuleBasedStateMachine):
    """Two models share `t.py` and one of their calls. The oracle asks the table's `tuned`."""

    models = st.sampled_from(sorted(CALLS))
    budgets = st.sampled_from([0.9999, None])

    @initialize(
        faults=st.dictionaries(st.sampled_from(CORES), st.sampled_from(MODEL_FAULTS), min_size=1, max_size=2),
        min_pcc=budgets,
        trials=st.sampled_from([12, 3]),
    )
    def begin(self, faults, min_pcc, trials=12):
        self.folder = tempfile.TemporaryDirectory()
        os.chdir(self.folder.name)
        self.faults, self.version = faults, "1"
        self.card = Commands(self.folder.name, fake_cards=1)
        written = FaultyModel(self.card, fault=IN_THE_MODEL.format(faults=faults), cores=(1, *sorted(CORES)))
        for name, calls in CALLS.items():
            written.write(name, "".join(ONE_CALL.replace("(x)", f"(x, {by})") for by in calls))
        self.optimize("a.py", min_pcc, trials)

    def teardown(self):
        os.chdir("/")

    @rule()
    def upgrade_ttnn(self):
        self.version = "2"

    @rule(model=models, min_pcc=budgets, trials=st.sampled_from([12, 12, 2]))
    def optimize(self, model, min_pcc=None, trials=12):
        options = {"out": "t.py", "trials": trials, "min_pcc": min_pcc, "pairs": 0}
        served = self.run(lambda: api.optimize([model], **options), buys=bool(min_pcc))
        if trials == 12:
            sound = [(cores, "HiFi4") for cores in CORES if cores not in self.faults]
            assert all(time_of(served[by]) <= min(map(time_of, sound)) for by in CALLS[model])

    @rule(model=models, gate=st.sampled_from([None, None, "exact"]))
    def check(self, model, gate=None):
        self.run(lambda: api.check("t.py", [model], gate=gate, prune=True, pairs=0), gives_up=bool(gate))

    @rule(gate=st.sampled_from([None, None, "exact"]), trials=st.sampled_from([2, 30]))
    def study(self, gate=None, trials=30):
        def work():
            for space in sorted(Path("t_spaces").glob("stretch*.py")):
                autotune.tune(space, device="card", gate=gate, trials=trials, export="t.py")

        self.run(work, gives_up=bool(gate))

    @rule(out=st.sampled_from(["t.py", "other.py"]))
    def export(self, out):
        for path in Path().glob("other.*"):
            path.unlink()
        self.run(lambda: api.export(out=out))
        for version in "12":
            for by, config in self.served("other.py", version).items():
                self.require_sound(by, config, version)
                assert config[1] == "HiFi4"

    @rule()
    def renew(self):
        def work():
            if Table.read(Path("t.py")).entries:
                api.verify("t.py", renew=True)

        earlier, served = self.served("t.py", "1"), self.run(work, buys=True)
        for by, config in earlier.items():
            if config != OWN and not is_wrong(self.faults.get(config[0]), self.version):
                assert served[by] == config

    def run(self, command, buys=False, gives_up=False):
        """Run a command, hold the table to the rules, and give what it then serves."""
        before = self.served("t.py", self.version)
        forked(lambda: bool(self.on_the_host(command)))
        for version in ("1", "2")[: int(self.version)]:
            after = self.served("t.py", version)
            for by, config in after.items():
                self.require_sound(by, config, version)
        for by, old in before.items():
            new = after[by]
            assert buys or new == old or new[1] == "HiFi4", "it bought something new"
            if (by, *old) not in logged("refusals") and not (gives_up and old[1] != "HiFi4"):
                assert time_of(new) <= time_of(old), "it lost a proven entry"
        return after

    def now(self):
        """What the shared call runs with."""
        return self.served("t.py", self.version)[1.5]

    def require_sound(self, by, config, version):
        if config != OWN:
            assert not is_wrong(self.faults.get(config[0]), version)
            assert (by, *config, version) in logged("soaks")
            assert (by, *config) not in logged("refusals")

    def on_the_host(self, command):
        from autotune.tables import verifying
        from autotune.tuning import resources

        def run_the_model(command, folder, module, limits, **settings):
            def model():
                importlib.import_module(module).start(fake_ttnn(self.version), str(folder), **settings)
                runpy.run_path(command.words[0])

            forked(model)
            return Ending(None, False, Durations(1, 1), "")

        os.environ.update(self.card.env)
        resources.DeviceRunner = verifying.DeviceRunner = lambda job, slot, rules: StretchCard(
            job, slot, self.version, self.faults
        )
        DeviceRunner.open, ModelCommand.run = StretchCard.open, run_the_model
        with open("said", "w") as said, contextlib.redirect_stderr(said):
            return command()

    def served(self, table, version):
        def ask():
            os.environ.update(self.card.env)
            warnings.simplefilter("ignore")
            ttnn, model, found = fake_ttnn(version), {}, {}
            exec(PRELUDE, model)
            ttnn.stretch = runpy.run_path(table)["tuned"](ttnn.stretch)
            for by in CALLS["b.py"]:
                model["stretch"](model["x"], by)
                found[by] = ttnn.state.last_call.cores, ttnn.state.last_call.fidelity
            return found

        return forked(ask) if Path(table).exists() else dict.fromkeys(CALLS["b.py"], OWN)


def test_no_sequence_of_commands_on_two_models_serves_what_was_not_proved():
    examples = int(os.environ.get("AUTOTUNE_TESTS_NIGHTS", "12")) // 3
    limits = {"max_examples": examples, "stateful_step_count": 8, "phases": [Phase.generate]}
    run_state_machine_as_test(Models, settings=settings(**limits, suppress_health_check=list(HealthCheck)))


def test_a_budget_outlives_other_commands_and_an_upgrade_until_it_is_given_up():
    host, bought = Models(), (4, "HiFi2")
    host.begin({8: "a.py"}, min_pcc=0.9999)
    host.study()
    host.export("other.py")
    host.optimize("b.py")
    host.check("a.py")
    assert (host.now(), host.served("other.py", "1")[1.5]) == (bought, (4, "HiFi4"))

    host.upgrade_ttnn()
    assert host.now() == OWN
    assert "t.py --renew" in forked(lambda: host.on_the_host(lambda: api.check("t.py", ["a.py"]))).notes[0]
    host.renew()
    host.export("t.py")
    assert host.now() == host.served("t.py", "1")[1.5] == bought
    host.study(gate="exact")
    assert host.now() == (4, "HiFi4")
    assert "gives up the accuracy budget" in Path("said").read_text()


def test_an_entry_that_fails_its_soak_on_a_new_ttnn_is_not_renewed_and_a_night_replaces_it():
    host = Models()
    host.begin({8: "in_a_soak_on_ttnn_2"}, min_pcc=0.9999)
    assert host.now() == (8, "HiFi2")
    host.upgrade_ttnn()
    host.renew()
    assert host.now() == OWN
    host.optimize("a.py")
    assert host.now() == (4, "HiFi4")
    assert "bought on another ttnn" in Table.read(Path("t.py")).checked["notes"][0]


def test_a_config_that_the_model_refused_for_a_budget_is_never_exported():
    host = Models()
    host.begin({4: "a.py", 8: "a.py"}, min_pcc=0.9999, trials=3)
    assert {(1.5, 4, "HiFi4"), (1.5, 8, "HiFi4")} <= logged("refusals")  # one as a trade, one as a winner
    host.study()
    assert host.now() == (2, "HiFi4")
