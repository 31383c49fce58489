import contextlib
import doctest
import inspect

import pandas as pd
import pytest
from helpers import LIGHT, SITE, Project

import windexp
from windexp import WindexpError
from windexp.api.model import _form_of
from windexp.data.readers.layout import Layout

ISSUE_TIME = "2024-07-25T06:00Z"
BASELINES = ["climatology", "raw"]


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    return project


def frames_site(tables, name="mast"):
    return windexp.Site(name, tables.observations, tables.forecasts, tables.stations, delay_hours=6)


@pytest.mark.slow
def test_the_api_and_the_commands_share_runs_versions_and_the_one_look(here, tables):
    study = windexp.Study(frames_site(tables), [24], train_on="scored", baselines=BASELINES)
    assert study.train("ridge").runs.name.tolist() == ["ridge-24h-s11"]
    assert study.select().version.number == "1"
    result = study.evaluate()
    assert not (here.folder / "outputs").exists()
    assert "<table" in result._repr_html_()

    runs = len(here.runs("train"))
    here.run("study", *LIGHT, "model=ridge")
    assert (len(here.runs("train")), len(here.runs("evaluation"))) == (runs, 1)
    pd.testing.assert_frame_equal(here.output("predictions.parquet"), result.predictions)

    here.run("forecast", *SITE, f"issue_time={ISSUE_TIME}")
    table = windexp.load("mast").forecast(tables.observations, tables.forecasts, ISSUE_TIME)
    assert table.wind_speed.tolist() == pytest.approx(here.output("forecast.csv").wind_speed.tolist(), abs=1e-5)

    study.train(windexp.models.Ridge(first_guess="raw"))
    assert study.select().alias == "challenger"
    with pytest.raises(WindexpError, match="reuse_reason"):
        study.evaluate()


def test_a_loaded_model_takes_tables_as_the_site_has_them(here, tables):
    logger = pd.DataFrame(
        {
            "Stamp": (tables.observations.time + pd.Timedelta(hours=1)).dt.strftime("%d.%m.%Y %H:%M"),
            "WS80": tables.observations.wind_speed * 3.6,
        }
    )
    logger.to_csv("logger.csv", sep=";", index=False)
    columns = {"time": "Stamp", "wind_speed": "WS80"}
    observations = windexp.read_observations("logger.csv", columns=columns, units="km/h", timezone="UTC+1")
    study = windexp.Study(windexp.Site("mast", observations, tables.forecasts, delay_hours=6), [24], baselines=[])
    study.train("ridge")
    study.select()
    model = windexp.load("mast")
    expected = model.forecast(observations, tables.forecasts, ISSUE_TIME)
    for form in (logger, "logger.csv", observations.copy(), pd.DataFrame(observations.to_dict("list"))):
        pd.testing.assert_frame_equal(model.forecast(form, tables.forecasts, ISSUE_TIME), expected)
    with pytest.raises(WindexpError, match="no time zone"):
        model.forecast(observations, tables.forecasts, "2024-07-25 06:00")


def test_a_unit_is_converted_once_or_the_forecast_is_refused(here, tables):
    in_kmh = [table.assign(wind_speed=3.6 * table.wind_speed) for table in (tables.observations, tables.forecasts)]
    in_kmh = [table.drop(columns="wind_gust") for table in in_kmh]
    read = [windexp.read_observations(in_kmh[0], units="km/h"), windexp.read_forecasts(in_kmh[1], units="km/h")]
    pd.testing.assert_frame_equal(windexp.read_observations(read[0], units="km/h"), read[0])
    windexp.Study(windexp.Site("mast", *read, delay_hours=6), 24, baselines="raw").run("raw", open_test=False)
    model, files = windexp.load("mast"), ["observations.parquet", "forecasts.parquet"]
    for table, file in zip(read, files, strict=True):
        table.to_parquet(file)
    expected = model.forecast(*read, ISSUE_TIME, horizons=24).wind_speed.item()
    for given, form in ((files, None), (read, "site"), (in_kmh, "site")):
        assert model.forecast(*given, ISSUE_TIME, 24, form=form).wind_speed.item() == pytest.approx(expected)
    for given, form, message in (
        ([in_kmh[0].set_index("time"), read[1]], None, "could be in that form"),
        ([windexp.read_observations(in_kmh[0]), read[1]], None, "read without that setting"),
        ([table.assign(wind_speed=table.wind_speed / 3.6) for table in read], None, "times the mean of training"),
        (read, "m/s", "no form"),
    ):
        with pytest.raises(WindexpError, match=message):
            model.forecast(*given, ISSUE_TIME, form=form)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda site: windexp.Study(site).train("rigde"), "no model rigde"),
        (lambda site: windexp.Study(site).train([42]), "is no model"),
        (lambda site: windexp.Study(site, [0]), "horizon"),
        (lambda site: windexp.Study(site).select(), "no runs"),
        (lambda site: windexp.load("elsewhere"), "no registered model"),
        (lambda site: windexp.read_observations("absent.csv"), "no file"),
        (lambda site: windexp.read_observations(pd.DataFrame({"speed": [1.0]})), "lacks the column"),
        (lambda site: windexp.models.LightGBM(leafs=8), "leafs"),
    ],
)
def test_bad_input_names_its_cause(here, tables, call, message):
    with pytest.raises(WindexpError, match=message):
        call(frames_site(tables))


def documented_names():
    classes = [windexp.Site, windexp.Study, windexp.Model]
    methods = [
        getattr(kind, name)
        for kind in classes
        for name in vars(kind)
        if name[0] != "_" and name not in ("of", "recognised")
    ]
    families = [getattr(windexp.models, name) for name in ("Ridge", "LightGBM", "Mlp", "Recurrent", "TerrainNetwork")]
    return [
        windexp.read_observations,
        windexp.read_forecasts,
        windexp.load,
        windexp.SiteDraft,
        *classes,
        *families,
        *methods,
    ]


@pytest.mark.slow
def test_every_public_name_has_an_example_that_holds(tmp_path, empty_store, tables):
    with contextlib.chdir(Project(tmp_path, tables, empty_store).folder):
        site = frames_site(tables)
        study = windexp.Study(site, horizons=[24], baselines=["raw"])
        study.run(["ridge"], open_test=False)
        names = {"windexp": windexp, "pd": pd, "site": site, "study": study, "model": windexp.load(site)}
        names |= {"observations": tables.observations, "forecasts": tables.forecasts}
        # These add runs or open the test, which the other examples' results would show.
        last = ["evaluate", "verify", "train", "tune"]
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        for one in sorted(documented_names(), key=lambda one: last.index(one.__name__) if one.__name__ in last else -1):
            test = doctest.DocTestParser().get_doctest(inspect.getdoc(one), names, one.__qualname__, None, None)
            assert test.examples, one
            runner.run(test)
        assert runner.failures == 0


def test_a_mapped_column_shows_the_sites_form_with_its_unit_in_brackets_too():
    layout = Layout(columns={"wind_direction": "Dir"}, units="km/h")
    logger = pd.DataFrame({"time": ["2025-01-31 14:00"], "wind_speed": [36.0], "Dir (deg)": [270.0]})
    assert _form_of("observations", logger, layout, None) == "site"
