"""A site's result as one row of a table of many sites."""

from windexp.data.targets import Target, main_target
from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.operation.forecast import IssuedForecast
from windexp.operation.verify import Verification


def of_forecast(forecast: IssuedForecast) -> dict[str, str]:
    """Over all its stations and hours."""
    table, target = forecast.predictions, main_target(forecast.predictions)
    unit, factor = _unit(target, forecast.presentation.units)
    values = table[target.name] * factor
    return {
        "version": forecast.version.number,
        "issued (UTC)": f"{table.issue_time.iloc[0]:%Y-%m-%d %H:%M}",
        "up to": f"+{table.horizon.max()} h",
        "mean": f"{values.mean():.1f}",
        "highest": f"{values.max():.1f}",
        "in": f"{unit}, simulated" if table.simulated.any() else unit,
    }


def of_verification(verification: Verification) -> dict[str, str]:
    """Over all its versions and scored horizons."""
    scores, target = verification.scores, main_target(verification.champion.targets)
    cells = {"forecasts": str(verification.forecasts), "replayed": str(verification.replayed)}
    if scores.empty:
        return cells
    means = scores[["mae", "raw_mae", "coverage80"]].mul(scores.targets, axis=0).sum() / scores.targets.sum()
    unit, factor = _unit(target, verification.units)
    return cells | {
        "MAE": f"{means.mae * factor:.3f}",
        "raw MAE": f"{means.raw_mae * factor:.3f}",
        "80% band covers": f"{means.coverage80:.0%}",
        "in": f"{unit}, simulated" if verification.champion.simulated else unit,
    }


def _unit(target: Target, of_speeds: str) -> tuple[str, float]:
    """The unit that the target is shown in, and the factor to it."""
    return (of_speeds, PER_METRE_PER_SECOND[of_speeds]) if target.unit == "m/s" else (target.unit, 1.0)
