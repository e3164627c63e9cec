"""Databases for tests: a SQLite file, or a real PostgreSQL started on loopback."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "s3cret/p@ss word"
ESCAPED_PASSWORD = "s3cret%2Fp%40ss%20word"


class Database:
    def __init__(self, url):
        self.url = url

    def connect(self, autocommit=True):
        if self.url.startswith("sqlite"):
            from adbc_driver_sqlite import dbapi

            return dbapi.connect(self.url.removeprefix("sqlite:///"), autocommit=autocommit)
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(self.url, autocommit=autocommit)

    def run(self, *statements):
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.executescript(statement)

    def add(self, name, rows):
        with self.connect(autocommit=False) as connection:
            with connection.cursor() as cursor:
                cursor.adbc_ingest(name, rows, mode="create_append")
            connection.commit()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def postgresql():
    """Gives the server's address, without a database."""
    debian = glob.glob("/usr/lib/postgresql/*/bin")
    pg_ctl = shutil.which("pg_ctl", path=os.pathsep.join([*debian, os.environ["PATH"]]))
    assert pg_ctl, "PostgreSQL's server is not installed"
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def control(*arguments):
            command = [pg_ctl, "--silent", "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True)

        if user:
            shutil.chown(folder, user)
        (password := Path(folder, "password")).write_text(PASSWORD)
        password.chmod(0o644)
        control(
            "initdb", "-o", "-U owner -A scram-sha-256 --pwfile password -E UTF8 --no-locale -N"
        )
        port = free_port()
        control("start", "--log", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://owner:{ESCAPED_PASSWORD}@127.0.0.1:{port}"
        finally:
            control("stop", "--mode", "immediate")


@pytest.fixture(scope="module")
def server():
    with postgresql() as address:
        yield address


@pytest.fixture
def postgres(server):
    name = f"test_{uuid.uuid4().hex}"
    Database(f"{server}/postgres").run(f"create database {name}")
    return Database(f"{server}/{name}")


@pytest.fixture
def sqlite(tmp_path):
    return Database(f"sqlite:///{tmp_path}/log.db")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgresql)])
def database(request):
    return request.getfixturevalue(request.param)
