"""Open-Meteo, Météo-France, IEM and Copernicus on loopback, with their documented quirks and failures."""

import gzip
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd

from windexp.data.terrain.rasters import geotiff

STAND_IN = 77.0  # what a run that is not yet published reads as
LEVELS = {
    "ecmwf_ifs": (10, 100, 200),
    "ecmwf_ifs025": (10, 100),
    "ncep_gfs_global": (10, 80, 100),
    "dwd_icon_global": (10, 80, 100, 120, 180),
    "dwd_icon_eu": (10, 80, 100, 120, 180),
    "cmc_gem_gdps": (10, 80, 120),
    "gfs_hrrr": (10, 80),
    "meteoswiss_icon_ch2": (10,),
}
PUBLISHED_AFTER = pd.Timedelta(hours=7, minutes=44)


def wind(times):
    hours = np.asarray((times - pd.Timestamp("2020-01-01", tz="UTC")) / pd.Timedelta(hours=1))
    return 5 + 2.5 * np.sin(hours / 17) + 2 * np.sin(hours / 7.3)


def observed(times):
    return (0.7 * wind(times) + 0.3 * np.sin(np.asarray(times.hour) * 2.3)).round(1)


def refusal(reason, status=400):
    return status, json.dumps({"error": True, "reason": reason})


def hourly_answer(query, times, columns):
    """`columns` has each one's variable, and the wind at 10 m that it is made from."""
    unit, factor = ("m/s", 1) if query.get("wind_speed_unit") == "ms" else ("km/h", 3.6)
    hourly, units = {"time": times.strftime("%Y-%m-%dT%H:%M").tolist()}, {"time": "iso8601"}
    for column, (variable, speed) in columns.items():
        level = re.fullmatch(r"wind_speed_(\d+)m", variable)
        if level and int(level[1]) in LEVELS[query["models"]]:
            values, units[column] = factor * speed * (int(level[1]) / 10) ** 0.2, unit
        elif variable == "temperature_2m":
            values, units[column] = 10 + wind(times) + 0 * speed, "°C"
        else:
            values, units[column] = np.full(len(times), np.nan), "undefined"
        hourly[column] = np.where(np.isnan(values), None, values.round(2)).tolist()
    return 200, json.dumps({"latitude": 45.0, "utc_offset_seconds": 0, "hourly_units": units, "hourly": hourly})


