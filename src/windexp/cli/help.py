"""The commands, and what `--help` says of each."""

from typing import NamedTuple


class Command(NamedTuple):
    summary: str
    groups: tuple[str, ...] = ("site",)
    settings: tuple[str, ...] = ()  # keys of the config, or whole sections


TRAINING = ("site", "split", "model", "horizon", "seed", "experiment")
SHOWN = ("output", "units", "thresholds")
SETUP = ("target", "issue")
SELECTING = (*SETUP, "name", "selection", "calibration")

COMMANDS = {
    "init": Command("Look at a new site's files, and write its config", ()),
    "fetch": Command("Download a site's observations, archived forecasts or elevation"),
    "inspect": Command(
        "Show what the data covers, and what looks wrong in it", ("site", "split", "horizon"), ("target", *SHOWN[:2])
    ),
    "study": Command(
        "Sweep, select, evaluate and report", TRAINING, ("evaluate", "reuse_reason", "rerun", *SELECTING, *SHOWN)
    ),
    "train": Command("Train one job, or with -m a sweep; each is an MLflow run", TRAINING, (*SETUP, "name", "rerun")),
    "tune": Command("Search a model's settings on validation", TRAINING, (*SETUP, "name", "tune", "selection.metric")),
    "select": Command(
        "Rank the runs on validation, and register the winner",
        ("site", "split", "horizon", "experiment"),
        (*SELECTING, *SHOWN),
    ),
    "evaluate": Command(
        "Score the newest selection on the test period, once",
        ("site", "experiment"),
        ("name", "version", "reuse_reason", *SHOWN),
    ),
    "backtest": Command(
        "Repeat the study from earlier origins, before the test period", TRAINING, ("backtest", *SELECTING, *SHOWN)
    ),
    "forecast": Command(
        "Forecast with the champion", settings=("issue_time", "version", "scenarios", "scenario_seed", *SHOWN)
    ),
    "downscale": Command(
        "Forecast at points or in a box where nothing is measured",
        ("site", "horizon", "experiment"),
        ("downscale", "issue_time", "version", *SHOWN),
    ),
    "explain": Command(
        "Show what the models rely on, and how one forecast adds up",
        settings=("explain", "issue_time", "version", *SHOWN[:2]),
    ),
    "verify": Command(
        "Score the issued forecasts; exits with 3 on a drop in skill or coverage, or a failing sensor",
        settings=("verify", *SHOWN[:2]),
    ),
    "promote": Command(
        "Make a version the champion, or roll back to one", settings=("version", "reason", "allow_loss")
    ),
    "migrate": Command("Copy the local store's splits, opened tests and champions to MLFLOW_TRACKING_URI", ()),
    "ui": Command("Open the MLflow UI on the store; takes the options of `mlflow server`", ()),
}
USAGE = """\
windexp corrects weather-model wind forecasts for one site.

Usage: windexp COMMAND [key=value ...] [--config-dir DIR]
       windexp --version

{commands}

Examples:
  windexp study                                    the simulated site
  windexp init NAME observations=FILE forecasts=FILE
  windexp study site=NAME evaluate=false
  windexp train -m model=lightgbm,mlp horizon=24h,48h,72h seed=s11,s23
  windexp forecast site=files site.path=DIR issue_time=2025-06-01T00:00Z

`windexp COMMAND --help` lists a command's settings.
"""


def usage() -> str:
    return USAGE.format(commands="\n".join(f"  {name:<10}{command.summary}" for name, command in COMMANDS.items()))
