"""From overrides to a composed Hydra config. It imports nothing heavy, so that a mistyped key is answered at once."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from pydantic import Field
from yaml import YAMLError

from windexp import settings
from windexp.api.project import project_conf, project_of
from windexp.errors import WindexpError
from windexp.models.settings import BY_FAMILY
from windexp.settings import MAIN_STUDY, Name, Presentation, Text

PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it at the top.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"
# The values of these keys are the user's text, in which commas, quotes and `${` are not Hydra's syntax.
TEXT_KEY = re.compile(
    r"reason|reuse_reason|output|split\.seen_before|site\.(path|station|power_unit|power_curve|\w+\.columns\..+)|downscale\.points|explain\.station"
)
SWEPT_TEXT_KEYS = ("site.path", "site.station")
ADDABLE_KEYS = ("site.live_observations", "site.power_unit", "site.power_curve")  # for a site of any kind
DATE_LIST_KEYS = ("site.exclude", "site.accept")


class Options(Presentation):
    """The keys of the config that belong to no group."""

    name: Name = Field(MAIN_STUDY, description="Separates the studies of one site")
    target: settings.TargetName | None = Field(
        None, description="wind_speed or power; by default the champion's, or else what is observed"
    )
    issue: settings.IssueSettings = settings.IssueSettings()
    output: Path | None = Field(None, description="The folder for the files; by default outputs/<site>")
    rerun: bool = Field(False, description="Train again even where a finished run exists")
    evaluate: bool = Field(True, description="false stops a study after selection")
    reuse_reason: Text | None = Field(None, description="Why a test period that has been seen is used again")
    version: str | None = Field(None, description="A registered version's number or alias")
    issue_time: datetime | None = Field(None, description="As 2025-01-31T06:00Z; by default the present hour")
    scenarios: int = Field(0, ge=0, le=settings.MAX_SCENARIOS, description="How many to write to scenarios.csv")
    scenario_seed: int = Field(0, ge=0, description="Another one gives other scenarios")
    reason: Text | None = Field(None, description="Why the champion changes")
    allow_loss: bool = Field(False, description="Let the new champion lack a horizon, a target or a station")
    selection: settings.SelectionSettings = settings.SelectionSettings()
    calibration: settings.CalibrationSettings = settings.CalibrationSettings()
    tune: settings.TuneSettings = settings.TuneSettings()
    backtest: settings.BacktestSettings = settings.BacktestSettings()
    verify: settings.VerifySettings = settings.VerifySettings()
    explain: settings.ExplainSettings = settings.ExplainSettings()
    downscale: settings.DownscaleSettings = settings.DownscaleSettings()


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def group_of(override: str) -> str:
    return re.split(r"[./]", key_of(override))[0]


@dataclass(frozen=True)
class Overrides:
    """As the user typed them, with the folders that the configs come from."""

    typed: tuple[str, ...] = ()
    config_dir: Path | None = None  # searched after the main one
    config_path: Path = CONF
    config_name: str = "config"

    def only(self, typed: Sequence[str]) -> Overrides:
        return replace(self, typed=tuple(typed))

    @property
    def keys(self) -> list[str]:
        return [key_of(override) for override in self.typed]

    def for_hydra(self) -> list[str]:
        return [_in_hydras_grammar(override) for override in self.typed]

    def loader(self) -> ConfigLoaderImpl:
        """It leaves Hydra's global state alone, which a notebook may be using."""
        _register_defaults()
        search_path = create_config_search_path(f"file://{self.config_path}")
        project = project_conf()
        # The project's sites come first, unless its conf/ is also that of another Hydra app.
        if project and not (project / "config.yaml").exists():
            search_path.prepend("project", f"file://{project}")
            project = None
        for folder in dict.fromkeys((CONF, self.config_dir, project)):
            if folder and folder != self.config_path:
                search_path.prepend("windexp", f"file://{folder}", SearchPathQuery(provider="schema"))
        return ConfigLoaderImpl(search_path)

    def compose(self) -> DictConfig:
        """With Hydra's own node."""
        with config_errors():
            return self.loader().load_configuration(self.config_name, self.for_hydra(), RunMode.RUN)

    def options(self, group: str) -> list[str]:
        return self.loader().get_group_options(group)

    def expanded(self) -> list[Overrides]:
        """One for each job of the sweeps among the overrides, as Hydra's sweeper makes them."""
        with config_errors():
            parsed = OverridesParser.create(config_loader=self.loader()).parse_overrides(self.for_hydra())
            for typed, override in zip(self.typed, parsed, strict=True):
                if override.is_sweep_override() and not override.is_discrete_sweep():
                    raise WindexpError(f"{typed} has no end of values. List them, or use `windexp tune`.")
            sweeps = {override.get_key_element(): override for override in parsed if override.is_sweep_override()}
            (jobs,) = BasicSweeper.split_arguments(list(sweeps.values()), None)
        expanded = []
        for job in jobs:
            chosen = {key_of(value): value for value in job}
            pairs = zip(self.typed, parsed, strict=True)
            expanded.append(
                self.only([chosen[key_of(typed)] if one.is_sweep_override() else typed for typed, one in pairs])
            )
        return expanded


