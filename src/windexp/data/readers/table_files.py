"""Finding a table's files, and reading each by its layout."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow

from windexp.data.omissions import Omission
from windexp.data.readers import previous_runs
from windexp.data.readers.delimited import column_name, read_delimited, read_text
from windexp.data.readers.layout import Layout
from windexp.data.tables import KEYS
from windexp.errors import WindexpError

SUFFIXES = (".parquet", ".csv", ".json")


def find_files(folder: Path, name: str, pattern: str | None = None) -> list[Path]:
    folder = folder.expanduser()
    if not folder.is_dir():
        raise WindexpError(f"{folder} is not a folder. Set site.path to the folder that holds the tables.")
    if pattern:
        path = folder / Path(pattern).expanduser()
        return [path] if path.is_file() else sorted(path.parent.glob(path.name))
    files = sorted(file for file in folder.iterdir() if file.stem.lower() == name and file.suffix.lower() in SUFFIXES)
    if len(files) > 1:
        raise WindexpError(f"{folder} has both {files[0].name} and {files[1].name}. Keep only one.")
    return files


def read_table(
    folder: Path, name: str, layout: Layout, height: float | None, omissions: list[Omission] | None = None
) -> pd.DataFrame:
    """Given `omissions` to count them in, a few bad rows and cells are left out. Otherwise they are refused."""
    if not (files := find_files(folder, name, layout.file)):
        wanted = layout.file or f"{name}.parquet or {name}.csv"
        raise WindexpError(f"{folder} has no {wanted}. Add it, or name your file with site.{name}.file.")
    parts = []
    for file in files:
        skipped: list[Omission] = []
        with naming(file):
            parts.append(_read_file(file, name, layout, height, None if omissions is None else skipped))
        if omissions is not None:
            omissions += [omission._replace(subject=file.name) for omission in skipped]
    table = pd.concat(parts, ignore_index=True)
    # Exports of adjoining periods often share their first and last rows.
    return table.drop_duplicates() if len(parts) > 1 else table


@contextmanager
def naming(file: Path) -> Iterator[None]:
    try:
        yield
    except WindexpError as error:
        raise WindexpError(f"{file}: {error}") from None


def _read_file(
    file: Path, name: str, layout: Layout, height: float | None, omissions: list[Omission] | None
) -> pd.DataFrame:
    if file.suffix.lower() == ".parquet":
        table = _read_parquet(file)
    else:
        text, expected = read_text(file), layout.header_names(name)
        if name == "forecasts" and (file.suffix.lower() == ".json" or previous_runs.is_export(text)):
            return previous_runs.read_export(text, layout, file.stem, height, omissions)
        mapping = "" if name == "stations" else f", or map your own names, as in site.{name}.columns.wind_speed=NAME"
        table = read_delimited(text, expected.__contains__, ", ".join(expected), mapping, omissions)
    table = layout.apply(name, table, omissions)
    return table.assign(model=layout.model) if layout.model and "model" in KEYS[name] else table


def _read_parquet(file: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(file)
    except (pyarrow.ArrowException, OSError) as error:
        raise WindexpError(f"not a readable Parquet file ({error}). Export it again.") from None
    return labelled(table)


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """With its index as columns, its column names as a file's would be read, and rows that messages can name."""
    table = table.reset_index(drop=not any(table.index.names) or table.index.name in table)
    table = table.astype({name: kind.categories.dtype for name, kind in table.dtypes.items() if kind == "category"})
    return table.rename(columns=lambda label: column_name(str(label))).set_axis(
        pd.RangeIndex(1, len(table) + 1, name="row")
    )
