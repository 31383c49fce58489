"""GRIB and NetCDF. The made-up grids hold a known wind, so the right answer does not come from the reader."""

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED

import windexp
from windexp import WindexpError
from windexp.data.files import Files
from windexp.data.readers.grids import cache, fields, is_grid, reading
from windexp.data.readers.grids.settings import GridSettings
from windexp.data.readers.layout import Layout

eccodes, netCDF4, pyproj = (pytest.importorskip(name) for name in reading.LIBRARIES)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:windexp")

SAMPLES = SHARED / "formats" / "grids"
real = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the real data is not here")
HOURS = {"units": "hours since 2025-01-01 00:00"}


def grid(kind, first, last=None, **keys):
    ends = {"First": first} | ({"Last": last} if last else {})
    corners = {
        f"{name}Of{end}GridPointInDegrees": value
        for end, position in ends.items()
        for name, value in zip(("latitude", "longitude"), position, strict=True)
    }
    size = {"Ni": 21, "Nj": 11} if last else {"Nx": 21, "Ny": 11, "Dx": 50_000_000, "Dy": 50_000_000}
    steps = {"iDirectionIncrementInDegrees": 0.5, "jDirectionIncrementInDegrees": 0.5} if last else {}
    return {"gridType": kind, "shapeOfTheEarth": 6} | size | corners | steps | keys


