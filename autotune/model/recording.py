"""The hook of `discover`: writes a model's ttnn calls to the journal as they return."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from autotune.model.calls import COMPUTE, family_of
from autotune.model.intercept import Function, Observer, Sighting
from autotune.model.journal import Journal


def start(ttnn: Any, folder: str, samples: bool, l1: bool) -> None:
    recorder = Recorder(Observer(ttnn), Journal(Path(folder)), samples, l1)
    recorder.journal.begin()
    recorder.observer.intercept(recorder.record)
    recorder.observer.intercept(recorder.follow_trace, ["begin_trace_capture", "end_trace_capture"])


def sample_file(folder: Path, key: str, argument: str) -> Path:
    return folder / f"{key}-{argument}.npy"


class Recorder:
    def __init__(self, observer: Observer, journal: Journal, samples: bool, l1: bool) -> None:
        self.observer, self.journal, self._ttnn = observer, journal, observer.ttnn
        self._samples, self._l1 = samples, l1
        self._open_traces = 0
        self._outcomes: dict[Sighting, dict[str, Any]] = {}
        self._keys: dict[tuple[Sighting, tuple[str, int]], str] = {}

    def follow_trace(self, name: str, function: Function, args: Any, kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        self._open_traces += 1 if name.startswith("begin") else -1
        return result

    def record(self, name: str, function: Function, args: Any, kwargs: Any) -> Any:
        arguments = self.observer.named(name, args, kwargs)
        sighting, site = self.observer.sight(name, arguments), self.observer.site()
        held = self._l1_held(arguments) if self._l1 else 0
        if sighting in self._outcomes:
            result = function(*args, **kwargs)
        else:
            # Reading a tensor is illegal in a trace capture. An op has always run once before one.
            free = self._open_traces <= 0
            outcome: dict[str, Any] = {}
            if self._samples and free:
                outcome["samples"] = self._keep_samples(sighting, arguments)
            with self._watch_default(outcome, free and arguments.get(COMPUTE) is None):
                result = function(*args, **kwargs)
            with contextlib.suppress(Exception):
                outcome["result"] = self.observer.tensor(result)
            self._outcomes[sighting] = outcome
        if (sighting, site) not in self._keys:
            facts = {"sighting": sighting, "site": site, **self._outcomes[sighting]}
            self._keys[sighting, site] = self.journal.define(facts)
        self.journal.count(self._keys[sighting, site], held)
        return result

    @contextlib.contextmanager
    def _watch_default(self, outcome: dict[str, Any], wanted: bool) -> Iterator[None]:
        """Note the compute config that ttnn picks. Its defaults change between versions."""
        graph = None
        with contextlib.suppress(Exception):
            native, config = self._ttnn._ttnn.graph, self._ttnn.CONFIG
            own_capture = config.enable_logging or native.is_graph_capture_active()
            if wanted and config.enable_fast_runtime_mode and not own_capture:
                native.begin_graph_capture(native.RunMode.NORMAL)
                graph = native
        try:
            yield
        finally:
            with contextlib.suppress(Exception):
                if graph:
                    found = set(re.findall(r"ComputeKernelConfig\([^()]*\)", str(graph.end_graph_capture())))
                    (outcome["picked"],) = found

    def _keep_samples(self, sighting: Sighting, arguments: Mapping[str, Any]) -> str:
        import numpy as np

        key = self.journal.define({"sighting": sighting})
        for name in arguments.keys() & family_of(sighting.function).ACTIVATIONS:
            with contextlib.suppress(Exception):  # The report says which are missing.
                first_chip = self._ttnn.get_device_tensors(arguments[name])[0]
                values = self._ttnn.to_torch(first_chip).float().numpy()
                np.save(sample_file(self.journal.folder, key, name), values)
        return key

    def _l1_held(self, arguments: Mapping[str, Any]) -> int:
        """The bytes of each core's L1 that a kernel's buffers cannot use now. The host knows them."""
        try:
            view = self._ttnn.get_memory_view(self.observer.device(arguments), self._ttnn.BufferType.L1)
            taken = [int(block["address"]) for block in view.block_table if block["allocated"] == "yes"]
            return int(view.total_bytes_per_bank) - min(taken) if taken else 0
        except Exception:
            return 0
