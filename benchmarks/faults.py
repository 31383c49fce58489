"""What each operational fault costs the default study's registered model, as pulled from MLflow.

    python benchmarks/faults.py SHARED [STORES]

The faults are put into the real data after the refit's last day. STORES is a folder to keep the studies in.
"""

import json
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SETS, site_arguments, windexp

DAY = pd.Timedelta(days=1)
FAULT_DAYS, AFTER_DAYS, SENSOR_STARTS, RUN_DAYS = 28, 14, 4, 20
KNOTS = 3600 / 1852


def every(speeds: pd.Series, step: int) -> np.ndarray:
    return np.arange(len(speeds)) % step == 0


SENSOR_FAULTS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "absent": lambda speeds: speeds * np.nan,
    "stuck at 0": lambda speeds: 0 * speeds,
    "stuck at 0, one hour a day missing": lambda speeds: (0 * speeds).mask(every(speeds, 24)),
    "flickers between 0 and 0.1": lambda speeds: 0 * speeds + 0.1 * every(speeds, 2),
    "stuck at its last reading": lambda speeds: 0 * speeds + speeds.dropna().iloc[0],
    "spikes to 40 m/s twice a day": lambda speeds: speeds.mask(every(speeds, 12), 40),
    "switches to knots": lambda speeds: KNOTS * speeds,
    "switches to km/h": lambda speeds: 3.6 * speeds,
}
# The factor, and for how many days the runs have had it.
RUN_FAULTS = {
    "newest day's runs in km/h": (3.6, 1),
    "newest day's runs in knots": (KNOTS, 1),
    "newest day's runs of zeros": (0, 1),
    "ten days of runs in km/h": (3.6, 10),
    "ten days of runs in knots": (KNOTS, 10),
}


class Bench:
    def __init__(self, folder: Path, store: Path) -> None:
        import windexp.tracking as _  # noqa: F401  (turns MLflow's telemetry off)

        import mlflow  # isort: skip

        store.mkdir(exist_ok=True)
        windexp(str(store), "study", *site_arguments(folder), "evaluate=false")
        mlflow.set_tracking_uri(f"sqlite:///{store}/mlflow.db")
        mlflow.set_registry_uri(f"sqlite:///{store}/mlflow.db")
        self.model = mlflow.pyfunc.load_model(f"models:/windexp-{folder.name}@champion")
        self.observations = pd.read_parquet(folder / "observations.parquet")
        self.forecasts = pd.read_parquet(folder / "forecasts.parquet")
        protocol = json.loads((folder / "protocol.json").read_text())
        self.start, self.end = (pd.Timestamp(protocol[key], tz="UTC") for key in ("calibration_start", "test_end"))
        self.delay = pd.Timedelta(hours=protocol["delay_hours"])

    def errors(self, times: pd.DatetimeIndex, **changed: pd.DataFrame) -> pd.DataFrame:
        """Against the real observations."""
        request = {"observations": self.observations, "forecasts": self.forecasts, "issue_times": list(times)} | changed
        with warnings.catch_warnings(action="ignore"):
            table = self.model.predict(request).set_index(["issue_time", "horizon"])
        observed = table.valid_time.map(self.observations.set_index("time").wind_speed)
        covered = observed.between(table.wind_speed_q10, table.wind_speed_q90)
        return pd.DataFrame({"error": (table.wind_speed - observed).abs(), "covered": covered})[observed.notna()]

    def sensor_fault(self, change: Callable[[pd.Series], pd.Series]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The errors while it lasts, and after the repair."""
        during, after = [], []
        last_start = self.end - (FAULT_DAYS + AFTER_DAYS + 3) * DAY
        for start in pd.date_range(self.start + 7 * DAY, last_start, SENSOR_STARTS).floor("h"):
            rows, repair = self.observations.copy(), start + FAULT_DAYS * DAY
            faulty = rows.time.between(start, repair)
            rows.loc[faulty, "wind_speed"] = change(rows.wind_speed[faulty])
            errors = self.errors(pd.date_range(start, repair + AFTER_DAYS * DAY, freq="7h"), observations=rows)
            is_during = errors.index.get_level_values("issue_time") <= repair
            during.append(errors[is_during])
            after.append(errors[~is_during])
        return pd.concat(during), pd.concat(after)

    def run_fault(self, factor: float, days: int) -> str:
        pairs, refused = [], 0
        for time in pd.date_range(self.start + 14 * DAY, self.end - 4 * DAY, RUN_DAYS).floor("h"):
            rows = self.forecasts.copy()
            rows.loc[rows.init_time > time - self.delay - days * DAY, "wind_speed"] *= factor
            healthy = self.errors(pd.DatetimeIndex([time])).error
            try:
                faulty = self.errors(pd.DatetimeIndex([time]), forecasts=rows).error
            except Exception as error:
                if type(error).__name__ != "WindexpError":
                    raise
                refused += 1
            else:
                pairs.append(pd.DataFrame({"faulty": faulty, "healthy": healthy}).dropna())
        ratio = [f"{pd.concat(pairs).faulty.sum() / pd.concat(pairs).healthy.sum():.2f}"] if pairs else []
        return "; ".join(ratio + ([f"refused {refused} of {RUN_DAYS}"] if refused else []))


def measure(folder: Path, store: Path) -> dict[str, str]:
    bench, result = Bench(folder, store), {}
    healthy = bench.sensor_fault(lambda speeds: speeds)
    for name, change in {"healthy": None, **SENSOR_FAULTS}.items():
        during, after = bench.sensor_fault(change) if change else healthy
        ratio = during.error.mean() / healthy[0].error.mean()
        result[f"sensor {name}"] = f"{ratio:.2f} ({during.covered.mean():.0%}, then {after.covered.mean():.0%})"
    return result | {name: bench.run_fault(*fault) for name, fault in RUN_FAULTS.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        data, stores = Path(sys.argv[1]).resolve() / "data", Path(sys.argv[2] if sys.argv[2:] else scratch).resolve()
        print(pd.DataFrame({name: measure(data / name, stores / name) for name in SETS}).to_string())
