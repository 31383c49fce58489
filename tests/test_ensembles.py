import numpy as np
import pandas as pd
import pytest
from helpers import SHORT_SITE

import windexp
from windexp.data.ensembles import QUANTILES, SPREAD, summarised
from windexp.data.simulated.ensemble import SimulatedEnsemble
from windexp.data.tables import check_table

RUN = {
    "station": "a",
    "model": "eps",
    "init_time": pd.Timestamp("2025-01-01"),
    "valid_time": pd.Timestamp("2025-01-02"),
}


def summary(*tables):
    return summarised(check_table("forecasts", pd.concat(map(pd.DataFrame, tables))))


@pytest.mark.parametrize("count", [2, 5, 51])
def test_members_become_their_mean_spread_and_quantiles(count):
    speeds = np.random.default_rng(count).uniform(0, 20, count)
    row = summary(RUN | {"member": range(count + 1), "wind_speed": [*speeds, np.nan]}).iloc[0]
    assert (row.wind_speed, row[SPREAD]) == pytest.approx((speeds.mean(), speeds.std(ddof=1)))
    assert row[list(QUANTILES)].tolist() == pytest.approx(
        np.quantile(speeds, list(QUANTILES.values()), method="normal_unbiased")
    )


def test_directions_average_as_vectors_and_a_single_run_has_no_spread():
    ensemble = RUN | {"member": [1, 2], "wind_speed": 5.0, "wind_direction": [350.0, 30.0]}
    table = summary(ensemble, RUN | {"model": "gfs", "wind_speed": [7.0], "wind_direction": 90.0})
    assert table.wind_direction.tolist() == pytest.approx([10, 90])
    assert table[SPREAD].isna().tolist() == [False, True]


def test_members_without_their_column_are_not_called_duplicates_to_delete():
    with pytest.raises(windexp.WindexpError, match=r"columns\.member"):
        summary(RUN | {"wind_speed": [4.0, 5.0]})


def test_the_bands_follow_the_spread_whatever_the_number_of_members(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    observations, forecasts = SimulatedEnsemble(**SHORT_SITE).with_members()
    study = windexp.Study(
        windexp.Site("eps", observations, forecasts, delay_hours=6), [24], baselines=["raw", "raw_ensemble", "emos"]
    )
    crps = study.run("ridge", open_test=False)[1].ranking.set_index("candidate").crps
    assert crps["emos"] < crps["raw_ensemble"]
    model = windexp.load("eps")

    def width(members):
        table = model.forecast(observations, members, "2024-07-25T06:00Z")
        return (table.wind_speed_q90 - table.wind_speed_q10).mean()

    def with_spread(factor):
        mean = forecasts.groupby(["init_time", "valid_time"]).wind_speed.transform("mean")
        changed = (mean + factor * (forecasts.wind_speed - mean)).clip(lower=0)
        return forecasts.assign(wind_speed=changed.where(forecasts.init_time >= "2024-07-25", forecasts.wind_speed))

    assert width(with_spread(2)) > 1.1 * width(with_spread(0.3))
    assert width(forecasts[forecasts.member < 10]) == pytest.approx(width(forecasts), rel=0.15)

    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", project.uri)
    pulled = mlflow.pyfunc.load_model(project.client.download_artifacts(model.version.run_id, "model"))
    table = pulled.predict({"observations": observations, "forecasts": forecasts, "issue_times": ["2024-07-25T06:00Z"]})
    assert (table.wind_speed_q90 - table.wind_speed_q10).mean() == pytest.approx(width(forecasts))
