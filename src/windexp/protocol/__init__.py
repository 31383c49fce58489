"""A site's pinned splits and snapshots, and the openings of its test periods."""
