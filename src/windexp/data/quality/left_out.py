"""What the quality step left out of a period, counted and in sentences."""

from collections import Counter
from collections.abc import Collection, Iterator

import pandas as pd
from pydantic import BaseModel

from windexp.counts import counted
from windexp.data.hours import hour_of
from windexp.data.quality.assessment import Quality
from windexp.data.quality.faults import INPUTS_ONLY, MARKED, NOT_TARGETS, BadRun, SensorFault, joined

MAX_NOTES = 8


class LeftOut(BaseModel):
    readings: dict[str, int] = {}  # hours, by kind of fault. Those of INPUTS_ONLY are still targets
    runs: dict[str, int] = {}  # by weather model
    notes: list[str] = []

    @classmethod
    def of(cls, quality: Quality, stations: Collection[str], start: int, end: int) -> LeftOut:
        """For the hours from `start` up to but without `end`."""
        names, faulty = set(stations), quality.faulty_readings()
        if len(doubted := quality.faulty_readings(INPUTS_ONLY)):
            faulty = pd.concat([faulty, doubted]).drop_duplicates(["station", "epoch_hour"])
        faulty = faulty[faulty.station.isin(names) & faulty.epoch_hour.between(start, end - 1)]
        faults = [f for f in quality.sensor_faults if f.station in names and f.first < end and f.last >= start]
        runs = [run for run in quality.bad_runs if run.station in names and start <= hour_of(run.init_time) < end]
        # The user knows of the marks, and a fleet's would crowd out the faults.
        found = [fault for fault in faults if fault.kind in NOT_TARGETS and fault.kind not in MARKED]
        notes = [*sensor_notes(found), *run_notes(runs)]
        return cls(readings=Counter(faulty.kind), runs=Counter(run.model for run in runs), notes=shortened(notes))

    def sentence(self) -> str:
        counts = [
            counted(count, f"{kind} hour" if kind in MARKED else f"{kind} reading")
            + (" as inputs only" if kind in INPUTS_ONLY else "")
            for kind, count in self.readings.items()
        ]
        if self.runs:
            counts.append(counted(sum(self.runs.values()), "bad run"))
        return f"Left out: {', '.join(counts)}." if counts else ""

    def describe(self) -> str:
        """The counts, and then the faults behind them."""
        return " ".join([self.sentence(), *self.notes]).strip()


def shortened(notes: list[str]) -> list[str]:
    return (
        notes if len(notes) <= MAX_NOTES else [*notes[: MAX_NOTES - 1], f"There are {len(notes) - MAX_NOTES + 1} more."]
    )


def by_station_and_kind(faults: list[SensorFault]) -> Iterator[tuple[SensorFault, str]]:
    """The longest fault of each station and kind, and what follows the station's name in a sentence about them all."""
    groups: dict[tuple[str, str], list[SensorFault]] = {}
    for fault in joined(faults):
        groups.setdefault((fault.station, fault.kind), []).append(fault)
    for group in groups.values():
        worst = max(group, key=lambda fault: (fault.last - fault.first, fault.size))
        if worst.kind == "spike":
            yield worst, f"has {counted(len(group), 'spike')}: it {worst.describe()}"
        else:
            yield worst, worst.describe() + (f", and {counted(len(group) - 1, 'more time')}" if len(group) > 1 else "")


def sensor_notes(faults: list[SensorFault]) -> list[str]:
    return [f"The station {fault.station} {text}." for fault, text in by_station_and_kind(faults)]


def by_model(runs: list[BadRun]) -> Iterator[tuple[str, str]]:
    """Each weather model that has bad runs, and what follows its name in a sentence about them."""
    for model, count in Counter(run.model for run in runs).items():
        newest = max((run for run in runs if run.model == model), key=lambda run: run.init_time)
        which = "The one" if count == 1 else "The newest one"
        example = f"{which} of {newest.init_time:%Y-%m-%d %H:%M} UTC {newest.reason}"
        yield model, f"has {counted(count, 'bad run')}, left out. {example}"


def run_notes(runs: list[BadRun]) -> list[str]:
    return [f"The weather model {model} {text}." for model, text in by_model(runs)]
