"""From the command line to composed configs, through Hydra."""

import argparse
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from windexp.errors import WindexpError, validated

if TYPE_CHECKING:
    from windexp.workflow.config import Config, Job

PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it at the top.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"
TEXT_KEYS = (
    "reason",
    "reuse_reason",
    "split.seen_before",
    "output",
    "site.path",
    "site.station",
    "downscale.points",
    "explain.station",
)
RULING_KEYS = ("site.exclude", "site.accept")
JOB_GROUPS = ("model", "horizon", "seed")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def group_of(override: str) -> str:
    return re.split(r"[./]", key_of(override))[0]


@dataclass(frozen=True)
class Arguments:
    typed: list[str]
    config_dir: Path | None
    multirun: bool = False
    show_config: bool = False
    help: bool = False

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Arguments":
        class Parser(argparse.ArgumentParser):
            def error(self, message: str) -> NoReturn:
                raise WindexpError(f"{message}. Settings are written as key=value: see --help.")

        parser = Parser(add_help=False, allow_abbrev=False)
        parser.add_argument("typed", nargs="*")
        parser.add_argument("-cd", "--config-dir", type=lambda path: Path(path).expanduser().resolve())
        parser.add_argument("-m", "--multirun", action="store_true")
        parser.add_argument("-c", "--cfg", dest="show_config", choices=["job"])
        parser.add_argument("-h", "--help", action="store_true")
        parsed = cls(**vars(parser.parse_intermixed_args(arguments)))
        if parsed.config_dir and not parsed.config_dir.is_dir():
            raise WindexpError(f"--config-dir {parsed.config_dir} is not a folder.")
        if loose := [word for word in parsed.typed if "=" not in word and not word.startswith("~")]:
            raise WindexpError(f"{loose[0]!r} is not of the form key=value. Quote a value that has spaces.")
        return parsed

    def with_overrides(self, typed: Sequence[str]) -> "Arguments":
        return replace(self, typed=list(typed))

    def overrides(self) -> list[str]:
        search = [f"hydra.searchpath=[{_quoted(f'file://{self.config_dir}')}]"] if self.config_dir else []
        return search + [_as_text(override) for override in self.typed]

    def compose(self) -> DictConfig:
        with config_errors(), initialize_config_dir(str(CONF), version_base="1.3"):
            return compose("config", self.overrides())

    def config(self) -> "Config":
        with config_errors():
            values: Any = OmegaConf.to_container(self.compose(), resolve=True, throw_on_missing=True)
        from windexp.workflow.config import Config

        values["site"]["typed"] = [
            key.removeprefix("site.") for key in map(key_of, self.typed) if key.startswith("site.")
        ]
        config = validated(Config, values)
        config.site.label  # noqa: B018  (checks the source's settings)
        config.split.dates()
        return config

    def expanded(self) -> list["Arguments"]:
        """One for each combination of the sweeps among the overrides."""
        choices = []
        with config_errors():
            for typed in self.typed:
                (parsed,) = OverridesParser.create().parse_overrides([_as_text(typed)])
                if not parsed.is_sweep_override():
                    choices.append([typed])
                elif parsed.is_discrete_sweep():
                    values = self._swept_values(parsed)
                    choices.append([f"{parsed.get_key_element()}={value}" for value in values])
                else:
                    raise WindexpError(f"{typed} has no end of values. List them, or use `windexp tune`.")
        return [self.with_overrides(combination) for combination in product(*choices)]

    def _swept_values(self, override: Override) -> Iterable[str]:
        if isinstance(pattern := override.value(), Glob):
            return pattern.filter(self.options(override.key_or_group))
        return override.sweep_string_iterator()

    def config_for_sweep(self) -> "Config":
        """The config that a sweep's jobs have in common."""
        swept = [o for o in self.typed if group_of(o) == "model" or (group_of(o) in JOB_GROUPS and self._is_sweep(o))]
        return self.with_overrides([o for o in self.typed if o not in swept]).config()

    def _is_sweep(self, override: str) -> bool:
        return self.with_overrides([override]).expanded()[0].typed != [override]

    def by_site(self) -> list["Arguments"]:
        """One for each combination of the sweeps over anything but a job's own settings."""
        own = [override for override in self.typed if group_of(override) in JOB_GROUPS]
        others = self.with_overrides([override for override in self.typed if override not in own])
        return [one.with_overrides(one.typed + own) for one in others.expanded()]

    def chosen_hours(self, config: "Config") -> list[int] | None:
        """The horizons, if the command line names any."""
        return config.horizon.hours if any(group_of(override) == "horizon" for override in self.typed) else None

    def options(self, group: str) -> list[str]:
        folders = [CONF, *filter(None, [self.config_dir])]
        return sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})

    def repeated(self, command: str, *more: str) -> str:
        """The command line of a next step on the same site, split and study."""
        kept = [
            o
            for o in self.typed
            if group_of(o) in ("site", "split", "name", "experiment", "output", "units", "thresholds")
        ]
        if command in ("forecast", "downscale", "promote", "verify") or "split" in map(key_of, more):
            kept = [o for o in kept if group_of(o) != "split"]
        folder = ["--config-dir", str(self.config_dir)] if self.config_dir else []
        return shlex.join(["windexp", command, *folder, *kept, *more])


