"""A site whose tables are data frames in memory."""

from typing import ClassVar

from pydantic import Field, InstanceOf

from windexp.data.readers.grids.settings import GridSettings
from windexp.data.readers.layout import Layout, local_timezone
from windexp.data.source import Source
from windexp.data.tables import Tables


class Frames(Source):
    locating_settings: ClassVar[set[str]] = {"name"}

    name: str
    tables: InstanceOf[Tables] = Field(exclude=True, repr=False)
    # How the tables were read from files, if they were. A registered version reads the site's later files alike.
    observations: Layout = Layout()
    forecasts: Layout = Layout()
    grids: GridSettings = GridSettings()
    height: float | None = None

    def default_name(self) -> str:
        return self.name

    @property
    def local_timezone(self) -> str | None:
        return local_timezone(self.observations, self.forecasts)

    def read(self) -> Tables:
        return self.tables
