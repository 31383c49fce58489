"""The same as `windexp train`."""

import sys

from windexp.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
