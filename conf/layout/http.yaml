retries: 5
backoff_seconds: 2
timeout_seconds: 120
