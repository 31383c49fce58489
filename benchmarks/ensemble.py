"""What an ensemble's spread is worth, on simulated data: python benchmarks/ensemble.py"""

import contextlib
import tempfile

import pandas as pd

import windexp
from windexp.data.ensembles import QUANTILES, SPREAD
from windexp.data.simulated.ensemble import SimulatedEnsemble

if __name__ == "__main__":
    tables = SimulatedEnsemble().read()
    given = {"members": tables.forecasts, "mean alone": tables.forecasts.drop(columns=[SPREAD, *QUANTILES])}
    for name, forecasts in given.items():
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            site = windexp.Site("ensemble", tables.observations, forecasts, delay_hours=6)
            result = windexp.Study(site).run()[1].result
            table = result.predictions.query("horizon == 48").sort_values("issue_time")
            runs = tables.forecasts.assign(published=tables.forecasts.init_time + pd.Timedelta(hours=6))
            table = pd.merge_asof(
                table, runs, left_on="issue_time", right_on="published", by="valid_time", suffixes=("", "_raw")
            )
            width = (table.wind_speed_q90 - table.wind_speed_q10).groupby(pd.qcut(table[SPREAD], 3)).mean()
            print(f"{name} (simulated data)\n{result.scores.groupby('method')[['crps', 'coverage80']].mean().round(3)}")
            print("80% band at +48 h by third of the spread:", width.round(2).tolist())
