"""No config ends a night, and none that misbehaves wins. The workers are real; the card is `fake_card`."""

import json
import os
import resource
import signal

import psutil
import pytest
from support import assert_optuna_agrees, faulty, wait_for

pytestmark = pytest.mark.slow
QUICK = ["--run-timeout", "3s", "--compile-timeout", "60s"]


def by_fault(card):
    return {row["config"]["fault"]: row for row in card.results() if not row["is_baseline"]}


def gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_each_wrong_or_failing_config_gets_its_status_and_a_reason(card):
    expected = {
        "clobbers": ("unstable", "overwrites 2,048 elements of its input w"),
        "halved": ("inaccurate", "relative L2 error 0.5"),
        "one_element": ("inaccurate", "error"),
        "one_nan": ("inaccurate", "1 elements are NaN"),
        "one_bit": ("not_identical", "1 of 2,048 elements"),
        "one_in_50": ("unstable", "traced call 47"),
        "stale": ("unstable", "traced call"),
        "writes_nothing": ("inaccurate", "PCC"),
        "wrong_dtype": ("wrong_layout", "dtype float32, not bfloat16"),
        "never_fits": ("l1_overflow", "never fits"),
        "clashes": ("l1_overflow", "beside the tensors resident"),
        "no_compile": ("compile_error", "'cb' was not declared"),
        "refused": ("invalid", "ttnn refused it: Kt must be divisible"),
        "typo": ("invalid", "NameError"),
    }
    summary = card.study(*faulty("none", *expected))
    rows = by_fault(card)
    for fault, (status, words) in expected.items():
        assert rows[fault]["status"] == status, rows[fault]
        assert words in rows[fault]["reason"]
    assert rows["one_bit"]["latency_us"] == pytest.approx(50)
    assert summary["best"]["config"] == {"fault": "none", "us": 50}
    assert summary["best"]["speedup"] == pytest.approx(2)


def test_hangs_and_crashes_are_recorded_once_and_the_study_goes_on(card):
    lost = {
        "hang_first": "hang",
        "hang_later": "hang",
        "deaf": "hang",
        "timeout": "hang",
        "segfault": "crash",
    }
    args = [*faulty(*lost, "none"), "--run-timeout", "3s"]
    summary = card.study(*args)
    rows = by_fault(card)
    assert {fault: row["status"] for fault, row in rows.items()} == {**lost, "none": "ok"}
    assert "SIGSEGV" in rows["segfault"]["reason"]
    assert summary["best"]["config"]["fault"] == "none"
    assert gone(int((card.host / "hanging").read_text()))

    card.study(*faulty(*lost, "none", soak=None))
    assert by_fault(card) == rows
    card.study(*args, "--retry", env={"FAKE_FAULT": "none"})
    assert [row["status"] for row in card.results()] == ["ok"] * 7
    assert_optuna_agrees(f"sqlite:///{card.folder}/results.db")


@pytest.mark.cold  # A crash lists the loaded libraries, and a fork's would fill the log.
def test_a_crash_keeps_the_workers_last_words(card):
    card.study(*faulty("segfault"), status=1)
    assert "last words" in card.sql("SELECT log FROM autotune_trials WHERE status = 'crash'")[0]["log"]


@pytest.mark.parametrize(("fault", "status"), [("one_in_500", "unstable"), ("hang_much_later", "hang")])
def test_a_winner_that_fails_its_soak_is_revoked_and_the_next_promoted(card, fault, status):
    card.study(*faulty("none", us=60), *QUICK)
    summary = card.study(*faulty(fault, us=[30, 31], soak=6000), "--trials", 3, *QUICK)
    revoked = by_fault(card)[fault]
    assert (revoked["status"], "in the soak" in revoked["reason"]) == (status, True)
    assert (summary["best"]["config"], summary["best"]["soaked_calls"]) == ({"fault": "none", "us": 60}, 6000)
    assert {row["verdict"] for row in card.sql("SELECT verdict FROM finals")} == {
        "baseline",
        "revoked",
        "winner",
    }
    assert_optuna_agrees(f"sqlite:///{card.folder}/results.db")


def test_a_winner_is_soaked_even_when_the_time_is_up(card):
    card.study(*faulty("one_in_500", us=[30, 31]), "--trials", 2)
    summary = card.study(
        *faulty("one_in_500", us=[30, 31], soak=None), "--gate", "accurate", "--time", "0.01s"
    )
    assert [row["status"] for row in card.results()] == ["ok", "unstable"]
    assert summary["best"]["soaked_calls"] >= 1000


def test_one_config_by_hand_fails_the_command_if_it_fails_its_soak(card):
    done = card("study", *faulty("one_in_500", soak=600), status=1)
    assert "Your config: unstable (in the soak" in done.stdout


def test_a_rule_that_raises_for_one_config_does_not_end_the_study(card):
    path, *args = faulty("none", us=[50, 60, 70])
    rules = "recipe=lambda c: recipe(c) if 1 / (c.us - 50) else {}, estimate=lambda us: abs(1 / (us - 60))"
    space = card.write("rules.py", path.read_text().replace("1000), recipe=recipe", f"1000), {rules}"))
    summary = card.study(space, *args)
    rows = {row["config"].get("us"): row for row in card.results()}
    assert {us: row["status"] for us, row in rows.items()} == {None: "ok", 50: "invalid", 60: "ok", 70: "ok"}
    assert "ZeroDivisionError" in rows[50]["reason"]
    assert summary["best"]["config"]["us"] == 60
    (warning,) = summary["warnings"]
    assert "estimate fails" in warning


