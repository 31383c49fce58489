"""The report's tables, as text. None has more columns than a phone shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from windexp.counts import counted
from windexp.models.methods import CHAMPION, CLIMATOLOGY, LIGHTGBM, PERSISTENCE, RAW, SELECTED
from windexp.report import names
from windexp.report.canvas import Canvas
from windexp.selection.record import SelectionRecord
from windexp.verification.lead_times import by_lead, lead_groups
from windexp.verification.metrics import GainRow, Metrics, as_table

SCORES = {"mae": "MAE", "rmse": "RMSE", "bias": "Bias", "crps": "CRPS"}
MAX_GAIN_COLUMNS = 3
RIVALS = {RAW: "raw", PERSISTENCE: "persistence", CHAMPION: "champion", LIGHTGBM: "LightGBM"}


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""  # in small print below it


@dataclass(frozen=True)
class Table:
    head: Sequence[object]  # each a text or a `Cell`
    rows: Sequence[Sequence[object]]
    marked: Sequence[int] = field(default_factory=list)  # the rows of the selected model


def percent(share: float | None) -> str:
    return "" if share is None or pd.isna(share) else f"{share:.1%}"


def amount(value: float | None) -> str:
    """With about as many digits in kilowatts as in megawatts."""
    if value is None or pd.isna(value):
        return ""
    return f"{value:,.{3 if abs(value) < 100 else 1 if abs(value) < 1000 else 0}f}".replace("-0.000", "0.000")


def gain_cell(row: GainRow | None) -> Cell:
    return Cell(percent(row.gain), f"{100 * row.low:.1f} to {100 * row.high:.1f}") if row else Cell("")


class ScoreTables:
    def __init__(self, canvas: Canvas, metrics: Metrics, selection: SelectionRecord) -> None:
        self.canvas, self.metrics, self.selection = canvas, metrics, selection
        self.leads = lead_groups((row.horizon for row in metrics.scores), metrics.day_ahead)
        self._gains = {(row.method, row.against, row.score, row.horizon): row for row in metrics.gains}
        scores = metrics.by_lead()
        repeats = [self._is_selected(row.method, self.leads[row.ahead]) for row in scores.itertuples()]
        self.scores = scores[~pd.Series(repeats) | (scores.method == SELECTED)]
        self.selected = scores[scores.method == SELECTED]
        self.methods = list(self.scores.method.unique())

    def _is_selected(self, method: str, hours: list[int]) -> bool:
        """Whether it is the selected model under another name, as the best blend often is."""
        labels = self.selection.comparison_set.get(method, {})
        return all(hour in labels and labels[hour] == self.selection.winners.get(hour) for hour in hours)

    def gain(self, against: str, ahead: str = "all", score: str = "mae", method: str = SELECTED) -> GainRow | None:
        hours = self.leads.get(ahead, [])
        return self._gains.get((method, against, score, hours[0] if len(hours) == 1 else ahead))

    def _score(self, row: Any, name: str) -> Cell:
        value, share = getattr(row, name), getattr(row, f"{name}_percent", None)
        return Cell(amount(value and value * self.canvas.factor), "" if share is None else f"{share:.1f}%")

    def gains(self) -> list[Table]:
        rivals = [method for method in RIVALS if method in self.methods]
        groups = [rivals] if len(rivals) <= MAX_GAIN_COLUMNS else [rivals[:2], rivals[2:]]
        return [self._gains_over(group) for group in groups if group]

    def _gains_over(self, rivals: list[str]) -> Table:
        leads = [*self.leads, "all"] if len(self.leads) > 1 else list(self.leads)
        rows = [[ahead, *(gain_cell(self.gain(rival, ahead)) for rival in rivals)] for ahead in leads]
        return Table(["Gain over", *(RIVALS[rival] for rival in rivals)], rows)

    def errors(self) -> Table:
        rows = [
            [Cell(row.ahead, counted(row.targets, "target")), *(self._score(row, name) for name in SCORES)]
            for row in self.selected.itertuples()
        ]
        return Table([f"Error in {self.canvas.units}", *SCORES.values()], rows)

    def method_gains(self) -> Table | None:
        rivals = [method for method in (RAW, LIGHTGBM) if method in self.methods]
        rows = [
            [names.heading(method), *(gain_cell(self.gain(rival, method=method)) for rival in rivals)]
            for method in self.methods
        ]
        head = ["Gain at all horizons over", *(RIVALS[rival] for rival in rivals)]
        return Table(head, rows, [self.methods.index(SELECTED)]) if rivals else None

    def by_method(self, columns: dict[str, str]) -> list[Table]:
        """One for each lead, in the order of the first column."""
        tables = []
        for ahead, scores in self.scores.groupby("ahead", observed=True):
            ranked = list(scores.sort_values(next(iter(columns))).itertuples())
            rows = [[self._name(row, scores), *(self._cell(row, name) for name in columns)] for row in ranked]
            marked = [number for number, row in enumerate(ranked) if row.method == SELECTED]
            tables.append(Table([ahead, *columns.values()], rows, marked))
        return tables

    def _name(self, row: Any, rivals: pd.DataFrame) -> Cell:
        return Cell(names.heading(row.method), "at only some hours" if row.targets < rivals.targets.max() else "")

    def _cell(self, row: Any, name: str) -> Cell | str:
        if name == "direction_mae":
            return "" if pd.isna(row.direction_mae) else f"{row.direction_mae:.1f}°"
        return percent(row.coverage80) if name == "coverage80" else self._score(row, name)

    def bands(self) -> Table:
        rows = [[row.ahead, percent(row.coverage80), self._score(row, "width80")] for row in self.selected.itertuples()]
        return Table(["The 80% band", "Covers", f"Mean width ({self.canvas.units})"], rows)

    def stations(self) -> Table:
        stations = as_table(self.metrics.by_station)
        columns = {"mae": "MAE", "bias": "Bias", "gain": Cell("Gain", "over raw"), "coverage80": Cell("Band", "covers")}
        columns = {name: title for name, title in columns.items() if stations[name].notna().any()}
        rows = [
            [
                Cell(row.station, counted(row.targets, "target")),
                *(percent(row.gain) if name == "gain" else self._cell(row, name) for name in columns),
            ]
            for row in stations.itertuples()
        ]
        return Table(["Station", *columns.values()], rows)

    def thresholds(self) -> list[Table]:
        if not self.metrics.thresholds:
            return []
        targets = as_table(self.metrics.scores)[["method", "horizon", "targets"]]
        methods = [method for method in (SELECTED, RAW, CLIMATOLOGY) if method in self.methods]
        tables = []
        for threshold, scores in as_table(self.metrics.thresholds).merge(targets).groupby("threshold"):
            means = by_lead(scores, ["method"], self.metrics.day_ahead)
            brier = means.pivot(index="ahead", columns="method", values="brier")[methods]
            rows = [
                [row.ahead, percent(row.frequency), *("" if pd.isna(b) else f"{b:.4f}" for b in brier.loc[row.ahead])]
                for row in means[means.method == SELECTED].itertuples()
            ]
            head = [f"Above {threshold:g} {self.canvas.units}", "Happened", *(Cell("Brier", m) for m in methods)]
            tables.append(Table(head, rows))
        return tables

    def ranking(self) -> list[Table]:
        ranking, day_ahead = as_table(self.selection.ranking), self.metrics.day_ahead
        leads, tables = lead_groups(ranking.horizon, day_ahead), []
        for ahead, scores in by_lead(ranking, ["candidate", "role"], day_ahead).groupby("ahead", observed=True):
            winners = {self.selection.winners[hour] for hour in leads[ahead]}
            ranked, rows = list(scores.sort_values(self.selection.metric).itertuples()), []
            for rank, row in enumerate(ranked, 1):
                notes = {
                    "selected": row.candidate in winners,
                    row.role: row.role != "candidate",
                    "at only some hours": row.targets < scores.targets.max(),
                }
                name = Cell(f"{rank}. {names.heading(row.candidate)}", ", ".join(filter(notes.get, notes)))
                rows.append([name, *(self._score(row, score) for score in SCORES)])
            marked = [number for number, row in enumerate(ranked) if row.candidate in winners]
            tables.append(Table([Cell(ahead, counted(scores.targets.max(), "target")), *SCORES.values()], rows, marked))
        return tables
