"""Starts Python processes as forks of a server that has imported torch and the other large libraries.

Those imports are most of what a short study costs. So `subprocess` asks the server for any plain Python
command. What it gets is a real child process, with its own signals, session, descriptors, environment and
command line. It has not imported ttnn, and has the tuner's modules only if it is a command, a worker or a
model under a hook. A command that a fork cannot stand for starts as usual, and so does everything in a test
that is marked `cold`.
"""

import atexit
import ctypes
import functools
import gc
import importlib
import inspect
import io
import os
import pickle
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import types
import weakref
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STARTUP = ROOT / "autotune/model/startup"
LIBRARIES = (
    *("torch", "numpy", "pandas", "scipy.optimize", "scipy.special", "safetensors.torch", "optuna"),
    *("sqlalchemy.orm", "sqlalchemy.dialects.sqlite", "alembic.command", "alembic.config"),
    *("bs4", "click", "cloudpickle", "jinja2", "psutil", "rich.progress"),
)
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "OMP_")  # prefixes of variables that a fork cannot change
COMMAND_LINE_BYTES = 1 << 16
MESSAGE_BYTES = 1 << 18
PR_SET_CHILD_SUBREAPER = 36
GROUP_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGQUIT}

start_cold = subprocess.Popen._execute_child


def read_at_start(env):
    found = {"PYTHONHASHSEED": "0", **env}
    return {name: found[name] for name in found if name.startswith(READ_AT_START) and name != "PYTHONPATH"}


class Server:
    """The way to a server that descends from this process. Without a `channel`, one starts on demand."""

    def __init__(self, channel=None):
        self._channel, self._lock, self._env = channel, threading.Lock(), read_at_start(os.environ)
        self._owner = os.getpid()

    def starter(self):
        """What replaces `Popen._execute_child`."""

        def start(process, *args, **keywords):
            given = inspect.signature(start_cold).bind(process, *args, **keywords).arguments
            if not self._serves(given):
                return start_cold(process, *args, **keywords)
            process.pid, process._child_created = self._fork(given), True
            pipes = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
            return process._close_pipe_fds(*(given[name] for name in pipes))

        return start

    def _serves(self, given):
        if given["shell"] or given["preexec_fn"] or not isinstance(given["args"], list | tuple):
            return False
        program, *words = (word for word in map(os.fsdecode, given["args"]) if word != "-u")
        return (
            program == sys.executable
            and os.getpid() == self._owner
            and (words[:1] in (["-c"], ["-m"]) or (words and Path(given["cwd"] or "", words[0]).is_file()))
            and read_at_start(os.environ if given["env"] is None else given["env"]) == self._env
        )

    def _fork(self, given):
        streams = [given[name] for name in ("p2cread", "c2pwrite", "errwrite")]
        descriptors = {number: number if fd == -1 else fd for number, fd in enumerate(streams)}
        descriptors |= {fd: fd for fd in given["pass_fds"]}
        request = types.SimpleNamespace(
            words=[os.fsdecode(word) for word in given["args"]],
            env={name: os.fsdecode(value) for name, value in (given["env"] or os.environ).items()},
            folder=os.path.abspath(given["cwd"] or "."),
            descriptors=list(descriptors),
            new_session=given["start_new_session"],
            new_group=given.get("process_group") == 0,
            ignored=[number for number in GROUP_SIGNALS if signal.getsignal(number) == signal.SIG_IGN],
        )
        with self._lock:
            self._channel = self._channel or self._start()
            # The server forks twice. For as long as this is set, the orphan becomes our child.
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                socket.send_fds(self._channel, [pickle.dumps(request)], list(descriptors.values()))
                return int(self._channel.recv(64))
            finally:
                ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

    def _start(self):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | self._env
        words = [sys.executable, __file__, str(theirs.fileno()), " " * COMMAND_LINE_BYTES]
        with theirs:
            os.posix_spawn(sys.executable, words, env, file_actions=_inherit_only(theirs))
        return ours


def _inherit_only(channel):
    channel.set_inheritable(True)
    return [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]


def serve(channel):
    """Ends when the client does. It returns only in a fork, with the request that the fork is to run."""
    signal.pthread_sigmask(signal.SIG_BLOCK, GROUP_SIGNALS)
    while True:
        message, fds, _, _ = socket.recv_fds(channel, MESSAGE_BYTES, 64)
        if not message:
            os._exit(0)
        request = pickle.loads(message)
        answer, answering = os.pipe()
        if not (middle := os.fork()):
            if not os.fork():
                if request.new_session:
                    os.setsid()
                elif request.new_group:
                    os.setpgid(0, 0)
                _set_command_line(request.words)
                os.write(answering, str(os.getpid()).encode())
                channel.detach()
                _keep_only(dict(zip(request.descriptors, fds, strict=True)))
                return request
            os._exit(0)
        os.close(answering)
        os.waitpid(middle, 0)
        channel.send(os.read(answer, 64))
        for fd in (answer, *fds):
            os.close(fd)


def _set_command_line(words):
    start, end = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45:47])
    line = b"\0".join(map(os.fsencode, words))[: end - start - 1]
    ctypes.memmove(start, line.ljust(end - start, b"\0"), end - start)


