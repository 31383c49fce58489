"""Writing results to a folder: all of their files, or none."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from windexp.data.targets import unit_factor
from windexp.errors import check_writable


def check_output(folder: Path) -> None:
    check_writable(folder, "Set output to a folder that you can write to")


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all are written."""
    check_output(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        yield Path(scratch)
        for file in Path(scratch).iterdir():
            file.replace(folder / file.name)


def write_files(folder: str | Path, contents: Mapping[str, str | bytes]) -> list[Path]:
    folder = Path(folder).expanduser()
    with staged(folder) as scratch:
        for name, content in contents.items():
            (scratch / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in contents]


def as_json(value: object) -> str:
    plain = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    return json.dumps(plain, indent=2, allow_nan=False) + "\n"


def write_json(file: Path, value: object) -> None:
    file.write_text(as_json(value), encoding="utf-8")


def as_utc_text(times: pd.Series) -> pd.Series:
    return _as_text(times, "{:%Y-%m-%dT%H:%M:%SZ}".format)


def _as_text(times: pd.Series, written: Callable[[pd.Timestamp], str]) -> pd.Series:
    """Scenarios repeat each time hundreds of times."""
    codes, distinct = times.factorize()
    return pd.Series(pd.Index([written(time) for time in distinct], dtype="str")[codes], times.index)


def in_units(predictions: pd.DataFrame, units: str, timezone: str = "UTC") -> pd.DataFrame:
    """A predictions table for people to read."""
    speeds = predictions.filter(regex="^wind_(speed|gust|east|north)") * unit_factor(units)
    times = {name: as_utc_text(predictions[name]) for name in ("issue_time", "valid_time")}
    if timezone != "UTC":  # with the offset, as an hour of the clock comes twice each autumn
        times["local_time"] = _as_text(predictions.valid_time.dt.tz_convert(timezone), pd.Timestamp.isoformat)
    return predictions.assign(**speeds, **times, units=units).round(6)


def as_csv(rows: pd.DataFrame) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    names = {
        name: rows[name].str.replace(r"^([=+@\t\r-])", r"'\1", regex=True)
        for name in rows.filter(regex="^(?!event_).*station$|^units$")
    }
    return rows.assign(**names).to_csv(index=False)
