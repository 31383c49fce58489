"""A registered model, loaded by its site's name."""

import warnings
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import pandas as pd

from windexp.api.readers import Table, in_our_form, layout_of
from windexp.api.site import Site
from windexp.data.omissions import Omission
from windexp.data.readers.labels import column_name
from windexp.data.readers.layout import Layout, local_timezone
from windexp.data.tables import KEYS, TIME_COLUMNS, Tables, check_table
from windexp.errors import WindexpError, validated
from windexp.models.methods import CHAMPION, SELECTED
from windexp.operation.downscale import Downscaled, downscale
from windexp.operation.explain import Explanation, explain
from windexp.operation.forecast import IssuedForecast, forecast, issue, issue_hour, reading_notes
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.serving.predictions import with_probabilities
from windexp.serving.request import refuse_times_without_zone
from windexp.settings import DownscaleSettings, ExplainSettings, Presentation, Units, slug
from windexp.tracking.registry import Version
from windexp.tracking.store import Store, store_errors, store_uri

Form = Literal["site", "windexp"]


def load(site: str | Site, version: int | str | None = None, store: str | None = None) -> "Model":
    """A site's registered model.

    Parameters
    ----------
    site
        Its name. Or the `Site`, which lets the model also read that site's current data by itself.
    version
        A number or an alias. By default the champion.
    store
        An MLflow tracking URI, for a site that is given by name. By default as for `Site`.

    Examples
    --------
    >>> windexp.load("mast")
    Model('windexp-mast version 1', scored_horizons=[24])
    """
    reference = CHAMPION if version is None else str(version)
    uri = site.store if isinstance(site, Site) else store_uri(store)
    with store_errors(uri):
        if isinstance(site, Site):
            settings, records = site.recognised(reference)
            return Model(records, records.registry.get(reference), settings)
        try:
            name = slug(site)
        except ValueError as error:
            raise WindexpError(f"A site's name {error}.") from None
        records = SiteRecords(Store(uri), name)
        return Model(records, records.registry.get(reference), None)


