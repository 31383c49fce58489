"""From elevation rasters to the patches around a place."""
