"""What the steps of a study return."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from windexp.counts import counted
from windexp.protocol.records import SiteRecords
from windexp.report import words
from windexp.report.display import Displayed
from windexp.report.files import as_json, staged, write_files
from windexp.selection.record import SelectionRecord
from windexp.study.select import Selected
from windexp.study.train import Outcome
from windexp.tracking import formats
from windexp.tracking.registry import Version
from windexp.tracking.store import store_errors
from windexp.verification.events import events_table
from windexp.verification.lead_times import by_lead
from windexp.verification.metrics import Metrics, as_table


@dataclass(frozen=True, repr=False)
class Sweep(Displayed):
    """The outcome of each job of `Study.train`."""

    experiment: str
    outcomes: list[Outcome]

    @property
    def failed(self) -> list[str]:
        return [outcome.job.name for outcome in self.outcomes if outcome.run is None]

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each finished run, with its validation metrics."""
        rows = [
            {
                "name": outcome.job.name,
                "model": outcome.job.model.name,
                "seed": outcome.job.seed,
                "run_id": outcome.run.id,
            }
            | {key: value for key, value in sorted(outcome.run.metrics.items()) if key.startswith("val_")}
            for outcome in self.outcomes
            if outcome.run
        ]
        return pd.DataFrame(rows)

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        title = f"{len(self.runs)} of {counted(len(self.outcomes), 'run')} finished in {self.experiment}."
        failures = [outcome.summary for outcome in self.outcomes if outcome.run is None]
        return [title, *failures], self.runs.filter(["name", "val_mae", "val_crps", "val_coverage80"])


@dataclass(frozen=True, repr=False)
class Result(Displayed):
    """A registered version's scores on validation or on its test. Speeds are in m/s, and power is in your unit."""

    version: Version
    metrics: Metrics
    units: str  # of the verdict and the report
    is_champion: bool
    records: SiteRecords
    run_id: str

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each method and horizon."""
        return as_table(self.metrics.scores)

    @property
    def by_station(self) -> pd.DataFrame:
        """The selected model at each station, the worst first."""
        return as_table(self.metrics.by_station)

    @property
    def gains(self) -> pd.DataFrame:
        """The share of another method's score that each one removes, with its 95% interval."""
        return as_table(self.metrics.gains)

    @property
    def events(self) -> pd.DataFrame:
        """A row for each of the site's events. They are scored only on the test."""
        return events_table(self.metrics.events)

    @property
    def predictions(self) -> pd.DataFrame:
        """The selected model's predictions table. That of the test also has the observation and the raw forecast."""
        name = formats.PREDICTIONS if self.metrics.period == "test" else formats.VALIDATION_PREDICTIONS
        with store_errors(self.records.store.uri):
            return self.records.runs().read_table(self.run_id, name)

    @property
    def verdict(self) -> str:
        return words.verdict(self.metrics, self.units)

    @property
    def remarks(self) -> list[str]:
        """What has to be read beside the verdict."""
        metrics = self.metrics
        retrospective = f"Retrospective: {'; '.join(metrics.reasons)}." if metrics.retrospective else ""
        return [remark for remark in (metrics.left_out.describe(), retrospective, *metrics.notes) if remark]

    def write(self, folder: str | Path) -> list[Path]:
        """`report.html`, `metrics.json`, `selection.json` and the predictions, as they are in the run."""
        folder, is_test = Path(folder).expanduser(), self.metrics.period == "test"
        test_files = [formats.PREDICTIONS] if is_test else []
        names = [formats.SELECTION, formats.VALIDATION_PREDICTIONS, *test_files, formats.METRICS, formats.REPORT]
        with store_errors(self.records.store.uri), staged(folder) as scratch:
            for name in names:
                with self.records.store.download(self.run_id, name) as file:
                    shutil.copyfile(file, scratch / name)
        if not is_test:
            # Another selection's test predictions would pass for this one's. They remain in its evaluation run.
            (folder / formats.PREDICTIONS).unlink(missing_ok=True)
        return [folder / name for name in names]

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        errors = words.ranked(self.metrics.by_lead(), "method", "ahead").add_prefix("MAE ")
        return [self.verdict, *self.remarks], errors.rename_axis(columns=None)


@dataclass(frozen=True, repr=False)
class Selection(Displayed):
    """The choice on validation, and the version that it is registered as."""

    version: Version
    alias: str
    is_new: bool  # false if an earlier selection was the same
    record: SelectionRecord
    result: Result | None  # on validation or, once it has been evaluated, on the test; none if it is unscored

    @classmethod
    def of(cls, selected: Selected, result: Result | None) -> Selection:
        return cls(selected.version, selected.alias, selected.is_new, selected.record, result)

    @property
    def ranking(self) -> pd.DataFrame:
        """A row for each candidate and horizon, best first."""
        return as_table(self.record.ranking)

    def write(self, folder: str | Path) -> list[Path]:
        """The files of `result`. An unscored version has only `selection.json`."""
        return (
            self.result.write(folder) if self.result else write_files(folder, {formats.SELECTION: as_json(self.record)})
        )

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        title = f"{self.version}, the {self.alias}: {words.winners(self.record)}"
        title = words.titled(title, words.labels(self.record.simulated))
        if self.record.unscored:
            return [title, words.UNSCORED], pd.DataFrame()
        scores = words.ranked(
            by_lead(self.ranking, ["candidate"], self.record.schedule.day_ahead),
            "candidate",
            "ahead",
            self.record.metric,
        )
        return [title], scores.add_prefix(f"validation {self.record.metric.upper()} ").rename_axis(columns=None)
