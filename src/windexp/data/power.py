"""Power and capacity together: in one unit, and fit for a study."""

import pandas as pd

from windexp.data.hours import to_hours
from windexp.data.places import named
from windexp.data.quality.faults import DateRange, within
from windexp.data.quality.left_out import shortened
from windexp.data.quality.meters import HIGHEST_SHARE
from windexp.data.readers.power_units import WATTS, check_energy_is_hourly, unit_of, usual_column
from windexp.data.tables import Tables, value_columns
from windexp.data.targets import CAPACITY, POWER, main_target
from windexp.errors import WindexpError

OFTEN = 0.2  # of the readings. Fewer are for the quality step to leave out
LEAST_PEAK, PEAK_QUANTILE = 0.05, 0.995
SAME_CAPACITY = 0.001
LONGEST_CALM = pd.Timedelta(days=7)


def in_one_unit(observations: pd.DataFrame, stations: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Where a site has both power and capacity: under our names, with the capacity in the unit of the power."""
    power, capacity = usual_column(POWER.name, observations.columns), usual_column(CAPACITY, stations.columns)
    if not (power and capacity):
        return observations, stations
    check_energy_is_hourly(observations, power)
    of_power, of_capacity = unit_of(observations, power), unit_of(stations, capacity)
    stations = stations.rename(columns={capacity: CAPACITY})
    if of_power and of_capacity and of_power != of_capacity and pd.api.types.is_numeric_dtype(stations[CAPACITY]):
        if not {of_power, of_capacity} <= WATTS.keys():
            raise WindexpError(
                f"The power is in {of_power} and the capacity in {of_capacity}. Give both in one unit: "
                "for power in %, the capacity is 100."
            )
        stations[CAPACITY] = stations[CAPACITY] * WATTS[of_capacity] / WATTS[of_power]
    return observations.rename(columns={power: POWER.name}), stations


def check_power(tables: Tables, exclude: tuple[DateRange, ...] = ()) -> None:
    """Refuse tables on which no study of power can run. The days in `exclude` have no say."""
    observations = tables.observations
    # Beside a wind speed, a column with a usual name becomes `power` only once there is a capacity.
    column = usual_column(POWER.name, observations.columns)
    if not column or observations[column].isna().all():
        others = value_columns(observations.dropna(axis=1, how="all"))
        raise WindexpError(
            f"The observations have no power values, only {', '.join(others)}. "
            "Add a column power, map yours with site.observations.columns.power=NAME, or set target=wind_speed."
        )
    readings = observations[["station", "time", column]].dropna()
    capacities = tables.stations.set_index("station").reindex(columns=[CAPACITY])[CAPACITY]
    if lacking := sorted(set(readings.station.unique()) - set(capacities.dropna().index)):
        raise WindexpError(
            f"There is power but no capacity for {named(pd.Series(lacking))}. Give it in the unit "
            "of the power, as a column capacity of the stations table or, for one station, with site.capacity."
        )
    if lacking := sorted(set(tables.forecasts.station.unique()) - set(capacities.dropna().index)):
        raise WindexpError(
            f"There are forecasts but no capacity for {named(pd.Series(lacking))}, so no power can be forecast there. "
            "Give each a capacity in the stations table, or take its forecasts out."
        )
    for station, rows in readings.groupby("station"):
        kept = rows[~within(exclude, station, to_hours(rows.time.dt.ceil("h")))]
        _check_unit(station, kept.set_index("time")[column], capacities[station])


def capacity_notes(predictions: pd.DataFrame, stations: pd.DataFrame) -> list[str]:
    """A version keeps the capacities of its study, also after a farm has grown or its unit has changed."""
    if main_target(predictions) is not POWER or CAPACITY not in stations:
        return []
    known = predictions.groupby("station")[CAPACITY].last()
    now = stations.set_index("station")[CAPACITY].reindex(known.index)
    return shortened(
        [
            f"The capacity of {station} is now {now[station]:g}, but it is forecast as a farm of {known[station]:g}. "
            "Retrain, with power and capacity in one unit."
            for station in known.index[(now / known - 1).abs() > SAME_CAPACITY]
        ]
    )


def _check_unit(station: str, power: pd.Series, capacity: float) -> None:
    fix = "Give power and capacity in the same unit, or state each one's in its header, as in 'capacity (MW)'"
    if (above := power > HIGHEST_SHARE * capacity).mean() > OFTEN:
        raise WindexpError(
            f"The power of {station} is far above its capacity of {capacity:g} in {above.mean():.0%} of its readings, "
            f"first on {above.idxmax():%Y-%m-%d} and up to {power.max():g}. {fix}."
        )
    is_long = power.index.max() - power.index.min() > LONGEST_CALM
    if is_long and (peak := power.quantile(PEAK_QUANTILE)) < LEAST_PEAK * capacity:
        raise WindexpError(
            f"The power of {station} reaches only {peak:g}, which is {peak / capacity:.1%} of its capacity of "
            f"{capacity:g}. {fix}."
        )
