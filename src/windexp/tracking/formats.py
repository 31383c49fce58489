"""The one reader of stored records, and the names of a run's artifacts.

A record's class has its current version as the default of `format`. A field that a later version added has a default
there, which is what the earlier versions meant. Any other change needs a step in `read_record`, and a test on
`tests/stores`.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from windexp.errors import check_format

FIT, SELECTION, QUALITY, OPENING, METRICS = "fit.json", "selection.json", "quality.json", "opening.json", "metrics.json"
COMPARISON, CURVES, IMPORTANCE = "comparison.parquet", "curves.parquet", "importance.parquet"
VALIDATION_PREDICTIONS, PREDICTIONS = "validation_predictions.parquet", "predictions.parquet"
CALIBRATION_PREDICTIONS = "calibration_predictions.parquet"
REPORT = "report.html"


def read_record[Record: BaseModel](kind: type[Record], stored: Mapping[str, Any], what: str) -> Record:
    """`what` names the record in an error. Files without a version are of the first."""
    version = check_format(stored.get("format", 1), kind.model_fields["format"].default, what)
    return kind.model_validate({**stored, "format": version})