class Providers(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.today = pd.Timestamp.now("UTC").normalize()
        self.start = self.today - pd.Timedelta(days=150)
        self.requests, self.faults, self.blank, self.uncovered = [], {}, set(), {"dwd_icon_eu"}
        self.absent_tiles, self.doubtful_hours = set(), [5]
        self.northern_edges, self.missing_runs, self.calls, self.daily_limit = {}, {}, 0, 10_000
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    def site(self, kind):
        own = {
            "airport": ["site.station=KDSM", f"site.url={self.url}/asos"],
            "meteofrance": ["site.station=01089001", f"site.url={self.url}/catalogue"],
        }
        return [
            f"site={kind}",
            *own.get(kind, []),
            f"site.open_meteo.url={self.url}/forecast",
            f"site.open_meteo.single_runs_url={self.url}/single_runs",
            f"site.start={self.start:%Y-%m-%d}",
            "site.http.backoff_seconds=0",
        ]

    def asked(self, path):
        return [query for asked, query in self.requests if asked == path]

    def _refusal(self, query, hours):
        """Counts the request's cost as Open-Meteo does."""
        if self.calls >= self.daily_limit:
            return refusal("Daily API request limit exceeded. Please try again tomorrow.", 429)
        self.calls += max(1, len(query["hourly"].split(",")) / 10 * max(1, hours / 24 / 14))
        model = query["models"]
        if model in self.uncovered or float(query["latitude"]) > self.northern_edges.get(model, 90):
            return refusal("No data is available for this location")
        return None

    def forecast(self, query):
        if "run" in query:
            return refusal("Parameter 'run' must not be set")
        times = pd.date_range(query["start_date"], f"{query['end_date']} 23:00", freq="h", tz="UTC")
        columns = {}
        for column in query["hourly"].split(","):
            variable, day = re.fullmatch(r"(.+)_previous_day([1-7])", column).groups()
            speed = wind(times + pd.Timedelta(minutes=20 * int(day)))
            speed[times - pd.Timedelta(days=int(day), hours=-9) > pd.Timestamp.now("UTC")] = STAND_IN
            columns[column] = variable, speed * (np.nan if query["models"] in self.blank else 1)
        return self._refusal(query, len(times)) or hourly_answer(query, times, columns)

    def single_runs(self, query):
        """A run's timing error grows with its lead, as that of the previous runs does."""
        if "run" not in query or {"start_date", "end_date"} & query.keys():
            return refusal("Parameter 'run' is required, and 'start_date' must not be set")
        run, hours = pd.Timestamp(query["run"], tz="UTC"), int(query.get("forecast_hours", 168))
        if refused := self._refusal(query, hours):
            return refused
        if self.missing_runs.get(run) == 200:
            return 200, "Unexpected error while streaming data: modelRunUnavailable(model: ecmwf_ifs)"
        if run in self.missing_runs or run.hour % 6 or run + PUBLISHED_AFTER > pd.Timestamp.now("UTC"):
            return refusal(f"The requested model run is not available. Model: ecmwf_ifs, run: {query['run']}Z")
        times = pd.date_range(run, periods=hours, freq="h")
        speed = np.where(np.arange(hours) <= (144 if run.hour % 12 else 360), wind(times + (times - run) / 72), np.nan)
        return hourly_answer(query, times, {column: (column, speed) for column in query["hourly"].split(",")})

    def asos(self, query):
        times = pd.date_range(self.start - pd.Timedelta(minutes=6), pd.Timestamp.now("UTC"), freq="h")
        if "4" not in query["report_type"].split(","):  # until the nightly job, every report is a special
            times = times[times < self.today - pd.Timedelta(hours=6)]
        times = times[(times >= query["sts"]) & (times < query["ets"]) & (query["station"] == "DSM")]
        rows = {
            "station": "DSM",
            "valid": times.strftime("%Y-%m-%d %H:%M"),
            "lon": -93.65,
            "lat": 41.53,
            "elevation": 294.0,
        }
        knots = (observed(times.round("h")) / 0.514444).round()
        return 200, pd.DataFrame(rows | {"sknt": knots, "drct": 270, "gust": "M", "tmpf": 50}).to_csv(index=False)

    def tiles(self, query):
        found = re.fullmatch(r"(Copernicus_DSM_COG_10_(N(\d\d)_00_E(\d{3}))_00_DEM)/\1\.tif", query["file"])
        if not found or found[2] in self.absent_tiles:
            return 404, "<Error><Code>NoSuchKey</Code></Error>"
        south, west = int(found[3]), int(found[4])
        return 200, geotiff({"elevation": np.full((360, 240), 300)}, (west, south, west + 1, south + 1))

    def catalogue(self, query):
        stations = {"01": "01089001", "10": "10030001", "99": "99130001"}
        return self._resources("HOR", stations)

    def catalogue_stations_complementaires(self, query):
        return self._resources("HOR-COMP", {"01": "01414005"})

    def _resources(self, prefix, stations):
        resources = [
            {
                "title": f"{prefix}_departement_{department}_periode_{years}",
                "url": f"{self.url}/export?station={station}",
            }
            for department, station in stations.items()
            for years in ("2010-2019", f"{self.today.year - 1}-{self.today.year}")
        ]
        return 200, json.dumps({"resources": resources})

    def export(self, query):
        times = pd.date_range(self.start, self.today - pd.Timedelta(hours=6), freq="h")
        rows = {"NUM_POSTE": query["station"], "NOM_USUEL": "AMBERIEU", "LAT": 45.98, "LON": 5.33, "ALTI": 250}
        rows |= {
            "AAAAMMJJHH": times.strftime("%Y%m%d%H"),
            "FF": observed(times),
            "QFF": np.where(times.isin(times[self.doubtful_hours]), 2, 1),
        }
        return 200, gzip.compress(pd.DataFrame(rows).to_csv(sep=";", index=False).encode(), mtime=0)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        name, _, file = address.path.strip("/").partition("/")
        query = {key: ",".join(values) for key, values in parse_qs(address.query).items()} | {"file": file}
        self.server.requests.append((name, query))
        status, body = getattr(self.server, name.replace("-", "_"))(query)
        body = body.encode() if isinstance(body, str) else body
        tag = hashlib.sha256(body).hexdigest()
        fault = self.server.faults[name].pop(0) if self.server.faults.get(name) else None
        if fault == "cut":
            body = body[: len(body) // 2] + b"Unexpected error while streaming data"
        elif fault:
            status, body = fault[0], json.dumps({"error": True, "reason": fault[1]}).encode()
        elif self.headers.get("If-None-Match") == tag:
            status, body = 304, b""
        query["status"] = status
        self.send_response(status)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
