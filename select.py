"""The same as `windexp select`."""

import importlib
import os
import sys

# This file shadows the standard library's `select`, so it first puts the real module in its place.
here, path = os.path.dirname(os.path.realpath(__file__)), sys.path[:]  # noqa: PTH120
sys.path[:] = [folder for folder in path if os.path.realpath(folder) != here]
sys.modules.pop("select", None)
try:
    importlib.import_module("select")
finally:
    sys.path[:] = path

if __name__ == "__main__":
    from windexp.cli.main import main

    sys.exit(main(["select", *sys.argv[1:]]))
