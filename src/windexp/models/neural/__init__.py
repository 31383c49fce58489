"""The parts of the networks that need torch."""

from windexp.models.openmp import use_one_thread_on_macos

use_one_thread_on_macos()
