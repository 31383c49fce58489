"""Rasters to patches, descriptors and tiles."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import SHARED
from hypothesis import given, settings
from hypothesis import strategies as st
from providers import Providers
from rasterio.transform import from_origin
from rasterio.warp import transform

from windexp.cli.arguments import Arguments
from windexp.data.places import METRES_PER_DEGREE
from windexp.data.providers.copernicus import Copernicus, tile_name
from windexp.data.terrain.elevation import TerrainSettings
from windexp.data.terrain.patches import CENTRE, COLUMN, SIZE, Patches
from windexp.errors import WindexpError
from windexp.samples.features import terrain_features
from windexp.samples.relief import HEIGHT, Rays, Relief

LATITUDE, LONGITUDE = 61.0, 11.5
CELLS = (30.0, 120.0)


def hillside(east, north):
    return 800 + 0.1 * east - 0.05 * north


def write(file, ground=hillside, crs="EPSG:32632", pixel=20, size=300, shift=(0, 0), nodata=None):
    """`ground` is a function of metres east and north of the point, which is `shift` pixels off the middle."""
    (x,), (y,) = transform("EPSG:4326", crs, [LONGITUDE], [LATITUDE])
    place = from_origin(x - (size / 2 + shift[0]) * pixel, y + (size / 2 + shift[1]) * pixel, pixel, pixel)
    rows, columns = np.indices((size, size)).reshape(2, -1) + 0.5
    longitude, latitude = np.array(transform(crs, "EPSG:4326", *(place @ (columns, rows))))
    east = (longitude - LONGITUDE) * METRES_PER_DEGREE * np.cos(np.deg2rad(LATITUDE))
    file.parent.mkdir(exist_ok=True)
    with rasterio.open(file, "w", "GTiff", size, size, 1, crs, place, "float32", nodata) as raster:
        raster.write(ground(east, (latitude - LATITUDE) * METRES_PER_DEGREE).reshape(size, size), 1)


def cut(folder, offsets=((0, 0),), cells=CELLS, **settings):
    east, north = np.array(offsets).T / METRES_PER_DEGREE
    places = pd.DataFrame({"latitude": LATITUDE + north, "longitude": LONGITUDE + east / np.cos(np.deg2rad(LATITUDE))})
    places, faults = (
        TerrainSettings(fine_metres=cells[0], wide_metres=cells[1], **settings)
        .in_folder(folder)
        .described(places.assign(station="a"))
    )
    return Patches.decoded(places[COLUMN]), list(faults)


def expected(scale):
    steps = (np.arange(SIZE) - CENTRE) * CELLS[scale]
    return hillside(steps, -steps[:, None]) - 800


@pytest.mark.parametrize(
    ("crs", "pixel"), [("EPSG:32632", 20), ("EPSG:3857", 45), ("EPSG:4326", 4e-4), ("EPSG:3413", 25)]
)
def test_every_projection_gives_the_same_patch_with_north_up(tmp_path, crs, pixel):
    write(tmp_path / "Elevation.TIF", crs=crs, pixel=pixel)
    patches, faults = cut(tmp_path)
    assert faults == [""] and patches.ground[0] == pytest.approx(800, abs=0.1)
    for scale in (0, 1):
        assert patches.layers[0, scale, 0] == pytest.approx(expected(scale), abs=0.5)


def test_tiles_are_joined_to_within_half_a_pixel(tmp_path):
    for number, shift in enumerate([(70, 70), (-70, 70), (70, -70), (-70, -70)]):
        write(tmp_path / f"elevation/{number}.tif", size=140, shift=shift)
    assert cut(tmp_path)[0].layers[0, 0, 0] == pytest.approx(expected(0), abs=3)


@pytest.fixture(scope="module")
def rough(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rough")
    write(folder / "elevation.tif", lambda east, north: 500 + 80 * np.sin(east / 150) * np.cos(north / 90), size=307)
    return folder


@settings(max_examples=10)
@given(offsets=st.lists(st.tuples(st.integers(-2500, 2500), st.integers(-2500, 2500)), min_size=2, max_size=5))
def test_a_patch_does_not_depend_on_the_other_points(rough, offsets):
    assert cut(rough, offsets)[0].layers[0] == pytest.approx(cut(rough, offsets[:1])[0].layers[0], abs=0.2)


def test_a_country_at_one_metre_is_read_by_window(tmp_path):
    (x,), (y,) = transform("EPSG:4326", "EPSG:32632", [LONGITUDE], [LATITUDE])
    place, options = from_origin(x - 1e5, y + 1e5, 1, 1), {"tiled": True, "sparse_ok": True, "bigtiff": "yes"}
    with rasterio.open(
        tmp_path / "elevation.tif", "w", "GTiff", 200_000, 200_000, 1, "EPSG:32632", place, "int16", -1, **options
    ) as raster:
        raster.write(np.full((400, 400), 77, "int16"), 1, window=((99_800, 100_200), (99_800, 100_200)))
    tracemalloc.start()
    patches, faults = cut(tmp_path, cells=(1, 16))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (patches.ground[0], faults) == (pytest.approx(77), [""]) and peak < 50e6


@pytest.mark.parametrize(("mark", "nodata"), [(-1.0, -1.0), (-32768.0, None), (np.nan, None)])
def test_small_voids_are_filled_and_points_in_large_ones_are_named(tmp_path, mark, nodata):
    def ground(east, north):
        return np.where((np.hypot(east, north) < 25) | (east > 1500), mark, hillside(east, north))

    write(tmp_path / "elevation.tif", ground, nodata=nodata)
    patches, faults = cut(tmp_path, [(0, 0), (2000, 0), (9000, 0)])
    assert faults == ["", "in a void of the elevation raster", "off the elevation raster"]
    assert patches.layers[0, 0, 0] == pytest.approx(expected(0), abs=5) and np.isfinite(patches.layers).all()


@pytest.mark.parametrize(("rule", "mark"), [("zero", 0), ("below_zero", -900), ("void", np.nan)])
def test_the_sea_is_flat_and_marked(tmp_path, rule, mark):
    write(tmp_path / "elevation.tif", lambda east, north: np.where(east < -200, mark, 40.0))
    height, sea = cut(tmp_path, sea=rule)[0].layers[0, 0]
    assert (height[:, 0], sea[:, 0], sea[:, -1]) == (pytest.approx(-40), pytest.approx(1), pytest.approx(0))


def test_the_surface_is_its_height_above_the_ground(tmp_path):
    write(tmp_path / "elevation.tif")
    write(tmp_path / "surface.tif", lambda east, north: hillside(east, north) + 20 * (north > 100), pixel=10)
    trees = cut(tmp_path)[0].layers[0, 0, 2]
    assert (trees[0], trees[-1]) == (pytest.approx(20, abs=0.2), pytest.approx(0, abs=0.2))


def test_descriptors_and_rays_turn_with_the_wind(tmp_path):
    write(tmp_path / "elevation.tif", lambda east, north: 500 + 100 * (east > 200))
    patches = cut(tmp_path)[0]
    relief, station, directions = Relief(patches, patches.ground), np.zeros(2, int), np.array([90.0, 270.0])
    columns = terrain_features(relief, HEIGHT, station, directions)
    assert columns["terrain:height:fine:far:upwind"][0] > 1 > columns["terrain:height:fine:far:upwind"][1]
    assert columns["terrain:height:fine:far"][0] < 0
    (rays,) = Rays(relief, np.zeros((2, 3), int), directions).arrays()
    assert rays[0] == pytest.approx(np.roll(rays[1], 4, axis=0)) and rays[0, 0, 7] > 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>", "not a readable raster"),
        (b"ncols 2\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2\n", "projection"),
    ],
)
def test_a_bad_raster_is_named(tmp_path, content, message):
    (tmp_path / "elevation.asc").write_bytes(content)
    with pytest.raises(WindexpError, match=f"elevation.asc.*{message}"):
        cut(tmp_path)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared formats")
def test_a_zipped_srtm_tile_has_the_mountains_and_the_sea():
    terrain = TerrainSettings(elevation="N43E007.hgt.zip").in_folder(SHARED / "formats/terrain")
    places = pd.DataFrame({"station": ["Mont Agel", "sea"], "latitude": [43.774, 43.3], "longitude": [7.426, 7.5]})
    patches = Patches.decoded(terrain.described(places)[0][COLUMN])
    assert 1000 < patches.ground[0] < 1160 and patches.layers[1, :, 1].min() == 1


def test_tiles_are_named_by_their_south_west_corner():
    stations = pd.DataFrame({"station": ["a", "b"], "latitude": [43.5, -0.5], "longitude": [-0.5, 179.99]})
    names = [tile_name(*corner)[22:-4] for corner in Copernicus().corners(stations)]
    assert names == ["S01_00_W180_00", "S01_00_E179_00", "N43_00_W001_00"]


def test_fetch_gets_the_tiles_once_and_a_missing_one_is_not_taken_for_sea(project):
    server = Providers()
    site = ["site=files", "site.path=mast", f"site.copernicus.url={server.url}/tiles", "site.http.backoff_seconds=0"]
    pd.read_parquet(file := project.folder / "mast/stations.parquet").assign(latitude=45.02, longitude=4.02).to_parquet(
        file
    )
    server.faults["tiles"], server.absent_tiles = ["cut"], {"N45_00_E004"}
    assert "off the elevation raster" in project.refused("fetch", *site)
    server.absent_tiles = set()
    assert "Copernicus" in project.run("fetch", *site).out
    assert len(list((project.folder / "mast/elevation").iterdir())) == 4
    assert len(server.asked("tiles")) == 6
    server.shutdown()


def test_a_network_gets_forecasts_and_neighbouring_cells_for_each_station(project):
    server, folder = Providers(), project.folder / "net"
    folder.mkdir()
    (folder / "stations.csv").write_text("station,latitude,longitude\n../a,45.4,4.4\nb,45.5,4.5\n")
    (folder / "observations.csv").write_text(f"station,time,wind_speed\nb,{server.today:%Y-%m-%d %H:%M},3\n")
    site = [*server.site("network"), f"site.path={folder}", f"site.copernicus.url={server.url}/tiles"]
    site += ["site.open_meteo.cells_km=10", "site.open_meteo.models=[ecmwf_ifs025]", "site.open_meteo.days=1"]
    project.run("fetch", *site)
    server.shutdown()
    tables = Arguments.parse(site).config().site.source.read()
    assert set(tables.forecasts.station) == {"../a", "b"} and tables.forecasts.wind_speed_cell_west.notna().all()
    assert tables.stations.elevation.tolist() == pytest.approx([300, 300])
    assert len({(query["latitude"], query["longitude"]) for query in server.asked("forecast")}) == 10


@pytest.mark.parametrize(
    ("surface", "fault"),
    [
        ({"shift": (900, 0)}, "off the surface raster"),
        ({"ground": lambda east, north: 0 * east + 15}, "lies below the ground"),
    ],
)
def test_a_surface_model_that_does_not_fit_is_not_taken_for_bare_ground(tmp_path, surface, fault):
    write(tmp_path / "elevation.tif")
    write(tmp_path / "surface.tif", **surface)
    assert fault in cut(tmp_path)[1][0]


def test_an_elevation_in_feet_and_a_position_beyond_the_projection_are_named(tmp_path):
    write(tmp_path / "elevation.tif")
    terrain = TerrainSettings().in_folder(tmp_path)
    places = pd.DataFrame({"station": "a", "latitude": LATITUDE, "longitude": LONGITUDE, "elevation": [810, 2624]})
    assert list(terrain.described(places)[1]) == ["", "far from the raster's elevation"]
    with pytest.raises(WindexpError, match="do not all fit the projection"):
        terrain.described(places.assign(latitude=0.0, longitude=98.0))
