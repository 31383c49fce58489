"""Scores and the uncertainty of their differences."""
