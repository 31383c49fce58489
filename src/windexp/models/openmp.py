"""Loading LightGBM and torch, which both run on OpenMP.

On macOS each loads its own copy of libomp, and a worker thread of one copy then crashes inside the other
(https://github.com/pytorch/pytorch/issues/191933). With one thread there are no workers.
"""

import os
import sys
from importlib import import_module

from windexp.errors import WindexpError


def use_one_thread_on_macos() -> None:
    if sys.platform == "darwin":
        # Not a default: parallel launchers set this for their workers.
        os.environ["OMP_NUM_THREADS"] = "1"
        if torch := sys.modules.get("torch"):  # it may have read the variable already
            torch.set_num_threads(1)


def load_lightgbm() -> None:
    use_one_thread_on_macos()
    try:
        import_module("lightgbm")
    except OSError as error:
        cause = str(error).partition("\n")[0]
        raise WindexpError(
            f"LightGBM cannot load ({cause}). It needs OpenMP: "
            "`brew install libomp` on macOS, or `apt install libgomp1` on Debian and Ubuntu."
        ) from None
