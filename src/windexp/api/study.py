"""A study: train a sweep, select on validation, evaluate once."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from windexp.api.arguments import as_list, whole_numbers
from windexp.api.composing import Options
from windexp.api.config import Config
from windexp.api.jobs import ModelChoice, default_config, model_spec, study_jobs
from windexp.api.results import Result, Selection, Sweep
from windexp.api.site import Site
from windexp.errors import WindexpError, validated
from windexp.models.base import Forecaster
from windexp.models.methods import CHAMPION
from windexp.operation.events import event_rules
from windexp.protocol.records import SiteRecords
from windexp.protocol.splitting import SplitSettings
from windexp.samples.horizons import Horizons
from windexp.samples.schedule import Schedule
from windexp.samples.split import MIN_DAYS
from windexp.selection.jobs import Job, ModelSpec, scored_hours, with_distinct_names
from windexp.settings import (
    MAIN_STUDY,
    BacktestSettings,
    IssueSettings,
    Presentation,
    Question,
    TargetName,
    TuneSettings,
    Units,
)
from windexp.study import evaluate, select
from windexp.study.backtest import Backtest, backtest
from windexp.study.event_scores import SiteEvents
from windexp.study.preparation import StudyData, resume_study, start_study
from windexp.study.publishing import publish
from windexp.study.train import Outcome, try_to_train
from windexp.study.workers import Worker
from windexp.tracking.registry import Version
from windexp.tracking.store import store_errors

log = logging.getLogger(__name__)

Models = Sequence[ModelChoice | ModelSpec | Job] | ModelChoice | None
Launcher = Callable[[Worker, Sequence[Job]], Sequence[Outcome]]


class Study:
    """Trains models for a site, registers the best on validation, and scores that on the test period once.

    It shares its runs, its registry and its record of opened tests with the commands.

    Parameters
    ----------
    site
        The data.
    horizons
        The hours ahead that are scored. By default 24, 48 and 72, and `select` ranks all that were trained.
        ``"day_ahead"`` is every hour of the next local day.
    target
        ``"wind_speed"`` or ``"power"``. By default the champion's, or else what is observed.
    issue
        When forecasts are issued, as ``{"times": ["10:00"], "timezone": "Europe/Berlin"}``. By default every hour.
    name
        Separates the studies of one site.
    split
        ``"auto"``, ``"next"`` or ``"stations"``; or the settings of ``split`` as a mapping, such as the four dates
        ``validation_start``, ``calibration_start``, ``test_start`` and ``test_end``.
    train_on
        ``"hourly"`` for every hour up to the last horizon, ``"scored"``, or a list of hours.
    baselines
        Models that `select` trains if the sweep lacks them. By default five simple ones and LightGBM.
    selection, calibration
        Their settings as mappings, such as ``{"metric": "crps"}`` and ``{"window_days": 30}``.
    units, thresholds
        The unit of the report, and the speeds in that unit whose probability of being exceeded is scored.
    reuse_reason
        Why a test period that has been seen is used again. The result is then labelled retrospective.

    Examples
    --------
    >>> study = windexp.Study(site, horizons=[24], baselines=["raw"])
    >>> len(study.train(["ridge"]).runs)
    1
    >>> study.select().record.winners
    {24: 'ridge'}
    """

    def __init__(
        self,
        site: Site,
        horizons: Sequence[int] | Literal["day_ahead"] | None = None,
        *,
        target: TargetName | None = None,
        issue: Mapping[str, Any] | None = None,
        name: str = MAIN_STUDY,
        split: str | Mapping[str, Any] | SplitSettings = "auto",
        train_on: Literal["hourly", "scored"] | Sequence[int] | None = None,
        baselines: Sequence[ModelChoice | ModelSpec] | None = None,
        selection: Mapping[str, Any] | None = None,
        calibration: Mapping[str, Any] | None = None,
        questions: Sequence[Question] | None = None,
        units: Units = "m/s",
        thresholds: Sequence[float] = (),
        reuse_reason: str | None = None,
    ) -> None:
        if not isinstance(site, Site):
            raise WindexpError(f"A study needs a windexp.Site, not a {type(site).__name__}.")
        sections = {"selection": selection or {}, "calibration": calibration or {}, "issue": issue or {}}
        scalars = {
            "name": name,
            "target": target,
            "units": units,
            "thresholds": thresholds,
            "reuse_reason": reuse_reason,
        }
        options = validated(Options, scalars | sections)
        self.site, self.name, self.reuse_reason = site, options.name, options.reuse_reason
        self._settings = site.settings.with_setup(options.target, None if issue is None else options.issue)
        self.horizons = _horizons(horizons, train_on or default_config().horizon.train, self._settings.issue)
        self.split = SplitSettings.of(split)
        self.presentation = Presentation(units=options.units, thresholds=options.thresholds)
        specs = default_config().baselines.values() if baselines is None else as_list(baselines)
        self.plan = select.SelectionPlan(
            [Job(model=self._spec(spec), horizon=self.horizons, seed=self._default_seed()) for spec in specs],
            options.selection,
            options.calibration,
            default_config().questions if questions is None else questions,
        )
        self._selects_all_horizons = horizons is None
        self._data: StudyData | None = None  # once `train` has read it

    @classmethod
    def of(cls, site: Site, config: Config, selects_all_horizons: bool) -> Study:
        """From a composed config."""
        study = cls(
            site,
            "day_ahead" if config.horizon.day_ahead else config.horizon.hours,
            name=config.name,
            split=config.split,
            train_on=config.horizon.train,
            baselines=[],
            selection=dict(config.selection),
            calibration=dict(config.calibration),
            questions=config.questions,
            units=config.units,
            thresholds=config.thresholds,
            reuse_reason=config.reuse_reason,
        )
        baselines = [
            Job(model=spec.with_settings({}), horizon=config.horizon, seed=config.seed.value)
            for spec in config.baselines.values()
        ]
        study.plan = replace(study.plan, baselines=baselines)
        study._selects_all_horizons = selects_all_horizons
        return study

    def __repr__(self) -> str:
        return f"Study({self.site!r}, horizons={self.horizons.hours}, name={self.name!r})"

    def train(
        self,
        models: Models = None,
        seeds: Sequence[int] | None = None,
        rerun: bool = False,
        launcher: Launcher | None = None,
    ) -> Sweep:
        """Train each model with each seed, as an MLflow run. A job that fails does not stop the others.

        Parameters
        ----------
        models
            Names from ``conf/model``, or objects from `windexp.models`. By default ridge, lightgbm and mlp.
        seeds
            By default 11. A model's seeds are ranked as their ensemble.
        rerun
            Train even where a run with the same settings, code and data has finished.
        launcher
            Runs the jobs elsewhere: a function of a picklable worker and the jobs, which returns
            ``[worker.train(job) for job in jobs]``.

        Examples
        --------
        >>> study.train([windexp.models.LightGBM(leaves=n, max_trees=10) for n in (4, 8)]).runs.name.tolist()
        ['lightgbm-24h-s11-leaves=4', 'lightgbm-24h-s11-leaves=8']
        """
        jobs = self._jobs(models, seeds)
        with store_errors(self.site.store):
            if (data := self._start(jobs)).dataset.is_short:
                log.warning(f"With under {MIN_DAYS} days nothing is trained. `select` registers an unscored model.")
                return Sweep(data.runs.experiment, [])
            return self._train(data, jobs, rerun, launcher)

    def select(self) -> Selection:
        """Rank the finished runs on validation, then refit, calibrate and register the winner.

        The site's first version becomes its champion, and a later one the challenger.

        Examples
        --------
        >>> study.select().ranking.query("selected").candidate.tolist()
        ['ridge']
        """
        with store_errors(self.site.store):
            site = self._settings
            if self.horizons.day_ahead and site.issue.times:
                site = site.model_copy(update={"day_ahead": True})
            data = self._data or resume_study(self.name, site, self.site.store, self.split)
            if data.dataset.is_short:
                hours = data.short_horizons() if self._selects_all_horizons or self.horizons.day_ahead else []
                return Selection.of(select.select_unscored(data, self.plan, hours or self.horizons.hours), None)
            selected = select.select(data, self.plan, None if self._selects_all_horizons else self.horizons.hours)
            evaluation_run = data.records.evaluation_run(selected.version)
            return Selection.of(selected, self._result(data.records, selected.version, evaluation_run))

    def evaluate(self, version: int | str | None = None, reuse_reason: str | None = None) -> Result:
        """Score a selection on the test period. That spends the test: asking again gives the stored result.

        Parameters
        ----------
        version
            A number or an alias. By default the study's newest selection.
        reuse_reason
            As for `Study`.

        Examples
        --------
        >>> study.evaluate().scores.method.tolist()
        ['blend', 'raw', 'ridge', 'selected']
        """
        with store_errors(self.site.store):
            site, records = self.site.recognised(None if version is None else str(version))
            chosen = (
                evaluate.newest_selection(records, self.name) if version is None else records.registry.get(str(version))
            )
            self._events(records, chosen)  # an impossible one is refused while the test is still closed
            run_id = evaluate.evaluate(site, records, chosen, self.split, reuse_reason or self.reuse_reason)
            return self._result(records, chosen, run_id)

    def run(
        self,
        models: Models = None,
        seeds: Sequence[int] | None = None,
        open_test: bool = True,
        rerun: bool = False,
        launcher: Launcher | None = None,
    ) -> tuple[Sweep, Selection]:
        """`train`, `select` and `evaluate` in one, as ``windexp study``. If a job fails, the test stays closed.

        Parameters
        ----------
        models, seeds, rerun, launcher
            As for `train`.
        open_test
            False stops after the selection.

        Examples
        --------
        >>> sweep, selection = study.run(["ridge"], open_test=False)
        >>> selection.result.metrics.period
        'validation'
        """
        jobs = self._jobs(models, seeds)
        with store_errors(self.site.store):
            data = self._start(jobs)
            self._check_events(data, jobs)
            if data.dataset.is_short:
                selected = select.select_unscored(data, self.plan, scored_hours(jobs))
                return Sweep(data.runs.experiment, []), Selection.of(selected, None)
            if open_test:
                evaluate.check_before_training(data)
            sweep = self._train(data, jobs, rerun, launcher)
            if sweep.failed and open_test:
                log.warning(
                    "A job failed, so the test stays closed. Mend it and repeat the study, or evaluate without it."
                )
            selected, run_id = select.select(data, self.plan, scored_hours(jobs)), None
            if open_test and not sweep.failed:
                run_id = evaluate.evaluate(
                    data.site, data.records, selected.version, self.split, self.reuse_reason, data
                )
            return sweep, Selection.of(selected, self._result(data.records, selected.version, run_id))

    def tune(
        self, model: ModelChoice | Job, space: Mapping[str, Mapping[str, Any]] | None = None, **budget: float | None
    ) -> Sweep:
        """Search a model's settings on validation, and train the best as an ordinary run.

        Parameters
        ----------
        model
            A name or an object, whose settings are the first trial.
        space
            By setting, ``{"low": ..., "high": ..., "log": ...}`` or ``{"choices": [...]}``. By default its family's.
        **budget
            ``trials`` in all, counting those of earlier calls, and ``minutes`` for this call.

        Examples
        --------
        >>> len(study.tune("ridge", {"first_guess": {"choices": ["raw", "scaled"]}}, trials=2).runs)
        1
        """
        from windexp.study import tune

        (job,), settings = self._jobs([model], None), validated(TuneSettings, budget, "tune")
        if space is not None:
            job = job.model_copy(
                update={"model": validated(ModelSpec, job.model.model_dump() | {"space": space}, "model")}
            )
        tune.check_space(job.model)
        with store_errors(self.site.store):
            data = _long_enough(self._start([job]))
            return Sweep(data.runs.experiment, [tune.tune(data, job, settings, self.plan.selection.metric).report()])

    def backtest(self, models: Models = None, seeds: Sequence[int] | None = None, folds: int | None = None) -> Backtest:
        """Repeat the whole study from earlier origins, before the test period. It registers nothing.

        Parameters
        ----------
        models, seeds
            As for `train`.
        folds
            How many origins. By default 3.

        Examples
        --------
        >>> study.backtest(["ridge"], folds=1).scores.method.tolist()
        ['blend', 'raw', 'ridge', 'selected']
        """
        jobs, settings = (
            self._jobs(models, seeds),
            validated(BacktestSettings, {} if folds is None else {"folds": folds}, "backtest"),
        )
        if self.split.kind == "stations":
            raise WindexpError("A split by station is cross-validated already. Use `windexp study evaluate=false`.")
        with store_errors(self.site.store):
            return backtest(_long_enough(self._start(jobs)), jobs, self.plan, settings.folds, self.presentation)

    def _start(self, jobs: Sequence[Job]) -> StudyData:
        self._data = None  # it is large, and two need not be in memory at once
        if len(kinds := {job.horizon.day_ahead for job in jobs}) > 1:
            raise WindexpError("horizon=day_ahead cannot share a sweep with other horizons. Give it a name of its own.")
        site = self._settings.model_copy(update={"day_ahead": kinds.pop()})
        if site.day_ahead and not site.issue.times:
            raise WindexpError(
                "horizon=day_ahead needs the time of issue. Add 'issue.times=[\"10:00\"]' and issue.timezone."
            )
        self._data = start_study(self.name, site, self.site.store, self.split, scored_hours(jobs), self.reuse_reason)
        return self._data

    def _train(self, data: StudyData, jobs: Sequence[Job], rerun: bool, launcher: Launcher | None) -> Sweep:
        outcomes = (
            launcher(Worker.of(data, rerun), jobs) if launcher else (try_to_train(data, job, rerun) for job in jobs)
        )
        return Sweep(data.runs.experiment, [outcome.report() for outcome in outcomes])

    def _check_events(self, data: StudyData, jobs: Sequence[Job]) -> None:
        """Spare the training, and the test, where an event is impossible."""
        if (site := data.site).events:
            targets, stations = data.dataset.targets, data.dataset.asof.stations
            curve, last = site.turbine_curve(), max(scored_hours(jobs))
            event_rules(site.events, self.presentation.units, site.power_unit, targets, stations, curve, last)

    def _events(self, records: SiteRecords, version: Version) -> SiteEvents:
        return SiteEvents.of(self._settings, records, version, self.presentation.units)

    def _result(self, records: SiteRecords, version: Version, evaluation_run: str | None) -> Result:
        presentation = records.selection(version).presented(self.presentation)
        events = self._events(records, version) if evaluation_run else SiteEvents()
        metrics = publish(records, version, evaluation_run, presentation, events)
        is_champion = records.registry.aliases().get(CHAMPION) == version.number
        return Result(version, metrics, presentation.units, is_champion, records, evaluation_run or version.run_id)

    def _jobs(self, models: Models, seeds: Sequence[int] | None) -> list[Job]:
        """Each is checked before the first one runs."""
        if models is None:
            models = [job.model for job, _ in study_jobs(self.site.overrides, default_config().sweep)]
        jobs = []
        for model in as_list(models):
            if isinstance(model, Job):
                jobs.append(model)
                continue
            given_seed = [model.seed] if isinstance(model, Forecaster) and "seed" in model.model_fields_set else None
            spec = self._spec(model)
            for seed in whole_numbers("seeds", seeds) or given_seed or [self._default_seed()]:
                jobs.append(validated(Job, {"model": spec, "horizon": self.horizons, "seed": seed}))
        if not jobs:
            raise WindexpError("There is no model to train. Name one, or leave the argument out for the default sweep.")
        for job in jobs:
            job.build()
        return with_distinct_names(jobs)

    def _spec(self, model: ModelChoice | ModelSpec) -> ModelSpec:
        return model.with_settings({}) if isinstance(model, ModelSpec) else model_spec(model, self.site.overrides)

    @staticmethod
    def _default_seed() -> int:
        return default_config().seed.value


def _horizons(horizons: Sequence[int] | str | None, train_on: object, issue: IssueSettings) -> Horizons:
    if day_ahead := isinstance(horizons, str) and horizons == "day_ahead":
        hours = Schedule(**dict(issue), day_ahead=True).day_ahead_horizons()
    else:
        hours = default_config().horizon.hours if horizons is None else whole_numbers("horizons", horizons)
    return validated(Horizons, {"hours": hours, "train": train_on, "day_ahead": day_ahead}, "horizon")


def _long_enough(data: StudyData) -> StudyData:
    if data.dataset.is_short:
        raise WindexpError(
            f"This needs {MIN_DAYS} days with observations and forecasts. Until then, `windexp study` registers an "
            "unscored model."
        )
    return data
