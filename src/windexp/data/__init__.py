"""Table schemas, readers, quality checks and the simulated site."""
