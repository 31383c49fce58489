"""The probabilities of a site's events, from a registered version's scenarios."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from windexp.data.targets import CAPACITY, GUST, POWER, WIND_SPEED, WITH_QUANTILES
from windexp.data.turbine import TurbineCurve
from windexp.errors import WindexpError
from windexp.protocol.site import SiteSettings
from windexp.selection.record import SelectionRecord
from windexp.serving.events import EventRule, shares
from windexp.serving.predictions import KEYS
from windexp.serving.scenarios import Draws, with_turbine_draws
from windexp.settings import Event
from windexp.tracking.loading import LoadedModel

SCENARIOS = 500  # behind probabilities and totals: a probability is then good to about two points


def turbine_of(site: SiteSettings | None, selection: SelectionRecord) -> TurbineCurve | None:
    if selection.target != WIND_SPEED.name:
        return None
    return (site.turbine_curve() if site else None) or selection.turbine_curve


def version_rules(
    events: Mapping[str, Event], units: str, site: SiteSettings | None, selection: SelectionRecord, model: LoadedModel
) -> list[EventRule]:
    if not events:
        return []
    power_unit = selection.unit if selection.target == POWER.name else site.power_unit if site else None
    stations, curve = pd.DataFrame(model.stations), turbine_of(site, selection)
    return event_rules(events, units, power_unit, selection.targets, stations, curve, model.horizons[-1])


def event_rules(
    events: Mapping[str, Event],
    units: str,
    power_unit: str | None,
    targets: Sequence[str],
    stations: pd.DataFrame,
    curve: TurbineCurve | None,
    last_horizon: int,
) -> list[EventRule]:
    """Fill in the defaults, and refuse what a model of these targets, the main one first, cannot answer."""
    variables = [*targets, POWER.name] if curve else targets
    capacities = stations[CAPACITY].tolist() if targets[0] == POWER.name else [max(curve.powers)] if curve else []
    rules = []
    for name, event in events.items():
        variable = event.variable or targets[0]
        rule = EventRule(
            **event.model_dump(include={"hours", "probability", "total"}),
            name=name,
            variable=variable,
            kind=event.kind,
            amount=getattr(event, event.kind),
            units=(power_unit or "power units") if variable == POWER.name else event.units or units,
        )
        if fault := _fault(event, rule, variables, capacities, last_horizon):
            raise WindexpError(f"site.events.{name}: {fault}.")
        rules.append(rule)
    return rules


def _fault(
    event: Event, rule: EventRule, variables: Collection[str], capacities: list[float], last_horizon: int
) -> str | None:
    if rule.variable not in variables:
        return {
            WIND_SPEED.name: "the model forecasts power, not wind. State the event in power",
            GUST.name: "the model forecasts no gusts. That takes a study of the wind with observed wind_gust",
            POWER.name: "the model forecasts no power. Add site.power_curve, or run a study with target=power",
        }[rule.variable]
    if rule.span > last_horizon:
        return f"it spans {rule.span} h, and the model forecasts {last_horizon}. Shorten it, or study a longer horizon"
    if rule.total and (rule.variable != POWER.name or len(capacities) < 2):
        return "a total is that of the power of several farms. Remove total"
    if rule.variable != POWER.name:
        return None
    if event.units:
        return f"power is in your own unit, not in {event.units}. Remove units"
    most = sum(capacities) if rule.total else max(capacities)
    if rule.amount > most or (rule.kind == "above" and rule.amount == most):
        outcome = "always" if rule.kind == "below" else "never"
        return f"the capacity is {most:g}, so {rule.kind}={rule.amount:g} {outcome} happens. Check the unit"
    return None


def as_curves(table: pd.DataFrame, curve: TurbineCurve | None) -> Draws:
    """A table's speeds, gusts or power as one scenario."""
    return with_turbine_draws({name: table[[name]].to_numpy(float) for name in WITH_QUANTILES if name in table}, curve)


def event_probabilities(
    rules: Sequence[EventRule],
    predictions: pd.DataFrame,
    draws: Draws,
    raw: pd.DataFrame | None,
    curve: TurbineCurve | None,
    fleet: int,
) -> pd.DataFrame:
    """For each `event` and starting hour, its `probability`, and whether it happens in the `raw` forecast."""
    raw_curves, tables = {} if raw is None else as_curves(raw, curve), []
    for rule in rules:
        table = shares(rule, predictions, draws, fleet).rename(columns={"share": "probability"})
        if raw is not None and rule.variable in raw_curves:
            table = table.merge(shares(rule, raw, raw_curves, fleet).rename(columns={"share": "raw"}), how="left")
        tables.append(table.assign(event=rule.name, raw=table.get("raw", np.nan)))
    return pd.concat(tables, ignore_index=True)[["event", *KEYS, "probability", "raw"]]
