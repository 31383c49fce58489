"""The folder that `fetch` fills: a site's three tables, and a note of what in them is final."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from windexp.data.tables import KEYS
from windexp.errors import WindexpError, check_format

FORMAT = 2
PROMPT_RETRIES = 3  # so many fetches ask for a gap again, and from then on one fetch a day
STATE = "fetched.json"

Piece = tuple[pd.Timestamp, pd.Timestamp]  # whole days, without the last time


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
        if check_format(self.state["format"], FORMAT, str(folder)) == 1:
            # Format 1 kept values that Météo-France has since flagged, so its files are read once more.
            marks = {key: mark for key, mark in self.state["marks"].items() if not key.startswith("meteofrance/")}
            self.state |= {"format": FORMAT, "marks": marks}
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
        if len(rows):
            self._write(name, pd.concat([self.table(name), rows]).groupby(KEYS[name]).last().reset_index())

    def replace(
        self, name: str, rows: pd.DataFrame, outdated: Callable[[pd.DataFrame], pd.Series] | None = None
    ) -> None:
        """New rows replace old ones whole. The stored rows that `outdated` picks go too."""
        if len(rows):
            stored = self.table(name)
            kept = stored if stored is None or outdated is None else stored[~outdated(stored)]
            self._write(name, pd.concat([kept, rows]).drop_duplicates(KEYS[name], keep="last"))

    def _write(self, name: str, table: pd.DataFrame) -> None:
        self._save_state()
        # One order of rows and columns, whichever way they arrived.
        table = table.sort_values(KEYS[name])[[*KEYS[name], *table.columns.difference(KEYS[name])]]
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

    def pending(self, key: str, start: pd.Timestamp, end: pd.Timestamp, days: int, values: pd.Series) -> list[Piece]:
        """What to ask for between start and end: the days that are not yet final, and the gaps among those that are.

        `values` has the number of stored values at each time. Providers lose data and restore it, so a day with fewer
        values than usual is never final.
        """
        final_until = self.final_until(key, start)
        final_days = pd.date_range(start, final_until, freq="D", inclusive="left") if final_until > start else []
        by_day = values.groupby(values.index.floor("D")).sum() if len(values) else pd.Series(dtype=float)
        counts = by_day.reindex(final_days, fill_value=0)
        gaps = counts.index[(counts == 0) | (counts < by_day[by_day > 0].median())]
        pieces = _pieces(gaps, days) if len(gaps) and self._may_ask_for_gaps(key, len(gaps)) else []
        return pieces + _pieces(pd.date_range(final_until, end, freq="D")[:-1], days)

    def _may_ask_for_gaps(self, key: str, count: int) -> bool:
        today, asked = f"{pd.Timestamp.now('UTC'):%Y-%m-%d}", self.mark(f"{key}/gaps") or {}
        times = asked["times"] if asked.get("days") == count else 0
        self.set_mark(f"{key}/gaps", {"days": count, "times": times + 1, "on": today})
        return times < PROMPT_RETRIES or asked["on"] != today

    def final_until(self, key: str, start: pd.Timestamp) -> pd.Timestamp:
        done = self.mark(key)
        return max(start, pd.Timestamp(done[1])) if done and pd.Timestamp(done[0]) <= start else start

    def set_final(self, key: str, start: pd.Timestamp, until: pd.Timestamp) -> None:
        self.set_mark(key, [start.isoformat(), max(until, self.final_until(key, start)).isoformat()])


def _pieces(wanted: pd.DatetimeIndex, days: int) -> list[Piece]:
    """Spans of at most so many days that cover the wanted ones."""
    pieces = []
    while len(wanted):
        within = wanted[wanted < wanted[0] + pd.Timedelta(days=days)]
        pieces.append((within[0], within[-1] + pd.Timedelta(days=1)))
        wanted = wanted[len(within) :]
    return pieces
