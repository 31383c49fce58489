"""Held-out stations, and forecasts for places without one."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio.shutil
from helpers import HILLS, Project, small_job, station_dataset

from windexp.data.simulated.hills import BOUNDS, SimulatedTerrain
from windexp.errors import WindexpError
from windexp.samples.holdout import assign_folds
from windexp.selection.fitting import fit_job, refit_job

SITE = ["site=files", "site.path=hills", "site.delay_hours=6"]
QUICK = ["horizon=24h", *(f"~model@baselines.{name}" for name in ("lightgbm", "emos", "raw_rescaled"))]
STUDY = ["study", *SITE, "split=stations", *QUICK]
ISSUE = "issue_time=2024-01-05T12:00Z"


@pytest.fixture(scope="module")
def done(tmp_path_factory, empty_store, hills):
    """A user's folder with rasters and a fold column, after a study."""
    project = Project(tmp_path_factory.mktemp("hills"), store=empty_store)
    (project.folder / "hills").mkdir()
    stations = hills.stations[["station", "latitude", "longitude"]].assign(fold=np.arange(len(hills.stations)) % 3)
    replace(hills, stations=stations).save(project.folder / "hills")
    terrain = SimulatedTerrain(**HILLS).rasters()
    for name, (file,) in (("elevation", terrain.elevation), ("surface", terrain.surface)):
        rasterio.shutil.copy(file, project.folder / f"hills/{name}.tif")
    project.run(
        *STUDY, "split.test_fold=1", "model=terrain_pretrained", "model.max_epochs=30", "model.pretrain_steps=20"
    )
    return project


def stations_of(samples):
    return set(samples.inputs.keys().station)


def test_each_fold_takes_a_turn_and_none_meets_the_test(hills):
    dataset = station_dataset(hills, "split.test_fold=2")
    test, validated = stations_of(dataset.samples("test", [24])), []
    for turn in dataset.cross_validation():
        train, validation = (stations_of(turn.samples(period, [24])) for period in ("train", "validation"))
        assert not train & validation and train | validation == set(hills.stations.station) - test
        validated += validation
    assert sorted(validated) == sorted(stations_of(dataset.samples("refit", [24])))


def test_time_can_be_held_out_too(hills):
    days = zip(("validation_start", "calibration_start", "test_start", "test_end"), (4, 6, 8, 11), strict=True)
    dataset = station_dataset(hills, *(f"split.{key}=2024-01-{day:02d}" for key, day in days))
    refit, test = (dataset.samples(period, [12]).inputs.keys() for period in ("refit", "test"))
    assert refit.valid_time.max() < test.issue_time.min() and set(refit.station).isdisjoint(test.station)
    fit = fit_job(dataset, small_job("model=ridge", "horizon.hours=[12]"))
    assert fit.validation.issue_time.dt.day.min() == 4 and fit.calibration.valid_time.dt.day.max() == 7


@pytest.mark.parametrize("model", ["climatology", "emos", "lightgbm", "terrain_pretrained"])
def test_a_held_out_stations_observations_change_no_forecast(hills, model):
    dataset, job = station_dataset(hills), small_job(f"model={model}", "horizon=24h")
    held_out = hills.observations.station.map(dataset.split.folds) == 0
    changed = hills.observations.assign(wind_speed=hills.observations.wind_speed.mask(held_out, lambda s: 30 - s))
    other = station_dataset(replace(hills, observations=changed))
    first, second = (
        refit_job(own, job, fit_job(own, job)).predict(own.samples("test", [24]).inputs) for own in (dataset, other)
    )
    assert np.array_equal(first["wind_speed"], second["wind_speed"])


@pytest.mark.parametrize("overrides", ["model=persistence", "model=bigru", "model=ridge model.strategy=recursive"])
def test_a_model_that_reads_observations_is_refused(hills, overrides):
    with pytest.raises(WindexpError, match="split=stations and"):
        fit_job(station_dataset(hills), small_job(*overrides.split(), "horizon=24h"))


def test_the_terrain_network_needs_a_raster(dataset):
    with pytest.raises(WindexpError, match=r"elevation\.tif"):
        fit_job(dataset, small_job("model=terrain", "horizon=24h"))