class Model:
    """A registered version, which runs the code that it was stored with. `windexp.load` makes one.

    Examples
    --------
    >>> model = windexp.load(site)
    >>> model.version.number, model.horizons[-1]
    ('1', 24)
    """

    def __init__(self, records: SiteRecords, version: Version, site: SiteSettings | None) -> None:
        self.version, self._records, self._site = version, records, site
        self.site = records.site
        self._loaded, self._read_settings = records.load(version), records.split_of(version).reading
        self.horizons, self.scored_horizons = self._loaded.horizons, self._loaded.scored_horizons
        self.history_hours = self._loaded.history_hours  # older rows change no forecast

    def __repr__(self) -> str:
        return f"Model({str(self.version)!r}, scored_horizons={self.scored_horizons})"

    def forecast(
        self,
        observations: Table | None,
        forecasts: Table,
        issue_time: str | datetime | None = None,
        horizons: Sequence[int] | None = None,
        thresholds: Sequence[float] = (),
        form: Form | None = None,
    ) -> pd.DataFrame:
        """The predictions table, in m/s. What is missing or faulty in the inputs is raised as a warning.

        Parameters
        ----------
        observations, forecasts
            Data frames or files: in windexp's columns and units, or in the site's own as its study read them.
            Rows that were not published by the issue time change nothing.
        issue_time
            By default the present hour.
        horizons
            By default every hour up to the last scored one.
        thresholds
            Speeds in m/s whose probability of being exceeded is added.
        form
            ``"site"`` or ``"windexp"``. It is asked for only where the tables do not show which they are in.

        Examples
        --------
        >>> table = model.forecast(observations, forecasts, issue_time="2024-07-25T06:00Z", thresholds=[10])
        >>> len(table), bool(table.probability_above_10.between(0, 1).all())
        (24, True)
        """
        thresholds = validated(Presentation, {"thresholds": thresholds}).thresholds
        layouts = {name: Layout(**self._read_settings.get(name, {})) for name in ("observations", "forecasts")}
        time = issue_hour(issue_time or pd.Timestamp.now("UTC"), local_timezone(*layouts.values()))
        omissions: list[Omission] = []
        given = {"observations": observations, "forecasts": forecasts}
        read = {name: self._table(name, given[name], layouts[name], form, omissions) for name in given}
        stations = pd.DataFrame({"station": read["forecasts"].station.unique()})
        tables = Tables(read["observations"], read["forecasts"], stations, tuple(omissions))
        with store_errors(self._records.store.uri):
            rules = self._site.rules if self._site else self._records.rulings()
            hours = sorted(set(horizons or self.horizons))
            result = forecast(self._records, self.version, self._loaded, tables, rules, time, hours, [SELECTED])
        for note in (*result.notes, *reading_notes(tables)):
            warnings.warn(note, stacklevel=2)
        return with_probabilities(result.predictions[SELECTED], thresholds)

    def issue(
        self,
        issue_time: str | datetime | None = None,
        horizons: Sequence[int] = (),
        units: Units = "m/s",
        thresholds: Sequence[float] = (),
    ) -> IssuedForecast:
        """Forecast from the site's current data and keep that in the log for `Site.verify`, as ``windexp forecast``.

        Parameters
        ----------
        issue_time
            By default the present hour, after a fetched site's data has been updated.
        horizons
            Hours that the model must serve. It forecasts all of its hours in any case.
        units, thresholds
            The unit of the files, and speeds in that unit whose probability of being exceeded is added.

        Examples
        --------
        >>> [file.name for file in model.issue("2024-07-25T06:00Z").write("today")]
        ['forecast.csv', 'forecast.json', 'forecast.png']
        """
        presentation = validated(Presentation, {"units": units, "thresholds": thresholds})
        with store_errors(self._records.store.uri):
            return issue(
                self._own_site(), self._records, self.version, self._loaded, issue_time, horizons, presentation
            )

    def explain(self, issue_time: str | datetime | None = None, units: Units = "m/s", **settings: Any) -> Explanation:
        """What the version's models rely on, and how one forecast adds up.

        Parameters
        ----------
        issue_time
            Of the one forecast. By default it is a random sample.
        units
            Of the page that `write` makes.
        **settings
            Those of ``explain``: ``models``, ``samples``, ``station`` and ``horizon``.

        Examples
        --------
        >>> model.explain(models=["ridge"], samples=50).growth.index[0].endswith("wind")
        True
        """
        asked, units = validated(ExplainSettings, settings, "explain"), validated(Presentation, {"units": units}).units
        with store_errors(self._records.store.uri):
            return explain(self._own_site(), self._records, self.version, self._loaded, asked, issue_time, units)

    def downscale(
        self,
        issue_time: str | datetime | None = None,
        horizons: Sequence[int] | None = None,
        units: Units = "m/s",
        thresholds: Sequence[float] = (),
        **settings: Any,
    ) -> Downscaled:
        """Forecast where nothing is measured, with a version that was trained on held-out stations.

        Parameters
        ----------
        issue_time, units, thresholds
            As for `issue`.
        horizons
            By default the scored ones.
        **settings
            Those of ``downscale``: ``points`` or ``bbox``, ``cell_metres``, ``height`` and ``max_distance_km``.

        Examples
        --------
        >>> model.downscale("2024-07-25T06:00Z", bbox=[4.0, 45.0, 4.1, 45.1])
        Traceback (most recent call last):
        windexp.errors.WindexpError: windexp-mast version 1 needs a station's own observations. ...
        """
        asked = validated(DownscaleSettings, settings, "downscale")
        presentation = validated(Presentation, {"units": units, "thresholds": thresholds})
        hours = list(horizons or self.scored_horizons)
        with store_errors(self._records.store.uri):
            return downscale(
                self._own_site(), self._records, self.version, self._loaded, asked, issue_time, hours, presentation
            )

    def _own_site(self) -> SiteSettings:
        if self._site is None:
            raise WindexpError("This needs the site's data. Load the model with windexp.load(site), not by its name.")
        return self._site

    def _table(
        self, name: str, given: Table | None, layout: Layout, form: Form | None, omissions: list[Omission]
    ) -> pd.DataFrame:
        if given is None or (isinstance(given, pd.DataFrame) and given.empty):
            if name == "forecasts":
                raise WindexpError("The forecasts are empty. Give the newest runs, and those of the last months.")
            times = pd.Series(dtype="datetime64[us, UTC]")
            return pd.DataFrame({"station": pd.Series(dtype=str), "time": times, "wind_speed": pd.Series(dtype=float)})
        if (form or _form_of(name, given, layout)) == "windexp":
            if isinstance(given, pd.DataFrame) and layout.is_local:
                for column in given.columns.intersection(TIME_COLUMNS):
                    refuse_times_without_zone(given[column], layout.timezone)
            layout = Layout(model=None if "model" in getattr(given, "columns", ["model"]) else layout.model)
        stations = self._loaded.stations
        table = in_our_form(name, given, layout, stations[0].get("height"), omissions)
        if "station" not in table and len(stations) == 1:
            table = table.assign(station=stations[0]["station"])
        return check_table(name, table, omissions)


def _form_of(name: str, table: Table, layout: Layout) -> Form:
    """Whether a table is in the site's columns and units. No guess is made that could give a wrong forecast."""
    if not isinstance(table, pd.DataFrame):
        return "site"
    if layout_of(table) is not None:
        return "windexp"
    columns = set(map(column_name, table.columns))
    renamed = {column_name(theirs) for ours, theirs in layout.columns.items() if column_name(theirs) != ours}
    if renamed:
        return "site" if renamed & columns else "windexp"
    times = [
        table[column] for column in table if column_name(column) in KEYS[name] and column_name(column) in TIME_COLUMNS
    ]
    is_as_in_a_file = not times or any(not pd.api.types.is_datetime64_any_dtype(column) for column in times)
    has_other_units, has_naive_times = layout.units not in (None, "m/s"), not is_as_in_a_file and times[0].dt.tz is None
    if not is_as_in_a_file and layout.stamps == "start":
        raise WindexpError(
            f"This site's {name} are stamped at the start of their period, and this frame could be stamped at either "
            'end. Add form="site" or form="windexp".'
        )
    if not is_as_in_a_file and (has_other_units or (layout.is_local and has_naive_times)):
        difference = f"speeds in {layout.units}" if has_other_units else f"times in {layout.timezone}"
        raise WindexpError(
            f"This site's {name} have {difference}, and this frame could be in those or in m/s and UTC. "
            'Add form="site" or form="windexp".'
        )
    return "site"
