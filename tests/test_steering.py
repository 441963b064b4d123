"""What steers a study: Optuna's samplers and queue, `--drop-in` and `--until-settled`."""

import optuna
import pytest
from support import TESTS, assert_optuna_agrees

import autotune

TOY = TESTS / "toy.py"


@pytest.fixture
def tune(run):
    def tune(space=TOY, **options):
        return autotune.tune(space, device="estimate", db=run.folder / "results.db", **options)

    return tune


def optuna_study(run):
    url = f"sqlite:///{run.folder}/results.db"
    (name,) = optuna.get_all_study_names(url)
    return optuna.load_study(study_name=name, storage=url)


@pytest.mark.parametrize("kind", ["TPESampler", "NSGAIISampler"])
def test_an_optuna_sampler_sees_every_real_result_also_after_resuming(run, tune, kind):
    studies = []

    class Watched(getattr(optuna.samplers, kind)):
        def before_trial(self, study, trial):
            studies.append(study)
            super().before_trial(study, trial)

    options = {"population_size": 4} if kind == "NSGAIISampler" else {"n_startup_trials": 4}
    tune(trials=3)
    tune(trials=20, sampler=Watched(seed=0, **options))
    assert len(studies) == 17
    assert [(trial.params, trial.value) for trial in studies[-1].trials] == [
        ({"variant": "tiled", **row["config"]}, row["score_us"] if row["status"] == "ok" else None)
        for row in run.results()
    ]
    assert_optuna_agrees(f"sqlite:///{run.folder}/results.db")


def test_an_optuna_samplers_asks_are_run_and_an_invalid_one_is_snapped(run, tune):
    grid = {"a": [2, 3], "b": [2], "mode": ["rough"]}  # a + b must not be 5
    tune(sampler=optuna.samplers.GridSampler(grid, seed=0), gate="exact")
    configs = [row["config"] for row in run.results()[1:]]
    assert {"a": 2, "b": 2, "mode": "rough"} in configs and len(configs) == 2
    assert all(config["mode"] == "rough" and config["a"] + config["b"] != 5 for config in configs)
    with pytest.raises(autotune.UsageError, match="Optuna sampler"):
        tune(sampler=optuna.samplers.TPESampler)


def test_enqueued_trials_run_next_and_invalid_ones_fail_with_the_reason(run, tune):
    tune(trials=2)
    study = optuna_study(run)
    refused = {
        3: ({"a": 3, "b": 2, "mode": "same"}, "a + b != 5"),
        5: ({"mod": "far"}, "Did you mean 'mode'"),
        6: ({"a": 1, "b": 1, "mode": "same"}, "trial 0"),
        7: ({"a": [1]}, "must be a number"),
        8: ({"variant": "other"}, "Unknown variant"),
    }
    valid = {2: {"a": 2, "b": 1, "mode": "same"}, 4: {"a": 5}, 9: {"a": 12, "b": 7, "mode": "same"}}
    for number in range(2, 10):
        study.enqueue_trial(valid.get(number) or refused[number][0], user_attrs={"mine": number})
    tune(trials=4)
    assert [trial.state.name for trial in study.trials[5:]] == ["WAITING"] * 5
    tune(trials=7)

    rows = {row["trial"]: row for row in run.results()}
    assert list(rows) == [0, 1, 2, 4, 9, 10, 11]
    for trial in study.trials:
        assert trial.user_attrs.get("mine") == (trial.number if 2 <= trial.number < 10 else None)
        if trial.number in refused:
            assert trial.state.name == "FAIL" and refused[trial.number][1] in trial.user_attrs["status"]
        else:
            row = rows[trial.number]
            assert trial.params == {"variant": "tiled", **row["config"]}
            assert trial.value == (row["score_us"] if row["status"] == "ok" else None)
            assert valid.get(trial.number, {}).items() <= row["config"].items()
    assert rows[9]["status"] == "ok"


def test_a_trial_that_is_enqueued_during_a_run_is_next(run, tune):
    wanted = {"a": 8, "b": 3, "mode": "far"}

    class Enqueuing(optuna.samplers.RandomSampler):
        def after_trial(self, study, trial, state, values):
            if trial.number == 2:
                optuna_study(run).enqueue_trial(wanted)

    tune(trials=6, sampler=Enqueuing(seed=0))
    assert run.results()[3]["config"] == wanted
    assert_optuna_agrees(f"sqlite:///{run.folder}/results.db")


@pytest.mark.slow
def test_a_matmul_with_ttnns_default_starts_with_exact_drop_ins(run, tune):
    matmul = {"m": 224, "k": 384, "n": 256, "fp32_acc": False, "bias": True}
    tune("linear", set=matmul, gate="exact", trials=9)
    assert [(row["drop_in"], row["status"]) for row in run.results()] == [(True, "ok")] * 9
    tune("linear", set=matmul, trials=25, drop_in=True)
    assert all(row["drop_in"] for row in run.results())
    tune("linear", set=matmul, trials=35)
    assert not all(row["drop_in"] for row in run.results())


def test_the_finals_of_drop_ins_run_no_trial_in_place_of_a_past_winner_that_is_none(run, tune):
    asks_for_more = "changes=lambda a: ['edit the model'] if a > 5 else [],\n    recipe=recipe"
    space = run.write("edits.py", TOY.read_text().replace("recipe=recipe", asks_for_more))
    tune(space, trials=20)
    assert run.sql("SELECT config FROM best")[0]["config"]["a"] > 5
    tune(space, reserve_l1=1024, trials=3, drop_in=True)
    tune(space, reserve_l1=1024, drop_in=True, finals=True)
    assert len(run.results()) == 23


def test_until_settled_ends_each_search_early_and_stays_ended(run):
    rows = [f"{a},{b},ok,{10 + abs(a - 13) + abs(b - 5)}" for a in range(1, 31) for b in range(1, 11)]
    path = run.write("bowl.csv", "\n".join(["a,b,status,latency_us", *rows]))
    first = run.study("--replay", path, "--until-settled")
    assert first["best"]["latency_us"] == 10 and 52 < first["trials"] < 100
    again = run("study", "--replay", path, "--until-settled")
    assert "settled" in again.stderr and len(run.results()) == first["trials"]


@pytest.mark.postgres
def test_trials_are_enqueued_on_postgres_too(postgres):
    url = postgres.new_database()
    autotune.tune(TOY, device="estimate", db=url, trials=1)
    storage = url.replace("postgresql:", "postgresql+psycopg:")
    study = optuna.load_study(study_name=None, storage=storage)
    study.enqueue_trial({"a": 3, "b": 2})
    study.enqueue_trial({"a": 2, "b": 1, "mode": "same"})
    autotune.tune(TOY, device="estimate", db=url, trials=2)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "FAIL", "COMPLETE"]
    assert postgres.sql(url, "SELECT trial FROM results ORDER BY trial") == [{"trial": 0}, {"trial": 2}]


def test_optunas_best_trial_is_never_one_whose_time_compares_with_no_other(run, tune):
    guess = "@space.variant(a=[1], estimate=lambda: 1.0, calibrated=False, emulate=lambda i, c: i.x * 3)"
    space = run.write("two.py", f"{TOY.read_text()}\n{guess}\ndef guessed(device, inputs, config): ...\n")
    tune(space, set={"a": [1, 7], "b": 2, "mode": "same"}, gate="accurate", sampler="exhaustive")
    study = optuna_study(run)
    assert min(trial.value for trial in study.trials if trial.value) == 1
    assert (study.best_params["variant"], study.best_value) == ("tiled", 10)
