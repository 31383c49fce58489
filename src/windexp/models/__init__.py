"""The forecaster interface, its families, horizon strategies and calibration."""
