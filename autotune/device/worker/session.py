"""Opens the device and loads a space into it."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from autotune.device.job import Device, Job
from autotune.device.worker.failures import gist
from autotune.device.worker.loaded import LoadedSpace
from autotune.device.worker.opening import open_device, prove_healthy, ttnn_identity
from autotune.errors import AutotuneError, UsageError
from autotune.hardware import hardware
from autotune.lazy import ttnn
from autotune.space.loader import blame, load_space
from autotune.space.model import add_import_roots, import_named
from autotune.space.task import Task


class Session:
    """One space on one open device. `stage` tells the supervisor which deadline applies now."""

    def __init__(self, stage: Callable[[str], None]) -> None:
        self._stage = stage
        self._device: Any = None
        self._loaded: LoadedSpace | None = None

    def __getattr__(self, request: str) -> Any:
        """Any other request is for the loaded space."""
        return getattr(self._loaded, request)

    def open(self, job: Job) -> Device:
        self._job = job
        add_import_roots(job.model_repo)
        try:
            importlib.import_module("ttnn")
        except Exception as error:
            raise AutotuneError(f"ttnn failed to import: {gist(error)}. See `autotune doctor`.") from error
        for module in job.modules:
            import_named(module)
        space = load_space(job.space)
        self._device, dispatch = open_device(job)
        size = self._device.compute_with_storage_grid_size()
        hw = hardware(self._device.arch().name, f"{size.x}x{size.y}", job.reserve_l1)
        asked = hardware(job.arch or hw.arch, job.grid or hw.grid)
        if (asked.arch, asked.grid) != (hw.arch, hw.grid):
            raise UsageError(f"The device opened as {hw.arch} {hw.grid}, not {asked.arch} {asked.grid}.")
        # On the mock this proves nothing, but it compiles a kernel and so shows the build key.
        prove_healthy(self._device, believe=job.device != "mock")
        task = Task(space, hw, job.settings, job.modules)
        self._loaded = LoadedSpace(self._device, task, job, self._stage)
        baseline = None
        if job.model_table:
            table = import_named(job.model_table)
            with blame(space.path):
                baseline = space.hooks["model_baseline"](table, self._device, task.problem)
        return Device(
            hw.arch, hw.grid, dispatch, *ttnn_identity(), baseline and replace(baseline, source="model")
        )

    def cluster(self) -> str:
        """This device as a descriptor for a mock."""
        text = Path(ttnn.cluster.serialize_cluster_descriptor()).read_text()
        # The simulator reports both PCIe cores, and the mock insists that Blackhole has one.
        return (
            text.replace("pcie_harvesting_mask: 0", "pcie_harvesting_mask: 2")
            if self._job.device == "sim"
            else text
        )

    def close(self) -> None:
        self._loaded = None
        if self._device is not None:
            ttnn.close_device(self._device)