def test_a_station_keeps_its_fold_and_a_bad_column_is_named():
    stations = pd.DataFrame({"station": list("abcdefgh")})
    earlier = assign_folds(stations[2:], 3, 0, {})
    assert earlier.items() <= assign_folds(stations, 3, 0, earlier).items()
    masts = assign_folds(stations.assign(latitude=np.arange(8) // 2, longitude=4.0), 3, 0, {})
    assert [masts[name] for name in "aceg"] == [masts[name] for name in "bdfh"]
    with pytest.raises(WindexpError, match="fold of h is not"):
        assign_folds(stations.assign(fold=[0, 1, 2, 0, 1, 2, 0, None]), None, 0, {})


def test_the_study_scores_the_test_fold_and_the_terrain_helps(done, hills):
    metrics = done.output("metrics.json", "outputs/hills")
    assert set(done.output("predictions.parquet", "outputs/hills").station) == set(hills.stations.station[1::3])
    gain = next(g for g in metrics["gains"] if (g["method"], g["against"], g["score"]) == ("selected", "raw", "mae"))
    assert gain["low"] > 0.1 and not metrics["retrospective"]
    assert "bootstrap over stations" in done.output("report.html", "outputs/hills")
    assert len(list(done.folder.glob("mlruns/artifacts/*/*/artifacts/reconstruction.png"))) == 1


def test_a_point_at_a_held_out_station_gets_the_forecast_that_was_scored(done, hills):
    points = hills.stations[["station", "latitude", "longitude"]][1::3][::-1]
    text = (
        points.assign(station="=" + points.station).rename(columns=str.title).to_csv(sep=";", decimal=",", index=False)
    )
    (done.folder / "spans.csv").write_text(f"Line 7\n{text}")
    done.run("downscale", *SITE, ISSUE, "downscale.points=spans.csv", "output=spans", "units=km/h")
    table, scored = done.output("downscale.csv", "spans"), done.output("predictions.parquet", "outputs/hills")
    assert table.station.tolist() == ("'=" + points.station).tolist()
    scored = scored[scored.issue_time == ISSUE.partition("=")[2]][::-1]
    assert table.wind_speed_q90.to_numpy() == pytest.approx(3.6 * scored.wind_speed_q90.to_numpy(), abs=1e-3)


def test_a_box_becomes_a_geotiff_that_agrees_with_its_points(done):
    box = [4.2, 45.1, BOUNDS[2] + 0.03, 45.15]
    result = done.run("downscale", *SITE, ISSUE, f"downscale.bbox={json.dumps(box)}", "downscale.cell_metres=700")
    assert "off the elevation raster" in result.err
    with rasterio.open(done.folder / "outputs/hills/downscale.tif") as raster:
        speed, (longitude, latitude) = raster.read(raster.descriptions.index("wind_speed_24h") + 1), raster.xy(1, 2)
        assert list(raster.bounds) == pytest.approx(box) and np.isnan(speed[:, -1]).all()
    (done.folder / "one.csv").write_text(f"latitude,longitude\n{latitude},{longitude}\n")
    done.run("downscale", *SITE, ISSUE, "downscale.points=one.csv", "output=one")
    assert done.output("downscale.csv", "one").wind_speed.item() == pytest.approx(speed[1, 2], abs=0.01)


@pytest.mark.parametrize(
    ("override", "row", "message"),
    [
        ("units=m/s", "pylon,45.1,4.35", "pylon: off the elevation raster"),
        ("units=m/s", "pylon,4.2,45.1", "pylon: more than 25 km"),
        ("units=m/s", "pylon,45.1,4.2,150", "pylon: the elevation is further"),
        ("units=m/s", "pylon,45.1,4.2,high", "elevation column of the stations table holds text"),
        ("units=m/s", "pylon,,4.2", "no possible position for pylon"),
        ("downscale.height=80", "pylon,45.1,4.2", "sensors stand at 10 m"),
        ("downscale.bbox=[4,45,5,46]", "pylon,45.1,4.2", "Give either"),
        ("site.terrain.use=false", "pylon,45.1,4.2", "trained with an elevation raster"),
        ("issue_time=2025-01-01", "pylon,45.1,4.2", "No run reaches"),
    ],
)
def test_what_cannot_be_downscaled_is_refused_by_name(done, override, row, message):
    (done.folder / "bad.csv").write_text(f"station,lat,lon,elevation\nfine,45.1,4.2\n{row}\n")
    assert message in done.refused("downscale", *SITE, ISSUE, "downscale.points=bad.csv", "output=bad", override)
    assert not (done.folder / "bad").exists()


def test_explain_finds_the_terrain_on_the_opened_test(done):
    done.run("explain", *SITE, "model=terrain_pretrained", "explain.samples=500")
    record = done.output("explain.json", "outputs/hills")
    growth = {row["group"]: row["growth"] for row in record["importance"] if row["target"] == "wind_speed"}
    assert record["period"] == "test" and growth["relative height"] > 3 * abs(growth["sea"])


def test_another_fold_is_no_fresh_test(done):
    assert "served to train" in done.refused(*STUDY, "split.test_fold=0", "model=raw", "output=other")
    assert "one of 0, 1, 2" in done.refused(*STUDY, "split.test_fold=7", "model=raw")


@pytest.mark.slow
def test_changing_the_kind_of_split_spends_no_test_by_accident(project):
    site = ["site.stations=3", "site.end=2024-03-15", "model=raw", *QUICK]
    project.run("study", *site, "evaluate=false")
    by_station = ["study", *site, "split=stations", "split.folds=3"]
    assert "would learn from the unopened test of split 1" in project.refused(*by_station)
    result = project.run(*by_station, "reuse_reason=only stations matter")
    assert "only in retrospect" in result.err and "champion is left out" in result.err
    assert "use of each station's observations" in project.refused("promote")
