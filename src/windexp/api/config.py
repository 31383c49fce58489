"""The typed form of the Hydra config. The command line and `Site.from_config` hand its parts to the steps."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from pydantic import Field

from windexp.api.composing import Options, config_errors
from windexp.api.project import check_filled_in
from windexp.data.files import Files
from windexp.errors import WindexpError, validated
from windexp.models.base import find_class
from windexp.protocol.site import DELAYS, SiteSettings
from windexp.protocol.splitting import SplitSettings
from windexp.samples.horizons import Horizons
from windexp.samples.schedule import Schedule
from windexp.selection.jobs import Job, ModelSpec
from windexp.settings import MAIN_STUDY, IssueSettings, Question, Settings

COMMON_SITE_KEYS = ("name", *DELAYS, "exclude", "accept", "live_observations", "power_unit", "power_curve", "events")


class Seed(Settings):
    value: int = Field(ge=0, lt=2**31)


class Config(Options):
    site: SiteSettings
    split: SplitSettings
    model: ModelSpec
    horizon: Horizons
    seed: Seed
    baselines: dict[str, ModelSpec]
    sweep: list[str] = Field(min_length=1)
    questions: list[Question]

    @classmethod
    def of(cls, composed: DictConfig, stated_keys: list[str]) -> Config:
        """`stated_keys` are those of the overrides."""
        with config_errors():
            check_filled_in(composed)
            job_keys = [str(key) for key in composed if key != "hydra"]
            values: Any = OmegaConf.to_container(
                OmegaConf.masked_copy(composed, job_keys), resolve=True, throw_on_missing=True
            )
        site_keys = [key.removeprefix("site.") for key in stated_keys if key.startswith("site.")]
        options = validated(Options, {key: values[key] for key in ("target", "issue")})
        states_issue = options.issue != IssueSettings() or any(key.startswith("issue.") for key in stated_keys)
        site = _site_settings(values["site"], site_keys).with_setup(
            options.target, options.issue if states_issue else None
        )
        if values["horizon"].get("day_ahead") and not values["horizon"].get("hours"):
            values["horizon"]["hours"] = Schedule(**dict(options.issue), day_ahead=True).day_ahead_horizons()
        return validated(cls, values | {"site": site})

    @property
    def job(self) -> Job:
        return Job(model=self.model.with_settings({}), horizon=self.horizon, seed=self.seed.value)

    def output_folder(self, site: str) -> Path:
        default = site if self.name == MAIN_STUDY else f"{site}-{self.name}"
        return (self.output or Path("outputs", default)).expanduser()


def _site_settings(section: dict[str, Any], stated_keys: list[str]) -> SiteSettings:
    if "_target_" not in section:
        raise WindexpError(
            "The site's file names no source. Start it with `defaults: [files, _self_]`, or set _target_."
        )
    of_source = {key: value for key, value in section.items() if key not in (*COMMON_SITE_KEYS, "_target_")}
    common = {key: section[key] for key in COMMON_SITE_KEYS if section.get(key) is not None}
    source = validated(find_class(section["_target_"]), of_source, "site")
    if "power_curve" in common and isinstance(source, Files) and (source.folder / str(common["power_curve"])).is_file():
        common["power_curve"] = source.folder / common["power_curve"]
    site = validated(SiteSettings, common | {"source": source, "stated_keys": stated_keys}, "site")
    site.name  # noqa: B018  (raises if the source gives none)
    return site
