"""Fit, rank, blend, refit and calibrate. Nothing here knows the store."""
