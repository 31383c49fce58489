"""Search a model's space with Optuna, on validation only.

The search is rebuilt from its trials' MLflow runs before each new trial. So it resumes after any stop, and workers
that reach the same store share it.
"""

import json
import logging
import time
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from windexp.counts import counted
from windexp.errors import WindexpError
from windexp.models.base import CurvePoint
from windexp.selection.jobs import Job, ModelSpec, SearchRange, digest
from windexp.settings import Metric, TuneSettings
from windexp.study.preparation import StudyData
from windexp.study.train import Outcome, job_tags, run_job, train
from windexp.tracking.runs import StoredRun

log = logging.getLogger(__name__)

RANDOM_TRIALS = 6
UNPRUNED_TRIALS = 3
UNPRUNED_STEPS = 3


def check_space(model: ModelSpec) -> None:
    if not model.space:
        raise WindexpError(f"{model.name} declares no space to search. Add `space:` to its YAML file.")
    if unknown := sorted(set(model.space) - set(model.forecaster_class.model_fields)):
        raise WindexpError(f"model.space names {unknown[0]}, which is not a setting of {model.name}. Remove it.")


class Search:
    def __init__(self, study: StudyData, job: Job, metric: Metric) -> None:
        self.study, self.job, self.runs = study, job, study.runs
        self.metric = f"val_{metric}"
        self.distributions = {name: _distribution(option) for name, option in job.model.space.items()}
        self.key = digest([job_tags(study, job) | {"seed": None}, self.metric, self.distributions])

    def ended_trials(self) -> list[StoredRun]:
        return [run for run in self.runs.find(kind="trial", search=self.key) if "outcome" in run.tags]

    def run_trial(self) -> None:
        number = len(self.runs.find(kind="trial", search=self.key))
        history = optuna.create_study(
            sampler=optuna.samplers.TPESampler(
                seed=(self.job.seed + 1000 * number) % 2**32, n_startup_trials=RANDOM_TRIALS
            ),
            pruner=optuna.pruners.MedianPruner(UNPRUNED_TRIALS, UNPRUNED_STEPS),
        )
        ended = self.ended_trials()
        history.add_trials([self._remembered(run) for run in ended])
        # The first trial is the model as it stands, so that tuning never returns something worse.
        trial = history.ask(self.distributions if ended else {})
        parts: list[str] = []
        curve: dict[int, float] = {}

        def watch(point: CurvePoint) -> None:
            parts.append(point.part)
            if point.part == parts[0]:
                curve[point.step] = point.validation_loss
                trial.report(point.validation_loss, point.step)
                if trial.should_prune():
                    raise optuna.TrialPruned(f"pruned at step {point.step}")

        name = f"{self.job.name}-trial{number}"
        tags = {"kind": "trial", "search": self.key, "trial": name, "point": json.dumps(trial.params)}
        try:
            run = run_job(self.study, self.job_at(trial.params), name, tags, watch)
            state, outcome = TrialState.COMPLETE, f"{self.metric} {run.metrics[self.metric]:.4f}"
        except (optuna.TrialPruned, WindexpError) as error:
            run = self.runs.find(search=self.key, trial=name)[-1]
            state, outcome = TrialState.FAIL if isinstance(error, WindexpError) else TrialState.PRUNED, str(error)
        self.runs.tag(run.id, curve=json.dumps([(s, round(v, 5)) for s, v in curve.items()][:300]), outcome=state.name)
        log.info(f"{name}: {outcome}")

    def _remembered(self, run: StoredRun) -> FrozenTrial:
        point = json.loads(run.tags["point"])
        return optuna.trial.create_trial(
            state=TrialState[run.tags["outcome"]],
            params=point,
            distributions={name: self.distributions[name] for name in point},
            value=run.metrics.get(self.metric),
            intermediate_values=dict(json.loads(run.tags["curve"])),
        )

    def settings_at(self, point: dict[str, Any]) -> dict[str, Any]:
        settings = {name: float(f"{value:.3g}") if isinstance(value, float) else value for name, value in point.items()}
        return {name: json.loads(value) if isinstance(value, str) else value for name, value in settings.items()}

    def job_at(self, point: dict[str, Any]) -> Job:
        model = self.job.model.with_settings(self.settings_at(point))
        return self.job.model_copy(update={"model": model})


def tune(study: StudyData, job: Job, budget: TuneSettings, metric: Metric) -> Outcome:
    """Trials until the budget is spent, counting earlier ones. The best is then trained as an ordinary candidate."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    search = Search(study, job, metric)
    deadline = time.monotonic() + 60 * (budget.minutes or float("inf"))
    if ended := search.ended_trials():
        log.info(f"Resuming after {counted(len(ended), 'trial')}.")
    while len(ended) < budget.trials and time.monotonic() < deadline:
        search.run_trial()
        ended = search.ended_trials()
    if not (finished := [run for run in ended if run.finished]):
        raise WindexpError("No trial finished. Narrow model.space, or raise the budget.")
    best = min(finished, key=lambda run: run.metrics[search.metric])
    point = json.loads(best.tags["point"])
    overrides = " ".join(f"model.{k}={str(v).replace(' ', '')}" for k, v in search.settings_at(point).items())
    log.info(f"The best of {counted(len(ended), 'trial')} is {best.name}: {overrides or 'the settings as they stand'}")
    return train(study, search.job_at(point))


def _distribution(option: SearchRange) -> BaseDistribution:
    if option.choices:
        return CategoricalDistribution([json.dumps(choice) for choice in option.choices])
    assert option.low is not None and option.high is not None
    if isinstance(option.low, int) and isinstance(option.high, int):
        return IntDistribution(option.low, option.high, log=option.log)
    return FloatDistribution(option.low, option.high, log=option.log)
