"""Faults that a kernel's own output does not show, and that a model would notice."""

import math
import threading
from contextlib import ExitStack

import pytest

from autotune.tables.file import Table
from autotune.tables.verifying import Verifier
from autotune.tuning.options import Options

SPACE = """
import itertools, torch, ttnn
from autotune import Input, Output, Rejected, Space

space = Space(base="none", place="l1", in_place=IN_PLACE)
space.baseline("today")


@space.inputs
def inputs(place):
    x, y, w, bias = torch.randn(4, 64, 128)
    return {"x": Input(x, memory=place), "y": y, "w": w, "bias": Input(bias, memory="l1")}


@space.reference
def reference(inputs, p):
    return {"sum": Output(inputs.x + inputs.y, gate="exact"), "out": inputs.x * inputs.w + inputs.bias}


@space.variant(where=lambda: False)
def today(device, inputs, config):
    return kernel(inputs, config.base, 100)


@space.variant(fault=FAULTS)
def tuned(device, inputs, config):
    return kernel(inputs, config.fault, 10 + FAULTS.index(config.fault))


def freed():
    raise RuntimeError("TT_FATAL: Buffer is not allocated")


def kernel(inputs, fault, us):
    counter, first = itertools.count(1), []
    early = {
        "early_x": {"x": inputs.x.data.clone()},
        "early_y": {"y": inputs.y.data.clone()},
        "host_x": {"x": inputs.host.x},
        "packs_weights": {"w": inputs.host.w.clone(), "bias": inputs.bias.data.clone()},
    }.get(fault, {})
    if fault == "spoils_the_host":
        inputs.host.w.zero_()

    def read(name):
        return early.get(name, getattr(inputs, name).data)

    def total():
        values = read("x") + read("y")
        if fault == "sum_bit":
            values.view(torch.int16)[40, 70] ^= 1
        return values

    def product(traced):
        count = next(counter)
        first.append(first[0] if first else read("x").clone())
        x = first[0] if fault == "caches_x" else read("x")
        out = (x.float() * read("w") + read("bias")).bfloat16()
        if fault == "out_bit" or (fault == "untraced" and count > 100 and not traced):
            out.view(torch.int16).view(-1)[out.abs().argmin()] ^= 1
        if fault in ("nan_tile", "wrong_tile"):
            out[32:, 96:] = float("nan") if fault == "nan_tile" else 0
        if (fault, count) in (("zeroes_x", 1), ("x_in_timing", 200), ("x_in_soak", 2400)):
            inputs.x.data.zero_()
        if fault == "in_place":
            inputs.x.data.copy_(out)
        if (fault, count) == ("w_in_timing", 200):
            inputs.w.data[0, 0] += 1
        if fault == "frees_w":
            inputs.w.buffer_address = freed
        return out

    def call():
        traced = ttnn.state.capture is not None
        return ttnn.launch(total, inputs.x), ttnn.launch(lambda: product(traced), inputs.x, us)

    def check():
        if fault == "own_check":
            raise Rejected("not_identical", "its own check failed")

    call.check = check
    return call
"""


def study(card, faults, *args, in_place=()):
    text = SPACE.replace("IN_PLACE", repr(in_place)).replace("FAULTS", repr(tuple(faults)))
    summary = card.study(card.write("k.py", text), "--sampler", "exhaustive", *args)
    rows = {row["config"]["fault"]: row for row in card.results() if not row["is_baseline"]}
    return summary, rows


@pytest.mark.slow
def test_hidden_work_and_damaged_inputs_are_named_and_the_next_config_is_not_blamed(card):
    expected = {
        "early_x": ("inaccurate", "what x held during its set-up"),
        "early_y": ("inaccurate", "what y held during its set-up"),
        "host_x": ("inaccurate", "what x held during its set-up"),
        "caches_x": ("inaccurate", "what x held during its set-up or first call"),
        "zeroes_x": ("unstable", "overwrites 8,192 elements of its input x"),
        "x_in_timing": ("unstable", "overwrites 8,192 elements of its input x"),
        "w_in_timing": ("unstable", "overwrites 1 elements of its input w"),
        "frees_w": ("unstable", "deallocates its input w"),
        "spoils_the_host": ("ok", ""),
        "packs_weights": ("ok", ""),
        "sum_bit": ("not_identical", "of sum differ from the baseline's bits on the normal inputs, in tile"),
        "own_check": ("not_identical", "its own check failed"),
        "out_bit": ("ok", ""),
        "nan_tile": ("inaccurate", "infinite in out on the normal inputs, in tile (row, column) (1, 3)"),
        "wrong_tile": ("inaccurate", "out on the normal inputs; it is worst in tile (row, column) (1, 3)"),
        "none": ("ok", ""),
    }
    _, rows = study(card, expected, "--gate", "accurate", "--soak", 16)
    for fault, (status, words) in expected.items():
        assert rows[fault]["status"] == status, rows[fault]
        assert words in (rows[fault]["reason"] or "")


@pytest.mark.slow
def test_the_soak_finds_late_damage_and_faults_of_untraced_calls(card):
    summary, rows = study(card, ["untraced", "x_in_soak", "none"], "--soak", 4800, "--set", "place=dram")
    assert summary["best"]["config"] == {"fault": "none"}
    assert "untraced call 1 differs" in rows["untraced"]["reason"]
    assert "of its input x" in rows["x_in_soak"]["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(("in_place", "setting"), [(("x",), "place=dram"), ((), "base=in_place")])
def test_an_input_may_be_overwritten_if_the_space_says_so_or_its_baseline_does_it(card, in_place, setting):
    summary, rows = study(
        card, ["w_in_timing", "in_place"], "--soak", 16, "--set", setting, in_place=in_place
    )
    assert summary["best"]["config"] == {"fault": "in_place"}
    assert rows["w_in_timing"]["status"] == "unstable"


@pytest.mark.slow
def test_a_config_that_may_change_bits_must_keep_those_of_an_exact_output_in_its_soak(card, monkeypatch):
    spoilt = card.folder / "spoilt"
    text = SPACE.replace("IN_PLACE", "()").replace("FAULTS", "('out_bit',)")
    text = text.replace("import itertools,", "import itertools, os,")
    text = text.replace('fault == "sum_bit"', f'fault == "out_bit" and os.path.exists({str(spoilt)!r})')
    text = text.replace("@space.variant(", "@space.variant(recipe=lambda c: {'matmul': {}}, ")
    card.study(card.write("k.py", text), "--gate", "accurate", "--soak", 16, "--export", "table.py")
    (entry,) = Table.read(card.folder / "table.py").entries
    assert entry.drop_in.bit_identical is False
    for name, value in card.env.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as cleanup:
        verifier = Verifier(card.folder, Options(device="card"), threading.Event(), cleanup)
        assert verifier.soak(entry, 16, math.inf).failure is None
        spoilt.touch()
        outcome = verifier.soak(entry, 16, math.inf)
    assert outcome.failure == "unstable" and "of sum differ" in outcome.reason

    done = card("study", "k.py", "--gate", "accurate", "--soak", 32, "--finals", status=1)
    assert "Trial 1 is revoked, as unstable in the soak" in done.stderr
    assert [row["status"] for row in card.results()] == ["ok", "unstable"]
