"""Simulated sites, for the demo and the tests."""
