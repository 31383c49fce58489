"""A command's own settings, with their present values and their meaning."""

import json
from collections.abc import Iterator
from typing import Any

from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel

from windexp.api.composing import Options, Overrides
from windexp.cli.help import COMMANDS
from windexp.models.settings import BY_FAMILY

GROUP_SETTINGS = {
    "site": {
        "site.path": "The folder of the site's tables, with site=files",
        "site.name": "By default the folder's or the station's",
        "site.delay_hours": "From a run's start until you have it; by default the champion's, or else 24",
        "site.live_observations": "false where observations arrive too late for a forecast",
        "site.power_unit": "What reports call the unit of power and capacity, such as MW",
        "site.power_curve": "A turbine's table of wind_speed and power, which adds power to forecasts of wind",
        "site.events": "Windows and ramps to forecast and score, as {crane:{below:9,hours:6}}",
        "site.exclude": "Days whose observations are wrong, as [2025-01-10/2025-01-31]",
        "site.accept": "Days whose data is right although it looks wrong",
    },
    "split": {"split.new_snapshot": "Keep the dates, and pin the data as it is now"},
    "horizon": {"horizon.hours": "The hours ahead that are scored"},
    "seed": {"seed.value": "Any other seed"},
}


def command_help(name: str, overrides: Overrides) -> str:
    command, config = COMMANDS[name], overrides.compose()
    lines = [f"windexp {name} [key=value ...]", "", f"{command.summary}."]
    if not command.groups:
        return "\n".join(lines)
    lines += ["", "Groups, chosen as group=option:"]
    lines += [f"  {group}: {', '.join(overrides.options(group))}" for group in command.groups]
    meanings = {
        key: text for start in command.settings for key, text in _meanings(Options) if f"{key}.".startswith(f"{start}.")
    }
    for group in command.groups:
        meanings |= GROUP_SETTINGS.get(group, {})
    if "model" in command.groups and (name in ("train", "tune") or "model" in overrides.keys):
        known = {key: text for settings in BY_FAMILY.values() for key, text in _meanings(settings, "model.") if text}
        known |= dict(_meanings(BY_FAMILY.get(config.model.name, BY_FAMILY["ridge"]), "model."))
        meanings |= {key: text for key, text in known.items() if key.removeprefix("model.") in config.model}
    shown = {f"{key}={_value(config, key)}": text for key, text in meanings.items()}
    width = min(max(map(len, shown)), 34)
    lines += ["", "Settings:", *(f"  {setting:<{width}}  {text}" for setting, text in shown.items())]
    return "\n".join([*lines, "", "`--cfg job` prints the whole config, and `--hydra-help` lists Hydra's flags."])


def _meanings(settings: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, field in settings.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _meanings(type(field.default), f"{prefix}{name}.")
        elif field.description:
            yield prefix + name, field.description


def _value(config: DictConfig, key: str) -> str:
    value: Any = OmegaConf.select(config, key, throw_on_resolution_failure=False)
    plain = OmegaConf.to_container(value) if OmegaConf.is_config(value) else value
    return plain if isinstance(plain, str) else json.dumps(plain, separators=(",", ":"))
