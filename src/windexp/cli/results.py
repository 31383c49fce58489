"""Results as terminal tables."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from windexp.cli.configuration import Arguments
from windexp.cli.terminal import say, show_table
from windexp.data.quality.left_out import LeftOut
from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.models.predictor import SELECTED
from windexp.report import words
from windexp.workflow.backtest import Backtest
from windexp.workflow.downscale import Downscaled
from windexp.workflow.explain import Explanation
from windexp.workflow.forecast import Forecast
from windexp.workflow.inspect import Inspection
from windexp.workflow.outputs import Published
from windexp.workflow.select import Selection
from windexp.workflow.site import Site
from windexp.workflow.verify import Verification

MAX_STATIONS_SHOWN = 3
MAX_SUSPICIONS_SHOWN = 40


def _titled(title: str, labels: Sequence[str]) -> str:
    return f"{title} [{', '.join(labels)}]" if labels else title


def _show_pivot(title: str, table: pd.DataFrame) -> None:
    show_table(title, [table.index.name, *table.columns], table.fillna("").itertuples())


def _errors(rows: pd.DataFrame, index: str, columns: str, score: str = "mae", factor: float = 1.0) -> pd.DataFrame:
    table = rows.pivot_table(score, index, columns, sort=False) * factor
    table = table.loc[(table / table.min()).mean(axis=1).sort_values(kind="stable").index]
    return table.map("{:.3f}".format, na_action="ignore")


def _show_files(files: Sequence[Path]) -> None:
    say(f"\nWrote to {files[0].parent}: {', '.join(file.name for file in files)}")


def show_selection(selection: Selection) -> None:
    record, ranking = selection.record, pd.DataFrame(selection.record["ranking"])
    ranking["candidate"] += ranking.role.map({"control": " (control)"}).fillna("")
    table = _errors(ranking, "candidate", "horizon", record["metric"]) + "  "
    for row in ranking[ranking.selected].itertuples():
        table.loc[row.candidate, row.horizon] = table.loc[row.candidate, row.horizon][:-1] + "*"
    title = _titled(
        f"Validation {record['metric'].upper()} in m/s; * is selected", ["simulated data"] * record["simulated"]
    )
    _show_pivot(title, table.rename(columns="+{} h  ".format))
    outcome = "Registered" if selection.is_new else "Nothing has changed:"
    say(f"{outcome} {selection.version}, the {selection.alias} (selection {record['hash']}).")


def _show_scores(metrics: words.Record, units: str) -> None:
    scores, factor = pd.DataFrame(metrics["scores"]), PER_METRE_PER_SECOND[units]
    table = _errors(scores, "method", "horizon", factor=factor).rename(columns="MAE +{} h".format)
    means = scores.groupby("method").mean(numeric_only=True)
    table["CRPS"] = (means.crps * factor).map("{:.3f}".format)
    table["80% band covers"] = means.coverage80.map("{:.1%}".format)
    _show_pivot(_titled(f"{metrics['period'].capitalize()} scores in {units}", words.labels(metrics)), table)


def _show_verdict(metrics: words.Record, units: str) -> None:
    say(words.verdict(metrics, units), style="bold")
    if left_out := words.left_out(metrics):
        say(left_out)
    for question, answers in words.answers_by_question(metrics).items():
        say("\n  ".join([question, *answers]))


def show_result(published: Published, site: Site, arguments: Arguments) -> None:
    metrics, units = published.metrics, site.config.units
    if metrics["period"] == "test":
        _show_scores(metrics, units)
    _show_verdict(metrics, units)
    if metrics["retrospective"]:
        say(f"Retrospective: {'; '.join(metrics['reasons'])}.")
    for note in metrics["notes"]:
        say(note)
    _show_files(published.files)
    if metrics["period"] == "validation":
        say(f"Next, when you have done exploring: {arguments.repeated('evaluate')}")
    if metrics["held_out_stations"]:
        places = ("version=" + metrics["version"], "downscale.points=FILE")
        say(f"For places without a station: {arguments.repeated('downscale', *places)}")
    elif metrics["period"] == "validation":
        return
    elif (over_champion := words.overall_gains(metrics).get("champion")) and over_champion["gain"] < 0:
        say("The champion did better, so leave it in place.")
    elif site.registry.aliases().get("champion") != metrics["version"]:
        say(f"Next, to put it live: {arguments.repeated('promote', 'version=' + metrics['version'])}")
    else:
        replay = f"issue_time={pd.Timestamp(metrics['start']) + pd.Timedelta(days=1):%Y-%m-%dT%H:%MZ}"
        say(f"Next: {arguments.repeated('forecast', *[replay] * (not site.config.site.source.fetches))}")


def show_sites(studies: Sequence[Published]) -> None:
    rows = []
    for metrics in (study.metrics for study in studies):
        errors = " / ".join(f"{row['mae']:.3f}" for row in metrics["scores"] if row["method"] == SELECTED)
        gains = {against: f"{gain['gain']:.1%}" for against, gain in words.overall_gains(metrics).items()}
        period = _titled(metrics["period"], words.labels(metrics))
        rows.append(
            [metrics["model"], period, metrics["version"], errors, gains.get("raw", ""), gains.get("lightgbm", "")]
        )
    show_table("All sites", ["model", "period", "version", "MAE (m/s)", "gain over raw", "over LightGBM"], rows, 2)


def show_backtest(backtest: Backtest, units: str) -> None:
    metrics = backtest.metrics
    _show_scores(metrics, units)
    seasons = _errors(pd.DataFrame(metrics["by_season"]), "method", "season", factor=PER_METRE_PER_SECOND[units])
    _show_pivot(_titled(f"MAE by season in {units}", words.labels(metrics)), seasons)
    _show_verdict(metrics, units)
    _show_files(backtest.files)


def show_forecast(forecast: Forecast, units: str) -> None:
    table, factor = forecast.table, PER_METRE_PER_SECOND[units]
    shown = table[
        (table.scored | (table.horizon % 6 == 0)) & table.station.isin(table.station.unique()[:MAX_STATIONS_SHOWN])
    ]
    low, high = ((shown[f"wind_speed_q{level}"] * factor).map("{:.1f}".format) for level in (10, 90))
    columns = {
        "station": shown.station,
        "valid (UTC)": shown.valid_time.dt.strftime("%a %d %b %H:%M"),
        "ahead": "+" + shown.horizon.astype(str) + " h" + shown.scored.map({True: " *", False: "  "}),
        "speed": (shown.wind_speed * factor).map("{:.1f}".format),
        "80% band": low + " to " + high,
    }
    if "wind_gust" in shown:
        columns["gust"] = (shown.wind_gust * factor).map("{:.1f}".format)
    if "wind_direction" in shown:
        columns["from"] = (shown.wind_direction.round() % 360).map("{:.0f}°".format)
    for name in shown.filter(like="probability_above_"):
        columns[f"> {name.rpartition('_')[2]}"] = shown[name].map("{:.0%}".format)
    title = f"{forecast.version}, issued {table.issue_time.iloc[0]:%Y-%m-%d %H:%M} UTC, in {units}"
    show_table(
        _titled(title, ["simulated data"] * int(table.simulated.any())),
        list(columns),
        zip(*columns.values(), strict=True),
        2,
    )
    say("* marks the horizons that the study scored. The files hold every hour.")
    _show_files(forecast.files)


def show_downscaled(downscaled: Downscaled, units: str) -> None:
    table = downscaled.table
    speeds = (table.wind_speed * PER_METRE_PER_SECOND[units]).groupby(table.horizon)
    rows = [(f"+{h} h", f"{len(own):,}", *(f"{v:.1f}" for v in own.quantile([0, 0.5, 1]))) for h, own in speeds]
    title = f"{downscaled.version}, issued {table.issue_time.iloc[0]:%Y-%m-%d %H:%M} UTC, in {units}"
    show_table(
        _titled(title, ["simulated data"] * int(table.simulated.any())),
        ["ahead", "places", "least", "median", "most"],
        rows,
    )
    _show_files(downscaled.files)


def show_explanation(explanation: Explanation, units: str) -> None:
    record = explanation.record
    speed = pd.DataFrame(record["importance"]).query("target == 'wind_speed'")
    growth = speed.pivot_table("growth", "group", "method", sort=False) * PER_METRE_PER_SECOND[units]
    title = f"{record['model']} version {record['version']}: MAE added without a group, in {units}"
    growth = growth.sort_values(growth.columns[0], ascending=False)
    _show_pivot(_titled(title, words.labels(record)), growth.map("{:+z.3f}".format))
    if record["in_sample"]:
        say("The models were refitted on these samples, so an input that they have overfitted looks too useful.")
    forecast, decision, factor = record["forecast"], record["decisions"][0], PER_METRE_PER_SECOND[units]
    largest = sorted(decision["contributions"].items(), key=lambda part: -abs(part[1]))[:3]
    say(
        f"At {forecast['station']}, +{forecast['horizon']} h from {forecast['issue_time']}, {decision['method']} goes "
        f"from a base of {decision['base'] * factor:.1f} to {decision['prediction'] * factor:.1f} {units}, most of all "
        f"by {', '.join(f'{group} ({value * factor:+z.1f})' for group, value in largest)}."
    )
    _show_files(explanation.files)


def show_inspection(inspection: Inspection) -> None:
    labels, months = ["simulated data"] * inspection.simulated, inspection.by_month
    rows = [
        (name, own[own > 0].index.min(), own[own > 0].index.max(), (own < 0.5).sum()) for name, own in months.iterrows()
    ]
    show_table(_titled("Coverage by month", labels), ["source", "from", "to", "months under half"], rows)
    leads = inspection.by_lead.iloc[:, :10].map("{:.0%}".format).rename(columns="day {}".format)
    _show_pivot(_titled("Coverage by lead", labels), leads)
    say(f"{len(inspection.suspicions) or 'No'} suspicion(s).")
    for suspicion in inspection.suspicions[:MAX_SUSPICIONS_SHOWN]:
        say(f"  {suspicion.kind}: {suspicion.subject} {suspicion.text}.")
    _show_files(inspection.files)


def show_verification(verification: Verification, units: str) -> None:
    record, factor = verification.record, PER_METRE_PER_SECOND[units]
    rows = [
        (
            row["version"],
            f"+{row['horizon']} h",
            row["targets"],
            *(f"{row[k] * factor:.3f}" for k in ("mae", "raw_mae", "bias")),
            f"{row['coverage80']:.0%}",
        )
        for row in record["scores"]
    ]
    title = (
        f"{record['forecasts']} forecasts ({record['replayed']} replayed), {record['start'][:10]} to "
        f"{record['end'][:10]}, in {units}"
    )
    header = ["version", "horizon", "targets", "MAE", "raw MAE", "bias", "80% band covers"]
    show_table(_titled(title, ["simulated data"] * record["simulated"]), header, rows)
    if not rows and record["forecasts"]:
        say("So far only hours between the scored horizons have been observed. The chart shows those.")
    if left_out := LeftOut(**record["left_out"]).sentence():
        say(left_out)
    if recent := record["recent"]:
        say(
            f"In the last {recent['days']} days the gain over the raw forecast was {recent['skill']['gain']:.0%} "
            f"({record['expected_gain']:.0%} expected), and the 80% band covered "
            f"{recent['coverage80']['observed']:.0%}."
        )
    else:
        say("It takes a week of the champion's verified forecasts to tell a drop from noise.")
    _show_files(verification.files)
