"""A site's result as one row of a table of many sites."""

from windexp.data.targets import main_target, unit_factor
from windexp.operation.forecast import IssuedForecast
from windexp.operation.verify import Verification


def of_forecast(forecast: IssuedForecast) -> dict[str, str]:
    """Over all its stations and hours."""
    table, target = forecast.predictions, main_target(forecast.predictions)
    unit = forecast.presentation.units
    values = table[target.name] * unit_factor(unit)
    decimals = 2 if values.max() <= 1 else 1
    return {
        "version": forecast.version.number,
        "issued (UTC)": f"{table.issue_time.iloc[0]:%Y-%m-%d %H:%M}",
        "up to": f"+{table.horizon.max()} h",
        "mean": f"{values.mean():.{decimals}f}",
        "highest": f"{values.max():.{decimals}f}",
        "in": ", ".join([unit, *forecast.labels]),
    }


def of_verification(verification: Verification) -> dict[str, str]:
    """Over all its versions and scored horizons."""
    scores = verification.scores
    cells = {"forecasts": str(verification.forecasts), "replayed": str(verification.replayed)}
    if scores.empty:
        return cells
    means = scores[["mae", "raw_mae", "coverage80"]].mul(scores.targets, axis=0).sum() / scores.targets.sum()
    unit, factor = verification.units, unit_factor(verification.units)
    return cells | {
        "MAE": f"{means.mae * factor:.3f}",
        "raw MAE": f"{means.raw_mae * factor:.3f}",
        "80% band covers": f"{means.coverage80:.0%}",
        "in": f"{unit}, simulated" if verification.champion.simulated else unit,
    }
