"""All that anything outside may call in a registered model's own copy of the code.

Later releases of windexp call these methods on the versions that are stored by then. So they take and return plain
data, and changing one makes a new model format, with an adapter in `tracking/loading.py` for the old one.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from windexp.serving.predictor import Predictor
from windexp.serving.probe import Probe
from windexp.serving.request import answer


class Interface:
    def __init__(self, predictor_json: str) -> None:
        self._predictor = Predictor.model_validate_json(predictor_json)

    def describe(self) -> dict[str, Any]:
        predictor = self._predictor
        return {
            "stations": predictor.stations,
            "horizons": predictor.horizons,
            "scored_horizons": predictor.scored_horizons,
            "methods": list(predictor.methods),
            "delay_hours": predictor.tables.delay_hours,
            "history_hours": predictor.history_hours,
            "fitted_until": predictor.fitted_until,
        }

    def answer(
        self,
        request: Mapping[str, Any],
        horizons: list[int],
        thresholds: list[float],
        scenarios: int = 0,
        seed: int = 0,
    ) -> pd.DataFrame:
        """To a request through MLflow."""
        return answer(self._predictor, request, horizons, thresholds, scenarios, seed)

    def forecast(
        self,
        observations: pd.DataFrame,
        forecasts: pd.DataFrame,
        issues: pd.DataFrame,
        horizons: Sequence[int],
        methods: Sequence[str],
        places: pd.DataFrame | None,
        rulings: Mapping[str, list[str]],
    ) -> dict[str, Any]:
        """`rulings` has the dates to `exclude` and to `accept`, in place of those of training."""
        predictor = self._predictor.with_rulings(rulings)
        result = predictor.forecast(observations, forecasts, issues, horizons, methods, places)
        return {"predictions": result.predictions, "notes": result.notes, "left_out": result.left_out.model_dump()}

    def draws(self, predictions: pd.DataFrame, count: int, seed: int) -> dict[str, np.ndarray]:
        """Scenarios for rows of the selected model's predictions: [row, scenario] by variable."""
        return self._predictor.draws(predictions, count, seed)

    def probe(
        self, observations: pd.DataFrame, forecasts: pd.DataFrame, keys: pd.DataFrame, rulings: Mapping[str, list[str]]
    ) -> Probe:
        """The public members of the result belong to this interface too."""
        predictor = self._predictor.with_rulings(rulings)
        return Probe(predictor, predictor.history(observations, forecasts, keys), keys)