UP = {"jScansPositively": 1, "resolutionAndComponentFlags": 0b111000}
POLE = {"latitudeOfSouthernPoleInDegrees": -40, "longitudeOfSouthernPoleInDegrees": 10}
CONE = {"LoVInDegrees": 340, "LaDInDegrees": 50, "Latin1InDegrees": 50, "Latin2InDegrees": 50}
GRIDS = {
    "regular": grid("regular_ll", (53, 355), (48, 5)),
    "by columns": grid("regular_ll", (53, 355), (48, 5), jPointsAreConsecutive=1),
    "rotated": grid("rotated_ll", (-2, 345), (3, 355), **POLE, **UP),
    "lambert": grid("lambert", (50, 352), **CONE, **UP),
    "polar": grid("polar_stereographic", (50, 352), orientationOfTheGridInDegrees=340, LaDInDegrees=60, **UP),
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def at(latitude=50.7, longitude=-0.2, **more):
    return pd.DataFrame([{"station": "mast", "latitude": latitude, "longitude": longitude, **more}])


def true_speed(latitude, longitude):
    return 10 + (latitude - 50) + 0.5 * ((longitude + 180) % 360 - 180)


def along_grid(latitude, longitude):
    """The components of a wind from 240 degrees, along axes whose bearing is measured between grid points."""
    east = np.gradient(np.unwrap(longitude, period=360), axis=1) * np.cos(np.deg2rad(latitude))
    angle = np.deg2rad(30) - np.arctan2(np.gradient(latitude, axis=1), east)
    return true_speed(latitude, longitude) * np.array([np.cos(angle), np.sin(angle)])


def write_grib(file, kind="regular", levels=(10,), components=(0, 1), factor=1, **keys):
    with file.open("ab") as stream:
        for level in levels:
            for component in components:
                message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
                wind = {"parameterCategory": 2, "parameterNumber": 2 + component, "typeOfFirstFixedSurface": 103}
                times = {"level": level, "dataDate": 20250101, "dataTime": 0, "step": 6, "bitsPerValue": 16}
                for key, value in (GRIDS[kind] | wind | times | keys).items():
                    eccodes.codes_set(message, key, value)
                eccodes.codes_set_values(message, np.arange(231.0))
                order = "F" if kind == "by columns" else "C"
                mesh = [
                    eccodes.codes_get_array(message, k).reshape(11, 21, order=order)
                    for k in ("latitudes", "longitudes")
                ]
                eccodes.codes_set_values(
                    message, factor * (level / 10) ** 0.1 * along_grid(*mesh)[component].ravel(order)
                )
                eccodes.codes_write(message, stream)
                eccodes.codes_release(message)
    return file


def write_netcdf(file, **variables):
    with netCDF4.Dataset(file, "w") as dataset:
        for name, (dimensions, values, attributes) in variables.items():
            for dimension, size in zip(dimensions.split(), np.shape(values), strict=True):
                if dimension not in dataset.dimensions:
                    dataset.createDimension(dimension, size)
            variable = dataset.createVariable(name, "f8", dimensions.split())
            variable.setncatts(attributes)
            variable[...] = values
    return file


def read(file, stations=None, **settings):
    stations = at() if stations is None else stations
    return reading.read_grids([file], stations, Layout(), GridSettings(**settings))


@pytest.mark.parametrize("kind", GRIDS)
def test_the_wind_is_interpolated_and_turned_to_true_north(tmp_path, kind):
    file = write_grib(tmp_path / "run", kind)
    row = windexp.read_forecasts(file, stations=at(), model="gfs").iloc[0]
    assert is_grid(file)
    assert (row.station, row.model, row.valid_time) == ("mast", "gfs", pd.Timestamp("2025-01-01T06:00Z"))
    assert row.wind_speed == pytest.approx(true_speed(50.7, -0.2), abs=0.01)
    assert row.wind_direction == pytest.approx(240, abs=0.1)
    with pytest.raises(WindexpError, match="does not cover mast"):
        read(file, at(longitude=40))


def test_each_station_gets_the_level_nearest_to_its_sensor_and_the_cells_around_it(tmp_path):
    file = write_grib(tmp_path / "run.grib2", levels=(10, 100))
    table = read(file, pd.concat([at(height=10), at(height=60, station="tall")]), cells_km=11.12)
    assert table.wind_speed.tolist() == pytest.approx([10.6, 10.6 * 10**0.1], abs=0.01)
    assert table.wind_speed_cell_north[0] == pytest.approx(10.7, abs=0.01)
    assert read(file, level=100).filter(like="speed").columns.tolist() == ["wind_speed", "wind_speed_10m"]


def test_components_and_members_come_together_from_separate_files(tmp_path):
    for member in (0, 1):
        for part in (0, 1):
            keys = {"productDefinitionTemplateNumber": 1, "number": member}
            write_grib(tmp_path / f"{member}{part}.grib2", "lambert", components=[part], factor=1 + member, **keys)
    table = reading.read_grids(sorted(tmp_path.iterdir()), at(), Layout(), GridSettings())
    assert table.member.tolist() == [0, 1]
    assert table.wind_speed.tolist() == pytest.approx([10.6, 21.2], abs=0.02)


def test_two_models_in_one_pattern_and_a_cut_download_are_refused(tmp_path):
    write_grib(tmp_path / "a.grib2")
    file = write_grib(tmp_path / "b.grib2", factor=2)
    with pytest.raises(WindexpError, match="two different fields"):
        windexp.read_forecasts(tmp_path / "*.grib2", stations=at())
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(WindexpError, match=r"b\.grib2: not a readable GRIB"):
        read(file)


def test_only_new_and_changed_files_are_opened(tmp_path, monkeypatch):
    from windexp.data.readers.grids import grib

    opened, read_grib = [], grib.read_grib
    monkeypatch.setattr(grib, "read_grib", lambda file, points: opened.append(file.name) or read_grib(file, points))
    file = write_grib(tmp_path / "a.grib2")
    pd.testing.assert_frame_equal(read(file), read(file))
    assert opened == ["a.grib2"]
    next(cache.folder().iterdir()).write_bytes(b"damaged")
    assert len(read(file)) == 1
    assert len(read(write_grib(file, step=12))) == 2
    assert read(file, at(latitude=51.7)).wind_speed[0] == pytest.approx(11.6, abs=0.01)
    assert list(tmp_path.iterdir()) == [file]
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    assert len(read(file)) == 2


def test_a_site_needs_only_the_pattern_and_a_position(tmp_path):
    (tmp_path / "runs").mkdir()
    write_grib(tmp_path / "runs" / "a.grib2")
    (tmp_path / "observations.csv").write_text("time,wind_speed\n2025-01-01T06:00Z,9\n")
    site = {"path": tmp_path, "forecasts": {"file": "runs/*.grib2"}}
    with pytest.raises(WindexpError, match=r"site\.latitude"):
        Files(**site).read()
    assert Files(**site, latitude=50.7, longitude=-0.2).read().forecasts.wind_speed[0] == pytest.approx(10.6, abs=0.01)
    at().to_csv(tmp_path / "stations.csv", index=False)
    tables = Files(**site).read()
    assert tables.observations.station[0] == "mast"
    elsewhere = Files(**site).forecasts_at(at(latitude=51.7, height=10), tables.stations, tables.forecasts.init_time)
    assert elsewhere.wind_speed.tolist() == pytest.approx([11.6], abs=0.01)


def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "find_spec", lambda name: None)
    with pytest.raises(WindexpError, match="needs the grids extra"):
        read(write_grib(tmp_path / "a.grib2"))


