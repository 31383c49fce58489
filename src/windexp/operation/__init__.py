"""Forecast, verify, promote, downscale and explain, with a registered model."""
