"""Real servers on loopback."""

import contextlib
import os
import re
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
AUTH = yaml.safe_load((ROOT / "docker-compose.auth.yml").read_text())


class Server:
    def __init__(self, command, health, folder, environment=None):
        self.command, self.health, self.folder = [sys.executable, "-m", *command], health, folder
        # MLflow starts uvicorn by name, which may be this environment's or that of the Python under it.
        path = os.pathsep.join([str(Path(sys.executable).parent), f"{sys.base_prefix}/bin", os.environ["PATH"]])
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


def mlflow_service(variables, *overrides):
    """The command and the environment that Compose gives the server."""
    services = [file["services"]["mlflow"] for file in (COMPOSE, *overrides)]
    environment = {
        name: re.sub(r"\$\{(\w+):(?:-(.*?)|\?.*?)}", lambda found: variables.get(found[1], found[2]), value)
        for service in services
        for name, value in service["environment"].items()
    }
    return services[-1]["command"], environment


def tracking_server(folder, database_port, variables, *overrides):
    """MLflow with the compose files' own settings; only its addresses and its folder are this machine's."""
    (command, environment), port = mlflow_service(variables, *overrides), free_port()
    local = {
        "@postgres:5432": f"@127.0.0.1:{database_port}",
        "=/artifacts": f"={folder}/artifacts",
        "=0.0.0.0": "=127.0.0.1",
        "=5000": f"={port}",
    }
    for theirs, ours in local.items():
        assert any(theirs in word for word in command)
        command = [word.replace(theirs, ours) for word in command]
    for override in overrides:
        for config in override["services"]["mlflow"]["configs"]:
            file, content = folder / config["source"], override["configs"][config["source"]]["content"]
            file.write_text(content.replace("@postgres:5432", local["@postgres:5432"]))
            environment = {name: value.replace(config["target"], str(file)) for name, value in environment.items()}
    server = Server(command, f"http://127.0.0.1:{port}/health", folder, environment)
    server.uri = f"http://127.0.0.1:{port}"
    return server


def compose_config(variables, *files):
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(program[0]) or subprocess.run([*program, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed")
    command = [*program, "--env-file", os.devnull, *(f"--file={file}" for file in files), "config"]
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)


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