MAPPINGS = {
    "rotated": {"grid_mapping_name": "rotated_latitude_longitude", "grid_north_pole_latitude": 40.0}
    | {"grid_north_pole_longitude": -170.0},
    "lambert": {"grid_mapping_name": "lambert_conformal_conic", "standard_parallel": 50.0, "earth_radius": 6371229.0}
    | {"longitude_of_central_meridian": -20.0, "latitude_of_projection_origin": 50.0},
}


@pytest.mark.parametrize("kind", ["rotated", "lambert", "positions only"])
def test_netcdf_winds_along_a_grid_are_turned_and_unstated_ones_refused(tmp_path, kind):
    message = eccodes.codes_new_from_message(
        write_grib(tmp_path / "a", "rotated" if kind == "rotated" else "lambert").read_bytes()
    )
    latitude, longitude = (eccodes.codes_get_array(message, k).reshape(11, 21) for k in ("latitudes", "longitudes"))
    variables = {"init_time": ("", 0, HOURS), "time": ("", 6, HOURS)}
    if kind == "rotated":
        variables |= {"rlon": ("x", np.linspace(-15, -5, 21), {}), "rlat": ("y", np.linspace(-2, 3, 11), {})}
    elif kind == "lambert":
        x, y = pyproj.Proj(eccodes.codes_get(message, "projString"))(longitude, latitude)
        variables |= {"x": ("x", x[0] / 1000, {"units": "km"}), "y": ("y", y[:, 0] / 1000, {"units": "km"})}
    else:
        variables |= {"lat": ("y x", latitude, {}), "lon": ("y x", longitude, {})}
    variables["crs"] = ("", 0, MAPPINGS.get(kind, {}))
    for name, values in zip(("u10", "v10"), along_grid(latitude, longitude), strict=True):
        variables[name] = ("y x", values * 3.6, {"units": "km h-1", "grid_mapping": "crs"})
    file = write_netcdf(tmp_path / "a.nc", **variables)
    with pytest.raises(WindexpError, match=r"site\.grids\.winds"):
        read(file)
    row = read(file, winds="grid").iloc[0]
    assert (row.wind_speed, row.wind_direction) == (pytest.approx(10.6, abs=0.02), pytest.approx(240, abs=0.3))


def test_a_run_without_its_start_is_refused_until_a_setting_gives_it(tmp_path):
    file = write_netcdf(
        tmp_path / "run_2025010100.nc",
        time=("time", [3, 6], HOURS),
        lat=("lat", [51, 50], {}),
        lon=("lon", [0, 90, 180, 270], {}),
        wind_speed=("lon time lat", np.full((4, 2, 2), 5), {"units": "m/s"}),
        wind_direction=("lon time lat", np.array([10, 0, 0, 350])[:, None, None] * np.ones((2, 2)), {}),
    )
    with pytest.raises(WindexpError, match=r"site\.grids\.init_time"):
        read(file)
    assert read(file, init_time="first_time").init_time[0].hour == 3
    row = read(file, at(longitude=-45), init_time="%Y%m%d%H").iloc[0]
    assert (row.init_time.hour, row.wind_speed) == (0, 5)
    assert np.cos(np.deg2rad(row.wind_direction)) == pytest.approx(1)


