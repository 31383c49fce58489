"""The one quality step: which observations and runs are trusted. `assessment.assess` is the way in."""
