"""Any sequence of nights leaves a sound table.

Each study is a real process with the real loop, judge, store and export. Only the card is a model, so
that hundreds of nights take seconds: a config's set-up returns what is wrong with it. A whole model runs
in a fork too, on the fake ttnn and under the real hooks.
"""

import contextlib
import gc
import importlib
import json
import multiprocessing
import os
import runpy
import signal
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from faulty_model import ONE_CALL, PRELUDE, FaultyModel
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from preloading import LIBRARIES
from support import Commands

import autotune
from autotune import api
from autotune.device.job import Device
from autotune.device.runner import DeviceRunner
from autotune.model.checking.command import Durations, Ending, ModelCommand
from autotune.space.gates import Figures, Outcome
from autotune.space.loader import load_space
from autotune.space.params import Config
from autotune.tables.file import Table, changing
from autotune.web.server import read

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
SPEEDS = (30, 40, 50, 60)
FAULTS = ("inaccurate", "other_bits", "late_in_a_soak", "on_real_inputs", "on_ttnn_2", "on_a_bad_day")
SPACE = """
import types
from autotune import Space
from autotune.recipe import call

KERNEL = types.SimpleNamespace(faults={faults})
space = Space()
space.baseline("tuned", us=100)
space.inputs(lambda: None)
space.reference(lambda inputs, p: None)

def recipe(us):
    return dict(matmul=call("Program", us=us))

@space.variant(us={speeds}, where=lambda us: us != {ruled_out}, recipe=recipe)
def tuned(device, inputs, config):
    return KERNEL.faults.get(config.us)
"""


class ModelCard(DeviceRunner):
    """Writes each failure that it shows to `seen`, which is all that the oracle knows."""

    name = board = "card"
    log = "nowhere"

    def __init__(self, job, slot, version, bad_day, killed_at):
        self.slot = slot
        self.job, self._version, self._bad_day, self._calls_left = job, version, bad_day, killed_at
        self._setup = load_space(job.space).variants["tuned"].setup

    @property
    def device(self):
        return Device("blackhole", "12x10", "worker", self._version, "0")

    def open(self):
        return self.device

    def evaluate(self, candidate, limits, best_us=None, calls=64):
        self._calls_left -= 1
        if self._calls_left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        us = candidate.params["us"]
        fault = self._setup(None, None, Config(us=us))
        shows = {
            "late_in_a_soak": calls > 100,
            "on_real_inputs": bool(self.job.real_inputs),
            "on_ttnn_2": self._version == "2",
            "on_a_bad_day": self._bad_day,
        }
        fault = fault if shows.get(fault, True) else None
        with open("seen", "a") as seen:
            print(json.dumps([us, fault]), file=seen)
        if fault in ("late_in_a_soak", "on_a_bad_day"):
            return Outcome("hang", fault)
        error = 0.001 if fault in (None, "other_bits") else 0.5
        figures = [Figures("normal", "out", 8, int(fault is not None), 1 - error**2, error, error)]
        return Outcome(
            figures=figures, complete=error < 0.5, latency_us=us if error < 0.5 else None, calls=calls
        )

    anchor = evaluate

    def soak(self, candidate, limits, calls, seconds):
        return self.evaluate(candidate, limits, calls=calls)

    def sample(self, candidate):
        return Outcome(latency_us=candidate.params["us"])

    def ready(self):
        pass

    rest = clock_mhz = ready


def night(card, options):
    from autotune.tuning import resources

    sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    resources.DeviceRunner = lambda job, slot, rules: ModelCard(job, slot, **card)
    DeviceRunner.open = ModelCard.open
    try:
        autotune.tune("k.py", device="card", sampler="exhaustive", **options)
    except autotune.AutotuneError as error:
        Path("refused").write_text(str(error))
    except Exception:
        sys.stderr = sys.__stderr__
        raise


def in_a_process(card, options):
    """Run a night, and say whether it got to its end."""
    import autotune.api.studies  # once, and not in each process

    assert autotune.api.studies
    process = multiprocessing.get_context("fork").Process(target=night, args=(card, options))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    assert not Path("refused").exists(), Path("refused").read_text()
    return process.exitcode == 0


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


@pytest.fixture
def nights(tmp_path, monkeypatch):
    """One night after another on the model card. Each returns the time that the table then holds."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setenv("AUTOTUNE_HOST_ROOT", str(tmp_path))
    monkeypatch.setenv("AUTOTUNE_CACHE", str(tmp_path))

    def run(faults=None, ruled_out=0, baseline=100, study=True, export="t.py", **options):
        text = SPACE.format(faults=faults or {}, speeds=SPEEDS, ruled_out=ruled_out)
        Path("k.py").write_text(text.replace("us=100", f"us={baseline}"))
        if study:
            in_a_process({"version": "1", "bad_day": False, "killed_at": 0}, {"export": export, **options})
        else:
            api.export(out="t.py")
        (entry,) = Table.read(Path("t.py")).entries
        return entry.drop_in and entry.drop_in.config["us"]

    return run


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


@pytest.fixture
def models(nights):
    """Gives the machine, once everything that its forks need is imported."""
    for name in (*LIBRARIES, "autotune.api.models", "autotune.api.studies", "autotune.tables.verifying"):
        importlib.import_module(name)
    gc.freeze()  # so that no fork copies it all in a collection
    yield Models
    gc.unfreeze()


@pytest.mark.slow
def test_no_sequence_of_commands_on_two_models_serves_what_was_not_proved(models):
    examples = int(os.environ.get("AUTOTUNE_TESTS_NIGHTS", "12")) // 3
    limits = {"max_examples": examples, "stateful_step_count": 8, "phases": [Phase.generate]}
    run_state_machine_as_test(models, settings=settings(**limits, suppress_health_check=list(HealthCheck)))


@pytest.mark.slow
def test_a_budget_outlives_other_commands_and_an_upgrade_until_it_is_given_up(models):
    host, bought = models(), (4, "HiFi2")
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


@pytest.mark.slow
def test_an_entry_that_fails_its_soak_on_a_new_ttnn_is_not_renewed_and_a_night_replaces_it(models):
    host = models()
    host.begin({8: "in_a_soak_on_ttnn_2"}, min_pcc=0.9999)
    assert host.now() == (8, "HiFi2")
    host.upgrade_ttnn()
    host.renew()
    assert host.now() == OWN
    host.optimize("a.py")
    assert host.now() == (4, "HiFi4")
    assert "bought on another ttnn" in Table.read(Path("t.py")).checked["notes"][0]


@pytest.mark.slow
def test_a_config_that_the_model_refused_for_a_budget_is_never_exported(models):
    host = models()
    host.begin({4: "a.py", 8: "a.py"}, min_pcc=0.9999, trials=3)
    assert {(1.5, 4, "HiFi4"), (1.5, 8, "HiFi4")} <= logged("refusals")  # one as a trade, one as a winner
    host.study()
    assert host.now() == (2, "HiFi4")
