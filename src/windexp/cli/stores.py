"""The commands on a whole store."""

import os
import subprocess
import sys
from collections.abc import Sequence

from windexp.cli import terminal
from windexp.cli.arguments import Arguments
from windexp.errors import WindexpError


def migrate(arguments: Arguments) -> None:
    from windexp.tracking import migration
    from windexp.tracking.store import Store, local_uri, store_errors, store_uri

    if arguments.typed or store_uri() == local_uri():
        raise WindexpError(
            "Set MLFLOW_TRACKING_URI to the store to copy to, and run `windexp migrate` with no settings."
        )
    with store_errors(store_uri()):
        migration.migrate(Store(local_uri()), Store(create=True))
    terminal.say("The local store is as it was. Keep MLFLOW_TRACKING_URI set from now on.\nNext: windexp ui")


def ui(options: Sequence[str]) -> int:
    from windexp.tracking.store import Store, store_errors, store_uri

    with store_errors(store_uri()):
        store = Store()
    if store.uri.startswith(("http://", "https://")):
        terminal.say(f"That server has its own UI: open {store.shown}")
        return 0
    terminal.say("Starting MLflow, by default on http://127.0.0.1:5000. Stop it with Ctrl+C.")
    # The address goes by environment, as a password in it would show in the list of processes.
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment = quiet | dict(os.environ) | {"MLFLOW_BACKEND_STORE_URI": store.uri}
    folder = store.file.parent if store.file else None
    sys.stdout.flush()
    if subprocess.call(
        [sys.executable, "-m", "mlflow", "server", "--workers", "1", *options], env=environment, cwd=folder
    ):
        raise WindexpError("MLflow stopped with an error. If the port is taken, add --port 5001.")
    return 0
