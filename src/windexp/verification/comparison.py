"""Methods side by side on the targets that they share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from windexp.models.predictions import probability_column, with_probabilities
from windexp.verification.scores import NOMINAL_COVERAGE, brier, losses, score
from windexp.verification.uncertainty import Gain, gain_on

REFERENCES = ("raw", "lightgbm")
Records = list[dict[str, Any]]


class Question(BaseModel):
    """Does a method beat another? Asked wherever both are in the comparison set."""

    model_config = ConfigDict(extra="forbid")

    text: str
    methods: list[str]
    against: str
    horizons: list[int] | None = None


class Comparison:
    """Built on one long table: method, the predictions table's columns and the `observed_` ones."""

    def __init__(self, table: pd.DataFrame, by_station: bool = False) -> None:
        self.table, self.by_station = table, by_station
        keys = ["method", "horizon", "station", "valid_time"]
        indexed = pd.concat([table[keys], losses(table)], axis=1).set_index(keys[1:])
        self._losses = {method: rows.drop(columns="method") for method, rows in indexed.groupby("method", sort=False)}

    def scores(self) -> Records:
        return records(score(self.table, ["method", "horizon"]).assign(nominal_coverage=NOMINAL_COVERAGE))

    def gain(self, method: str, against: str, name: str, horizons: Sequence[int] | None = None) -> Gain:
        own, reference = self._losses[method][name].align(self._losses[against][name], join="inner")
        kept = own.index.isin(horizons or own.index.unique("horizon"), level="horizon")
        return gain_on(own.index[kept].to_frame(), own.to_numpy()[kept], reference.to_numpy()[kept], self.by_station)

    def gains(self, selected: str) -> Records:
        """Every method over the references in MAE; the selected one also by horizon and in its other scores."""
        rows = []
        for method, own in self._losses.items():
            cases: list[tuple[str, int | None]] = [("mae", None)]
            references: Sequence[str] = REFERENCES
            if method == selected:
                names = own.columns.intersection(["mae", "crps", "gust_mae", "direction_mae"])
                cases = [
                    (name, h) for name in names for h in (None, *map(int, own.index.unique("horizon").sort_values()))
                ]
                references = (*REFERENCES, "climatology", "champion")
            for against in (name for name in references if name in self._losses and name != method):
                for name, horizon in cases:
                    result = self.gain(method, against, name, [horizon] if horizon else None)
                    rows.append(
                        {
                            "method": method,
                            "against": against,
                            "score": name,
                            "horizon": horizon or "all",
                            **result._asdict(),
                        }
                    )
        return records(pd.DataFrame(rows).dropna())

    def answers(self, questions: Sequence[Question]) -> Records:
        rows = [
            {"question": question.text, "method": method, "against": question.against}
            | self.gain(method, question.against, "mae", question.horizons)._asdict()
            for question in questions
            for method in question.methods
            if method in self._losses and question.against in self._losses
        ]
        return records(pd.DataFrame(rows).dropna())

    def threshold_scores(self, thresholds: Sequence[float], per_metre_per_second: float) -> Records:
        table, parts = with_probabilities(self.table, thresholds, per_metre_per_second), []
        for threshold in thresholds:
            happened = (table.observed_wind_speed > threshold / per_metre_per_second).to_numpy(float)
            loss = brier(table[probability_column(threshold)].to_numpy(), happened)
            groups = table[["method", "horizon"]].assign(brier=loss, frequency=happened).groupby(["method", "horizon"])
            parts += records(groups.mean().reset_index().assign(threshold=threshold))
        return parts


def records(table: pd.DataFrame) -> Records:
    """Rows as JSON can hold them."""
    return table.replace({np.nan: None}).to_dict("records")
