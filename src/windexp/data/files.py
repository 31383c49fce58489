"""A site whose tables are files in one folder."""

from pathlib import Path
from typing import ClassVar

import pandas as pd
import pyarrow

from windexp.data.cells import DateOrder, parse_times
from windexp.data.delimited import column_name, read_delimited
from windexp.data.source import Source
from windexp.data.tables import KEYS, REQUIRED, TIME_COLUMNS, Tables
from windexp.errors import WindexpError


class Files(Source):
    locating_settings: ClassVar[set[str]] = {"path"}

    path: Path
    date_order: DateOrder | None = None

    def default_name(self) -> str:
        return self.path.expanduser().resolve().name

    def read(self) -> Tables:
        return Tables.checked(*(self._read_table(name) for name in KEYS))

    def _read_table(self, name: str) -> pd.DataFrame:
        file = self._find(name)
        try:
            table = _read_parquet(file) if file.suffix.lower() == ".parquet" else read_delimited(file, REQUIRED[name])
            for column in table.columns.intersection(KEYS[name]).intersection(TIME_COLUMNS):
                table[column] = parse_times(table[column], self.date_order)
        except WindexpError as error:
            raise WindexpError(f"{file}: {error}") from None
        return table

    def _find(self, name: str) -> Path:
        folder = self.path.expanduser()
        if not folder.is_dir():
            raise WindexpError(f"{folder} is not a folder. Set site.path to the folder that holds the three tables.")
        files = [file for file in folder.iterdir() if file.name.lower() in (f"{name}.parquet", f"{name}.csv")]
        if not files:
            raise WindexpError(f"{folder} has no {name}.parquet or {name}.csv. Add one.")
        if len(files) > 1:
            raise WindexpError(f"{folder} has both {files[0].name} and {files[1].name}. Keep only one.")
        return files[0]


def _read_parquet(file: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(file)
    except (pyarrow.ArrowException, OSError) as error:
        raise WindexpError(f"not a readable Parquet file ({error}). Export it again.") from None
    table = table.reset_index(drop=not any(table.index.names))
    return table.rename(columns=column_name).rename(index=lambda row: row + 1).rename_axis("row")
