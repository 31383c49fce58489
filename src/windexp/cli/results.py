"""Results as terminal tables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from windexp.api.results import Result, Selection
from windexp.cli.arguments import Arguments
from windexp.cli.terminal import say, show_table
from windexp.counts import counted
from windexp.data.source import Source
from windexp.data.tables import Tables
from windexp.data.targets import CAPACITY, GUST, POWER, WIND_SPEED, main_target, unit_factor
from windexp.models.methods import BLEND, CHAMPION, REFERENCES, SELECTED
from windexp.operation.downscale import Downscaled
from windexp.operation.explain import Explanation
from windexp.operation.forecast import IssuedForecast
from windexp.operation.verify import Verification
from windexp.report import event_words, words
from windexp.report.words import titled
from windexp.samples.horizons import FEW_HORIZONS
from windexp.study.backtest import Backtest
from windexp.study.inspect import Inspection
from windexp.tracking.registry import Version
from windexp.verification.events import EventScore
from windexp.verification.lead_times import by_lead, with_lead
from windexp.verification.metrics import BacktestMetrics, Metrics, as_table

MAX_STATIONS_SHOWN = 3
MAX_STATIONS_SCORED = 10
MAX_SUSPICIONS_SHOWN = 40


def _show_pivot(title: str, table: pd.DataFrame) -> None:
    show_table(title, [table.index.name, *table.columns], table.fillna("").itertuples())


def _formatted(errors: pd.DataFrame) -> pd.DataFrame:
    return errors.map("{:.3f}".format, na_action="ignore")


def _show_files(files: Sequence[Path]) -> None:
    say(f"\nWrote to {files[0].parent}: {', '.join(file.name for file in files)}")


def show_selection(selection: Selection) -> None:
    record = selection.record
    if not record.unscored:
        _show_ranking(selection)
    outcome = "Registered" if selection.is_new else "Nothing has changed:"
    say(f"{outcome} {selection.version}, the {selection.alias} (selection {record.hash}).")


def _show_ranking(selection: Selection) -> None:
    record, ranking = selection.record, selection.ranking
    ranking["candidate"] += ranking.role.map({"control": " (control)"}).fillna("")
    scores = by_lead(ranking, ["candidate"], record.schedule.day_ahead)
    table = _formatted(words.ranked(scores, "candidate", "ahead", record.metric)) + "  "
    for row in with_lead(ranking, record.schedule.day_ahead)[ranking.selected].itertuples():
        table.loc[row.candidate, row.ahead] = table.loc[row.candidate, row.ahead][:-1] + "*"
    title = f"Validation {record.metric.upper()} in {record.unit}; * is selected"
    _show_pivot(titled(title, words.labels(record.simulated)), table.add_suffix("  "))
    if (ranking.selected & (ranking["rank"] > 1) & (ranking.family == BLEND)).any():
        say("A blend is selected unless another candidate beats it beyond the noise.")


def show_unscored(selection: Selection, files: Sequence[Path], arguments: Arguments) -> None:
    say(words.UNSCORED, style="bold")
    _show_files(files)
    if selection.alias == CHAMPION:
        say(f"Next: {arguments.next_command('forecast')}")
    else:
        say(f"Next, to put it live: {arguments.next_command('promote', f'version={selection.version.number}')}")


def _show_scores(metrics: Metrics | BacktestMetrics, units: str) -> None:
    scores, factor = metrics.by_lead(), unit_factor(units)
    table = _formatted(words.ranked(scores, "method", "ahead") * factor).add_prefix("MAE ")
    means = scores.groupby("method").mean(numeric_only=True)
    if "mae_percent" in means:
        table["% of capacity"] = means.mae_percent.map("{:.1f}".format)
    table["CRPS"] = (means.crps * factor).map("{:.3f}".format)
    table["80% band covers"] = means.coverage80.map("{:.1%}".format)
    _show_pivot(titled(f"{metrics.period.capitalize()} scores in {units}", words.labels_of(metrics)), table)
    if len(metrics.by_station) > 1:
        _show_stations(metrics, units)


def _show_stations(metrics: Metrics | BacktestMetrics, units: str) -> None:
    scores = as_table(metrics.by_station).set_index("station").head(MAX_STATIONS_SCORED)
    table = _formatted(scores[["mae"]] * unit_factor(units)).set_axis([f"MAE ({units})"], axis=1)
    if "mae_percent" in scores:
        table["% of capacity"] = scores.mae_percent.map("{:.1f}".format)
    table["gain over raw"] = scores.gain.map("{:.1%}".format, na_action="ignore")
    table["80% band covers"] = scores.coverage80.map("{:.1%}".format)
    which = (
        "Each station"
        if len(scores) == len(metrics.by_station)
        else f"{len(scores)} of {len(metrics.by_station)} stations"
    )
    _show_pivot(f"{which}, the worst first", table)


def _show_verdict(metrics: Metrics | BacktestMetrics, units: str) -> None:
    say(words.verdict(metrics, units), style="bold")
    for question, answers in words.answers_by_question(metrics).items():
        say("\n  ".join([question, *answers]))


def _show_events(scores: Sequence[EventScore]) -> None:
    for score in scores:
        say("\n  ".join([event_words.heading(score.rule), *event_words.sentences(score)]))


def show_result(result: Result, files: Sequence[Path], arguments: Arguments, has_live_data: bool) -> None:
    metrics, version = result.metrics, f"version={result.version.number}"
    if metrics.period == "test":
        _show_scores(metrics, result.units)
    _show_verdict(metrics, result.units)
    _show_events(metrics.events)
    for remark in result.remarks:
        say(remark)
    _show_files(files)
    if metrics.period == "validation":
        say(f"Next, when you have done exploring: {arguments.next_command('evaluate')}")
    over_champion = metrics.overall_gains().get(CHAMPION)
    if metrics.held_out_stations and metrics.units == WIND_SPEED.unit:
        say(f"For places without a station: {arguments.next_command('downscale', version, 'downscale.points=FILE')}")
    elif metrics.period == "validation":
        return
    elif result.is_champion:
        issued = result.predictions.issue_time.drop_duplicates().sort_values()
        replay = [] if has_live_data else [f"issue_time={issued.iloc[len(issued) // 2]:%Y-%m-%dT%H:%MZ}"]
        say(f"Next: {arguments.next_command('forecast', *replay)}")
    elif over_champion and over_champion.gain < 0:
        say("The champion did better, so leave it in place.")
    else:
        say(f"Next, to put it live: {arguments.next_command('promote', version)}")


def show_sites(results: Sequence[Result]) -> None:
    rows = []
    for metrics in (result.metrics for result in results):
        errors = " / ".join(metrics.by_lead().query(f"method == '{SELECTED}'").mae.map("{:.3f}".format))
        errors += f" {metrics.units}"
        gains = {against: f"{row.gain:.1%}" for against, row in metrics.overall_gains().items()}
        period = titled(metrics.period, words.labels_of(metrics))
        rows.append([metrics.model, period, metrics.version, errors, *(gains.get(method, "") for method in REFERENCES)])
    show_table("All sites", ["model", "period", "version", "MAE", "gain over raw", "over LightGBM"], rows, 2)


def show_backtest(backtest: Backtest, files: Sequence[Path]) -> None:
    metrics, units = backtest.metrics, backtest.metrics.threshold_units
    _show_scores(metrics, units)
    seasons = _formatted(words.ranked(backtest.by_season, "method", "season") * unit_factor(units))
    _show_pivot(titled(f"MAE by season in {units}", words.labels_of(metrics)), seasons)
    _show_verdict(metrics, units)
    if left_out := metrics.left_out.describe():
        say(left_out)
    _show_files(files)


def _forecast_title(version: Version, table: pd.DataFrame, units: str, unscored: bool = False) -> str:
    title = f"{words.issued(version, table)}, in {units}"
    return titled(title, words.labels(table.simulated.any(), unscored=unscored))


def _decimals(capacity: pd.Series) -> int:
    """Enough to show a hundredth of the smallest capacity."""
    return max(0, 2 - int(np.floor(np.log10(capacity.min()))))


def _percentages(probabilities: pd.Series) -> list[str]:
    return ["" if np.isnan(probability) else f"{probability:.0%}" for probability in probabilities]


def show_forecast(forecast: IssuedForecast, files: Sequence[Path]) -> None:
    table, target, units = forecast.with_total, main_target(forecast.predictions), forecast.presentation.units
    stations, is_long = (
        table.station.unique()[: MAX_STATIONS_SHOWN + (forecast.total is not None)],
        table.horizon[table.scored].nunique() > FEW_HORIZONS,
    )
    is_shown = table.scored & (table.horizon % 3 == 0) if is_long else table.scored | (table.horizon % 6 == 0)
    shown = table[is_shown & table.station.isin(stations)]

    def speeds(column: str) -> pd.Series:
        return (shown[column] * unit_factor(units)).map(f"{{:.{decimals}f}}".format)

    decimals = _decimals(table[CAPACITY]) if target is POWER else 1
    columns = {
        "station": shown.station,
        f"valid ({forecast.timezone})": shown.valid_time.dt.tz_convert(forecast.timezone).dt.strftime("%a %d %b %H:%M"),
        "ahead": "+" + shown.horizon.astype(str) + " h" + shown.scored.map({True: " *", False: "  "}),
        target.title.split()[-1].lower(): speeds(target.name),
        "80% band": speeds(target.quantile(10)) + " to " + speeds(target.quantile(90)),
    }
    if POWER.mean in shown:
        columns["mean power"] = shown[POWER.mean].map(f"{{:.{_decimals(table[CAPACITY])}f}}".format)
    if GUST.name in shown:
        columns["gust"] = speeds(GUST.name)
    if "wind_direction" in shown:
        columns["from"] = (shown.wind_direction.round() % 360).map("{:.0f}°".format)
    for name in shown.filter(like="probability_above_"):
        columns[f"> {name.rpartition('_')[2]}"] = _percentages(shown[name])
    for rule in forecast.outlook.rules:
        columns[f"{rule.name} starts"] = _percentages(shown[rule.column])
    title = _forecast_title(forecast.version, table, units, forecast.unscored)
    show_table(title, list(columns), zip(*columns.values(), strict=True), 2)
    verb = "asked for" if forecast.unscored else "scored"
    say(f"* marks the horizons that the study {verb}. The files hold every hour.")
    for line in forecast.event_lines:
        say(line)
    _show_files(files)


def show_downscaled(downscaled: Downscaled, files: Sequence[Path]) -> None:
    units = downscaled.presentation.units
    rows = [
        (f"+{horizon} h", f"{places:,.0f}", *(f"{speed * unit_factor(units):.1f}" for speed in speeds))
        for horizon, places, *speeds in downscaled.spread.itertuples()
    ]
    show_table(
        _forecast_title(downscaled.version, downscaled.predictions, units), ["ahead", *downscaled.spread.columns], rows
    )
    _show_files(files)


def show_explanation(explanation: Explanation, files: Sequence[Path]) -> None:
    record, units, factor = explanation.record, explanation.units, unit_factor(explanation.units)
    _show_pivot(explanation.title(units), (explanation.growth * factor).map("{:+z.3f}".format))
    if record.in_sample:
        say("The models were refitted on these samples, so an input that they have overfitted looks too useful.")
    forecast, decision = record.forecast, record.decisions[0]
    largest = sorted(decision.contributions.items(), key=lambda part: -abs(part[1]))[:3]
    say(
        f"At {forecast.station}, +{forecast.horizon} h from {forecast.issue_time}, {decision.method} goes "
        f"from a base of {decision.base * factor:.1f} to {decision.prediction * factor:.1f} {units}, most of all "
        f"by {', '.join(f'{group} ({value * factor:+z.1f})' for group, value in largest)}."
    )
    _show_files(files)


def show_fetched(tables: Tables, source: Source) -> None:
    observed = tables.observations.dropna(subset=main_target(tables.observations).name)
    forecasts = tables.forecasts.dropna(subset="wind_speed").rename(columns={"valid_time": "time"})
    asked = source.open_meteo.names if hasattr(source, "open_meteo") else sorted(forecasts.model.unique())
    # One span for all, so that a model that starts late or misses stations shows it.
    first, last = forecasts.time.min().floor("D"), min(forecasts.time.max(), source.now()).floor("D")
    station_days = len(tables.stations) * max((last - first).days + 1, 1)
    rows = []
    for name, table in [("observations", observed), *((model, forecasts[forecasts.model == model]) for model in asked)]:
        days = table[["station"]].assign(day=table.time.dt.floor("D")).drop_duplicates().day
        span = (f"{table.time.min():%Y-%m-%d}", f"{table.time.max():%Y-%m-%d %H:%M}") if len(table) else ("-", "-")
        rows.append((name, f"{len(table):,}", *span, f"{days.between(first, last).sum() / station_days:.0%}"))
    header = ["source", "rows", "from", "to (UTC)", "days covered"]
    show_table(f"The tables in {getattr(source, 'folder', 'the source')}", header, rows)
    say(" ".join(source.credits))


def show_inspection(inspection: Inspection, files: Sequence[Path]) -> None:
    labels, suspicions = words.labels(inspection.record.simulated), inspection.suspicions
    rows = [
        (source, shares[shares > 0].index.min(), shares[shares > 0].index.max(), (shares < 0.5).sum())
        for source, shares in inspection.by_month.iterrows()
    ]
    show_table(titled("Coverage by month", labels), ["source", "from", "to", "months under half"], rows)
    leads = inspection.by_lead.iloc[:, :10].map("{:.0%}".format).rename(columns="day {}".format)
    _show_pivot(titled("Coverage by lead", labels), leads)
    say(f"{counted(len(suspicions), 'suspicion')}." if len(suspicions) else "No suspicions.")
    for suspicion in suspicions.head(MAX_SUSPICIONS_SHOWN).itertuples():
        say(f"  {suspicion.kind}: {suspicion.subject} {suspicion.text}.")
    _show_files(files)


def show_verification(verification: Verification, files: Sequence[Path]) -> None:
    factor = unit_factor(verification.units)
    rows = [
        (
            row.version,
            row.ahead,
            row.targets,
            *(f"{error * factor:.3f}" for error in (row.mae, row.raw_mae, row.bias)),
            f"{row.coverage80:.0%}",
        )
        for row in verification.by_lead.itertuples()
    ]
    title = f"{verification.title}, in {verification.units}"
    header = ["version", "horizon", "targets", "MAE", "raw MAE", "bias", "80% band covers"]
    show_table(titled(title, words.labels(verification.champion.simulated)), header, rows)
    if not rows and verification.forecasts:
        say("So far only hours between the scored horizons have been observed. The chart shows those.")
    if left_out := verification.left_out.sentence():
        say(left_out)
    if verification.readiness:
        say(verification.readiness, style="bold")
    if recent := verification.recent:
        expected = "" if verification.champion.unscored else f" ({verification.expected_gain:.0%} expected)"
        say(
            f"In the last {counted(recent.days, 'day')} the gain over the raw forecast was {recent.skill.gain:.0%}"
            f"{expected}, and the 80% band covered {recent.coverage.gain:.0%}."
        )
    else:
        say("It takes a week of the champion's verified forecasts to tell a drop from noise.")
    _show_events(verification.events)
    _show_files(files)
