"""What an earlier night found, the next one respects. The workers are real; the card is `fake_card`."""

import json
import os
import signal

import numpy as np
import pytest
from support import wait_for

pytestmark = pytest.mark.slow

SPACE = """
import os, time, torch, ttnn
from autotune import Input, Space
from autotune.recipe import call

space = Space(calls=10)
space.baseline("tuned", us=100)
space.inputs(lambda: dict(x=Input(torch.randn(32, 32), memory="l1")))
space.reference(lambda inputs, p: inputs.x * 3)

@space.variant(us={speeds}, recipe=lambda us: dict(matmul=call("Program", us=us)))
def tuned(device, inputs, config):
    us, count = config.us, [0]
    {setup}
    def compute():
        count[0] += 1
        out = inputs.x.data * 3
        {kernel}
        return out
    return lambda: ttnn.launch(compute, inputs.x, us, pure={pure})
"""
STUDY = ("study", "k.py", "--sampler", "exhaustive")
NIGHT = (*STUDY, "--soak", 16, "--export", "t.py")


def space(card, speeds=(30, 60), kernel="pass", setup="pass", name="k.py"):
    card.write(name, SPACE.format(speeds=speeds, kernel=kernel, setup=setup, pure=kernel == "pass"))


def entries(card):
    return {entry["name"]: entry for entry in json.loads((card.folder / "t.json").read_text())["entries"]}


def exported(card):
    return entries(card)["k"]["drop_in"]["config"]["us"]


def statuses(card):
    return {
        row["config"]["us"]: row["status"] for row in card.sql("SELECT * FROM results ORDER BY started_at")
    }


def test_a_failure_on_real_inputs_revokes_a_proven_winner_in_every_study(card):
    np.save(card.folder / "x.npy", np.random.default_rng(0).normal(size=(32, 32)).astype("float32") * 1e7)
    space(card, kernel="if us == 30: out = out.clamp(-1e6, 1e6)")
    card(*NIGHT)
    assert exported(card) == 30
    card(*STUDY, "--inputs", "x=x.npy", "--set", "us=30", "--soak", 16, status=1)
    assert [row["status"] for row in card.results() if row["config"]["us"] == 30] == ["inaccurate"] * 2
    said = card("export", "--out", "t.py").stdout
    assert (exported(card), "trial 1, is now inaccurate" in " ".join(said.split())) == (100, True)


def test_verify_says_which_real_inputs_it_had_and_does_without_those_that_a_clone_lacks(card):
    np.save(card.folder / "x.npy", np.ones((32, 32), "float32"))
    space(card, speeds=(30,))
    card(*NIGHT, "--inputs", "x=x.npy")
    assert "checked with generated inputs and the real x\n" in card("verify", "t.py").stdout
    (card.folder / "x.npy").unlink()
    said = card("verify", "t.py").stdout
    assert said.startswith("ok ") and "checked with generated inputs only, for lack of x.npy" in said


def test_a_smoke_test_on_a_new_ttnn_keeps_the_proven_entry_and_a_night_tries_it_first(card):
    space(card, speeds=(70, 60, 30))
    card(*NIGHT)
    new = {"FAKE_TTNN_VERSION": "0.2"}
    assert "did not try it" in card(*NIGHT, "--trials", 1, env=new).stdout
    assert exported(card) == 30
    card("export", "--out", "t.py", "--replace")
    assert exported(card) == 100
    card(*NIGHT, "--trials", 2, env=new)
    assert (exported(card), entries(card)["k"]["provenance"]["ttnn_version"]) == (30, "0.2")


def test_a_weak_proof_is_said_its_command_mends_it_and_a_retry_must_pass_as_hard_a_test(card):
    space(card, kernel='if us == 30 and count[0] == 150 and not os.environ.get("MENDED"): out[0, 0] += 1')
    said = card(*NIGHT, "--gate", "accurate").stdout
    weakness = "--gate accurate, which is looser than its space asks; it was soaked for 16 calls"
    assert weakness in " ".join(said.split())
    command = said.replace("\\\n", "").partition("python -m autotune.")[2].splitlines()[0].split()
    assert "--gate" not in command
    card(*command, "--soak", 400, "--export", "t.py")
    assert (exported(card), statuses(card)[30]) == (60, "unstable")
    card(*STUDY, "--set", "us=30", "--retry", "--soak", 16, env={"MENDED": "1"})
    attempts = card.sql("SELECT * FROM attempts WHERE trial = 1 ORDER BY attempt")
    assert [(row["test"], row["failure"]) for row in attempts[:4]] == [
        *(("trial", None), ("soak", None), ("soak", "unstable"), ("trial", None))
    ]
    assert (attempts[3]["calls"], statuses(card)[30]) == (4000, "ok")


