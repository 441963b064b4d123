"""What a model's recording says of its calls, and how `optimize` shares its time among them."""

import math
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from faulty_model import FaultyModel
from safetensors.numpy import load_file

from autotune import Call, TensorSpec
from autotune.hardware import hardware
from autotune.model.findings import Findings
from autotune.model.space_files import write_spaces
from autotune.ops.attention.calls import at_typical_position
from autotune.tuning.run import Schedule, Share

NOISE = "stretch(ttnn.Tensor(torch.tensor(list(os.urandom(1024))).reshape(32, 32) + 1000))\n"


def discover(model):
    return model.card("discover", "--out", "found", "--samples", "--json", "--", *model.command).stderr


def spaces(card):
    return [path.read_text() for path in sorted((card.folder / "found").glob("*.py"))]


def test_the_sample_is_of_a_call_after_the_warm_up_and_noise_changes_no_file(card):
    only_noise = NOISE.replace("1000))", "1000), by=2.0)")
    model = FaultyModel(
        card, 2 * NOISE + only_noise + "stretch(x)\nstretch(ttnn.Tensor(torch.zeros(32, 32)))\n"
    )
    discover(model)
    files = {path: path.read_bytes() for path in (card.folder / "found").iterdir()}
    real, noise = sorted(path for path in files if path.suffix == ".safetensors")
    assert 0 < abs(load_file(real)["x"]).max() < 10
    discover(model)
    assert {path: path.read_bytes() for path in (card.folder / "found").iterdir()} == files

    noise.unlink()
    discover(model)
    assert noise.read_bytes() != files[noise]


def test_noise_in_the_padding_changes_no_file_but_much_larger_padding_does(tmp_path):
    def written(padding):
        tensor, found = TensorSpec((40, 40), padding=padding), Findings()
        call = Call(
            "softmax", {"input_tensor": tensor}, outputs=(tensor,), chosen={"compute_kernel_config": None}
        )
        finding = found.of(call, {"op": "softmax"}, hardware(None, None))
        finding.usage.add("", "model.py:1", None)
        write_spaces([finding], tmp_path, 1)
        return finding.file.read_text()

    assert written(0.25) == written(-0.3125) == written(1e-07)
    assert "padding=300.0" in written(300.0) and "-inf" in written(float("-inf"))


def test_a_paged_decode_moves_to_a_position_that_the_model_used_and_keeps_to_its_cache():
    tensors = {
        "input_tensor_k": TensorSpec((4, 1, 32, 64)),
        "cur_pos_tensor": TensorSpec((2,), "int32", values=[0, -1]),
        "page_table_tensor": TensorSpec((2, 2), "int32", values=[3, -1, 1, 99]),
    }
    runs = [({"cur_pos_tensor": [at, -1]}, count) for at, count in ((0, 1), (20, 1), (50, 1), (60, 3))]
    moved = at_typical_position(Call("decode", tensors), runs).tensors
    assert (moved["cur_pos_tensor"].values, moved["page_table_tensor"].values) == ([50, -1], [3, 0, 1, 3])


def test_a_line_gets_spaces_for_its_costliest_calls_and_decode_is_at_its_mean_position(card):
    script = """\
for step in range(300):
    stretch(x, by=step + 10)
decode = lambda at: ttnn.stretch(x, by=2.0, cur_pos=at, compute_kernel_config=compute)
for position in [0, *range(0, 2001, 100)]:
    decode(position)
"""
    model = FaultyModel(card, script, fault="call.us *= 1000 - abs(call.by - 200)")
    err = discover(model)
    assert re.search(r"Left out 236 of 300 distinct calls of stretch at model.py:\d+", err)
    factors = sorted(float(re.search(r"by=([\d.]+)", text)[1]) for text in spaces(card))
    assert len(factors) == 65 and factors[0] == 2 and factors[1] >= 168 and factors[-1] <= 232
    assert sum("cur_pos=1000" in text for text in spaces(card)) == 1


@pytest.mark.slow
def test_studies_start_in_the_order_of_their_time_on_the_card_with_each_replay_counted(card):
    script = """\
ttnn.to_torch(stretch(x, by=3.0))
ttnn.to_torch(stretch(x, by=2.0))
trace = ttnn.begin_trace_capture(device, cq_id=0)
out = stretch(x, by=2.0)
ttnn.end_trace_capture(device, trace, cq_id=0)
for _ in range(9):
    ttnn.execute_trace(device, trace, cq_id=0, blocking=True)
ttnn.to_torch(out)
"""
    model = FaultyModel(card, script, fault="call.us *= 5 if call.by == 3 else 1")
    err = model.optimize().stderr
    steps = re.findall(r"^(Study|Finals of) (stretch_32x32(?:_2)?)[-:]", err, re.MULTILINE)
    traced, eager = "stretch_32x32_2", "stretch_32x32"
    assert steps == [("Study", traced), ("Finals of", traced), ("Study", eager), ("Finals of", eager)]


class Trials(list):
    by_id = property(lambda self: dict(enumerate(self)))
    baseline = fastest = property(lambda self: self[0] if self else None)


class Study:
    """A search that never ends and never gains, as far as a schedule sees it."""

    def __init__(self, cost_us):
        self.cost_us, self.trials, self.done = cost_us, Trials(), False
        self.plan = SimpleNamespace(facts=SimpleNamespace(calls=1, roofline_us=None))


@pytest.mark.parametrize("seconds", [60, 600, 6000])
@pytest.mark.parametrize("skew", [0, 1])
def test_the_time_lasts_for_the_search_and_the_finals_of_each_study_that_starts(monkeypatch, seconds, skew):
    """A start takes 3 s, a trial 1 s and the finals 3 s."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("autotune.tuning.run.time", clock)
    schedule, studies = Schedule(0.0, seconds, measured=True), []
    costs = {Path(str(rank)): 1000 / rank**skew for rank in range(1, 501)}
    schedule.waiting |= costs
    while True:
        if waiting := schedule.next_start():
            studies.append(Study(costs[waiting]))
            schedule.shares[studies[-1]] = Share(0, costs[waiting])
            schedule.starts.append(3)
            clock.now += 3
        elif (turn := schedule.next_turn()) is None:
            break
        elif turn.finals:
            del schedule.shares[turn.tuner]
            schedule.finals.append(3)
            clock.now += 3
        else:
            study, trials = turn.tuner, max(1, math.ceil(turn.deadline - clock.now))
            for _ in range(trials):
                study.trials.append(SimpleNamespace(number=len(study.trials), score_us=study.cost_us))
            schedule.shares[study].seconds += trials
            clock.now += trials
    trials = [len(study.trials) for study in studies]
    assert 0.7 * seconds < clock.now <= seconds + 1
    assert len(studies) > 2 and min(trials) > 2 and sum(trials) > 0.4 * seconds
    assert not skew or seconds == 60 or trials[0] > 2 * trials[-1]
