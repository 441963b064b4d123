"""Compile-ahead: mock devices fill a card's kernel cache while the card measures."""

import queue
import shutil
from concurrent.futures import Future, wait
from dataclasses import replace
from threading import Event, Lock, Thread

from autotune.device import disk
from autotune.device.environment import select_mock
from autotune.device.failures import WorkerLost
from autotune.device.job import Request
from autotune.device.process import WorkerProcess
from autotune.device.runner import DeviceRunner
from autotune.device.worker.loaded import LoadedSpace
from autotune.device.worker.session import Session
from autotune.errors import AutotuneError, Interrupted
from autotune.space.declare import DISPATCHES
from autotune.space.pool import Candidate


class CompileAhead:
    """Mock workers that share one runner's cache. If they cannot help, `depth` falls to 0."""

    def __init__(self, runner: DeviceRunner, workers: int) -> None:
        self.depth = workers if runner.compiles_ahead else 0
        self._runner = runner
        self._queue: queue.SimpleQueue[tuple[Candidate, Future[None]] | None] = queue.SimpleQueue()
        self._compiled: dict[Candidate, Future[None]] = {}
        self._stop, self._started, self._lock = Event(), Event(), Lock()
        runner.ready()
        self._keys = disk.build_keys(runner.slot.cache)
        self._env = runner.environment()
        select_mock(self._env, runner.slot.folder / "ahead", runner.ask(Request(Session.cluster)))
        self._threads = [Thread(target=self._serve, args=[each], daemon=True) for each in range(self.depth)]
        for thread in self._threads:
            thread.start()
        started = not self._threads
        while not (started or self._stop.is_set() or runner.supervision.stop.is_set()):
            started = self._started.wait(0.1)
            if others := self._foreign_keys():
                keys = f"{', '.join(others)} against {', '.join(self._keys)}"
                self._turn_off(f"the mock's build key is not the device's ({keys})")

    def expect(self, candidate: Candidate) -> Future[None]:
        """Have a config compiled, since the device will soon run it."""
        future = self._compiled[candidate] = Future()
        self._queue.put((candidate, future))
        return future

    def hand_over(self, candidate: Candidate) -> None:
        """Make sure that no mock is writing this config's kernels when the device reads them."""
        future = self._compiled.pop(candidate, None)
        if future and not future.cancel():
            while not (future.done() or self._runner.supervision.stop.is_set()):
                wait([future], timeout=0.1)

    def close(self) -> None:
        self._stop.set()
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join()
        for key in self._foreign_keys():
            shutil.rmtree(self._runner.slot.cache / key, ignore_errors=True)

    def _foreign_keys(self) -> set[str]:
        """A mock with another key makes a folder of its own in the cache, at the latest as it opens."""
        return disk.build_keys(self._runner.slot.cache) - self._keys

    def _serve(self, number: int) -> None:
        runner = self._runner
        dispatch = runner.device.dispatch if runner.device.dispatch in DISPATCHES else None
        job = replace(runner.job, device="mock", model_table=None, dispatch=dispatch)
        log = runner.slot.folder / f"ahead-{number}.log"
        while not self._stop.is_set():
            worker = WorkerProcess(self._env, log, runner.deadlines, self._stop, runner.slot.lock)
            try:
                worker.to_background()
                worker.ask(Request(Session.load, job))
                worker.ask(Request(Session.open, job.opening, runner.slot.trace_region))
                worker.ask(Request(Session.attach))
                worker.ask(Request(LoadedSpace.prepare))
                self._started.set()
                self._compile(worker)
            except (AutotuneError, WorkerLost) as error:
                self._turn_off(f"the mock device did not start ({error})")
            except Interrupted:
                pass
            finally:
                worker.close()

    def _compile(self, worker: WorkerProcess) -> None:
        while not (worker.is_bloated() or self._stop.is_set()) and (item := self._queue.get()):
            candidate, future = item
            if future.set_running_or_notify_cancel():
                try:
                    if not worker.ask(Request(LoadedSpace.screen, candidate)).failure:
                        worker.ask(Request(LoadedSpace.compile, candidate))
                except WorkerLost:
                    return  # the device will give its own verdict on this config
                finally:
                    future.set_result(None)

    def _turn_off(self, why: str) -> None:
        with self._lock:
            if not self._stop.is_set():
                self._runner.supervision.say(f"Compile-ahead is off: {why}.")
                self._runner.compiles_ahead, self.depth = False, 0
                self._stop.set()
