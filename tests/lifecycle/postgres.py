"""A real PostgreSQL on loopback. It refuses to run as root, so root runs it as `nobody`."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from helmspoke_sandbox.services import free_address
from tests.harness import eventually


class Postgres:
    """A PostgreSQL server that a test can stop and start."""

    def __init__(self, programs):
        self.password = secrets.token_hex(12)
        self._programs = programs
        self._address = free_address()
        self._server = None
        # pytest's own temporary folder is closed to other users.
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-", dir="/tmp"))
        self._as_owner = {"cwd": self._folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        password = self._folder / "password"
        password.write_text(self.password)
        password.chmod(0o644)
        options = ["--username=helm", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        initdb = [self._programs / "initdb", "--encoding=UTF8", *options, "data"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._as_owner)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        if self._server:
            return
        host, port = self._address.split(":")
        argv = [self._programs / "postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-F"]
        self._server = subprocess.Popen(argv, stderr=subprocess.DEVNULL, **self._as_owner)
        eventually(self._answers)

    def stop(self):
        if self._server:
            self._server.send_signal(signal.SIGINT)
            self._server.wait()
            self._server = None

    def new_database(self):
        """The connection string of an empty database."""
        name = f"helm_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://helm:{self.password}@{self._address}/{database}?sslmode=disable"

    def _answers(self):
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
