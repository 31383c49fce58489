"""Clients of the services that publish observations and forecasts."""
