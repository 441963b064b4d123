"""A night on a shared host: other jobs, absent and wedged cards, stalls, and one worker for all spaces."""

import json
import os
import time

import psutil
import pytest
from mishaps import NIGHT, describe_card, install_tt_smi, openings, resets, write_space
from support import Commands, wait_for

pytestmark = pytest.mark.slow


def winners(done):
    return {item["space"]: item["best"]["latency_us"] for item in json.loads(done.stdout)["studies"]}


def statuses(host):
    return {row["config"]["us"]: row["status"] for row in host.results()}


def test_spaces_share_a_worker_but_no_helper_and_unseeded_inputs_are_refused_at_once(card):
    install_tt_smi(card)
    for folder, factor in (("one", 1), ("two", 2)):
        card.write(f"{folder}/_pace.py", f"FACTOR = {factor}")
        write_space(card, f"{folder}/{folder}", top="import _pace", setup="us *= _pace.FACTOR")
    by_process = "torch.randn(32, 32, generator=torch.Generator().manual_seed(os.getpid()))"
    write_space(card, "unseeded", weights=by_process)
    done = card(
        "study", "one", "unseeded.py", "two", *NIGHT, "--reset", "--time", "1h", "--json", status=None
    )
    assert winners(done) == pytest.approx({"one": 30, "two": 60})
    assert "differ from one process to the next" in json.loads(done.stdout)["errors"]["unseeded"]
    assert (len(openings(card)), resets(card)) == (3, [])


def test_a_space_gets_the_device_that_it_asks_for_and_no_other_spaces_tensors(card):
    leak = "ttnn.kept = ttnn.to_device(inputs.w, device, ttnn.L1_MEMORY_CONFIG)"
    write_space(card, "spaces/a", setup=leak)
    write_space(card, "spaces/b", setup="assert not hasattr(ttnn, 'kept')")
    small = "opened_with={'l1_small_size': 4096}, dispatch='worker'"
    write_space(card, "spaces/c", declared=small, setup="assert ttnn.state.l1_small == 4096")
    describe_card(card, 0, tt_card_type="p300c")
    done = card("study", "spaces", *NIGHT, "--json", env={"FAKE_DISPATCH": "ETH"})
    assert winners(done) == pytest.approx({"a": 30, "b": 30, "c": 30})
    assert {row["space"]: row["dispatch"] for row in card.sql("SELECT * FROM autotune_studies")} == {
        "a": "eth",
        "b": "eth",
        "c": "worker",
    }
    assert {(item["l1_small_size"], item["dispatch"]) for item in openings(card)} == {
        (0, "ETH"),
        (4096, "WORKER"),
    }
    assert all(item["mesh"].endswith("p150_mesh_graph_descriptor.textproto") for item in openings(card))


def test_a_held_or_absent_card_is_awaited_and_an_openers_defaults_hold(card):
    install_tt_smi(card)
    card.write(
        "open_device.py",
        "import ttnn\n"
        "def open_device(dispatch='worker', trace_region_size=1 << 27):\n"
        "    assert dispatch == 'worker'\n"
        "    return ttnn.open_device(0, trace_region_size)\n",
    )
    write_space(card, "k", (50, 30), setup="if us == 50: strike('held', 3600)")
    node = card.host / "dev/tenstorrent/0"
    night = card.start("study", "k.py", *NIGHT, "--model-repo", ".", "--time", "1h", "--reset", "--json")
    said = iter(night.stderr.readline, "")
    assert "CHIP_IN_USE_0_PCIe is held by process 1" in next(line for line in said if "Waiting for" in line)
    node.unlink()
    (card.host / "held-0").write_text("0")
    wait_for(lambda: "No chips detected" in (card.host / "cache/card-0/worker.log").read_text())
    time.sleep(6)  # longer than a run with no --time would wait
    node.touch()
    assert winners(card.finish(night)) == pytest.approx({"k": 30})
    assert resets(card) == []
    assert {item["trace_region_size"] for item in openings(card)} == {1 << 27}
    assert card.sql("SELECT dispatch FROM autotune_studies") == [{"dispatch": "worker"}]


