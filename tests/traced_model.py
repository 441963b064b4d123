"""A layer of `examples/mlp.py` as a pytest file with a trace. It runs where the tuner cannot be imported."""

import importlib
import sys

import pytest
import torch
import ttnn
from ttnn import linear

sys.modules["autotune"] = None
COMPUTE = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True)


@pytest.fixture
def device():
    device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
    yield device
    ttnn.close_device(device)


def test_the_table_serves_a_trace_of_fewer_rows_and_keeps_its_bits(device):
    def on_host(values):
        return ttnn.from_torch(values.bfloat16(), layout=ttnn.TILE_LAYOUT, pad_value=torch.nan)

    def forward():
        keywords = {"activation": "relu", "core_grid": ttnn.CoreGrid(x=1, y=1), "transpose_b": False}
        return linear(x, weight, compute_kernel_config=COMPUTE, **keywords)

    torch.manual_seed(0)
    values = torch.randn(1, 1, 40, 128) * torch.exp(2 * torch.randn(128))
    x, weight = on_host(values).to(device), on_host(torch.randn(128, 128)).to(device)
    expected, programs = ttnn.to_torch(forward()), device.num_program_cache_entries()
    ttnn.copy_host_to_device_tensor(on_host(0 * values), x)

    importlib.import_module("tuned_configs").install()
    forward()
    assert device.num_program_cache_entries() == programs + 1
    trace = ttnn.begin_trace_capture(device)
    result = forward()
    ttnn.end_trace_capture(device, trace)
    ttnn.copy_host_to_device_tensor(on_host(values), x)
    ttnn.execute_trace(device, trace)
    assert expected.count_nonzero() and torch.equal(ttnn.to_torch(result), expected)