def _keep_only(descriptors):
    """Give each descriptor the number that is its key, and close all others."""
    above = max(*descriptors, *descriptors.values()) + 1
    spare = {number: os.dup2(fd, above + index) for index, (number, fd) in enumerate(descriptors.items())}
    os.closerange(0, above)
    for number, fd in spare.items():
        os.dup2(fd, number)
    os.closerange(above, os.sysconf("SC_OPEN_MAX"))


def serve_own_children(request):
    """Fork a server for this process. It returns this request here, and later ones in that server's forks."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if os.fork():
        theirs.close()
        subprocess.Popen._execute_child = Server(ours).starter()
        return request
    ours.close()
    nothing = os.open(os.devnull, os.O_RDWR)
    _keep_only({0: nothing, 1: nothing, 2: nothing, theirs.fileno(): theirs.fileno()})
    _set_command_line([__file__])
    return serve(theirs)


def run(request):
    """Do what the interpreter does with a command line."""
    os.chdir(request.folder)
    os.environ.clear()
    os.environ.update(request.env)
    tempfile.tempdir = None
    sys.modules["numpy"].random.seed()
    sys.modules["torch"].default_generator.seed()
    for number in request.ignored:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, GROUP_SIGNALS)

    words = request.words[2:] if request.words[1] == "-u" else request.words[1:]
    _open_streams(unbuffered=request.words[1] == "-u" or bool(os.environ.get("PYTHONUNBUFFERED")))
    paths = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    sys.path[:1] = map(os.path.abspath, paths)
    is_command = words[0] == "-m" and words[1].startswith("autotune") and paths[:1] == [str(ROOT)]
    if not (is_command or str(ROOT) in words or str(STARTUP) in paths):
        _forget_the_tuner()
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.orig_argv, sys.argv = request.words, [words[0], *words[2:]] if words[0] in ("-c", "-m") else words
    sys.modules.pop("sitecustomize", None)
    importlib.import_module("site").execsitecustomize()

    if words[0] == "-m":
        sys.path.insert(0, os.getcwd())
        runpy._run_module_as_main(words[1])
    elif words[0] == "-c":
        sys.path.insert(0, "")
        exec(compile(words[1], "<string>", "exec"), vars(main))
    else:
        script = Path(words[0]).absolute()
        main.__file__ = str(script)
        sys.path.insert(0, str(script.resolve().parent))
        exec(compile(script.read_bytes(), script, "exec"), vars(main))


def _forget_the_tuner():
    sys.meta_path.remove(sys.modules["autotune.aliases"].ShippedHelpers)
    for name in [name for name in sys.modules if name.partition(".")[0] == "autotune"]:
        del sys.modules[name]


def _open_streams(unbuffered):
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    for fd, name, errors in ((1, "stdout", sys.stdout.errors), (2, "stderr", "backslashreplace")):
        raw = open(fd, "wb", buffering=0 if unbuffered else -1, closefd=False)  # noqa: SIM115
        by_line = fd == 2 or raw.isatty()
        stream = io.TextIOWrapper(raw, errors=errors, line_buffering=by_line, write_through=unbuffered)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


@functools.cache
def load_revisions_once():
    """Alembic runs the file of every revision, Optuna's too, whenever a database is opened."""
    from alembic import util

    load, load_once = util.load_python_file, functools.cache(util.load_python_file)
    util.load_python_file = lambda folder, name: (load if name == "env.py" else load_once)(folder, name)


@functools.cache
def warm_up():
    """Do once what each fork of this process would repeat: the imports, and all that is slow at first."""
    for name in LIBRARIES:
        importlib.import_module(name)
    for file in sorted(ROOT.glob("autotune/*/**/*.py")):
        if file.parent != STARTUP and "migrations" not in file.parts:
            name = ".".join(file.relative_to(ROOT).with_suffix("").parts)
            importlib.import_module(name.removesuffix(".__init__"))

    from autotune.ops.call_spaces import shipped
    from autotune.store.database import Database
    from autotune.tables.file import render

    load_revisions_once()
    with tempfile.TemporaryDirectory() as folder:
        Database(Path(folder, "first.db")).close()
    sys.modules["sqlalchemy.orm"].configure_mappers()
    shipped()
    render("", [], "")
    gc.freeze()  # so that no fork copies it all in a collection


def preload():
    """Import the libraries for good: taking them apart would cost each fork half a second as it exits."""
    loaded, libc = {}, ctypes.CDLL(None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(loaded))
    atexit.register(lambda: [sys.modules.pop(name, None) for name in loaded])  # The first runs last.
    before = set(sys.modules)
    sys.path.insert(0, str(ROOT))
    warm_up()
    del sys.path[0]
    for finalizer in weakref.finalize._registry:  # torch's would take back each of its operators
        finalizer.atexit = False
    loaded |= {name: sys.modules[name] for name in sys.modules.keys() - before}
    libc.on_exit(libc._exit, None)  # which skips the destructors of torch's C++


def main():
    channel = socket.socket(fileno=int(sys.argv[1]))
    preload()
    request = serve(channel)
    if request.words[1] == "-m":  # one of the commands, which start workers and models
        request = serve_own_children(request)
    run(request)


if __name__ == "__main__":
    main()
