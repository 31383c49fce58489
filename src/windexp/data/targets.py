"""What is forecast. Everything that trains, scores or shows a forecast reads its target's description."""

from collections.abc import Container
from dataclasses import dataclass

from windexp.data.wind import COMPONENTS, PER_METRE_PER_SECOND


@dataclass(frozen=True)
class Target:
    name: str  # its column in the observations and in the predictions table
    title: str
    unit: str
    bounds: tuple[float, float]
    first_guess: str  # the column of the forecasts that gives the raw forecast
    least_band: float  # the narrowest 80% band that calibration reckons with
    typical: float = 4.0  # a usual value, by which priors are weighed
    scores: tuple[str, ...] = ("mae", "rmse", "bias", "crps", "coverage80", "width80")
    companions: tuple[str, ...] = ()  # forecast beside it, where the site observes them

    @property
    def observed(self) -> str:
        """The column of what was observed, beside predictions."""
        return f"observed_{self.name}"

    @property
    def raw(self) -> str:
        """The column of the raw forecast, beside predictions."""
        return f"raw_{self.name}"

    @property
    def mean(self) -> str:
        return f"{self.name}_mean"

    def quantile(self, percent: int) -> str:
        return f"{self.name}_q{percent:02d}"


GUST = Target("wind_gust", "Gust", "m/s", (0, float("inf")), first_guess="wind_gust", least_band=0.2)
WIND_SPEED = Target(
    "wind_speed",
    "Wind speed",
    "m/s",
    (0, float("inf")),
    first_guess="wind_speed",
    least_band=0.2,
    companions=(GUST.name, *COMPONENTS),
)
# Inside the models, power is a share of the station's capacity. Its first guess comes from a fitted power curve.
POWER = Target("power", "Power", "power units", (0, 1), first_guess="power", least_band=0.02, typical=0.3)
CAPACITY = "capacity"  # a column of the stations, and of the predictions of power
MARKS = ("curtailed", "unavailable")  # columns of the observations: above 0 where the power is not what the wind gave
# What a study can be for, and all that is forecast with quantiles.
MAIN_TARGETS = {target.name: target for target in (WIND_SPEED, POWER)}
WITH_QUANTILES = MAIN_TARGETS | {GUST.name: GUST}


def main_target(columns: Container[str]) -> Target:
    """Of a predictions table, or of a mapping by target."""
    return next(target for name, target in MAIN_TARGETS.items() if name in columns)


def unit_factor(units: str) -> float:
    """From a predictions table to the unit that is shown. Power has only the user's own."""
    return PER_METRE_PER_SECOND.get(units, 1.0)
