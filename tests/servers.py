"""Real servers on loopback."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, answers, free_port, wait_until

COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())


class Server:
    def __init__(self, command, health, folder, environment=None):
        self.command, self.health, self.folder = [sys.executable, "-m", *command], health, folder
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path} | (environment or {})

    def __enter__(self):
        self.process = subprocess.Popen(self.command, env=self.environment, cwd=self.folder, start_new_session=True)
        try:
            wait_until(lambda: answers(self.health))
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    __exit__ = stop


def tracking_server(folder, database_port, password):
    """MLflow with the compose file's own arguments; only its addresses and its folder are this machine's."""
    service, port = COMPOSE["services"]["mlflow"], free_port()
    local = {
        "@postgres:5432": f"@127.0.0.1:{database_port}",
        "=/artifacts": f"={folder}",
        "=0.0.0.0": "=127.0.0.1",
        "=5000": f"={port}",
    }
    command = service["command"]
    for theirs, ours in local.items():
        assert any(theirs in word for word in command)
        command = [word.replace(theirs, ours) for word in command]
    server = Server(
        command, f"http://127.0.0.1:{port}/health", folder, service["environment"] | {"PGPASSWORD": password}
    )
    server.uri = f"http://127.0.0.1:{port}"
    return server


@contextlib.contextmanager
def postgres(password):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        pytest.skip("PostgreSQL is not installed")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            environment = os.environ | {"PGPASSWORD": password}
            subprocess.run([programs / program, *arguments], check=True, cwd=folder, user=user, env=environment)

        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        run(
            "initdb",
            "--pgdata=data",
            "--username=mlflow",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
        )
        run("pg_ctl", "start", "--pgdata=data", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k {folder}")
        try:
            run("createdb", "--host=127.0.0.1", f"--port={port}", "--username=mlflow", "mlflow")
            yield port
        finally:
            run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")
