"""Settings for a process that windexp has to itself."""

import atexit
import gc


def prepare_process() -> None:
    # Libraries make millions of objects as they load. Searching those for garbage, then and at exit, takes seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
