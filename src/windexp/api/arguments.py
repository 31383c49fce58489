"""Arguments as people give them in a notebook."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from windexp.errors import settings_error


def as_list(values: Any) -> list[Any]:
    """One value stands for a list of one."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str | BaseModel) else [values]


def whole_numbers(name: str, values: Any) -> list[int]:
    """From a number, a list or an array, without repeats. None gives none."""
    try:
        return list(dict.fromkeys(TypeAdapter(list[int]).validate_python([] if values is None else as_list(values))))
    except ValidationError as error:
        raise settings_error(error, name) from None
