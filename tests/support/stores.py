"""Real Postgres and Redis servers on loopback. Each can `stop()` and `start()` again, for an outage."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

import pytest

from tests.support.ports import free_port


class _Store:
    def __enter__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="segue-store-"))
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass


class Postgres(_Store):
    def __init__(self):
        self._psycopg = pytest.importorskip("psycopg", reason="Needs the extra `cluster`.")
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        if not (pg_ctl := shutil.which("pg_ctl") or (debian and debian[-1])):
            pytest.skip("Needs Postgres, and pg_ctl is not installed.")
        self._pg_ctl = pg_ctl
        self._user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
        self._numbers = count()

    def prepare(self):
        if self._user:
            shutil.chown(self.folder, self._user)
        self._control("initdb", "-o", "-U postgres -A trust -E UTF8 --locale=C --no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync=off -c max_connections=300"
        self._control("start", "-w", "-l", "log", "-o", options)

    def stop(self):
        if (self.folder / "data/postmaster.pid").exists():
            self._control("stop", "-m", "immediate")

    def create_database(self):
        server, name = f"postgresql://postgres@127.0.0.1:{self.port}", f"test_{next(self._numbers)}"
        with self._psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _control(self, *arguments):
        command = [self._pg_ctl, "-s", "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True)


class Redis(_Store):
    def __init__(self):
        self._redis = pytest.importorskip("redis", reason="Needs the extra `cluster`.")
        if not shutil.which("redis-server"):
            pytest.skip("Needs Redis, and redis-server is not installed.")

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        while self._process.poll() is None:
            try:
                return self.flush()
            except self._redis.ConnectionError:
                time.sleep(0.02)
        raise RuntimeError("redis-server did not start.")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def freeze(self):
        """From now on it is silent, as when the network drops its packets."""
        self._process.send_signal(signal.SIGSTOP)

    def flush(self):
        self.command("FLUSHALL")

    def command(self, *words):
        with self._redis.Redis.from_url(self.url) as client:
            return client.execute_command(*words)
