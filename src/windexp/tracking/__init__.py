"""Everything that knows MLflow."""

import os

# Set before MLflow is imported, and only where the user has not chosen.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "5")
# OpenMP threads spin while they wait. With the default, a busy machine makes training thirty times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
