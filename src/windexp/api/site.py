"""A site: its data, and the store that holds its runs and models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from windexp.api.arguments import whole_numbers
from windexp.api.composing import Overrides
from windexp.api.jobs import config_of, default_config
from windexp.api.readers import Table, in_our_form, layout_of, wind_level_of
from windexp.data.assembling import assembled
from windexp.data.frames import Frames
from windexp.data.omissions import Omission
from windexp.data.readers.layout import Layout
from windexp.data.readers.turbine import read_turbine_curve
from windexp.data.source import Source
from windexp.data.tables import Tables
from windexp.errors import WindexpError, validated
from windexp.models.methods import CHAMPION
from windexp.operation.promote import promote
from windexp.operation.verify import Verification, verify
from windexp.protocol.recognition import recognise
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.protocol.splitting import SplitSettings
from windexp.settings import Presentation, Units, VerifySettings
from windexp.study.inspect import Inspection, inspect
from windexp.tracking.registry import Version
from windexp.tracking.store import Store, store_errors, store_exists, store_uri


class Site:
    """A site's observations and archived forecasts, under the name that its runs and models go by.

    Parameters
    ----------
    name
        Its registered model is ``windexp-<name>``.
    observations, forecasts, stations
        Data frames in windexp's columns and units, as the readers return them, or files that need no settings.
        With one station, `stations` and the station column can be left out.
    delay_hours
        From a run's start until you have it. By default the champion's, or else 24.
    observation_delay_hours
        The same for an observation. By default the champion's, or else 0.
    exclude, accept
        Days whose observations are wrong, or whose data is right although it looks wrong, as
        ``["2025-01-10/2025-01-31"]``. By default those that were last given.
    live_observations
        False where they arrive too late for a forecast, as a monthly meter reading does.
    power_unit
        What the unit of `power` and `capacity` is called in reports, such as ``"MW"``.
    power_curve
        A turbine's, for a site that observes only wind: a file or frame with ``wind_speed`` and ``power``.
    events
        By name, what is to be forecast and scored, as ``{"crane": {"below": 9, "hours": 6}}``. Each has one of
        ``above``, ``below``, ``rise``, ``fall`` and ``change``, and may have ``variable``, ``hours``, ``units``,
        ``probability`` and ``total``.
    source
        In place of the tables: any `windexp.data.source.Source`.
    store
        An MLflow tracking URI. By default ``MLFLOW_TRACKING_URI``, or else the nearest ``mlruns/``.

    Examples
    --------
    >>> site = windexp.Site("mast", observations=observations, forecasts=forecasts, delay_hours=6)
    >>> site.inspect().suspicions.empty
    True
    """

    def __init__(
        self,
        name: str | None = None,
        observations: Table | None = None,
        forecasts: Table | None = None,
        stations: Table | None = None,
        *,
        delay_hours: float | None = None,
        observation_delay_hours: float | None = None,
        exclude: Sequence[str] | None = None,
        accept: Sequence[str] | None = None,
        live_observations: bool | None = None,
        power_unit: str | None = None,
        power_curve: Table | None = None,
        events: Mapping[str, Mapping[str, Any]] | None = None,
        source: Source | None = None,
        store: str | None = None,
    ) -> None:
        if source is None:
            if not name or observations is None or forecasts is None:
                raise WindexpError(
                    "A site needs a name, observations and forecasts. Give them, or use Site.from_config."
                )
            source = _frames(name, observations, forecasts, stations)
        given = {
            "source": source,
            "name": name,
            "delay_hours": delay_hours,
            "observation_delay_hours": observation_delay_hours,
            "live_observations": live_observations,
            "power_unit": power_unit,
            "power_curve": None if power_curve is None else read_turbine_curve(power_curve),
            "events": events,
            "exclude": [exclude] if isinstance(exclude, str) else exclude,
            "accept": [accept] if isinstance(accept, str) else accept,
        }
        self.settings = validated(SiteSettings, {key: value for key, value in given.items() if value is not None})
        self.store = store_uri(store)
        tables = {"observations": observations, "forecasts": forecasts}
        self._given_as_files = [name for name, table in tables.items() if isinstance(table, str | Path)]
        self.overrides = Overrides()  # where the configs of named models are found

    @classmethod
    def from_config(cls, *overrides: str, config_dir: str | Path | None = None, store: str | None = None) -> Site:
        """The site that the commands take with these arguments.

        Parameters
        ----------
        *overrides
            As on the command line: ``"site=airport", "site.station=EHAM"``. Without any, the simulated site.
        config_dir
            A folder with your own configs, as ``--config-dir``.
        store
            As for `Site`.

        Examples
        --------
        >>> windexp.Site.from_config("site=files", "site.path=mast", "site.delay_hours=6")
        Site('mast', source=Files)
        """
        typed = Overrides(overrides, Path(config_dir).expanduser().resolve() if config_dir else None)
        if other := [key for key in typed.keys if key.partition(".")[0] not in ("site", "target", "issue")]:
            raise WindexpError(f"{other[0]} is no setting of a site. Give it to `Study` as an argument.")
        return cls.of(config_of(typed).site, typed, store)

    @classmethod
    def of(cls, settings: SiteSettings, overrides: Overrides, store: str | None = None) -> Site:
        """From a config that is composed already."""
        site = cls(source=settings.source, store=store)
        site.settings, site.overrides = settings, overrides.only([])
        return site

    def __repr__(self) -> str:
        return f"Site({self.settings.name!r}, source={type(self.settings.source).__name__})"

    def recognised(self, version: str | None = None) -> tuple[SiteSettings, SiteRecords]:
        """Its settings with what the store remembers filled in, and its records there."""
        settings, records = recognise(self.settings, Store(self.store), version)
        for name in self._given_as_files:
            layout = getattr(settings.source, name)
            if layout.model_dump(exclude_defaults=True, exclude={"file"}):
                raise WindexpError(
                    f"This site's {name} were read with {layout.model_dump(exclude_defaults=True)}. "
                    f"Read the file with windexp.read_{name}, and give the site that frame."
                )
        return settings, records

    def tables(self) -> Tables:
        """The `observations`, `forecasts` and `stations` as a study reads them.

        Examples
        --------
        >>> list(site.tables().observations.columns[:2])
        ['station', 'time']
        """
        return self._remembered().read()

    def fetch(self) -> Tables:
        """Download what is new of the observations, forecasts and elevation, and return the tables.

        Examples
        --------
        >>> site.fetch()
        Traceback (most recent call last):
        windexp.errors.WindexpError: This site has nothing to fetch. Choose site=meteofrance, airport, mast or network.
        """
        settings = self._remembered()
        if not settings.source.fetch_terrain() and not settings.source.fetches:
            raise WindexpError("This site has nothing to fetch. Choose site=meteofrance, airport, mast or network.")
        settings.source.fetch(settings.delay_hours)
        return settings.read()

    def inspect(
        self, horizons: Sequence[int] | None = None, split: str | SplitSettings | None = None, units: Units = "m/s"
    ) -> Inspection:
        """What the data covers, and what looks wrong in it. It scores nothing, and makes no store.

        Parameters
        ----------
        horizons
            Those that the runs should reach. By default those of a study.
        split
            The split whose test is kept out of the comparisons. By default the site's own.
        units
            Of the page that `write` makes.

        Examples
        --------
        >>> site.inspect().by_month.index[0]
        'observations'
        """
        hours = whole_numbers("horizons", horizons) or default_config().horizon.hours
        with store_errors(self.store):
            return inspect(self.settings, self.store, SplitSettings.of(split), max(hours), _checked(units))

    def verify(self, units: Units = "m/s", **settings: float) -> Verification:
        """Score the issued forecasts against the observations that have since arrived.

        Parameters
        ----------
        units
            Of the chart that `write` makes.
        **settings
            Those of ``verify``: ``days``, ``recent_days`` and ``tolerance``.

        Examples
        --------
        >>> issued = windexp.load(site).issue("2024-07-25T06:00Z")
        >>> site.verify().alarms
        []
        """
        with store_errors(self.store):
            return verify(*self.recognised(CHAMPION), validated(VerifySettings, settings, "verify"), _checked(units))

    def promote(self, version: int | str | None = None, reason: str | None = None, allow_loss: bool = False) -> Version:
        """Make a version the champion, or roll back to one.

        Parameters
        ----------
        version
            A number or an alias. By default the challenger.
        reason
            Kept in the ledger and on the version.
        allow_loss
            Go on even if it lacks one of the champion's horizons, targets or stations.

        Examples
        --------
        >>> print(site.promote(1, reason="back to the first"))
        windexp-mast version 1
        """
        with store_errors(self.store):
            return promote(self.recognised()[1], None if version is None else str(version), reason, allow_loss)

    def _remembered(self) -> SiteSettings:
        with store_errors(self.store):
            return self.recognised()[0] if store_exists(self.store) else self.settings


def _checked(units: Units) -> Units:
    return validated(Presentation, {"units": units}).units


def _frames(name: str, observations: Table, forecasts: Table, stations: Table | None) -> Frames:
    omissions: list[Omission] = []
    given = {"observations": observations, "forecasts": forecasts}
    places = None if stations is None else in_our_form("stations", stations, Layout(), None, omissions)
    # The stations choose a file's wind level, as they do when the registered model is given that file.
    read = {key: in_our_form(key, table, Layout(), None, omissions, places) for key, table in given.items()}
    tables = assembled(read["observations"], read["forecasts"], places, name, omissions)
    layouts = {key: layout_of(table) or Layout() for key, table in given.items()}
    return Frames(name=name, tables=tables, **layouts, **wind_level_of(forecasts))
