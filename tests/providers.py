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


def wind(times):
    hours = np.asarray((times - pd.Timestamp("2020-01-01", tz="UTC")) / pd.Timedelta(hours=1))
    return 5 + 2.5 * np.sin(hours / 17) + 2 * np.sin(hours / 7.3)


def observed(times):
    return (0.7 * wind(times) + 0.3 * np.sin(np.asarray(times.hour) * 2.3)).round(1)


class Providers(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.today = pd.Timestamp.now("UTC").normalize()
        self.start = self.today - pd.Timedelta(days=150)
        self.requests, self.faults, self.blank, self.uncovered = [], {}, set(), {"dwd_icon_eu"}
        self.absent_tiles, self.doubtful_hours = set(), [5]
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
            f"site.start={self.start:%Y-%m-%d}",
            "site.http.backoff_seconds=0",
        ]

    def asked(self, path):
        return [query for asked, query in self.requests if asked == path]

    def forecast(self, query):
        (model,) = query["models"].split(",")
        if model in self.uncovered:
            return 400, json.dumps({"error": True, "reason": "No data is available for this location"})
        times = pd.date_range(query["start_date"], f"{query['end_date']} 23:00", freq="h", tz="UTC")
        unit, factor = ("m/s", 1) if query.get("wind_speed_unit") == "ms" else ("km/h", 3.6)
        hourly, units = {"time": times.strftime("%Y-%m-%dT%H:%M").tolist()}, {"time": "iso8601"}
        for column in query["hourly"].split(","):
            variable, day = re.fullmatch(r"(.+)_previous_day([1-7])", column).groups()
            if level := re.fullmatch(r"wind_speed_(\d+)m", variable):
                values, units[column] = (
                    factor * wind(times + pd.Timedelta(minutes=20 * int(day))) * (int(level[1]) / 10) ** 0.2,
                    unit,
                )
                values[times - pd.Timedelta(days=int(day), hours=-9) > pd.Timestamp.now("UTC")] = STAND_IN
            elif variable == "temperature_2m":
                values, units[column] = 10 + wind(times), "°C"
            else:
                values, units[column] = np.full(len(times), np.nan), "undefined"
            hourly[column] = [None if np.isnan(v) or model in self.blank else round(v, 2) for v in values]
        return 200, json.dumps({"latitude": 45.0, "utc_offset_seconds": 0, "hourly_units": units, "hourly": hourly})

    def asos(self, query):
        times = pd.date_range(self.start - pd.Timedelta(minutes=6), pd.Timestamp.now("UTC"), freq="h")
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
        names = ["01_periode_2010-2019", f"01_periode_{self.today.year - 1}-{self.today.year}", "10_periode_2020-2099"]
        return 200, json.dumps(
            {"resources": [{"title": f"HOR_departement_{n}", "url": f"{self.url}/export?name={n}"} for n in names]}
        )

    def export(self, query):
        times = pd.date_range(self.start, self.today - pd.Timedelta(hours=6), freq="h")
        rows = {"NUM_POSTE": "01089001", "NOM_USUEL": "AMBERIEU", "LAT": 45.98, "LON": 5.33, "ALTI": 250}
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
        query = {key: values[0] for key, values in parse_qs(address.query).items()} | {"file": file}
        self.server.requests.append((name, query))
        status, body = getattr(self.server, name)(query)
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
