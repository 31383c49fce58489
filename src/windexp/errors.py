"""The one error that users see without a traceback."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError


class WindexpError(Exception):
    """Bad input. The message names the cause and the fix."""


def validated[Settings: BaseModel](schema: type[Settings], values: Mapping[str, Any], section: str = "") -> Settings:
    """Build settings, naming each wrong key as the user would type it."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise settings_error(error, section) from None


def settings_error(error: ValidationError, section: str) -> WindexpError:
    faults = []
    for fault in error.errors():
        key = ".".join(str(part) for part in (section, *fault["loc"]) if part != "")
        if fault["type"] == "extra_forbidden":
            faults.append(f"{key} is not a setting: remove it or correct its spelling")
        elif fault["type"] == "value_error":
            faults.append(f"{key}: {fault['ctx']['error']}".removeprefix(": "))
        elif fault["type"] in ("list_type", "tuple_type"):
            faults.append(f"{key} is a list: put its values in brackets, as in '{key}=[{fault['input']}]'")
        else:
            faults.append(f"{key}: {fault['msg'].lower()}, not {fault['input']!r}")
    return WindexpError("; ".join(faults) + ".")


def check_format(found: object, current: int, what: str) -> int:
    """The version of a stored format, which may be any up to the current one."""
    if int(str(found)) > current:
        raise WindexpError(f"{what} was written by a later windexp. Upgrade to read it.")
    return int(str(found))


def check_writable(folder: Path, fix: str) -> None:
    """Before any work is done for a folder, which need not exist yet."""
    try:
        existing = next(entry for entry in (folder.absolute(), *folder.absolute().parents) if entry.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise WindexpError(f"Cannot write to {folder} ({error.strerror}). {fix}.") from None
