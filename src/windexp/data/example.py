"""A year of real data that comes with the package."""

from pathlib import Path

from windexp.data.files import Files
from windexp.data.source import Source
from windexp.data.tables import Tables

FOLDER = Path(__file__).with_name("champaign")
CREDIT = "Observations: NOAA ASOS. Forecasts: NOAA GFS. Both are in the public domain."


class Champaign(Source):
    """The airport of Champaign, Illinois, in 2016."""

    def default_name(self) -> str:
        return FOLDER.name

    @property
    def credits(self) -> tuple[str, ...]:
        return (CREDIT,)

    def read(self) -> Tables:
        return Files(path=FOLDER).read()
