"""A worker's main loop, and the requests that open its device and change the space that is loaded on it."""

import faulthandler
import gc
import hashlib
import importlib
import inspect
import multiprocessing
import os
import re
import signal
import sys
import traceback
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from autotune.device.environment import select_mock
from autotune.device.failures import gist
from autotune.device.job import Device, Entered, Job, Opening, Request, Stage
from autotune.device.worker.loaded import LoadedSpace
from autotune.errors import AutotuneError, CodeChanged, UsageError
from autotune.hardware import Hardware, hardware
from autotune.lazy import torch, ttnn
from autotune.recipe import Data
from autotune.serving import release_of
from autotune.space.declare import Space
from autotune.space.fingerprint import fingerprints
from autotune.space.inputs import input_sets
from autotune.space.loader import load_space
from autotune.space.model import add_import_roots, import_named, model_baseline
from autotune.space.task import Task

Returned = TypeVar("Returned")
_FORK = multiprocessing.get_context("fork")
_REQUIRED = inspect.Parameter.empty


def _in_a_fork(function: Callable[..., Returned], *arguments: object) -> Returned:
    """Call a function in a new process, which has no device and has run none of the user's code."""
    with ProcessPoolExecutor(1, _FORK, initializer=_as_if_new) as fork:
        return fork.submit(function, *arguments).result()


def _as_if_new() -> None:
    """Generators start from entropy, and ttnn, should the user's code use it, finds no card to wait for."""
    np.random.seed()
    torch.default_generator.seed()
    select_mock(os.environ, Path(os.environ["TT_METAL_LOGS_PATH"]))


def _open_device(opening: Opening, trace_region: int) -> tuple[Any, str, list[str]]:
    """ttnn's handle, its dispatch, and the names that were asked for but that the opener does not take."""
    opener = _load_opener(opening.opener) if opening.opener else None
    options: Data = dict(opening.opened_with)
    options["trace_region_size"] = max(trace_region, options.get("trace_region_size", 0))
    try:
        if opener:
            return _call_opener(opener, opening, options)
        config = _dispatch_config(opening.dispatch)
        device = ttnn.open_device(device_id=0, dispatch_core_config=config, **options)
        return device, dispatch_name(config), []
    except Exception as error:
        what = f"the {opening.device} device" + (f" through {opening.opener}" if opener else "")
        raise AutotuneError(f"Could not open {what}: {gist(error)}. See `autotune doctor`.") from error


def ttnn_build() -> str:
    """A checksum of ttnn's libraries, since a patched build can keep the version."""
    mapped = re.findall(r"/\S*/(?:_ttnn|libtt_metal)[^/\s]*", Path("/proc/self/maps").read_text())
    checksum = 0
    for name in sorted({ttnn.__file__, *mapped}, key=os.path.basename):
        with open(name, "rb") as file:
            while block := file.read(1 << 22):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


def _load_opener(reference: str) -> Callable[..., Any]:
    """`module:function` or `path/to/file.py:function`."""
    where, _, name = reference.partition(":")
    if where.endswith(".py"):
        sys.path.append(str(Path(where).parent))
        where = Path(where).stem
    return import_named(f"{where}:{name or 'open_device'}")


def dispatch_name(config: Any) -> str:
    """One of `DISPATCHES`. The axis is named only where it is not ttnn's own choice."""
    usual = config.axis == ttnn.DispatchCoreConfig(config.type).axis
    return (config.type.name if usual else f"{config.type.name}-{config.axis.name}").lower()


def _dispatch_config(dispatch: str | None) -> Any:
    """Without a name it is ttnn's own choice, which is Ethernet on an n300 and a T3K."""
    cores, _, axis = (dispatch or "").upper().partition("-")
    asked = [getattr(ttnn.DispatchCoreType, cores)] if cores else []
    if axis:
        asked.append(getattr(ttnn.DispatchCoreAxis, axis))
    return ttnn.DispatchCoreConfig(*asked)


