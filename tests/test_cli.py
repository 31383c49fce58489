import pytest
from helpers import LIGHT, SITE, Project, dates, finished, free_port

from windexp.api.jobs import study_jobs
from windexp.cli.arguments import Arguments


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("study modle=mlp", "modle is not a setting"),
        ("study +extra=1", "extra is not a setting"),
        ("train model.hiden=[8]", "model.hiden is not a setting"),
        ("train +model.depth=3", "model.depth is not a setting"),
        ("train +site.hieght=3", "site.hieght is not a setting"),
        ("study model.hiden=[8]", "No model of the sweep has the setting model.hiden"),
        ("train model=forest", "Choose from bigru"),
        ("train seed=23", "seed=s23"),
        ("train model=raw,ridge", "Add -m"),
        ("train -m model.members=2,0", "model.members: input should be greater than 0"),
        ("train horizon.hours=[0]", "horizon.hours"),
        ("study thresholds=15", "'thresholds=[15]'"),
        ("study horizon.hours=[24", "cannot be read"),
        ("train site=files", "Add site.path=..."),
        ("train site=files site.path=nowhere", "is not a folder"),
        ("train split=dates", "split.validation_start has no value"),
        (f"train {' '.join(dates(test_start='2024-01-01'))}", "test_start (2024-01-01) must come after"),
        ("forecast issue_time=yesterday", "issue_time"),
        ("study output=/dev/null/out", "Cannot write"),
        ("tune model=raw", "declares no space"),
        ("study --bogus", "key=value"),
        ("select", "There is no store here"),
        ("ui", "There is no store here"),
        ("train model.without=[terain]", "no input's name starts with 'terain'"),
        ("study site.exclude=[2024-13]", "write 2024-13 as 2025-01-10/2025-01-31"),
        ("stduy", "not a command"),
    ],
)
def test_bad_input_gets_a_short_error_and_leaves_nothing(tmp_path, arguments, message):
    error = Project(tmp_path).refused(*arguments.split())
    assert message in error.splitlines()[0]
    assert not list(tmp_path.iterdir())


def test_a_period_with_too_few_targets_is_named_and_pins_nothing(project):
    error = project.refused("study", *LIGHT, *dates(test_start="2024-07-18"))
    assert "The test period has" in error and "targets at +24 h, and needs 100" in error
    assert "no runs to select from" in project.refused("select", *SITE)


def test_an_unreachable_server_is_named_without_its_password(project):
    project.environment["MLFLOW_TRACKING_URI"] = f"http://me:hunter2@127.0.0.1:{free_port()}"
    result = project.attempt("train", *LIGHT)
    assert result.code == 1 and "cannot be reached" in result.err
    assert "hunter2" not in result.out + result.err


def test_the_store_is_the_nearest_one_above(project):
    (project.folder / "below").mkdir()
    assert f"Store: {project.uri}" in Project(project.folder / "below").attempt("select").out


def test_help_and_config_errors_import_nothing_heavy(tmp_path):
    printed = Project(tmp_path).python(
        "import sys; from windexp.cli.main import main\n"
        "for words in (['--help'], ['study', '--help'], ['study', 'modle=x']): main(words)\n"
        "print({'torch', 'mlflow', 'lightgbm', 'pandas'} & set(sys.modules))"
    )
    assert printed.endswith("set()\n") and "experiment: horizons, recurrent, terrain" in printed


@pytest.mark.parametrize(
    ("overrides", "names"),
    [
        ("horizon=24h", ["ridge-24h-s11", "lightgbm-24h-s11", "mlp-24h-s11"]),
        (
            "model=glob(raw*,exclude=*ensemble) horizon=24h,48h",
            ["raw-24h-s11", "raw-48h-s11", "raw_rescaled-24h-s11", "raw_rescaled-48h-s11"],
        ),
        ("model=mlp horizon=24h seed.value=range(2)", ["mlp-24h-s0", "mlp-24h-s1"]),
    ],
)
def test_a_study_sweeps_what_is_asked(overrides, names):
    arguments = Arguments.parse(overrides.split())
    assert [job.name for job, _ in study_jobs(arguments.overrides, arguments.common_to_jobs().config().sweep)] == names


@pytest.mark.slow
def test_a_users_own_model_and_config_folder_reach_the_registered_model(project):
    (project.folder / "my conf/model").mkdir(parents=True)
    (project.folder / "my conf/model/damped.yaml").write_text("_target_: damped.Damped\nname: damped\nfactor: 0.7\n")
    (project.folder / "damped.py").write_text(
        "from windexp.models.baselines import Baseline\n"
        "class Damped(Baseline):\n"
        "    factor: float\n"
        "    def point(self, inputs, target):\n"
        "        return self.factor * inputs.raw(target)\n"
    )
    study = ["study", "--config-dir", "my conf", *LIGHT, "model=damped", "evaluate=false", "selection.blends=false"]
    finished(project.start(*study))
    assert project.output("selection.json")["winners"] == {"24": "damped"}

    with (project.folder / "damped.py").open("a") as file:
        file.write("CHANGED = True\n")
    assert "1 trained by other code" in finished(project.start("select", *LIGHT))
    (project.folder / "damped.py").unlink()
    assert "version 1" in finished(project.start("forecast", *SITE, "issue_time=2024-07-01"))


def test_the_shortest_record_with_a_column_of_its_own_runs_to_a_report(project, tables):
    rows = tables.observations[tables.observations.time < "2024-03-03"]
    rows.assign(hour=rows.time.dt.hour).to_parquet(project.folder / "mast/observations.parquet")
    project.run("study", *LIGHT[:3], *LIGHT[4:], "model=ridge")
    assert project.output("metrics.json")["period"] == "test"
    assert "stored result" in project.run("evaluate", "site.name=mast").out
    assert "which this data lacks" in project.refused(
        "forecast", "site.name=mast", "site.seed=9", "site.end=2024-02-01"
    )


def test_a_column_name_on_the_command_line_is_plain_text():
    config = Arguments.parse([*SITE, "site.observations.columns.wind_speed=WG 80m, Mittel (km/h)"]).config()
    assert config.site.source.observations.columns == {"wind_speed": "WG 80m, Mittel (km/h)"}
