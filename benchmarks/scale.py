"""One tracked run of the default network over 20 and over 200 simulated stations, with two years of hourly data.

python benchmarks/scale.py
"""

import tempfile

from harness import windexp


def measure(stations: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        return windexp(scratch, "train", f"site.stations={stations}", "site.end=2026-01-01")


if __name__ == "__main__":
    (few_seconds, few_memory), (seconds, memory) = measure(20), measure(200)
    print(f"200 stations take {memory:.1f} GB")
    print(f"Against 20: {seconds / few_seconds:.1f} times the time, {memory / few_memory:.1f} times the memory")
