"""The folder that `fetch` fills: a site's three tables, and a note of what in them is final."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from windexp.data.tables import KEYS
from windexp.errors import WindexpError

FORMAT = 1
STATE = "fetched.json"


class Archive:
    def __init__(self, folder: Path, identity: dict[str, Any]) -> None:
        """`identity` holds the settings that may not change, as rows fetched under others would not fit."""
        self.folder, file = folder, folder / STATE
        if not file.exists() and (others := [name for name in KEYS if list(folder.glob(f"{name}.*"))]):
            raise WindexpError(
                f"{folder} holds a table of {others[0]} that windexp did not fetch. Set another site.path."
            )
        fresh: dict[str, Any] = {"format": FORMAT, "identity": identity, "marks": {}}
        self.state = json.loads(file.read_text(encoding="utf-8")) if file.exists() else fresh
        if self.state["format"] != FORMAT:
            raise WindexpError(f"{folder} was written by a later windexp. Upgrade to read it.")
        if changed := [key for key, value in identity.items() if self.state["identity"].get(key) != value]:
            raise WindexpError(
                f"{folder} was fetched with site.{changed[0]}={self.state['identity'].get(changed[0])}. "
                "Set that again, or set another site.path."
            )

    def table(self, name: str) -> pd.DataFrame | None:
        file = self.folder / f"{name}.parquet"
        return pd.read_parquet(file) if file.exists() else None

    def merge(self, name: str, rows: pd.DataFrame) -> None:
        """New values replace old ones, and a missing one replaces nothing."""
        if rows.empty:
            return
        self._save_state()
        table = pd.concat([self.table(name), rows], ignore_index=True).groupby(KEYS[name]).last().reset_index()
        self._replace(f"{name}.parquet", lambda file: table.to_parquet(file, index=False))

    def mark(self, key: str) -> Any:
        return self.state["marks"].get(key)

    def set_mark(self, key: str, value: object) -> None:
        """After the rows that it speaks of, so that a stop in between only repeats a download."""
        self.state["marks"][key] = value
        self._save_state()

    def _save_state(self) -> None:
        self._replace(STATE, lambda file: file.write_text(json.dumps(self.state, indent=2), encoding="utf-8"))

    def _replace(self, name: str, write: Callable[[Path], object]) -> None:
        partial = self.folder / f".{name}.partial"
        write(partial)
        partial.replace(self.folder / name)

    def pending(
        self, key: str, start: pd.Timestamp, end: pd.Timestamp, days: int
    ) -> list[tuple[pd.Timestamp, pd.Timestamp]]:
        """The days from start up to end that are not yet final, in pieces that each exclude their end."""
        done = self.mark(key)
        if done and pd.Timestamp(done[0]) <= start:
            start = max(start, pd.Timestamp(done[1]))
        starts = pd.date_range(start, end, freq=f"{days}D", inclusive="left") if start < end else []
        return [(first, min(first + pd.Timedelta(days=days), end)) for first in starts]

    def set_final(self, key: str, start: pd.Timestamp, until: pd.Timestamp) -> None:
        self.set_mark(key, [start.isoformat(), max(start, until).isoformat()])
