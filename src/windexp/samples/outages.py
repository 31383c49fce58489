"""Training inputs with outages drawn at random, so that a model knows how much less it knows in a real one."""

from functools import cached_property

import numpy as np
import pandas as pd

from windexp.samples.inputs import ERRORS, OBSERVATIONS, Inputs
from windexp.samples.rows import Rows

# The share of issue times without the newest observations; without any; and without each weather model.
SILENT, ABSENT, MODEL_MISSING = 0.08, 0.04, 0.04


class WithOutages(Inputs):
    def at(self, rows: Rows) -> WithOutages:
        return WithOutages(self._history, rows)

    def _draw(self, stream: int) -> np.ndarray:
        """Uniform, and the same for an issue time wherever it turns up."""
        return pd.util.hash_array(self.rows.issue_codes * 64 + stream) / 2.0**64

    def rows_for(self, group: str) -> Rows:
        share = {OBSERVATIONS: SILENT, ERRORS: ABSENT}.get(group)
        if share is None:
            return self.rows
        # Nothing had been observed at hour 0.
        return Rows(self.rows.station, np.where(self._draw(0) < share, 0, self.rows.issue), self.rows.horizon)

    @cached_property
    def _is_missing(self) -> np.ndarray:
        """[model, row]. A row keeps its models if it would be left with none."""
        present = ~np.isnan(super()._speeds())
        missing = np.stack([self._draw(1 + model) < MODEL_MISSING for model in range(len(present))])
        return missing & (present & ~missing).any(axis=0)

    def nwp_values(self, issue_shift: int = 0, valid_shift: int = 0) -> tuple[np.ndarray, np.ndarray]:
        values, age = super().nwp_values(issue_shift, valid_shift)
        values[self._is_missing], age[self._is_missing] = np.nan, np.nan
        return values, age

    def _speeds(self) -> np.ndarray:
        return np.where(self._is_missing, np.nan, super()._speeds())
