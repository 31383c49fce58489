"""The commands on a whole store, and links into its UI."""

import argparse
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from windexp.cli import terminal
from windexp.cli.arguments import Arguments
from windexp.cli.help import COMMANDS
from windexp.errors import WindexpError

if TYPE_CHECKING:
    from windexp.tracking.registry import Version
    from windexp.tracking.store import Store

SERVER = [sys.executable, "-m", "mlflow", "server"]
BEST_FIRST = "Training runs, best first"
MAX_STUDIES_SHOWN = 10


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
    if "--help" in options or list(options) == ["-h"]:  # with a value, -h is MLflow's --host
        terminal.say(f"windexp ui [options]\n\n{COMMANDS['ui'].summary}.\n")
        sys.stdout.flush()
        return subprocess.call([*SERVER, "--help"], env={"MLFLOW_DISABLE_TELEMETRY": "true"} | dict(os.environ))

    from windexp.tracking.store import Store, store_errors, store_uri

    with store_errors(store_uri()):
        store = Store()
        address = _address(store, options)
        lines = _study_links(store, address)
    if store.is_server:
        terminal.say("\n".join([f"That server has its own UI, at {address}", *lines]))
        return 0
    terminal.say("\n".join([f"Starting MLflow on {address} (stop it with Ctrl+C)", *lines, ""]))
    # The address goes by environment, as a password in it would show in the list of processes.
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment = quiet | dict(os.environ) | {"MLFLOW_BACKEND_STORE_URI": store.uri}
    folder = store.file.parent if store.file else None
    sys.stdout.flush()
    if subprocess.call([*SERVER, "--workers", "1", *options], env=environment, cwd=folder):
        raise WindexpError("MLflow stopped with an error. If the port is taken, choose another, as with --port 5001.")
    return 0


def show_links(uri: str, experiment: str | None = None, version: Version | None = None) -> None:
    """To a study's training runs and to a version, on the team's server or where `windexp ui` will serve them."""
    from windexp.tracking.runs import Runs
    from windexp.tracking.store import Store, store_errors

    with store_errors(uri):
        store = Store(uri)
        runs = Runs.of_experiment(store, experiment).training_page() if experiment else None
    pages = {BEST_FIRST: runs} | ({f"Version {version.number}": version.page} if version else {})
    if links := _links(_address(store), pages):
        terminal.say("\n".join(["In MLflow:" if store.is_server else "In MLflow, while `windexp ui` runs:", *links]))


def _study_links(store: Store, address: str) -> list[str]:
    from windexp.models.methods import CHAMPION
    from windexp.tracking.registry import Registry
    from windexp.tracking.runs import Runs

    lines, studies = [], Runs.all_studies(store)
    for runs in studies[:MAX_STUDIES_SHOWN]:
        champion = Registry(store, runs.site).find(CHAMPION)
        pages = {BEST_FIRST: runs.training_page(), "The site's champion": champion.page if champion else None}
        lines += [runs.experiment, *_links(address, pages)]
    others = f"For the other {len(studies) - MAX_STUDIES_SHOWN} studies, or if" if studies[MAX_STUDIES_SHOWN:] else "If"
    return [*lines, f"{others} a page asks for traces, choose Model training at its top left."]


def _links(address: str, pages: Mapping[str, str | None]) -> list[str]:
    return [f"  {title}: {address}{page}" for title, page in pages.items() if page]


def _address(store: Store, options: Sequence[str] = ()) -> str:
    """Of the store's own server, or else of `mlflow server` with these options."""
    from windexp.tracking.pages import server_address

    if store.is_server:
        return server_address(store.uri)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--host", "-h", default=os.environ.get("MLFLOW_HOST") or "127.0.0.1")
    parser.add_argument("--port", "-p", default=os.environ.get("MLFLOW_PORT") or "5000")
    parser.add_argument("--static-prefix", default=os.environ.get("MLFLOW_STATIC_PREFIX", ""))
    try:
        given, _ = parser.parse_known_args(options)
    except argparse.ArgumentError as error:
        raise WindexpError(f"{error}. `windexp ui --help` lists the options.") from None
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(given.host, given.host)  # these stand for every interface
    return f"http://{f'[{host}]' if ':' in host else host}:{given.port}{given.static_prefix}/"
