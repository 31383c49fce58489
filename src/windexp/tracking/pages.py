"""Addresses within the MLflow UI, and the saved views that they open.

An address can sort and filter runs, but only a saved view, which is a tag of the experiment, can choose columns and
charts. Neither is a documented interface: `tests/test_ui.py` checks both on the pinned MLflow.
"""

import json
import time
from urllib.parse import quote, urlsplit

from mlflow.entities import RunInfo

MODE = "workflowType=machine_learning"  # without it, MLflow opens its pages for language models
BY_GAIN, BY_ERROR = "windexp-gain", "windexp-error"
FIXED_COLUMNS = ["0", "attributes.`Run Name`", "runDateAndNestInfo"]  # the tick box, the name and the date
COLUMN_WIDTHS = {
    "metrics.`val_gain`": 105,
    "metrics.`val_mae`": 105,
    "params.`horizon`": 110,
    "params.`split`": 70,
    "attributes.`Models`": 200,
    "attributes.`Dataset`": 300,
}
CHARTS = {"curve_val_mae": "LINE", "val_gain": "BAR", "val_mae": "BAR"}


def server_address(uri: str) -> str:
    """A tracking server's, without the credentials that its URI may hold."""
    parts = urlsplit(uri)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"


def training_runs(experiment_id: str, view: str) -> str:
    return f"#/experiments/{experiment_id}/runs?{MODE}&viewStateShareKey={view}"


def run(info: RunInfo, artifact: str = "") -> str:
    tab = f"/artifacts/{artifact}" if artifact else ""
    return f"#/experiments/{info.experiment_id}/runs/{info.run_id}{tab}?{MODE}"


def version(name: str, number: str) -> str:
    return f"#/models/{quote(name, safe='')}/versions/{number}?{MODE}"


def view_tags() -> dict[str, str]:
    return {
        f"mlflow.sharedViewState.{BY_GAIN}": _view("Training runs by gain", "val_gain", ascending=False),
        f"mlflow.sharedViewState.{BY_ERROR}": _view("Training runs by MAE", "val_mae", ascending=True),
    }


def _view(name: str, metric: str, ascending: bool) -> str:
    state = {
        "searchFilter": "tags.`windexp.kind` = 'train'",
        "orderByKey": f"metrics.`{metric}`",
        "orderByAsc": ascending,
        "selectedColumns": list(COLUMN_WIDTHS),
        "columnOrder": [*FIXED_COLUMNS, *COLUMN_WIDTHS],
        "columnWidths": COLUMN_WIDTHS,
        "compareRunSections": [
            {"uuid": "comparison", "name": "Comparison", "display": True, "isReordered": True, "columns": 1}
        ],
        "compareRunCharts": [
            {"uuid": key, "type": kind, "metricKey": key, "metricSectionId": "comparison", "runsCountToCompare": 10}
            | {"isGenerated": True, "deleted": False, "xAxisKey": "step", "scaleType": "linear", "lineSmoothness": 0}
            for key, kind in CHARTS.items()
        ],
        "isAccordionReordered": True,
    }
    return json.dumps({"name": name, "createdAt": int(time.time() * 1000), "state": json.dumps(state)})
