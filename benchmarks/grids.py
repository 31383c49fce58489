"""Time the extraction of points against a plain loop of xarray.open_dataset and sel, on made-up runs."""

import argparse
import os
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
import xarray as xr

import windexp

ROWS, COLUMNS, STEPS = 201, 281, 24
STATIONS = pd.DataFrame({"station": list("abcde"), "latitude": np.arange(45.03, 50), "longitude": np.arange(5.03, 10)})
GRID = {
    "Ni": COLUMNS,
    "Nj": ROWS,
    "latitudeOfFirstGridPointInDegrees": 60,
    "latitudeOfLastGridPointInDegrees": 40,
    "longitudeOfFirstGridPointInDegrees": 0,
    "longitudeOfLastGridPointInDegrees": 28,
    "iDirectionIncrementInDegrees": 0.1,
    "jDirectionIncrementInDegrees": 0.1,
}


def write_runs(folder: Path, count: int, packing: str) -> list[Path]:
    folder.mkdir()
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    wind = {"parameterCategory": 2, "typeOfFirstFixedSurface": 103, "level": 10, "bitsPerValue": 16}
    eccodes.codes_set_key_vals(message, GRID | wind)
    values = np.random.default_rng(0).normal(5, 2, ROWS * COLUMNS)
    eccodes.codes_set_values(message, values)
    eccodes.codes_set(message, "packingType", packing)
    for day in pd.date_range("2025-01-01", periods=count):
        with (folder / f"{day:%Y%m%d}.grib2").open("wb") as stream:
            for step, component in np.ndindex(STEPS, 2):
                keys = {"dataDate": int(f"{day:%Y%m%d}"), "step": step, "parameterNumber": 2 + component}
                eccodes.codes_set_key_vals(message, keys)
                eccodes.codes_write(message, stream)
    return sorted(folder.iterdir())


def as_netcdf(files: list[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    for file in files:
        with xr.open_dataset(file, indexpath="") as run:
            run.to_netcdf(folder / f"{file.stem}.nc")
    return sorted(folder.iterdir())


def plain_loop(files: list[Path]) -> pd.DataFrame:
    at, options = STATIONS.set_index("station").to_xarray(), {} if files[0].suffix == ".nc" else {"indexpath": ""}
    parts = []
    for file in files:
        with xr.open_dataset(file, **options) as run:
            parts.append(run.sel(latitude=at.latitude, longitude=at.longitude, method="nearest").to_dataframe())
    return pd.concat(parts)


def extract(files: list[Path], cache: Path | None = None) -> pd.DataFrame:
    os.environ["XDG_CACHE_HOME"] = str(cache or tempfile.mkdtemp(dir=files[0].parent.parent))
    return windexp.read_forecasts(files[0].with_name("*"), stations=STATIONS)


def seconds(work) -> float:
    """The best of three, so that imports do not count."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20)
    count = parser.parse_args().files
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        simple = write_runs(folder / "simple", count, "grid_simple")
        kinds = {
            "GRIB, simple packing": simple,
            "GRIB, CCSDS packing": write_runs(folder / "ccsds", count, "grid_ccsds"),
            "NetCDF": as_netcdf(simple, folder / "netcdf"),
        }
        for kind, files in kinds.items():
            works = partial(plain_loop, files), partial(extract, files), partial(extract, files, folder / "cache")
            plain, ours, again = map(seconds, works)
            print(f"{kind}: plain {plain:.2f} s, windexp {ours:.2f} s, ratio {ours / plain:.2f}, cached {again:.2f} s")
        for files in (write_runs(folder / "few", 2, "grid_simple"), simple):
            tracemalloc.start()
            extract(files)
            print(f"{len(files)} files: at most {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB of Python's memory")
            tracemalloc.stop()


if __name__ == "__main__":
    main()