def test_a_series_of_runs_at_one_point_needs_no_position(tmp_path):
    wind = ("time step", [[3, 3], [6, 6]], {"units": "m s**-1"})
    times = {"time": ("time", [0, 24], HOURS), "step": ("step", [60, 120], {"units": "minutes"})}
    table = windexp.read_forecasts(write_netcdf(tmp_path / "a.nc", u10=wind, v10=wind, **times))
    assert table.valid_time.dt.strftime("%d %H").tolist() == ["01 01", "01 02", "02 01", "02 02"]
    assert table.wind_direction.tolist() == pytest.approx([225] * 4)


@pytest.mark.parametrize(
    ("quantity", "spellings", "value"),
    [
        ("wind_east", ["m s**-1", "m.s-1", "m/sec", "m sec^-1", "meter second-1", "metres per second", "mps"], 36),
        ("wind_gust", ["km h-1", "km hr-1", "km/h", "kph"], 10),
        ("wind_direction", ["Degree true", "degrees_true", "°"], 36),
        ("temperature", ["K", "degK", "Kelvin"], -237.15),
        ("temperature", ["degF"], 20 / 9),
        ("pressure", ["Pa"], 0.36),
        ("humidity", ["1"], 3600),
    ],
)
def test_grids_take_the_units_of_tables_and_of_cf(quantity, spellings, value):
    assert [fields.in_our_unit(quantity, 36, unit, "x") for unit in spellings] == [pytest.approx(value)] * len(
        spellings
    )
    assert not any(fields.conversion(quantity, unit) for unit in ("", "m", "m s-2", "kg/kg"))


@real
@pytest.mark.parametrize(
    ("name", "point", "turned"),
    [
        ("gfs_2p5deg_f120.grib2", 2447, False),
        ("arpege_10m_0-24h.grib1", 2000, False),
        ("arome_arctic_lambert_0-48h.grib1", 5050, True),
        ("ecmwf_rotated_20deg.grib1", 40, True),
    ],
)
def test_real_grib_agrees_with_eccodes_at_a_grid_point(name, point, turned):
    from windexp.data.readers.grids.grib import _messages

    found = {}
    for message in _messages(SAMPLES / name):
        short, level = (eccodes.codes_get(message, key) for key in ("shortName", "level"))
        if short.startswith("10") or level == 10:
            found.setdefault(short[-1], eccodes.codes_get_array(message, "latLonValues").reshape(-1, 3)[point])
    (latitude, longitude, u), v = found["u"], found["v"][2]
    row = read(SAMPLES / name, at(latitude, longitude)).iloc[0]
    assert row.wind_speed == pytest.approx(np.hypot(u, v), abs=0.01)
    assert (abs(row.wind_direction - np.rad2deg(np.arctan2(-u, -v)) % 360) > 1) == turned


@real
def test_real_ensembles():
    assert read(SAMPLES / "mogreps_uk_ens3_laea.nc", at(53, -2)).member.tolist() == [29, 30, 31]
    with netCDF4.Dataset(SAMPLES / "meps_ens3_lambert.nc") as file:
        place = at(*(float(file[name][3, 2]) for name in ("latitude", "longitude")))
        speed = np.hypot(*(file[f"{axis}_wind_10m"][0, 0, 0, 3, 2] for axis in "xy"))
    assert read(SAMPLES / "meps_ens3_lambert.nc", place, init_time="first_time").wind_speed[0] == pytest.approx(
        speed, 1e-3
    )
    with pytest.raises(WindexpError, match="gusts only"):
        read(SAMPLES / "ecmwf_ens51_gust.grib1", at(50, 0))
