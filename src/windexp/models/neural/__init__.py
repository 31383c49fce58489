"""The parts of the networks that need torch."""