@cache
def _register_defaults() -> None:
    """The defaults that are stated in Python, for the YAML files to start from."""
    setbase("1.3")
    setup_globals()
    OmegaConf.register_new_resolver("project", project_of, replace=True)
    store = ConfigStore.instance()
    store.store("options", Options().model_dump(mode="json"), group="python", package="_global_")
    for family, family_settings in BY_FAMILY.items():
        store.store(family, family_settings().model_dump(mode="json"), group="python")


def quoted(text: str) -> str:
    return QuotedString(re.sub(r"(\\*)\$\{", r"\1\1\\${", text), Quote.double).with_quotes()


def _in_hydras_grammar(override: str) -> str:
    key, _, value = override.partition("=")
    if key_of(override) in DATE_LIST_KEYS and value:  # every site takes them, whether or not its file lists them
        return f"++{key_of(override)}={value if value.startswith('[') or value == 'null' else f'[{value}]'}"
    if key in ADDABLE_KEYS or f"{key}.".startswith("site.events."):
        key = f"++{key}"
        override = f"{key}={value}"
    if key_of(override) == "issue.times" and not value.startswith("["):
        return f"{key}=[{value}]"
    if not TEXT_KEY.fullmatch(key_of(override)) or value in ("null", "true", "false", ""):
        return override
    if re.fullmatch(r"'[^']*'|\"[^\"]*\"", value):
        value = value[1:-1]
    elif key_of(override) in SWEPT_TEXT_KEYS and "," in value and not Path(value).exists():
        return f"{key}={','.join(map(quoted, value.split(',')))}"
    return f"{key}={quoted(value)}"


@contextmanager
def config_errors() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise WindexpError(
            f"{error.full_key} has no value. Add {error.full_key}=... to the command, or set it in the config."
        ) from None
    except MissingConfigException as error:
        options = f" Choose from {', '.join(error.options)}, or add --config-dir." if error.options else ""
        raise WindexpError(f"There is no config {error.missing_cfg_file}.{options}") from None
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        if unknown := re.match(r"Could not override '([^']+)'", str(error)):
            raise WindexpError(
                f"{unknown[1]} is not a setting here. Correct its spelling: --help lists them."
            ) from None
        if number := re.match(r"Config group override must be a string", str(error)):
            raise WindexpError(
                f"{number[0]}. Write seed=s23 or seed.value=23, horizon=24h or 'horizon.hours=[24]'."
            ) from None
        if swept := re.match(r"Ambiguous value for argument '(.+)'", str(error)):
            raise WindexpError(
                f"{swept[1]} is a sweep, which this command does not take. Give one value, or a list in brackets."
            ) from None
        if isinstance(error, OverrideParseException):
            raise WindexpError(
                f"{error.override} cannot be read. Put quotes around each value that has spaces or brackets."
            ) from None
        raise WindexpError(" ".join(str(error).splitlines()[:2])) from None
