"""A throwaway PostgreSQL server and PgBouncer, from the installed binaries, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tutorlog.adapters.store.connect import connect
from tutorlog.adapters.store.postgres.citus import distribute


def binary(name):
    """Debian keeps the server's programs off the PATH."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders), "/usr/sbin"])
    return shutil.which(name, path=path)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _unprivileged():
    """Both servers refuse to run as root."""
    return {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}


@contextmanager
def _folder(under=None):
    with tempfile.TemporaryDirectory(prefix="tutorlog-", dir=under) as folder:
        if user := _unprivileged().get("user"):
            shutil.chown(folder, user)
        yield Path(folder)


class Server:
    def __init__(self, folder, settings):
        self.data = folder / "data"
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        given = {"port": self.port, "listen_addresses": "127.0.0.1", "max_connections": 200}
        lines = {**given, "unix_socket_directories": "", **settings}.items()
        with (self.data / "postgresql.conf").open("a") as conf:
            conf.writelines(f"{name} = '{value}'\n" for name, value in lines)

    @property
    def is_running(self):
        return (self.data / "postmaster.pid").exists()

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", str(self.data / "server.log"))

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def _run(self, name, *arguments):
        command = [binary(name), "-D", str(self.data), *arguments]
        subprocess.run(command, check=True, capture_output=True, **_unprivileged())


@contextmanager
def postgres_server(under=None, **settings):
    with _folder(under) as folder:
        server = Server(folder, settings)
        server.start()
        try:
            yield server
        finally:
            if server.is_running:
                server.stop()


def citus_workers(server_url):
    """The host and port of each worker, if the server is a Citus coordinator."""
    with psycopg.connect(server_url) as admin:
        if not admin.execute("SELECT 1 FROM pg_extension WHERE extname = 'citus'").fetchall():
            return []
        return admin.execute("SELECT * FROM citus_get_active_worker_nodes()").fetchall()


@contextmanager
def bare_database(server_url):
    """One that tutorlog has never opened. On a Citus cluster, every node gets it."""
    name = f"tutorlog_{uuid.uuid4().hex[:12]}"
    has_workers = bool(citus_workers(server_url))

    def on_every_node(statement):
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(statement)
            if has_workers:
                admin.execute("SELECT run_command_on_workers(%s)", [statement])

    on_every_node(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        on_every_node(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def fresh_database(server_url):
    """An empty database, which is distributed if the server is a Citus coordinator."""
    with bare_database(server_url) as url:
        if workers := citus_workers(server_url):
            with closing(connect(url, create=True, timeout=15)) as database:
                distribute(database, workers, shards=4)
        yield url


@contextmanager
def pgbouncer(url):
    """The same database through a pooler in transaction mode, with few server connections."""
    target, port = urlsplit(url), free_port()
    login = f"user={target.username}" + (f" password={target.password}" if target.password else "")
    with _folder() as folder:
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={target.hostname} port={target.port or 5432} {login}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n"
            "server_round_robin = 1\nmax_client_conn = 300\n"
        )
        command = [binary("pgbouncer"), "-q", str(folder / "pgbouncer.ini")]
        process = subprocess.Popen(command, **_unprivileged())
        try:
            wait_for_port(port)
            yield f"postgresql://{target.username}@127.0.0.1:{port}{target.path}"
        finally:
            process.kill()
            process.wait()


def wait_for_port(port, seconds=30):
    deadline = time.monotonic() + seconds
    while True:
        try:
            socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)
        else:
            return