def train_jobs(arguments: Arguments) -> list["Job"]:
    """Every job is checked before the first one runs."""
    jobs = [one.config().job for one in arguments.expanded()]
    for job in jobs:
        job.build()
    return jobs


def study_jobs(arguments: Arguments, config: "Config") -> list["Job"]:
    """The jobs of the config's `sweep`, under the user's overrides. Choosing a model replaces the sweep."""
    chosen = {key_of(override) for override in arguments.typed}
    tweaks = [] if "model" in chosen else [o for o in arguments.typed if key_of(o).startswith("model.")]
    common = [override for override in arguments.typed if override not in tweaks]
    jobs, applied = [], set()
    for line in [""] if "model" in chosen else config.sweep:
        own = [override for override in line.split() if key_of(override) not in chosen]
        for one in arguments.with_overrides(own + common).expanded():
            # A model setting applies to each model of the sweep that has it.
            fitting = [o for o in tweaks if key_of(o).split(".")[1] in one.compose().model]
            applied.update(fitting)
            jobs += train_jobs(one.with_overrides(one.typed + fitting))
    if unused := [override for override in tweaks if override not in applied]:
        raise WindexpError(f"No model of the sweep has the setting {key_of(unused[0])}. Correct its spelling.")
    return list({(job.config_key, job.seed): job for job in jobs}.values())


def _quoted(text: str) -> str:
    return QuotedString(re.sub(r"(\\*)\$\{", r"\1\1\\${", text), Quote.double).with_quotes()


def _as_text(override: str) -> str:
    """Keep commas, quotes and `${` in a reason or a path from being read as Hydra's syntax."""
    key, _, value = override.partition("=")
    if key_of(override) in RULING_KEYS and value:  # every site takes them, whether or not its file lists them
        listed = value if value.startswith("[") or value == "null" else f"[{value}]"
        return f"++{key_of(override)}={listed}"
    if (key_of(override) not in TEXT_KEYS and ".columns." not in key) or value in ("null", "true", "false", ""):
        return override
    if re.fullmatch(r"'[^']*'|\"[^\"]*\"", value):
        value = value[1:-1]
    elif key_of(override) in ("site.path", "site.station") and "," in value and not Path(value).exists():
        return f"{key}={','.join(map(_quoted, value.split(',')))}"
    return f"{key}={_quoted(value)}"


@contextmanager
def config_errors() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise WindexpError(f"{error.full_key} has no value. Add {error.full_key}=... to the command.") from None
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
