"""A registered model, loaded by its site's name."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from windexp.api.arguments import whole_numbers
from windexp.api.readers import Table, in_our_form, layout_of
from windexp.api.site import Site
from windexp.data.omissions import Omission
from windexp.data.readers.grids.settings import GridSettings
from windexp.data.readers.labels import column_name, find_label
from windexp.data.readers.layout import Layout, local_timezone
from windexp.data.readers.table_files import labelled
from windexp.data.tables import TIME_COLUMNS, Tables, check_table
from windexp.data.targets import POWER
from windexp.data.turbine import TurbineCurve
from windexp.errors import WindexpError, validated
from windexp.models.methods import CHAMPION, SELECTED
from windexp.operation.downscale import Downscaled, downscale
from windexp.operation.events import turbine_of, version_rules
from windexp.operation.explain import Explanation, explain
from windexp.operation.forecast import IssuedForecast, forecast, issue, issue_hour, reading_notes
from windexp.operation.outlook import Outlook, outlook, scenarios
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.selection.record import SelectionRecord
from windexp.serving.events import EventRule
from windexp.serving.predictions import with_probabilities, with_turbine_power
from windexp.serving.request import refuse_times_without_zone
from windexp.serving.scenarios import check_scenarios
from windexp.settings import DownscaleSettings, ExplainSettings, Presentation, StatedEvents, Units, slug
from windexp.tracking.loading import NO_SCENARIOS
from windexp.tracking.registry import Version
from windexp.tracking.store import Store, store_errors, store_uri

Form = Literal["site", "windexp"]


def load(site: str | Site, version: int | str | None = None, store: str | None = None) -> Model:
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
        """The predictions table, in m/s or the unit of power. What is amiss in the inputs is raised as a warning.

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
            Speeds in m/s, or powers, whose probability of being exceeded is added.
        form
            ``"site"`` or ``"windexp"``. It is asked for only where the tables do not show which they are in.

        Examples
        --------
        >>> table = model.forecast(observations, forecasts, issue_time="2024-07-25T06:00Z", thresholds=[10])
        >>> len(table), bool(table.probability_above_10.between(0, 1).all())
        (24, True)
        """
        thresholds = validated(Presentation, {"thresholds": thresholds}).thresholds
        table = self._predictions(observations, forecasts, issue_time, horizons, form)
        curve = self._site.turbine_curve() if self._site else None
        return with_probabilities(with_turbine_power(table, curve), thresholds)

    def scenarios(
        self,
        observations: Table | None,
        forecasts: Table,
        issue_time: str | datetime | None = None,
        count: int = 200,
        seed: int = 0,
        horizons: Sequence[int] | None = None,
        form: Form | None = None,
    ) -> pd.DataFrame:
        """Equally likely trajectories, whose hours and stations err together, and whose quantiles are the forecast's.

        The table has the keys of the predictions, `scenario`, the target, and gust and turbine power where forecast.

        Parameters
        ----------
        observations, forecasts, issue_time, horizons, form
            As for `forecast`.
        count, seed
            The same two give the same scenarios, whichever horizons are asked for.

        Examples
        --------
        >>> table = model.scenarios(observations, forecasts, issue_time="2024-07-25T06:00Z", count=50)
        >>> table.pivot(index="horizon", columns="scenario", values="wind_speed").shape
        (24, 50)
        """
        check_scenarios(count, seed)
        table = self._predictions(observations, forecasts, issue_time, horizons, form)
        return scenarios(self._loaded, table, count, seed, self._turbine())

    def events(
        self,
        observations: Table | None,
        forecasts: Table,
        issue_time: str | datetime | None = None,
        events: Mapping[str, Mapping[str, Any]] | None = None,
        units: Units = "m/s",
        form: Form | None = None,
    ) -> pd.DataFrame:
        """The `probability` of each `event`, by station and by the first hour of its window.

        Parameters
        ----------
        observations, forecasts, issue_time, form
            As for `forecast`.
        events
            As for `Site`. By default the site's, if the model was loaded with one.
        units
            Of the events of wind that state none.

        Examples
        --------
        >>> crane = {"crane": {"below": 9, "hours": 6}}
        >>> len(model.events(observations, forecasts, "2024-07-25T06:00Z", crane))
        19
        """
        stated = self._site.events if self._site and events is None else {}
        if not (stated := stated or validated(StatedEvents, {"events": events or {}}).events):
            raise WindexpError('There are no events. Give some, as in events={"crane": {"below": 9, "hours": 6}}.')
        if not self._loaded.draws_scenarios:
            raise WindexpError(NO_SCENARIOS)
        units = validated(Presentation, {"units": units}).units
        rules = version_rules(stated, units, self._site, self._selection(), self._loaded)
        table = self._predictions(observations, forecasts, issue_time, None, form)
        return self._outlook(rules, table).probabilities.drop(columns="raw")  # type: ignore[union-attr]

    def total(
        self,
        observations: Table | None,
        forecasts: Table,
        issue_time: str | datetime | None = None,
        horizons: Sequence[int] | None = None,
        form: Form | None = None,
    ) -> pd.DataFrame:
        """The predictions table of a fleet's total power, with quantiles and a mean from its scenarios.

        Parameters
        ----------
        observations, forecasts, issue_time, horizons, form
            As for `forecast`.

        Examples
        --------
        >>> model.total(observations, forecasts, "2024-07-25T06:00Z")
        Traceback (most recent call last):
        windexp.errors.WindexpError: windexp-mast version 1 has no total: that takes the power of several farms.
        """
        if self._selection().target != POWER.name or len(self._loaded.stations) < 2:
            raise WindexpError(f"{self.version} has no total: that takes the power of several farms.")
        return self._outlook([], self._predictions(observations, forecasts, issue_time, horizons, form)).total

    def _outlook(self, rules: Sequence[EventRule], predictions: pd.DataFrame) -> Outlook:
        result = outlook(self._loaded, rules, predictions, None, self._turbine())
        for note in result.notes:
            warnings.warn(note, stacklevel=3)
        return result

    def _selection(self) -> SelectionRecord:
        with store_errors(self._records.store.uri):
            return self._records.selection(self.version)

    def _turbine(self) -> TurbineCurve | None:
        return turbine_of(self._site, self._selection())

    def _predictions(
        self,
        observations: Table | None,
        forecasts: Table,
        issue_time: str | datetime | None,
        horizons: Sequence[int] | None,
        form: Form | None,
    ) -> pd.DataFrame:
        if form not in (None, "site", "windexp"):
            raise WindexpError(f'There is no form {form!r}. Choose "site" or "windexp".')
        layouts = {name: Layout(**self._read_settings.get(name, {})) for name in ("observations", "forecasts")}
        time = issue_hour(issue_time or pd.Timestamp.now("UTC"), local_timezone(*layouts.values()))
        omissions: list[Omission] = []
        given = {"observations": observations, "forecasts": forecasts}
        read = {name: self._table(name, given[name], layouts[name], form, omissions) for name in given}
        stations = pd.DataFrame({"station": read["forecasts"].station.unique()})
        tables = Tables(read["observations"], read["forecasts"], stations, tuple(omissions))
        with store_errors(self._records.store.uri):
            rules = self._site.rules if self._site else self._records.rulings()
            hours = sorted(whole_numbers("horizons", horizons) or self.horizons)
            result = forecast(self._records, self.version, self._loaded, tables, rules, time, hours, [SELECTED])
        for note in (*result.notes, *reading_notes(tables)):
            warnings.warn(note, stacklevel=3)
        return result.predictions[SELECTED]

    def issue(
        self,
        issue_time: str | datetime | None = None,
        horizons: Sequence[int] = (),
        units: Units = "m/s",
        thresholds: Sequence[float] = (),
        scenarios: int = 0,
        seed: int = 0,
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
        scenarios, seed
            How many scenarios to add, and their seed.

        Examples
        --------
        >>> [file.name for file in model.issue("2024-07-25T06:00Z").write("today")]
        ['forecast.csv', 'forecast.json', 'forecast.png']
        """
        presentation = validated(Presentation, {"units": units, "thresholds": thresholds})
        if scenarios:
            check_scenarios(scenarios, seed)
        with store_errors(self._records.store.uri):
            return issue(
                self._own_site(),
                self._records,
                self.version,
                self._loaded,
                issue_time,
                whole_numbers("horizons", horizons),
                presentation,
                scenarios,
                seed,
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
        hours = whole_numbers("horizons", horizons) or self.scored_horizons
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
        if _form_of(name, given, layout, form) == "windexp":
            if isinstance(given, pd.DataFrame) and layout.is_local:
                for _, times in labelled(given).filter(TIME_COLUMNS).items():
                    refuse_times_without_zone(times, layout.timezone)
            layout = Layout(model=None if "model" in getattr(given, "columns", ["model"]) else layout.model)
        stations = self._loaded.stations
        places = pd.DataFrame(stations).filter(["station", "latitude", "longitude", "height"])
        grids = GridSettings(**self._read_settings.get("grids", {}))
        table = in_our_form(name, given, layout, self._read_settings.get("height"), omissions, places, grids)
        if "station" not in table and len(stations) == 1:
            table = table.assign(station=stations[0]["station"])
        return check_table(name, table, omissions)


def _form_of(name: str, table: Table, layout: Layout, stated: Form | None) -> Form:
    """Whether a table is in the site's columns and units. No guess is made that could give a wrong forecast."""
    converts = _conversion(layout)
    if not isinstance(table, pd.DataFrame):
        may_be_saved_frame = converts and str(table).lower().endswith(".parquet") and Path(table).is_file()
        return stated or ("windexp" if may_be_saved_frame and layout_of(pd.read_parquet(table)) else "site")
    if read_with := layout_of(table):
        if converts and not _conversion(read_with) and stated != "windexp":
            raise WindexpError(
                f"This site's {name} have {converts}, and this frame was read without that setting. "
                'Read it with that or, if it needs none, add form="windexp".'
            )
        return "windexp"
    if stated:
        return stated
    table = labelled(table)
    if renamed := [theirs for ours, theirs in layout.columns.items() if theirs and column_name(theirs) != ours]:
        return "site" if any(find_label(theirs, list(table)) for theirs in renamed) else "windexp"
    times = [cells for _, cells in table.filter(TIME_COLUMNS).items()]
    are_parsed = bool(times) and all(pd.api.types.is_datetime64_any_dtype(cells) for cells in times)
    are_as_we_write = bool(times) and all(str(cells.iloc[0]).endswith("+00:00") for cells in times)
    if (converts and (are_parsed or are_as_we_write)) or (layout.is_local and are_parsed and not times[0].dt.tz):
        difference = converts or f"times in {layout.timezone}"
        raise WindexpError(
            f"This site's {name} have {difference}, and this frame could be in that form or in windexp's. "
            'Add form="site" or form="windexp".'
        )
    return "site"


def _conversion(layout: Layout) -> str:
    """A setting that would spoil a table if it were applied twice, or not at all."""
    if layout.units not in (None, "m/s", {}):
        return f"units={layout.units}"
    if layout.format:
        return f"format={layout.format}"
    return "stamps=start" if layout.stamps == "start" else ""
