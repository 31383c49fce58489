"""Where a site's tables come from."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import pandas as pd
from pydantic import BaseModel, ConfigDict

from windexp.data.tables import Tables


class Source(BaseModel, ABC):
    """A reader. Its fields are the keys of its YAML file in conf/site."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    simulated: ClassVar[bool] = False
    fetches: ClassVar[bool] = False
    credits: ClassVar[tuple[str, ...]] = ()
    # Settings that say where the data is or how far it goes. Changing any other one makes it different data.
    locating_settings: ClassVar[set[str]] = set()

    @abstractmethod
    def read(self) -> Tables: ...

    @abstractmethod
    def default_name(self) -> str: ...

    def fetch(self, delay_hours: float) -> None:
        """Download what is new. Most sources have nothing to download."""
        return

    def needs_fetch(self) -> bool:
        return False

    def now(self) -> pd.Timestamp:
        return pd.Timestamp.now("UTC")

    def reading(self) -> dict[str, Any]:
        settings = self.model_dump(mode="json", exclude=self.locating_settings, exclude_defaults=True)
        return {"source": type(self).__name__, **settings}
