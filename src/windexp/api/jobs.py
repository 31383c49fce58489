"""From overrides, names and model objects to the jobs of a sweep."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from omegaconf import OmegaConf

from windexp.api.composing import Overrides, config_errors, key_of
from windexp.api.config import Config
from windexp.errors import WindexpError, validated
from windexp.models.base import Forecaster
from windexp.selection.jobs import Job, ModelSpec
from windexp.tracking.sources import class_module

ModelChoice = str | Forecaster


def config_of(overrides: Overrides) -> Config:
    return Config.of(overrides.compose(), overrides.keys)


@cache
def default_config() -> Config:
    return config_of(Overrides())


def swept_jobs(overrides: Overrides) -> list[tuple[Job, Overrides]]:
    """Each job with the overrides that compose it. Every one is checked before the first one runs."""
    jobs = [(config_of(one).job, one) for one in overrides.expanded()]
    for job, _ in jobs:
        job.build()
    return jobs


def study_jobs(overrides: Overrides, sweep: Sequence[str]) -> list[tuple[Job, Overrides]]:
    """The jobs of the config's `sweep` lines, under the user's overrides. Choosing a model replaces those lines."""
    if "model" in overrides.keys:
        return swept_jobs(overrides)
    model_settings = [override for override in overrides.typed if key_of(override).startswith("model.")]
    common = [override for override in overrides.typed if override not in model_settings]
    jobs, applied = [], set()
    for line in sweep:
        from_line = [override for override in line.split() if key_of(override) not in overrides.keys]
        for one in overrides.only(from_line + common).expanded():
            # A model setting applies to each model of the sweep that has it.
            model = one.compose().model if model_settings else {}
            fitting = [override for override in model_settings if key_of(override).split(".")[1] in model]
            applied.update(fitting)
            jobs += swept_jobs(one.only([*one.typed, *fitting]))
    if unused := [override for override in model_settings if override not in applied]:
        raise WindexpError(f"No model of the sweep has the setting {key_of(unused[0])}. Correct its spelling.")
    return list({(job.config_key, job.seed): (job, one) for job, one in jobs}.values())


def model_spec(choice: ModelChoice, overrides: Overrides) -> ModelSpec:
    """Of a name in conf/model, or of an object. That takes the name of the option that is most like it."""
    if isinstance(choice, str):
        return _named_spec(choice, overrides.only([]))
    if not isinstance(choice, Forecaster):
        raise WindexpError(
            f"{choice!r} is no model. Give a name such as 'ridge', or an object such as windexp.models.Ridge()."
        )
    class_path, settings = f"{class_module(type(choice))}.{type(choice).__name__}", choice.settings()
    options = [spec for spec in _options(overrides.only([])) if spec.class_path == class_path]
    if not options:
        name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(choice).__name__).lower()
        return validated(ModelSpec, {"_target_": class_path, "name": name, **settings}, "model")
    closest = min(
        options,
        key=lambda spec: (
            sum(spec.settings.get(key) != value for key, value in settings.items()),
            spec.role == "control",
        ),
    )
    return closest.with_settings(settings)


def _named_spec(name: str, overrides: Overrides) -> ModelSpec:
    if name not in (known := overrides.options("model")):
        raise WindexpError(f"There is no model {name}. Choose from {', '.join(known)}.")
    return _option(name, overrides).with_settings({})


def _options(overrides: Overrides) -> list[ModelSpec]:
    return [_option(name, overrides) for name in overrides.options("model")]


def _option(name: str, overrides: Overrides) -> ModelSpec:
    """The model's file alone is composed, which is quicker than the whole config."""
    with config_errors():
        composed = Overrides((), overrides.config_dir, overrides.config_path, f"model/{name}").compose()
        section: Any = OmegaConf.to_container(composed.model, resolve=True, throw_on_missing=True)
    return validated(ModelSpec, section, "model")