@pytest.mark.parametrize(
    ("before", "meanwhile"),
    [
        ("node.unlink()", "node.touch()"),
        ("pass", "node.unlink(); node.touch()"),
        ("holders.write_text('1')", "holders.write_text('')"),
    ],
    ids=["comes back", "goes and comes back", "is let go"],
)
def test_a_card_is_not_reset_for_an_opening_that_failed_while_it_was_away_or_held(card, before, meanwhile):
    install_tt_smi(card)
    (card.host / "dev/tenstorrent/1").unlink()  # beside a neighbour, an absent card gets no worker
    card.write(card.host / "proc/driver/tenstorrent/0/pids", "")
    files = "node, holders = ttnn.HOST / 'dev/tenstorrent/0', ttnn.HOST / 'proc/driver/tenstorrent/0/pids'"
    card.write(
        "open_device.py",
        f"import ttnn\n{files}\n"
        "def open_device(trace_region_size):\n"
        "    if (struck := ttnn.HOST / 'struck-0').exists():\n"
        "        struck.unlink()\n"
        f"        {meanwhile}\n"
        "        raise RuntimeError('failed to initialize FW')\n"
        "    return ttnn.open_device(0, trace_region_size)\n",
    )
    write_space(card, "k", (50, 30), top=files, setup=f"if us == 50: {before}; strike('struck')")
    done = card("study", "k.py", *NIGHT, "--model-repo", ".", "--reset", "--json")
    assert winners(done) == pytest.approx({"k": 30})
    assert "failed to initialize FW" in (card.host / "cache/card-0/worker.log").read_text()
    assert resets(card) == []


def test_without_a_time_budget_an_absent_card_is_soon_given_up(card):
    write_space(card, "k")
    (card.host / "away-0").write_text("3600")
    error = card("study", "k.py", *NIGHT, status=1).stderr
    assert "card-0 is retired after waiting" in error
    assert "No chips detected" in error


def test_cards_that_are_wedged_or_held_at_the_start_leave_the_night_to_the_others(tmp_path):
    host = Commands(tmp_path, fake_cards=4)
    install_tt_smi(host, "echo 'No such board' >&2; exit 3")
    write_space(host, "k")
    for number, board in enumerate(("p150a", "p150a", "p300c", "p100a")):
        describe_card(host, number, tt_card_type=board)
        if number < 3:
            (host.host / f"wedged-{number}").touch()
    with (host.host / "dev/tenstorrent/1").open():
        done = host("study", "k.py", *NIGHT, "--cards", "0,1,2,3", "--reset", "--time", "1h", "--json")
    assert winners(done) == pytest.approx({"k": 30})
    assert resets(host) == [0, 0]
    assert "Card 0: tt-smi exited with status 3, and said: No such board" in done.stderr
    assert "card-0 is retired" in done.stderr
    assert f"held by process {os.getpid()}" in done.stderr
    assert "Card 2: not reset, since the two chips of a p300" in done.stderr


def test_a_card_that_is_taken_in_the_night_leaves_its_work_to_another(card):
    takes_it = """
        if us == 50 and first_time("taken"):
            strike("held", 3600)
    """
    write_space(card, "k", (50, 60, 70, 30), setup=takes_it)
    done = card("study", "k.py", *NIGHT, "--cards", "0,1", "--time", "1h", "--json")
    assert winners(done) == pytest.approx({"k": 30})
    assert statuses(card) == {100: "ok", 50: "crash", 60: "ok", 70: "ok", 30: "ok"}


def test_a_stall_of_the_host_is_no_hang(card):
    stalls = """
        if us == 30 and first_time("stall"):
            while not os.path.exists("resumed"):
                time.sleep(0.01)
    """
    write_space(card, "k", kernel=stalls)
    night = card.start("study", "k.py", *NIGHT, "--run-timeout", "3s", "--json")
    wait_for((card.host / "did-stall").exists)
    processes = [psutil.Process(night.pid), *psutil.Process(night.pid).children(recursive=True)]
    for process in processes:
        process.suspend()
    time.sleep(4)
    for process in processes:
        process.resume()
    time.sleep(0.3)
    card.write("resumed", "")
    assert winners(card.finish(night)) == pytest.approx({"k": 30})
    assert len(openings(card)) == 2


