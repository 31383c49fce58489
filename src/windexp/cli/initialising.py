"""`windexp init`: a new site's config file, with questions where there is a terminal."""

import logging
import shlex
import sys
from collections.abc import Sequence
from typing import Any

import yaml

from windexp.api.drafting import SiteDraft
from windexp.cli import terminal
from windexp.errors import WindexpError

log = logging.getLogger(__name__)

USAGE = "windexp init NAME observations=FILE forecasts=FILE [key=value ...]"
HELP = f"""\
{USAGE}

Shows what it takes each column for, and writes conf/site/NAME.yaml. Each FILE may be a quoted pattern.
It asks for what the files cannot say. Any setting of a site can be given instead, such as:
  delay_hours=6 observations.timezone=UTC+1 observations.stamps=start observations.units=km/h
  observations.columns.wind_speed=WS80 observations.format=ndbc latitude=52.3 longitude=4.8 height=80
  observations.columns.power=P_total capacity=48 power_unit=MW"""


def init(words: Sequence[str]) -> int:
    if "--help" in words or "-h" in words:
        terminal.say(HELP)
        return 0
    names = [word for word in words if "=" not in word]
    given = dict(word.split("=", 1) for word in words if "=" in word)
    if len(names) != 1 or not {"observations", "forecasts"} <= set(given):
        raise WindexpError(f"Write it as `{USAGE}`, with quotes around a pattern.")
    files = given.pop("observations"), given.pop("forecasts")
    draft = SiteDraft(names[0], *files, {key: _value(key, text) for key, text in given.items()})
    is_shown = _show_columns(draft)
    if sys.stdin.isatty() and draft.questions:
        while questions := draft.questions:
            _ask(draft, *next(iter(questions.items())))
        _show_columns(draft)
    elif not is_shown and not draft.questions:
        return 1
    terminal.say(f"\nWrote {draft.write()}.")
    if questions := draft.questions:
        terminal.say("\n  ".join(["Fill in each ??? there:", *(f"{key}: {text}" for key, text in questions.items())]))
    target = ["target=power"] if draft.has_power else []
    terminal.say(f"Next: {shlex.join(['windexp', 'study', f'site={draft.name}', *target, 'evaluate=false'])}")
    return 0


def _show_columns(draft: SiteDraft) -> bool:
    try:
        columns = draft.columns
    except WindexpError as error:
        log.log(logging.WARNING if draft.questions else logging.ERROR, error)
        return False
    title = "The files as they are read, in m/s and UTC" + (" if they need no setting" if draft.questions else "")
    terminal.show_table(title, list(columns), columns.itertuples(index=False), len(columns.columns))
    return True


def _ask(draft: SiteDraft, key: str, meaning: str) -> None:
    try:
        if text := terminal.ask(f"{key} ({meaning}): ").strip():
            draft.answer(key, _value(key, text))
    except EOFError:
        raise WindexpError(f"{key} has no answer, so nothing is written. Give it as {key}=... instead.") from None
    except WindexpError as error:
        terminal.say(str(error))


def _value(key: str, text: str) -> Any:
    """Names stay text. Lists and numbers are read as YAML."""
    if ".columns." in key or key.endswith(("station", "model", "file")):
        return text
    try:
        value = yaml.safe_load(text)
    except yaml.YAMLError:
        return text
    return value if isinstance(value, list | dict | int | float) else text
