"""Forecasts at stations, from the GRIB and NetCDF files of a weather model."""

from pathlib import Path

GRIB_SUFFIXES = (".grib", ".grib1", ".grib2", ".grb", ".grb1", ".grb2")
NETCDF_SUFFIXES = (".nc", ".nc4", ".netcdf")
NETCDF_MARKS = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")


def is_grid(file: Path) -> bool:
    return grid_format(file) is not None


def grid_format(file: Path) -> str | None:
    """By the first bytes before the name, as many services publish files without a suffix."""
    try:
        with file.open("rb") as stream:
            start = stream.read(8)
    except OSError:
        start = b""
    if start.startswith(NETCDF_MARKS):
        return "NetCDF"
    if (start.startswith(b"GRIB") and start[7:] in (b"\x01", b"\x02")) or file.suffix.lower() in GRIB_SUFFIXES:
        return "GRIB"
    return "NetCDF" if file.suffix.lower() in NETCDF_SUFFIXES else None
