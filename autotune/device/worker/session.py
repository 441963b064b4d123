"""The requests that open a worker's device and change the space that is loaded on it."""

from __future__ import annotations

import gc
import hashlib
import importlib
import traceback
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from autotune.device.failures import gist
from autotune.device.job import Device, Job, Opening
from autotune.device.messages import EnterStage, Request
from autotune.device.worker.forks import Forks
from autotune.device.worker.loaded import LoadedSpace
from autotune.device.worker.opening import l1_view, open_device
from autotune.errors import AutotuneError, CodeChanged, UsageError
from autotune.hardware import Hardware, hardware
from autotune.lazy import torch, ttnn
from autotune.space.declare import Space
from autotune.space.fingerprint import fingerprints
from autotune.space.input_sets import input_sets
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, import_named
from autotune.space.model_table import model_baseline
from autotune.space.task import Task


class Session:
    """One open device, with one space at a time. `stage` tells the supervisor which deadline applies now.

    A new worker is asked to `load`, `open` and `attach`; for each later space, to `load` and `attach`.
    """

    def __init__(self, stage: EnterStage) -> None:
        self._stage = stage
        self._device: Any = None
        self._space: Space | None = None
        self._loaded: LoadedSpace | None = None
        importlib.import_module("torch")
        self._forks = Forks()

    def answer(self, request: Request[object]) -> object:
        handler = self if hasattr(self, request.name) else self._loaded
        return getattr(handler, request.name)(*request.arguments, **request.keywords)

    def load(self, job: Job) -> None:
        """Run the space's file and the model's modules, in place of the last space's."""
        self._job = job
        if self._device is None:
            _import_ttnn(job.model_repo)
        else:
            self._unload()
        self._space = _load_confirmed(job)
        for module in job.modules:
            import_named(module)

    def open(self, opening: Opening, trace_region: int) -> Device:
        _import_ttnn(opening.model_repo)
        self._opening = opening
        self._device, self._opened = open_device(opening, trace_region)
        self._prove_healthy()
        self._idle_l1 = self._l1_in_use()
        return self._opened

    def attach(self) -> Device:
        """Set the loaded space's problem up for the open device."""
        job, space, device = self._job, self._space, replace(self._opened, notes=())
        assert space is not None
        self._hw = hw = device.hardware(job.reserve_l1)
        asked = hardware(job.arch or hw.arch, job.grid or hw.grid)
        if (asked.arch, asked.grid) != (hw.arch, hw.grid):
            raise UsageError(f"The device opened as {hw.arch} {hw.grid}, not {asked.arch} {asked.grid}.")
        task = Task(space, hw, job.settings, job.modules)
        self._loaded = LoadedSpace(self._device, task, job, self._stage)
        if not job.model_table:
            return device
        baseline, notes = model_baseline(task, job.model_table, self._device)
        return replace(device, model_baseline=baseline, notes=notes)

    def confirm(self) -> None:
        """Raise `CodeChanged` unless the files, as they are now, give the job's fingerprint."""
        self._forks.call(partial(_confirm_code, self._job))

    def draw_inputs(self) -> list[str]:
        """The digests of the inputs as two other processes draw them."""
        self._stage("check")
        try:
            return [self._forks.call(partial(_inputs_digest, self._job, self._hw)) for _ in range(2)]
        except CodeChanged:
            raise
        except Exception:
            traceback.print_exc()
            return []  # if the inputs cannot be drawn here either, `prepare` says why

    def cluster(self) -> str:
        """This device as a descriptor for a mock."""
        text = Path(ttnn.cluster.serialize_cluster_descriptor()).read_text()
        if self._opening.device == "sim":  # It reports both PCIe cores, and the mock insists on one.
            return text.replace("pcie_harvesting_mask: 0", "pcie_harvesting_mask: 2")
        return text

    def close(self) -> None:
        self._loaded = None
        if self._device is not None:
            ttnn.close_device(self._device)

    def _unload(self) -> None:
        self._space = self._loaded = None
        gc.unfreeze()
        gc.collect()
        self._prove_healthy()
        if self._l1_in_use() > self._idle_l1:
            raise AutotuneError("The last space left tensors in L1.")

    def _l1_in_use(self) -> int:
        view = l1_view(self._device)
        return view.total_bytes_allocated_per_bank if view else 0

    def _prove_healthy(self) -> None:
        """Run an op whose answer is known. The mock gives none, but shows its build key by it."""
        values = (torch.arange(32 * 64).reshape(1, 1, 32, 64) % 61).to(torch.bfloat16)
        try:
            tensor = ttnn.from_torch(
                values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=self._device
            )
            doubled = ttnn.to_torch(ttnn.add(tensor, tensor))
        except Exception as error:
            raise AutotuneError(f"The device failed its health check: {gist(error)}") from error
        if self._opening.device != "mock" and not torch.equal(doubled.float(), 2 * values.float()):
            raise AutotuneError("The device failed its health check: it adds small integers wrongly.")
        self._device.clear_program_cache()


def _import_ttnn(model_repo: Path | None) -> None:
    add_import_roots(model_repo)
    try:
        importlib.import_module("ttnn")
    except Exception as error:
        raise AutotuneError(f"ttnn failed to import: {gist(error)}. See `autotune doctor`.") from error


def _load_confirmed(job: Job) -> Space:
    """The job's space, if its code is still what the supervisor saw."""
    add_import_roots(job.model_repo)
    space = load_space(job.space)
    if job.code and fingerprints(space, job.modules) != job.code:
        raise CodeChanged(f"The code of {space.name} was edited while its study ran.")
    return space


def _confirm_code(job: Job) -> None:
    """As `_load_confirmed`, for a call in another process, from which a space cannot be sent back."""
    _load_confirmed(job)


def _inputs_digest(job: Job, hw: Hardware) -> str:
    """The digest of the inputs that the job's code draws in this process."""
    task = Task(_load_confirmed(job), hw, job.settings, job.modules)
    summary = hashlib.sha256()
    for inputs in input_sets(task.space, task.problem, job.real_inputs).values():
        for name in sorted(inputs):
            summary.update(inputs[name].tensor.detach().double().numpy().tobytes())
    return summary.hexdigest()
