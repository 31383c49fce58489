"""What the scenarios add to one forecast: its events, the fleet's total, and the trajectories as a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from windexp.counts import counted
from windexp.data.targets import POWER, main_target
from windexp.data.turbine import TurbineCurve
from windexp.operation.events import SCENARIOS, event_probabilities
from windexp.serving.events import EventRule, first_windows
from windexp.serving.predictions import KEYS
from windexp.serving.scenarios import check_size, scenario_table
from windexp.serving.totals import total_power
from windexp.tracking.loading import NO_SCENARIOS, LoadedModel


@dataclass(frozen=True)
class Outlook:
    rules: Sequence[EventRule] = ()
    probabilities: pd.DataFrame | None = None  # as `event_probabilities` gives them
    total: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    def of_event(self, rule: EventRule) -> pd.DataFrame:
        assert self.probabilities is not None
        return self.probabilities[self.probabilities.event == rule.name]

    def windows(self) -> pd.DataFrame:
        """For each event and station, the first window that is `likely` enough, or else the likeliest."""
        tables = [first_windows(rule, self.of_event(rule)) for rule in self.rules]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def logged(self) -> pd.DataFrame | None:
        """The probabilities, each with its `rule`, so that a later change of the config cannot change their meaning."""
        if self.probabilities is None or self.probabilities.empty:
            return None
        rules = {rule.name: rule.model_dump_json() for rule in self.rules}
        return self.probabilities.assign(rule=self.probabilities.event.map(rules))

    def added_to(self, table: pd.DataFrame, is_total: bool = False) -> pd.DataFrame:
        """A predictions table with a column for each event. It is empty where a window would lack an hour."""
        for rule in self.rules:
            if rule.total == is_total:
                column = self.of_event(rule)[[*KEYS, "probability"]].rename(columns={"probability": rule.column})
                table = table.merge(column, how="left", on=KEYS)
        return table


def outlook(
    model: LoadedModel,
    rules: Sequence[EventRule],
    predictions: pd.DataFrame,
    raw: pd.DataFrame | None,
    turbine: TurbineCurve | None,
) -> Outlook:
    fleet, stations = len(model.stations), predictions.station.nunique()
    has_total = main_target(predictions) is POWER and fleet > 1
    if not rules and not has_total:
        return Outlook()
    if not model.draws_scenarios:
        return Outlook(notes=[f"The events are left out. {NO_SCENARIOS}"])
    draws, notes = model.draws(predictions, SCENARIOS, 0, turbine), []
    if has_total and stations < fleet:
        notes.append(f"The total is that of {stations} of the {fleet} stations.")
    probabilities = event_probabilities(rules, predictions, draws, raw, turbine, fleet) if rules else None
    if probabilities is not None and (
        lacking := [rule.name for rule in rules if not probabilities.event.eq(rule.name).any()]
    ):
        notes.append(f"No window of {', '.join(lacking)} has a forecast for all of its hours and stations.")
    total = total_power(predictions, draws[POWER.name]) if has_total else None
    if total is not None and (partial := predictions.horizon.nunique() - len(total)):
        notes.append(f"The total leaves out {counted(partial, 'hour')} that only some stations have a forecast for.")
    return Outlook(rules, probabilities, total, notes)


def scenarios(
    model: LoadedModel, predictions: pd.DataFrame, count: int, seed: int, turbine: TurbineCurve | None
) -> pd.DataFrame:
    check_size(predictions, count)
    return scenario_table(predictions, model.draws(predictions, count, seed, turbine))
