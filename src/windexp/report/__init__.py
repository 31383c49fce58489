"""Figures and the HTML page, from tables."""
