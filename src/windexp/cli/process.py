"""Settings for a process that windexp has to itself."""

import atexit
import gc
import sys


def prepare_process() -> None:
    # Libraries make millions of objects as they load. Searching those for garbage, then and at exit, takes seconds.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    # Triton, which a CUDA build of torch loads for training, would print all that is left as leaked.
    if "triton" not in sys.modules:
        gc.freeze()
