"""Other boards than a p150, on real ttnn: one chip of a p300 on the mock, and Wormhole on its simulator."""

import threading

import pytest

from autotune.aliases import SHIPPED
from autotune.device.environment import MOCK_CLUSTER, find_simulator
from autotune.device.job import Job, Supervision
from autotune.device.runner import DeviceRunner
from autotune.device.slot import take_folder

OPENER = """
import os, ttnn

def open_device(**options):
    os.environ["TT_METAL_MOCK_CLUSTER_DESC_PATH"] = "p300.yaml"
    return ttnn.open_device(device_id=0, **options)
"""


@pytest.mark.mock
def test_one_chip_of_a_p300_opens_and_tells_its_own_l1(run, monkeypatch):
    monkeypatch.chdir(run.folder)
    run.write("p300.yaml", MOCK_CLUSTER.replace("p150", "p300").replace("4398046511104", str(0x45 << 36)))
    opener = run.write("opener.py", OPENER)
    job = Job("mock", space=SHIPPED / "fc1.py", opener=str(opener), opened_with={"l1_small_size": 16384})
    slot = take_folder("mock")
    try:
        device = DeviceRunner(job, slot, Supervision(threading.Event(), print)).open()
    finally:
        slot.close()
    assert slot.p300
    assert device.hardware(0).l1_bytes == pytest.approx(1_461_376 - 16384, abs=1024)


@pytest.mark.sim
def test_a_matmul_study_passes_on_wormhole(run):
    if not find_simulator("wormhole"):
        pytest.skip("there is no Wormhole simulator library")
    shape = [word for size in ("m=32", "k=64", "n=64", "fp32_acc=false") for word in ("--set", size)]
    run.study("linear", "--device", "sim", "--arch", "wormhole", *shape, "--trials", 2)
    assert [(row["arch"], row["status"]) for row in run.results()] == [("wormhole_b0", "ok")] * 2
