"""The as-of lookup, features, sequences and splits."""
