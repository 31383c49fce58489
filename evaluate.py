"""The same as `windexp evaluate`."""

import sys

from windexp.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
