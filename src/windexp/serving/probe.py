"""A predictor's medians for a set of samples, with groups of inputs swapped between them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from windexp.models.quantiles import MEDIAN
from windexp.samples.history import History
from windexp.samples.inputs import Inputs
from windexp.samples.swapping import Swapped, Swaps, input_groups
from windexp.serving.predictor import Predictor


class Probe:
    """Samples are known by their position in `keys`."""

    def __init__(self, predictor: Predictor, history: History, keys: pd.DataFrame) -> None:
        self._predictor, self._history, self.groups = predictor, history, input_groups(history)
        self._rows = history.asof.rows_of(keys)
        self.usable = Inputs(history, self._rows).has_run

    def medians(
        self, methods: Sequence[str], recipient: np.ndarray, donor: np.ndarray, taken: np.ndarray
    ) -> dict[str, pd.DataFrame]:
        """By method, each target before calibration. `taken` [row, group] says what comes from the row's donor."""
        predictor, swaps = (
            self._predictor,
            Swaps(self._rows[recipient], self._rows[donor], dict(zip(self.groups, taken.T, strict=True))),
        )
        parts: dict[str, list[pd.DataFrame]] = {method: [] for method in methods}
        for horizon in np.unique(swaps.recipient.horizon):
            weights = {m: predictor.member_weights(m, horizon) for m in methods}
            for inputs in Swapped(self._history, swaps).subset(swaps.recipient.horizon == horizon).pieces():
                members = {}
                for name in {name for option in weights.values() for name in option}:
                    predicted = predictor.forecasters[name].predict(inputs)
                    medians = {target: values[:, MEDIAN] * inputs.scale for target, values in predicted.items()}
                    members[name] = pd.DataFrame(medians, inputs.rows.station)
                for method, option in weights.items():
                    parts[method].append(sum(weight * members[name] for name, weight in option.items()))
        return {method: pd.concat(tables).sort_index() for method, tables in parts.items()}

    def issued(self, method: str, sample: int) -> float:
        """The calibrated speed, as a forecast gives it."""
        table = self._predictor.predict(self._history, self._rows[sample : sample + 1], [method])[method]
        return float(table[self._predictor.tables.target.name].item())
