"""Steps report through logging. Passing states go to this logger, which the command line shows on one line."""

import logging

progress = logging.getLogger("windexp.progress").info
