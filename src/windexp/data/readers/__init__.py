"""From users' files to tables."""
