"""A throwaway PostgreSQL server."""

import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg

from support.server import find_free_port, require_executable


class Postgres:
    def __init__(self, directory):
        self._pg_ctl = require_executable("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))
        self._directory, self._port = directory, find_free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
        if self._user:
            shutil.chown(directory, self._user)
        self._run_pg_ctl("initdb", "-o", "-U test -A trust -E UTF8 --no-sync")

    def _run_pg_ctl(self, *arguments):
        command = [self._pg_ctl, "-D", f"{self._directory}/data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._directory, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self._run_pg_ctl("start", "-l", "log", "-o", f"-h 127.0.0.1 -p {self._port} -k {self._directory}")

    def stop(self):
        self._run_pg_ctl("stop", "-m", "immediate")

    @contextmanager
    def freeze(self):
        """Suspend this server's processes. The kernel still acknowledges their TCP traffic."""
        postmaster = psutil.Process(int(Path(self._directory, "data/postmaster.pid").read_text().split()[0]))
        postmaster.suspend()
        processes = [postmaster, *postmaster.children()]
        try:
            for process in processes:
                process.suspend()
            yield
        finally:
            for process in processes:
                process.resume()

    def create_database(self):
        server_url, name = f"postgresql://test@127.0.0.1:{self._port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server_url}/{name}"