def test_a_full_trace_region_an_emptied_cache_and_a_flooded_log_cost_no_config(card):
    mishaps = """
        ttnn.state.trace_bytes = 100 << 20 if us == 30 else 0
        if us == 40 and first_time("empty"):
            shutil.rmtree(os.environ["AUTOTUNE_CACHE"])
            raise RuntimeError("TT_THROW: Cannot open kernel binary")
        if us == 50 and first_time("flood"):
            for _ in range(60):
                print("x" * (1 << 20))
    """
    write_space(card, "k", (30, 40, 50), setup=mishaps)
    assert winners(card("study", "k.py", *NIGHT, "--json")) == pytest.approx({"k": 30})
    assert set(statuses(card).values()) == {"ok"}
    assert [item["trace_region_size"] >> 20 for item in openings(card)] == [64, 256, 256, 256]
    assert 0 < sum(log.stat().st_size for log in (card.host / "cache/card-0").glob("worker.*")) < 21 << 20


def test_compile_ahead_skips_what_ttnn_refuses_and_stands_still_during_a_timing(card):
    setup = """
        mock = "TT_METAL_MOCK_CLUSTER_DESC_PATH" in os.environ
        if mock:
            pathlib.Path("mock").write_text(str(os.getpid()))
            with open("set-ups", "a") as file:
                print(us, file=file)
        elif us == 40 and first_time("wait"):
            time.sleep(2)
        if us == 60:
            raise RuntimeError("TT_FATAL @ x/operations/matmul.cpp: refused")
    """
    kernel = """
        if us == 70 and not mock:
            with open("states", "a") as file:
                print(psutil.Process(int(pathlib.Path("mock").read_text())).status(), file=file)
    """
    write_space(card, "k", (30, 40, 50, 60, 70), top="import psutil", setup=setup, kernel=kernel)
    kept = [card.host / f"cache/card-0/kernels/{folder}/file" for folder in ("1234/kernels", "pch")]
    for file in kept:
        card.write(file, "")
    card.study("k.py", *NIGHT, "--compile-ahead", 3, "--trials", 6)
    set_ups = (card.folder / "set-ups").read_text().split()
    assert (set_ups.count("60"), set_ups.count("70")) == (1, 2)
    states = (card.folder / "states").read_text().split()
    assert (states[0] == "stopped", states[-1] == "stopped") == (False, True)
    assert all(file.exists() for file in kept)


def test_a_refusal_costs_no_trial_but_that_of_an_earlier_winner_is_recorded(card):
    setup = """
        if us == 20 or (us, ttnn.__version__) == (30, "0.2"):
            raise RuntimeError("TT_FATAL @ x/operations/matmul.cpp: refused")
    """
    write_space(card, "k", (20, 30, 40), top="space.screened.add('scaled')", setup=setup)
    assert "ttnn refused 1 more, which cost no trial" in card("study", "k.py", *NIGHT).stdout
    assert statuses(card) == {30: "ok", 40: "ok", 100: "ok"}
    card("export", "--out", "table.py")
    card("study", "k.py", *NIGHT, env={"FAKE_TTNN_VERSION": "0.2"})
    assert [row["config"]["us"] for row in card.results() if row["status"] == "invalid"] == [30]
    card("export", "--out", "table.py")
    (entry,) = json.loads((card.folder / "table.json").read_text())["entries"]
    assert entry["drop_in"]["config"] == {"us": 40}


def test_an_edited_kernel_file_is_noticed_by_the_running_worker(card):
    card.write("kernel.cpp", "int pace = 1;")
    setup = """
        kernel = pathlib.Path(__file__).with_name("kernel.cpp")
        if us == 40 and first_time("edit"):
            kernel.write_text("int pace = 2;")
        us *= int(kernel.read_text()[-2])
    """
    write_space(card, "k", (30, 40), setup=setup)
    assert winners(card("study", "k.py", *NIGHT, "--json")) == pytest.approx({"k": 60})
    paces = {
        (row["study"], round(row["latency_us"] / row["config"]["us"]))
        for row in card.results()
        if row["latency_us"]
    }
    assert sorted(pace for _, pace in paces) == [1, 2]
    assert len({study for study, _ in paces}) == 2
