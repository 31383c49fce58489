"""Methods side by side on the targets that they share."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from windexp.data.targets import main_target
from windexp.models.methods import CHAMPION, CLIMATOLOGY, PERSISTENCE, RAW, REFERENCES, SELECTED
from windexp.samples.split import SplitBy
from windexp.serving.predictions import probability_column, with_probabilities
from windexp.settings import Presentation, Question
from windexp.verification.lead_times import by_lead, lead_groups
from windexp.verification.metrics import Answer, ScoreGain, ScoreRow, Scores, StationScore, ThresholdScore
from windexp.verification.scores import NOMINAL_COVERAGE, brier, exceeds, losses, score
from windexp.verification.uncertainty import Gain, gain_on

GAIN_SCORES = ["mae", "crps", "gust_mae", "direction_mae"]


class Comparison:
    """Built on one long table: method, the predictions table's columns and the `observed_` ones."""

    def __init__(self, table: pd.DataFrame, split_by: SplitBy = "time") -> None:
        self.table, self.split_by, self.target = table, split_by, main_target(table)
        keys = ["method", "horizon", "station", "valid_time"]
        indexed = pd.concat([table[keys], losses(table)], axis=1).set_index(keys[1:])
        self._losses = {method: rows.drop(columns="method") for method, rows in indexed.groupby("method", sort=False)}

    def summary(
        self, presentation: Presentation, questions: Sequence[Question], unit: str = "m/s", day_ahead: bool = False
    ) -> Scores:
        """`unit` is that of the table."""
        scores = score(self.table, ["method", "horizon"]).assign(nominal_coverage=NOMINAL_COVERAGE)
        groups = lead_groups(scores.horizon, day_ahead)
        is_long = len(groups) < scores.horizon.nunique()
        return Scores(
            units=unit,
            scores=[ScoreRow(**row) for row in records(scores)],
            gains=list(self._gains(groups)),
            answers=list(self._answers(questions)),
            threshold_units=presentation.units,
            thresholds=list(self._threshold_scores(presentation)),
            day_ahead=day_ahead,
            by_day=records(by_lead(scores, ["method"], day_ahead)) if is_long else [],
            by_station=[StationScore(**row) for row in records(self._by_station())],
        )

    def _by_station(self) -> pd.DataFrame:
        """The worst first: for power by the share of capacity, so that a large farm does not count as a bad one."""
        scores = score(self.table[self.table.method.isin([SELECTED, RAW])], ["method", "station"])
        raw = scores[scores.method == RAW].set_index("station").mae
        table = scores[scores.method == SELECTED].drop(columns="method")
        table = table.assign(raw_mae=table.station.map(raw), gain=1 - table.mae / table.station.map(raw[raw > 0]))
        return table.sort_values("mae_percent" if "mae_percent" in table else "mae", ascending=False, kind="stable")

    def gain(self, method: str, against: str, name: str, horizons: Sequence[int] | None = None) -> Gain:
        loss, reference = self._losses[method][name].align(self._losses[against][name], join="inner")
        kept = loss.index.isin(horizons or loss.index.unique("horizon"), level="horizon")
        return gain_on(loss.index[kept].to_frame(), loss.to_numpy()[kept], reference.to_numpy()[kept], self.split_by)

    def _gains(self, groups: dict[str, list[int]]) -> Iterator[ScoreGain]:
        """Every method over the references in MAE; the selected one also by horizon and in its other scores."""
        for method, method_losses in self._losses.items():
            references: Sequence[str] = REFERENCES
            names, horizons = ["mae"], dict[int | str, list[int]]({"all": []})
            if method == SELECTED:
                references = (*REFERENCES, CLIMATOLOGY, PERSISTENCE, CHAMPION)
                names = list(method_losses.columns.intersection(GAIN_SCORES))
                horizons |= {hours[0] if len(hours) == 1 else heading: hours for heading, hours in groups.items()}
            others = [other for other in references if other in self._losses and other != method]
            for against, name, horizon in product(others, names, horizons):
                gain = self.gain(method, against, name, horizons[horizon])
                if not np.isnan(gain.gain):
                    yield ScoreGain(method=method, against=against, score=name, horizon=horizon, **gain._asdict())

    def _answers(self, questions: Sequence[Question]) -> Iterator[Answer]:
        for question in questions:
            for method in question.methods:
                if method in self._losses and question.against in self._losses:
                    gain = self.gain(method, question.against, "mae", question.horizons)
                    if not np.isnan(gain.gain):
                        yield Answer(question=question.text, method=method, against=question.against, **gain._asdict())

    def _threshold_scores(self, presentation: Presentation) -> Iterator[ThresholdScore]:
        table = with_probabilities(self.table, presentation.thresholds, presentation.units)
        for threshold in presentation.thresholds:
            happened = exceeds(table[self.target.observed], threshold, presentation.units)
            loss = brier(table[probability_column(threshold)].to_numpy(), happened.to_numpy(float))
            groups = table[["method", "horizon"]].assign(brier=loss, frequency=happened).groupby(["method", "horizon"])
            yield from (ThresholdScore(**row, threshold=threshold) for row in records(groups.mean().reset_index()))


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as JSON can hold them."""
    return table.replace({np.nan: None}).to_dict("records")