def test_a_baseline_that_raises_stops_the_study_with_the_reason(card):
    done = card("study", *faulty("none"), "--set", "base_fault=refused", status=1)
    assert "The baseline (today) fails its own gates" in done.stderr
    assert [(row["is_baseline"], row["status"]) for row in card.results()] == [(True, "invalid")]
    assert not (card.folder / "tuned_preview.py").exists()


def tt_smi(card, script):
    card.write(
        "bin/tt-smi", f'#!/bin/sh\necho "$* visible=$TT_VISIBLE_DEVICES" >> {card.host}/resets\n{script}\n'
    ).chmod(0o755)
    return {"PATH": f"{card.folder / 'bin'}:{os.environ['PATH']}"}


def test_a_reset_is_aimed_at_one_card_and_brings_it_back(card):
    env = {**tt_smi(card, f"rm {card.host}/broken-1"), "TT_VISIBLE_DEVICES": "1"}
    summary = card.study(*faulty("wedges", "none"), "--reset", env=env)
    assert (card.host / "resets").read_text() == "-r /dev/tenstorrent/1 visible=\n"
    assert summary["best"]["config"]["fault"] == "none"


@pytest.mark.parametrize(("cards", "reset", "resets"), [("0", "rm {}/broken-0", 1), ("0,1", "exit 0", 2)])
def test_a_card_that_one_space_leaves_wedged_does_not_cost_the_next_its_night(card, cards, reset, resets):
    source = faulty()[0].read_text().replace("broken-{ttnn.CARD}", "broken-0")
    for name, fault in (("a", "wedges"), ("b", "none")):
        card.write(f"spaces/{name}.py", source.replace("fault=FAULTS", f"fault=[{fault!r}]"))
    args = ["spaces", "--variant", "tuned", "--set", "us=50,60", "--trials", 2, "--soak", 16, "--json"]
    done = card("study", *args, "--cards", cards, "--reset", env=tt_smi(card, reset.format(card.host)))
    assert [item["best"]["is_baseline"] for item in json.loads(done.stdout)["studies"]] == [True, False]
    assert len((card.host / "resets").read_text().splitlines()) == resets


@pytest.mark.parametrize(("flags", "resets"), [(["--reset"], 2), ([], 0)])
def test_a_card_that_stays_broken_is_retired_whatever_tt_smi_says(card, flags, resets):
    (card.host / "resets").touch()
    done = card("study", *faulty("wedges", us=[50, 60]), *flags, env=tt_smi(card, "exit 0"), status=1)
    assert "retired after 2 failed recoveries" in done.stderr
    assert "health check" in done.stderr
    assert "Baseline (declared): 100.00 us" in done.stdout
    assert len((card.host / "resets").read_text().splitlines()) == resets
    assert [row["status"] for row in card.results()] == ["ok", "crash"]


def test_a_trace_region_that_is_too_small_is_not_blamed_on_the_config(card):
    summary = card.study(*faulty("none"), env={"FAKE_TRACE_OPS": "8"})
    assert summary["best"]["latency_us"] == pytest.approx(50)


def test_a_full_disk_stops_the_run_and_blames_no_config(card):
    assert "is full" in card("study", *faulty("full_disk"), status=1).stderr
    assert [row["status"] for row in card.results()] == ["ok", "interrupted"]
    assert "MiB free" in card("study", *faulty("full_disk"), "--min-free-disk", "9999TB", status=1).stderr


def test_a_database_that_cannot_grow_stops_the_run_with_its_trials_kept(run):
    sweep = run.write("sweep.csv", "x,status,latency_us\n" + "".join(f"{x},ok,{x + 1}\n" for x in range(150)))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    assert "Finished trials are kept" in run("study", "--replay", sweep, preexec_fn=limit, status=1).stderr
    finished = [row for row in run.results() if row["status"] == "ok"]
    assert 0 < len(finished) < 150
    assert run.study("--replay", sweep)["trials"] == 150
    assert run.results()[: len(finished)] == finished


def test_the_kernel_cache_is_capped_oldest_first(card):
    kernels = [card.host / f"cache/card-0/kernels/key/kernels/reader/{number}" for number in range(10)]
    for age, kernel in enumerate(kernels):
        card.write(kernel / "binary", "x" * 1000)
        os.utime(kernel, (age, age))
    card.study(*faulty("none"), "--cache-limit", "8000")
    assert [kernel.exists() for kernel in kernels] == [False] * 6 + [True] * 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_study_leaves_no_worker_and_resumes(card, number):
    args = faulty("deaf", "none")
    process = card.start("study", *args)
    worker = int(wait_for(lambda: (card.host / "hanging").exists() and (card.host / "hanging").read_text()))
    process.send_signal(number)
    done = card.finish(process, status=-number if number == signal.SIGKILL else 1)
    wait_for(lambda: gone(worker))
    if number != signal.SIGKILL:
        assert "Baseline (declared)" in done.stdout
        assert "Interrupted" in done.stdout
        assert "finals" in card("export", "--out", "table.py", status=1).stderr
    assert by_fault(card)["deaf"]["status"] == ("running" if number == signal.SIGKILL else "interrupted")
    finished = [row for row in card.results() if row["status"] == "ok"]
    card.study(*args, env={"FAKE_FAULT": "none"})
    assert [row["status"] for row in card.results()] == ["ok"] * 3
    assert all(row in card.results() for row in finished)
    assert_optuna_agrees(f"sqlite:///{card.folder}/results.db")


def test_a_card_that_does_not_open_is_an_error_not_a_fallback(card):
    for node in (card.host / "dev/tenstorrent").iterdir():
        node.unlink()
    assert "No chips detected" in card("study", *faulty("none"), "--device", "card", status=1).stderr
    assert not card.results()