def _call_opener(opener: Callable[..., Any], opening: Opening, options: Data) -> tuple[Any, str, list[str]]:
    parameters = inspect.signature(opener).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    given = {name: value for name, value in options.items() if takes_any or name in defaults}
    if isinstance(own := defaults.get("trace_region_size"), int):
        given["trace_region_size"] = max(own, given["trace_region_size"])
    if "grid" in defaults and (opening.grid or defaults["grid"] is _REQUIRED):
        given["grid"] = opening.grid or hardware(opening.arch).grid
    cores, _, axis = (opening.dispatch or "").partition("-")
    # Stock ttnn, and so the simulator, cannot dispatch from Ethernet cores on Blackhole.
    if "dispatch" in defaults and (cores or opening.device == "sim" or defaults["dispatch"] is _REQUIRED):
        given["dispatch"] = cores or ("worker" if opening.device == "sim" else "eth")
    dispatch = given.get("dispatch") or defaults.get("dispatch") or "opener's"
    ignored = [name for name in opening.opened_with if name not in given]
    if axis and ("dispatch_core_config" in defaults or (takes_any and "dispatch" not in defaults)):
        given["dispatch_core_config"] = _dispatch_config(opening.dispatch)
        dispatch = dispatch_name(given["dispatch_core_config"])
    elif cores and "dispatch" not in given:
        ignored.append("dispatch")
    elif axis:
        ignored.append("dispatch_core_config")
    return opener(**given), str(getattr(dispatch, "name", dispatch)).lower(), ignored


class Session:
    """One open device, with one space at a time.

    A new worker is asked to `load`, `open` and `attach`; for each later space, to `load` and `attach`.
    """

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._device: Any = None
        self._space: Space | None = None
        self._loaded: LoadedSpace | None = None
        importlib.import_module("torch")
        # Forked before ttnn is imported. A fork of that state costs far less than importing torch again.
        self._clean = ProcessPoolExecutor(1, _FORK, signal.signal, (signal.SIGINT, signal.SIG_IGN))
        self._clean.submit(os.getpid).result()  # which starts it

    def serve(self) -> None:
        while request := self._channel.recv():
            try:
                self._channel.send(self._answer(request))
            except AutotuneError as error:
                traceback.print_exc()
                self._channel.send(type(error)(str(error)))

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
        self._device, dispatch, ignored = _open_device(opening, trace_region)
        notes = [f"The opener {opening.opener} takes no {name}, so its own choice holds." for name in ignored]
        size, l1_bytes = self._device.compute_with_storage_grid_size(), self._l1_view().total_bytes_per_bank
        hw = hardware(self._device.arch().name, f"{size.x}x{size.y}")
        version, build = release_of(ttnn), ttnn_build()
        self._opened = Device(hw.arch, hw.grid, dispatch, version, build, notes=notes, l1_bytes=l1_bytes)
        self._prove_healthy()
        self._idle_l1 = self._l1_view().total_bytes_allocated_per_bank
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
        self._clean.submit(_in_a_fork, _confirm_code, self._job).result()

    def draw_inputs(self) -> list[str]:
        """The digests of the inputs as two other processes draw them."""
        self._stage("check")
        draw = partial(_in_a_fork, _inputs_digest, self._job, self._hw)
        try:
            return [self._clean.submit(draw).result() for _ in range(2)]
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

    def _answer(self, request: Request[object]) -> object:
        handler = self if hasattr(self, request.name) else self._loaded
        return getattr(handler, request.name)(*request.args, **request.kwargs)

    def _stage(self, stage: Stage) -> None:
        """Tell the supervisor which deadline applies now."""
        self._channel.send(Entered(stage))
        if stage == "time":
            self._channel.recv()  # the supervisor has paused whatever else it runs

    def _unload(self) -> None:
        self._space = self._loaded = None
        gc.unfreeze()
        gc.collect()
        self._prove_healthy()
        if self._l1_view().total_bytes_allocated_per_bank > self._idle_l1:
            raise AutotuneError("The last space left tensors in L1.")

    def _l1_view(self) -> Any:
        return ttnn.get_memory_view(self._device, ttnn.BufferType.L1)

    def _prove_healthy(self) -> None:
        """Run an op whose answer is known. The mock gives none, but shows its build key by it."""
        host = (torch.arange(32 * 64).reshape(1, 1, 32, 64) % 61).to(torch.bfloat16)
        try:
            tensor = ttnn.from_torch(host, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=self._device)
            doubled = ttnn.to_torch(ttnn.add(tensor, tensor))
        except Exception as error:
            raise AutotuneError(f"The device failed its health check: {gist(error)}") from error
        if self._opening.device != "mock" and not torch.equal(doubled.float(), 2 * host.float()):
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


def main() -> None:
    channel = int(sys.argv[1])
    os.set_inheritable(channel, False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faulthandler.enable()
    session = Session(Connection(channel))
    with suppress(EOFError, KeyboardInterrupt, ConnectionError), closing(session):
        session.serve()