def test_another_commands_gate_does_not_loosen_a_run(card):
    one_bit = "if us == 30: out.view(torch.int16).view(-1)[out.abs().argmin()] ^= 1"
    space(card, (30, 60, 70), one_bit, 'while us == 70 and not os.path.exists("go"): time.sleep(0.1)')
    night = card.start(*NIGHT)
    wait_for(lambda: statuses(card).get(70) == "running")
    other = card.start(*STUDY, "--gate", "accurate", "--set", "us=30")
    wait_for(lambda: statuses(card)[30] == "ok")
    other.kill()
    card.finish(other, status=None)
    card.write("go", "")
    card.finish(night)
    assert (exported(card), statuses(card)[30]) == (60, "not_identical")


def test_a_kernel_edited_during_the_night_is_tuned_again_under_its_own_name(card):
    card.write("_kernel.py", "SCALE = 0.5\n")
    wait = 'while us == 70 and not os.path.exists("go"): time.sleep(0.1)'
    space(card, (70, 30), "out = out * (SCALE if us == 30 else 1)", f"from _kernel import SCALE\n    {wait}")
    night = card.start(*NIGHT)
    wait_for(lambda: statuses(card).get(70) == "running")
    source = (card.folder / "k.py").read_text()
    card.write("k.py", source + "def half_saved(")
    card.write("go", "")
    wait_for(lambda: card.sql("SELECT 1 FROM autotune_studies WHERE state = 'stopped'"))
    card.write("_kernel.py", "SCALE = 1.0\n")
    card.write("k.py", source)
    assert "was edited" in card.finish(night).stderr
    assert (exported(card), len(card.sql("SELECT * FROM best"))) == (30, 2)
    card.write("_kernel.py", "SCALE = 0.5\n")
    assert "have not run" in card("export", "--out", "other.py", status=1).stderr


def test_an_inaccurate_baseline_is_said_first_and_repaired_even_at_a_cost(card):
    space(card, (30, 120, 150), "if us <= 100: out = out * 1.25")
    said = card(*NIGHT).stdout
    assert "The model's own call is inaccurate: relative L2 error 0.25" in said.splitlines()[1]
    entry = entries(card)["k"]
    assert (entry["drop_in"], entry["kernel"]["config"], entry["kernel"]["bit_identical"]) == (
        *(None, {"us": 120}, False),
    )
    assert statuses(card) == {100: "inaccurate", 30: "inaccurate", 120: "ok", 150: "ok"}
    assert card("verify", "t.py").stdout.startswith("ok")


def test_a_config_that_takes_the_host_down_twice_is_blamed_in_the_search_and_in_the_soak(card):
    down = "os.kill(os.getppid(), 9); time.sleep(60)"
    space(card, (30, 40, 60), f"if us == 40 and count[0] == 2200: {down}", f"if us == 30: {down}")
    for _ in range(4):
        card(*NIGHT, "--soak", 4600, status=-signal.SIGKILL)
    card(*NIGHT, "--soak", 4600)
    assert (exported(card), statuses(card)) == (60, {100: "ok", 30: "crash", 40: "crash", 60: "ok"})


def test_finished_spaces_are_exported_at_once_and_finals_alone_finish_an_interrupted_one(card):
    space(card, name="a.py")
    space(card, (50, 70, 40), setup='while us == 70: open("waiting", "w").close(); time.sleep(1)')
    closed, output = os.pipe()
    os.close(closed)
    night = card.start("study", "a.py", *NIGHT[1:], stdout=output, stderr=output)
    wait_for((card.folder / "waiting").exists)
    night.send_signal(signal.SIGHUP)
    assert list(entries(card)) == ["a"]
    night.terminate()
    assert night.wait(120) == 1
    os.close(output)
    assert card.sql("SELECT state FROM autotune_studies ORDER BY id") == [
        {"state": "finished"},
        {"state": "stopped"},
    ]
    assert "--finals" in card("export", "k", "--out", "t.py", status=1).stderr
    card(*NIGHT, "--finals")
    assert (exported(card), 40 in statuses(card)) == (50, False)
    (card.host / "slowdown-1").write_text("1.5")
    assert "2.00x here and 2.00x on the card that tuned it" in card("verify", "t.py", "--card", 1).stdout


def test_one_stall_of_the_baseline_does_not_end_the_finals(card):
    mark = 'if us == 30 and os.path.exists("searched"): open("finals", "w").close()'
    stall = 'if us == 100 and os.path.exists("finals") and not os.path.exists("stalled"):'
    setup = f'{mark}\n    if us == 60: open("searched", "w").close()\n    {stall}'
    space(card, setup=f'{setup} open("stalled", "w").close(); os._exit(1)')
    assert "The baseline stalled" in card(*NIGHT).stderr
    assert exported(card) == 30
