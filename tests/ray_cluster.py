"""Run a command beside a Ray head and worker. Meant for a network namespace of its own, with only loopback."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from helpers import wait_until

HOST = "127.0.0.2"  # Ray would swap 127.0.0.1 for the address of the machine
ADDRESS = f"{HOST}:6379"


def main(command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    folder, nodes = Path(tempfile.mkdtemp()), []
    # Without this file, Ray asks the cloud providers' metadata services where it is, even with its statistics off.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    local = {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONUNBUFFERED": "1"}
    environment = os.environ | local | {"HOME": str(folder), "RAY_AUTH_MODE": "token"}
    start = [
        Path(sys.executable).with_name("ray"),
        "start",
        "--block",
        f"--node-ip-address={HOST}",
        "--object-store-memory=80000000",
    ]
    # The head has no processors, so that every job has to go to the worker.
    head = ["--head", "--num-cpus=0", "--include-dashboard=false", f"--temp-dir={folder}"]
    subprocess.run([start[0], "get-auth-token", "--generate"], env=environment, check=True, capture_output=True)
    try:
        for number, options in enumerate((head, [f"--address={ADDRESS}", "--num-cpus=2"])):
            log = folder / f"node{number}.log"
            with log.open("w") as file:
                output = {"stdout": file, "stderr": file, "start_new_session": True}
                nodes.append(subprocess.Popen([*start, *options], env=environment, cwd=folder, **output))
            wait_until(lambda log=log: "Ray runtime started" in log.read_text() or nodes[-1].poll())
            assert nodes[-1].poll() is None, log.read_text()
        return subprocess.call([*command, f"hydra.launcher.ray.init.address={ADDRESS}"], env=environment, timeout=200)
    finally:
        for node in reversed(nodes):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(node.pid, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
