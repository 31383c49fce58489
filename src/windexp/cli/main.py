"""The `windexp` command."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence

COMMANDS = {
    "fetch": "Download a site's observations, archived forecasts or elevation",
    "inspect": "Show what the data covers, and what looks wrong in it",
    "study": "Sweep, select, evaluate and report",
    "train": "Train one job, or with -m a sweep; each is an MLflow run",
    "tune": "Search a model's settings on validation",
    "select": "Rank the runs on validation, and register the winner",
    "evaluate": "Score the newest selection on the test period, once",
    "backtest": "Repeat the study from earlier origins, before the test period",
    "forecast": "Forecast with the champion",
    "downscale": "Forecast at points or in a box where nothing is measured",
    "explain": "Show what the models rely on, and how one forecast adds up",
    "verify": "Score the issued forecasts; exits with 3 if skill or coverage has dropped, or a sensor fails",
    "promote": "Make a version the champion, or roll back to one",
    "migrate": "Copy the local store's splits, opened tests and champions to MLFLOW_TRACKING_URI",
    "ui": "Open the MLflow UI on the store; takes the options of `mlflow server`",
}
USAGE = """\
windexp corrects weather-model wind forecasts for one site.

Usage: windexp COMMAND [key=value ...] [--config-dir DIR]

{commands}

Examples:
  windexp study                                    the simulated site
  windexp study site=files site.path=DIR evaluate=false
  windexp train -m model=lightgbm,mlp horizon=24h,48h,72h seed=s11,s23
  windexp forecast site=files site.path=DIR issue_time=2025-06-01T00:00Z

`windexp COMMAND --help` lists the config groups and settings.
"""


def prepare_process() -> None:
    # OpenMP threads spin while they wait. With the default, a busy machine makes training thirty times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # Libraries make millions of objects as they load. Searching those for garbage, then and at exit, takes seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command not in COMMANDS:
        usage = USAGE.format(commands="\n".join(f"  {name:<10}{text}" for name, text in COMMANDS.items()))
        if command in ("-h", "--help"):
            print(usage)
            return 0
        print(f"Error: {command} is not a command.\n\n{usage}", file=sys.stderr)
        return 2

    prepare_process()
    from windexp.cli import commands, terminal
    from windexp.errors import WindexpError

    with terminal.showing_progress():
        try:
            return commands.run(command, rest) or 0
        except KeyboardInterrupt:
            logging.getLogger(__name__).error("Interrupted. Repeat the command to go on: finished runs are kept.")
            return 130
        except (WindexpError, OSError) as error:
            if os.environ.get("WINDEXP_DEBUG"):
                raise
            fix = (
                ". Check its permissions and the free space, then repeat the command."
                if isinstance(error, OSError)
                else ""
            )
            logging.getLogger(__name__).error(f"{error}{fix}")
            return 1
