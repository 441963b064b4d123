"""Runs the product's commands as a user would, and a PostgreSQL server for them."""

import glob
import itertools
import json
import os
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from autotune.device.environment import cache_home, environment

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
FAKE_CARD = TESTS / "fake_card"  # holds the fake ttnn
STAND_IN = TESTS / "stand_in"  # a model repo


def ttnn_environment(kind, grid):
    """For a script on the simulator or the mock, which then shares the kernel cache of the studies."""
    return environment(kind, cache_home() / f"{kind}-0", grid=grid)


class Commands:
    """`run("study", "fc2", status=0)` runs a command in `folder` and checks how it ended."""

    def __init__(self, folder, fake_cards=0):
        self.folder = Path(folder)
        self.host = self.folder / ".host"
        (self.host / "tmp").mkdir(parents=True, exist_ok=True)
        self.env = {**os.environ, "PYTHONPATH": str(ROOT), "AUTOTUNE_HOST_ROOT": str(self.host)}
        if Path("/opt/tenstorrent").is_dir() and not (self.host / "opt").exists():
            (self.host / "opt").symlink_to("/opt")
        self.env.pop("TT_VISIBLE_DEVICES", None)
        if fake_cards:
            (self.host / "dev/tenstorrent").mkdir(parents=True, exist_ok=True)
            for number in range(fake_cards):
                (self.host / f"dev/tenstorrent/{number}").touch()
            self.env["PYTHONPATH"] += os.pathsep + str(FAKE_CARD)
            self.env["AUTOTUNE_CACHE"] = str(self.host / "cache")

    def start(self, command, *args, env=None, **options):
        words = [sys.executable, "-m", f"autotune.{command}", *map(str, args)]
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "stdin": subprocess.DEVNULL,
            **options,
        }
        return subprocess.Popen(words, cwd=self.folder, env={**self.env, **(env or {})}, text=True, **options)

    def finish(self, process, status=0, timeout=900):
        try:
            out, err = process.communicate(timeout=timeout)
        except BaseException:
            process.kill()
            raise
        assert "Traceback" not in err, err
        assert status is None or process.returncode == status, f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def __call__(self, command, *args, status=0, **options):
        return self.finish(self.start(command, *args, **options), status)

    def study(self, *args, **options):
        """The summary of the one study that the command runs."""
        (summary,) = json.loads(self("study", *args, "--json", **options).stdout)["studies"]
        return summary

    def sql(self, query, *values, db="results.db"):
        """Rows as dicts, with `config` parsed."""
        with closing(sqlite3.connect(f"file:{self.folder / db}?mode=ro", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            rows = [dict(row) for row in connection.execute(query, values)]
        return [{**row, "config": json.loads(row["config"])} if row.get("config") else row for row in rows]

    def results(self):
        return self.sql("SELECT * FROM results ORDER BY study, trial")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


def paste(run, command, **options):
    """Run a command on the host of `run`, but from a new folder, where it must make no database."""
    python, _, module, *words = shlex.split(command)
    assert python == "python"
    elsewhere = Commands(tempfile.mkdtemp(dir=run.host))
    elsewhere.env = {**run.env, "AUTOTUNE_DB": "another.db"}
    done = elsewhere(module.removeprefix("autotune."), *words, **options)
    assert not list(elsewhere.folder.glob("*.db"))
    return done


def wait_for(condition, seconds=180):
    """Poll until the condition holds. A database that is not there yet counts as not holding."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := condition():
                return found
        except sqlite3.OperationalError:
            pass
        time.sleep(0.05)
    raise TimeoutError("the condition never held")


def postgres_programs():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    PASSWORD = "s3cret-pw"

    def __init__(self, folder):
        self.folder, self._names = folder, itertools.count()
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(self.PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-D", "data", "-U", "tuner", "-A", "md5", "--pwfile=password", "-E", "UTF8", "-N")

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "-D", "data", "-o", options, "-l", "log", "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "fast", "-w", "stop")

    def url(self, name):
        return f"postgresql://tuner:{self.PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"results{next(self._names)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, url, query):
        import psycopg

        with psycopg.connect(url, autocommit=True, row_factory=psycopg.rows.dict_row) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *args):
        command = [postgres_programs() / program, *args]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def start_postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


def copy_to_postgres(file, server, revision):
    """The URL of a new database with the rows of a SQLite file, whose tables are at this revision."""
    import optuna
    import sqlalchemy as sa

    from autotune.store.location import Location, upgrade

    url = server.new_database()
    location = Location.parse(url)
    engine, source = location.engine(read_only=False), sa.create_engine(f"sqlite:///{file}")
    upgrade(location, engine, revision)
    optuna.storages.RDBStorage(location.url.render_as_string(hide_password=False)).engine.dispose()
    theirs, ours = sa.MetaData(), sa.MetaData()
    theirs.reflect(engine)
    ours.reflect(source)
    with engine.begin() as target, source.connect() as origin:
        for table in theirs.sorted_tables:
            rows = origin.execute(ours.tables[table.name].select()).mappings().all()
            if rows and "version" not in table.name:
                target.execute(table.insert(), rows)
                serial = f"pg_get_serial_sequence('{table.name}', '{table.primary_key.columns[0].name}')"
                target.execute(sa.text(f"SELECT setval({serial}, 1000)"))
    engine.dispose()
    return url


def assert_optuna_agrees(url):
    """Optuna's own API shows the same trials as the `results` view."""
    import optuna
    import sqlalchemy as sa

    url = url.replace("postgresql:", "postgresql+psycopg:")
    query = sa.text("SELECT * FROM results ORDER BY study, trial").columns(config=sa.JSON)
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        rows = connection.execute(query).all()
    assert rows
    states = {"running": "RUNNING", "hang": "FAIL", "crash": "FAIL", "interrupted": "FAIL"}
    for name, group in itertools.groupby(rows, lambda row: row.study):
        trials = optuna.load_study(study_name=name, storage=url).trials
        for row, trial in zip(group, trials, strict=True):
            won = row.status == "ok" and row.score_us is not None
            assert trial.number == row.trial
            assert {key.split(" (")[0]: value for key, value in trial.params.items()} == {
                "variant": row.variant,
                **row.config,
            }
            assert trial.state.name == ("COMPLETE" if won else states.get(row.status, "PRUNED"))
            assert trial.value == (row.score_us if won else None)


def faulty(*faults, us=50, soak=16):
    """The arguments for a study of these faults on the fake card."""
    speeds = ",".join(map(str, us if isinstance(us, list | range) else [us]))
    settings = ["--set", f"fault={','.join(faults)}", "--set", f"us={speeds}"]
    return [
        FAKE_CARD / "faulty.py",
        "--variant",
        "tuned",
        *settings,
        *(["--soak", soak] if soak else []),
    ]
