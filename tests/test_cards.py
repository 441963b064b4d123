"""The finals, several cards, several commands and several hosts."""

import json
import signal
import sqlite3
import time
from contextlib import closing

import pytest
from support import Commands, assert_optuna_agrees, faulty, wait_for

pytestmark = pytest.mark.slow


def test_a_tie_goes_to_the_baseline_however_lucky_a_sample(card):
    summary = card.study(
        *faulty("none", us=[100, 101, 102]), env={"FAKE_NOISE": "0.03", "FAKE_FACTOR": "0.999"}
    )
    assert summary["best"]["is_baseline"]
    assert card.sql("SELECT is_baseline, speedup FROM best") == [{"is_baseline": True, "speedup": 1.0}]
    assert {row["verdict"] for row in card.sql("SELECT verdict FROM finals WHERE trial > 0")} <= {
        "tied",
        "behind",
        "slower",
    }


def test_the_speed_up_comes_from_the_finals_and_time_leaves_room_for_them(card):
    (card.host / "sys/class/tenstorrent/tenstorrent!0").mkdir(parents=True)
    (card.host / "sys/class/tenstorrent/tenstorrent!0/tt_aiclk").write_text("1350\n")
    args = faulty("none", us=range(80, 900), soak=None)
    summary = card.study(*args, "--set", "pause=0.05", "--time", "25s", env={"FAKE_NOISE": "0.02"})
    best = summary["best"]
    assert summary["finals_run"]
    assert summary["trials"] < 800
    assert best["soaked_calls"] > 0
    assert best["speedup_low"] <= best["speedup"] <= best["speedup_high"]
    assert best["speedup"] == pytest.approx(100 / best["config"].get("us", 100), rel=0.02)
    assert {row["clock_mhz"] for row in card.sql("SELECT clock_mhz FROM drift")} == {1350}


def test_cards_of_unequal_speed_are_compared_through_their_own_baselines(card):
    (card.host / "slowdown-1").write_text("1.5")
    summary = card.study(*faulty("none", us=range(40, 70)), "--set", "pause=0.3", "--cards", "0,1")
    rows = card.results()[1:]
    assert sorted(row["config"]["us"] for row in rows) == list(range(40, 70))
    assert {(row["card"][-1], round(row["latency_us"] / row["config"]["us"], 3)) for row in rows} == {
        ("0", 1),
        ("1", 1.5),
    }
    assert all(row["score_us"] == pytest.approx(row["config"]["us"]) for row in rows)
    assert summary["best"]["config"]["us"] == 40
    assert len(card.sql("SELECT DISTINCT card FROM finals")) == 1


def test_a_retired_card_leaves_the_study_to_the_others(card):
    summary = card.study(*faulty("wedges", "none", us=[50]), "--cards", "0,1", "--set", "pause=0.3")
    assert {row["config"].get("fault"): row["status"] for row in card.results()} == {
        None: "ok",
        "wedges": "crash",
        "none": "ok",
    }
    assert summary["finals_run"]
    assert summary["best"]["config"]["fault"] == "none"


def test_two_commands_share_a_study_but_never_a_card(card):
    args = [*faulty("none", us=range(40, 640, 10)), "--set", "pause=0.4", "--json"]
    processes = [card.start("study", *args) for _ in range(2)]
    wait_for(lambda: len(card.sql("SELECT DISTINCT card FROM results")) == 2)
    with closing(sqlite3.connect(card.folder / "results.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM results").fetchone()
        for process in processes:
            process.send_signal(signal.SIGSTOP)  # so that both cards stay taken however slow this machine is
        try:
            assert (
                "in use by another study"
                in card("study", *faulty("none"), "--db", "other.db", status=1).stderr
            )
        finally:
            for process in processes:
                process.send_signal(signal.SIGCONT)
        reports = [json.loads(card.finish(process).stdout) for process in processes]
    assert sorted(row["config"]["us"] for row in card.results()[1:]) == list(range(40, 640, 10))
    assert [report["studies"][0]["best"]["config"]["us"] for report in reports] == [40, 40]
    assert_optuna_agrees(f"sqlite:///{card.folder}/results.db")


@pytest.mark.postgres
def test_four_commands_finish_one_study_through_a_kill_and_a_server_restart(tmp_path, postgres):
    host, url = Commands(tmp_path, fake_cards=4), postgres.new_database()
    args = [*faulty("none", us=range(40, 1000, 12)), "--set", "pause=0.8", "--db", url]
    processes = [host.start("study", *args, "--cards", number) for number in range(4)]

    def running():
        if postgres.sql(url, "SELECT 1 FROM pg_views WHERE viewname = 'results'"):
            return postgres.sql(url, "SELECT card FROM results WHERE status = 'running' AND trial > 0")

    wait_for(lambda: len(running() or ()) == 4)
    processes[0].kill()
    postgres.stop()
    time.sleep(2)
    postgres.start()
    host.finish(processes[0], status=-9)
    outputs = [host.finish(process) for process in processes[1:]]

    rows = postgres.sql(url, "SELECT * FROM results ORDER BY trial")
    assert [row["status"] for row in rows] == ["ok"] * 81
    assert sorted(row["config"]["us"] for row in rows[1:]) == list(range(40, 1000, 12))
    (best,) = postgres.sql(url, "SELECT config->>'us' AS us, speedup FROM best")
    assert (best["us"], best["speedup"]) == ("40", pytest.approx(2.5))
    assert any("Waiting for postgresql://" in output.stderr for output in outputs)
    assert_optuna_agrees(url)

    outputs.append(host("export", "--out", "table.py", "--db", url))
    outputs.append(host("export", "--out", "table.py", "--db", url + "-none", status=2))
    files = [path.read_text() for path in (*tmp_path.glob("t*.*"), *tmp_path.glob(".host/cache/*/*.log"))]
    assert postgres.PASSWORD not in "".join([*files, *(output.stdout + output.stderr for output in outputs)])


@pytest.mark.postgres
def test_a_trial_of_a_host_that_fell_silent_is_taken_over(run, postgres):
    url = postgres.new_database()
    sweep = run.write("sweep.csv", "x,status,latency_us\n" + "".join(f"{x},ok,{x + 1}\n" for x in range(6)))
    run.study("--replay", sweep, "--db", url, "--trials", 3)
    postgres.sql(url, "INSERT INTO autotune_owners VALUES ('far/1/1/a', now() at time zone 'UTC')")
    postgres.sql(url, "UPDATE autotune_trials SET status = 'running', owner = 'far/1/1/a' WHERE number = 1")
    postgres.sql(url, "UPDATE trials SET state = 'RUNNING' WHERE number = 1")

    process = run.start("study", "--replay", sweep, "--db", url)
    wait_for(lambda: len(postgres.sql(url, "SELECT 1 FROM results WHERE status = 'ok'")) == 5)
    assert postgres.sql(url, "SELECT status FROM results WHERE trial = 1") == [{"status": "running"}]
    postgres.sql(
        url, "UPDATE autotune_owners SET seen_at = seen_at - interval '1 hour' WHERE owner LIKE 'far%'"
    )
    run.finish(process)
    assert [row["status"] for row in postgres.sql(url, "SELECT status FROM results")] == ["ok"] * 6
    assert_optuna_agrees(url)
